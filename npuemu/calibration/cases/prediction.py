"""What npuemu predicts for a measured case."""

from collections import defaultdict
from dataclasses import dataclass
from importlib import import_module
from typing import get_args

import numpy as np

from npuemu.calibration.cases.case import Case
from npuemu.calibration.cases.plans import Effort, Plan
from npuemu.chips import Chip, load_chip
from npuemu.engine.device import Device
from npuemu.engine.launch import Launch
from npuemu.errors import UsageError
from npuemu.isa.hardware import CoreKind, Pipe, ceil_div
from npuemu.isa.instruction import Kind


@dataclass(frozen=True)
class Prediction:
    figures: dict[str, float]
    """Each time that the case measures, under the same name."""
    scaling: str
    """How the figures were scaled up from smaller launches. Empty if the whole case ran."""
    instructions: int
    """How many were emulated."""


def predict(case: Case, chip: Chip | None = None, effort: Effort = "full") -> Prediction:
    """Run a case from a cold L2, on its own chip unless another is given. "short" takes under a second or two."""
    plan = plan_of(case, effort)
    totals: defaultdict[str, float] = defaultdict(float)
    instructions, chip = 0, chip or load_chip(case.chip)
    if case.ub_bytes:
        chip = load_chip(chip, ub_bytes=case.ub_bytes)
    for term in plan.terms:
        with device_for(chip, plan.l2_share):
            launch = term.launch()
        instructions += launch.instructions
        for name, value in profile(launch).items():
            totals[name] += value * (term.slowest if name.endswith(("_duration_us", "_max_us")) else term.mean)
    return Prediction({name: totals[name] for name in case.measured if name in totals}, plan.scaling, instructions)


def plan_of(case: Case, effort: Effort) -> Plan:
    if effort not in get_args(Effort):
        raise UsageError(f"effort must be 'full' or 'short', not {effort!r}")
    plan: Plan = import_module(f"{__package__}.{case.kernel}").plan(effort, **case.params)
    return plan


def device_for(chip: Chip, l2_share: float = 1.0) -> Device:
    """Checks are off, since some measured kernels leave out flags. L2 starts empty, and keeps what a warm-up loads."""
    chip = load_chip(chip, l2_mib=chip.l2_mib * l2_share)
    return Device(chip, timing_only=True, check="off", l2="keep")


def profile(launch: Launch) -> dict[str, float]:
    """A launch's times, under the names that measurements have."""
    mhz, rows = launch.chip.clock_mhz, launch.trace.rows
    figures = {"task_duration_us": launch.duration_us} | {f"{n}_us": use.time_us for n, use in launch.pipes.items()}
    for prefix, kind in (("aic", CoreKind.CUBE), ("aiv", CoreKind.VECTOR)):
        if runs := [run for run in launch.trace.runs if run.kind is kind]:
            cycles, rounds = [run.end - run.start for run in runs], ceil_div(len(runs), len({run.core for run in runs}))
            figures[f"{prefix}_total_cycles"] = sum(cycles)
            figures[f"{prefix}_time_us"] = sum(cycles) / len(runs) * rounds / mhz
            figures[f"{prefix}_time_max_us"] = max(cycles) * rounds / mhz
            figures[f"{prefix}_mte2_max_us"] = max(run.busy.get(Pipe.MTE2, 0.0) for run in runs) * rounds / mhz
    barriers = np.flatnonzero((rows["kind"] == Kind.BARRIER) & (rows["pipe"] == Pipe.S) & (rows["run"] == 0))
    if len(barriers) > 1:  # the span between the first core's first two barriers on all pipes
        figures["span_us"] = float(rows["end"][barriers[1]] - rows["end"][barriers[0]]) / mhz
    return figures
