"""Cutting a direct convolution into items, so that the busiest cube core has the least to do."""

from dataclasses import asdict, dataclass
from itertools import product

from numpy.typing import DTypeLike

import npuemu

from ..arguments import ChipLike, core_count, target_chip, whole_number
from .cube_tiles import SUM_BYTES, CubeTiles, buffer_count, cube_tiles
from .problem import BLOCK, SIDE, TAPS, Problem, activation_name, ceil_div, fractal_multiple, problem, round_up

MAX_TILE_SIDE = 240
SLABS = (64, 32, 16)
A_FEED, B_FEED, SUM_STORE, PIXEL_LOAD = 2, 4, 8, 3
"""Rough cycles to move a fractal into L0A, into L0B and out of L0C, and a pixel into L1. They only rank tilings."""


@dataclass(frozen=True)
class DirectTiling(CubeTiles, Problem):
    """An item is `tile_h` x `tile_w` output pixels by `base_n` filters. Its input comes `slab` channels at a time."""

    tile_h: int
    tile_w: int
    slab: int
    buffers: int
    cores: int
    activation: str | None

    @property
    def items(self) -> int:
        return _items(self, self.tile_h, self.tile_w, self.base_n)


def direct_tiling(
    *,
    shape: tuple[int, ...],
    filters: int,
    dtype: DTypeLike,
    padding: int | tuple[int, int] = (0, 0),
    activation: str | None = None,
    chip: ChipLike = None,
    tile_h: int | None = None,
    tile_w: int | None = None,
    base_n: int | None = None,
    base_k: int | None = None,
    buffers: int = 2,
    cores: int | None = None,
) -> DirectTiling:
    """How `direct` splits the convolution of an input of `shape` [N, C, H, W]."""
    target, sizes, activation = target_chip(chip), problem(shape, filters, padding, dtype), activation_name(activation)
    buffers, most = buffer_count(buffers), core_count(cores, target.cube_cores, "cube")
    widest = target.bias_table_bytes // SUM_BYTES
    if base_n is None:
        widths = [SIDE * n for n in _even_cuts(sizes.padded_filters // SIDE, widest // SIDE)]
    else:
        widths = [min(fractal_multiple("base_n", base_n, widest, "the bias table holds no more"), sizes.padded_filters)]
    if base_k is not None:
        base_k = fractal_multiple("base_k", base_k, 4080, "an `mmad` has no room for more")

    shapes = product(_sides("tile_h", tile_h, sizes.out_height), _sides("tile_w", tile_w, sizes.out_width), widths)
    for rows, columns, n in sorted(shapes, key=lambda cut: _busiest_work(sizes, most, *cut)):
        for slab in (min(slab, sizes.padded_channels) for slab in SLABS):
            held = (rows + TAPS - 1) * (columns + TAPS - 1) * slab * sizes.element_bytes
            m = round_up(rows * columns, SIDE)
            cube = cube_tiles(sizes, target, m, n, base_k, TAPS * TAPS * slab, held, buffers)
            if not (overflow := cube.overflow(target, buffers)):
                return DirectTiling(
                    **asdict(sizes),
                    **asdict(cube),
                    tile_h=rows,
                    tile_w=columns,
                    slab=slab,
                    buffers=buffers,
                    cores=min(most, _items(sizes, rows, columns, n)),
                    activation=activation,
                )
    raise npuemu.UsageError(
        f"no tiles with tile_h={tile_h}, tile_w={tile_w}, base_n={base_n} and base_k={base_k} in {sizes.dtype} fit "
        f"{target.name}: {overflow}; use smaller tiles or fewer buffers"
    )


def _sides(name: str, given: int | None, extent: int) -> list[int]:
    if given is None:
        return _even_cuts(extent, MAX_TILE_SIDE)
    return [min(whole_number(name, given, MAX_TILE_SIDE, why="a 3D load counts its padding in 8 bits"), extent)]


def _even_cuts(extent: int, longest: int) -> list[int]:
    """For each number of pieces, the shortest length that covers `extent`."""
    return sorted({ceil_div(extent, ceil_div(extent, length)) for length in range(1, longest + 1)})


def _items(sizes: Problem, rows: int, columns: int, n: int) -> int:
    pieces = ceil_div(sizes.out_height, rows) * ceil_div(sizes.out_width, columns)
    return sizes.images * pieces * ceil_div(sizes.padded_filters, n)


def _busiest_work(sizes: Problem, cores: int, rows: int, columns: int, n: int) -> float:
    """The slower of the cube and its feeding, with what the cube does not hide: some feeding, a load and the store."""
    down, across = ceil_div(rows * columns, SIDE), n // SIDE
    steps = TAPS * TAPS * sizes.padded_channels * sizes.element_bytes // BLOCK
    feeding = A_FEED * down + B_FEED * across
    step = max(down * across * sizes.element_bytes // 2, feeding) + feeding / 4
    exposed = PIXEL_LOAD * (rows + TAPS - 1) * (columns + TAPS - 1) + SUM_STORE * down * across
    return ceil_div(_items(sizes, rows, columns, n), cores) * (steps * step + exposed)
