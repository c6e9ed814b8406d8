"""Every cycle is accounted for, and by the right cause. The oracles are the engine's own totals and the raw rows."""

from collections import defaultdict
from contextlib import contextmanager, nullcontext, suppress
from itertools import pairwise
from unittest.mock import patch

import numpy as np
import pytest
import sample_launches
from random_programs import RandomProgram

import npuemu
from npuemu import asc, ops
from npuemu.asc.launching import Launching
from npuemu.asc.runtime.config import KernelType
from npuemu.engine.device import Overrides, overriding
from npuemu.isa.hardware import PIPES, Pipe
from npuemu.isa.instruction import Kind
from npuemu.trace.results import Cause

SHALLOW = {f"queue_depth.{pipe}": 1 for pipe in ("v", "m", "mte1", "mte2", "mte3", "fix")}


def close(a, b):
    return abs(a - b) < 1e-4


@contextmanager
def returns():
    """The scalar unit's clock as each body returns, which no trace holds."""
    times, run_on = {}, Launching.run_on

    def noted(kernel, core):
        run_on(kernel, core)
        times[id(core.run)] = core.clock

    with patch.object(Launching, "run_on", noted):
        yield times


def scalar_stalls(rows):
    stalls = defaultdict(list)
    for run, pipe, kind, *_, stalled, issued, start, end in rows:
        if stalled:
            stalls[run].append((issued - stalled, issued))
        if pipe == Pipe.S and kind != Kind.WORK:
            stalls[run].append((start, end))
    return {run: np.array(spans) for run, spans in stalls.items()}


def overlaps(spans, start, end):
    return spans is not None and (np.minimum(spans[:, 1], end) - np.maximum(spans[:, 0], start) > 1e-4).any()


def check_idle(launch, returned=None):
    trace, analysis, rows = launch.trace, launch.analysis, launch.trace.rows.tolist()
    stalls, work, idle = scalar_stalls(rows), defaultdict(list), defaultdict(list)
    for run, pipe, kind, *_, start, end in rows:
        if kind == Kind.WORK:
            work[run, pipe].append((start, end))
    work = {lane: np.array(spans) for lane, spans in work.items()}
    for run, pipe, *stretch in analysis.idle.tolist():
        idle[run, pipe].append(stretch)
    assert set(idle) <= {(number, pipe) for number, run in enumerate(trace.runs) for pipe in PIPES[run.kind]}
    for number, run in enumerate(trace.runs):
        for pipe in PIPES[run.kind]:
            stretches, own = idle[number, pipe], work.get((number, pipe))
            assert close(analysis.busy[number, pipe], run.busy[pipe])
            assert close(run.busy[pipe] + sum(end - start for *_, start, end in stretches), run.end - run.start)
            edges = [run.start, *(time for stretch in stretches for time in stretch[2:]), run.end]
            assert all(a <= b + 1e-6 for a, b in pairwise(edges))
            for cause, row, start, end in stretches:
                assert not overlaps(own, start, end)
                _, on, kind, *_, stalled, issued, began, ended = rows[row] if row >= 0 else [None] * 7
                if cause in (Cause.FLAG, Cause.CROSS_CORE, Cause.BARRIER):
                    assert kind == (Kind.BARRIER if cause == Cause.BARRIER else Kind.WAIT)
                    assert on in (pipe, Pipe.S)
                    assert began <= start < end <= ended
                elif cause == Cause.FULL_QUEUE:
                    assert issued - stalled <= start < end <= issued
                elif cause == Cause.SCALAR:
                    assert on == pipe != Pipe.S
                    assert end <= issued
                    assert not overlaps(stalls.get(number), start, end)
                else:
                    assert end == run.end
                    assert (cause == Cause.STOPPED) == launch.stopped
                    assert cause != Cause.UNUSED or (own is None and start == run.start)
                    if returned and pipe == Pipe.S:
                        assert close(start, returned[id(run)])
    assert close(
        sum(wait.cycles for wait in analysis.waits) / 1e3, (analysis.idle["end"] - analysis.idle["start"]).sum() / 1e3
    )


def check_path(launch):
    trace, chip, path, rows = launch.trace, launch.chip, launch.analysis.path, launch.trace.rows
    assert path["start"][0] == 0
    assert (path["start"][1:] == path["end"][:-1]).all()
    assert (path["end"] >= path["start"]).all()
    assert np.ceil(path["end"][-1]) == launch.cycles
    assert close(sum(share.cycles for share in launch.analysis.shares), path["end"][-1])
    stalls = scalar_stalls(rows.tolist())
    for at, (run, _, cause, row, start, end) in enumerate(path.tolist()):
        assert (cause == Cause.LAUNCH) == (at == 0)
        if cause == Cause.LAUNCH:
            assert close(end, chip.cycles(chip.launch_ns + trace.runs[run].block * chip.dispatch_ns))
        elif cause == Cause.WORK:
            assert rows["kind"][row] == Kind.WORK
            assert rows["start"][row] <= start < end <= rows["end"][row]
        elif cause == Cause.SCALAR:
            assert not overlaps(stalls.get(run), start, end)
        else:
            takes = {Cause.FLAG: chip.flag_cycles, Cause.CROSS_CORE: chip.cross_core_cycles}
            assert close(end - start, takes.get(cause, 0))
    return set(path["cause"].tolist())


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
