"""Sines and cosines of large angles, with enough registers and with too few."""

import numpy as np

from npuemu.asc.ext import simt
from npuemu.calibration.cases.plans import Effort, Plan, whole

_THREADS, _ROUNDS = 512, 16


def sincos(x: simt.Pointer, sines: simt.Pointer, cosines: simt.Pointer, rounds: simt.Value) -> None:
    for j in range(rounds):
        i = (simt.block_idx.x * rounds + j) * _THREADS + simt.thread_idx.x
        sines[i], cosines[i] = simt.sincosf(x[i])


def plan(effort: Effort, blocks: int, launch_bound: int, registers: int) -> Plan:
    x = (1.2 * np.arange(blocks * _THREADS * _ROUNDS)).astype(np.float32)
    kernel = simt.function(launch_bound=launch_bound, registers=registers)(sincos)
    return whole(lambda: kernel[blocks, _THREADS](x, np.empty_like(x), np.empty_like(x), np.uint32(_ROUNDS)))
