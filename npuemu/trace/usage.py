"""How much of each pipe and of each on-chip memory a launch used."""

from typing import NamedTuple

from npuemu.chips import Chip
from npuemu.isa.hardware import CoreKind, Pipe, Space, ceil_div
from npuemu.isa.ranges import Ranges
from npuemu.trace.record import Buffer, Trace

PROFILER_NAMES = {
    "aiv_scalar": (CoreKind.VECTOR, Pipe.S),
    "aiv_vec": (CoreKind.VECTOR, Pipe.V),
    "aiv_mte2": (CoreKind.VECTOR, Pipe.MTE2),
    "aiv_mte3": (CoreKind.VECTOR, Pipe.MTE3),
    "aic_scalar": (CoreKind.CUBE, Pipe.S),
    "aic_mte1": (CoreKind.CUBE, Pipe.MTE1),
    "aic_mte2": (CoreKind.CUBE, Pipe.MTE2),
    "aic_mte3": (CoreKind.CUBE, Pipe.MTE3),
    "aic_mac": (CoreKind.CUBE, Pipe.M),
    "aic_fixpipe": (CoreKind.CUBE, Pipe.FIX),
}


class PipeUse(NamedTuple):
    time_us: float
    """Busy time: the mean over blocks, times the number of rounds."""
    ratio: float
    """Busy cycles over the cycles of the cores that have this pipe."""


class MemoryUse(NamedTuple):
    used: int
    capacity: int
    buffers: list[Buffer]


def pipe_use(trace: Trace, chip: Chip) -> dict[str, PipeUse]:
    """Every pipe by the vendor profiler's name and definition. Those of cores that did not run are zero."""
    use = {}
    for name, (kind, pipe) in PROFILER_NAMES.items():
        runs = [run for run in trace.runs if run.kind is kind]
        busy = sum(run.busy.get(pipe, 0.0) for run in runs)
        if not busy:
            use[name] = PipeUse(0.0, 0.0)
            continue
        rounds = ceil_div(len(runs), len({run.core for run in runs}))
        total = sum(run.end - run.start for run in runs)
        use[name] = PipeUse(busy / len(runs) * rounds / chip.clock_mhz, min(busy / total, 1.0))
    return use


def memory_use(trace: Trace) -> dict[Space, MemoryUse]:
    """The memories in which any core placed a buffer, with the bytes that any of them covered."""
    use = {}
    for space, capacity in trace.capacities.items():
        if buffers := sorted(buffer for buffer in trace.buffers if buffer.space is space):
            covered = Ranges()
            for buffer in buffers:
                covered.add(buffer.address, buffer.end)
            use[space] = MemoryUse(len(covered), capacity, buffers)
    return use
