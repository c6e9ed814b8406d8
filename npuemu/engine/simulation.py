"""One run of a kernel over all its blocks."""

from collections.abc import Callable, Generator, Mapping
from types import TracebackType
from typing import Any, NamedTuple, Protocol

import numpy as np
import simpy

from npuemu.checks.deadlock import report_deadlock
from npuemu.checks.findings import Check, Findings
from npuemu.chips import Chip
from npuemu.engine.core import Core
from npuemu.engine.crosscore import Crossbar
from npuemu.engine.host import HostArray
from npuemu.engine.values import Computed
from npuemu.errors import Fault, UnsupportedError, UsageError
from npuemu.isa.hardware import CoreKind, Space
from npuemu.isa.instruction import CoreKey, Instruction
from npuemu.isa.memory import GlobalMemory, Memory
from npuemu.timing.core import CoreCosts
from npuemu.timing.gm import SharedMemory
from npuemu.timing.l2 import L2
from npuemu.trace.record import CoreRun
from npuemu.trace.recorder import Recorder
from npuemu.trace.source import Sites


class Mix(NamedTuple):
    """The cores that make up one block."""

    cube: int
    vector: int


class Kernel(Protocol):
    """What a front end hands to a device."""

    name: str
    blocks: int
    mix: Mix
    arrays: Mapping[str, HostArray]
    sites: Sites

    def run_on(self, core: Core) -> None:
        """Run the body on one core. If it raises, `core.simulation.culprit` should say where it was."""


class Listener(Protocol):
    def watch(self, run: CoreRun) -> Callable[[Instruction], None]:
        """A function to be told of each instruction of `run`, after every instruction that is ordered before it."""


class Simulation:
    def __init__(
        self,
        kernel: Kernel,
        chip: Chip,
        arguments: Mapping[str, GlobalMemory],
        values: Computed,
        l2: L2,
        check: Check,
    ) -> None:
        self.kernel = kernel
        self.chip = chip
        self.arguments = arguments
        self.values = values
        self.env = simpy.Environment()
        self.costs = CoreCosts(chip)
        self.shared = SharedMemory(chip, l2)
        self.findings = Findings(kernel.sites, check)
        self.recorder = Recorder(kernel.sites, _capacities(chip))
        self.listeners: list[Listener] = [self.recorder]
        self.culprit: tuple[CoreRun, int] | None = None
        """The core and the site from which an exception came."""
        self.exception: Exception | None = None
        self.crossbar = Crossbar(self)
        self.cores: dict[CoreKey, Core] = {}
        """The cores of the blocks that are running."""

    def run(self) -> None:
        """Run to the end, a hang or an exception."""
        mix, chip = self.kernel.mix, self.chip
        cores = ((chip.cube_cores, mix.cube), (chip.vector_cores, mix.vector))
        places = min(present // needed for present, needed in cores if needed)
        for place in range(min(places, self.kernel.blocks)):
            self.env.process(self._take_blocks(place, places))
        try:
            with np.errstate(all="ignore"):
                self.env.run()
            for core in self._unfinished():
                report_deadlock(self.findings, core.standstill())
        except Exception as error:
            self.fail(error)
        finally:
            culprit = self.culprit
            for core in self._unfinished():
                core.close()
                core.abandon()
            self.culprit = culprit

    def fail(self, error: Exception) -> None:
        """Make a fatal finding of what stopped the launch. All but a Fault is kept, to be raised again."""
        run, site = self.culprit or (None, -1)
        if isinstance(error, Fault):
            message = "\n".join([error.message, *error.details])
            self.findings.report("fatal", error.code, message, error.fix, [(site, ""), *error.related], run)
            return
        self.exception = error.with_traceback(_from_kernel(error.__traceback__))
        if isinstance(error, UsageError | UnsupportedError):
            code, message = "usage" if isinstance(error, UsageError) else "unsupported", str(error)
            if site >= 0:
                error.args = (f"{self.kernel.sites[site].file}:{self.kernel.sites[site].line}: {message}",)
        else:
            code, message = "exception", f"{type(error).__name__}: {error}"
        self.findings.report("fatal", code, message, "", [(site, "")], run)

    def announcer(self, run: CoreRun) -> Callable[[Instruction], None]:
        told = [listener.watch(run) for listener in self.listeners]
        if len(told) == 1:
            return told[0]

        def announce(instruction: Instruction) -> None:
            for tell in told:
                tell(instruction)

        return announce

    def _take_blocks(self, place: int, places: int) -> Generator[simpy.Event, Any, None]:
        """One group of cores takes every `places`-th block in turn. Its memories keep their bytes between them."""
        mix, chip = self.kernel.mix, self.chip
        group = [(CoreKind.CUBE, place, 0)] * mix.cube
        group += [(CoreKind.VECTOR, place * mix.vector + sub, sub) for sub in range(mix.vector)]
        memories = [{space: Memory(space, size) for space, size in _capacities(chip).items()} for _ in group]
        free = 0.0
        for block in range(place, self.kernel.blocks, places):
            start = max(free, chip.cycles(chip.launch_ns + block * chip.dispatch_ns))
            cores = [
                Core(self, CoreRun(kind, index, block, start), sub, own)
                for (kind, index, sub), own in zip(group, memories, strict=True)
            ]
            self.cores.update((core.key, core) for core in cores)
            for core in cores:
                yield core.finished
            free = max(self.cores.pop(core.key).run.end for core in cores)

    def _unfinished(self) -> list[Core]:
        return [core for core in self.cores.values() if not core.finished.triggered]


def _from_kernel(traceback: TracebackType | None) -> TracebackType | None:
    """A traceback without the event loop's frames, so that it goes straight from the launch to the body."""
    entry = traceback
    while entry and entry.tb_frame.f_code is not Core._main.__code__:
        entry = entry.tb_next
    return entry.tb_next if entry else traceback


def _capacities(chip: Chip) -> dict[Space, int]:
    return {space: getattr(chip, f"{space.name.lower()}_bytes") for space in Space if space is not Space.GM}
