"""SIMT functions that do nothing, as a grid and as calls from a vector kernel."""

import numpy as np

from npuemu import asc
from npuemu.asc.ext import simt
from npuemu.calibration.cases.plans import Effort, Plan, line, whole
from npuemu.engine.launch import Launch

_THREADS = 2048


@simt.function(launch_bound=_THREADS)
def nothing(x: simt.Pointer, y: simt.Pointer) -> None:
    pass


@asc.jit
def calling(x: asc.GlobalAddress, y: asc.GlobalAddress, calls: int) -> None:
    for _ in range(calls):
        simt.vf_call(nothing, _THREADS, x, y)


def plan(effort: Effort, blocks: int, calls: int = 0) -> Plan:
    """With no `calls`, it is a pure SIMT launch."""
    x, y = np.empty((2, 8), np.float32)

    def launch(count: int) -> Launch:
        return calling[count](x, y, calls) if calls else nothing[count, _THREADS](x, y)

    if effort == "short" and blocks > 128:
        return Plan(line(launch, 64, 128, blocks), f"from 64 and 128 of {blocks} blocks")
    return whole(lambda: launch(blocks))
