"""Calls that spread, pick or pack elements and blocks within UB."""

from dataclasses import dataclass

from npuemu.asc.arguments import field, member, operand, require_types, same_type, typed, whole
from npuemu.asc.bounds import report_overrun, watch_offsets
from npuemu.asc.enums import GatherMaskMode
from npuemu.asc.flags import await_results
from npuemu.asc.masks import MAX_REPEATS, charge_mask
from npuemu.asc.params import U8, U16, Params
from npuemu.asc.program import Program, running
from npuemu.asc.registers import FULL_MASK
from npuemu.asc.scalars import PlainValue, Runtime
from npuemu.asc.tensors import LocalTensor
from npuemu.errors import Fault
from npuemu.isa.dtypes import DataType, bfloat16, float16, float32, int16, int32, uint16, uint32, uint64
from npuemu.isa.hardware import BLOCK, REPEAT, CoreKind, Pipe, ceil_div
from npuemu.isa.memory import Tensor
from npuemu.isa.rearrangement import PATTERNS, BlockGather, Broadcast, Compaction
from npuemu.isa.span import Span
from npuemu.isa.vector import Vector

__all__ = [
    "BrcbRepeatParams",
    "GatherMaskParams",
    "GatherRepeatParams",
    "brcb",
    "gather_mask",
    "gatherb",
    "get_gather_mask_remain_count",
]

_16_OR_32 = frozenset((dtype,) for dtype in (int16, uint16, float16, bfloat16, int32, uint32, float32))


class BrcbRepeatParams(Params, frozen=True):
    """Blocks from the start of one block of the destination to the next, and from one repeat to the next."""

    dst_blk_stride: U16 = 1
    dst_rep_stride: U16 = 8


class GatherRepeatParams(Params, frozen=True):
    """As BrcbRepeatParams. A block stride of 0 acts as 1."""

    dst_blk_stride: U8 = 1
    dst_rep_stride: U16 = 8


class GatherMaskParams(Params, frozen=True):
    """The strides count blocks, from start to start. `src1` is a pattern that is given as a tensor."""

    src0_block_stride: U8 = 1
    repeat_times: U16 = 1
    src0_repeat_stride: U16 = 0
    src1_repeat_stride: U8 = 0


@dataclass
class _Remainder:
    """The register in which `gather_mask` leaves its count."""

    count: int | None = 0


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
        work = Broadcast(dst, src0, repeats, (_block_stride(program, params), params.dst_rep_stride))
        program.admit(work)
        forbid_overlap(program, "brcb", work.writes, work.reads)
        program.send(charge_mask(program, work))


def gatherb(
    dst: LocalTensor, src0: LocalTensor, offset: LocalTensor, repeat_times: int, repeat_params: GatherRepeatParams
) -> None:
    """Each repeat reads 8 byte offsets and copies the block of `src0` at each. It leaves the mask full."""
    program = running.get()
    if program.skips("gatherb", CoreKind.VECTOR):
        return
    same_type("gatherb", operand(dst, "gatherb", "dst"), operand(src0, "gatherb", "src0"))
    require_types("gatherb", (dst.dtype,), {(uint16,), (uint32,)})
    require_type(offset, "gatherb", "offset", uint32)
    params = typed(repeat_params, GatherRepeatParams, "`repeat_params`")
    program.registers.mask, program.registers.mask_written = FULL_MASK, True
    if repeats := field(repeat_times, "the repeat count", MAX_REPEATS):
        work = BlockGather(dst, src0, offset, repeats, (params.dst_blk_stride or 1, params.dst_rep_stride))
        program.admit(work)
        forbid_overlap(program, "gatherb", work.writes, (Span(src0, BLOCK), work.offsets))
        watch_offsets(program, work)
        program.send(charge_mask(program, work))


def gather_mask(
    dst: LocalTensor,
    src0: LocalTensor,
    src1_pattern: LocalTensor | int,
    reduce_mode: bool,
    mask: int,
    params: GatherMaskParams,
    gather_mask_mode: GatherMaskMode = GatherMaskMode.DEFAULT,
) -> Runtime:
    """Pack the elements that a pattern keeps, and return their number.

    Patterns 1 and 2 keep even and odd elements, 3 to 6 one of every four, and 7 all. A tensor has a bit for
    each element, and makes the scalar unit wait for the count. A repeat covers `mask` elements if
    `reduce_mode`, and otherwise 256 bytes. The call leaves `mask` in the register, in normal mode.
    """
    program, name = running.get(), "gather_mask"
    if program.skips(name, CoreKind.VECTOR):
        return PlainValue(0, uint64)
    same_type(name, operand(dst, name, "dst"), operand(src0, name, "src0"))
    require_types(name, (dst.dtype,), _16_OR_32)
    member(gather_mask_mode, GatherMaskMode, "`gather_mask_mode`")
    typed(params, GatherMaskParams, "`params`")
    pattern, mask = _pattern(src1_pattern, dst.dtype), field(mask, "`mask`", 2**32 - 1)
    registers, remainder = program.registers, program.state(_Remainder)
    registers.mask, registers.counter_mode, registers.mask_written = mask, False, True
    length = mask if reduce_mode else REPEAT // dst.dtype.size
    remainder.count = 0
    if length and params.repeat_times:
        strides = params.src0_block_stride, params.src0_repeat_stride
        work = Compaction(dst, src0, params.repeat_times, length, strides, pattern, params.src1_repeat_stride)
        program.admit(work)
        _check_packing(program, work, src0, params)
        program.send(charge_mask(program, work))
        if not isinstance(pattern, int):
            await_results(program, Pipe.V)
            check_reach(program, work, Span(dst, (work.kept or 0) * dst.dtype.size))
        remainder.count = work.kept
    return PlainValue(remainder.count, uint64)


def get_gather_mask_remain_count() -> Runtime:
    """What the last `gather_mask` returned."""
    program = running.get()
    program.core.clock += program.chip.issue_cycles
    return PlainValue(program.state(_Remainder).count, uint64)


def require_type(tensor: LocalTensor, call: str, role: str, dtype: DataType) -> None:
    """For an operand in UB whose type is not that of the data."""
    if operand(tensor, call, role).dtype is not dtype:
        raise Fault(
            "dtype",
            f"`{role}` of `{call}` is {tensor.dtype}, and must be {dtype}",
            f"pass {role}.reinterpret_cast(asc.{dtype})",
        )


def check_reach(program: Program, work: Vector, span: Span) -> None:
    """Report an overrun by bytes that a call writes but that are not in the footprint of `work`."""
    if span.end > span.tensor.limit:
        report_overrun(program, work, span, "writes")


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


def _block_stride(program: Program, params: BrcbRepeatParams) -> int:
    if not params.dst_blk_stride:
        program.warn(
            "overlap",
            "`brcb` has a destination block stride of 0, which a chip does not define; here it acts as 1",
            "give the destination a block stride of at least 1",
        )
    return params.dst_blk_stride or 1


def _pattern(pattern: LocalTensor | int, dtype: DataType) -> Tensor | int:
    if isinstance(pattern, Tensor):
        require_type(pattern, "gather_mask", "src1_pattern", uint16 if dtype.size == 2 else uint32)
        return pattern
    number = whole(pattern, "`src1_pattern`")
    if number not in PATTERNS:
        raise Fault("bad-value", f"`gather_mask` has no built-in pattern {number}", "use 1 to 7, or a tensor of bits")
    return number


def _check_packing(program: Program, work: Compaction, src: Tensor, params: GatherMaskParams) -> None:
    """Packing in place is defined as long as the source is read upwards, ahead of the writes."""
    row = (ceil_div(work.length * work.element_size, BLOCK) - 1) * params.src0_block_stride + 1
    upwards = params.src0_block_stride and (work.rows == 1 or params.src0_repeat_stride >= row)
    if not (upwards and work.dst.address <= src.address):
        certain = work.writes if work.kept is not None else (Span(work.dst, work.element_size),)
        forbid_overlap(program, "gather_mask", certain, work.source.spans)
