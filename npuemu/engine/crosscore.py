"""Signals between cores: the hardware's counters, and the messages that libraries send through them."""

from collections import defaultdict, deque
from collections.abc import Hashable
from typing import TYPE_CHECKING

from simpy import Event

from npuemu.errors import Fault
from npuemu.isa.instruction import CoreKey, Route, Signal

if TYPE_CHECKING:
    from npuemu.engine.core import Core
    from npuemu.engine.simulation import Simulation


class Crossbar:
    """Delivers signals in order of time. A counter holds, for each unit, the signals that made it."""

    def __init__(self, simulation: "Simulation") -> None:
        self._simulation = simulation
        self._gathering: defaultdict[Route, defaultdict[CoreKey, deque[Signal]]] = defaultdict(
            lambda: defaultdict(deque)
        )
        self.counters: defaultdict[tuple[CoreKey, Hashable], deque[tuple[Signal, ...]]] = defaultdict(deque)

    def send(self, core: "Core", signal: Signal) -> None:
        core.at(signal.end + self._simulation.chip.cross_core_cycles, self._arrive, (core, signal))

    def gathered(self) -> dict[Route, dict[CoreKey, Signal]]:
        """On each route, the senders that wait for others to join them."""
        return {
            route: {key: queue[0] for key, queue in senders.items() if queue}
            for route, senders in self._gathering.items()
        }

    def unconsumed(self) -> dict[CoreKey, list[Signal]]:
        left: dict[CoreKey, list[Signal]] = {}
        for (key, _), units in self.counters.items():
            left.setdefault(key, []).extend(unit[0] for unit in units)
        return left

    def _arrive(self, event: Event) -> None:
        assert event.value is not None
        sender, signal = event.value
        route = signal.route
        gathering = self._gathering[route]
        gathering[sender.key].append(signal)
        if len(gathering) < route.senders or not all(gathering.values()):
            return
        unit = tuple(queue.popleft() for queue in gathering.values())
        if route.senders == 1:
            gathering.clear()
        for key in route.receivers:
            counter = self.counters[key, route.counter]
            counter.append(unit)
            receiver = self._simulation.cores.get(key)
            if route.limit and len(counter) > route.limit:
                self._simulation.culprit = sender.scene, signal.site, signal.passes
                where = receiver.held_at.site if receiver and receiver.held_at else None
                raise Fault(
                    "counter-overflow",
                    f"signal {route.limit + 1} reaches {route.counter} before any was consumed, "
                    f"and the counter holds at most {route.limit}",
                    f"let the consumer catch up, or change the flag id every {route.limit} signals",
                    related=() if where is None else ((where, f"the consumer, a {key.kind} core, is here"),),
                )
            if receiver:
                receiver.resume_if_ready()
