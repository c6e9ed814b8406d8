"""Calls that spread, pick or pack elements and blocks within UB."""

from npuemu.asc.arguments import field, operand, require_types, same_type, typed
from npuemu.asc.masks import MAX_REPEATS, charge_mask
from npuemu.asc.params import U16, Params
from npuemu.asc.program import Program, running
from npuemu.asc.registers import FULL_MASK
from npuemu.asc.tensors import LocalTensor
from npuemu.isa.dtypes import bfloat16, float16, float32, int16, int32, uint16, uint32
from npuemu.isa.hardware import CoreKind
from npuemu.isa.rearrangement import Broadcast
from npuemu.isa.span import Span

__all__ = ["BrcbRepeatParams", "brcb"]

_16_OR_32 = frozenset((dtype,) for dtype in (int16, uint16, float16, bfloat16, int32, uint32, float32))


class BrcbRepeatParams(Params, frozen=True):
    """Blocks from the start of one block of the destination to the next, and from one repeat to the next."""

    dst_blk_stride: U16 = 1
    dst_rep_stride: U16 = 8


def brcb(dst: LocalTensor, src0: LocalTensor, repeat_times: int, repeat_params: BrcbRepeatParams) -> None:
    """Each repeat reads 8 consecutive elements and fills one block with each. It leaves the mask full."""
    program = running.get()
    if program.skips("brcb", CoreKind.VECTOR):
        return
    same_type("brcb", operand(dst, "brcb", "dst"), operand(src0, "brcb", "src0"))
    require_types("brcb", (dst.dtype,), _16_OR_32)
    params = typed(repeat_params, BrcbRepeatParams, "`repeat_params`")
    program.registers.mask, program.registers.mask_written = FULL_MASK, True
    if repeats := field(repeat_times, "the repeat count", MAX_REPEATS):
        work = Broadcast(dst, src0, repeats, (_block_stride(program, "brcb", params), params.dst_rep_stride))
        program.admit(work)
        forbid_overlap(program, "brcb", work.writes, work.reads)
        program.send(charge_mask(program, work))


def forbid_overlap(program: Program, call: str, writes: tuple[Span, ...], reads: tuple[Span, ...]) -> None:
    """For instructions whose destination may share no block with a source. The spans must lie within UB."""
    written = 0
    for span in writes:
        written |= span.blocks()
    if any(written & span.blocks() for span in reads):
        program.warn(
            "overlap",
            f"the destination of `{call}` overlaps a source, which a chip does not define",
            "write to a separate tensor",
        )


def _block_stride(program: Program, call: str, params: BrcbRepeatParams) -> int:
    if not params.dst_blk_stride:
        program.warn(
            "overlap",
            f"`{call}` has a destination block stride of 0, which a chip does not define; here it acts as 1",
            "give the destination a block stride of at least 1",
        )
    return params.dst_blk_stride or 1
