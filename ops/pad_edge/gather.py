"""Gather: rows are so short that one gather makes several.

A unit is a row, or a whole plane if that is small enough. Each core first builds two registers of indices for as many
units as a register holds: in one they all come from the same input unit, and in the other each comes from the next.
A lane is an element, or half of an 8-byte one.
"""

import itertools
import math
from typing import Any

from npuemu import asc
from npuemu.asc.ext import reg

from .cuts import INDEX_BYTES
from .geometry import Plan, axes_of, bound, burst, load, locate, own_tiles, whole, with_data
from .normal_width import Steps

SMALL_PLANE_BYTES = 128


@asc.jit(auto_sync=False)
def pad_gather(
    x: asc.GlobalAddress,
    y: asc.GlobalAddress,
    plan: Plan,
    dims: asc.ConstExpr[int],
    ub_axis: asc.ConstExpr[int],
    unit_axes: asc.ConstExpr[int],
    buffers: asc.ConstExpr[int],
) -> None:
    x_gm, y_gm, axes = bound(x), bound(y), axes_of(plan, dims)
    cut, inner = axes[ub_axis], tuple(map(whole, axes[ub_axis + 1 : -unit_axes]))
    unit = ((0, 1, 0), *map(whole, axes[-unit_axes:]))[-2:]
    pipe, index_buffer = asc.TPipe(), asc.TBuf(asc.TPosition.VECCALC)
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(inputs, buffers, plan.tile_bytes)
    pipe.init_buffer(outputs, buffers, plan.tile_bytes)
    pipe.init_buffer(index_buffer, INDEX_BYTES)
    indices = index_buffer.get(asc.int16 if x.dtype.sizeof() <= 2 else asc.int32)
    reg.vf_call(build_indices, indices, unit, x.dtype.sizeof())
    first, count = own_tiles(plan)
    for tile in range(count):
        source, target, steps = locate(first + tile, axes[: ub_axis + 1], plan.factor)
        before, data, after = steps = with_data(steps)
        tile_in = inputs.alloc_tensor(x.dtype)
        load(tile_in, x_gm[source:], data * cut.in_stride)
        inputs.enque(tile_in)
        tile_in, tile_out = inputs.deque(x.dtype), outputs.alloc_tensor(x.dtype)
        reg.vf_call(gather_tile, tile_out, tile_in, indices, (steps, *inner), unit)
        inputs.free_tensor(tile_in)
        outputs.enque(tile_out)
        tile_out = outputs.deque(x.dtype)
        asc.data_copy_pad(y_gm[target:], tile_out, burst((before + data + after) * cut.out_stride, tile_out))
        outputs.free_tensor(tile_out)


def _units_at_once(unit: tuple[Steps, Steps], size: int) -> int:
    """Bytes are gathered into 16-bit lanes, so a register holds half as many."""
    return reg.VECTOR_BYTES // (math.prod(map(sum, unit)) * max(size, 2))


@reg.simd_vf
def build_indices(indices: reg.Pointer, unit: tuple[Steps, Steps], size: int) -> None:
    (top, height, _), (left, width, _) = unit
    out_height, out_width = map(sum, unit)
    ramp, column, same, stepping, shifted = (reg.RegTensor(indices.dtype) for _ in range(5))
    every, later = reg.create_mask(indices.dtype), reg.MaskReg()
    reg.arange(ramp, 0)
    reg.adds(column, ramp, -left, every)
    reg.duplicate(same, 0)
    reg.duplicate(stepping, 0)
    for row in range(1, _units_at_once(unit, size) * out_height):
        source = min(max(row % out_height - top, 0), height - 1) * width
        reg.compares(later, ramp, row * out_width, every, asc.CMPMODE.GE)
        reg.adds(shifted, ramp, -row * out_width - left, every)
        reg.move(column, shifted, later)
        reg.duplicate(same, source, later, reg.MaskMergeMode.MERGING)
        reg.duplicate(stepping, source + row // out_height * height * width, later, reg.MaskMergeMode.MERGING)
    reg.maxs(column, column, 0, every)
    reg.mins(column, column, width - 1, every)
    for place, index in enumerate((same, stepping)):
        reg.add(index, index, column, every)
        if size == 8:
            reg.add(index, index, index, every)
            reg.adds(shifted, index, 1, every)
            reg.interleave(index, shifted, index, shifted)
        reg.store_align(indices + place * reg.VECTOR_BYTES // indices.dtype.sizeof(), index, every)


@reg.simd_vf
def gather_tile(
    dst: reg.Pointer, src: reg.Pointer, indices: reg.Pointer, levels: tuple[Steps, ...], unit: tuple[Steps, Steps]
) -> None:
    """Append the tile's output units in order. `levels` are its axes outside a unit."""
    size = src.dtype.sizeof()
    words, at_once = 2 if size == 8 else 1, _units_at_once(unit, size)
    in_unit, out_unit = unit[0][1] * unit[1][1] * words, math.prod(map(sum, unit)) * words
    lane = asc.uint16 if size <= 2 else asc.uint32
    dst, src = (pointer.reinterpret_cast(asc.uint8 if size == 1 else lane) for pointer in (dst, src))
    same, stepping, index, units = (reg.RegTensor(lane) for _ in range(4))
    narrow, stream = units.reinterpret_cast(dst.dtype), reg.UnalignRegForStore()
    reg.load_align(same, indices.reinterpret_cast(lane))
    reg.load_align(stepping, indices.reinterpret_cast(lane) + reg.VECTOR_BYTES // lane.sizeof())
    before, data, after = levels[-1]
    counts = {at_once, data % at_once, min(before, at_once), min(after, at_once)} - {0}
    masks = {count: reg.update_mask(lane, count * out_unit)[0] for count in sorted(counts)}

    def append(dst: reg.Pointer, pattern: reg.RegTensor, offset: int, count: int) -> reg.Pointer:
        """One gather from `offset` lanes into the input, stored until `count` units are out."""
        if count:
            mask = masks[min(count, at_once)]
            reg.adds(index, pattern, offset, mask)
            reg.gather(units, src, index, mask)
            if size == 1:
                reg.pack(narrow, units)
        for done in range(0, count, at_once):
            dst = reg.store_unalign(dst, narrow, stream, min(count - done, at_once) * out_unit)
        return dst

    for start in _input_units(levels):
        dst = append(dst, same, start * in_unit, before)
        for done in range(0, data, at_once):
            dst = append(dst, stepping, (start + done) * in_unit, min(data - done, at_once))
        dst = append(dst, same, (start + data - 1) * in_unit, after)
    reg.store_unalign_post(dst, stream)


def _input_units(levels: tuple[Steps, ...]) -> Any:
    """For each output place on the outer levels, the input unit at which its run of the innermost level starts."""
    outer = []
    for level, (before, data, after) in enumerate(levels[:-1]):
        stride = math.prod(inner[1] for inner in levels[level + 1 :])
        outer.append([min(max(place, 0), data - 1) * stride for place in range(-before, data + after)])
    return map(sum, itertools.product(*outer))
