"""Copies from GM to GM by threads that stride over the records of an array."""

import numpy as np

from npuemu import asc
from npuemu.asc.ext import simt
from npuemu.calibration.cases.plans import Effort, Plan, line, whole
from npuemu.engine.launch import Launch

_MOST_ROUNDS = 64


@simt.function(launch_bound=2048)
def copy(x: simt.Pointer, y: simt.Pointer, records: simt.Value, pieces: asc.ConstExpr[int]) -> None:
    first = simt.block_idx.x * simt.block_dim.x + simt.thread_idx.x
    for i in range(first, records, simt.grid_dim.x * simt.block_dim.x):
        source, target = x + i * pieces, y + i * pieces
        for piece in range(pieces):
            target[piece] = source[piece]


def plan(effort: Effort, blocks: int, threads: int, records: int, pieces: int = 1, width: int = 4) -> Plan:
    """A record moves as `pieces` accesses of `width` bytes."""

    def launch(rounds: int) -> Launch:
        count = rounds * blocks * threads
        x, y = (np.empty(count * pieces, f"u{width}") for _ in range(2))
        return copy[blocks, threads](x, y, np.uint32(count), pieces)

    rounds = records // (blocks * threads)
    if rounds <= _MOST_ROUNDS:
        return whole(lambda: launch(rounds))
    low = 8 if effort == "short" else _MOST_ROUNDS
    return Plan(line(launch, low, 2 * low, rounds), f"from {low} and {2 * low} of {rounds} rounds")
