"""Races: two accesses to one byte, one of them a write, that nothing orders."""

from collections import defaultdict

from npuemu.checks.accesses import Access, Accesses, Conflict
from npuemu.checks.arrays import Arrays
from npuemu.checks.causes import root_causes
from npuemu.checks.order import Clock, Order, completed
from npuemu.checks.places import Key, Place, Places
from npuemu.checks.polls import Polls
from npuemu.checks.race_reports import RaceReports, may_be_equal
from npuemu.isa.instruction import Instruction
from npuemu.isa.memory import Memory
from npuemu.isa.span import Span


class Races:
    def __init__(self, reports: RaceReports, arrays: Arrays) -> None:
        self._reports = reports
        self._arrays = arrays
        self._places: dict[Memory, Places] = {}
        self._indexed: dict[Memory, Accesses] = {}
        """An on-chip memory is in `_places` until an access to it cannot be cleared there, and here after that."""
        self._own: defaultdict[Order, dict[Key, Place]] = defaultdict(dict)
        """The places of each core, in all its memories together."""
        self._in_use: defaultdict[int, list[Memory]] = defaultdict(list)
        self._polls = Polls(arrays.stores)

    def inspect(self, order: Order, work: Instruction, clock: Clock) -> None:
        if work.polls:
            self._polls.inspect(order, work)
        own, pipe, writes = self._own[order], work.pipe, False
        loose, is_plain = work.loose, not work.atomic_writes
        conflicts: list[Conflict] = []
        for spans in (work.reads, work.writes):
            for span in spans:
                memory = span.memory
                if memory.is_global:
                    conflicts += self._arrays[memory.allocation].add(order, work, clock, span, writes)
                    continue
                key = memory, span.start, span.length, span.dims, pipe, writes, span is loose
                place = own.get(key) or self._new_place(order, key, span)
                if place is not None and is_plain:
                    for rival in place.rivals:
                        if rival.issued > clock[rival.pipe] and not _needs_no_order(rival.work, work):
                            break
                    else:
                        place.issued = work.issued
                        place.work = work
                        place.clock = clock
                        span.bits = place.bits
                        if span is loose:
                            place.each.append((work, clock))
                        continue
                conflicts += self._index(memory).add(Access(order, work, clock, span, writes))
            writes = True
        if conflicts:
            self._report(order, work, conflicts)

    def block_ended(self, block: int) -> None:
        for memory in self._in_use.pop(block, ()):
            self._indexed.pop(memory, None)
            if (places := self._places.pop(memory, None)) is not None:
                places.release()

    def core_ended(self, order: Order) -> None:
        self._own.pop(order, None)

    def _report(self, order: Order, work: Instruction, conflicts: list[Conflict]) -> None:
        self._reports.add(root_causes(conflicts))
        for other, access in conflicts:
            if may_be_equal(other, access):  # perhaps only a warning, which must not hide an error
                continue
            if other.order is order and other.span is not other.work.loose and access.span is not work.loose:
                order.assume(work.pipe, completed(other.clock, other.work.pipe, other.issued))

    def _new_place(self, order: Order, key: Key, span: Span) -> Place | None:
        memory = span.memory
        if memory in self._indexed:
            return None
        if (places := self._places.get(memory)) is None:
            places = self._places[memory] = Places(order)
            self._in_use[order.scene.run.block].append(memory)
        if places.order is not order or (place := places.add(key, span)) is None:
            return None
        self._own[order][key] = place
        return place

    def _index(self, memory: Memory) -> Accesses:
        if memory not in self._indexed:
            index = self._indexed[memory] = Accesses()
            places = self._places.pop(memory)
            for access in places.accesses():
                index.add(access)
            own = self._own.get(places.order, {})
            for key in places:
                own.pop(key, None)
            places.release()
        return self._indexed[memory]


def _needs_no_order(earlier: Instruction, work: Instruction) -> bool:
    return earlier is work or (earlier.ordered_by_hardware and work.ordered_by_hardware)
