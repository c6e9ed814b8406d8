"""The analysis's summaries, against figures worked out from the kernel's own arguments."""

import numpy as np
import pytest
from sample_launches import double, doubling

import npuemu
from npuemu import asc, ops
from npuemu.isa.hardware import Pipe
from npuemu.trace.results import Cause

BLOCKS, TILES, TILE = 3, 4, 2048
NBYTES = BLOCKS * TILES * TILE * 4


@pytest.fixture(scope="module")
def launch():
    return doubling(BLOCKS, TILES, TILE, buffers=1)


def test_a_wait_names_its_queue_and_the_line_that_it_waited_for(launch):
    sites = launch.trace.sites
    flags = [wait for wait in launch.analysis.waits if wait.cause is Cause.FLAG and wait.queue]
    found = {(wait.pipe, wait.queue, sites[wait.awaited].text().partition(",")[0]) for wait in flags}
    assert found >= {
        (Pipe.V, "inputs", "asc.data_copy(loaded"),
        (Pipe.MTE2, "inputs", "asc.add(result"),
        (Pipe.MTE3, "outputs", "asc.add(result"),
    }
    assert all(f"{wait.queue}." in sites[wait.site].text() for wait in flags)


def test_lines_add_up_to_the_pipes(launch):
    lines = launch.analysis.lines
    assert sum(line.instructions for line in lines) == launch.instructions
    for pipe in Pipe:
        assert sum(line.busy.get(pipe, 0) for line in lines) == pytest.approx(
            sum(run.busy.get(pipe, 0) for run in launch.trace.runs)
        )
    load = next(line for line in lines if Pipe.MTE2 in line.busy)
    assert (load.instructions, load.gm_bytes, load.waiting) == (BLOCKS * TILES, NBYTES, 0)


def test_traffic_and_l2_hits_cold_and_warm():
    x = np.ones(NBYTES // 4, np.float32)
    z = np.empty_like(x)
    with npuemu.Device(l2="keep"):
        cold, warm = (double[BLOCKS](x, z, TILES, TILE, 2) for _ in range(2))
    for launch, hits in ((cold, 0), (warm, 1)):
        traffic = launch.analysis.traffic
        assert traffic[:4] == (NBYTES, NBYTES, NBYTES * (1 - hits), hits)
        assert traffic.gm_gbps == pytest.approx(2 * NBYTES / launch.duration_us / 1000, rel=1e-3)


def test_roofs_count_the_operations_of_the_problem(launch):
    assert {roof.name: roof.amount for roof in launch.analysis.roofs}["vector"] == 2 * NBYTES // 4
    m, k, n = 256, 512, 256
    for dtype, along_k in ((np.float32, 4), (np.float16, 16), (np.int8, 32)):
        with npuemu.Device(timing_only=True) as device:
            ops.matmul.run(np.ones((m, k), dtype), np.ones((k, n), dtype), cores=1)
        analysis = device.launches[0].analysis
        assert analysis.roofs[3] == ("cube", 2 * m * k * n, 2 * 16 * 16 * along_k * device.chip.cube_cores)
        assert 0 < analysis.of_roofline < 1


@pytest.mark.parametrize(("dtype", "lanes"), [(np.float32, 64), (np.float16, 128)])
def test_vector_units_that_never_rest_are_near_their_roof_whatever_the_type(dtype, lanes):
    @asc.jit
    def busy(x):
        ub = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, 255 * lanes)
        for _ in range(20):
            asc.duplicate(ub, 1.0, 255 * lanes)

    with npuemu.Device(timing_only=True, check="off") as device:
        analysis = busy[1](np.empty(1, dtype)).analysis
    assert analysis.roofs[2].peak == lanes * device.chip.vector_cores
    assert 0.8 < analysis.roofs[2].floor * device.chip.vector_cores / analysis.busy[0, Pipe.V] <= 1


def test_balance_lists_the_cores_that_ran(launch):
    (balance,) = launch.analysis.balance
    assert (list(balance.cycles), balance.present) == ([0, 1, 2], 48)
    assert 0.9 < balance.evenness <= 1


def test_totals_alone_cannot_be_analysed():
    launch = doubling(trace="totals", advise=True)
    with pytest.raises(npuemu.UsageError, match='trace="full"'):
        _ = launch.analysis
    assert [advice.kind for advice in launch.advice] == ["skipped"]
