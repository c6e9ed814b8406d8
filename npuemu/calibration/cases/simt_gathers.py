"""Loads whose addresses are data: a random gather, and a sine from a table."""

import math

import numpy as np

from npuemu import asc
from npuemu.asc.ext import simt
from npuemu.calibration.cases.plans import Effort, Plan, whole

_PICKS, _CHOICES = 16384, 2_100_000
_ANGLES, _ENTRIES = 65536, 8192
_UNUSED_UB = 216 << 10


@simt.function(launch_bound=2048)
def gather(table: simt.Pointer, index: simt.Pointer, out: simt.Pointer, size: simt.Value, count: simt.Value) -> None:
    first = simt.block_idx.x * simt.block_dim.x + simt.thread_idx.x
    for i in range(first, count, simt.grid_dim.x * simt.block_dim.x):
        place = index[i]
        out[i] = table[place if place < size else 0]


@simt.function
def sine(
    x: simt.Pointer, table: simt.Pointer, out: simt.Pointer, count: simt.Value, hints: asc.ConstExpr[bool]
) -> None:
    for i in range(simt.thread_idx.x, count, simt.block_dim.x):
        angle = simt.ldcg(x + i) if hints else x[i]
        sign = -1.0 if angle < 0 else 1.0
        angle = simt.fmodf(simt.fabsf(angle), 2 * math.pi)
        if angle >= math.pi:
            angle, sign = 2 * math.pi - angle, -sign
        place = angle * _ENTRIES / math.pi
        n = simt.cast(simt.floorf(place), asc.uint32)
        low, high = table[min(n, _ENTRIES - 1)], table[n + 1 if n + 1 < _ENTRIES else 0]
        result = sign * (low + (place - n) * (high - low))
        if hints:
            simt.stcg(out + i, result)
        else:
            out[i] = result


def plan(effort: Effort, blocks: int, threads: int, hints: bool | None = None) -> Plan:
    """Without `hints`, it is the gather."""
    if hints is None:
        index = np.random.default_rng(0).integers(0, _CHOICES, _PICKS, np.uint32)
        table, out = np.empty(_CHOICES, np.float32), np.empty(_PICKS, np.float32)
        return whole(lambda: gather[blocks, threads](table, index, out, np.uint32(_CHOICES), np.uint32(_PICKS)))
    x = (2 * np.pi * np.arange(_ANGLES) / _ENTRIES).astype(np.float32)
    table = np.sin(np.pi * np.arange(_ENTRIES) / _ENTRIES).astype(np.float32)
    return whole(lambda: sine[blocks, threads, _UNUSED_UB](x, table, np.empty_like(x), np.uint32(_ANGLES), hints))
