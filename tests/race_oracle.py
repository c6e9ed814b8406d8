"""Races by brute force: an explicit graph of every instruction of a launch, and sets of bytes.

It shares nothing with npuemu.checks. From the engine it takes the instructions in order of issue, their spans, the
bytes that they stored, and which cross-core signals each cross-core wait consumed.
"""

import re
from collections import defaultdict
from contextlib import contextmanager
from functools import lru_cache
from itertools import product
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from npuemu.engine.core import Core
from npuemu.engine.simulation import Simulation
from npuemu.isa.cube import Mmad
from npuemu.isa.hardware import Pipe
from npuemu.isa.instruction import Await, Barrier, Kind, SetFlag, Signal, WaitFlag
from npuemu.isa.register_function import RegisterFunction
from npuemu.isa.simt import ThreadBlock

RACE_CODES = ("race", "equal-writes")


class Recording:
    """The instructions of one launch, core by core in order of issue, and the bytes that each left in memory."""

    def __init__(self):
        self.cores = defaultdict(list)
        self.stored = {}
        self.sites = None

    def site(self, instruction):
        return self.sites[instruction.site]


@contextmanager
def recorded(drop=None):
    """Record a launch. An instruction for which `drop(core, instruction)` holds is not issued."""
    recording, issue, effects = Recording(), Core.issue, Simulation.effects

    def noted_issue(core, instruction):
        sites = core.simulation.kernel.sites
        assert recording.sites is None or recording.sites is sites, "a recording holds one launch"
        recording.sites = sites
        if not (drop and drop(core.key, instruction)):
            recording.cores[core.key].append(instruction)
            issue(core, instruction)

    def noted_effects(simulation, scene):
        apply = effects(simulation, scene)

        def noted_apply(work):
            apply(work)
            recording.stored[work] = [span.read().copy() for span in work.writes]

        return noted_apply

    with patch.object(Core, "issue", noted_issue), patch.object(Simulation, "effects", noted_effects):
        yield recording


class Access(NamedTuple):
    """An instruction that touches memory. Its footprints have, for each memory, a bit for each byte."""

    core: tuple
    work: object
    reads: dict
    writes: dict


class Pair(NamedTuple):
    first: Access
    second: Access
    code: str


def unordered_pairs(recording):
    """Every two instructions that share a byte, which one of them writes, with no path from one to the other."""
    accesses = [
        Access(core, work, _footprint(work, work.reads), _footprint(work, work.writes))
        for core, instructions in recording.cores.items()
        for work in instructions
        if work.reads or work.writes
    ]
    ended = _ended_before(_graph(recording), {(a.work, "end"): 1 << i for i, a in enumerate(accesses)})
    before = [ended[a.work, "start"] for a in accesses]
    pairs = []
    for j, b in enumerate(accesses):
        for i in _members(~before[j] & (1 << j) - 1):
            if not before[i] >> j & 1 and (code := _conflict(recording, accesses[i], b)):
                pairs.append(Pair(accesses[i], b, code))
    return pairs


def disagreement(launch, recording, pairs):
    """What is wrong with a launch's findings, if anything. They may name only some of the pairs."""
    findings = [finding for finding in launch.findings if finding.code in RACE_CODES]
    known = {tuple(sorted(recording.site(access.work)[:2] for access in pair[:2])) for pair in pairs}
    for finding in findings:
        if not known.issuperset(_named(finding)):
            return f"names lines that do not race:\n{finding}"
    reported, due = (_gravest(codes) for codes in ({f.code for f in findings}, {pair.code for pair in pairs}))
    return None if reported == due else f"reports {reported} for {due}:\n{sorted(known)}"


def _gravest(codes):
    return next((code for code in RACE_CODES if code in codes), "nothing")


def _named(finding):
    """A finding lists one or more accesses, and last the one that races with each of them."""
    *others, last = [at[:2] for at in finding.locations if re.match(r"\w+ (reads|writes|stores) ", at.remark)]
    assert others, finding
    return [tuple(sorted([other, last])) for other in others]


def _graph(recording):
    """For the issue, the start and the end of each instruction, the events that come directly before it."""
    after = defaultdict(list)
    for instructions in recording.cores.values():
        earlier, sets, waits = defaultdict(list), defaultdict(list), defaultdict(list)
        holder = None
        for this in instructions:
            issue, start, end = ((this, event) for event in ("issue", "start", "end"))
            after[issue] += [holder] if holder else []
            after[start].append(issue)
            after[end].append(start)
            own = earlier[this.pipe]
            if own:
                after[start].append((own[-1], "end" if isinstance(own[-1], WaitFlag | Barrier) else "start"))
            if isinstance(this, Barrier) and this.pipe is Pipe.S:
                after[end] += [event for pipe in earlier.values() for event in _ends(pipe)]
            elif isinstance(this, SetFlag | Signal | Barrier):
                after[end] += _ends(own)
            if isinstance(this, Signal):
                after[end] += [(one, "end") for one in earlier[Pipe.S] if one.kind is Kind.WORK]
            elif isinstance(this, Await):
                after[end] += [(signal, "end") for signal in this.signals]
            elif isinstance(this, SetFlag | WaitFlag):
                (sets if isinstance(this, SetFlag) else waits)[this.flag].append(end)
            holder = end if this.pipe is Pipe.S and isinstance(this, WaitFlag | Await | Barrier) else issue
            own.append(this)
        for flag, its_waits in waits.items():
            for wait, its_set in zip(its_waits, sets[flag][: len(its_waits)], strict=True):
                after[wait].append(its_set)
    return after


def _ends(instructions):
    """The ends of a pipe's instructions, back to a set of a flag or a barrier, which itself follows all the rest."""
    for instruction in reversed(instructions):
        yield instruction, "end"
        if isinstance(instruction, SetFlag | Barrier):
            return


def _ended_before(after, bits):
    """For each event, the `bits` of all the events from which it can be reached."""
    followers, missing = defaultdict(list), {event: len(causes) for event, causes in after.items()}
    for event, causes in after.items():
        for cause in causes:
            followers[cause].append(event)
    reached = {event: bits.get(event, 0) for event in after}
    ready = [event for event, count in missing.items() if not count]
    for event in ready:
        for follower in followers[event]:
            reached[follower] |= reached[event]
            missing[follower] -= 1
            if not missing[follower]:
                ready.append(follower)
    assert len(ready) == len(after), "the instructions wait for each other in a cycle"
    return reached


def _conflict(recording, a, b):
    if a.core == b.core and a.work.pipe is b.work.pipe and _self_ordering(a.work) and _self_ordering(b.work):
        return None
    if _meet(a.writes, b.reads) or _meet(a.reads, b.writes):
        return "race"
    if not _meet(a.writes, b.writes):
        return None
    if a.work.atomic or b.work.atomic:
        commute = (a.work.atomic, getattr(a.work, "atomic_type", 0)) == (
            b.work.atomic,
            getattr(b.work, "atomic_type", 0),
        )
        return None if commute else "race"
    (our_places, ours), (their_places, theirs) = _stored(recording, a.work), _stored(recording, b.work)
    _, i, j = np.intersect1d(our_places, their_places, return_indices=True)
    return "equal-writes" if np.array_equal(ours[i], theirs[j]) else "race"


def _self_ordering(work):
    """Whether the hardware keeps it in order with others of its sort: a scalar access, a function, a large product."""
    if work.pipe is Pipe.S or isinstance(work, RegisterFunction | ThreadBlock):
        return True
    return isinstance(work, Mmad) and (work.m // 16) * (work.n // 16) >= 10


def _meet(ours, theirs):
    return any(places & theirs.get(memory, 0) for memory, places in ours.items())


def _stored(recording, work):
    """The addresses and the values of the bytes that an instruction wrote, which all lie in one memory."""
    places = [
        np.add.outer(list(_bursts(span.dims)), np.arange(span.length)).ravel() + span.memory.address + span.start
        for span in work.writes
    ]
    return np.concatenate(places), np.concatenate(recording.stored[work])


def _footprint(work, spans):
    places = defaultdict(int)
    for span in spans:
        if span is work.loose:
            touched = np.zeros(span.memory.size, bool)
            touched[work.reached()] = True
            places[_home(span)] |= int.from_bytes(np.packbits(touched, bitorder="little"), "little")
        else:
            places[_home(span)] |= _pattern(span.length, span.dims) << span.memory.address + span.start
    return places


def _home(span):
    """GM is one memory, whichever argument it is reached through."""
    return "GM" if span.memory.is_global else span.memory


@lru_cache(maxsize=1024)
def _pattern(length, dims):
    places = 0
    for burst in _bursts(dims):
        places |= (1 << length) - 1 << burst
    return places


def _bursts(dims):
    return map(sum, product(*([i * stride for i in range(count)] for count, stride in dims)))


def _members(bits):
    return (i for i, bit in enumerate(reversed(f"{bits:b}")) if bit == "1")
