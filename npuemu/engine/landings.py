"""The effects that are under way.

An effect lands when its instruction is complete. But only its own block can see an effect on chip, and nothing can
change what a load from an input brings. Those need no SimPy event: they land, in their turn, just before anything of
their block could tell. A core's work then runs in batches, while its memories are in the host's cache.
"""

from collections.abc import Collection, Iterable
from heapq import heappop, heappush
from itertools import count
from typing import TYPE_CHECKING

import numpy as np
from simpy import Environment

from npuemu.engine.alarm import Alarm
from npuemu.isa.instruction import Instruction
from npuemu.isa.memory import Memory

if TYPE_CHECKING:
    from npuemu.engine.core import Core


class Landings:
    """The effects of one block."""

    def __init__(self, env: Environment) -> None:
        self._heap: list[tuple[float, int, Instruction, Core]] = []
        self._numbers = count()
        self._env = env
        self._due: list[float] = []
        """A heap of the times for which the alarm is set."""
        self._alarm = Alarm(env, self._ring)

    def expect(self, core: "Core", work: Instruction, end: float, on_time: bool) -> None:
        heappush(self._heap, (end, next(self._numbers), work, core))
        if on_time:
            heappush(self._due, end)
            self._alarm.set(end)

    def settle(self, time: float) -> None:
        """Apply the effects of all the work that is complete by `time`."""
        heap = self._heap
        while heap and heap[0][0] <= time:
            _, _, work, core = heappop(heap)
            try:
                core.apply(work)
                work.landed = True
                for tell in work.on_landing:
                    tell()
            except BaseException:
                core.simulation.culprit = core.scene, work.site, work.passes
                raise

    def hasten_loads(self, memories: Collection[Memory]) -> None:
        """Make the loads from some arguments land on time after all."""
        self.settle(self._env.now)
        for end, _, work, _ in sorted(self._heap):
            if work.gm is not None and work.gm.memory in memories:
                heappush(self._due, end)
                self._alarm.set(end)

    def _ring(self, alarm: Alarm) -> None:
        alarm.callbacks = alarm.armed
        self.settle(heappop(self._due))


class Inputs(set[Memory]):
    """The arguments that share no byte with one to which a store has begun. `cores` are those that are running."""

    def __init__(self, arguments: Iterable[Memory], cores: Iterable["Core"]) -> None:
        super().__init__(arguments)
        self._cores = cores
        self._stored_to: set[Memory] = set()

    def expose(self, work: Instruction) -> None:
        """`work` is about to store. From now on it matters when a load of the same bytes lands."""
        for span in work.writes:
            if span.memory.is_global and span.memory not in self._stored_to:
                self._stored_to.add(span.memory)
                outputs = {span.memory, *filter(span.memory.overlaps, self)}
                self.difference_update(outputs)
                with np.errstate(all="ignore"):  # a scalar store comes from a kernel body, which has its own state
                    for landings in dict.fromkeys(core.landings for core in self._cores):
                        landings.hasten_loads(outputs)
