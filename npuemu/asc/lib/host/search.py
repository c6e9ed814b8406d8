"""Choosing the piece that each core computes, and the base tile within it.

Many kernels have no code for tails. So pieces that divide the matrix, and tiles that divide the piece, win unless
they cost several times as much as the best ragged ones.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import product
from math import lcm, prod
from typing import NamedTuple, TypeVar

from npuemu.asc.adv.matmul_plan import MAX_BASE, Feed, Plan, Room, deepened, double_buffered
from npuemu.isa.cube import SIDE
from npuemu.isa.hardware import BLOCK, ceil_div, round_up

T = TypeVar("T")
Shape = tuple[int, int, int]

_TAIL_PENALTY = 4
_ODD_PENALTY = 4
"""A mixed launch has two vector cores to a block, so kernels launch half the number of pieces."""
_LARGEST_BASE = 256
_LOAD_WEIGHT = 64
"""The cube computes about this many elements of C, for one step along K, while an element of A or B is loaded."""


@dataclass
class Axis:
    """What the caller has said about M, N or K. A size that is not positive is left open."""

    extent: int = -1
    piece: int = -1
    least_piece: int = -1
    most_piece: int = -1
    piece_unit: int = -1
    base: int = -1
    least_base: int = -1
    most_base: int = -1


@dataclass
class Problem:
    room: Room
    ub_bytes: int
    axes: tuple[Axis, Axis, Axis] = field(default_factory=lambda: (Axis(), Axis(), Axis()))
    size: int = 2
    """Bytes in an element of A and B."""
    transposed: tuple[bool, bool] = (False, False)
    ub_element: int = 0
    """Bytes in an element of C if it goes to UB, and otherwise 0."""
    has_bias: bool = False
    has_scales: bool = False
    is_sparse: bool = False
    n_first: bool = False
    cores: int = 1
    splits_k: bool = False

    def units(self) -> Shape:
        square = max(SIDE, BLOCK // self.size)
        m, n = square if self.transposed[0] else SIDE, SIDE if self.transposed[1] else square
        return m, n, 2 * square if self.is_sparse else square


class Choice(NamedTuple):
    piece: Shape
    counts: Shape
    """The pieces along each axis."""
    plan: Plan


def solve(problem: Problem) -> Choice | None:
    """None if nothing that the caller allows fits the chip."""
    m, n, k = problem.axes
    units = problem.units()
    options = [
        _pieces(axis, unit, problem.cores if axis is not k or problem.splits_k else 1)
        for axis, unit in zip(problem.axes, units, strict=True)
    ]
    is_fixed = m.piece > 0 and n.piece > 0  # then cores take several pieces in turn, if they must
    scored = []
    for piece in product(*options):
        counts = ceil_div(m.extent, piece[0]), ceil_div(n.extent, piece[1]), ceil_div(k.extent, piece[2])
        if prod(counts) <= problem.cores or (is_fixed and (counts[2] == 1 or k.piece > 0)):
            rows, columns, depth = piece
            cost = (rows * columns + _LOAD_WEIGHT * (rows + columns)) * (depth + _LOAD_WEIGHT)
            is_ragged = any(axis.extent % side for axis, side in zip(problem.axes, piece, strict=True))
            cost *= (_TAIL_PENALTY if is_ragged else 1) * (_ODD_PENALTY if prod(counts) % 2 else 1)
            scored.append(((cost, counts[2], counts[1]), ((rows, columns, depth), counts)))
    if not (best := _cheapest(scored)) or not (plan := _cheapest(_plans(problem, best[0]))):
        return None
    plan = double_buffered(plan, problem.room, {"db_l0c"})
    return Choice(*best, deepened(plan, problem.room, *best[0], problem.n_first))


def _cheapest(scored: Iterable[tuple[tuple[int, ...], T]]) -> T | None:
    best = min(scored, key=lambda pair: pair[0], default=None)
    return best[1] if best else None


def _pieces(axis: Axis, unit: int, most_cuts: int) -> list[int]:
    if axis.piece > 0:
        return [min(axis.piece, axis.extent)]
    unit = lcm(axis.base if axis.base > 0 else unit, max(axis.piece_unit, 1))
    sides = {min(round_up(ceil_div(axis.extent, cuts), unit), axis.extent) for cuts in range(1, most_cuts + 1)}
    most = axis.most_piece if axis.most_piece > 0 else axis.extent
    return sorted(side for side in sides if min(axis.least_piece, axis.extent) <= side <= most)


def _bases(axis: Axis, piece: int, unit: int) -> list[int]:
    """Longest first."""
    if axis.base > 0:
        return [axis.base]
    least = round_up(max(axis.least_base, 1), unit)
    most = min(
        max(min(round_up(piece, unit), _LARGEST_BASE), least), axis.most_base if axis.most_base > 0 else MAX_BASE
    )
    return list(range(least, most + 1, unit))[::-1]


def _plans(problem: Problem, piece: Shape) -> Iterator[tuple[tuple[int, ...], Plan]]:
    """For each base tile, the deepest block that is double-buffered in L0, or else the deepest that fits at all."""
    room, size, (m, n, _) = problem.room, problem.size, piece
    heights, widths, depths = (_bases(*given) for given in zip(problem.axes, piece, problem.units(), strict=True))
    is_even = [not (axis.extent % side or side % SIDE) for axis, side in zip(problem.axes, piece, strict=True)]
    # A kernel that leaves the tile to the tiler usually double-buffers it in UB.
    in_ub = problem.ub_element * (1 if len(heights) == len(widths) == 1 else 2)
    for height, width in product(heights, widths):
        if height * width * 4 > room.l0c or height * width * in_ub > problem.ub_bytes:
            continue
        for db, depth in product((2, 1), depths):
            if db * height * depth * size > room.l0a or db * width * depth * size > room.l0b:
                continue
            a = Feed(size, problem.transposed[0], height, depth, db=db)
            b = Feed(size, not problem.transposed[1], width, depth, db=db)
            if (plan := Plan(a, b, 1, problem.has_bias, problem.has_scales)).fits(room):
                loaded = ceil_div(m, height) * n + ceil_div(n, width) * m
                tails = (is_even[0] and m % height > 0) + (is_even[1] and n % width > 0)
                yield (loaded * _TAIL_PENALTY**tails, -db, height * width, height), plan
                break
