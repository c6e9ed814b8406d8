import bisect
import dataclasses
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import npuemu
from npuemu.ops import rms_norm

CHIP = "Ascend910B1"
CASES = [
    ((1,), {}),
    ((3, 5, 7), {}),
    ((100, 64), {"cores": 3, "rows": 8}),
    ((1000, 3), {"cores": 1}),
    ((37, 1001), {"cores": 2, "buffers": 1}),
    ((40, 130), {"cores": 1, "rows": 2, "buffers": 8}),
    ((2, 4099), {}),
    ((3, 50_001), {"cores": 2}),
    ((1, 9000), {"buffers": 8}),
]


def checked(x, gamma, *epsilon, **knobs):
    with npuemu.Device(CHIP, check="strict") as device:
        y = rms_norm.run(x, gamma, *epsilon, **knobs)
    (launch,) = device.launches
    assert not launch.findings
    return y, launch


def operands(shape, dtype):
    """Rows from those that epsilon dominates to those whose squares float16 cannot hold."""
    rng = np.random.default_rng(shape[-1])
    x = rng.normal(size=shape) * 10 ** rng.uniform(-4, 3.5, (*shape[:-1], 1))
    return x.astype(dtype), rng.normal(size=shape[-1]).astype(dtype)


def assert_rms_norm(y, x, gamma, knobs, epsilon=1e-6):
    """The root halves the mean's error: 20 float32 roundings with a tree, and in a long row one more for each piece
    and for each repeat of a piece. Three roundings follow.
    """
    plan, info = rms_norm.tiling(shape=x.shape, dtype=x.dtype, chip=CHIP, **knobs), np.finfo(x.dtype)
    with np.errstate(invalid="ignore"):
        exact = gamma.astype(float) * x / np.sqrt(np.mean(x.astype(float) ** 2, -1, keepdims=True) + epsilon)
    roundings = (20 + (plan.passes > 1) * (plan.width / plan.columns + plan.columns / 64)) / 2 + 3
    assert (y.shape, y.dtype) == (x.shape, x.dtype)
    tolerance = {"rtol": roundings * 2.0**-24 + float(info.eps) / 2, "atol": float(info.smallest_subnormal)}
    np.testing.assert_allclose(y.astype(float), exact, **tolerance)
    np.testing.assert_allclose(rms_norm.reference(x, gamma, epsilon).astype(float), exact, **tolerance)


@pytest.mark.parametrize("dtype", rms_norm.DTYPES)
@pytest.mark.parametrize(("shape", "knobs"), CASES)
def test_matches_float64(shape, knobs, dtype):
    x, gamma = operands(shape, dtype)
    y, launch = checked(x, gamma, **knobs)
    assert_rms_norm(y, x, gamma, knobs)
    with npuemu.Device(CHIP, timing_only=True) as device:
        rms_norm.run(x, gamma, **knobs)
    assert device.launches[0].cycles == launch.cycles


@pytest.mark.parametrize("dtype", rms_norm.DTYPES)
@pytest.mark.parametrize("width", [5, 30_001])
@pytest.mark.parametrize("epsilon", [0, 1e-9])
def test_extreme_rows_and_an_epsilon_that_float16_lacks(epsilon, width, dtype):
    x, gamma = np.zeros((5, width), dtype), np.full(width, -2, dtype)
    x[1], x[2], x[3, -1], x[4, -1] = 1e-5, 65504, np.inf, np.nan
    assert_rms_norm(checked(x, gamma, epsilon)[0], x, gamma, {}, epsilon)


@pytest.mark.parametrize("dtype", rms_norm.DTYPES)
@pytest.mark.parametrize("buffers", [1, 8])
def test_the_largest_tiles_fit(buffers, dtype):
    def passes(width):
        return rms_norm.tiling(shape=(1, width), dtype=dtype, chip=CHIP, buffers=buffers).passes

    widest = bisect.bisect(range(1, 10**5), 1, key=passes)
    with pytest.raises(npuemu.UsageError, match="bytes of UB") as refusal:
        rms_norm.tiling(shape=(9999, 1), dtype=dtype, chip=CHIP, buffers=buffers, rows=9999)
    most = int(re.search(r"at most (\d+)", str(refusal.value))[1])
    for shape, rows in (((1, widest), 1), ((1, widest + 1), 1), ((most + 1, 1), most)):
        (x, gamma), knobs = operands(shape, dtype), {"buffers": buffers, "rows": rows}
        assert_rms_norm(checked(x, gamma, cores=1, **knobs)[0], x, gamma, knobs)


@given(st.integers(1, 5000), st.integers(1, 10**5), st.sampled_from(rms_norm.DTYPES), st.integers(1, 48))
def test_a_tiling_gives_every_core_work_and_covers_the_array(height, width, dtype, cores):
    plan = rms_norm.tiling(shape=(height, width), dtype=dtype, chip=CHIP, cores=cores)
    assert plan.cores <= cores
    assert (plan.cores - 1) * plan.per_core < height <= plan.cores * plan.per_core
    assert (plan.passes == 1) == (plan.columns >= width)
    with pytest.raises(dataclasses.FrozenInstanceError):
        plan.rows = 1


def test_double_buffering_and_more_cores_save_time():
    x = np.ones((64, 1024), np.float32)
    single, double, wide = (checked(x, x[0], rows=4, buffers=b, cores=c)[1].cycles for b, c in ((1, 1), (2, 1), (2, 4)))
    assert single > double > wide


@pytest.mark.parametrize("shape", [(0,), (0, 5), (5, 0)])
def test_an_empty_array_stays_empty(shape):
    x, gamma = np.empty(shape, np.float32), np.ones(shape[-1], np.float32)
    assert checked(x, gamma)[0].shape == rms_norm.reference(x, gamma).shape == shape


ROW = np.ones(4, np.float32)


@pytest.mark.parametrize(
    ("arguments", "knobs", "message"),
    [
        ((np.ones(4), np.ones(4)), {}, "float64"),
        ((np.ones((), np.float32), ROW), {}, "at least one axis"),
        ((ROW, ROW.astype(np.float16)), {}, "`gamma` is float16"),
        ((ROW, ROW[:3]), {}, r"`gamma` has shape \(3,\), and must have \(4,\)"),
        *(((ROW, ROW, epsilon), {}, "`epsilon`") for epsilon in (-1e-6, np.nan, 1e39, "1e-6", None)),
        ((ROW, ROW), {"rows": 0}, "`rows`"),
        ((ROW, ROW), {"buffers": 9}, "`buffers`"),
        ((ROW, ROW), {"cores": 999}, "`cores`"),
    ],
)
def test_bad_input_is_refused(arguments, knobs, message):
    with pytest.raises(npuemu.UsageError, match=message):
        rms_norm.run(*arguments, **knobs)
