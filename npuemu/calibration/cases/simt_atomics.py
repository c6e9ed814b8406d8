"""Every thread adds 1 to a counter, in GM or in UB."""

import numpy as np

from npuemu import asc
from npuemu.asc.ext import simt
from npuemu.calibration.cases.plans import Effort, Plan, whole


@simt.function(launch_bound=2048)
def count(totals: simt.Pointer, size: simt.Value, where: asc.ConstExpr[str], returns: asc.ConstExpr[bool]) -> None:
    counter = simt.shared(asc.int32, 1) if where == "ub" else totals
    if where == "spread":
        counter += (simt.block_idx.x * simt.block_dim.x + simt.thread_idx.x) % size
    if returns:
        _ = simt.atomic_add(counter, 1)
    else:
        simt.atomic_add(counter, 1)


def plan(effort: Effort, blocks: int, threads: int, where: str, returns: bool, counters: int = 1) -> Plan:
    """`where` is "ub" or "gm" for one counter, or "spread" for a run-time number of them in GM."""
    return whole(lambda: count[blocks, threads](np.zeros(counters, np.int32), np.uint64(counters), where, returns))
