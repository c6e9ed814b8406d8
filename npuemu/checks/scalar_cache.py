"""The scalar unit's data cache, which is coherent with neither the copy pipes nor other cores.

Here scalar stores reach GM at once. These findings are the cases in which a chip could give other values.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from npuemu.checks.accesses import Access
from npuemu.checks.findings import Findings
from npuemu.checks.order import Clock, Order
from npuemu.checks.overlap import address, meet
from npuemu.checks.scene import where
from npuemu.isa.hardware import Pipe
from npuemu.isa.instruction import Instruction
from npuemu.isa.scalar import CACHE_LINE, CacheFlush, ScalarWork
from npuemu.isa.span import Span

_S = Pipe.S
_FLUSH = "data_cache_clean_and_invalid"


@dataclass
class _Copy:
    """One core's copy of one line."""

    dirty: list[Instruction] = field(default_factory=list)
    outdated_by: list[tuple[Instruction, Span]] = field(default_factory=list)


class ScalarCaches:
    def __init__(self, findings: Findings, stores: Callable[[Hashable], list[Access]]) -> None:
        self._findings = findings
        self._stores = stores
        self._unlanded: dict[Hashable, tuple[int, list[Access]]] = {}
        """For each polled array, how many of its stores have been looked at, and those that had not landed."""
        self._lines: dict[Hashable, dict[int, dict[Order, _Copy]]] = {}
        """For each array that a scalar unit has touched, the copies of each line."""
        self._held: defaultdict[Order, dict[int, dict[Order, _Copy]]] = defaultdict(dict)
        self._writers: defaultdict[int, dict[Order, tuple[Instruction, float]]] = defaultdict(dict)
        """For each line, each core's last store to it, and when that was flushed."""
        self._part_filled: defaultdict[int, dict[Order, Instruction]] = defaultdict(dict)
        """For each line within which a copy to GM begins or ends, each core's last such copy."""
        self._stored_to: set[Hashable] = set()
        """The arrays to which a scalar unit has stored. Only their lines are in `_part_filled`."""

    def inspect(self, order: Order, work: Instruction, clock: Clock) -> None:
        if (span := work.gm) is None:
            if type(work) is CacheFlush:
                self._flush(order, work)
            return
        array = span.memory.allocation
        if work.pipe is not _S and array not in self._lines:
            return
        scalar = _is_cached(work)  # else it is judged as a copy
        if not (scalar or array in self._lines):
            return
        if span in work.writes and not scalar:
            for line in self._fill_in_part(order, work, span):
                self._find_writer(order, work, clock, line)
        elif span in work.writes and array not in self._stored_to:
            self._stored_to.add(array)
            for earlier in self._stores(array):
                if earlier.span is earlier.work.gm and not _is_cached(earlier.work):
                    self._fill_in_part(earlier.order, earlier.work, earlier.span)
        lines, writes = self._lines.setdefault(array, {}), span in work.writes
        touched = range(address(span) // CACHE_LINE, (span.memory.address + span.end - 1) // CACHE_LINE + 1)
        for line in touched if len(touched) < len(lines) else [line for line in lines if line in touched]:
            for holder, copy in lines.get(line, {}).items():
                if scalar and holder is order:
                    continue
                if writes:
                    copy.outdated_by = [*copy.outdated_by[-CACHE_LINE:], (work, span)]
                    if not scalar and copy.dirty:
                        self._written_back(order, clock, holder, copy, work)
                elif copy.dirty and (store := next((s for s in copy.dirty if meet(s.writes[0], span)), None)):
                    self._unflushed(order, store, work)
        if scalar:
            copies = self._held[order][touched[0]] = lines.setdefault(touched[0], {})
            if work.polls and order not in copies:
                copies[order] = _Copy(
                    outdated_by=[(s.work, s.span) for s in self._under_way(array) if s.order is not order]
                )
                return
            copy = copies.setdefault(order, _Copy())
            if writes:
                self._store(order, work, clock, copy, touched[0])
            elif writer := next((writer for writer, written in copy.outdated_by if meet(written, span)), None):
                self._stale(order, writer, work)

    def _under_way(self, array: Hashable) -> list[Access]:
        """The stores that have been issued and have not landed. A poll that fills a line now has missed them."""
        scanned, waiting = self._unlanded.get(array, (0, []))
        stores = self._stores(array)
        waiting = [store for store in waiting + stores[scanned:] if not store.work.landed]
        self._unlanded[array] = len(stores), waiting
        return waiting

    def _written_back(self, order: Order, clock: Clock, holder: Order, copy: _Copy, work: Instruction) -> None:
        """A copy stores into a line that is still dirty, and whose write-back can undo it.

        Unordered stores to the same bytes are left to the race check, and another core's other bytes to
        `_shared_line`. A strided copy may step over the line.
        """
        span = work.writes[0]
        for store in copy.dirty:
            if meet(store.writes[0], span):
                is_undone = store.issued <= order.horizon(clock, holder, Pipe.S)
            else:
                is_undone = holder is order and not span.dims
            if is_undone:
                self._findings.report(
                    "warning",
                    "unflushed",
                    f"`{work.name}` stores to {where(span, span.start, span.end)}, "
                    "of which `set_value` has left a line in its core's data cache\n"
                    "writing that line back later can undo the store",
                    f"call {_FLUSH} on it after `set_value`",
                    [(store.site, "S writes it to its cache"), (work.site, f"{work.pipe.name} writes it in GM")],
                    order.scene.run,
                )
                return

    def _fill_in_part(self, order: Order, copy: Instruction, span: Span) -> set[int]:
        """Take note of the lines within which a copy to GM begins or ends."""
        if span.memory.allocation not in self._stored_to or not (address(span) | span.end - span.start) % CACHE_LINE:
            return set()
        lines = {address(span) // CACHE_LINE, (span.memory.address + span.end - 1) // CACHE_LINE}
        for line in lines:
            self._part_filled[line][order] = copy
        return lines

    def _store(self, order: Order, store: Instruction, clock: Clock, copy: _Copy, line: int) -> None:
        span = store.writes[0]
        copy.dirty = [*copy.dirty[-CACHE_LINE:], store]
        copy.outdated_by = [entry for entry in copy.outdated_by if not meet(entry[1], span)]
        self._find_writer(order, store, clock, line)
        for other, theirs in self._part_filled.get(line, {}).items():
            if other is not order and theirs.issued > order.horizon(clock, other, theirs.pipe):
                self._shared_line(line, (order, store), (other, theirs))
        self._writers[line][order] = store, math.inf

    def _find_writer(self, order: Order, store: Instruction, clock: Clock, line: int) -> None:
        """Look for another core that may write this line back after `store`."""
        for other, (theirs, flushed) in self._writers.get(line, {}).items():
            unordered = other is not order and flushed > order.horizon(clock, other, Pipe.S)
            if unordered and self._shared_line(line, (other, theirs), (order, store)):
                return

    def _shared_line(self, line: int, scalar: tuple[Order, Instruction], other: tuple[Order, Instruction]) -> bool:
        """Report two stores into one line, unless they share bytes, which is a race."""
        span, theirs = scalar[1].writes[0], other[1].writes[0]
        if theirs.memory.allocation != span.memory.allocation or meet(theirs, span):
            return False
        start = line * CACHE_LINE - span.memory.address
        for sharer in (scalar, other):
            self._findings.report(
                "warning",
                "shared-cache-line",
                f"several cores store into one {CACHE_LINE}-byte cache line, "
                f"{where(span, max(start, 0), min(start + CACHE_LINE, span.memory.size))}\n"
                "the bytes differ, but after `set_value` a core writes its whole line back, so updates can be lost",
                f"put each core's values {CACHE_LINE} bytes apart, or store them from UB with data_copy_pad",
                [*{work.site: f"{work.pipe.name} stores" for _, work in (scalar, other)}.items()],
                sharer[0].scene.run,
                key=span.memory.allocation,
                count=int(sharer is other),
            )
        return True

    def _flush(self, order: Order, flush: CacheFlush) -> None:
        held = self._held[order]
        for line in list(held) if flush.address is None else held.keys() & {flush.address // CACHE_LINE}:
            copy = held[line][order]
            copy.dirty = [store for store in copy.dirty if address(store.writes[0]) < (flush.address or 0)]
            copy.outdated_by = []
            if not copy.dirty:
                del held.pop(line)[order]
                if order in self._writers[line]:
                    store, flushed = self._writers[line][order]
                    self._writers[line][order] = store, min(flushed, flush.issued)

    def _stale(self, order: Order, writer: Instruction, load: Instruction) -> None:
        span = load.reads[0]
        self._findings.report(
            "warning",
            "stale-cache",
            f"`get_value` may read a stale copy of {where(span, span.start, span.end)}: "
            "its line was cached before the store",
            f"call {_FLUSH} on it before reading it again",
            [(writer.site, f"{writer.pipe.name} writes it"), (load.site, "S reads it from its cache")],
            order.scene.run,
        )

    def _unflushed(self, order: Order, store: Instruction, read: Instruction) -> None:
        span = store.writes[0]
        self._findings.report(
            "warning",
            "unflushed",
            f"`{read.name}` reads {where(span, span.start, span.end)}, "
            "which `set_value` may have left in its core's data cache",
            f"call {_FLUSH} on it after the store",
            [(store.site, "S writes it to its cache"), (read.site, f"{read.pipe.name} reads it from GM")],
            order.scene.run,
        )


def _is_cached(work: Instruction) -> bool:
    return isinstance(work, ScalarWork) and work.is_cached
