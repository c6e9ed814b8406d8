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

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<Trace of {len(self)} instructions>"
