"""SIMT functions that do nothing, as a grid and as calls from a vector kernel."""

import numpy as np

from npuemu import asc
from npuemu.asc.ext import simt
from npuemu.calibration.cases.plans import Effort, Plan, whole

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
    return whole(lambda: calling[blocks](x, y, calls) if calls else nothing[blocks, _THREADS](x, y))
