"""What comes before and after a sort."""

from npuemu.asc.arguments import field, operand, require_types, same_type, typed
from npuemu.asc.flags import order
from npuemu.asc.masks import MAX_REPEATS
from npuemu.asc.program import running
from npuemu.asc.rearrange import GatherMaskParams, gather_mask, require_type
from npuemu.asc.reductions import FLOATS
from npuemu.asc.tensors import LocalTensor
from npuemu.isa.dtypes import float16, uint32
from npuemu.isa.hardware import CoreKind, Pipe
from npuemu.isa.rearrangement import BLOCKS

__all__ = ["concat", "extract"]

_EVEN, _ODD, _FIRST_OF_FOUR = 1, 2, 3


def concat(dst: LocalTensor, src: LocalTensor, tmp: LocalTensor, repeat_time: int) -> None:
    """Prepare scores for `sort`. This chip sorts them as they are, so `dst` becomes another name for `src`."""
    require_types("concat", (operand(src, "concat", "src").dtype,), FLOATS)
    same_type("concat", typed(dst, LocalTensor, "`dst` of concat"), src)
    field(repeat_time, "the repeat count", MAX_REPEATS)
    for kind in LocalTensor.__mro__:
        for name in getattr(kind, "__slots__", ()):
            setattr(dst, name, getattr(src, name))


def extract(dst_value: LocalTensor, dst_index: LocalTensor, src: LocalTensor, repeat_time: int) -> None:
    """Split sorted records into their scores and their uint32 indices, 32 records to a repeat."""
    program = running.get()
    if program.skips("extract", CoreKind.VECTOR):
        return
    same_type("extract", operand(dst_value, "extract", "dst_value"), operand(src, "extract", "src"))
    require_types("extract", (src.dtype,), FLOATS)
    require_type(dst_index, "extract", "dst_index", uint32)
    params = GatherMaskParams(1, field(repeat_time, "the repeat count", MAX_REPEATS), BLOCKS)
    gather_mask(dst_value, src, _FIRST_OF_FOUR if src.dtype is float16 else _EVEN, False, 0, params)
    order(program, Pipe.V, Pipe.V)
    gather_mask(dst_index, src.reinterpret_cast(uint32), _ODD, False, 0, params)
