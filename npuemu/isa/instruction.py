"""What every instruction has, and the instructions that only synchronise."""

from collections.abc import Callable, Hashable, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, ClassVar, NamedTuple, TypeAlias

from npuemu.isa.hardware import CoreKind, Pipe
from npuemu.isa.memory import Array
from npuemu.isa.span import Span


class Kind(IntEnum):
    WORK = 0
    SET = 1
    WAIT = 2
    BARRIER = 3


Detail: TypeAlias = tuple[float, float, float, int, int, float, float]
"""What timing learnt about a piece of work: the fields of `trace.record.DETAIL` that follow `row`."""
_SET_LATE = ("site", "passes", "calls", "stalled", "issued", "start", "end", "row", "cause", "detail", "landed")


class Instruction:
    """One instruction of one core.

    The language layer sets `site`, the number of the call in the user's source. The engine fills in the
    times, in cycles: `issued` when the scalar unit handed it over, having been `stalled` by a full queue;
    `start` when its pipe took it up; `end` when it was complete.
    """

    if not TYPE_CHECKING:  # mypy would forbid every assignment
        __slots__ = ()  # so that sets and waits, which are most instructions, need no dict

    kind: ClassVar[Kind] = Kind.WORK
    name: str
    pipe: Pipe
    reads: tuple[Span, ...] = ()
    writes: tuple[Span, ...] = ()
    gm: Span | None = None
    """The GM side of an instruction that moves data to or from GM."""
    nbytes = 0
    atomic: str | None = None
    """How a store combines with what GM holds: "add", "max" or "min"."""
    atomic_writes: tuple[Span, ...] = ()
    """Those of `writes` that SIMT threads update atomically. Any two such commute."""
    left: Callable[[Span, Array], Array] | None = None
    """For work whose effect came at its start: the bytes that it left in one of its spans, at some device addresses."""
    ordered_by_hardware = False
    """Whether it needs no barrier against another such instruction of its pipe."""
    reduces = False
    may_fault = False
    """Whether `execute` can raise a Fault, for data that makes no sense."""
    loose: Span | None = None
    """A footprint that is only a bound, because the bytes depend on data. `reached` gives the real ones."""
    filler: tuple[Span, ...] = ()
    """The parts of `writes` that hold no data."""
    flag: "Flag"
    """The flag of a set or a wait."""

    site: int
    has_unknown_operand = False
    """Whether a scalar operand stands in for a value that a timing-only launch did not compute."""
    operand_origin = 0
    """If a scalar operand was computed from unwritten bytes, the number of their origin."""
    polls = False
    """Whether it is a read by which a loop waits for another core, or a store that such a read has seen."""
    passes: tuple[int, ...] = ()
    """Which pass of each enclosing loop issued it."""
    calls: tuple[int, ...] = ()
    """The sites of the calls of jit functions through which it was issued, outermost first."""
    resolve: "Callable[[], tuple[float, float]] | None" = None
    """For a function on the V pipe, whose footprints and time depend on data. Until its pipe reaches it, `reads` and
    `writes` are only bounds. The pipe then calls this, once, to make them exact and learn its occupancy and latency."""
    detail: "Detail | None" = None
    landed = False
    on_landing: tuple[Callable[[], None], ...] = ()
    issued: float
    stalled = 0.0
    start: float
    end: float
    row: int
    """Its place in the trace."""
    cause: "Instruction | None" = None
    """For a wait, the set that ended it."""

    def __init_subclass__(cls) -> None:
        """CPython lays out a class's attributes by its first instances. One set later costs each instance a dict."""
        blank = object.__new__(cls)
        for name in _SET_LATE if cls.__dictoffset__ else ():
            setattr(blank, name, None)

    def execute(self) -> None:
        """Apply the instruction's effect to memory."""
        raise NotImplementedError

    def reached(self) -> Sequence[int] | Array:
        """The addresses within `loose` that the effect touched; none if it has not run."""
        return ()


_BOTH_WAYS = "MTE2_V MTE3_V MTE2_MTE3 S_V S_MTE2 S_MTE3 MTE2_MTE1 MTE1_M MTE3_MTE1 MTE2_M M_FIX MTE2_FIX MTE1_FIX"
EVENTS = {(Pipe.FIX, Pipe.S), (Pipe.M, Pipe.S), (Pipe.FIX, Pipe.MTE3)} | {
    (Pipe[a], Pipe[b]) for pair in _BOTH_WAYS.split() for a, b in (pair.split("_"), pair.split("_")[::-1])
}
"""The pairs of a source and a target pipe that a kernel can join by a flag."""

FLAG_IDS = 8
AUTO_SYNC_ID, LIBRARY_ID, UNIT_FLAG_ID = range(FLAG_IDS, FLAG_IDS + 3)
"""The flags of the compiler, of library calls and of the unit flag get ids that a kernel cannot collide with."""
_PRIVATE_IDS = {AUTO_SYNC_ID: "(auto-sync)", LIBRARY_ID: "(library)", UNIT_FLAG_ID: "(unit flag)"}


class Flag:
    """One bit by which `target` waits for `source`. There is one object for each."""

    __slots__ = ("id", "name", "set_name", "source", "target", "wait_name")
    _made: ClassVar[dict[tuple[Pipe, Pipe, int], "Flag"]] = {}

    source: Pipe
    target: Pipe
    id: int
    name: str
    set_name: str
    wait_name: str

    def __new__(cls, source: Pipe, target: Pipe, id: int) -> "Flag":
        if (source, target, id) not in cls._made:
            flag = cls._made[source, target, id] = super().__new__(cls)
            flag.source, flag.target, flag.id = source, target, id
            flag.name = f"{source.name}_{target.name} {_PRIVATE_IDS.get(id, f'id {id}')}"
            flag.set_name, flag.wait_name = f"set_flag {flag.name}", f"wait_flag {flag.name}"
        return cls._made[source, target, id]

    def __repr__(self) -> str:
        return self.name


class SetFlag(Instruction):
    """Raises a flag once the earlier work of its pipe is complete, without holding the pipe up."""

    __slots__ = ("began", "end", "flag", "issued", "name", "pipe", "row", "site", "stalled", "start")

    kind = Kind.SET
    began: float
    """When the last of that work started."""

    def __init__(self, flag: Flag, site: int) -> None:
        self.name = flag.set_name
        self.pipe = flag.source
        self.flag = flag
        self.site = site
        self.stalled = 0.0


class WaitFlag(Instruction):
    """Holds its pipe until a flag is up, then lowers it."""

    __slots__ = ("cause", "end", "flag", "issued", "name", "passes", "pipe", "row", "site", "stalled", "start")

    kind = Kind.WAIT
    cause: SetFlag

    def __init__(self, flag: Flag, site: int, passes: tuple[int, ...] = ()) -> None:
        self.name = flag.wait_name
        self.pipe = flag.target
        self.flag = flag
        self.site = site
        self.passes = passes
        self.stalled = 0.0


class Barrier(Instruction):
    """Holds a pipe until its earlier work is complete. On the scalar pipe it waits for every pipe."""

    kind = Kind.BARRIER

    def __init__(self, pipe: Pipe, automatic: bool = False) -> None:
        self.name = _BARRIER_NAMES[pipe] + " (auto-sync)" if automatic else _BARRIER_NAMES[pipe]
        self.pipe = pipe


_BARRIER_NAMES = {pipe: f"pipe_barrier {'ALL' if pipe is Pipe.S else pipe.name}" for pipe in Pipe}


class CoreKey(NamedTuple):
    """A core by its part in a launch, whichever physical core plays it."""

    kind: CoreKind
    block: int
    sub_block: int = 0


class Route(NamedTuple):
    """Once `senders` cores have each signalled on a route, `counter` rises on all its receivers."""

    senders: int
    receivers: tuple[CoreKey, ...]
    counter: Hashable
    limit: int
    """The most that the counter holds, or 0 for no limit."""
    mode: int = 0


class Signal(Instruction):
    """Signals to other cores once the earlier work of its pipe is complete."""

    kind = Kind.SET

    def __init__(self, name: str, pipe: Pipe, route: Route, message: object = None) -> None:
        self.name = name
        self.pipe = pipe
        self.route = route
        self.message = message


class Await(Instruction):
    """Holds the scalar unit until one of its core's counters is positive, then lowers it."""

    kind = Kind.WAIT
    pipe = Pipe.S
    signals: tuple[Signal, ...] = ()
    """The signals that ended it."""

    def __init__(self, name: str, counter: Hashable) -> None:
        self.name = name
        self.counter = counter
