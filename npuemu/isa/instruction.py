"""What every instruction has, and the instructions that only synchronise."""

from enum import IntEnum
from functools import cache
from typing import ClassVar, NamedTuple

from npuemu.isa.hardware import Pipe
from npuemu.isa.span import Span


class Kind(IntEnum):
    WORK = 0
    SET = 1
    WAIT = 2
    BARRIER = 3


class Instruction:
    """One instruction of one core.

    The language layer sets `site`, the number of the call in the user's source. The engine fills in the
    times, in cycles: `issued` when the scalar unit handed it over, having been `stalled` by a full queue;
    `start` when its pipe took it up; `end` when it was complete.
    """

    kind: ClassVar[Kind] = Kind.WORK
    name: str
    pipe: Pipe
    reads: tuple[Span, ...] = ()
    writes: tuple[Span, ...] = ()
    gm: Span | None = None
    """The GM side of an instruction that moves data to or from GM."""
    nbytes = 0
    flag: "Flag"
    """The flag of a set or a wait."""

    site = -1
    has_unknown_operand = False
    """Whether a scalar operand stands in for a value that a timing-only launch did not compute."""
    issued = 0.0
    stalled = 0.0
    start = 0.0
    end = 0.0
    row = -1
    """Its place in the trace."""
    cause: "Instruction | None" = None
    """For a wait, the set that ended it."""

    def execute(self) -> None:
        """Apply the instruction's effect to memory."""
        raise NotImplementedError


class Flag(NamedTuple):
    """One bit by which `target` waits for `source`."""

    source: Pipe
    target: Pipe
    id: int

    def __str__(self) -> str:
        event = f"{self.source.name}_{self.target.name}"
        return f"{event} (auto-sync)" if self.id == AUTO_SYNC_ID else f"{event} id {self.id}"


FLAG_IDS = 8
AUTO_SYNC_ID = FLAG_IDS
"""The compiler's flags get an id that a kernel cannot name, so the two never collide."""


class SetFlag(Instruction):
    """Raises a flag once the earlier work of its pipe is complete, without holding the pipe up."""

    kind = Kind.SET

    def __init__(self, flag: Flag) -> None:
        self.name = _label("set_flag", flag)
        self.pipe = flag.source
        self.flag = flag


class WaitFlag(Instruction):
    """Holds its pipe until a flag is up, then lowers it."""

    kind = Kind.WAIT

    def __init__(self, flag: Flag) -> None:
        self.name = _label("wait_flag", flag)
        self.pipe = flag.target
        self.flag = flag


class Barrier(Instruction):
    """Holds a pipe until its earlier work is complete. On the scalar pipe it waits for every pipe."""

    kind = Kind.BARRIER

    def __init__(self, pipe: Pipe, automatic: bool = False) -> None:
        which = "ALL" if pipe is Pipe.S else pipe.name
        self.name = f"pipe_barrier {which} (auto-sync)" if automatic else f"pipe_barrier {which}"
        self.pipe = pipe


@cache
def _label(call: str, flag: Flag) -> str:
    return f"{call} {flag}"
