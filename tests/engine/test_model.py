"""The timing model behaves as the hardware does."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kernels import E, operands, queue_add, sync, tensor, timed_add, ub

import npuemu
from npuemu import asc
from npuemu.isa.hardware import Pipe
from npuemu.isa.instruction import Kind


def work(launch, pipe):
    rows = launch.trace.rows
    return rows[(rows["pipe"] == pipe) & (rows["kind"] == Kind.WORK)]


def overlap(launch, first, second):
    a, b = work(launch, first), work(launch, second)
    both = np.minimum.outer(a["end"], b["end"]) - np.maximum.outer(a["start"], b["start"])
    return both.clip(0).sum()


def test_double_buffering_overlaps_copy_and_compute():
    single, double = (timed_add(1 << 17, buffers=buffers) for buffers in (1, 2))
    assert overlap(single, Pipe.MTE2, Pipe.V) == 0
    assert overlap(double, Pipe.MTE2, Pipe.V) > 0.9 * np.sum(
        work(double, Pipe.V)["end"] - work(double, Pipe.V)["start"]
    )
    assert double.cycles < 0.7 * single.cycles


def test_tiny_tiles_are_slower():
    times = [timed_add(1 << 14, tile=tile).cycles for tile in (32, 256, 2048)]
    assert times[0] > 3 * times[1] > 6 * times[2]


def test_more_cores_help_until_memory_saturates():
    length = 48 << 18
    launches = {cores: timed_add(length, cores, tile=8192) for cores in (1, 8, 24, 48)}
    assert launches[1].cycles / launches[8].cycles == pytest.approx(771 / 129, rel=0.1)  # measured GB/s from HBM
    assert launches[8].cycles / launches[24].cycles == pytest.approx(1385 / 771, rel=0.1)
    assert launches[24].cycles / launches[48].cycles == pytest.approx(1533 / 1385, rel=0.1)
    assert 2 * length * 4 / launches[48].duration_us / 1000 == pytest.approx(1500, rel=0.1)  # measured GB/s of HBM


def test_more_blocks_than_cores_run_in_rounds():
    x, y, z = operands(10 * 512)
    with npuemu.Device(npuemu.load_chip("Ascend910B1", vector_cores=4)):
        launch = queue_add[10](x, y, z, 512, 256, 2)
    np.testing.assert_array_equal(z, x + y)
    runs = {run.block: run for run in launch.trace.runs}
    assert [runs[block].core for block in range(10)] == [0, 1, 2, 3, 0, 1, 2, 3, 0, 1]
    assert all(runs[block].start >= runs[block - 4].end for block in range(4, 10))


@asc.jit
def doubling(x, z, dropped: asc.ConstExpr):
    a, b = ub(0, 8192), ub(32768, 8192)
    for i in range(4):
        asc.data_copy(a, tensor(x)[i * 8192 :], 8192)
        if dropped != E.MTE2_V:
            sync(E.MTE2_V)
        asc.muls(b, a, 2.0, 8192)
        if dropped != E.V_MTE3:
            sync(E.V_MTE3)
        asc.data_copy(tensor(z)[i * 8192 :], b, 8192)
        if dropped != E.MTE3_MTE2:
            sync(E.MTE3_MTE2)


@pytest.mark.parametrize("dropped", [None, E.MTE2_V, E.V_MTE3, E.MTE3_MTE2])
def test_a_removed_flag_corrupts_the_output(dropped):
    x, _, z = operands(4 * 8192)
    with npuemu.Device(check="off", l2="keep"):
        for _ in range(2):  # the second launch finds x in L2, so its loads overtake the stores
            doubling[1](x, z, dropped)
    assert np.array_equal(z, 2 * x) == (dropped is None)


@given(st.integers(1, 60), st.sampled_from([8, 64, 1024]), st.integers(1, 4), st.integers(1, 3))
def test_runs_are_identical_and_timing_only_takes_the_same_cycles(blocks, tile, tiles, buffers):
    launches = []
    for timing_only, check in ((False, "default"), (False, "default"), (True, "default"), (True, "off")):
        x, y, z = operands(blocks * tile * tiles)
        with npuemu.Device(timing_only=timing_only, check=check):
            launches.append(queue_add[blocks](x, y, z, tile * tiles, tile, buffers))
        np.testing.assert_array_equal(z, 0 if timing_only else x + y)
    assert len({(launch.cycles, launch.trace.rows.tobytes()) for launch in launches}) == 1


def test_a_kept_l2_makes_the_second_launch_faster():
    x, y, z = operands(1 << 16)
    times = {}
    for l2 in ("cold", "keep"):
        with npuemu.Device(l2=l2, timing_only=True):
            times[l2] = [queue_add[1](x, y, z, 1 << 16, 4096, 2).cycles for _ in range(2)]
    assert times["cold"][0] == times["cold"][1] == times["keep"][0] > 1.3 * times["keep"][1]


def test_data_larger_than_l2_is_never_warm():
    x, y, z = operands(1 << 19)
    with npuemu.Device(npuemu.load_chip("Ascend910B1", l2_mib=1), l2="keep", timing_only=True):
        first, second = (queue_add[1](x, y, z, 1 << 19, 8192, 2).cycles for _ in range(2))
    assert second >= first


def test_start_up_is_latency_and_not_occupancy():
    @asc.jit
    def loads(x, wait: asc.ConstExpr[bool]):
        for i in range(100):
            asc.data_copy(ub(i * 1024, 256), tensor(x), 256)
            if wait:
                asc.pipe_barrier(asc.PipeID.PIPE_MTE2)

    x = np.zeros(256, np.float32)
    with npuemu.Device("Ascend910B2", l2="keep"):
        loads[1](x, False)  # both figures were measured on data in L2
        back_to_back, one_by_one = (
            np.diff(work(loads[1](x, wait), Pipe.MTE2)["start"])[1:] / 1.8 for wait in (False, True)
        )
    assert back_to_back.mean() == pytest.approx(5.0, rel=0.1)  # measured ns a copy
    assert one_by_one.mean() == pytest.approx(120, rel=0.1)  # measured ns for a lone copy of 1 KiB


def test_a_full_queue_stalls_the_scalar_unit():
    @asc.jit
    def fills():
        for _ in range(20):
            asc.duplicate(ub(0, 8192), 1.0, 8192)

    with npuemu.Device(npuemu.load_chip("Ascend910B1", **{"queue_depth.v": 4}), check="off"):
        rows = fills[1](auto_sync=False).trace.rows
    assert not rows["stalled"][:5].any()
    assert rows["stalled"][5:].all()
    np.testing.assert_array_equal(rows["issued"][5:], rows["start"][1:-4])


def test_pipe_times_follow_the_profiler():
    launch = timed_add(1 << 15, buffers=1)
    (run,) = launch.trace.runs
    vector = work(launch, Pipe.V)
    busy = np.sum(vector["end"] - vector["start"])
    assert launch.pipes["aiv_vec"] == pytest.approx((busy / 1850, busy / (run.end - run.start)))
    assert launch.pipes["aic_mac"] == (0, 0)
    assert launch.duration_us - (run.end - run.start) / 1850 == pytest.approx(0.5, abs=0.04)  # measured overhead
    loads = work(launch, Pipe.MTE2)
    assert launch.pipes["aiv_mte2"].time_us < np.sum(loads["end"] - loads["start"]) / 1850  # overlaps count once
