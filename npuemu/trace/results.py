"""What the analysis of a launch finds. Times are in cycles; rows, runs and sites are indices into its Trace."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from npuemu.isa.hardware import CoreKind, Pipe
from npuemu.isa.memory import Array


class Cause(IntEnum):
    """Why time passed, on the critical path or on an idle pipe."""

    WORK = 0
    SCALAR = 1
    FLAG = 2
    BARRIER = 3
    FULL_QUEUE = 4
    CROSS_CORE = 5
    LAUNCH = 6
    FINISHED = 7
    UNUSED = 8
    STOPPED = 9

    @property
    def label(self) -> str:
        return _LABELS[self]


_LABELS = {
    Cause.WORK: "executing",
    Cause.SCALAR: "scalar work and issue",
    Cause.FLAG: "waiting for a flag",
    Cause.BARRIER: "at a barrier",
    Cause.FULL_QUEUE: "behind a full issue queue",
    Cause.CROSS_CORE: "waiting for another core",
    Cause.LAUNCH: "launch overhead",
    Cause.FINISHED: "finished before the other pipes",
    Cause.UNUSED: "given no instructions",
    Cause.STOPPED: "nothing more ran before the launch stopped",
}

STRETCH = np.dtype(
    [
        ("run", "<i4"),
        ("pipe", "u1"),
        ("cause", "u1"),  # a Cause
        ("row", "<i4"),  # the instruction that executes, waits or is being issued; -1 if there is none
        ("start", "<f8"),
        ("end", "<f8"),
    ]
)
"""A stretch of time on one pipe of one run, with one cause."""


class Share(NamedTuple):
    """A part of the critical path."""

    cause: Cause
    kind: CoreKind
    pipe: Pipe
    cycles: float


class Wait(NamedTuple):
    """The idle time of one pipe that has one cause at one call, summed over the cores of a kind."""

    kind: CoreKind
    pipe: Pipe
    cause: Cause
    cycles: float
    held: Pipe
    """The pipe that was held up: this one, or S, which then issued nothing to this one."""
    what: str
    """The wait or barrier by its name, or the pipe whose issue queue was full; otherwise empty."""
    queue: str
    """The TQue whose flag it is, or empty."""
    site: int
    """The call that was held up, or -1."""
    awaited: int
    """The call whose work it was waiting for, or -1."""


class Line(NamedTuple):
    """One line of source, summed over all cores."""

    file: str
    line: int
    instructions: int
    busy: dict[Pipe, float]
    """Cycles in which it kept each pipe busy. For S, that includes the scalar work since the instruction before."""
    waiting: float
    """Cycles in which its waits and barriers, or a full issue queue, kept their own pipe idle."""
    critical: float
    """Its cycles on the critical path."""
    conflict: float
    """Cycles that bank conflicts added."""
    gm_bytes: float


class Conflict(NamedTuple):
    """The bank conflicts of one call."""

    site: int
    instructions: int
    cycles: float
    """Summed over all cores."""
    critical: float
    """Those of them on the critical path."""
    addresses: tuple[int, ...]
    """In UB, for the first such instruction: reads, then writes."""


class Traffic(NamedTuple):
    """What all copies moved to and from GM. Rates are over the whole launch."""

    read_bytes: float
    written_bytes: float
    hbm_bytes: float
    l2_hit_ratio: float | None
    """The share of the bytes read that L2 held; None if none were read."""
    gm_gbps: float
    hbm_gbps: float
    bursts: int
    misaligned: int


class Balance(NamedTuple):
    """How evenly the cores of one kind were loaded."""

    kind: CoreKind
    present: int
    """How many the chip has."""
    cycles: dict[int, float]
    """For each core that ran, the time of all its blocks."""

    @property
    def evenness(self) -> float:
        """The mean time of the cores that ran over the longest; 1 is even."""
        longest = max(self.cycles.values())
        return sum(self.cycles.values()) / len(self.cycles) / longest if longest else 1.0


class Roof(NamedTuple):
    """One limit of the whole chip: "HBM" or "L2" in bytes, "vector" or "cube" in operations."""

    name: str
    amount: float
    """What the launch asked of it."""
    peak: float
    """What it can do in a cycle. For the vector and cube units, on the types that the launch used."""

    @property
    def floor(self) -> float:
        """The fewest cycles in which the chip could do that much."""
        return self.amount / self.peak


@dataclass(frozen=True, repr=False, eq=False)
class Analysis:
    """Where the cycles of a launch went. Lists have their largest item first, but for `balance` and `roofs`."""

    cycles: float
    """The launch's, before they are rounded up."""
    path: Array
    """The critical path: STRETCHes that follow one another from 0 to `cycles`. Barriers and full queues take no time
    of their own, so theirs are empty."""
    shares: list[Share]
    """The path by cause and pipe."""
    busy: Array
    """Cycles by [run, pipe]."""
    idle: Array
    """STRETCHes that cover the rest of each run on each of its pipes, in order of run, pipe and time."""
    waits: list[Wait]
    lines: list[Line]
    conflicts: list[Conflict]
    traffic: Traffic
    balance: list[Balance]
    roofs: list[Roof]
    """Always HBM, L2, vector and cube."""

    @property
    def roof(self) -> Roof:
        """The limit that the launch comes closest to."""
        return max(self.roofs, key=lambda roof: roof.floor)

    @property
    def of_roofline(self) -> float:
        """The launch's speed as a share of what that limit allows."""
        return self.roof.floor / self.cycles if self.cycles else 0.0

    def __repr__(self) -> str:
        return f"<Analysis of {self.cycles:,.0f} cycles>"
