import dataclasses
import hashlib
import json
import math
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import npuemu
from npuemu.ops import resize_bilinear

CASES = json.loads((Path(__file__).parent / "cases" / "resize_bilinear.json").read_text())["cases"]
FOUR_KERNELS = pytest.mark.parametrize(
    ("key", "dtype", "channels"), [(1, "uint8", 3), (2, "float32", 3), (3, "uint8", 4), (4, "float32", 4)]
)


def noise(shape, dtype, seed=0):
    rng = np.random.default_rng(seed)
    return rng.integers(0, 256, shape, np.uint8) if dtype == "uint8" else rng.uniform(-1, 1, shape).astype(np.float32)


def resized(x, output_size, timing_only=False, **knobs):
    """The output and the launch, which must have no findings under strict checks."""
    with npuemu.Device(timing_only=timing_only, check="strict") as device:
        y = resize_bilinear.run(x, output_size, **knobs)
    (launch,) = device.launches
    assert launch.findings == []
    return y, launch


def source_rows_used(launch):
    """Each takes two gathers."""
    return np.count_nonzero(launch.trace.rows["name"] == launch.trace.names.index("gather")) / 2


def assert_same_bits(actual, expected):
    assert actual.dtype == expected.dtype
    np.testing.assert_array_equal(actual.view(np.uint8), expected.view(np.uint8))


def assert_near_opencv(x, y):
    expected = cv2.resize(x, (y.shape[1], y.shape[0]), interpolation=cv2.INTER_LINEAR).reshape(y.shape)
    relative = 1e-4 if max(*x.shape[:2], *y.shape[:2]) <= 256 else 1e-3  # positions are float32
    tolerance = 1 if x.dtype == np.uint8 else relative * np.abs(x).max()
    assert np.abs(y.astype(np.float64) - expected).max() <= tolerance


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_gives_the_outputs_of_upstreams_code(case):
    shape, size, expected = case["input"]["shape"], case["input"]["output_size"], case["expected"]
    i = np.arange(math.prod(shape))
    x = ((167 * i + 13 * (i // 251) + 7) % 256).astype(case["input"]["dtype"]).reshape(shape)
    for y in resized(x, size)[0], resize_bilinear.reference(x, size):
        assert y.ravel()[: len(expected["first_values"])].tolist() == expected["first_values"]
        assert hashlib.sha256(y.tobytes()).hexdigest() == expected["output_sha256"]


def test_the_fast_path_truncates():
    y, _ = resized(np.array([[0, 100, 255], [50, 150, 201]], np.uint8), (3, 5))
    assert y.tolist() == [[0, 39, 100, 192, 255], [25, 64, 125, 186, 228], [50, 89, 150, 180, 201]]


def test_the_general_path_rounds_halves_up():
    x = np.array([[0, 1, 1, 2, 2, 3, 254, 255]], np.uint8)
    assert resized(x, (1, 4))[0].tolist() == resize_bilinear.reference(x, (1, 4)).tolist() == [[1, 2, 3, 255]]


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("seed", range(15))
def test_agrees_with_opencv(seed, dtype):
    rng = np.random.default_rng(seed)
    in_h, in_w, out_h, out_w = (round(limit ** rng.random()) for limit in (256, 2048, 64, 2048))
    x = noise((in_h, in_w, 1 + seed % 5), dtype, seed)
    assert_near_opencv(x, resized(x, (out_h, out_w), cores=4)[0])


@settings(max_examples=60)
@given(
    shape=st.tuples(st.integers(1, 2), st.integers(1, 20), st.integers(1, 70), st.integers(1, 5)),
    size=st.tuples(st.integers(1, 9), st.integers(1, 50)),
    dtype=st.sampled_from(["uint8", "float32"]),
    tile_h=st.none() | st.integers(1, 12),
    tile_w=st.none() | st.integers(7, 60),
    cores=st.none() | st.integers(1, 7),
    buffers=st.integers(1, 7),
    row_cache=st.booleans(),
)
def test_no_knob_changes_a_bit(shape, size, dtype, **knobs):
    x = noise(shape, dtype)
    assert_same_bits(resized(x, size, **knobs)[0], resize_bilinear.reference(x, size))


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize(
    ("shape", "size", "knobs"),
    [
        ((1, 1, 1), (1, 1), {}),
        ((1, 1, 3), (4, 5), {}),
        ((9, 1, 2), (3, 4), {}),
        ((7, 9, 3), (1, 1), {}),
        ((2, 30000, 3), (2, 20001), {}),
        ((2, 200000, 3), (2, 3), {}),
        ((2, 2, 1), (2, 50000), {}),
        ((50000, 2, 1), (3, 2), {}),
        ((3, 4, 2000), (2, 3), {}),
        ((3, 5, 1), (4, 7), {"tile_w": 1, "tile_h": 3, "cores": 2, "buffers": 7}),
    ],
)
def test_extreme_shapes(shape, size, knobs, dtype):
    x = noise(shape, dtype)
    assert_same_bits(resized(x, size, **knobs)[0], resize_bilinear.reference(x, size))


def test_a_batch_is_its_images_and_a_grey_image_is_one_channel():
    x = noise((3, 9, 14, 1), "uint8")
    batch, _ = resized(x, (5, 17), cores=2)
    assert batch.shape == (3, 5, 17, 1)
    for image, expected in zip(x, batch, strict=True):
        grey, _ = resized(image[:, :, 0], (5, 17))
        assert_same_bits(grey, expected[:, :, 0])
        assert_near_opencv(image[:, :, 0], grey)


@pytest.mark.parametrize("channels", [1, 4])
def test_a_tap_of_weight_zero_spreads_an_infinity(channels):
    x = np.zeros((2, 4, channels), np.float32)
    x[:, 1] = np.inf
    for y in resized(x, (2, 4))[0], resize_bilinear.reference(x, (2, 4)):
        assert np.isnan(y[:, :2]).all()
        assert (y[:, 2:] == 0).all()


def test_a_side_of_one_reads_nothing_of_the_next_image():
    x = np.full((3, 1, 1, 2), np.nan, np.float32)
    x[1] = 5
    assert (resized(x, (3, 4))[0][1] == 5).all()


@FOUR_KERNELS
def test_timing_only_needs_no_values_and_takes_the_same_cycles(key, dtype, channels):
    x, knobs = noise((21, 50, channels), dtype), {"tile_w": 40, "cores": 3}
    assert resize_bilinear.tiling(shape=x.shape, output_size=(17, 90), dtype=dtype, **knobs).tiling_key == key
    y, timed = resized(x, (17, 90), timing_only=True, **knobs)
    assert timed.cycles == resized(x, (17, 90), **knobs)[1].cycles
    assert not y.any()


@FOUR_KERNELS
def test_the_row_cache_saves_time_in_enlarging_and_changes_no_value(key, dtype, channels):
    x = noise((6, 100, channels), dtype)
    (y, cached), (same, uncached) = (resized(x, (24, 200), cores=1, row_cache=on) for on in (True, False))
    assert_same_bits(y, same)
    assert cached.cycles < uncached.cycles
    assert (source_rows_used(cached), source_rows_used(uncached)) == (6, 2 * 24)


def test_the_row_cache_saves_no_instruction_in_shrinking_by_two():
    x = noise((24, 100, 3), "uint8")
    cached, uncached = (resized(x, (12, 50), cores=1, row_cache=on)[1] for on in (True, False))
    assert cached.instructions == uncached.instructions


def test_a_second_buffer_hides_loads():
    x = noise((32, 2000, 3), "float32")
    single, double = (resized(x, (16, 500), timing_only=True, cores=1, buffers=n)[1] for n in (1, 2))
    assert double.cycles < single.cycles


@FOUR_KERNELS
def test_the_tiling_budgets_exactly_what_the_kernel_reserves(key, dtype, channels):
    x = noise((2, 75, channels), dtype)
    plan = resize_bilinear.tiling(shape=x.shape, output_size=(2, 50), dtype=dtype, tile_w=23, buffers=3)
    _, launch = resized(x, (2, 50), tile_w=23, buffers=3)
    assert max(buffer.end for buffer in launch.trace.buffers) == plan.ub_bytes
    assert launch.block_dim == plan.block_dim == 6


def test_the_default_tiling():
    plan = resize_bilinear.tiling(shape=(1080, 1920, 3), output_size=(2160, 3840), dtype="UINT8", chip="ascend910b4")
    # Rows of 3840 and 1920 pixels do not fit. 960 pixels blend 482; 40 cores share 4 column tiles.
    assert (plan.tile_w, plan.span, plan.tile_h, plan.items, plan.block_dim) == (960, 482 * 3, 216, 40, 40)
    assert plan.ub_bytes == 8 * 1472 + 34 * 2880
    with pytest.raises(dataclasses.FrozenInstanceError):
        plan.tile_h = 1
    with npuemu.Device("Ascend910B4"):
        assert resize_bilinear.tiling(shape=(1080, 1920, 3), output_size=(2160, 3840), dtype=np.uint8) == plan


IMAGE = np.zeros((4, 6, 3), np.uint8)


@pytest.mark.parametrize(
    ("x", "size", "knobs", "message"),
    [
        ([[1, 2]], (2, 2), {}, "`x` must be a NumPy array"),
        (IMAGE.astype(np.float64), (2, 2), {}, "float64; convert it to uint8 or float32"),
        (IMAGE[:, ::2], (2, 2), {}, "not contiguous"),
        (IMAGE.ravel(), (2, 2), {}, r"`x.shape` must be \(height, width\)"),
        (IMAGE[None, None], (2, 2), {}, r"not \(1, 1, 4, 6, 3\)"),
        (IMAGE[:0], (2, 2), {}, r"`x.shape\[0\]` must be a whole number of at least 1, not 0"),
        (IMAGE, 8, {}, r"`output_size` must be \(height, width\), not 8"),
        (IMAGE, "22", {}, "`output_size` must be"),
        (IMAGE, (2, 2, 3), {}, "`output_size` must be"),
        (IMAGE, (2, 0), {}, r"`output_size\[1\]` must be a whole number"),
        (IMAGE, (2.5, 2), {}, r"`output_size\[0\]` must be a whole number"),
        (IMAGE, (2, 10**12), {}, "neither may exceed 8388608"),
        (IMAGE, (10**5, 10**5), {}, "output has 30000000000 elements"),
        (np.zeros((2, 2, 5000), np.uint8), (2, 2), {}, "one output column of 5000 channels needs"),
        (IMAGE, (2, 4000), {"tile_w": 4000}, r"tile_w=4000 with buffers=2 needs \d+ bytes of UB.*tile_w=1000 fits"),
        (IMAGE, (2, 2), {"tile_w": 0}, "`tile_w` must be a whole number"),
        (IMAGE, (2, 2), {"tile_h": -1}, "`tile_h` must be a whole number"),
        (IMAGE, (2, 2), {"cores": 0}, "`cores` must be a whole number"),
        (IMAGE, (2, 2), {"cores": 49}, "`cores` is 49, and can be at most 48"),
        (IMAGE, (2, 2), {"buffers": 0}, "`buffers` must be a whole number"),
        (IMAGE, (2, 2), {"buffers": 8}, "`buffers` is 8, and can be at most 7"),
        (IMAGE, (2, 2), {"row_cache": "off"}, "`row_cache` must be True or False"),
    ],
)
def test_run_refuses_before_launching(x, size, knobs, message):
    with npuemu.Device() as device, pytest.raises(npuemu.UsageError, match=message):
        resize_bilinear.run(x, size, **knobs)
    assert device.launches == []


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"dtype": "int16"}, "`dtype` must be uint8 or float32"),
        ({"chip": "Ascend1"}, "Ascend1"),
        ({"shape": None}, "`shape` must be"),
        ({"shape": (2**23 + 1, 2)}, "the input has 8388609 rows"),
        ({"shape": (4096, 1024, 1024, 3)}, "the input has 12884901888 elements"),
    ],
)
def test_tiling_refuses(wrong, message):
    with pytest.raises(npuemu.UsageError, match=message):
        resize_bilinear.tiling(**{"shape": (4, 6, 3), "output_size": (2, 2), "dtype": "uint8"} | wrong)


def test_the_reference_refuses_what_run_does():
    with pytest.raises(npuemu.UsageError, match="int32"):
        resize_bilinear.reference(IMAGE.astype(np.int32), (2, 2))
    with pytest.raises(npuemu.UsageError, match="output_size"):
        resize_bilinear.reference(IMAGE, (0, 2))
