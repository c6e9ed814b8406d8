"""The finished record of a launch. Times are in cycles from the moment of the launch."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from npuemu.isa.hardware import CoreKind, Pipe, Space
from npuemu.isa.memory import Array
from npuemu.trace.source import Site

ROW = np.dtype(
    [
        ("run", "<i4"),  # index into Trace.runs
        ("pipe", "u1"),  # a Pipe; a barrier on all pipes is on S
        ("kind", "u1"),  # a Kind
        ("name", "<u2"),  # index into Trace.names
        ("site", "<i4"),  # index into Trace.sites
        ("cause", "<i4"),  # for a wait, the row of the set that ended it; otherwise -1
        ("nbytes", "<i8"),
        ("stalled", "<f8"),  # how long a full queue held the scalar unit, up to `issued`
        ("issued", "<f8"),
        ("start", "<f8"),
        ("end", "<f8"),
    ]
)
"""One executed instruction. Work and sets overlap later rows of their pipe; waits and barriers hold it."""

DETAIL = np.dtype(
    [
        ("row", "<i4"),  # index into Trace.rows
        ("gm_bytes", "<f4"),  # bytes that it read from GM or wrote to it
        ("missed_bytes", "<f4"),  # those of them that it read and L2 lacked
        ("hbm_bytes", "<f4"),  # traffic that it caused at HBM: whole lines, and write-backs
        ("bursts", "<i4"),  # in GM
        ("misaligned", "<i4"),  # bursts that start within a 128-byte sector
        ("operations", "<f4"),  # one for each active vector lane; two for each multiply-add of the cube
        ("conflict", "<f4"),  # cycles that bank conflicts added
    ]
)
"""More about each instruction that computes or reaches GM."""


@dataclass
class CoreRun:
    """One core's part in one block."""

    kind: CoreKind
    core: int
    block: int
    start: float
    end: float = 0.0
    busy: dict[Pipe, float] = field(default_factory=dict)
    """Cycles in which each pipe was executing. Waiting is left out, and overlaps count once."""

    @property
    def name(self) -> str:
        return f"{self.kind} core {self.core}"


class Buffer(NamedTuple):
    """`copies` equal, consecutive buffers of on-chip memory, as some core laid them out."""

    space: Space
    address: int
    size: int
    copies: int
    name: str
    site: int

    @property
    def end(self) -> int:
        return self.address + self.size * self.copies


@dataclass(frozen=True, repr=False)
class Trace:
    """Every instruction that ran, as the columns of `rows`. Those of one pipe of one run are in order."""

    rows: Array
    names: list[str]
    sites: list[Site]
    runs: list[CoreRun]
    buffers: list[Buffer]
    capacities: dict[Space, int]
    details: Array = field(default_factory=lambda: np.zeros(0, DETAIL))
    conflicts: dict[int, tuple[int, ...]] = field(default_factory=dict)
    """For each site with a bank conflict, the UB addresses of its first such instruction: reads, then writes."""
    dropped: int = 0
    """Instructions that ran and are not in `rows`. If there are any, only the totals in `runs` were kept."""
    queues: dict[str, list[int]] = field(default_factory=dict)
    """For each queue by name, the sites of its calls."""

    def __len__(self) -> int:
        return len(self.rows) + self.dropped

    def __repr__(self) -> str:
        return f"<Trace of {len(self)} instructions>"
