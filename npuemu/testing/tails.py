"""Sizes at which a tiled kernel is most likely to go wrong."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from npuemu.errors import UsageError
from npuemu.isa.hardware import BLOCK
from npuemu.testing.binaries import element_type

_REPEAT = 8 * BLOCK


def tail_sizes(tile: int, dtype: Any = None, *, cores: int = 1) -> list[int]:
    """Lengths, in rising order, on either side of one and two tiles, and of a tile for each of `cores`.

    With `dtype`, also tails on either side of a 32-byte block and of a 256-byte vector repeat.
    """
    tile, cores = _positive("tile", tile), _positive("cores", cores)
    sizes = {1, tile - 1, tile, tile + 1, 2 * tile - 1, 2 * tile, 2 * tile + 1, 3 * tile + tile // 2}
    if dtype is not None:
        block, repeat = (nbytes // element_type(dtype).itemsize for nbytes in (BLOCK, _REPEAT))
        sizes |= {tail for tail in (block - 1, block + 1) if tail < tile}
        sizes |= {tile + tail for tail in (block - 1, block, block + 1, repeat - 1, repeat + 1) if tail < tile}
    if cores > 1:
        sizes |= {cores - 1, (cores - 1) * tile + 1, cores * tile - 1, cores * tile, cores * tile + 1}
    return sorted(sizes - {0})


def tail_shapes(tile: Sequence[int], dtype: Any = None) -> list[tuple[int, ...]]:
    """Shapes in which each axis in turn takes its `tail_sizes` and the others are one tile, then tails on all at once.

    `dtype` applies to the last axis, whose elements are adjacent.
    """
    if not isinstance(tile, Sequence) or not tile:
        raise UsageError(f"tile is a length for each axis, such as (16, 64), not {tile!r}; for one, use tail_sizes")
    whole = tuple(_positive("each length of tile", length) for length in tile)
    shapes = {
        (*whole[:axis], size, *whole[axis + 1 :])
        for axis, length in enumerate(whole)
        for size in tail_sizes(length, dtype if axis == len(whole) - 1 else None)
    }
    for tiles, extra in ((0, 1), (1, -1), (1, 1), (2, -1)):
        shapes.add(tuple(max(tiles * length + extra, 1) for length in whole))
    return sorted(shapes)


def _positive(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or int(value) < 1:
        raise UsageError(f"{name} must be a positive whole number, not {value!r}")
    return int(value)
