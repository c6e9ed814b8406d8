"""One pipe of one core, and the flags between pipes.

A pipe works out its times as far ahead as it can, by arithmetic. It needs a SimPy event only where order
across the chip matters: when a copy reaches GM, and when an effect lands there.
"""

from collections import deque
from typing import TYPE_CHECKING, Any

from simpy import Event

from npuemu.engine.alarm import Alarm
from npuemu.isa.hardware import Pipe, Space
from npuemu.isa.instruction import UNIT_FLAG_ID, Instruction, Kind, SetFlag, Signal, WaitFlag

if TYPE_CHECKING:
    from npuemu.engine.core import Core

_WORK = Kind.WORK
_L1, _MTE1 = Space.L1, Pipe.MTE1
_IN_ORDER = 2**-10
"""Instructions of one pipe complete at least this many cycles apart, so that rounding cannot swap them."""
SETTLING = 2**-12
"""Cycles after which an effect has landed, whatever the rounding."""
_MOST_YIELDED = 0.5
"""The share by which writes to L1 can lengthen one load from it."""


class FlagState:
    """The sets of one flag that no wait has yet consumed, and the pipe that waits for the next."""

    __slots__ = ("raised", "sets", "waiter")

    def __init__(self) -> None:
        self.raised: deque[SetFlag] = deque()
        self.sets = 0
        self.waiter: PipeUnit | None = None


class PipeUnit:
    """Starts its instructions in order, and may start one before the last is complete."""

    def __init__(self, core: "Core", pipe: Pipe, depth: int, now: float) -> None:
        self.core = core
        self.pipe = pipe
        self.queue: deque[Instruction] = deque()
        self.vacancies = deque([now] * depth)
        """When each free place in the issue queue became free."""
        self.has_room = self.vacancies.__len__
        self.held = False
        """Whether the head of the queue waits for a flag or for its turn at GM."""
        self.free = now
        """When the next instruction may start."""
        self.done = now
        """When all started work is complete."""
        self.busy = 0.0
        self._began = now
        """When the latest work started."""
        self._trails = 0.0
        """The next work follows another pipe's through L0C, unit by unit, so it cannot end before this."""
        self._owed = 0.0
        """For MTE1, cycles of L1 that writes took from loads whose times were already settled."""
        self._turn_at_gm = Alarm(core.env, self._reach_gm)

    @property
    def is_due(self) -> bool:
        """Whether it has work that needs no flag to start."""
        return bool(self.queue) and self.queue[0].kind is _WORK

    def advance(self) -> None:
        """Run queued instructions until there are none, or one has to wait.

        Each branch finds its own start, since CPython is quickest where a line meets only one class.
        """
        queue, core = self.queue, self.core
        self.held = True
        while queue:
            head, free = queue[0], self.free
            if type(head) is WaitFlag:
                flag = core.flags[head.flag]
                if not flag.raised:
                    flag.waiter = self
                    return
                head.start = start = head.issued if head.issued > free else free
                head.cause = cause = flag.raised.popleft()
                arrival = self._follow(cause, start) if head.flag.id == UNIT_FLAG_ID else cause.end + core.flag_cycles
                head.end = self.free = free = arrival if arrival > start else start
                self.vacancies.append(free)
                core.announce(queue.popleft())
            elif type(head) is SetFlag:
                head.start = self.free = start = head.issued if head.issued > free else free
                head.end = self.done if self.done > start else start
                head.began = self._began
                self.vacancies.append(start)
                core.announce(queue.popleft())
                flag = core.flags[head.flag]
                flag.raised.append(head)
                flag.sets += 1
                if (waiter := flag.waiter) is not None:
                    flag.waiter = None
                    waiter.advance()
            else:
                issued = head.issued
                head.start = start = issued if issued > free else free
                if head.gm is not None:
                    self._turn_at_gm.set(start)
                    return
                if head.kind is not _WORK:
                    self._synchronise(head, start)
                elif head.resolve is not None:
                    core.at(start + SETTLING, self._reach_function)
                    return
                else:
                    occupancy, latency = core.costs.of(head)
                    if self._owed:
                        yielded = most if (most := occupancy * _MOST_YIELDED) < self._owed else self._owed
                        self._owed -= yielded
                        occupancy += yielded
                    self._work(head, start, occupancy, latency, head.may_fault)
        self.held = False

    def _synchronise(self, head: Instruction, start: float) -> None:
        """A barrier holds the pipe until its work is complete. A signal leaves then, and holds nothing."""
        head.end = end = self.done if self.done > start else start
        self.free = free = start if type(head) is Signal else end
        self.vacancies.append(free)
        self.core.announce(self.queue.popleft())
        if type(head) is Signal:
            self.core.simulation.crossbar.send(self.core, head)

    def _follow(self, cause: SetFlag, start: float) -> float:
        """When work may start under the unit flag: once the other pipe's first unit is through.

        The wait is a part of the `fixpipe` itself, so the profiler counts it as busy time.
        """
        chip = self.core.simulation.chip
        self._trails = max(self._trails, cause.end + chip.flag_cycles)
        arrival = min(max(cause.began + chip.cube_latency_cycles, cause.issued), cause.end) + chip.flag_cycles
        if self.pipe is Pipe.FIX:
            self.busy += max(arrival - max(start, self.done), 0.0)
        return arrival

    def _reach_gm(self, alarm: Alarm) -> None:
        alarm.callbacks = alarm.armed
        head: Any = self.queue[0]
        core, start = self.core, head.start
        occupancy, latency = core.shared.serve(head, start, self)
        if head.path[1] is _L1 and (loads := core.pipes[_MTE1]).free > start:
            shared = min((loads.free - start) / occupancy, 1.0)
            loads._owed += shared * head.nbytes / core.simulation.chip.bytes_per_cycle["l1_write"]
        if not core.runs_effects:
            self._work(head, start, occupancy, latency, False)
            core.values.apply(head)
        else:
            if head.gm is head.target:
                core.inputs.expose(head)
            may_wait = head.gm.memory in core.inputs and len(head.reads) == 1  # some loads have a second source
            self._work(head, start, occupancy, latency, not may_wait)
        self.advance()
        core.resume_if_ready()

    def _reach_function(self, _: Event) -> None:
        function, core = self.queue[0], self.core
        self._work(function, function.start, *core.resolve(function), True)
        self.advance()
        core.resume_if_ready()

    def _work(self, work: Instruction, start: float, occupancy: float, latency: float, lands_on_time: bool) -> None:
        core, done = self.core, self.done
        free = start + occupancy
        if self._trails:
            free, self._trails = max(free, self._trails - latency), 0.0
        end, earliest = free + latency, done + _IN_ORDER
        self._began, self.free = start, free
        work.end = self.done = end = end if end > earliest else earliest
        self.busy += end - (done if done > start else start)
        self.vacancies.append(start)
        core.announce(self.queue.popleft())
        if core.runs_effects:
            core.landings.expect(core, work, end, lands_on_time)
