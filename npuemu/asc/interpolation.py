"""Weighted sums of gathered blocks, which this chip runs as a sequence of ordinary instructions."""

from npuemu.asc.arguments import field, operand, require_types, same_type
from npuemu.asc.arithmetic import add, adds, mul
from npuemu.asc.flags import order
from npuemu.asc.masks import MAX_REPEATS, Mask
from npuemu.asc.params import BinaryRepeatParams, UnaryRepeatParams
from npuemu.asc.program import running
from npuemu.asc.rearrange import BrcbRepeatParams, GatherRepeatParams, brcb, gatherb, require_type
from npuemu.asc.tensors import LocalTensor
from npuemu.errors import Fault
from npuemu.isa.dtypes import float16, uint16, uint32
from npuemu.isa.hardware import BLOCK, REPEAT, CoreKind, Pipe, ceil_div
from npuemu.isa.rearrangement import BLOCKS

__all__ = ["bilinear_interpolation"]

_WIDTH = REPEAT // float16.size
_PER_BLOCK = BLOCK // float16.size


def bilinear_interpolation(
    dst: LocalTensor,
    src0: LocalTensor,
    src0_offset: LocalTensor,
    src1: LocalTensor,
    mask: Mask,
    h_repeat: int,
    repeat_mode: bool,
    dst_blk_stride: int,
    v_r_offset: int,
    v_repeat: int,
    shared_tmp_buffer: LocalTensor,
) -> None:
    """Each of `v_repeat` results, `v_r_offset` elements apart, adds up `h_repeat` weighted repeats in turn.

    A repeat is the 8 blocks of `src0` at the next 8 byte offsets. It takes the next weight of `src1`, or with
    `repeat_mode` one for each block. Every product and sum is rounded to float16.
    """
    program, name = running.get(), "bilinear_interpolation"
    if program.skips(name, CoreKind.VECTOR):
        return
    require_types(name, (operand(dst, name, "dst").dtype,), {(float16,)})
    same_type(name, dst, operand(src0, name, "src0"))
    same_type(name, dst, operand(src1, name, "src1"))
    require_type(src0_offset, name, "src0_offset", uint32)
    operand(shared_tmp_buffer, name, "shared_tmp_buffer")
    terms, results = field(h_repeat, "`h_repeat`", MAX_REPEATS), field(v_repeat, "`v_repeat`", MAX_REPEATS)
    repeats = field(terms * results, "`h_repeat * v_repeat`", MAX_REPEATS)
    if not repeats:
        raise Fault("bad-value", f"`{name}` has {terms} x {results} repeats", "give both counts at least 1")
    strides = _output_strides(dst_blk_stride, v_r_offset, terms, results)

    products = shared_tmp_buffer.reinterpret_cast(float16)
    weights = products[repeats * _WIDTH]
    gatherb(
        products.reinterpret_cast(uint16), src0.reinterpret_cast(uint16), src0_offset, repeats, GatherRepeatParams()
    )
    brcb(weights, src1, repeats if repeat_mode else ceil_div(repeats, BLOCKS), BrcbRepeatParams())
    order(program, Pipe.V, Pipe.V)
    program.registers.counter_mode = False
    spread = BinaryRepeatParams() if repeat_mode else BinaryRepeatParams(src0_blk_stride=0, src0_rep_stride=1)
    mul(products, weights, products, _WIDTH, repeats, spread)
    order(program, Pipe.V, Pipe.V)
    in_place = BinaryRepeatParams(dst_rep_stride=0, src1_rep_stride=0)
    for result in range(results if terms > 1 else 0):
        total = products[result * terms * _WIDTH]
        add(total, total[_WIDTH], total, mask, terms - 1, in_place)
    order(program, Pipe.V, Pipe.V)
    adds(dst, products, 0.0, mask, results, strides)


def _output_strides(dst_blk_stride: int, v_r_offset: int, terms: int, results: int) -> UnaryRepeatParams:
    block_stride, offset = field(dst_blk_stride, "`dst_blk_stride`", 65535), field(v_r_offset, "`v_r_offset`", 65535)
    if results == 1:
        return UnaryRepeatParams(dst_blk_stride=block_stride)
    if offset < _WIDTH or offset % _PER_BLOCK:
        raise Fault(
            "bad-value",
            f"`v_r_offset` of `bilinear_interpolation` is {offset}",
            f"use a multiple of {_PER_BLOCK} that is at least {_WIDTH}",
        )
    return UnaryRepeatParams(
        dst_blk_stride=block_stride,
        dst_rep_stride=field(offset // _PER_BLOCK, "`v_r_offset`, in blocks,", 255),
        src_rep_stride=field(terms * BLOCKS, "the span of `h_repeat` repeats, in blocks,", 255),
    )
