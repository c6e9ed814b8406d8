"""How a resize is cut into work items that fit UB, and dealt out to cores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

import npuemu
from npuemu import asc

from ..arguments import ChipLike, core_count, element_type, target_chip, whole_number
from .geometry import DTYPES, Taps, checked_sizes, taps

MAX_BUFFERS = 7
ALIGNMENT = 32
"""Buffers hold a multiple of this many elements, which is whole blocks for every type."""


@dataclass(frozen=True)
class Tiling:
    """A work item is `tile_h` output rows by `tile_w` output columns of one image."""

    tiling_key: int
    """1 and 2 are the fast path for uint8 and float32; 3 and 4 are the general one."""
    block_dim: int
    tile_h: int
    tile_w: int
    row_tiles: int
    column_tiles: int
    items: int
    span: int
    """Elements loaded from each source row: the most that any column tile needs."""
    buffers: int
    row_cache: bool
    ub_bytes: int


def tiling(
    *,
    shape: Sequence[int],
    output_size: Sequence[int],
    dtype: DTypeLike,
    chip: ChipLike = None,
    tile_h: int | None = None,
    tile_w: int | None = None,
    cores: int | None = None,
    buffers: int = 2,
    row_cache: bool = True,
) -> Tiling:
    """The tiling that `run` uses for an input of this `shape` and `dtype`, on `chip` or else the current device's.

    Unless given, `tile_w` is the output's width, halved until it fits UB, and `tile_h` leaves about one item for
    each core. A tile larger than the output is cut down to it.
    """
    sizes = checked_sizes("shape", shape, output_size)
    is_uint8 = element_type("dtype", dtype, DTYPES) == np.uint8
    target = target_chip(chip)
    cores = core_count(cores, target.vector_cores, "vector")
    buffers = whole_number("buffers", buffers, MAX_BUFFERS, why="the column tables take the last of 8 event ids")
    if not isinstance(row_cache, bool | np.bool_):
        raise npuemu.UsageError(f"`row_cache` must be True or False, not {row_cache!r}")
    height = None if tile_h is None else min(whole_number("tile_h", tile_h), sizes.out_h)
    asked = None if tile_w is None else min(whole_number("tile_w", tile_w), sizes.out_w)

    columns = taps(sizes.in_w, sizes.out_w, sizes.fast)

    def ub_bytes(width: int) -> int:
        return _ub_bytes(_reach(columns, width) * sizes.channels, width * sizes.channels, is_uint8, sizes.fast, buffers)

    width = asked or sizes.out_w
    while ub_bytes(width) > target.ub_bytes:
        if width == 1:
            raise npuemu.UsageError(
                f"one output column of {sizes.channels} channels needs {ub_bytes(1)} bytes of UB, and {target.name} "
                f"has {target.ub_bytes}; resize fewer channels at a time, which are the last axis"
            )
        width = asc.ceildiv(width, 2)
    if asked and width != asked:
        raise npuemu.UsageError(
            f"tile_w={tile_w} with buffers={buffers} needs {ub_bytes(asked)} bytes of UB, and {target.name} has "
            f"{target.ub_bytes}; tile_w={width} fits"
        )

    column_tiles = asc.ceildiv(sizes.out_w, width)
    height = height or asc.ceildiv(sizes.out_h, max(1, cores // (sizes.batch * column_tiles)))
    row_tiles = asc.ceildiv(sizes.out_h, height)
    items = sizes.batch * row_tiles * column_tiles
    return Tiling(
        tiling_key=(1 if sizes.fast else 3) + (0 if is_uint8 else 1),
        block_dim=min(cores, items),
        tile_h=height,
        tile_w=width,
        row_tiles=row_tiles,
        column_tiles=column_tiles,
        items=items,
        span=_reach(columns, width) * sizes.channels,
        buffers=buffers,
        row_cache=bool(row_cache),
        ub_bytes=ub_bytes(width),
    )


def aligned(elements: int) -> int:
    return asc.ceildiv(elements, ALIGNMENT) * ALIGNMENT


def _reach(columns: Taps, width: int) -> int:
    """The most source columns that a tile of `width` output columns covers. Taps never decrease."""
    starts = np.arange(0, len(columns.first), width)
    ends = np.minimum(starts + width, len(columns.first)) - 1
    return int((columns.second[ends] - columns.first[starts]).max()) + 1


def _ub_bytes(span: int, length: int, is_uint8: bool, fast: bool, buffers: int) -> int:
    """What the kernel reserves to make rows of `length` elements from source segments of `span`."""
    queued = buffers * (1 if is_uint8 else 4)
    widened = 2 + 4 if is_uint8 else 0
    tables, cached, temporaries = 4, 2 if fast else 4, 2
    return (queued + widened) * aligned(span) + (queued + 4 * (tables + cached + temporaries)) * aligned(length)
