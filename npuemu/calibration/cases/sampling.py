"""Predicting a matmul of many tiles on many cores from one tile of each core.

A core's time is `once + tiles * tile`. One tile of full depth gives `once + tile`. Shallow launches of one tile and of
two give `once`, which is the launch, the first loads and the last stores, and hardly depends on the depth.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from npuemu import asc
from npuemu.calibration.cases.plans import Plan, Term, in_gm
from npuemu.engine.launch import Launch
from npuemu.isa.hardware import ceil_div
from npuemu.isa.memory import Array

CHUNK = 512
"""The part of K that the longest copy into L1 brings."""
_SHALLOW = 2 * CHUNK
_ROWS_A_COPY = 8


class Piece(NamedTuple):
    """What one core multiplies. Core c has the piece at row c mod `down` and column c div `down` of a grid."""

    m: int
    n: int
    k: int
    down: int


class Matrices(NamedTuple):
    a: Array
    b: Array
    c: Array


def matrices(m: int, n: int, k: int, out: str) -> Matrices:
    """B is [N, K]. For a kernel that takes it as [K, N], only its size matters."""
    return Matrices(np.empty((m, k), np.float16), np.empty((n, k), np.float16), np.empty((m, n), out))


@asc.jit(auto_sync=False)
def warm_up(x: asc.GlobalAddress, top: int, rows: int, pitch: int, left: int, columns: int) -> None:
    """Bring a rectangle of a float16 matrix into L2."""
    buffer, x_gm = asc.LocalTensor(asc.float16, asc.TPosition.VECIN, 0), in_gm(x)
    bursts = asc.DataCopyParams(_ROWS_A_COPY, columns // 16, (pitch - columns) // 16, 0)
    for row in range(top, top + rows, _ROWS_A_COPY):
        asc.data_copy(buffer, x_gm[row * pitch + left :], bursts)


def sampled(
    launch: Callable[[Matrices, Piece], Launch],
    mnk: list[int],
    out: str,
    piece: Piece,
    base: list[int],
    cores: int,
    passes: int = 1,
) -> Plan:
    """L2 is warmed so that the launches miss as often as the whole must: once for each panel of A and of B."""
    (m, n, k), (base_m, base_n) = mnk, base[:2]
    down, across, columns = piece.m // base_m, piece.n // base_n, cores // piece.down

    def run(tiles: int, depth: int, cold_a: float = 0, cold_b: float = 0) -> Launch:
        given = matrices(m, n, k, out)
        for x, rows, cold in ((given.a, piece.down * tiles * base_m, cold_a), (given.b, columns * base_n, cold_b)):
            skipped = round(depth * cold / CHUNK) * CHUNK
            before = (depth - skipped) // CHUNK // 2 * CHUNK
            for left, right in ((0, before), (before + skipped, depth)):
                warm_up[1](x, 0, rows, k, left, right - left)
        return launch(given, Piece(tiles * base_m, base_n, depth, piece.down))

    most, mean = passes * down * across, m // base_m * ceil_div(n, base_n) / cores
    terms = [
        Term(partial(run, 1, k, 1 / across, 1 / down), most, mean),
        Term(partial(run, 1, _SHALLOW), -2 * (most - 1), -2 * (mean - 1)),
        Term(partial(run, 2, _SHALLOW), most - 1, mean - 1),
    ]
    return Plan(terms, f"from 1 of a core's {most} tiles, in a warmed L2")
