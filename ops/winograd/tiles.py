"""Cutting a Winograd convolution into items, and checking that they fit the cores' memories."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from numpy.typing import DTypeLike

import npuemu

from ..arguments import ChipLike, core_count, target_chip, whole_number
from .cube_tiles import SLAB, CubeTiles, buffer_count, cube_tiles
from .formula import COMPONENTS, PATCH
from .problem import (
    SIDE,
    Problem,
    activation_name,
    ceil_div,
    choice,
    fractal_multiple,
    problem,
    require_addressable,
    round_up,
)

SCHEDULES = ("barriers", "pipeline")
WIDE = 4
"""Bytes of a float32, the type of all arithmetic."""
TILE_BLOCK, MAX_TILE_BLOCK = 32, 63
M_BLOCK, MAX_M_BLOCK = 128, 16384
BASE_SIDE = 128
CHANNEL_BLOCK = 64
"""The default and the most: the float32 lanes of one repeat."""


@dataclass(frozen=True)
class SourceTiling(Problem):
    """A strip is `tile_block` neighbouring tiles of a row of tiles; an item is a strip by `channel_block` channels."""

    tile_block: int
    channel_block: int
    buffers: int
    cores: int

    @property
    def tiles_h(self) -> int:
        return ceil_div(self.out_height, 2)

    @property
    def tiles_w(self) -> int:
        return ceil_div(self.out_width, 2)

    @property
    def tiles(self) -> int:
        return self.images * self.tiles_h * self.tiles_w

    @property
    def row_strips(self) -> int:
        return ceil_div(self.tiles_w, self.tile_block)

    @property
    def strips(self) -> int:
        return self.images * self.tiles_h * self.row_strips

    @property
    def source_items(self) -> int:
        return self.strips * ceil_div(self.padded_channels, self.channel_block)

    @property
    def patch_elements(self) -> int:
        return PATCH * (2 * self.tile_block + 4) * self.channel_block

    @property
    def v_elements(self) -> int:
        """Of one item."""
        return COMPONENTS * self.tile_block * self.channel_block

    @property
    def source_ub_bytes(self) -> int:
        """The queues, the result of the vertical pass and, for float16, a wide copy of each queue's tensor."""
        both = self.patch_elements + self.v_elements
        widened = both * (self.dtype == "float16")
        return self.buffers * self.element_bytes * both + WIDE * (self.patch_elements + widened)

    @property
    def ub_bytes(self) -> int:
        return self.source_ub_bytes


@dataclass(frozen=True)
class Tiling(CubeTiles, SourceTiling):
    """A product item is one component of `m_block` tiles; a destination item is a strip by `filter_block` filters.

    Each of the `cores` is a cube core with its two vector cores. The pipeline takes `chunk` strips at a time.
    """

    filter_block: int
    m_block: int
    schedule: str
    chunk: int
    activation: str | None

    @property
    def product_items(self) -> int:
        return COMPONENTS * ceil_div(self.tiles, self.m_block)

    @property
    def destination_items(self) -> int:
        return self.strips * ceil_div(self.padded_filters, self.filter_block)

    @property
    def destination_ub_bytes(self) -> int:
        """The queues, with the bias; the result of the vertical pass; and, for float16, the wide outputs."""
        plane = self.tile_block * self.filter_block
        queued = WIDE * (COMPONENTS * plane + self.filter_block) + self.element_bytes * 4 * plane
        return self.buffers * queued + WIDE * (2 * PATCH + 4 * (self.dtype == "float16")) * plane

    @property
    def ub_bytes(self) -> int:
        """Between barriers the transforms have UB in turn. In the pipeline they share it."""
        both = self.source_ub_bytes, self.destination_ub_bytes
        return sum(both) if self.schedule == "pipeline" else max(both)

    @property
    def v_bytes(self) -> int:
        """V [36, tiles, padded channels] in the workspace, in the input's type."""
        return round_up(COMPONENTS * self.tiles * self.padded_channels * self.element_bytes, 512)

    @property
    def m_bytes(self) -> int:
        """M [36, tiles, padded filters] in the workspace, in float32."""
        return round_up(COMPONENTS * self.tiles * self.padded_filters * WIDE, 512)

    @property
    def workspace_bytes(self) -> int:
        return self.v_bytes + self.m_bytes

    @property
    def tiling_key(self) -> int:
        return 1 if self.dtype == "float16" else 2


def tiling(
    *,
    shape: tuple[int, ...],
    filters: int,
    dtype: DTypeLike,
    padding: int | tuple[int, int] = (0, 0),
    activation: str | None = None,
    chip: ChipLike = None,
    tile_block: int | None = None,
    channel_block: int | None = None,
    m_block: int | None = None,
    base_m: int | None = None,
    base_n: int | None = None,
    base_k: int | None = None,
    buffers: int = 2,
    cores: int | None = None,
    schedule: str = "barriers",
    chunk: int | None = None,
) -> Tiling:
    """How `run` splits the convolution of an input of `shape` [N, C, H, W]. It uses no more `cores` than have work."""
    target, sizes = target_chip(chip), problem(shape, filters, padding, dtype)
    cores = core_count(cores, min(target.cube_cores, target.vector_cores // 2), "cube")
    schedule = choice("schedule", schedule, SCHEDULES)
    if chunk is not None and schedule != "pipeline":
        raise npuemu.UsageError("`chunk` belongs to the pipeline; leave it out, or set `schedule` to 'pipeline'")
    source = _source(sizes, channel_block, buffers, cores)
    require_addressable("the matrix of products", COMPONENTS * source.tiles * sizes.padded_filters)
    m_block, cube = _products(source, target, m_block, base_m, base_n, base_k)
    plan = Tiling(
        **asdict(source),
        **asdict(cube),
        filter_block=min(int(channel_block or CHANNEL_BLOCK), sizes.padded_filters),
        m_block=m_block,
        schedule=schedule,
        chunk=0,
        activation=activation_name(activation),
    )
    plan = replace(plan, tile_block=_tile_block(plan, target, tile_block))
    if schedule == "barriers":
        busy = max(plan.product_items, ceil_div(max(plan.source_items, plan.destination_items), 2))
        return replace(plan, cores=min(cores, busy))
    share = ceil_div(plan.strips, cores)
    if chunk is None:  # one product item for each component, unless that leaves nothing to overlap
        chunk = max(min(m_block // plan.tile_block, ceil_div(share, 2)), 1)
    return replace(plan, cores=min(cores, plan.strips), chunk=min(whole_number("chunk", chunk), share))


def source_tiling(sizes: Problem, tile_block: Any, channel_block: Any, buffers: Any, cores: Any) -> SourceTiling:
    """For the source transform alone, whose `cores` are vector cores."""
    target = target_chip(None)
    plan = _source(sizes, channel_block, buffers, core_count(cores, target.vector_cores, "vector"))
    plan = replace(plan, tile_block=_tile_block(plan, target, tile_block))
    return replace(plan, cores=min(plan.cores, plan.source_items))


def _source(sizes: Problem, channel_block: Any, buffers: Any, cores: int) -> SourceTiling:
    """With strips of one tile."""
    block = CHANNEL_BLOCK if channel_block is None else channel_block
    block = fractal_multiple("channel_block", block, CHANNEL_BLOCK, "a pixel's channels are one repeat")
    plan = SourceTiling(
        **asdict(sizes),
        tile_block=1,
        channel_block=min(block, sizes.padded_channels),
        buffers=buffer_count(buffers),
        cores=cores,
    )
    require_addressable("the transformed input", COMPONENTS * plan.tiles * sizes.padded_channels)
    return plan


def _tile_block(plan: SourceTiling, chip: "npuemu.Chip", given: Any) -> int:
    """By default, a row has as few strips as UB allows, and they are of even length."""
    if given is None:
        lengths = range(min(plan.tiles_w, TILE_BLOCK), 0, -1)
        longest = next((n for n in lengths if replace(plan, tile_block=n).ub_bytes <= chip.ub_bytes), 1)
        length = ceil_div(plan.tiles_w, ceil_div(plan.tiles_w, longest))
    else:
        why = "an instruction has a repeat for each output of a strip"
        length = min(whole_number("tile_block", given, MAX_TILE_BLOCK, why=why), plan.tiles_w)
    if (needed := replace(plan, tile_block=length).ub_bytes) > chip.ub_bytes:
        raise npuemu.UsageError(
            f"strips of tile_block={length} need {needed} bytes of UB, and {chip.name} has {chip.ub_bytes}; "
            "lower `tile_block`, `channel_block` or `buffers`"
        )
    return length


def _products(
    plan: SourceTiling, chip: "npuemu.Chip", m_block: Any, base_m: Any, base_n: Any, base_k: Any
) -> tuple[int, CubeTiles]:
    """L1 holds an item's rows of V whole, so by default `m_block` is halved until they fit."""
    why = "an `mmad` has no room for more"
    base_m = BASE_SIDE if base_m is None else fractal_multiple("base_m", base_m, 4080, why)
    base_n = BASE_SIDE if base_n is None else fractal_multiple("base_n", base_n, 4080, why)
    if base_k is not None:
        base_k = fractal_multiple("base_k", base_k, SLAB, "one 3D load takes no more channels")

    def attempts() -> Iterator[int]:
        if m_block is None:
            yield from (M_BLOCK >> times for times in range(4))
        else:
            yield whole_number("m_block", m_block, MAX_M_BLOCK, why="an ND-to-NZ copy takes no more rows")

    for rows in (min(rows, plan.tiles) for rows in attempts()):
        m, n = min(base_m, round_up(rows, SIDE)), min(base_n, plan.padded_filters)
        held = rows * plan.padded_channels * plan.element_bytes
        cube = cube_tiles(plan, chip, m, n, base_k, min(plan.padded_channels, SLAB), held, plan.buffers)
        if not (overflow := cube.overflow(chip, plan.buffers)):
            return rows, cube
    raise npuemu.UsageError(
        f"products of m_block={rows}, base_m={m}, base_n={n} and base_k={cube.base_k} in {plan.dtype} do not fit "
        f"{chip.name}: {overflow}; use smaller tiles or fewer buffers"
    )
