"""Calls that pick elements of UB by their offsets."""

from typing import Any

from npuemu.asc.arguments import field, operand, overloaded, require_types
from npuemu.asc.bounds import watch_offsets
from npuemu.asc.masks import MAX_REPEATS, Mask, charge_mask, masked
from npuemu.asc.program import Program, running
from npuemu.asc.tensors import LocalTensor
from npuemu.errors import Fault, UnsupportedError
from npuemu.isa.dtypes import uint32
from npuemu.isa.formulas import ANY_16_OR_32
from npuemu.isa.hardware import BLOCK, REPEAT, CoreKind
from npuemu.isa.lanes import leading
from npuemu.isa.memory import Tensor
from npuemu.isa.vector import Gather

__all__ = ["gather", "scatter"]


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
    base = field(src_base, "`src_base`", 2**32 - 1)
    overloaded("gather", (_by_count, _by_mask), (program, dst, src, src_offset, base), args, kwargs)


def scatter(
    dst: LocalTensor, src: LocalTensor, dst_offset: LocalTensor, dst_base: int, *args: Any, **kwargs: Any
) -> None:
    """Atlas A2 has no such instruction."""
    raise UnsupportedError("`scatter` is not an instruction of Atlas A2 or A3; invert the offsets and use `gather`")


def _by_count(program: Program, dst: LocalTensor, src: Tensor, offsets: LocalTensor, base: int, count: int) -> None:
    """Unlike other counts, this is whole repeats and then a masked one, in whichever mask mode is on.

    In normal mode the two are issued as one instruction.
    """
    width, stride = REPEAT // dst.dtype.size, REPEAT // BLOCK
    lanes = leading(field(count, "`count`"), width)
    repeats = field(lanes.repeats, f"the number of {width}-element repeats in `count`", MAX_REPEATS)
    if program.registers.counter_mode and repeats > 1:
        program.warn(
            "mask-mode",
            f"in counter mode, `gather` does only the first of the {repeats} whole repeats of its count",
            "call set_mask_norm first",
        )
        _by_mask(program, dst, src, offsets, base, width, repeats, stride)
        dst, offsets, lanes = dst[repeats * width :], offsets[repeats * width :], lanes._replace(repeats=0)
    if lanes.elements:
        masked(program, width, lanes.tail or width, 1)
        _issue(program, Gather(lanes, dst, None, src, base, offsets))


def _by_mask(
    program: Program,
    dst: Tensor,
    src: Tensor,
    offsets: Tensor,
    base: int,
    mask: Mask,
    repeat_times: int,
    dst_rep_stride: int,
) -> None:
    strides = 1, field(dst_rep_stride, "`dst_rep_stride`", 65535)
    lanes = masked(program, REPEAT // dst.dtype.size, mask, repeat_times)
    if lanes.elements:
        _issue(program, Gather(lanes, dst, strides, src, base, offsets))


def _issue(program: Program, work: Gather) -> None:
    program.admit(work)
    if work.overwrites_source():
        program.warn(
            "overlap",
            "the destination of `gather` lies on its source, which a chip does not define",
            "gather into a separate tensor",
        )
    watch_offsets(program, work)
    program.send(charge_mask(program, work))
