"""Comparisons, which make a bit for each element, and the calls that move the compare register."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from npuemu.asc.arguments import field, member, operand, overloaded, require_types, same_type, scalar
from npuemu.asc.enums import CMPMODE
from npuemu.asc.masks import MAX_REPEATS, Mask, charge_mask, masked, register_value
from npuemu.asc.params import BinaryRepeatParams, UnaryRepeatParams
from npuemu.asc.program import Program, running
from npuemu.asc.tensors import LocalTensor
from npuemu.errors import Fault
from npuemu.isa.comparison import REGISTER_BYTES, Compare, GetCompareRegister, Latched, SetCompareRegister
from npuemu.isa.dtypes import DataType, float16, float32, int8, int32, uint8
from npuemu.isa.hardware import REPEAT, CoreKind, Space
from npuemu.isa.lanes import Lanes, Strides, leading
from npuemu.isa.memory import Array, Tensor

__all__ = ["compare", "compare_scalar", "get_cmp_mask", "set_cmp_mask"]

FLOATS = frozenset({(float16,), (float32,)})

_TESTS: dict[CMPMODE, Callable[..., Array]] = {
    CMPMODE.LT: np.less,
    CMPMODE.GT: np.greater,
    CMPMODE.EQ: np.equal,
    CMPMODE.LE: np.less_equal,
    CMPMODE.GE: np.greater_equal,
    CMPMODE.NE: lambda a, b: (a < b) | (a > b),  # unlike IEEE 754, false where either is NaN
}


class CompareRegister:
    """What the register will hold once the instructions issued so far have run."""

    def __init__(self) -> None:
        self.latest: Latched | None = None

    def renewed(self) -> Latched:
        self.latest = Latched()
        return self.latest

    def read_by(self, program: Program, call: str) -> Latched:
        if self.latest is None:
            program.warn(
                "unset-register",
                f"`{call}` reads the compare register, which this kernel has not set",
                "call set_cmp_mask first, or the form of compare that has no destination",
            )
        return self.latest or Latched.unwritten()


def compare(*args: Any, **kwargs: Any) -> None:
    """Bit i of `dst` says whether `src0[i]` stands to `src1[i]` as `cmp_mode` asks. Repeats are always whole.

    It takes `(dst, src0, src1, cmp_mode)` and then `count` or `mask, repeat_times, repeat_params`. Without `dst`,
    `(src0, src1, cmp_mode, mask, repeat_params)` compares one repeat into the compare register.
    """
    program = running.get()
    if not program.skips("compare", CoreKind.VECTOR):
        overloaded("compare", (_by_count, _by_mask, _into_register), (program,), args, kwargs)


def compare_scalar(
    dst: LocalTensor, src0: LocalTensor, src1_scalar: float, cmp_mode: CMPMODE, *args: Any, **kwargs: Any
) -> None:
    """As `compare`, against one number. The call ends in `count`, or in `mask, repeat_times, repeat_params`."""
    program, name = running.get(), "compare_scalar"
    if program.skips(name, CoreKind.VECTOR):
        return
    dtype = operand(src0, name, "src0").dtype
    test = _test(name, dtype, cmp_mode)
    lanes, strides = overloaded(name, (_scalar_by_count, _scalar_by_mask), (program, dtype), args, kwargs)
    value = np.array(scalar(program, src1_scalar, dtype), dtype.numpy)
    _issue(program, name, lambda values: test(values, value), lanes, dst, [src0], [strides])


def get_cmp_mask(dst: LocalTensor) -> None:
    """Store the 16 bytes of the compare register."""
    program, name = running.get(), "get_cmp_mask"
    if not program.skips(name, CoreKind.VECTOR):
        operand(dst, name, "dst", Space.UB, REGISTER_BYTES)
        program.issue(GetCompareRegister(dst, program.state(CompareRegister).read_by(program, name)))


def set_cmp_mask(src: LocalTensor) -> None:
    """Load the compare register with 16 bytes: bits, a scalar or the address of bits, by the mode of `select`."""
    program, name = running.get(), "set_cmp_mask"
    if not program.skips(name, CoreKind.VECTOR):
        operand(src, name, "src", Space.UB, REGISTER_BYTES)
        program.issue(SetCompareRegister(program.state(CompareRegister).renewed(), src))


def _by_count(
    program: Program, dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, cmp_mode: CMPMODE, count: int
) -> None:
    test = _test("compare", _common_type(src0, src1), cmp_mode)
    lanes = _whole_repeats(program, "compare", src0.dtype, count)
    _issue(program, "compare", test, lanes, dst, [src0, src1], [None, None])


def _by_mask(
    program: Program,
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    cmp_mode: CMPMODE,
    mask: Mask,
    repeat_times: int,
    repeat_params: BinaryRepeatParams,
    is_set_mask: bool = True,
) -> None:
    test = _test("compare", _common_type(src0, src1), cmp_mode)
    lanes = _unmasked(program, "compare", src0.dtype, mask, repeat_times, is_set_mask)
    _issue(program, "compare", test, lanes, dst, [src0, src1], _source_strides(repeat_params))


def _into_register(
    program: Program,
    src0: LocalTensor,
    src1: LocalTensor,
    cmp_mode: CMPMODE,
    mask: Mask,
    repeat_params: BinaryRepeatParams,
    is_set_mask: bool = True,
) -> None:
    dtype = _common_type(src0, src1)
    require_types("compare", (dtype,), FLOATS)
    lanes = masked(program, REPEAT // dtype.size, mask, 1, is_set_mask)
    if lanes.total_repeats > 1:
        raise Fault(
            "bad-value",
            f"`compare` is given {lanes.elements} elements in counter mode, and the register takes {lanes.width}",
            "give it a destination tensor, or call set_mask_norm first",
        )
    if lanes.elements:
        register = program.state(CompareRegister).renewed()
        work = Compare("compare", _TESTS[cmp_mode], lanes, register, [src0, src1], _source_strides(repeat_params))
        program.issue(charge_mask(program, work))


def _scalar_by_count(program: Program, dtype: DataType, count: int) -> tuple[Lanes, Strides | None]:
    return _whole_repeats(program, "compare_scalar", dtype, count), None


def _scalar_by_mask(
    program: Program,
    dtype: DataType,
    mask: Mask,
    repeat_times: int,
    repeat_params: UnaryRepeatParams,
    is_set_mask: bool = True,
) -> tuple[Lanes, Strides | None]:
    lanes = _unmasked(program, "compare_scalar", dtype, mask, repeat_times, is_set_mask)
    return lanes, (repeat_params.src_blk_stride, repeat_params.src_rep_stride)


def _source_strides(p: BinaryRepeatParams) -> list[Strides | None]:
    return [(p.src0_blk_stride, p.src0_rep_stride), (p.src1_blk_stride, p.src1_rep_stride)]


def _common_type(src0: Tensor, src1: Tensor) -> DataType:
    same_type("compare", operand(src0, "compare", "src0"), operand(src1, "compare", "src1"))
    return src0.dtype


def _test(name: str, dtype: DataType, mode: CMPMODE) -> Callable[..., Array]:
    require_types(name, (dtype,), FLOATS | {(int32,)})
    if member(mode, CMPMODE, "`cmp_mode`") is not CMPMODE.EQ and dtype is int32:
        raise Fault("dtype", f"`{name}` has only the mode EQ for int32, not {mode.name}", "cast to float32 first")
    return _TESTS[mode]


def _whole_repeats(program: Program, name: str, dtype: DataType, count: int) -> Lanes:
    width, elements = REPEAT // dtype.size, field(count, "`count`")
    if elements % width:
        program.warn(
            "rounded-down",
            f"`{name}` works in whole repeats of {width} elements, so it leaves out the last {elements % width}",
            f"round the count up to a multiple of {width}, with buffers to match",
        )
    return leading(elements - elements % width, width)


def _unmasked(program: Program, name: str, dtype: DataType, mask: Mask, repeats: int, is_set_mask: bool) -> Lanes:
    width = REPEAT // dtype.size
    if is_set_mask and ~register_value(mask, width, False) & (1 << width) - 1:
        program.warn(
            "mask-ignored",
            f"`{name}` ignores its mask, and writes a bit for all {width} elements of each repeat",
            "pass a full mask, and apply the partial one in the `select` that follows",
            severity="note",
        )
    return leading(field(repeats, "the repeat count", MAX_REPEATS) * width, width)


def _issue(
    program: Program,
    name: str,
    test: Callable[..., Array],
    lanes: Lanes,
    dst: Tensor,
    sources: Sequence[Tensor],
    strides: Sequence[Strides | None],
) -> None:
    if operand(dst, name, "dst").dtype not in (uint8, int8):
        raise Fault(
            "dtype",
            f"`dst` of `{name}` is {dst.dtype}, and must be uint8 or int8: it takes a bit for each element",
            "pass dst.reinterpret_cast(asc.uint8)",
        )
    if lanes.elements:
        program.issue(charge_mask(program, Compare(name, test, lanes, dst, sources, strides)))
