"""A Matmul is real instructions, so its tiling decides its time."""

import numpy as np
import pytest
from matmul_kernels import all_at_once, both_modes, launch, matrices, product, tiling_for

SIZE = 256, 256, 512
SINGLE = {"depth_a1": 1, "depth_b1": 1, "db_l0a": 1, "db_l0b": 1, "db_l0c": 1}
DOUBLE = {"depth_a1": 2, "depth_b1": 2, "db_l0a": 2, "db_l0b": 2, "db_l0c": 1}


def timed(base=(128, 128, 64), size=SIZE, **fields):
    tiling = tiling_for(*size, base, **fields)
    return launch(all_at_once, tiling, matrices(*size), cube_only=True, device={"timing_only": True})


def cycles(*args, **fields):
    return timed(*args, **fields).cycles


def test_each_double_buffer_saves_time():
    assert cycles(**DOUBLE) < cycles(**DOUBLE | {"depth_a1": 1}) < cycles(**DOUBLE | {"depth_a1": 1, "depth_b1": 1})
    fed = DOUBLE | {"step_k_a": 4, "step_k_b": 4, "depth_a1": 8, "depth_b1": 8}
    for name in ("db_l0a", "db_l0b"):
        assert cycles(**fed) < cycles(**fed | {name: 1})
    assert cycles(**fed | {"db_l0c": 2}) < cycles(**fed)


def test_longer_steps_along_k_save_time():
    assert cycles(**DOUBLE | {"step_k_a": 4, "depth_a1": 8}) < cycles(**DOUBLE | {"depth_a1": 8})


def test_larger_base_tiles_save_time():
    assert cycles((128, 256, 64), **SINGLE) < cycles((128, 128, 64), **SINGLE) < cycles((64, 64, 64), **SINGLE)


def test_fields_left_at_zero_are_double_buffered():
    assert cycles() == cycles(**DOUBLE | {"db_l0c": 2})


def test_no_tiling_beats_the_cube():
    m, n, k = size = 512, 512, 2048
    ideal = m * n * k / 16**3
    assert ideal < cycles((128, 256, 64), size, step_k_a=4, step_k_b=4) < 1.5 * ideal


@pytest.mark.parametrize(
    ("fields", "a_copies", "b_copies"),
    [
        ({}, 32, 32),
        ({"depth_b1": 8}, 32, 16),
        ({"depth_a1": 8}, 32, 32),
        ({"depth_a1": 8, "iterate_order": 1}, 16, 32),
        ({"step_k_a": 4, "depth_a1": 4}, 8, 32),
        ({"step_m": 2, "step_k_a": 8, "depth_a1": 16}, 1, 32),
        ({"step_n": 2, "step_k_b": 8, "depth_b1": 16}, 32, 1),
    ],
)
def test_l1_keeps_what_fits(fields, a_copies, b_copies):
    """Four tiles take eight steps along K each."""
    trace = timed(**DOUBLE | fields).trace
    names = [trace.names[number] for number in trace.rows["name"]]
    assert names.count("data_copy") == a_copies + b_copies
    assert (names.count("mmad"), names.count("fixpipe")) == (32, 4)


@both_modes
def test_timing_only_takes_the_same_cycles(cube_only):
    arrays, tiling = matrices(70, 90, 110), tiling_for(70, 90, 110)
    dry = launch(all_at_once, tiling, arrays, cube_only=cube_only, device={"timing_only": True})
    assert (arrays["c"] == 77).all()
    assert launch(all_at_once, tiling, arrays, cube_only=cube_only).cycles == dry.cycles
    np.testing.assert_array_equal(arrays["c"], product(arrays["a"], arrays["b"]))
