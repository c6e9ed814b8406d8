"""Order by polling GM. A poll is meant to race: what it does is order its core after the stores that it saw."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from npuemu.checks.accesses import Access
from npuemu.checks.order import Clock, Order, completed, known_by
from npuemu.isa.hardware import Pipe
from npuemu.isa.instruction import Instruction


@dataclass
class _Watch:
    """One core's view of one polled range."""

    scanned: int = 0
    unseen: list[Access] = field(default_factory=list)


class Polls:
    def __init__(self, stores: Callable[[Hashable], list[Access]]) -> None:
        self._stores = stores
        self._watches: defaultdict[tuple[Order, int, int], _Watch] = defaultdict(_Watch)
        self._fetched: defaultdict[Order, set[tuple[Hashable, int, int]]] = defaultdict(set)

    def inspect(self, order: Order, work: Instruction) -> None:
        """A copy only fetches the bytes. The order begins when the scalar unit looks."""
        fetched = self._fetched[order]
        if gm := work.gm:
            fetched.add((gm.memory.allocation, gm.memory.address + gm.start, gm.memory.address + gm.end))
        if work.pipe is Pipe.S:
            if seen := [store for place in fetched for store in self._newly_landed(order, *place)]:
                for store in seen:
                    store.work.polls = True
                order.learn(known_by((store.order, _after(store)) for store in seen))
            fetched.clear()

    def _newly_landed(self, order: Order, allocation: Hashable, start: int, end: int) -> list[Access]:
        watch, stores = self._watches[order, start, end], self._stores(allocation)
        watch.unseen += (store for store in stores[watch.scanned :] if store.start < end and start < store.end)
        watch.scanned = len(stores)
        landed = [store for store in watch.unseen if store.work.landed]
        watch.unseen = [store for store in watch.unseen if not store.work.landed]
        return landed


def _after(store: Access) -> Clock:
    """A store proves what was ordered before it, but may have overtaken others of its own pipe."""
    return completed(store.clock, Pipe.S, store.issued)
