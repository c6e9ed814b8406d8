"""Races: two accesses to one byte, one of them a write, that nothing orders."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from npuemu.checks.accesses import Access, Accesses
from npuemu.checks.causes import root_causes
from npuemu.checks.order import Clock, Order, completed
from npuemu.checks.places import Places, Stamp
from npuemu.checks.polls import Polls
from npuemu.checks.race_reports import RaceReports, may_be_equal
from npuemu.isa.instruction import Instruction
from npuemu.isa.memory import Memory
from npuemu.isa.span import Span


class Races:
    def __init__(self, reports: RaceReports) -> None:
        self._reports = reports
        self._gm = Accesses()
        self._places: dict[Memory, Places] = {}
        self._indexed: dict[Memory, Accesses] = {}
        """An on-chip memory is in `_places` until an access to it cannot be cleared there, and here after that."""
        self._in_use: defaultdict[int, list[Memory]] = defaultdict(list)
        self._inputs: defaultdict[Hashable, list[tuple[Order, Instruction, Clock, Span]]] = defaultdict(list)
        """The reads of each array that nothing has stored to yet. They need no index until something does."""
        self.stores: dict[Hashable, list[Access]] = {}
        self._polls = Polls(self.stores)

    def inspect(self, order: Order, work: Instruction, clock: Clock) -> None:
        if work.polls:
            self._polls.inspect(order, work)
        stamp = work.issued, work.pipe, work, clock
        conflicts: list[tuple[Access, Access]] = []
        for spans, writes in ((work.reads, False), (work.writes, True)):
            for span in spans:
                memory = span.memory
                if memory.is_global:
                    if not (writes or memory.allocation in self.stores):
                        self._inputs[memory.allocation].append((order, work, clock, span))
                        continue
                    access = Access(order, work, clock, span, writes)
                    found = self._add_in_gm(access)
                elif memory not in self._indexed and self._clears(order, stamp, span, writes):
                    continue
                else:
                    access = Access(order, work, clock, span, writes)
                    found = self._index(memory).add(access)
                if found:
                    conflicts += ((other, access) for other in found)
        if conflicts:
            self._reports.add(root_causes(conflicts))
            for other, access in conflicts:
                if may_be_equal(other, access):  # perhaps only a warning, which must not hide an error
                    continue
                if other.order is order and other.span is not other.work.loose and access.span is not work.loose:
                    order.assume(work.pipe, completed(other.clock, other.work.pipe, other.issued))

    def block_ended(self, block: int) -> None:
        for memory in self._in_use.pop(block, ()):
            self._places.pop(memory, None)
            self._indexed.pop(memory, None)

    def forget(self) -> None:
        """Free the accesses now. They are in cycles, and collecting those later would add a fifth to a launch."""
        self._gm = Accesses()
        self._inputs.clear()
        self.stores.clear()

    def _clears(self, order: Order, stamp: Stamp, span: Span, writes: bool) -> bool:
        """Take an access if it is plainly ordered after all that it could race with."""
        if (places := self._places.get(span.memory)) is None:
            places = self._places[span.memory] = Places(order)
            self._in_use[order.scene.run.block].append(span.memory)
        _, pipe, work, clock = stamp
        place = places.get((span.start, span.length, span.dims)) or places.add(span)
        if place is None or places.order is not order or span is work.loose or work.atomic_writes:
            return False
        for latest in place.rivals[writes]:
            for issued, its_pipe, other, _ in latest.values():
                if issued > clock[its_pipe] and other is not work:
                    is_scalar = not (pipe or its_pipe)  # the scalar unit runs in order
                    if not (is_scalar or (other.ordered_by_hardware and work.ordered_by_hardware)):
                        return False
        place.latest[writes][pipe] = stamp
        return True

    def _index(self, memory: Memory) -> Accesses:
        if memory not in self._indexed:
            index = self._indexed[memory] = Accesses()
            for access in self._places.pop(memory).accesses():
                index.add(access)
        return self._indexed[memory]

    def _add_in_gm(self, access: Access) -> Sequence[Access]:
        if not _counts(access):
            return ()
        if access.writes:
            array = access.span.memory.allocation
            for read in self._inputs.pop(array, ()):
                if _counts(earlier := Access(*read, False)):
                    self._gm.add(earlier)
            self.stores.setdefault(array, []).append(access)
        return self._gm.add(access)


def _counts(access: Access) -> bool:
    """Whether it reaches its array, and is no poll."""
    return access.start < access.end and access.span.end > 0 and (access.writes or not access.work.polls)
