"""What the race check remembers of each array in GM."""

from collections.abc import Hashable, Sequence

from npuemu.checks.accesses import Access, Accesses, Conflict
from npuemu.checks.first_use import FirstUse
from npuemu.checks.ledger import BATCH, Archive, Entry, Ledger
from npuemu.checks.order import Clock, Order
from npuemu.isa.instruction import Instruction
from npuemu.isa.memory import Memory
from npuemu.isa.span import Span
from npuemu.isa.transfer import Transfer


class _History:
    """An array's accesses go to a ledger while they plainly cannot race. At the first doubt, an index takes over."""

    def __init__(self, archive: Archive, by_burst: bool) -> None:
        self._archive, self._by_burst = archive, by_burst
        self._ledger: Ledger | None = Ledger(archive)
        self._first_use = FirstUse(by_burst)
        """Told of all but the reads of inputs, which need no proof."""
        self._outputs: set[Memory] = set()
        self._is_input: dict[Memory, bool] = {}
        """For each argument that is a view of the array, whether it shares no byte with one that was stored to."""
        self._index = Accesses()
        self._stores: list[Access] = []
        self._thin_at = BATCH
        """The number of stores at which those that have been replaced are next dropped. 0 once all are wanted."""

    def add(self, order: Order, work: Instruction, clock: Clock, span: Span, writes: bool) -> Sequence[Conflict]:
        if (ledger := self._ledger) is not None:
            if work.polls and not writes:
                return ()
            entry = order, work, clock, span, writes
            if (not writes and self._is_input.get(span.memory)) or self._clears(ledger, entry):
                ledger.add(entry)
                return ()
            self._build_index()
        return self._add_to_index(Access(order, work, clock, span, writes))

    def stores(self) -> list[Access]:
        if self._outputs:
            self._build_index()
        self._thin_at = 0
        return self._stores

    def _clears(self, ledger: Ledger, entry: Entry) -> bool:
        _, work, _, span, writes = entry
        if writes and not (self._thin_at and isinstance(work, Transfer) and not work.atomic):
            return False
        if writes and span.memory not in self._outputs:
            self._outputs.add(span.memory)
            self._is_input.clear()
            self._first_use = FirstUse(self._by_burst)
            if not all(self._is_apart(old[3].memory) or self._first_use.clears(*old) for old in ledger):
                return False
        elif not writes and self._is_apart(span.memory):
            return True
        return self._first_use.clears(*entry)

    def _is_apart(self, memory: Memory) -> bool:
        if memory not in self._is_input:
            self._is_input[memory] = not any(map(memory.overlaps, self._outputs))
        return self._is_input[memory]

    def _build_index(self) -> None:
        ledger, self._ledger = self._ledger, None
        for entry in ledger or ():
            self._add_to_index(Access(*entry))

    def _add_to_index(self, access: Access) -> Sequence[Conflict]:
        """One that misses its array, or is a poll, races with nothing."""
        if access.start >= access.end or access.span.end <= 0 or (access.work.polls and not access.writes):
            return ()
        if access.writes:
            self._stores.append(access)
            if len(self._stores) == self._thin_at:
                self._thin()
        return self._index.add(access)

    def _thin(self) -> None:
        """Whoever sees a store has no need of an earlier one of its pipe to the same bytes."""
        replaced, kept = set(), []
        for store in reversed(self._stores):
            footprint = store.order, store.work.pipe, store.start, store.span.length, store.span.dims
            if footprint not in replaced:
                kept.append(store)
                if self._archive.is_over(store.work):
                    replaced.add(footprint)
        self._stores, self._thin_at = kept[::-1], 2 * len(kept) + BATCH


class Arrays(dict[Hashable, _History]):
    """The history of each allocation. If `frugal`, time is spent to keep more of them out of the index."""

    def __init__(self, effects_land: bool, frugal: bool) -> None:
        self._archive, self._frugal = Archive(effects_land), frugal

    def __missing__(self, allocation: Hashable) -> _History:
        return self.setdefault(allocation, _History(self._archive, self._frugal))

    def stores(self, allocation: Hashable) -> list[Access]:
        """The stores to an array, less some that were replaced before the first call. Later ones join this list."""
        return self[allocation].stores()

    def close(self) -> None:
        """Free the accesses now. They are in cycles, and collecting those later would slow the next launch."""
        self._archive.close()
        self.clear()
