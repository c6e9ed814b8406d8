"""The tiling as the kernels see it, and the scalar work that finds a tile. Lengths count elements, in 64 bits."""

from typing import Any

from npuemu import asc
from npuemu.asc.language.core.struct import Field, Struct, StructField

from .tiles import Tiling


class Extent(Struct):
    """One merged axis."""

    inputs = Field(asc.int64, 1)
    outputs = Field(asc.int64, 1)
    left = Field(asc.int64, 0)
    in_stride = Field(asc.int64, 1)
    out_stride = Field(asc.int64, 1)


class Plan(Struct):
    axis0, axis1, axis2, axis3, axis4, axis5, axis6, axis7 = (StructField(Extent) for _ in range(8))
    factor = Field(asc.int64)
    per_core = Field(asc.int64)
    tiles = Field(asc.int64)
    tile_bytes = Field(asc.int32)
    addition_bytes = Field(asc.int32)


def plan_of(tiling: Tiling) -> Plan:
    columns = tiling.in_shape, tiling.out_shape, tiling.left_pad, tiling.in_stride, tiling.out_stride
    axes = [Extent(**dict(zip(Extent.struct_fields, row, strict=True))) for row in zip(*columns, strict=True)]
    return Plan(
        **{f"axis{number}": axis for number, axis in enumerate(axes)},
        factor=tiling.ub_factor,
        per_core=tiling.ub_per_count,
        tiles=tiling.ub_total_count,
        tile_bytes=tiling.out_tile_size,
        addition_bytes=tiling.addition_tile_size,
    )


def axes_of(plan: Plan, dims: int) -> tuple[Any, ...]:
    return tuple(getattr(plan, f"axis{number}") for number in range(dims))


def bound(address: asc.GlobalAddress) -> asc.GlobalTensor:
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(address)
    return tensor


def clamp(value: Any, most: Any) -> Any:
    """`value` within 0 to `most`."""
    return asc.number(min(max(value, 0), most), asc.int64)


def own_tiles(plan: Plan) -> tuple[Any, Any]:
    """This core's first tile, and how many it has."""
    first = plan.per_core * asc.get_block_idx()
    return first, clamp(plan.tiles - first, plan.per_core)


def locate(tile: Any, axes: tuple[Any, ...], factor: Any) -> tuple[Any, Any, tuple[Any, Any, Any]]:
    """Where a tile's input and output start, and its steps of left pad, of data and of right pad.

    `axes` end with the one that tiles cut. A tile that is all pad starts at the edge that it repeats.
    """
    cut = axes[-1]
    pieces = cut.outputs.ceildiv(factor)
    rest, start = tile // pieces, tile % pieces * factor
    source, target = clamp(start - cut.left, cut.inputs - 1) * cut.in_stride, start * cut.out_stride
    for axis in reversed(axes[:-1]):
        rest, place = rest // axis.outputs, rest % axis.outputs
        source += clamp(place - axis.left, axis.inputs - 1) * axis.in_stride
        target += place * axis.out_stride
    count = clamp(cut.outputs - start, factor)
    before, until = clamp(cut.left - start, count), clamp(cut.left + cut.inputs - start, count)
    return source, target, (before, until - before, count - until)


def with_data(steps: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
    """For a tile that is all pad, its first step counts as the data that the others repeat."""
    before, data, after = steps
    return steps if data > 0 else (data, data + 1, before + after - 1)


def whole(axis: Any) -> tuple[Any, Any, Any]:
    return axis.left, axis.inputs, axis.outputs - axis.inputs - axis.left


def burst(count: Any, tensor: asc.LocalTensor) -> asc.DataCopyExtParams:
    return asc.DataCopyExtParams(1, count * tensor.dtype.sizeof(), 0, 0, 0)


def load(dst: asc.LocalTensor, src: asc.GlobalTensor, count: Any) -> None:
    asc.data_copy_pad(dst, src, burst(count, dst), asc.DataCopyPadExtParams(dst.dtype))
