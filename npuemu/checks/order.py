"""Happens-before, by vector clocks over the pipes of one core.

Instructions are taken in order of issue, so the verdicts do not depend on timing. A pipe's instructions are put
back behind a wait whose set has not been seen yet, and behind a function whose footprints are not known yet.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from npuemu.checks.scene import Scene
from npuemu.isa.hardware import Pipe
from npuemu.isa.instruction import Await, Flag, Instruction, Kind, SetFlag, Signal, WaitFlag
from npuemu.isa.scalar import MemoryBarrier

Clock: TypeAlias = list[float]
"""For each pipe, the issue time up to which its work is known to be complete; then the number of a snapshot
of what is known about other cores. A clock is replaced, never changed."""
Snapshot: TypeAlias = "dict[Order, Clock]"
Inspection: TypeAlias = Callable[["Order", Instruction, Clock], None]

SNAPSHOT = len(Pipe)
_S, _V, _WORK, _SET = Pipe.S, Pipe.V, Kind.WORK, Kind.SET
_START: Clock = [-1.0] * len(Pipe) + [0]


class Order:
    """Tells the inspections of each pipe of all its work on one core, with what is complete before it starts."""

    def __init__(self, scene: Scene, inspections: Sequence[Sequence[Inspection]], signals: "Signals") -> None:
        self.scene = scene
        self.snapshots: list[Snapshot] = [{}]
        self.last_barrier: dict[Pipe, Instruction] = {}
        self.last_await: Await | None = None
        self._inspections = inspections
        self._signals = signals
        self._known = [_START] * len(Pipe)
        self._issued_under = [_START] * len(Pipe)
        self._raised: defaultdict[Flag, deque[Clock]] = defaultdict(deque)
        self._put_back: dict[Pipe, deque[tuple[Instruction, Clock]]] = {}

    def issued(self, instruction: Instruction, under: Clock | None = None) -> bool:
        """Take an instruction, unless it has to be put back. One that was put back comes `under` the clock that the
        scalar unit had at its issue."""
        pipe, known = instruction.pipe, self._known
        if under is None and self._put_back:
            return self._issued_behind(instruction)
        scalar = under or known[_S]
        if self._issued_under[pipe] is not scalar:
            self._issued_under[pipe] = scalar
            known[pipe] = _join(known[pipe], scalar)
        if type(instruction) is SetFlag:
            clock = known[pipe][:]
            clock[pipe] = instruction.issued
            self._raised[instruction.flag].append(clock)
            return True
        if type(instruction) is WaitFlag:
            if raised := self._raised[instruction.flag]:
                known[pipe] = _join(known[pipe], raised.popleft())
                return True
        elif instruction.kind is not _WORK or type(instruction) is MemoryBarrier:
            self._synchronise(instruction)
            return True
        elif instruction.resolve is None:
            clock = known[pipe]
            for inspect in self._inspections[pipe]:
                inspect(self, instruction, clock)
            if pipe is _V and self.scene.orders_vector_work:
                known[pipe] = completed(known[pipe], pipe, instruction.issued)
            return True
        if under is None:
            self._put_back[pipe] = deque([(instruction, scalar)])
        return False

    def _issued_behind(self, instruction: Instruction) -> bool:
        """As `issued`, while some pipes have instructions put back."""
        scalar = self._known[_S]
        if instruction.pipe in self._put_back or not self.issued(instruction, scalar):
            self._put_back.setdefault(instruction.pipe, deque()).append((instruction, scalar))
            return False
        if instruction.kind is _SET:
            self.resume()
        return True

    def horizon(self, clock: Clock, other: "Order", pipe: Pipe) -> float:
        """The issue time up to which a pipe of some core is ordered before work that starts under `clock`."""
        if other is self:
            return clock[pipe]
        return self.snapshots[int(clock[SNAPSHOT])].get(other, _START)[pipe]

    def assume(self, pipe: Pipe, earlier: Clock) -> None:
        """Go on as if `pipe` had waited for `earlier`, so that one missing flag is one finding."""
        self._known[pipe] = _join(self._known[pipe], earlier)

    def learn(self, snapshot: Snapshot) -> None:
        """The scalar unit has waited for other cores."""
        known = self.snapshots[-1].copy()
        _merge(known, snapshot.items())
        self.snapshots.append(known)
        own = known.pop(self, _START)
        self._known[_S] = [*map(max, self._known[_S][:SNAPSHOT], own), len(self.snapshots) - 1]

    def _synchronise(self, instruction: Instruction) -> None:
        pipe, known = instruction.pipe, self._known
        if type(instruction) is MemoryBarrier:
            known[_S] = completed(known[_S], _S, instruction.issued)
        elif type(instruction) is Signal:
            clock = known[pipe][:]
            clock[pipe] = instruction.issued
            self._signals.sent(instruction, self, clock)
        elif type(instruction) is Await:
            self.last_await = instruction
            self.learn(self._signals.received(instruction.signals))
        elif pipe is _S:
            known[_S] = [instruction.issued] * SNAPSHOT + known[_S][SNAPSHOT:]
        else:
            self.last_barrier[pipe] = instruction
            known[pipe] = completed(known[pipe], pipe, instruction.issued)

    def resume(self) -> None:
        """Take up what was put back, as far as it can now go."""
        moved = True
        while moved:
            moved = False
            for pipe, waiting in list(self._put_back.items()):
                while waiting and self.issued(*waiting[0]):
                    waiting.popleft()
                    moved = True
                if not waiting:
                    del self._put_back[pipe]


class Signals:
    """What each signal between cores carries."""

    def __init__(self) -> None:
        self._carried: dict[Signal, tuple[Order, Clock]] = {}
        self._joined: dict[Signal, tuple[Snapshot, int]] = {}

    def sent(self, signal: Signal, order: Order, clock: Clock) -> None:
        """The scalar unit's own accesses are over by the time it issues a signal."""
        self._carried[signal] = order, completed(clock, _S, signal.issued)

    def received(self, signals: tuple[Signal, ...]) -> Snapshot:
        """All that the senders knew, worked out once for all the receivers."""
        first = signals[0]
        if first in self._joined:
            snapshot, receivers = self._joined.pop(first)
        else:
            snapshot, receivers = known_by(map(self._carried.pop, signals)), len(first.route.receivers)
        if receivers > 1:
            self._joined[first] = snapshot, receivers - 1
        return snapshot


def completed(clock: Clock, pipe: Pipe, issued: float) -> Clock:
    """`clock`, with the work of `pipe` complete up to an issue time."""
    clock = clock.copy()
    clock[pipe] = max(clock[pipe], issued)
    return clock


def known_by(clocks: Iterable[tuple[Order, Clock]]) -> Snapshot:
    snapshot: Snapshot = {}
    for order, clock in clocks:
        _merge(snapshot, [*order.snapshots[int(clock[SNAPSHOT])].items(), (order, clock)])
    return snapshot


def _merge(snapshot: Snapshot, clocks: Iterable[tuple[Order, Clock]]) -> None:
    for order, clock in clocks:
        if (held := snapshot.setdefault(order, clock)) is not clock:
            joined = _join(held, clock)
            snapshot[order] = held if joined == held else clock if joined == clock else joined


def _join(first: Clock, second: Clock) -> Clock:
    """`map(max, ...)`, written out because it runs for every wait and is four times as quick."""
    a, b, c, d, e, f, g, h = first
    s, t, u, v, w, x, y, z = second
    return [
        a if a > s else s,
        b if b > t else t,
        c if c > u else u,
        d if d > v else v,
        e if e > w else w,
        f if f > x else x,
        g if g > y else y,
        h if h > z else z,
    ]
