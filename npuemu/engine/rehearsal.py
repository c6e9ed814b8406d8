"""A launch simulated again with a change, from the state before it, and with no effect on anything else."""

import sys
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from typing import Any

from npuemu.advice.trials import Change, Outcome
from npuemu.chips import Chip
from npuemu.engine.simulation import Kernel, Settings, Simulation
from npuemu.engine.values import Computed, Followed, Skipped, ValueNeeded, private_copies
from npuemu.isa.instruction import Instruction, Kind
from npuemu.isa.memory import GlobalMemory
from npuemu.isa.ranges import Ranges
from npuemu.timing.core import CoreCosts
from npuemu.timing.l2 import L2

MAX_COPIED = 2**30
"""Bytes of arrays that are kept as they were, for a launch that will change them."""


class Rehearsal:
    """Made just before a launch, and dropped after it. Like a timing-only launch, it computes only if it must."""

    def __init__(
        self, kernel: Kernel, settings: Settings, arguments: Mapping[str, GlobalMemory], unknown: Ranges, l2: L2
    ) -> None:
        """`arguments` must stay as they are: copies, unless the launch is timing-only."""
        self._kernel, self._arguments = kernel, arguments
        self._settings = _own_state(settings._replace(on_progress=None))
        self._unknown, self._l2 = unknown.copy(), l2.copy()
        self._needs_values = False

    def __call__(self, change: Change) -> Outcome | None:
        """None if the launch depends on bytes that an earlier timing-only launch did not compute."""
        if not self._needs_values:
            if outcome := self._run(change, self._arguments, Skipped(self._unknown.copy())):
                return outcome
            self._needs_values = True
        return self._run(change, private_copies(self._arguments), Followed(self._unknown.copy(), Ranges()))

    def _run(self, change: Change, arguments: Mapping[str, GlobalMemory], values: Computed) -> Outcome | None:
        def omits(instruction: Instruction) -> bool:
            return instruction.kind is not Kind.WORK and (instruction.site, instruction.name) in change.omitted

        settings = _own_state(self._settings)._replace(check="default" if change.is_checked else "off", omits=omits)
        simulation = Simulation(self._kernel, settings, arguments, values, self._l2.copy())
        if change.unhindered:
            simulation.costs = _Unhindered(settings.chip, change.unhindered)
        try:
            with _muted():
                simulation.run()
        except ValueNeeded:
            return None
        return Outcome(simulation.recorder.trace(), simulation.findings.collected(), simulation.findings.stopped)


def _own_state(settings: Settings) -> Settings:
    left = {core: dict(notes) for core, notes in settings.left_behind.items()}
    return settings._replace(left_behind=defaultdict(dict, left))


class _Unhindered(CoreCosts):
    """The costs if the instructions of some sites met no bank conflicts."""

    def __init__(self, chip: Chip, sites: frozenset[int]) -> None:
        super().__init__(chip)
        self._sites = sites

    def of(self, instruction: Instruction) -> tuple[float, float]:
        occupancy, latency = super().of(instruction)
        if instruction.site in self._sites and instruction.detail:
            occupancy -= instruction.detail[-1]
        return occupancy, latency


class _Mute:
    """Standard output without what one thread writes to it."""

    def __init__(self) -> None:
        self.thread: int | None = threading.get_ident()
        self._stream = sys.stdout

    def write(self, text: str) -> int:
        return len(text) if threading.get_ident() == self.thread else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def _muted() -> Iterator[None]:
    mute: Any = _Mute()
    try:
        with redirect_stdout(mute):
            yield
    finally:
        mute.thread = None  # a rehearsal in another thread may yet put it back
