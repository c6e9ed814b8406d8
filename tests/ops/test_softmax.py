import bisect
import dataclasses
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import npuemu
from npuemu.ops import softmax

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


def checked(x, **knobs):
    with npuemu.Device(CHIP, check="strict") as device:
        y = softmax.run(x, **knobs)
    (launch,) = device.launches
    assert not launch.findings
    return y, launch


def assert_softmax(y, x, knobs):
    """Subtracting costs |x - max| float32 roundings, in an element and in the sum. A tree, exp and the division cost
    16 more, and a long row's sum one for each piece and for each repeat of a piece.
    """
    plan, info = softmax.tiling(shape=x.shape, dtype=x.dtype, chip=CHIP, **knobs), np.finfo(x.dtype)
    with np.errstate(invalid="ignore"):
        below = x.astype(float) - x.max(-1, keepdims=True)
    exact = np.exp(below) / np.exp(below).sum(-1, keepdims=True)
    roundings = (
        16 + 2 * -below[below > -104].min() + (plan.passes > 1) * (plan.width / plan.columns + plan.columns / 64)
    )
    assert (y.shape, y.dtype) == (x.shape, x.dtype)
    tolerance = {"rtol": roundings * 2.0**-24 + float(info.eps) / 2, "atol": float(info.smallest_subnormal)}
    np.testing.assert_allclose(y.astype(float), exact, **tolerance)
    np.testing.assert_allclose(softmax.reference(x).astype(float), exact, **tolerance)


@pytest.mark.parametrize("dtype", softmax.DTYPES)
@pytest.mark.parametrize(("shape", "knobs"), CASES)
def test_matches_float64(shape, knobs, dtype):
    x = np.random.default_rng(shape[-1]).normal(-20, 3, shape).astype(dtype)
    y, launch = checked(x, **knobs)
    assert_softmax(y, x, knobs)
    with npuemu.Device(CHIP, timing_only=True) as device:
        softmax.run(x, **knobs)
    assert device.launches[0].cycles == launch.cycles


@pytest.mark.parametrize("dtype", softmax.DTYPES)
@pytest.mark.parametrize("width", [5, 30_001])
def test_extreme_rows(width, dtype):
    x = np.zeros((6, width), dtype)
    x[0, :-2] = x[1] = -np.inf  # a mask that covers whole pieces, and one that covers the row
    x[2, -1], x[3, -1] = np.inf, np.nan
    x[4], x[5] = np.finfo(dtype).max, np.finfo(dtype).min
    x[4, 0] = np.finfo(dtype).min
    assert_softmax(checked(x)[0], x, {})


@pytest.mark.parametrize("dtype", softmax.DTYPES)
@pytest.mark.parametrize("buffers", [1, 8])
def test_the_largest_tiles_fit(buffers, dtype):
    def passes(width):
        return softmax.tiling(shape=(1, width), dtype=dtype, chip=CHIP, buffers=buffers).passes

    widest = bisect.bisect(range(1, 10**5), 1, key=passes)
    with pytest.raises(npuemu.UsageError, match="bytes of UB") as refusal:
        softmax.tiling(shape=(9999, 1), dtype=dtype, chip=CHIP, buffers=buffers, rows=9999)
    most = int(re.search(r"at most (\d+)", str(refusal.value))[1])
    for shape, rows in (((1, widest), 1), ((1, widest + 1), 1), ((most + 1, 1), most)):
        x, knobs = np.random.default_rng(0).normal(size=shape).astype(dtype), {"buffers": buffers, "rows": rows}
        assert_softmax(checked(x, cores=1, **knobs)[0], x, knobs)


@given(st.integers(1, 5000), st.integers(1, 10**5), st.sampled_from(softmax.DTYPES), st.integers(1, 48))
def test_a_tiling_gives_every_core_work_and_covers_the_array(height, width, dtype, cores):
    plan = softmax.tiling(shape=(height, width), dtype=dtype, chip=CHIP, cores=cores)
    assert plan.cores <= cores
    assert (plan.cores - 1) * plan.per_core < height <= plan.cores * plan.per_core
    assert (plan.passes == 1) == (plan.columns >= width)
    with pytest.raises(dataclasses.FrozenInstanceError):
        plan.rows = 1


def test_double_buffering_and_more_cores_save_time():
    x = np.ones((64, 1024), np.float32)
    single, double, wide = (checked(x, rows=4, buffers=b, cores=c)[1].cycles for b, c in ((1, 1), (2, 1), (2, 4)))
    assert single > double > wide


@pytest.mark.parametrize("shape", [(0,), (0, 5), (5, 0)])
def test_an_empty_array_stays_empty(shape):
    x = np.empty(shape, np.float32)
    assert checked(x)[0].shape == softmax.reference(x).shape == shape


@pytest.mark.parametrize(
    ("x", "knobs", "message"),
    [
        (np.ones(4), {}, "float64"),
        (np.ones((), np.float32), {}, "at least one axis"),
        (np.ones((4, 4), np.float32).T, {}, "not contiguous"),
        (np.ones(4, np.float32), {"rows": 0}, "`rows`"),
        (np.ones((2, 50_000), np.float32), {"rows": 2}, "`rows` is 2, and can be at most 1"),
        (np.ones(4, np.float32), {"buffers": 9}, "`buffers`"),
        (np.ones(4, np.float32), {"cores": 999}, "`cores`"),
    ],
)
def test_bad_input_is_refused(x, knobs, message):
    with pytest.raises(npuemu.UsageError, match=message):
        softmax.run(x, **knobs)


def test_an_array_beyond_int32_is_refused():
    with pytest.raises(npuemu.UsageError, match="int32"):
        softmax.tiling(shape=(2**16, 2**15), dtype="float16", chip=CHIP)
