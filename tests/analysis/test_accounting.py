"""Every cycle is accounted for, and by the right cause."""

from contextlib import contextmanager, nullcontext, suppress
from unittest.mock import patch

import numpy as np
import pytest
import sample_launches
from cycle_accounts import check_idle, check_path
from random_programs import RandomProgram

import npuemu
from npuemu import asc, ops
from npuemu.asc.launching import Launching
from npuemu.asc.runtime.config import KernelType
from npuemu.engine.device import Overrides, overriding
from npuemu.isa.hardware import Pipe
from npuemu.trace.results import Cause

SHALLOW = {f"queue_depth.{pipe}": 1 for pipe in ("v", "m", "mte1", "mte2", "mte3", "fix")}


@contextmanager
def returns():
    """The scalar unit's clock as each body returns, which no trace holds."""
    times, run_on = {}, Launching.run_on

    def noted(kernel, core):
        run_on(kernel, core)
        times[id(core.run)] = core.clock

    with patch.object(Launching, "run_on", noted):
        yield times


@pytest.mark.parametrize("figures", [{}, SHALLOW], ids=["deep queues", "shallow queues"])
def test_random_programs(figures):
    on_paths, idle = set(), set()
    for seed in range(40):
        launches = []
        may_hang = suppress(AssertionError) if figures else nullcontext()  # a wait ahead of its set needs queue room
        with returns() as returned, overriding(Overrides(figures=figures, on_launch=launches.append)), may_hang:
            RandomProgram(seed + 100 * bool(figures)).run()
        (launch,) = launches
        check_idle(launch, None if launch.stopped else returned)
        on_paths |= check_path(launch)
        idle |= set(launch.analysis.idle["cause"].tolist())
    rare = set() if figures else {Cause.FULL_QUEUE}
    assert on_paths | rare == {cause for cause in Cause if cause <= Cause.LAUNCH}
    assert idle | rare | {Cause.STOPPED} == set(Cause) - {Cause.WORK, Cause.LAUNCH}


def ones(*shape, dtype=np.float16):
    return np.ones(shape, dtype)


OPERATORS = {
    "add": lambda: ops.add.run(ones(40000), ones(40000), tile=512, cores=2),
    "softmax": lambda: ops.softmax.run(ones(12, 300), cores=2),
    "matmul": lambda: ops.matmul.run(ones(256, 512), ones(512, 256), cores=2),
    "matmul_leaky_relu": lambda: ops.matmul_leaky_relu.run(ones(256, 128), ones(128, 256), cores=2),
    "bicubic_aa": lambda: ops.bicubic_aa.run(ones(1, 1, 16, 16, dtype=np.float32), (8, 8), cores=1),
    "winograd": lambda: ops.winograd.run(ones(1, 16, 8, 8), ones(16, 16, 5, 5)),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_operators(name):
    with returns() as returned, npuemu.Device(timing_only=True, check="off") as device:
        OPERATORS[name]()
    for launch in device.launches:
        check_idle(launch, returned)
        check_path(launch)
        assert launch.advice[0].kind == "bound"


@pytest.mark.parametrize("shape", ["hanging", "mixed", "signalling", "empty"])
def test_launches_of_every_shape(shape):
    launch = getattr(sample_launches, shape)(3)
    check_idle(launch)
    check_path(launch)
    assert launch.advice[0].kind == ("skipped" if launch.stopped else "bound")


@asc.jit(kernel_type=KernelType.AIC_ONLY)
def trailing(c, k: asc.ConstExpr[int]):
    c_gm = asc.GlobalTensor()
    c_gm.set_global_buffer(c)
    a, b = (asc.LocalTensor(asc.float16, position, 0, 64 * k) for position in (asc.TPosition.A2, asc.TPosition.B2))
    total = asc.LocalTensor(asc.float32, asc.TPosition.CO1, 0, 4096)
    for i in range(3):
        asc.mmad(total, a, b, asc.MmadParams(64, 64, k, unit_flag=3, cmatrix_source=False, cmatrix_init_val=True))
        asc.fixpipe(c_gm[i * 4096 :], total, asc.FixpipeParamsV220(64, 64, 64, 64, unit_flag=3))


@pytest.mark.parametrize(("k", "bound"), [(16, Pipe.FIX), (512, Pipe.M)])
def test_under_the_unit_flag_the_slower_pipe_is_critical(k, bound):
    with npuemu.Device(timing_only=True, check="off"):
        launch = trailing[1](np.empty(3 * 4096, np.float32), k)
    check_idle(launch)
    check_path(launch)
    assert next(share.pipe for share in launch.analysis.shares if share.cause is Cause.WORK) is bound


def test_the_path_runs_through_earlier_blocks_of_a_core():
    with overriding(Overrides(figures={"vector_cores": 2})):
        launch = sample_launches.doubling(blocks=5, tiles=2)
    check_idle(launch)
    check_path(launch)
    assert list(dict.fromkeys(launch.trace.runs[run].block for run in launch.analysis.path["run"])) == [0, 2, 4]


def test_a_slower_flag_costs_as_much_as_the_path_says():
    def run(flag_cycles):
        with overriding(Overrides(figures={"flag_cycles": flag_cycles})):
            return sample_launches.doubling(blocks=1, tiles=6, buffers=1).analysis

    before, after = run(6.5), run(6.75)
    flags = (before.path["cause"] == Cause.FLAG).sum()
    assert flags >= 12
    assert after.cycles - before.cycles == pytest.approx(0.25 * flags, abs=0.1)


@asc.jit
def nothing_but_sums(n: int):
    total = n
    for i in range(n):
        total = total + i


def test_a_kernel_without_instructions_is_all_scalar():
    with npuemu.Device():
        launch = nothing_but_sums[1](2000)
    check_idle(launch)
    assert check_path(launch) == {Cause.LAUNCH, Cause.SCALAR}
    assert launch.advice[0].message.startswith("bound by scalar work")
