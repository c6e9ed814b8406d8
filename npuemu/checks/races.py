"""Races: two accesses to one byte, one of them a write, that nothing orders."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from npuemu.checks.accesses import Access, Accesses
from npuemu.checks.causes import root_causes
from npuemu.checks.order import Clock, Order, completed
from npuemu.checks.polls import Polls
from npuemu.checks.race_reports import RaceReports, may_be_equal
from npuemu.isa.instruction import Instruction
from npuemu.isa.memory import Memory


class Races:
    def __init__(self, reports: RaceReports) -> None:
        self._reports = reports
        self._gm = Accesses()
        self._local: defaultdict[int, defaultdict[Memory, Accesses]] = defaultdict(lambda: defaultdict(Accesses))
        self._inputs: defaultdict[Hashable, list[Access]] = defaultdict(list)
        """The reads of each array that nothing has stored to yet. They need no index until something does."""
        self.stores: dict[Hashable, list[Access]] = {}
        self._polls = Polls(self.stores)

    def inspect(self, order: Order, work: Instruction, clock: Clock) -> None:
        if work.polls:
            self._polls.inspect(order, work)
        local = self._local[order.scene.run.block]
        conflicts: list[tuple[Access, Access]] = []
        for spans, writes in ((work.reads, False), (work.writes, True)):
            for span in spans:
                access = Access(order, work, clock, span, writes)
                if found := self._add_in_gm(access) if span.memory.is_global else local[span.memory].add(access):
                    conflicts += ((other, access) for other in found)
        if conflicts:
            self._reports.add(root_causes(conflicts))
            for other, access in conflicts:
                if may_be_equal(other, access):  # perhaps only a warning, which must not hide an error
                    continue
                if other.order is order and other.span is not other.work.loose and access.span is not work.loose:
                    order.assume(work.pipe, completed(other.clock, other.work.pipe, other.issued))

    def block_ended(self, block: int) -> None:
        self._local.pop(block, None)

    def _add_in_gm(self, access: Access) -> Sequence[Access]:
        array = access.span.memory.allocation
        if access.start >= access.end or access.span.end <= 0 or (access.work.polls and not access.writes):
            return ()
        if access.writes:
            for read in self._inputs.pop(array, ()):
                self._gm.add(read)
            self.stores.setdefault(array, []).append(access)
        elif array not in self.stores:
            self._inputs[array].append(access)
            return ()
        return self._gm.add(access)
