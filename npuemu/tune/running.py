"""One call of the user's function, with every launch that it makes seen and forced into one mode."""

import os
import random
import re
import sys
import traceback
from collections import defaultdict
from collections.abc import Callable, Collection
from contextvars import Context
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from npuemu.checks.findings import Finding
from npuemu.chips import Chip
from npuemu.engine.device import Device, Overrides, launching_through, overriding, set_default_chip
from npuemu.engine.host import HostArray, Workspace
from npuemu.engine.launch import KernelError, Launch
from npuemu.engine.simulation import Kernel
from npuemu.errors import UnsupportedError, UsageError
from npuemu.isa.memory import Array
from npuemu.report.ties import tie_margin
from npuemu.trace.usage import memory_use
from npuemu.tune.fingerprint import is_users
from npuemu.tune.trial import OK

_KINDS = {
    "does not fit": ("memory-full", "too-many-buffers", "out-of-events", "reserved-memory"),
    "race": ("race", "equal-writes"),
    "hangs": ("deadlock", "endless-loop", "step-limit"),
}
_LEFT_OUT = ("partial-output", "unused-tensor")


@dataclass(frozen=True)
class Conditions:
    chip: Chip
    """Of launches outside any Device that the function makes."""
    overrides: Overrides
    allow: tuple[str, ...]


class Argument(NamedTuple):
    launch: int
    name: str
    array: HostArray
    before: Array


@dataclass
class Run:
    """Made by `run`."""

    conditions: Conditions
    with_values: bool
    spoiled: Collection[tuple[int, str]]
    launches: list[Launch] = field(default_factory=list)
    arguments: list[Argument] = field(default_factory=list)
    result: Any = None
    error: BaseException | None = None
    workspaces: dict[int, tuple[Array, Array]] = field(default_factory=dict)
    """Which bytes of each are written, and a copy from before the run."""
    _twins: dict[Device, Device] = field(default_factory=dict)

    def launch(self, device: Device, kernel: Kernel) -> Launch:
        """On a twin of the device, which may have been made before the sweep, with settings and a past of its own."""
        if device not in self._twins:
            limits: dict[str, Any] = {"max_steps": device.max_steps, "max_instructions": device.max_instructions}
            self._twins[device] = Device(device.chip, not self.with_values, l2=device.l2, trace="totals", **limits)
        twin, number = self._twins[device], len(self.launches)
        for name, array in kernel.arrays.items():
            if (known := getattr(array.owner, "known", None)) is not None and id(known) not in self.workspaces:
                self.workspaces[id(known)] = known, known.copy()
            if self.with_values and array.data.flags.writeable:
                self.arguments.append(Argument(number, name, array, array.data.copy()))
                if (number, name) in self.spoiled:
                    np.invert(array.data, out=array.data)
        try:
            return twin._launch(kernel)
        finally:
            self.launches += twin.launches
            device.launches += twin.launches
            device.cycles += sum(launch.cycles for launch in twin.launches)
            twin.launches.clear()

    def undo(self) -> None:
        """Give the arrays back the values that they had."""
        for argument in reversed(self.arguments):
            argument.array.data[...] = argument.before

    def may_have_needed_values(self) -> bool:
        """Whether the function's own code failed after a launch, as a check of its output does without values."""
        is_own = self.error and not isinstance(self.error, AssertionError | KernelError | UnsupportedError | UsageError)
        return bool(is_own and self.launches)

    def returned_its_time(self) -> bool:
        """As functions that are written for other tuners do. That is no output, and differs with each tiling."""
        if not isinstance(self.result, int | float):
            return False
        spans = (self.launches, *([launch] for launch in self.launches))
        return any(self.result in (sum(e.cycles for e in span), sum(e.duration_us for e in span)) for span in spans)

    def last_arrays(self) -> list[Array]:
        """What stands for the result of a function that returns none."""
        last = (argument.array for argument in self.arguments if argument.launch == len(self.launches) - 1)
        return [a.data.view(a.dtype.numpy).copy() for a in last if not isinstance(a.owner, Workspace)]

    def left_out(self, even_if_filled: bool) -> list[tuple[int, str]]:
        """The arrays that no launch reads, and none writes whole. They may hold the right answer from an earlier run.

        One that is filled with a single value holds no such answer, and may be meant to keep that value.
        """
        if set(_LEFT_OUT) & set(self.conditions.allow):
            return []
        by_owner = defaultdict(list)
        for argument in self.arguments:
            by_owner[id(argument.array.owner)].append(argument)
        found: list[Argument] = []
        for uses in by_owner.values():
            if all(map(self._is_left_out, uses)):
                for use in uses:
                    size = use.array.dtype.size
                    is_filled = np.array_equal(use.before[size:], use.before[:-size])
                    is_known = any(np.may_share_memory(use.array.data, other.array.data) for other in found)
                    if (even_if_filled or not is_filled) and not is_known:
                        found.append(use)
        return [(use.launch, use.name) for use in found]

    def _is_left_out(self, use: Argument) -> bool:
        findings = self.launches[use.launch].findings if use.launch < len(self.launches) else []
        return any(finding.code in _LEFT_OUT and f"`{use.name}`" in finding.message for finding in findings)

    def figures(self) -> dict[str, Any]:
        memories: dict[str, tuple[int, int]] = {}
        for launch in self.launches:
            for space, use in memory_use(launch.trace).items():
                memories[space.value] = max(memories.get(space.value, (0, 0)), (use.used, use.capacity))
        return {
            "chip": ", ".join(dict.fromkeys(launch.chip.name for launch in self.launches)),
            "launches": len(self.launches),
            "cycles": sum(launch.cycles for launch in self.launches),
            "duration_us": sum(launch.duration_us for launch in self.launches),
            "memories": memories,
            "margin": tie_margin(launch.chip for launch in self.launches),
        }

    def verdict(self) -> tuple[str, str]:
        """The status and the reason, before any values are compared."""
        findings = [finding for launch in self.launches for finding in launch.findings]
        if errors := [finding for finding in findings if finding.severity == "error"]:
            return _rejection(errors[0], "error")
        error = self.error
        # A function may assert that its output is right, which it cannot be without values.
        if error and not (isinstance(error, AssertionError) and self.launches):
            if isinstance(error, UnsupportedError):
                return "unsupported", described(error)
            if isinstance(error, ValueError | AssertionError) and not self.launches:
                return "does not fit" if re.search(r"\bfit\b", str(error)) else "refused", described(error)
            return "error", described(error)
        for finding in findings:
            if finding.severity == "warning" and finding.code not in self.conditions.allow:
                return _rejection(finding, "warning")
        if not self.launches:
            return "error", "the function launched no kernel"
        return ("wrong values", described(error)) if error and self.with_values else (OK, "")


def run(
    call: Callable[[], Any], conditions: Conditions, with_values: bool, spoiled: Collection[tuple[int, str]] = ()
) -> Run:
    """`spoiled` are arguments, by launch and name, whose bits are all flipped before their launch."""
    this = Run(conditions, with_values, spoiled)
    with overriding(conditions.overrides), launching_through(this.launch):
        set_default_chip(conditions.chip)  # type: ignore[arg-type]
        try:
            this.result = Context().run(seeded, call)  # outside any Device that the sweep is in
        except (Exception, SystemExit) as error:
            this.error = error
    for known, before in this.workspaces.values():  # or one that trials share would hide reads of unwritten bytes
        known[...] = before
    return this


def seeded(call: Callable[[], Any]) -> Any:
    """Call with the global generators in a known state, so that every trial draws the same data."""
    random.seed(0)
    np.random.seed(0)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)
    return call()


def described(error: BaseException) -> str:
    """One line, with the innermost place in the user's code."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users(frame.filename)]
    message = " ".join(str(error).split())[:400]
    if not isinstance(error, UsageError | UnsupportedError | KernelError):
        message = message or (frames[-1].line or "" if frames else "")
        message = f"{type(error).__name__}: {message}".rstrip(": ")
    return f"{message} ({os.path.basename(frames[-1].filename)}:{frames[-1].lineno})" if frames else message


def _rejection(finding: Finding, otherwise: str) -> tuple[str, str]:
    status = next((kind for kind, codes in _KINDS.items() if finding.code in codes), otherwise)
    place = "".join(f" ({os.path.basename(at.file)}:{at.line})" for at in finding.locations[:1])
    headline = finding.message.partition("\n")[0]
    return "unsupported" if finding.code == "unsupported" else status, f"{finding.code}: {headline}{place}"
