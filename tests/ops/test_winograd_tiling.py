import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import npuemu
from npuemu.ops import winograd

X, W = np.ones((1, 3, 8, 8), np.float32), np.ones((4, 3, 5, 5), np.float32)
WIDE = {"x": np.ones((1, 128, 40, 60), np.float32), "w": np.ones((128, 128, 5, 5), np.float32)}


def assert_refused(operator, cause, **arguments):
    with npuemu.Device() as device, pytest.raises(npuemu.UsageError, match=cause):
        operator(**arguments)
    assert not device.launches


@pytest.mark.parametrize("operator", [winograd.run, winograd.direct, winograd.reference])
@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"w": np.ones((4, 3, 3, 3), np.float32)}, "5 x 5 filters"),
        ({"stride": 2}, "stride of 1 only"),
        ({"dilation": (1, 2)}, "dilation of 1 only"),
        ({"groups": 3}, "`groups` is 3"),
        ({"padding": (0, -1)}, "`padding` must be a whole number of at least 0, not -1"),
        ({"padding": (1, 1, 1, 1)}, "`padding` must be one number, or two"),
        ({"x": X[:, :, :4].copy()}, "4 x 8 with padding .* no output"),
        ({"x": X[..., :2].copy(), "padding": (3, 1)}, "8 x 2 with padding .* no output"),
        ({"x": X[:, :2].copy()}, "`x` has 2 channels and `w` has 3"),
        ({"x": X[0]}, "four dimensions"),
        ({"x": X[:0]}, "`N` must be a whole number of at least 1"),
        ({"x": X.astype(np.float64)}, "convert it to float32 or float16"),
        ({"x": X.astype(np.float16)}, "`x` is float16 and `w` is float32"),
        ({"bias": np.ones(3, np.float32)}, "each of the 4 filters"),
        ({"activation": "gelu"}, "'relu' or 'relu6'"),
        ({"padding": 10**5}, "offsets are int32"),
    ],
)
def test_a_wrong_problem_is_refused(operator, changes, cause):
    assert_refused(operator, cause, **{"x": X, "w": W} | changes)


@pytest.mark.parametrize(
    ("operator", "changes", "cause"),
    [
        (winograd.run, {"x": X.astype("f2"), "w": 69 * W.astype("f2")}, "too large for float16.* is 66309"),
        (winograd.run, {"channel_block": 24}, "multiple of 16"),
        (winograd.run, {"channel_block": 128}, "at most 64"),
        (winograd.run, {"tile_block": 0}, "at least 1"),
        (winograd.run, {**WIDE, "tile_block": 28}, "bytes of UB"),
        (winograd.run, {**WIDE, "base_k": 128}, "L0B needs"),
        (winograd.run, {**WIDE, "m_block": 500}, "L1 needs"),
        (winograd.run, {"buffers": 4}, "at most 3"),
        (winograd.run, {"cores": 25}, "no more cube cores"),
        (winograd.run, {"schedule": "fast"}, "'barriers' or 'pipeline'"),
        (winograd.run, {"chunk": 2}, "belongs to the pipeline"),
        (winograd.run, {"padding": 2000}, "transformed input has"),
        (winograd.direct, {**WIDE, "tile_h": 36, "tile_w": 56}, "L0A needs"),
        (winograd.direct, {"base_n": 512}, "bias table"),
    ],
)
def test_what_the_chip_cannot_do_is_refused(operator, changes, cause):
    assert_refused(operator, cause, **{"x": X, "w": W} | changes)


def test_source_transform_refuses_an_image_without_tiles():
    assert_refused(winograd.source_transform, "no output", x=X[:, :, :4].copy())


@pytest.mark.parametrize(
    ("dtype", "size", "key", "longest", "tile_block"), [("float32", 4, 2, 13, 10), ("float16", 2, 1, 13, 10)]
)
def test_sizes_follow_the_buffers(dtype, size, key, longest, tile_block):
    def source_bytes(tiles):
        p, v = 6 * (2 * tiles + 4) * 32, 36 * tiles * 32
        return 2 * size * (p + v) + 4 * p + 4 * (p + v) * (size == 2)

    plan = winograd.tiling(shape=(1, 30, 56, 55), filters=40, padding=2, dtype=dtype, channel_block=32)
    assert source_bytes(longest) <= 192 * 1024 < source_bytes(longest + 1)
    assert (plan.tile_block, plan.source_ub_bytes) == (tile_block, source_bytes(tile_block))
    assert (plan.tiles, plan.m_block, plan.tiling_key) == (28 * 28, 128, key)
    assert plan.workspace_bytes == 36 * 784 * (32 * size + 48 * 4)
    with pytest.raises(dataclasses.FrozenInstanceError):
        plan.tile_block = 1


@settings(max_examples=25)
@given(
    shape=st.tuples(st.integers(1, 2), st.integers(1, 2048), st.integers(1, 90), st.integers(1, 90)),
    filters=st.integers(1, 2048),
    dtype=st.sampled_from(winograd.DTYPES),
    buffers=st.integers(1, 3),
    schedule=st.sampled_from(["barriers", "pipeline"]),
)
def test_every_problem_has_a_default_tiling_that_fits(schedule, **problem):
    chip, plan = npuemu.load_chip("Ascend910B1"), winograd.tiling(**problem, padding=2, schedule=schedule)
    assert plan.ub_bytes <= chip.ub_bytes
    for cube in (plan, winograd.direct_tiling(**problem, padding=2)):
        size = np.dtype(cube.dtype).itemsize
        assert cube.l0_buffers * max(cube.base_m, cube.base_n) * cube.base_k * size <= chip.l0a_bytes
        assert cube.l0c_buffers * cube.base_m * cube.base_n * 4 <= chip.l0c_bytes
        assert cube.buffers * (cube.a1_bytes + cube.b1_bytes) <= chip.l1_bytes
        assert 1 <= cube.cores <= chip.cube_cores
