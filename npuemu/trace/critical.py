"""The critical path: from the end of the launch, back through whatever each moment last waited for."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from npuemu.chips import Chip
from npuemu.isa.hardware import Pipe
from npuemu.isa.instruction import Kind
from npuemu.isa.memory import Array
from npuemu.trace.links import SLACK, Links
from npuemu.trace.record import Trace
from npuemu.trace.results import STRETCH, Cause

_Moment: TypeAlias = "tuple[Callable[[int], _Moment], int] | None"
"""The step that explains a moment, and the row or run whose moment it is."""
_S, _WORK, _SET, _WAIT = int(Pipe.S), int(Kind.WORK), int(Kind.SET), int(Kind.WAIT)
_IN_ORDER = 2**-9
"""Work that ends within this many cycles of the work before it was only waiting to complete in order."""


def critical_path(trace: Trace, chip: Chip, links: Links, idle: Array) -> Array:
    if not trace.runs:
        return np.zeros(0, STRETCH)
    return _Walk(trace, chip, links, idle).path()


def _values(column: Array) -> Any:
    """A column whose items are read as fast as a list's, without the making of one."""
    return np.ascontiguousarray(column).data


class _Walk:
    """Each step accounts for the time from `now` back to an earlier moment, and returns that moment."""

    def __init__(self, trace: Trace, chip: Chip, links: Links, idle: Array) -> None:
        self._runs, self._links, self._flag_cycles = trace.runs, links, chip.flag_cycles
        self._run, self._pipe, self._kind = _values(links.run), _values(links.pipe), _values(links.kind)
        self._issued, self._start, self._end = _values(links.issued), _values(links.start), _values(links.end)
        self._before, self._work_before = _values(links.before), _values(links.work_before)
        self._issued_before, self._released = _values(links.issued_before), _values(links.released)
        self._stalled, self._cause = _values(links.stalled), _values(links.cause)
        self._is_unit_flag, self._crosses = _values(links.is_unit_flag), _values(links.crosses)
        self._drained = set(idle["run"][(idle["pipe"] == _S) & (idle["row"] < 0)].tolist())
        """The runs whose body returned before their pipes had finished."""
        self._blocks: defaultdict[int, list[int]] = defaultdict(list)
        self._earlier_block: dict[int, int] = {}
        latest: dict[object, int] = {}
        for number, run in enumerate(trace.runs):
            self._blocks[run.block].append(number)
            self._earlier_block[number] = latest.get((run.kind, run.core), -1)
            latest[run.kind, run.core] = run.block
        self._stretches: list[tuple[int, int, int, int, float, float]] = []
        self._now = 0.0

    def path(self) -> Array:
        last = int(self._links.run_end.argmax())
        self._now = self._runs[last].end
        moment: _Moment = self._run_ends, last
        while moment:
            moment = moment[0](moment[1])
        return np.array(self._stretches[::-1], STRETCH)

    def _back(self, to: float, cause: Cause, run: int, pipe: int = _S, row: int = -1) -> None:
        self._stretches.append((run, pipe, cause, row, to, self._now))
        self._now = to

    def _through(self, to: float, cause: Cause, row: int) -> None:
        self._back(to, cause, self._run[row], self._pipe[row], row)

    def _run_ends(self, run: int) -> _Moment:
        last = int(self._links.last_issued[run])
        slowest = int(self._links.slowest[last]) if last >= 0 else -1
        if run in self._drained and slowest >= 0 and self._end[slowest] == self._now:
            return self._ends, slowest
        return self._scalar_since(last, run, -1)

    def _run_starts(self, run: int) -> _Moment:
        """A group of cores takes its next block once all of them have finished, and the block has been dispatched."""
        for earlier in self._blocks.get(self._earlier_block[run], ()):
            if self._runs[earlier].end == self._now:
                return self._run_ends, earlier
        self._back(0.0, Cause.LAUNCH, run)
        return None

    def _scalar_since(self, last: int, run: int, row: int) -> _Moment:
        """The scalar unit has worked since it issued `last`, in order to issue `row` or to return."""
        since = self._released[last] if last >= 0 else self._runs[run].start
        if since < self._now:
            self._back(since, Cause.SCALAR, run, _S, row)
        if last < 0:
            return self._run_starts, run
        return self._ends if self._pipe[last] == _S else self._is_issued, last

    def _is_issued(self, row: int) -> _Moment:
        if not self._stalled[row]:
            return self._scalar_since(self._issued_before[row], self._run[row], row)
        self._back(self._now, Cause.FULL_QUEUE, self._run[row], _S, row)
        left = int(self._links.made_room[row])
        return self._starts if self._kind[left] in (_WORK, _SET) else self._ends, left

    def _starts(self, row: int) -> _Moment:
        if self._start[row] <= self._issued[row]:
            return self._is_issued, row
        before = self._before[row]
        kind = self._kind[before]
        if kind == _WORK:
            return self._frees_pipe, before
        return self._starts if kind == _SET else self._ends, before

    def _frees_pipe(self, work: int) -> _Moment:
        if self._start[work] < self._now:
            self._through(self._start[work], Cause.WORK, work)
        return self._starts, work

    def _ends(self, row: int) -> _Moment:
        kind = self._kind[row]
        if kind == _WORK:
            return self._work_ends(row)
        if self._end[row] <= self._start[row]:
            return self._starts, row
        if kind == _WAIT:
            return self._wait_ends(row)
        if kind != _SET:
            self._through(self._now, Cause.BARRIER, row)
        return self._ends, int(self._links.slowest[row]) if self._pipe[row] == _S else self._work_before[row]

    def _work_ends(self, work: int) -> _Moment:
        earlier = self._work_before[work]
        if earlier >= 0 and self._start[work] < self._end[earlier] > self._now - _IN_ORDER:
            self._through(self._end[earlier], Cause.WORK, work)
            return self._ends, earlier
        wait = self._before[work]
        while wait > earlier:  # under the unit flag, work cannot end before the work that it trails
            cause = self._cause[wait] if self._is_unit_flag[wait] else -1
            if cause >= 0 and abs(self._end[cause] + self._flag_cycles - self._now) < SLACK:
                self._through(self._end[cause], Cause.FLAG, wait)
                return self._ends, cause
            wait = self._before[wait]
        return self._frees_pipe(work)

    def _wait_ends(self, wait: int) -> _Moment:
        cause = self._cause[wait]
        raised = self._now - self._flag_cycles
        if not self._is_unit_flag[wait] or raised > self._end[cause] - SLACK:
            self._through(self._end[cause], Cause.CROSS_CORE if self._crosses[wait] else Cause.FLAG, wait)
            return self._ends, cause
        if raised < self._issued[cause] + SLACK:
            self._through(self._issued[cause], Cause.FLAG, wait)
            return self._is_issued, cause
        self._through(raised, Cause.FLAG, wait)  # the first unit of the work before the set is through
        work = self._work_before[cause]
        return (self._frees_pipe, work) if work >= 0 else (self._run_starts, self._run[cause])
