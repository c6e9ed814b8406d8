"""What one block of threads asks of its core, counted by warps. No rate or latency enters here.

Threads only log as they run. The logs are digested in bulk, into counts for each phase between two barriers.
"""

from collections import Counter, OrderedDict
from enum import IntEnum
from typing import Any

import numpy as np

from npuemu.isa.memory import Array
from npuemu.isa.simt import WARP

CACHE_LINE = 128
_WORD, _SLOTS = 8, 32
"""UB serves one 8-byte word a cycle in each of 32 slots."""
_UNIT_BITS = 38
_LOG_LIMIT = 1 << 19
"""Addresses that may wait to be digested."""


class Operation(IntEnum):
    SIMPLE = 0
    DIVISION = 1
    WIDE_DIVISION = 2
    FLOAT_DIVISION = 3
    FUNCTION = 4
    """A call of the maths library."""
    REDUCTION = 5
    """The argument reduction of a sine or a cosine of a large angle."""
    SHUFFLE = 6
    PASS = 7
    BARRIER = 8


class Access(IntEnum):
    LOAD = 0
    UNCACHED_LOAD = 1
    STORE = 2
    FILLING_STORE = 3
    ATOMIC = 4
    RETURNING_ATOMIC = 5
    UB_LOAD = 6
    UB_STORE = 7
    UB_ATOMIC = 8


class Wait(IntEnum):
    """The furthest place from which a warp awaits a group of independent loads."""

    NOTHING = 0
    UB = 1
    CACHE = 2
    L2 = 3
    FIRST_TOUCH = 4
    """L2 or HBM, whichever holds the line."""


class Traffic(IntEnum):
    GM_INSTRUCTIONS = 0
    LOADED_LINES = 1
    STORED_LINES = 2
    FETCHED_LINES = 3
    FETCHED_SECTORS = 4
    UB_INSTRUCTIONS = 5
    UB_REPLAYS = 6
    UB_ATOMIC_TURNS = 7


class Demand:
    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.warps = -(-threads // WARP)
        self.cache_bytes = self.registers = self.register_limit = 0
        self.work: list[tuple[Operation, int, Any]] = []
        """Each operation, its count and the mask of its threads."""
        self.operations = np.zeros((1, self.warps, len(Operation)))
        self.waits = np.zeros((1, self.warps, len(Wait)))
        self.traffic = np.zeros((1, len(Traffic)))
        self.atomic_turns: dict[Access, Counter[int]] = {Access.ATOMIC: Counter(), Access.RETURNING_ATOMIC: Counter()}
        """For each line of GM, the atomic updates that must take it in turn."""
        self.lane_operations = 0.0
        self.phases = 1
        self._digested_phases = 0
        self._group = 0
        """The number of the open group of loads that can be in flight together."""
        self._accesses: list[tuple[Access, int, int, int, int, Array, Array]] = []
        self._logged = 0
        self._cache: OrderedDict[int, None] = OrderedDict()
        self.lines: set[int] = set()
        """Those that have passed through the data cache, or past it."""

    def begin_pass(self, mask: Any) -> None:
        self._group += 1
        self.work.append((Operation.PASS, 1, mask))

    def barrier(self) -> None:
        self._group += 1
        self.phases += 1
        self.work.append((Operation.BARRIER, 1, True))

    def access(self, kind: Access, lanes: Array, base: int, elements: Array, size: int, waits: bool) -> None:
        """Threads `lanes` touch `size` bytes each. `waits` says that this must follow the loads before it."""
        self._group += waits
        self._accesses.append((kind, self.phases - 1, self._group, base, size, lanes, elements))
        self._logged += len(lanes) + WARP
        if self._logged > _LOG_LIMIT:
            self.digest()

    def digest(self) -> None:
        if (more := self.phases - len(self.traffic)) > 0:
            self.operations, self.waits, self.traffic = (
                np.concatenate([counts, np.zeros((more, *counts.shape[1:]))])
                for counts in (self.operations, self.waits, self.traffic)
            )
        if self.work:
            self._digest_work()
        if self._accesses:
            self._digest_accesses()
        self.work.clear()
        self._accesses, self._logged = [], 0

    def _digest_work(self) -> None:
        """A warp issues an instruction if any of its threads is active."""
        phase, barrier = self._digested_phases, Operation.BARRIER
        totals: dict[tuple[int, int, int], int] = {}
        masks = {}
        for operation, count, mask in self.work:
            key = phase, id(mask), operation
            if key in totals:
                totals[key] += count
            else:
                totals[key], masks[key[1]] = count, mask
            phase += operation is barrier
        self._digested_phases = phase
        lanes = np.zeros((len(masks), self.warps * WARP), bool)
        for row, mask in zip(lanes, masks.values(), strict=True):
            row[: self.threads] = mask
        number = {identity: row for row, identity in enumerate(masks)}
        phases, rows, operations = np.array([(key[0], number[key[1]], key[2]) for key in totals]).T
        counts = np.array(list(totals.values()), float)
        active = np.count_nonzero(lanes.reshape(len(masks), -1, WARP), axis=2)[rows]
        np.add.at(self.operations.transpose(0, 2, 1), (phases, operations), (active > 0) * counts[:, None])
        self.lane_operations += float((active.sum(axis=1) * counts)[operations < Operation.PASS].sum())

    def _digest_accesses(self) -> None:
        log = self._accesses
        kinds, phases, groups, bases, sizes = np.array([entry[:5] for entry in log], np.int64).T
        counts = np.array([len(entry[5]) for entry in log])
        waits = np.zeros((groups[-1] - groups[0] + 1, self.warps), np.int8)
        for digest, chosen in (
            (self._digest_gm, kinds < Access.ATOMIC),
            (self._digest_atomics, (kinds >= Access.ATOMIC) & (kinds < Access.UB_LOAD)),
            (self._digest_ub, kinds >= Access.UB_LOAD),
        ):
            if len(rows := np.flatnonzero(chosen)):
                entries, lanes = [log[row] for row in rows.tolist()], counts[rows]
                addresses = np.concatenate([entry[6] for entry in entries])
                addresses *= sizes[rows].repeat(lanes)
                addresses += bases[rows].repeat(lanes)
                issues = np.concatenate([entry[5] for entry in entries]) >> 5
                issues += (rows * self.warps).repeat(lanes)
                waiting, levels = digest(issues, addresses, kinds.repeat(self.warps), phases.repeat(self.warps))
                row, warp = np.divmod(waiting, self.warps)
                np.maximum.at(waits, (groups[row] - groups[0], warp), levels.astype(np.int8))
        phase_of = np.zeros(len(waits), np.int64)
        phase_of[groups - groups[0]] = phases
        group, warp = np.nonzero(waits)
        np.add.at(self.waits, (phase_of[group], warp, waits[group, warp]), 1)

    # An issue is one instruction of one warp. Each digest returns those that wait, and for what.

    def _count(self, what: Traffic, phases: Array, weights: Array | None = None) -> None:
        self.traffic[:, what] += np.bincount(phases, weights, len(self.traffic))

    def _digest_gm(self, issues: Array, addresses: Array, kinds: Array, phases: Array) -> tuple[Array, Array]:
        sectors = _distinct(issues << _UNIT_BITS | addresses >> 5)
        pairs, sector_counts = _runs(sectors >> 2)
        issues, lines = pairs >> _UNIT_BITS - 2, pairs & (1 << _UNIT_BITS - 2) - 1
        kind, phase = kinds[issues], phases[issues]
        is_load, cached = kind < Access.STORE, kind != Access.STORE
        levels = np.zeros(len(lines), np.int8)
        levels[cached] = self._look_up(lines[cached].tolist(), kind[cached].tolist())
        levels[~is_load] = Wait.NOTHING
        fetched = levels >= Wait.L2
        self._count(Traffic.GM_INSTRUCTIONS, phases[_runs(issues)[0]])
        self._count(Traffic.LOADED_LINES, phase[is_load])
        self._count(Traffic.STORED_LINES, phase[~is_load])
        self._count(Traffic.FETCHED_LINES, phase[fetched])
        self._count(Traffic.FETCHED_SECTORS, phase[fetched], sector_counts[fetched])
        return issues, levels

    def _look_up(self, lines: list[int], kinds: list[int]) -> list[int]:
        """The data cache is fully associative, and evicts the line that was used longest ago."""
        cache, seen, capacity, levels = self._cache, self.lines, self.cache_bytes // CACHE_LINE, []
        uncached, hit, again, first = map(int, (Access.UNCACHED_LOAD, Wait.CACHE, Wait.L2, Wait.FIRST_TOUCH))
        for line, kind in zip(lines, kinds, strict=True):
            if kind != uncached:
                if line in cache:
                    cache.move_to_end(line)
                    levels.append(hit)
                    continue
                cache[line] = None
                if len(cache) > capacity:
                    cache.popitem(last=False)
            levels.append(again if line in seen else first)
            seen.add(line)
        return levels

    def _digest_atomics(self, issues: Array, addresses: Array, kinds: Array, phases: Array) -> tuple[Array, Array]:
        """Updates of one line take turns. If no old value is wanted, a warp's different addresses go together."""
        pairs, repeats = _runs(np.sort(issues << _UNIT_BITS | addresses >> 1))
        lines, distinct = _runs(pairs >> 6)
        firsts = np.cumsum(distinct) - distinct
        issues, lines = lines >> _UNIT_BITS - 6, lines & (1 << _UNIT_BITS - 6) - 1
        returns = kinds[issues] == Access.RETURNING_ATOMIC
        turns = np.where(returns, np.add.reduceat(repeats, firsts), np.maximum.reduceat(repeats, firsts))
        for kind, line, count in zip(kinds[issues].tolist(), lines.tolist(), turns.tolist(), strict=True):
            self.atomic_turns[kind][line] += count
        self._count(Traffic.GM_INSTRUCTIONS, phases[_runs(issues)[0]])
        self._count(Traffic.STORED_LINES, phases[issues])
        return issues, returns * int(Wait.L2)

    def _digest_ub(self, issues: Array, addresses: Array, kinds: Array, phases: Array) -> tuple[Array, Array]:
        """Lanes in one word merge, unless they are atomic. Different words of one slot queue."""
        is_atomic = kinds[issues] == Access.UB_ATOMIC
        words = issues << _UNIT_BITS | addresses // _WORD
        words = np.concatenate([_distinct(words[~is_atomic]), words[is_atomic]])
        slots, depths = _runs(np.sort((words >> _UNIT_BITS) * _SLOTS + words % _SLOTS))
        issues, used = _runs(slots // _SLOTS)
        ways = np.maximum.reduceat(depths, np.cumsum(used) - used)
        kind, phase = kinds[issues], phases[issues]
        is_atomic = kind == Access.UB_ATOMIC
        self._count(Traffic.UB_INSTRUCTIONS, phase)
        self._count(Traffic.UB_REPLAYS, phase, (ways - 1) * ~is_atomic)
        self._count(Traffic.UB_ATOMIC_TURNS, phase, ways * is_atomic)
        return issues, (kind != Access.UB_STORE) * int(Wait.UB)


def _runs(values: Array) -> tuple[Array, Array]:
    """The value of each run of equal neighbours, and its length."""
    edges = np.ones(len(values) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=edges[1:-1])
    places = np.flatnonzero(edges)
    return values[places[:-1]], places[1:] - places[:-1]


def _distinct(values: Array) -> Array:
    """Sorted. Neighbouring lanes mostly agree, so runs are dropped first."""
    return _runs(np.sort(_runs(values)[0]))[0]
