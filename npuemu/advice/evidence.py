"""What every kind of advice reads: a launch's analysis, and how much faster it could be at best."""

from functools import cached_property

import numpy as np

from npuemu.checks.findings import Location
from npuemu.chips import Chip
from npuemu.isa.hardware import Pipe
from npuemu.isa.memory import Array
from npuemu.trace.analysis import critical_work, lengths
from npuemu.trace.record import Trace
from npuemu.trace.results import Analysis, Cause

ESTIMATED = 0.10
"""The share of a launch that a change must seem to save, by the analysis alone, to be worth advising."""
MEASURED = 0.01
"""The same for a saving that was measured. Less can be chance, in how the cores' copies happen to meet."""
RETILING = 2
"""A new tiling has costs of its own, and work seldom divides cleanly, so a gain that needs one is divided by this."""
MOST_PLACES = 4
_ATTAINABLE = 0.95
"""The share of a memory's bandwidth that good kernels reach, with their first loads and last stores."""


class Evidence:
    def __init__(self, trace: Trace, chip: Chip, analysis: Analysis) -> None:
        self.trace, self.chip, self.analysis = trace, chip, analysis
        self.cycles = analysis.cycles
        path = analysis.path
        self.overhead = float(lengths(path[path["cause"] == Cause.LAUNCH]).sum())
        self.memory = max(analysis.roofs[:2], key=lambda roof: roof.floor)
        """HBM or L2, whichever is nearer its limit."""
        floor = max(self.memory.floor, analysis.roofs[0].floor * _turning(trace, chip))
        self.memory_room = self.cycles - chip.cycles(chip.launch_ns) - floor / _ATTAINABLE
        """The most that any change can save while the same bytes move."""

    @cached_property
    def critical(self) -> Array:
        """For each row, the cycles of the critical path in which it executes."""
        return critical_work(self.trace, self.analysis.path)

    def room(self, *relieved: Pipe) -> float:
        """The most that a change to some pipes can save, before another pipe or the memory is the bound."""
        runs, others = self.trace.runs, [pipe for pipe in Pipe if pipe not in relieved]
        cores = {(runs[number].kind, runs[number].core) for number in np.unique(self.analysis.path["run"])}
        busy = {core: np.zeros(len(others)) for core in cores}
        for run, cycles in zip(runs, self.analysis.busy[:, others], strict=True):
            if (run.kind, run.core) in busy:
                busy[run.kind, run.core] += cycles
        busiest = max(float(cycles.max()) for cycles in busy.values())
        return min(self.cycles - self.overhead - busiest, self.memory_room)

    def is_worthwhile(self, gain: float) -> bool:
        return gain >= ESTIMATED * self.cycles

    def is_worth_measuring(self, gain: float) -> bool:
        """Half as much is enough if a trial confirms it."""
        return self.is_worthwhile(2 * gain)

    def share(self, cycles: float) -> str:
        return f"{cycles / self.cycles:.0%}"

    def saved(self, cycles: int) -> str:
        return f"{cycles:,} cycles ({cycles / self.cycles:.1%})"

    def location(self, site: int, remark: str = "") -> Location:
        place = self.trace.sites[site]
        return Location(place.file, place.line, place.text(), remark)


def _turning(trace: Trace, chip: Chip) -> float:
    """The factor by which HBM is slowed by turning between reads and writes."""
    total = float(trace.details["hbm_bytes"].sum(dtype=float))
    reads = min(float(trace.details["missed_bytes"].sum(dtype=float)) / total, 1.0) if total else 1.0
    return 1 + chip.hbm_turnaround * 4 * reads * (1 - reads)


def size(nbytes: float) -> str:
    for unit, scale in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if nbytes >= scale:
            return f"{round(nbytes / scale, 1):g} {unit}"
    return f"{nbytes:.0f} B"


def listed(words: list[str]) -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} and {words[-1]}"
