"""Simulating a launch again with a change, a bounded number of times."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, TypeAlias

from npuemu.checks.findings import Finding
from npuemu.trace.record import Trace

MAX_TRIALS = 12
MAX_INSTRUCTIONS = 200_000
"""A longer launch is not simulated again."""
_BUDGET = 5 * MAX_INSTRUCTIONS
"""Instructions in all the trials of a launch."""


class Change(NamedTuple):
    omitted: frozenset[tuple[int, str]] = frozenset()
    """Flags and barriers to leave out, by site and name."""
    unhindered: frozenset[int] = frozenset()
    """Sites whose instructions meet no bank conflicts."""
    doubled: frozenset[tuple[int, str]] = frozenset()
    """Waits for a buffer, by site and name, that have a second buffer to turn to."""
    aligned: frozenset[int] = frozenset()
    """Sites whose bursts each start a line of L2."""
    joined: frozenset[int] = frozenset()
    """Sites whose copies are one such burst each."""
    is_checked: bool = True


class Outcome(NamedTuple):
    trace: Trace
    findings: list[Finding]
    stopped: bool

    @property
    def cycles(self) -> int:
        return math.ceil(max((run.end for run in self.trace.runs), default=0))


Rehearse: TypeAlias = Callable[[Change], Outcome | None]


class Trials:
    """The first trial changes nothing. It shows that the launch repeats itself, and what the checks say of it."""

    def __init__(self, rehearse: Rehearse | str, trace: Trace) -> None:
        """In place of a way to rehearse, it takes the reason that there is none; empty if none was asked for."""
        if rehearse and len(trace) > MAX_INSTRUCTIONS:
            rehearse = f"it has {len(trace):,} instructions, and the limit is {MAX_INSTRUCTIONS:,}"
        self._rehearse = rehearse
        self._trace = trace
        self.cycles = Outcome(trace, [], False).cycles
        self.left = min(MAX_TRIALS, _BUDGET // max(len(trace), 1)) - 1
        self.obstacle = rehearse if isinstance(rehearse, str) else ""
        """Why trials that were asked for cannot be made."""

    @property
    def are_possible(self) -> bool:
        return self._control is not None

    def run(self, change: Change) -> Outcome | None:
        """None if the launch stops or has a new finding, or if no trial is left."""
        if self._control is None or isinstance(self._rehearse, str) or self.left <= 0:
            return None
        self.left -= 1
        outcome = self._rehearse(change)
        if outcome is None or outcome.stopped:
            return None
        known = _tally(self._control.findings)
        return outcome if all(known.get(key, 0) >= count for key, count in _tally(outcome.findings).items()) else None

    def saving(self, change: Change) -> int | None:
        """Cycles saved by a change that only stands in for a real one, and so is timed without the checks."""
        outcome = self.run(change._replace(is_checked=False))
        return self.cycles - outcome.cycles if outcome else None

    @cached_property
    def _control(self) -> Outcome | None:
        if isinstance(self._rehearse, str):
            return None
        control = self._rehearse(Change())
        if control is None:
            self.obstacle = "its checks need bytes that an earlier timing-only launch did not compute"
        elif errors := [finding.code for finding in control.findings if finding.severity == "error"]:
            self.obstacle = f"with the checks on it has errors ({', '.join(dict.fromkeys(errors))})"
        elif (control.cycles, len(control.trace)) != (self.cycles, len(self._trace)):
            self.obstacle = "it does not take the same time twice, so a saving could not be told"
        else:
            return control
        return None


def _tally(findings: list[Finding]) -> dict[object, int]:
    counts: dict[object, int] = {}
    for finding in findings:
        key = finding.code, tuple(at[:2] for at in finding.locations)
        counts[key] = counts.get(key, 0) + finding.count
    return counts
