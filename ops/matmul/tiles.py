"""Choosing the tiles of a matrix product, and checking that they fit the cube's memories."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

import npuemu

from ..arguments import MAX_ELEMENTS, ChipLike, core_count, element_type, target_chip, whole_number

RESULTS = {"float16": ("float32", "float16"), "float32": ("float32", "float16"), "int8": ("int32",)}
"""For each type of input, the types that the result may have, the default first."""
DTYPES = tuple(RESULTS)

BLOCK = 32
SIDE = 16
"""Rows of a fractal."""
MAX_REPEATS = 255
MAX_MMAD = 4064
"""The largest side of an `mmad` that still fits its 12-bit field when rounded up to a square."""
MAX_BUFFERS = 4
"""The L1 queues of A and B share the eight ids of one event."""
MAX_L0_BUFFERS = 2
"""The L0 queues share another event, of whose ids a TPipe leaves five."""
LARGE_M, LARGE_N, DEEP_K_BYTES = 128, 256, 512
"""The largest default tile."""


@dataclass(frozen=True)
class Tiling:
    """C is cut into `base_m` x `base_n` tiles, which `cores` take in turn. Each is summed `base_k` at a time.

    A and B each have `buffers` buffers in L1 and `l0_buffers` in L0; C has `l0c_buffers`.
    """

    m: int
    n: int
    k: int
    dtype: str
    out_dtype: str
    base_m: int
    base_n: int
    base_k: int
    buffers: int
    l0_buffers: int
    l0c_buffers: int
    cores: int

    @property
    def tiles_n(self) -> int:
        return -(-self.n // self.base_n)

    @property
    def tiles(self) -> int:
        return -(-self.m // self.base_m) * self.tiles_n

    @property
    def a_bytes(self) -> int:
        """One buffer of A, in whole fractals."""
        return _round_up(self.base_m, SIDE) * _round_up(self.base_k * np.dtype(self.dtype).itemsize, BLOCK)

    @property
    def b_bytes(self) -> int:
        """One buffer of B, in whole squares."""
        side = _square(self.dtype)
        return _round_up(self.base_k, side) * _round_up(self.base_n, side) * np.dtype(self.dtype).itemsize

    @property
    def c_bytes(self) -> int:
        """One buffer of C, whose elements have 32 bits."""
        return _round_up(self.base_m, SIDE) * _round_up(self.base_n, _square(self.dtype)) * 4


def tiling(
    *,
    m: int,
    n: int,
    k: int,
    dtype: DTypeLike,
    chip: ChipLike = None,
    base_m: int | None = None,
    base_n: int | None = None,
    base_k: int | None = None,
    buffers: int = 2,
    cores: int | None = None,
    out_dtype: DTypeLike | None = None,
) -> Tiling:
    """How `run` splits an [m, k] x [k, n] product. It uses at most `cores`, and no more than there are tiles.

    Sides that are not given are those with which the busiest core loads least, and K is then as deep as fits.
    """
    target, element = target_chip(chip), element_type("dtype", dtype, DTYPES)
    result = result_type(element.name, out_dtype)
    m, n, k = (whole_number(name, side, MAX_ELEMENTS, least=0) for name, side in (("m", m), ("n", n), ("k", k)))
    for name, rows, columns in (("A", m, k), ("B", k, n), ("C", m, n)):
        if rows * columns > MAX_ELEMENTS:
            raise npuemu.UsageError(
                f"{name} is {rows} x {columns}, and can have at most {MAX_ELEMENTS} elements: "
                "a kernel's offsets are int32"
            )
    buffers = whole_number("buffers", buffers, MAX_BUFFERS, why="A and B share the eight ids of an event")
    cores = core_count(cores, target.cube_cores, "cube")

    side, size = _square(element.name), element.itemsize
    heights = _choices("base_m", base_m, m, LARGE_M, SIDE, MAX_MMAD)
    widths = _choices("base_n", base_n, n, LARGE_N, side, MAX_MMAD)
    depths = _choices("base_k", base_k, k, DEEP_K_BYTES // size, side, min(MAX_MMAD, MAX_REPEATS * BLOCK // size))
    plans = [
        Tiling(m, n, k, element.name, result, height, width, depth, buffers, min(buffers, MAX_L0_BUFFERS), 1, cores)
        for height in heights
        for width in widths
        for depth in depths
    ]
    fitting = [plan for plan in plans if not any(_overflows(plan, target))]
    if not fitting:
        least = plans[-1]
        raise npuemu.UsageError(
            f"tiles of base_m={least.base_m}, base_n={least.base_n} and base_k={least.base_k} in {element.name} "
            f"do not fit {target.name}: {next(_overflows(least, target))}; use smaller tiles or fewer buffers"
        )
    best = min(fitting, key=_busiest_load)  # of equals, the first, which is the largest
    l0c_buffers = 2 if buffers > 1 and 2 * best.c_bytes <= target.l0c_bytes else 1
    return replace(best, l0c_buffers=l0c_buffers, cores=max(min(cores, best.tiles), 1))


def result_type(dtype: str, out_dtype: DTypeLike | None) -> str:
    return RESULTS[dtype][0] if out_dtype is None else element_type("out_dtype", out_dtype, RESULTS[dtype]).name


def _choices(name: str, given: int | None, extent: int, largest: int, unit: int, limit: int) -> list[int]:
    """The side that was given, or else halvings of `largest` that are no longer than the matrix needs."""
    if given is not None:
        return [whole_number(name, given, limit, why="the cube's instructions have no room for more")]
    halvings = (largest >> times for times in range((largest // unit).bit_length()))
    return sorted({min(side, _round_up(max(extent, 1), unit)) for side in halvings}, reverse=True)


def _busiest_load(plan: Tiling) -> int:
    """Elements that the core with the most tiles loads for each element along K."""
    return -(-plan.tiles // plan.cores) * (plan.base_m + plan.base_n)


def _overflows(plan: Tiling, chip: "npuemu.Chip") -> Iterator[str]:
    for memory, capacity, count, size in (
        ("L0A", chip.l0a_bytes, plan.l0_buffers, plan.a_bytes),
        ("L0B", chip.l0b_bytes, plan.l0_buffers, plan.b_bytes),
        ("L0C", chip.l0c_bytes, plan.l0c_buffers, plan.c_bytes),
        ("L1", chip.l1_bytes, plan.buffers, plan.a_bytes + plan.b_bytes),
    ):
        if count * size > capacity:
            yield f"{memory} needs {count} x {size} bytes, and has {capacity}"


def _square(dtype: str) -> int:
    """The side of the squares in which B is transposed."""
    return max(SIDE, BLOCK // np.dtype(dtype).itemsize)


def _round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit
