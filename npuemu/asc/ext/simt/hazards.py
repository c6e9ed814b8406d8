"""Races between the threads of one block: two of them touch a byte between two barriers, and one writes it.

Each element of a memory has a stamp for its last write, read and atomic update: the interval between barriers, the
site and the thread. A stamp from an earlier interval is simply out of date, so nothing is ever cleared.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from npuemu.asc.ext.simt.pointers import Region
from npuemu.asc.ext.simt.threads import Threads
from npuemu.engine.values import ValueNeeded
from npuemu.isa.memory import Array, GlobalMemory, Memory

_THREAD_BITS, _INTERVAL_SHIFT = 12, 32
_SEVERAL = (1 << _THREAD_BITS) - 1
"""In place of a thread, in a stamp that more than one has left."""
_WRITES, _READS, _FRESH_READS, _UPDATES = "writes", "reads", "reads afresh", "updates"
_AGAINST = {
    _WRITES: (_READS, _FRESH_READS, _UPDATES),
    _READS: (_WRITES, _UPDATES),
    _FRESH_READS: (_WRITES,),
    _UPDATES: (_WRITES, _READS),
}
_MOST_DEFERRED = 4096


class Touch(NamedTuple):
    region: Region
    size: int
    lanes: Array
    elements: Array
    site: int


class _Stamps:
    """Those of one allocation, for granules as small as any access to it has been."""

    def __init__(self, base: int, end: int) -> None:
        self.base, self._bytes, self.granule = base, end - base, 8
        self.tables: dict[str, Array] = {}
        self.latest: defaultdict[str, int] = defaultdict(int)
        """For each table, the last interval in which it was stamped."""

    def table(self, verb: str) -> Array:
        if verb not in self.tables:
            self.tables[verb] = np.zeros(-(-self._bytes // 8) * 8 // self.granule, np.int64)
        return self.tables[verb]

    def granules(self, touch: Touch) -> tuple[Array, Array]:
        """The granules of an access, and the thread at each."""
        if touch.size < self.granule:
            self.tables = {verb: table.repeat(self.granule // touch.size) for verb, table in self.tables.items()}
            self.granule = touch.size
        first, each = (touch.region.memory.address - self.base) // self.granule, touch.size // self.granule
        if each == 1:
            return touch.elements + first if first else touch.elements, touch.lanes
        return ((touch.elements * each + first)[:, None] + np.arange(each)).ravel(), touch.lanes.repeat(each)


class Ledger:
    """The stamps of one launch. Blocks use them one at a time, so one table serves the UB of every core."""

    def __init__(self, arguments: Iterable[GlobalMemory]) -> None:
        self._arguments = list(arguments)
        self._stamps: dict[Hashable, _Stamps] = {}
        self.interval = 0

    def of(self, memory: Memory) -> _Stamps:
        key = memory.allocation if memory.is_global else memory.space
        if key not in self._stamps:
            views: list[Memory] = [view for view in self._arguments if view.allocation == key]
            views = views or [memory]
            low = min(view.address for view in views)
            self._stamps[key] = _Stamps(low - low % 8, max(view.address + view.size for view in views))
        return self._stamps[key]


class Hazards:
    def __init__(self, threads: Threads, ledger: Ledger) -> None:
        self._threads, self._ledger = threads, ledger
        self._deferred: defaultdict[_Stamps, list[tuple[Touch, str]]] = defaultdict(list)
        """Reads of memory that nothing has written in this interval. Most never need a stamp."""
        self.lines: defaultdict[tuple[Memory, bool], set[int]] = defaultdict(set)
        """The sites that have touched each memory, by whether they changed it."""
        self.barrier()

    def barrier(self) -> None:
        self._ledger.interval += 1
        self._interval = self._ledger.interval
        self._deferred.clear()

    def read(self, touch: Touch, is_fresh: bool) -> None:
        self.lines[touch.region.memory, False].add(touch.site)
        stamps, verb = self._ledger.of(touch.region.memory), _FRESH_READS if is_fresh else _READS
        if self._interval in (stamps.latest[_WRITES], stamps.latest[_UPDATES]):
            self._share(stamps, touch, verb)
        elif touch.region.memory.writable:
            self._deferred[stamps].append((touch, verb))
            if len(self._deferred[stamps]) > _MOST_DEFERRED:
                self._catch_up(stamps)

    def update(self, touch: Touch) -> None:
        self.lines[touch.region.memory, True].add(touch.site)
        stamps = self._ledger.of(touch.region.memory)
        self._catch_up(stamps)
        self._share(stamps, touch, _UPDATES)

    def write(self, touch: Touch, values: Array | None) -> None:
        """Call it before the store takes effect. `values` are None if they are unknown."""
        self.lines[touch.region.memory, True].add(touch.site)
        stamps = self._ledger.of(touch.region.memory)
        self._catch_up(stamps)
        granules, lanes, marks = self._meet(stamps, touch, _WRITES)
        table = stamps.table(_WRITES)
        earlier = table[granules] if stamps.latest[_WRITES] == self._interval else None
        table[granules], stamps.latest[_WRITES] = marks, self._interval
        last = table[granules]
        if earlier is not None and (clash := self._clashes(earlier, lanes)) is not None:
            self._judge(touch, values, clash, earlier, is_simultaneous=False)
        if last.tobytes() != marks.tobytes():
            self._judge(touch, values, last != marks, last, is_simultaneous=True)

    def _catch_up(self, stamps: _Stamps) -> None:
        for touch, verb in self._deferred.pop(stamps, ()):
            self._share(stamps, touch, verb)

    def _share(self, stamps: _Stamps, touch: Touch, verb: str) -> None:
        """Stamp an access that any number of threads may make together."""
        granules, lanes, marks = self._meet(stamps, touch, verb)
        table = stamps.table(verb)
        clash = self._clashes(table[granules], lanes) if stamps.latest[verb] == self._interval else None
        table[granules], stamps.latest[verb] = marks, self._interval
        several = table[granules] != marks
        if np.count_nonzero(several := several if clash is None else several | clash):
            table[granules[several]] = marks[0] | _SEVERAL

    def _meet(self, stamps: _Stamps, touch: Touch, verb: str) -> tuple[Array, Array, Array]:
        granules, lanes = stamps.granules(touch)
        for other in _AGAINST[verb]:
            if stamps.latest[other] == self._interval:
                earlier = stamps.tables[other][granules]
                if (clash := self._clashes(earlier, lanes)) is not None:
                    self._report(touch, verb, other, clash, earlier)
        return granules, lanes, lanes + (self._interval << _INTERVAL_SHIFT | touch.site << _THREAD_BITS)

    def _clashes(self, stamps: Array, lanes: Array) -> Array | None:
        """Which stamps another thread has left in this interval, if any has."""
        if stamps.item(stamps.argmax()) < (since := self._interval << _INTERVAL_SHIFT):
            return None
        clash: Array = (stamps >= since) & (stamps & _SEVERAL != lanes)
        return clash if np.count_nonzero(clash) else None

    def _judge(self, touch: Touch, values: Array | None, clash: Array, stamps: Array, is_simultaneous: bool) -> None:
        """The order of two writes matters only if their bytes differ."""
        if values is None:
            raise ValueNeeded
        new = np.ascontiguousarray(values).view(f"u{touch.size}")
        if is_simultaneous:
            _, firsts, places = np.unique(touch.elements, return_index=True, return_inverse=True)
            differs = np.isin(places, places[new != new[firsts][places]])
        else:
            data = touch.region.memory.bytes
            differs = data[: data.size - data.size % touch.size].view(new.dtype)[touch.elements] != new
        harmful = clash & differs.repeat(len(clash) // len(new))
        self._report(touch, _WRITES, _WRITES, harmful if harmful.any() else clash, stamps, not harmful.any())

    def _report(self, touch: Touch, verb: str, other: str, clash: Array, stamps: Array, is_equal: bool = False) -> None:
        threads, region, at = self._threads, touch.region, int(clash.argmax())
        lane, stamp = at // (len(clash) // len(touch.lanes)), int(stamps[at])
        site, rival = stamp % (1 << _INTERVAL_SHIFT) >> _THREAD_BITS, stamp & _SEVERAL
        ours, theirs = threads.name(touch.lanes[lane]), "another thread" if rival == _SEVERAL else threads.name(rival)
        verb, other = verb.split()[0], other.split()[0]
        element = f"element {touch.elements[lane] - region.low // touch.size} of `{region.name}`"
        message = f"{ours} of block {threads.core.run.block} {verb} {element}, which {theirs} "
        message += ("also writes" if verb == other else other) + (", with the same value" if is_equal else "")
        if verb == other:
            fix = "give each element one writer, or use an atomic operation"
        else:
            message += ", with no barrier between them"
            fix = "call simt.syncthreads() between the two, or use an atomic operation"
        marks = [(site, f"{theirs} {other}"), (touch.site, f"{ours} {verb}")][site == touch.site :]
        threads.report("warning" if is_equal else "error", "equal-writes" if is_equal else "race", message, fix, marks)
