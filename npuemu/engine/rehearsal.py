"""A launch simulated again with a change, from the state before it, and with no effect on anything else."""

import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, TypeAlias

from npuemu.advice.trials import Change, Outcome
from npuemu.engine.alterations import BetterBursts, Omissions, Unhindered
from npuemu.engine.progress import Progress
from npuemu.engine.simulation import Kernel, Settings, Simulation
from npuemu.engine.values import Computed, Followed, Skipped, ValueNeeded, private_copies
from npuemu.isa.memory import GlobalMemory
from npuemu.isa.ranges import Ranges
from npuemu.timing.l2 import L2

MAX_COPIED = 2**30
"""Bytes of arrays that are kept as they were, for a launch that will change them."""

_Tell: TypeAlias = Callable[[Callable[[], Progress]], None]


class Rehearsal:
    """Made just before a launch, and dropped after it. Like a timing-only launch, it computes only if it must."""

    def __init__(
        self, kernel: Kernel, settings: Settings, arguments: Mapping[str, GlobalMemory], unknown: Ranges, l2: L2
    ) -> None:
        """`arguments` must stay as they are: copies, unless the launch is timing-only."""
        self._kernel, self._arguments = kernel, arguments
        self._settings = _own_state(settings)
        self._unknown, self._l2 = unknown.copy(), l2.copy()
        self._needs_values = False
        self._trials = 0

    def __call__(self, change: Change) -> Outcome | None:
        """None if the launch depends on bytes that an earlier timing-only launch did not compute."""
        self._trials += 1
        if not self._needs_values:
            if outcome := self._run(change, self._arguments, Skipped(self._unknown.copy())):
                return outcome
            self._needs_values = True
        return self._run(change, private_copies(self._arguments), Followed(self._unknown.copy(), Ranges()))

    def _run(self, change: Change, arguments: Mapping[str, GlobalMemory], values: Computed) -> Outcome | None:
        settings = _own_state(self._settings)._replace(
            check="default" if change.is_checked else "off",
            omits=Omissions(change),
            on_progress=_labelled(self._settings.on_progress, f"{self._kernel.name}, trial {self._trials} for advice"),
        )
        l2 = self._l2.copy()
        simulation = Simulation(self._kernel, settings, arguments, values, l2)
        if change.unhindered:
            simulation.costs = Unhindered(settings.chip, change.unhindered)
        if change.aligned or change.joined:
            simulation.shared = BetterBursts(settings.chip, l2, change)
        try:
            with _muted():
                simulation.run()
        except ValueNeeded:
            return None
        except KeyboardInterrupt as interrupt:  # its note would say that the launch itself was unfinished
            name = self._kernel.name
            interrupt.__notes__ = [f"interrupted `{name}` in trial {self._trials} for advice, after it ran"]
            raise
        return Outcome(simulation.recorder.trace(), simulation.findings.collected(), simulation.findings.stopped)


def _own_state(settings: Settings) -> Settings:
    left = {core: dict(notes) for core, notes in settings.left_behind.items()}
    return settings._replace(left_behind=defaultdict(dict, left))


def _labelled(tell: _Tell | None, label: str) -> _Tell | None:
    return tell and (lambda measure: tell(lambda: measure()._replace(kernel=label)))


class _Mute:
    """A stream without what one thread writes to it."""

    def __init__(self, stream: TextIO) -> None:
        self.thread: int | None = threading.get_ident()
        self._stream = stream

    def write(self, text: str) -> int:
        return len(text) if threading.get_ident() == self.thread else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def _muted() -> Iterator[None]:
    """The body has already printed and stopped at its breakpoints once. A debugger's prompt would now be unseen."""
    out: Any = _Mute(sys.stdout)
    err: Any = _Mute(sys.stderr)
    usual = sys.breakpointhook

    def hook(*args: Any, **kwargs: Any) -> Any:
        return None if threading.get_ident() == out.thread else usual(*args, **kwargs)

    sys.breakpointhook = hook
    try:
        with redirect_stdout(out), redirect_stderr(err):
            yield
    finally:
        sys.breakpointhook = usual
        out.thread = err.thread = None  # a rehearsal in another thread may yet put them back
