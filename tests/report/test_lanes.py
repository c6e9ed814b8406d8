import numpy as np
import pytest
import sample_launches as samples
from hypothesis import given
from hypothesis import strategies as st

import npuemu
from npuemu.isa.hardware import Pipe
from npuemu.report.lanes import State, core_lanes


def length(slices):
    return (slices["end"] - slices["start"]).sum()


def assert_lanes_account_for(launch):
    cores = core_lanes(launch.trace)
    for core in cores:
        for pipe, lane in core.lanes.items():
            assert (np.diff(np.column_stack([lane["start"], lane["end"]]).ravel()) >= 0).all()
            busy = sum(run.busy[pipe] for run in core.runs)
            assert length(lane[lane["state"] == State.WORK]) == pytest.approx(busy, abs=0.01)
        assert length(core.lanes[Pipe.S]) == pytest.approx(sum(run.end - run.start for run in core.runs), abs=0.01)
    slices = np.concatenate([lane for core in cores for lane in core.lanes.values()])
    rows = slices["row"][(slices["row"] >= 0) & (slices["state"] != State.STALL)]
    assert sorted(rows) == list(range(launch.instructions))


@given(st.integers(1, 5), st.integers(1, 20), st.sampled_from([8, 256, 4096]), st.integers(1, 3))
def test_slices_never_overlap_and_add_up_to_the_engines_busy_time(blocks, tiles, tile, buffers):
    two_cores = npuemu.load_chip("Ascend910B1", vector_cores=2)
    assert_lanes_account_for(samples.doubling(blocks, tiles, tile, buffers, chip=two_cores))


@pytest.mark.parametrize("sample", [samples.hanging, samples.mixed, samples.signalling, samples.empty])
def test_so_do_those_of_odd_launches(sample):
    assert_lanes_account_for(sample())


def test_a_full_queue_shows_on_the_scalar_lane():
    launch = samples.doubling(blocks=1, tiles=20)
    scalar = core_lanes(launch.trace)[0].lanes[Pipe.S]
    assert length(scalar[scalar["state"] == State.STALL]) == pytest.approx(launch.trace.rows["stalled"].sum())
    assert launch.trace.rows["stalled"].sum() > 0
