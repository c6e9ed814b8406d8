"""Normal width: a tile is whole rows, each in a slot that starts on a block boundary.

A slot holds a row's data, its right pad and the left pad of the next row. So the slots are already in the order of
the output, but for the first row's left pad, which comes from a side area.
"""

import itertools
import math
from typing import Any

from npuemu import asc
from npuemu.asc import ext
from npuemu.asc.ext import reg

from .cuts import BLOCK
from .geometry import Plan, axes_of, bound, burst, clamp, locate, own_tiles, whole, with_data

Steps = tuple[int, int, int]
"""Of one axis within a tile: the left pad, the data and the right pad."""
_BROADCASTS = {1: reg.LoadDist.DIST_BRC_B8, 2: reg.LoadDist.DIST_BRC_B16, 4: reg.LoadDist.DIST_BRC_B32}


@asc.jit(auto_sync=False)
def pad_normal_width(
    x: asc.GlobalAddress,
    y: asc.GlobalAddress,
    plan: Plan,
    dims: asc.ConstExpr[int],
    ub_axis: asc.ConstExpr[int],
    buffers: asc.ConstExpr[int],
) -> None:
    x_gm, y_gm, axes, size = bound(x), bound(y), axes_of(plan, dims), x.dtype.sizeof()
    row, inner = axes[-1], tuple(map(whole, axes[ub_axis + 1 : -1]))
    pitch = row.outputs.ceildiv(BLOCK // size) * (BLOCK // size)
    part = (plan.tile_bytes + plan.addition_bytes) // size
    pipe, memory = asc.TPipe(), asc.TBuf(asc.TPosition.VECCALC)
    pipe.init_buffer(memory, buffers * part * size)
    first, count = own_tiles(plan)
    for tile in range(count):
        turn = tile % buffers
        slots = memory.get(x.dtype)[turn * part :]
        side = slots[plan.tile_bytes // size :]
        source, target, steps = locate(first + tile, axes[: ub_axis + 1], plan.factor)
        levels = (with_data(steps), *inner)
        if tile >= buffers:
            asc.wait_flag(asc.HardEvent.MTE3_MTE2, turn)
        rows = load_rows(slots, x_gm[source:], levels, axes[ub_axis:], pitch)
        asc.set_flag(asc.HardEvent.MTE2_V, turn)
        asc.wait_flag(asc.HardEvent.MTE2_V, turn)
        reg.vf_call(write_pads, slots, side, levels, whole(row), pitch)
        asc.set_flag(asc.HardEvent.V_MTE3, turn)
        asc.wait_flag(asc.HardEvent.V_MTE3, turn)
        store_rows(y_gm[target:], slots, side, rows, row, pitch)
        if tile + buffers < count:
            asc.set_flag(asc.HardEvent.MTE3_MTE2, turn)


@asc.jit
def load_rows(
    slots: asc.LocalTensor, x: asc.GlobalTensor, levels: tuple[Any, ...], axes: tuple[Any, ...], pitch: Any
) -> Any:
    """One copy puts every input row at the start of its slot. Returns the slots of the tile."""
    size, row_bytes = x.dtype.sizeof(), axes[-1].inputs * x.dtype.sizeof()
    before, bursts, after = levels[-1]
    start, rows, loops = before, before + bursts + after, []
    for level in asc.static_range(len(levels) - 2, -1, -1):
        before, data, after = levels[level]
        loops.append((data, axes[level].in_stride * size, rows * pitch * size))
        start, rows = start + before * rows, rows * (before + data + after)
    if loops:
        (size1, *strides1), (size2, *strides2) = (*loops, (1, 0, 0))[:2]
        ext.set_loop_mode_para(ext.LoopModeParams(size1, size2, *strides1, *strides2), ext.DataCopyMVType.OUT_TO_UB)
    gap = pitch * size // BLOCK - row_bytes.ceildiv(BLOCK)
    params = asc.DataCopyExtParams(bursts, row_bytes, 0, gap, 0)
    asc.data_copy_pad(slots[start * pitch :], x, params, asc.DataCopyPadExtParams(x.dtype))
    if loops:
        ext.reset_loop_mode_para(ext.DataCopyMVType.OUT_TO_UB)
    return rows


@asc.jit
def store_rows(
    y: asc.GlobalTensor, slots: asc.LocalTensor, side: asc.LocalTensor, rows: Any, row: Any, pitch: Any
) -> None:
    in_block = BLOCK // y.dtype.sizeof()
    for start in range(0, row.left, in_block):
        asc.data_copy_pad(y[start:], side, burst(clamp(row.left - start, in_block), side))
    if pitch == row.outputs:
        asc.data_copy_pad(y[row.left :], slots, burst(rows * pitch - row.left, slots))
    else:
        last = rows - 1
        if last > 0:
            asc.data_copy_pad(
                y[row.left :], slots, asc.DataCopyExtParams(last, row.outputs * y.dtype.sizeof(), 0, 0, 0)
            )
        asc.data_copy_pad(
            y[row.left + last * row.outputs :], slots[last * pitch :], burst(row.outputs - row.left, slots)
        )


@reg.simd_vf
def write_pads(slots: reg.Pointer, side: reg.Pointer, levels: tuple[Steps, ...], row: Steps, pitch: int) -> None:
    """First the pad rows and planes, from the innermost axis out; then the ends of every row."""
    left, width, right = row
    steps = [pitch * math.prod(map(sum, levels[level + 1 :])) for level in range(len(levels))]
    for level in reversed(range(len(levels))):
        (before, data, after), step = levels[level], steps[level]
        if before or after:
            outer = [
                range(b * stride, (b + d) * stride, stride)
                for (b, d, _), stride in zip(levels[:level], steps, strict=False)
            ]
            starts = [slots + sum(offsets) + before * step for offsets in itertools.product(*outer)]
            _repeat(starts, step - pitch + width, -step, before)
            _repeat([start + (data - 1) * step for start in starts], step - pitch + width, step, after)
            reg.local_mem_bar(reg.MemType.VEC_ALL, reg.MemType.VEC_ALL)
    rows = math.prod(map(sum, levels))
    _fill_rows(slots, slots + (width - 1), rows, pitch, width, right)
    _fill_rows(slots, slots + pitch, rows - 1, pitch, width + right, left)
    _fill_rows(side, slots, 1, 0, 0, min(left, BLOCK // slots.dtype.sizeof()))


def _repeat(sources: list[reg.Pointer], length: int, step: int, times: int) -> None:
    """Copy `length` elements from each source to `times` places, each `step` further on."""
    dtype = sources[0].dtype
    register = reg.RegTensor(dtype)
    for start in range(0, length if times else 0, reg.VECTOR_BYTES // dtype.sizeof()):
        mask, length = reg.update_mask(dtype, length)
        for source in sources:
            reg.load_align(register, source + start)
            for copy in range(1, times + 1):
                reg.store_align(source + (start + copy * step), register, mask)


def _fill_rows(slots: reg.Pointer, edges: reg.Pointer, rows: int, pitch: int, start: int, count: int) -> None:
    """In each row, elements `start` to `start + count` become that row's element of `edges`."""
    dtype, size = slots.dtype, slots.dtype.sizeof()
    edge, aligned = reg.RegTensor(dtype), start - start % (BLOCK // size)
    for first in range(aligned, start + count if count and rows else 0, reg.VECTOR_BYTES // size):
        mask, _ = reg.update_mask(dtype, start + count - first)
        if first < start:
            skipped, _ = reg.update_mask(dtype, start - first)
            reg.not_(mask, skipped, mask)
        for row in range(rows):
            _broadcast(edge, edges + row * pitch)
            reg.store_align(slots + (row * pitch + first), edge, mask)


def _broadcast(dst: reg.RegTensor, element: reg.Pointer) -> None:
    if dist := _BROADCASTS.get(dst.dtype.sizeof()):
        reg.load_align(dst, element, dist)
        return
    low, high, words = reg.RegTensor(asc.int32), reg.RegTensor(asc.int32), element.reinterpret_cast(asc.int32)
    reg.load_align(low, words, reg.LoadDist.DIST_BRC_B32)
    reg.load_align(high, words + 1, reg.LoadDist.DIST_BRC_B32)
    reg.interleave(dst.reinterpret_cast(asc.int32), high, low, high)
