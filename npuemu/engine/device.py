"""An emulated chip with its settings, on which kernels are launched."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, get_args

from npuemu.advice.adviser import advise
from npuemu.checks.findings import Check
from npuemu.chips import DEFAULT_CHIP, Chip, load_chip, with_figures
from npuemu.engine.host import AddressSpace, with_common_owners
from npuemu.engine.launch import KernelError, Launch
from npuemu.engine.progress import Progress
from npuemu.engine.rehearsal import MAX_COPIED, Rehearsal
from npuemu.engine.simulation import Kernel, Settings, Simulation
from npuemu.engine.values import Computed, Followed, Skipped, ValueNeeded, private_copies
from npuemu.errors import UnsupportedError, UsageError
from npuemu.isa.hardware import CoreKind
from npuemu.isa.memory import GlobalMemory
from npuemu.timing.l2 import L2

MAX_BLOCKS = 65535
MAX_STEPS = 1_000_000


@dataclass(frozen=True)
class Overrides:
    """Settings that win over those of every Device made while they are in force."""

    chip: Chip | None = None
    figures: Mapping[str, object] = field(default_factory=dict)
    timing_only: bool | None = None
    check: Check | None = None
    l2: Literal["cold", "keep"] | None = None
    on_launch: Callable[[Launch], None] | None = None
    max_steps: int | None = None
    on_progress: Callable[[Callable[[], Progress]], None] | None = None
    trace: Literal["full", "totals"] | None = None
    advise: bool | Callable[[], bool] | None = None
    """A function is asked before each launch."""
    max_instructions: int | None = None


class Device:
    """A chip to launch kernels on, made current by `with`.

    `timing_only` leaves the arrays untouched. `check` is "off" (fatal findings only), "default" or "strict"
    (warnings are errors). `l2` is "cold" (emptied before each launch) or "keep". `max_steps` bounds the passes and
    instructions of a launch's `while` loops. `trace` is "full", or "totals" to keep no row for each instruction.
    `advise` simulates each launch up to twelve times more, to find needless flags and measure what advice saves.
    `max_instructions` replaces the limit on a launch's length.
    """

    def __init__(
        self,
        chip: str | os.PathLike[str] | Chip = DEFAULT_CHIP,
        timing_only: bool = False,
        check: Check = "default",
        l2: Literal["cold", "keep"] = "cold",
        *,
        max_steps: int = MAX_STEPS,
        trace: Literal["full", "totals"] = "full",
        advise: bool = False,
        max_instructions: int | None = None,
    ) -> None:
        for name, value, allowed in (
            ("timing_only", timing_only, (False, True)),
            ("check", check, get_args(Check)),
            ("l2", l2, ("cold", "keep")),
            ("trace", trace, ("full", "totals")),
            ("advise", advise, (False, True)),
        ):
            if value not in allowed:
                raise UsageError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")
        if not isinstance(max_steps, int) or max_steps < 1:
            raise UsageError(f"max_steps must be a positive integer, not {max_steps!r}")
        if max_instructions is not None and (not isinstance(max_instructions, int) or max_instructions < 1):
            raise UsageError(f"max_instructions must be a positive integer or None, not {max_instructions!r}")
        forced = _ambient.overrides
        self.chip = with_figures(forced.chip or load_chip(chip), forced.figures, "set for this run")
        self.timing_only = bool(forced.timing_only or timing_only)
        self.check = forced.check or check
        self.l2 = forced.l2 or l2
        self.max_steps = forced.max_steps or max_steps
        self.max_instructions = forced.max_instructions or max_instructions
        self.trace = forced.trace or trace
        self.advise = bool(forced.advise is True or advise)
        self._may_advise = forced.advise if callable(forced.advise) else None
        self.launches: list[Launch] = []
        self.cycles = 0
        """Of all its launches so far."""
        self._on_launch, self._on_progress = forced.on_launch, forced.on_progress
        self._gm = AddressSpace()
        self._left_behind: defaultdict[tuple[CoreKind, int], dict[str, Any]] = defaultdict(dict)
        self._cache = L2(self.chip.l2_mib * 2**20)

    def __enter__(self) -> Self:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        _entered.set(_entered.get()[:-1])

    def __repr__(self) -> str:
        return f"Device({self.chip.name!r}, timing_only={self.timing_only}, check={self.check!r}, l2={self.l2!r})"

    def _launch(self, kernel: Kernel) -> Launch:
        self._admit(kernel)
        if self.l2 == "cold":
            self._cache = L2(self.chip.l2_mib * 2**20)
        arguments = {name: self._gm.memory(name, array) for name, array in with_common_owners(kernel.arrays).items()}
        rehearsal = self._rehearsal(kernel, arguments)
        if self.timing_only:
            simulation = self._time(kernel, arguments)
        else:
            simulation = Simulation(kernel, self._settings(), arguments, Computed(), self._cache)
            simulation.run()

        findings, trace = simulation.findings.collected(), simulation.recorder.trace()
        launch = Launch(
            kernel.name, self.chip, kernel.blocks, self.timing_only, findings, trace, simulation.findings.stopped
        )
        try:
            if rehearsal:
                launch = _advised(launch, rehearsal)
        finally:  # Ctrl-C among the trials must not lose a launch that is complete
            if self is _ambient.default:
                self.launches.clear()
            self.launches.append(launch)
            self.cycles += launch.cycles
            if self._on_launch:
                self._on_launch(launch)
        if simulation.exception:
            raise simulation.exception
        if launch.errors:
            raise KernelError(launch)
        return launch

    def _rehearsal(self, kernel: Kernel, arguments: Mapping[str, GlobalMemory]) -> Rehearsal | str:
        """A way to simulate the coming launch again; or the reason why there is none, empty if none is wanted."""
        if not (self.advise or (self._may_advise and self._may_advise())) or self.trace == "totals":
            return ""
        if not self.timing_only:
            if _footprint(kernel) > MAX_COPIED:
                return f"its arrays take more than the {MAX_COPIED >> 30} GiB that are copied; time it with timing_only"
            arguments = private_copies(arguments)
        return Rehearsal(kernel, self._settings(), arguments, self._gm.unknown, self._cache)

    def _time(self, kernel: Kernel, arguments: Mapping[str, GlobalMemory]) -> Simulation:
        """Run without effects or, if the kernel turns out to need values, with effects on private copies."""
        cache, unknown = self._cache.copy(), self._gm.unknown.copy()
        first = Simulation(kernel, self._settings(), arguments, Skipped(self._gm.unknown), self._cache)
        with suppress(ValueNeeded):
            first.run()
            return first
        self._cache = cache
        values = Followed(unknown, self._gm.unknown)
        second = Simulation(kernel, self._settings(), private_copies(arguments), values, cache)
        second.findings.report(
            "note",
            "values-needed",
            "control, an address or a check depends on computed data, so this timing-only launch ran again with values",
            "none is needed: the arrays are untouched and the time is that of a full run",
            [(first.culprit[1], "")] if first.culprit else [],
        )
        try:
            second.run()
        except ValueNeeded:
            second.fail(
                UnsupportedError(
                    "control or an address depends on bytes that an earlier timing-only launch did not "
                    "compute; run these launches with values"
                )
            )
        return second

    def _settings(self) -> Settings:
        shared = self.chip, self.check, self.max_steps, self._left_behind, self._on_progress
        return Settings(*shared, totals_only=self.trace == "totals", max_instructions=self.max_instructions)

    def _admit(self, kernel: Kernel) -> None:
        chip = self.chip
        if not 1 <= kernel.blocks <= MAX_BLOCKS:
            raise UsageError(
                f"`{kernel.name}` was launched with {kernel.blocks} blocks; a launch takes 1 to {MAX_BLOCKS}. "
                "For more work than that, launch one block for each core and loop within it"
            )
        if kernel.mix.vector > chip.vector_cores:
            raise UsageError(f"a block of `{kernel.name}` needs more vector cores than {chip.name} has")
        needed = _footprint(kernel) / 2**30
        if needed > chip.hbm_gib:
            raise UsageError(
                f"the arrays of `{kernel.name}` take {needed:.3g} GiB, and {chip.name} has {chip.hbm_gib:g} GiB"
            )


def _footprint(kernel: Kernel) -> int:
    return sum({id(array.owner): array.whole_size for array in kernel.arrays.values()}.values())


def _advised(launch: Launch, rehearsal: Rehearsal | str) -> Launch:
    advice = advise(launch.trace, launch.chip, lambda: launch.analysis, launch.errors, launch.stopped, rehearsal)
    advised = replace(launch, given_advice=advice)
    vars(advised).update(vars(launch) | vars(advised))  # with the analysis, which is cached there
    return advised


@dataclass
class _Ambient:
    overrides: Overrides = field(default_factory=Overrides)
    default: Device | None = None
    launcher: Callable[[Device, Kernel], Launch] = Device._launch


_ambient = _Ambient()
_entered: ContextVar[tuple[Device, ...]] = ContextVar("devices", default=())


def current_device() -> Device:
    """The Device of the innermost `with`, or else the default one, which keeps only its latest launch."""
    if entered := _entered.get():
        return entered[-1]
    if _ambient.default is None:
        _ambient.default = Device()
    return _ambient.default


def current_overrides() -> Overrides:
    return _ambient.overrides


def set_default_chip(chip: str) -> None:
    _ambient.default = Device(chip)


def launch(kernel: Kernel) -> Launch:
    return _ambient.launcher(current_device(), kernel)


@contextmanager
def launching_through(launcher: Callable[[Device, Kernel], Launch]) -> Iterator[Callable[[Device, Kernel], Launch]]:
    """Within the block, every launch is handed to `launcher`. It yields the launcher that it replaced."""
    before, _ambient.launcher = _ambient.launcher, launcher
    try:
        yield before
    finally:
        _ambient.launcher = before


@contextmanager
def overriding(overrides: Overrides) -> Iterator[None]:
    before = _ambient.overrides, _ambient.default
    _ambient.overrides, _ambient.default = overrides, None
    try:
        yield
    finally:
        _ambient.overrides, _ambient.default = before
