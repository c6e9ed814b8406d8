"""Running a few instructions on an idle chip, and reading their times from the trace."""

from collections.abc import Callable

import numpy as np

from npuemu import asc
from npuemu.asc.runtime.config import KernelType
from npuemu.calibration.cases.plans import in_gm
from npuemu.chips import Chip
from npuemu.engine.device import Device
from npuemu.engine.launch import Launch
from npuemu.isa.instruction import Kind
from npuemu.isa.memory import Array

Body = Callable[[asc.GlobalTensor], object]
"""A kernel's instructions, given a float16 tensor in GM."""


@asc.jit(auto_sync=False, kernel_type=KernelType.AIV_ONLY)
def _on_vector_cores(x: asc.GlobalAddress, body: asc.ConstExpr[Body]) -> None:
    body(in_gm(x))


@asc.jit(auto_sync=False, kernel_type=KernelType.AIC_ONLY)
def _on_cube_cores(x: asc.GlobalAddress, body: asc.ConstExpr[Body]) -> None:
    body(in_gm(x))


def run(chip: Chip, *bodies: Body, nbytes: int = 1 << 20, cores: int = 1, on_cube: bool = False) -> Launch:
    """Launch each body in turn, with L2 empty before the first. Returns the last launch."""
    x = np.empty(nbytes // 2, np.float16)
    with Device(chip, timing_only=True, check="off", l2="keep") as device:
        for body in bodies:
            (_on_cube_cores if on_cube else _on_vector_cores)[cores](x, body)
    return device.launches[-1]


def work(launch: Launch) -> Array:
    """The rows of the trace that are not flags or barriers."""
    return np.asarray(launch.trace.rows[launch.trace.rows["kind"] == Kind.WORK])


def span(launch: Launch) -> float:
    """Cycles from the first instruction's start to the last one's end."""
    rows = work(launch)
    return float(rows["end"].max() - rows["start"].min())


def interval(chip: Chip, body: Body, on_cube: bool = False) -> float:
    """Cycles from one instruction to the next of its kind, back to back, once any mask has been written."""
    starts = work(run(chip, lambda gm: [body(gm) for _ in range(4)], on_cube=on_cube))["start"]
    return float(starts[-1] - starts[-2])


def local(position: str, address: int = 0, dtype: asc.DataType = asc.float16) -> asc.LocalTensor:
    return asc.LocalTensor(dtype, asc.TPosition[position], address)
