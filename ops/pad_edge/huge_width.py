"""Huge width: a tile is a piece of one row, in a buffer that serves both its load and its store.

As upstream does, it waits on each flag right after setting it, so the scalar unit stalls at every edge.
"""

from typing import Any

from npuemu import asc
from npuemu.asc.ext import reg

from .cuts import BLOCK
from .geometry import Plan, axes_of, bound, burst, clamp, load, locate, own_tiles


@asc.jit(auto_sync=False)
def pad_huge_width(
    x: asc.GlobalAddress, y: asc.GlobalAddress, plan: Plan, dims: asc.ConstExpr[int], buffers: asc.ConstExpr[int]
) -> None:
    x_gm, y_gm, axes, size = bound(x), bound(y), axes_of(plan, dims), x.dtype.sizeof()
    pipe = asc.TPipe()
    pieces = asc.TQueBind(asc.TPosition.VECIN, asc.TPosition.VECOUT, 1)
    pipe.init_buffer(pieces, buffers, plan.tile_bytes + plan.addition_bytes)
    first, count = own_tiles(plan)
    for tile in range(count):
        source, target, (before, data, after) = locate(first + tile, axes, plan.factor)
        piece = pieces.alloc_tensor(x.dtype)
        if data == 0:
            edge = x_gm.get_value(source)
            wait(asc.HardEvent.MTE3_S)
            reg.vf_call(fill, piece, edge, before + after)
            wait(asc.HardEvent.V_MTE3)
        elif before + after == 0:
            load(piece, x_gm[source:], data)
        else:
            load_with_edges(piece, piece[plan.tile_bytes // size :], x_gm[source:], before, data, after)
        pieces.enque(piece)
        piece = pieces.deque(x.dtype)
        asc.data_copy_pad(y_gm[target:], piece, burst(before + data + after, piece))
        pieces.free_tensor(piece)


@asc.jit
def load_with_edges(
    piece: asc.LocalTensor, side: asc.LocalTensor, x: asc.GlobalTensor, before: Any, data: Any, after: Any
) -> None:
    """A load lands on a block boundary, so the `head` of the data that comes before one goes to `side` first."""
    in_block = BLOCK // x.dtype.sizeof()
    head = clamp(before.ceildiv(in_block) * in_block - before, data)
    if head > 0:
        load(side, x, head)
    if data > head:
        load(piece[before + head :], x[head:], data - head)
    wait(asc.HardEvent.MTE2_S)
    left = right = asc.number(0, x.dtype)
    if before > 0:
        left = side.get_value(0) if head > 0 else piece.get_value(before)
    if after > 0:
        right = piece.get_value(before + data - 1) if data > head else side.get_value(data - 1)
    wait(asc.HardEvent.S_V)
    wait(asc.HardEvent.MTE2_V)
    if before > 0:
        reg.vf_call(fill, piece, left, before)
    if head + after > 0:
        reg.vf_call(complete, piece[before:], side, head, data, right, after)
    wait(asc.HardEvent.V_MTE3)


@asc.jit
def wait(event: asc.ConstExpr[asc.HardEvent]) -> None:
    event_id = asc.get_tpipe_ptr().fetch_event_id(event)
    asc.set_flag(event, event_id)
    asc.wait_flag(event, event_id)


@reg.simd_vf
def fill(dst: reg.Pointer, value: int, count: int) -> None:
    edge, lanes = reg.RegTensor(dst.dtype), reg.VECTOR_BYTES // dst.dtype.sizeof()
    reg.duplicate(edge, value)
    for start in range(0, count, lanes):
        mask, count = reg.update_mask(dst.dtype, count)
        reg.store_align(dst + start, edge, mask)


@reg.simd_vf
def complete(dst: reg.Pointer, side: reg.Pointer, head: int, data: int, right: int, after: int) -> None:
    """Move the head of the data to `dst`, and write the right pad after the data."""
    register, lanes = reg.RegTensor(dst.dtype), reg.VECTOR_BYTES // dst.dtype.sizeof()
    if head:
        reg.load_align(register, side)
        reg.store(dst, register, head)
    if after:
        stream, dst = reg.UnalignRegForStore(), dst + data
        reg.duplicate(register, right)
        for start in range(0, after, lanes):
            dst = reg.store_unalign(dst, register, stream, min(lanes, after - start))
        reg.store_unalign_post(dst, stream)
