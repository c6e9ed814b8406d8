"""Calls that pick elements of UB by their offsets."""

from typing import Any

from npuemu.asc.arguments import field, operand, overloaded, require_types
from npuemu.asc.masks import Mask, charge_mask, counted, masked
from npuemu.asc.program import Program, running
from npuemu.asc.tensors import LocalTensor
from npuemu.errors import Fault
from npuemu.isa.dtypes import uint32
from npuemu.isa.formulas import ANY_16_OR_32
from npuemu.isa.hardware import REPEAT, CoreKind
from npuemu.isa.lanes import Lanes, Strides
from npuemu.isa.vector import Gather


def gather(
    dst: LocalTensor, src: LocalTensor, src_offset: LocalTensor, src_base: int, *args: Any, **kwargs: Any
) -> None:
    """dst[i] is the element `src_base + src_offset[i]` bytes into `src`.

    The call ends in `count`, or in `mask, repeat_times, dst_rep_stride`.
    """
    program = running.get()
    if program.skips("gather", CoreKind.VECTOR):
        return
    for role, tensor in (("dst", dst), ("src", src), ("src_offset", src_offset)):
        operand(tensor, "gather", role)
    require_types("gather", (src.dtype, dst.dtype), ANY_16_OR_32)
    if src_offset.dtype is not uint32:
        raise Fault(
            "dtype",
            f"the offsets of `gather` are {src_offset.dtype}, and must be uint32",
            "pass src_offset.reinterpret_cast(asc.uint32)",
        )
    lanes, strides = overloaded("gather", (_by_count, _by_mask), (program, REPEAT // dst.dtype.size), args, kwargs)
    if lanes.elements:
        base = field(src_base, "`src_base`", 2**32 - 1)
        program.issue(charge_mask(program, Gather(lanes, dst, strides, src, base, src_offset)))


def _by_count(program: Program, width: int, count: int) -> tuple[Lanes, Strides | None]:
    return counted(program, width, count), None


def _by_mask(
    program: Program, width: int, mask: Mask, repeat_times: int, dst_rep_stride: int
) -> tuple[Lanes, Strides | None]:
    return masked(program, width, mask, repeat_times), (1, field(dst_rep_stride, "`dst_rep_stride`", 65535))
