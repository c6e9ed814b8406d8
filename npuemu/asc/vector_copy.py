"""`copy`, which moves elements within UB on the vector pipe, under the mask."""

from npuemu.asc.arguments import field, operand, require_types, typed
from npuemu.asc.bounds import kib
from npuemu.asc.elementwise import send_elementwise
from npuemu.asc.masks import MAX_REPEATS, Mask, masked
from npuemu.asc.params import U12, U16, Params
from npuemu.asc.program import running
from npuemu.asc.tensors import LocalTensor
from npuemu.errors import Fault
from npuemu.isa.formulas import FORMULAS
from npuemu.isa.hardware import BLOCK, REPEAT, CoreKind, round_up
from npuemu.isa.lanes import Lanes
from npuemu.isa.vector import Elementwise

__all__ = ["CopyRepeatParams", "copy"]


class CopyRepeatParams(Params, frozen=True):
    """Blocks from the start of one block to the next, and from one repeat to the next. Contiguous is 1, 1, 8, 8."""

    dst_stride: U16 = 0
    src_stride: U16 = 0
    dst_repeat_size: U12 = 0
    src_repeat_size: U12 = 0


def copy(
    dst: LocalTensor,
    src: LocalTensor,
    mask: Mask,
    repeat_time: int,
    repeat_params: CopyRepeatParams,
    is_set_mask: bool = True,
) -> None:
    """dst = src. In counter mode, unlike other calls, it runs `repeat_time` repeats of `mask` elements each."""
    program, row = running.get(), FORMULAS["copy"]
    if program.skips("copy", CoreKind.VECTOR):
        return
    tensors = [operand(dst, "copy", "dst"), operand(src, "copy", "src")]
    require_types("copy", (src.dtype, dst.dtype), row.types)
    p, size = typed(repeat_params, CopyRepeatParams, "`repeat_params` of copy"), dst.dtype.size
    repeats = field(repeat_time, "the repeat count", MAX_REPEATS)
    lanes = masked(program, REPEAT // size, mask, repeats, is_set_mask)
    if not (lanes.elements and repeats):
        return
    if program.registers.counter_mode:
        count, repeats = lanes.elements, repeats * lanes.total_repeats
        if count * size > dst.memory.size:
            raise Fault(
                "out-of-bounds",
                f"each repeat of `copy` is {count} elements: {kib(count * size)} wanted of {kib(dst.memory.size)}",
                "in counter mode, set the mask to the elements of one repeat",
            )
        lanes = Lanes(round_up(count, BLOCK // size), (1 << count) - 1, repeats // lanes.total_repeats)
    strides = [(p.dst_stride, p.dst_repeat_size), (p.src_stride, p.src_repeat_size)]
    work = Elementwise("copy", row.compute, lanes, tensors, strides)
    work.repeats, work.element_size = repeats, size
    send_elementwise(program, work, 1)
