"""From unordered accesses to findings: grouping them by cause, and judging them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from npuemu.checks.accesses import Access
from npuemu.checks.findings import Findings
from npuemu.checks.overlap import every_byte, shared
from npuemu.checks.race_wording import Circumstances, circumstances, describe, is_unawaited, parted
from npuemu.isa.instruction import Instruction
from npuemu.isa.memory import Array

_MAX_LISTED = 3
_Overwriters: TypeAlias = dict[Instruction, tuple[Hashable, Access]]
"""For a write, a later one of its core that races with it and leaves other bytes, and the cause of that race."""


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
        turned = [self._as_meant(*pair) for pair in conflicts]
        local = sorted((pair for pair in turned if pair[0].order is pair[1].order), key=lambda pair: pair[0].issued)
        lines = {(second.work, first.work.pipe): parted(first, second)[1] for first, second in local}
        for first, second in turned:
            if first.order is second.order:
                cause: Hashable = (lines[second.work, first.work.pipe], first.work.pipe)
            else:
                cause = (second.span.memory.allocation, "writes" if first.writes and second.writes else "mixed")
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

    def _as_meant(self, first: Access, second: Access) -> tuple[Access, Access]:
        """Two accesses in the order that the kernel most likely intends. Between cores, that of issue says little."""
        if first.order is second.order:
            return (second, first) if second.issued < first.issued else (first, second)
        for cube, asker in ((first, second), (second, first)):
            if is_unawaited(cube, asker, self._findings.sites):
                return cube, asker
        if second.writes and not first.writes:
            first, second = _likely_order(first, second)
        return (second, first) if first.writes and not second.writes and _is_refill(first, second) else (first, second)

    def report(self) -> None:
        overwriters = self._overwriters()
        for cause, (setting, races) in self._causes.items():
            for race in races:
                if race.is_doubtful:
                    race.earlier = [first for first in race.earlier if _reaches(first, race.later)][:_MAX_LISTED]
            if not (races := [race for race in races if race.earlier and not _follows(race, cause, overwriters)]):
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

    def _overwriters(self) -> _Overwriters:
        found: _Overwriters = {}
        for cause, (_, races) in self._causes.items():
            for race in races:
                if race.written and _is_certain(race):
                    for first in race.earlier:
                        if first.order is race.later.order:
                            found.setdefault(first.work, (cause, race.later))
        return found


def _follows(race: _Race, cause: Hashable, overwriters: _Overwriters) -> bool:
    """Whether the mend of a reported race between two writes would order this one too.

    Other races are assumed mended as they are found. Two writes cannot be, since their bytes may turn out equal.
    """
    later = race.later
    for first in race.earlier:
        its_cause, write = overwriters.get(first.work, (cause, later))
        if its_cause == cause or write.order is not later.order or write.issued >= later.issued:
            return False
        if write.work.pipe is not later.work.pipe and write.issued > later.clock[write.work.pipe]:
            return False
    return True


def _likely_order(read: Access, write: Access) -> tuple[Access, Access]:
    """A core that reads unwritten workspace was meant to read it after the write, whichever was issued first."""
    known, start = read.span.memory.known, read.span.start
    return (write, read) if known is not None and start >= 0 and not known[start] else (read, write)


def _is_refill(write: Access, read: Access) -> bool:
    """Whether the reader has waited for the writer's pipe, and the write belongs to a later pass than the read."""
    has_waited = read.order.horizon(read.clock, write.order, write.work.pipe) >= 0
    return has_waited and bool(read.work.passes) and write.work.passes[:1] > read.work.passes[:1]


def _watch_writes(first: Access, later: Access) -> list[Array]:
    """A list that will hold what each write leaves in the shared bytes, once it has landed."""
    memory, places = later.span.memory, every_byte(shared(later.span, first.span))
    places = places[(places >= 0) & (places < memory.size)]
    written: list[Array] = []
    for access in (first, later):
        work = access.work
        if work.left:
            written.append(work.left(access.span, places + memory.address))
        elif work.landed:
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
        or any(access.is_atomic for access in accesses)
    ):
        return True
    return any(len(both) == 2 and not np.array_equal(both[0], both[1]) for both in race.written)


def may_be_equal(first: Access, later: Access) -> bool:
    """Whether both are plain stores, whose order does not matter if their bytes turn out equal."""
    return first.writes and later.writes and not (first.is_atomic or later.is_atomic)


def _loose(first: Access, later: Access) -> Access | None:
    return next((access for access in (first, later) if access.span is access.work.loose), None)


def _reaches(first: Access, later: Access) -> bool:
    """Whether a footprint that is only a bound, like a gather's source, really reached the shared bytes."""
    loose = _loose(first, later)
    return loose is None or bool(np.isin(loose.work.reached(), every_byte(shared(later.span, first.span))).any())
