"""The two ways in which a vector call ends: a count, or a mask with a repeat count and strides."""

from typing import TypeAlias

from npuemu.asc.arguments import field
from npuemu.asc.masks import Mask, counted, masked
from npuemu.asc.params import BinaryRepeatParams, UnaryRepeatParams
from npuemu.asc.program import Program
from npuemu.isa.lanes import Lanes, Strides

Tail: TypeAlias = tuple[Lanes, list[Strides] | None]
"""The active lanes, and the strides of the destination and of each source unless all are contiguous."""


def _by_count(program: Program, width: int, count: int, is_set_mask: bool = True) -> Tail:
    return counted(program, width, count, is_set_mask), None


def _always_by_count(program: Program, width: int, count: int, is_set_mask: bool = True) -> Tail:
    """pyasc drops `is_set_mask` from the count form of two-source instructions and of `duplicate`."""
    return counted(program, width, count), None


def _binary_by_mask(
    program: Program,
    width: int,
    mask: Mask,
    repeat_times: int,
    repeat_params: BinaryRepeatParams,
    is_set_mask: bool = True,
) -> Tail:
    return masked(program, width, mask, repeat_times, is_set_mask), binary_strides(repeat_params)


def binary_strides(p: BinaryRepeatParams) -> list[Strides]:
    return [
        (p.dst_blk_stride, p.dst_rep_stride),
        (p.src0_blk_stride, p.src0_rep_stride),
        (p.src1_blk_stride, p.src1_rep_stride),
    ]


def _unary_by_mask(
    program: Program,
    width: int,
    mask: Mask,
    repeat_times: int,
    repeat_params: UnaryRepeatParams,
    is_set_mask: bool = True,
) -> Tail:
    p = repeat_params
    strides = [(p.dst_blk_stride, p.dst_rep_stride), (p.src_blk_stride, p.src_rep_stride)]
    return masked(program, width, mask, repeat_times, is_set_mask), strides


def _fill_by_mask(
    program: Program,
    width: int,
    mask: Mask,
    repeat_times: int,
    dst_block_stride: int,
    dst_repeat_stride: int,
    is_set_mask: bool = True,
) -> Tail:
    strides = (
        field(dst_block_stride, "`dst_block_stride`", 65535),
        field(dst_repeat_stride, "`dst_repeat_stride`", 255),
    )
    return masked(program, width, mask, repeat_times, is_set_mask), [strides]


BINARY_TAILS = (_always_by_count, _binary_by_mask)
UNARY_TAILS = (_by_count, _unary_by_mask)
FILL_TAILS = (_always_by_count, _fill_by_mask)
