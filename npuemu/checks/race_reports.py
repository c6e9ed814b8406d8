"""From unordered accesses to findings: grouping them by cause, and judging them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import numpy as np

from npuemu.checks.accesses import Access
from npuemu.checks.findings import Findings
from npuemu.checks.overlap import every_byte, shared
from npuemu.checks.race_wording import Circumstances, circumstances, describe
from npuemu.isa.memory import Array

_MAX_LISTED = 3


@dataclass
class _Race:
    """`earlier` are the accesses that nothing orders before `later`."""

    earlier: list[Access]
    later: Access
    written: list[list[Array]] = field(default_factory=list)
    """For writes only: for each pair, what the two left in their shared bytes."""
    is_doubtful: bool = False
    """Whether one side of each pair is only a bound, so that it is a race only if the bytes were reached."""


class RaceReports:
    """`need_values` is called before a verdict that depends on data."""

    def __init__(self, findings: Findings, need_values: Callable[[], None]) -> None:
        self._findings = findings
        self._need_values = need_values
        self._causes: dict[Hashable, tuple[Circumstances, list[_Race]]] = {}

    def add(self, conflicts: list[tuple[Access, Access]]) -> None:
        """Take the conflicts of one instruction. A cause is a line and a pipe it should wait for, or an array."""
        by_cause: dict[Hashable, list[tuple[Access, Access]]] = {}
        for first, second in conflicts:
            if first.order is second.order:
                if second.issued < first.issued:
                    first, second = second, first
                cause: Hashable = (second.work.site, first.work.pipe)
            else:
                cause = (second.span.memory.allocation, "writes" if first.writes and second.writes else "mixed")
                if second.writes and not first.writes:
                    first, second = _likely_order(first, second)
            by_cause.setdefault(cause, []).append((first, second))
        for cause, found in by_cause.items():
            if cause not in self._causes:
                self._causes[cause] = circumstances(*found[0]), []
            races = self._causes[cause][1]
            doubtful: dict[Access, list[Access]] = {}
            pairs = []
            for first, second in found:
                if _loose(first, second):
                    doubtful.setdefault(second, []).append(first)
                else:
                    pairs.append((first, second))
            if doubtful:
                self._need_values()
            races += (_Race(earlier, later, is_doubtful=True) for later, earlier in doubtful.items())
            if not pairs:
                continue
            pairs = [pair for pair in pairs if not may_be_equal(*pair)] or pairs
            listed = [first for first, second in pairs if second.work is pairs[0][1].work][:_MAX_LISTED]
            race = _Race(listed, pairs[0][1])
            if not _is_certain(race) and not (races and not races[0].is_doubtful and _is_certain(races[0])):
                self._need_values()
                race.written = [_watch_writes(*pair) for pair in pairs]
            races.append(race)

    def report(self) -> None:
        for cause, (setting, races) in self._causes.items():
            for race in races:
                if race.is_doubtful:
                    race.earlier = [first for first in race.earlier if _reaches(first, race.later)][:_MAX_LISTED]
            if not (races := [race for race in races if race.earlier]):
                continue
            certain = next((race for race in races if _is_certain(race)), None)
            shown = certain or races[0]
            message, fix, marks = describe(shown.earlier, shown.later, setting, self._findings.sites, not certain)
            for race in races:
                run = race.later.order.scene.run
                if certain:
                    self._findings.report("error", "race", message, fix, marks, run, key=cause)
                else:
                    self._findings.report("warning", "equal-writes", message, fix, marks, run, key=cause)


def _likely_order(read: Access, write: Access) -> tuple[Access, Access]:
    """A core that reads unwritten workspace was meant to read it after the write, whichever was issued first."""
    known, start = read.span.memory.known, read.span.start
    return (write, read) if known is not None and start >= 0 and not known[start] else (read, write)


def _watch_writes(first: Access, later: Access) -> list[Array]:
    """A list that will hold what each write leaves in the shared bytes, once it has landed."""
    memory, places = later.span.memory, every_byte(shared(later.span, first.span))
    places = places[(places >= 0) & (places < memory.size)]
    written: list[Array] = []
    for work in (first.work, later.work):
        if work.landed:
            written.append(memory.bytes[places])
        else:
            work.on_landing = (*work.on_landing, lambda: written.append(memory.bytes[places]))
    return written


def _is_certain(race: _Race) -> bool:
    """Whether the order can change the result: always, unless plain stores write equal bytes."""
    accesses = [race.later, *race.earlier]
    if (
        race.is_doubtful
        or not all(access.writes for access in accesses)
        or any(access.work.atomic for access in accesses)
    ):
        return True
    return any(len(both) == 2 and not np.array_equal(both[0], both[1]) for both in race.written)


def may_be_equal(first: Access, later: Access) -> bool:
    """Whether both are plain stores, whose order does not matter if their bytes turn out equal."""
    return first.writes and later.writes and not (first.work.atomic or later.work.atomic)


def _loose(first: Access, later: Access) -> Access | None:
    return next((access for access in (first, later) if access.span is access.work.loose), None)


def _reaches(first: Access, later: Access) -> bool:
    """Whether a footprint that is only a bound, like a gather's source, really reached the shared bytes."""
    loose = _loose(first, later)
    return loose is None or bool(np.isin(loose.work.reached(), every_byte(shared(later.span, first.span))).any())
