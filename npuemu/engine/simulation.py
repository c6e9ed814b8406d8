"""One run of a kernel over all its blocks."""

import gc
import math
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import partial
from types import TracebackType
from typing import Any, NamedTuple, Protocol

import numpy as np
import simpy

from npuemu.checks.checker import Checker
from npuemu.checks.deadlock import report_deadlock
from npuemu.checks.findings import Check, Findings
from npuemu.checks.scene import Scene, in_pass
from npuemu.checks.stranded import Stranded, report_stranded, report_unconsumed
from npuemu.chips import Chip
from npuemu.engine.core import Core, Place
from npuemu.engine.crosscore import Crossbar
from npuemu.engine.host import HostArray
from npuemu.engine.landings import Inputs, Landings
from npuemu.engine.limits import Limit
from npuemu.engine.progress import Position, Progress, interrupted
from npuemu.engine.values import Computed
from npuemu.errors import Fault, UnsupportedError, UsageError
from npuemu.isa.hardware import CoreKind, Space
from npuemu.isa.instruction import Await, CoreKey, Instruction
from npuemu.isa.memory import GlobalMemory, Memory
from npuemu.timing.core import CoreCosts
from npuemu.timing.gm import SharedMemory
from npuemu.timing.l2 import L2
from npuemu.trace.record import CoreRun
from npuemu.trace.recorder import Recorder
from npuemu.trace.source import Sites

_TICKS_A_CHECK = 64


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
    definition: int
    """The site of the kernel's first line."""

    def run_on(self, core: Core) -> None:
        """Run the body on one core. If it raises, `core.simulation.culprit` should say where it was."""


class Listener(Protocol):
    def watch(self, run: CoreRun) -> Callable[[Instruction], None]:
        """A function to be told of each instruction of `run`, after every instruction that is ordered before it."""


class Settings(NamedTuple):
    """What a launch takes from its device."""

    chip: Chip
    check: Check
    max_steps: int
    left_behind: defaultdict[tuple[CoreKind, int], dict[str, Any]]
    on_progress: Callable[[Callable[[], Progress]], None] | None
    """Called often during a launch, with a function that measures how far it has come."""
    totals_only: bool = False
    omits: Callable[[Instruction], bool] | None = None
    """Picks flags and barriers to leave out, as if the kernel had never issued them."""
    max_instructions: int | None = None


class Simulation:
    def __init__(
        self, kernel: Kernel, settings: Settings, arguments: Mapping[str, GlobalMemory], values: Computed, l2: L2
    ) -> None:
        self.kernel = kernel
        self.chip = chip = settings.chip
        self.max_steps = settings.max_steps
        self.omits = settings.omits
        self.limit = Limit(settings.max_instructions, settings.totals_only)
        self.arguments = arguments
        self.values = values
        self.env = simpy.Environment()
        self.costs = CoreCosts(chip)
        self.shared = SharedMemory(chip, l2)
        self.crossbar = Crossbar(self)
        self.findings = Findings(kernel.sites, settings.check)
        self.recorder = Recorder(kernel.sites, _capacities(chip), settings.totals_only)
        self.listeners: list[Listener] = [self.recorder]
        self.checker: Checker | None = None
        if settings.check != "off":
            self.checker = Checker(self.findings, values.require, values.runs_effects, frugal=settings.totals_only)
        self.cores: dict[CoreKey, Core] = {}
        """The cores of the blocks that are running."""
        self.inputs = Inputs(arguments.values(), self.cores.values())
        self.stores = 0
        """Stores to GM issued so far."""
        self.steps = 0
        """Passes of `while` loops, and the instructions that they issued."""
        self.culprit: Position | None = None
        """Where an exception came from."""
        self.exception: Exception | None = None
        self._left_behind = settings.left_behind
        self._scenes: dict[CoreKey, Scene] = {}
        self._on_progress = settings.on_progress
        self._blocks_done = self._instructions_done = self._ticks = 0

    def run(self) -> None:
        """Run to the end, a hang or an exception."""
        with _rare_collections(), closing(self.checker) if self.checker else nullcontext():
            self._run_cores()
            if self.checker:
                self.checker.conclude(self.arguments, self.kernel.definition)

    def _run_cores(self) -> None:
        mix, chip = self.kernel.mix, self.chip
        cores = ((chip.cube_cores, mix.cube), (chip.vector_cores, mix.vector))
        places = min(present // needed for present, needed in cores if needed)
        for place in range(min(places, self.kernel.blocks)):
            self.env.process(self._take_blocks(place, places))
        try:
            with np.errstate(all="ignore"):
                self.env.run()
                for core in self._unfinished():  # so that the checks see what a stuck core had completed
                    core.landings.settle(math.inf)
            self._report_hang()
        except Exception as error:
            self.fail(error)
            self._settle_after_failure()
        except KeyboardInterrupt as interrupt:
            positions = map(self._position, self._unfinished())
            interrupt.add_note(interrupted(self._progress(), positions, self.kernel.sites))
            raise
        finally:
            culprit = self.culprit
            for core in self._unfinished():
                core.close()
                core.abandon()
            self.culprit = culprit

    def _settle_after_failure(self) -> None:
        """Let the checks see what was complete. Cores in step meet the same fault, and the first one stands."""
        culprit = self.culprit
        for core in self._unfinished():
            with np.errstate(all="ignore"), suppress(UsageError, UnsupportedError):
                core.landings.settle(self.env.now)
        self.culprit = culprit

    def effects(self, scene: Scene) -> Callable[[Instruction], None]:
        """What applies the effects of one core's instructions."""
        if self.checker and type(self.values) is Computed:
            return partial(self.checker.unwritten.execute, scene)
        return self.values.apply

    def tell_progress(self) -> None:
        if self._on_progress:
            self._on_progress(self._progress)

    def tick(self) -> None:
        """Called by a core after every few hundred instructions."""
        self.tell_progress()
        self._ticks += 1
        if not self._ticks % _TICKS_A_CHECK:
            self._check_limit()

    def _check_limit(self) -> None:
        self.limit.check(self._issued(), self.cores.values(), self._blocks_done, self.kernel.blocks)

    def _issued(self) -> int:
        return self._instructions_done + sum(core.count for core in self.cores.values())

    def _progress(self) -> Progress:
        time_us = self.env.now / self.chip.clock_mhz
        return Progress(self.kernel.name, self._blocks_done, self.kernel.blocks, self._issued(), time_us)

    def others_progress(self, core: Core) -> bool:
        return not all(other is core or other.is_still() for other in self._unfinished())

    def whereabouts(self, core: Core) -> tuple[tuple[int, str], ...]:
        """Where the other cores have stopped, for the report of a hang."""
        places: dict[tuple[int, str], list[str]] = {}
        for key, scene in self._scenes.items():
            held = self.cores[key].held_at if key in self.cores else None
            if scene is not core.scene and (held or scene.exit_site >= 0):
                place = (held.site, "waiting here") if held else (scene.exit_site, "left the kernel from here")
                places.setdefault(place, []).append(scene.run.name)
        return tuple(
            (site, names[0] + (f" and {len(names) - 1} more" if names[1:] else "") + f": {state}")
            for (site, state), names in places.items()
        )

    def _position(self, core: Core) -> Position:
        scene = core.scene
        if self.culprit and self.culprit[0] is scene:
            return self.culprit
        return scene, scene.exit_site if scene.exit_site >= 0 else scene.site(), scene.passes

    def _report_hang(self) -> None:
        """A core that is stuck on its own flags explains any that wait for it."""
        stuck = self._unfinished()
        waiting = {core.key: core.held_at for core in stuck if isinstance(core.held_at, Await)}
        alone = [core for core in stuck if any(pipe.queue for pipe in core.pipes.values()) or core.key not in waiting]
        for core in alone:
            report_deadlock(self.findings, core.standstill())
        if waiting and not alone:
            late = self.kernel.blocks - len({key.block for key in self._scenes})
            chip = Stranded(waiting, self._scenes, self.crossbar.gathered(), self.crossbar.unconsumed(), late)
            report_stranded(self.findings, chip)
        elif not stuck:
            report_unconsumed(self.findings, Stranded({}, self._scenes, {}, self.crossbar.unconsumed(), 0))

    def fail(self, error: Exception) -> None:
        """Make a fatal finding of what stopped the launch. All but a Fault is kept, to be raised again."""
        scene, site, passes = self.culprit or (None, -1, ())
        run, here = scene.run if scene else None, (site, in_pass(passes, ""))
        if isinstance(error, Fault):
            message = "\n".join([error.message, *error.details])
            self.findings.report("fatal", error.code, message, error.fix, [here, *error.related], run)
            return
        self.exception = error.with_traceback(_from_kernel(error.__traceback__))
        if isinstance(error, UsageError | UnsupportedError):
            code, message = "usage" if isinstance(error, UsageError) else "unsupported", str(error)
            if site >= 0:
                error.args = (f"{self.kernel.sites[site].file}:{self.kernel.sites[site].line}: {message}",)
        else:
            code, message = "exception", f"{type(error).__name__}: {error}"
        self.findings.report("fatal", code, message, "", [here], run)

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
        sizes = self.recorder.capacities.items()
        homes = [Place({s: Memory(s, size) for s, size in sizes}, self._left_behind[kind, i]) for kind, i, _ in group]
        free = 0.0
        for block in range(place, self.kernel.blocks, places):
            start = max(free, chip.cycles(chip.launch_ns + block * chip.dispatch_ns))
            landings = Landings(self.env)
            cores = [
                Core(self, CoreRun(kind, index, block, start), sub, own, landings)
                for (kind, index, sub), own in zip(group, homes, strict=True)
            ]
            self.cores.update((core.key, core) for core in cores)
            self._scenes.update((core.key, core.scene) for core in cores)
            for core in cores:
                yield core.finished
            free = max(self.cores.pop(core.key).run.end for core in cores)
            if self.checker:
                self.checker.block_ended(block)
            self._blocks_done += 1
            self._instructions_done += sum(core.count for core in cores)
            self.tell_progress()
        for home in homes:
            for memory in home.memories.values():
                memory.release()

    def _unfinished(self) -> list[Core]:
        return [core for core in self.cores.values() if not core.finished.triggered]


@contextmanager
def _rare_collections() -> Iterator[None]:
    """A launch keeps many small objects alive, and at the usual threshold a third of its time goes on visiting them."""
    usual = gc.get_threshold()
    gc.set_threshold(usual[0] and max(usual[0], 200_000), *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _from_kernel(traceback: TracebackType | None) -> TracebackType | None:
    """A traceback without the event loop's frames, so that it goes straight from the launch to the body."""
    entry = traceback
    while entry and entry.tb_frame.f_code is not Core._main.__code__:
        entry = entry.tb_next
    return entry.tb_next if entry else traceback


def _capacities(chip: Chip) -> dict[Space, int]:
    return {space: getattr(chip, f"{space.name.lower()}_bytes") for space in Space if space is not Space.GM}
