"""`adv.softmax` and `adv.rmsnorm` against float64."""

import re

import numpy as np
import pytest
from adv.library_calls import problems, run

import npuemu
from npuemu import asc

FLOATS = ("float16", "float32")
EPS = 2.0**-24
"""The relative error of one float32 rounding."""

# Rows, columns, and the bytes of temp_buffer: whole matrices, groups of rows, and pieces of a row.
CASES = [
    (1, 1, None),
    (3, 7, 1024),
    (8, 64, None),
    (5, 65, None),
    (300, 21, None),
    (19, 200, 8192),
    (2, 4099, None),
    (9, 2100, None),
    (2, 333, 1600),
    (2, 37, 640 + 64),
]


def padded(values, dtype, fill=np.nan, unit=None):
    unit = unit or 32 // np.dtype(dtype).itemsize
    return np.pad(values, [(0, 0), (0, -values.shape[1] % unit)], constant_values=fill).astype(dtype)


def assert_close(got, exact, relative):
    """`relative` is the float32 error, to which storing adds one rounding."""
    info = np.finfo(got.dtype)
    allowed = (relative + float(info.eps) / 2) * np.abs(exact) + float(info.smallest_subnormal)
    np.testing.assert_array_equal(np.isnan(got), np.isnan(exact))
    assert not (np.abs(got - exact) > allowed).any()


def shaped(tensor, stored, original):
    tensor.set_shape_info(asc.ShapeInfo(asc.array(asc.int32, stored), asc.array(asc.int32, original)))
    return tensor


def run_softmax(x, original, stats=None, stored=None, in_place=False, flags=None, **options):
    def call(y, total, peak, x_local, temp_buffer):
        source, tiling = shaped(x_local, stored or x.shape, original), asc.adv.SoftmaxTiling()
        asc.adv.softmax(source if in_place else y, total, peak, source, tiling, temp_buffer, **flags or {})

    stats = np.dtype(stats or x.dtype)
    blocks = np.full((np.prod((stored or x.shape)[:-1]), 32 // stats.itemsize), -5, stats)
    return run(call, np.full_like(x, -5), blocks, blocks, x, **options)


def assert_softmax(y, total, peak, x):
    """Subtracting costs |x - max| roundings, in an element and in the sum. 16 cover exp, the tree and the division."""
    x = x.astype(float)
    top = x.max(-1, keepdims=True)
    with np.errstate(invalid="ignore"):
        powers = np.exp(x - top)
        relative = (16 + 2 * np.nan_to_num(np.minimum(top - x, 104)).max(-1, keepdims=True)) * EPS
    assert_close(y, powers / powers.sum(-1, keepdims=True), relative)
    assert_close(total, np.broadcast_to(powers.sum(-1, keepdims=True), total.shape), relative)
    np.testing.assert_array_equal(peak, np.broadcast_to(top, peak.shape))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("rows", "columns", "temp_bytes"), CASES)
def test_softmax(rows, columns, temp_bytes, dtype):
    x = padded(np.random.default_rng(columns).normal(-9, 3, (rows, columns)), dtype)
    options = {"temp_bytes": temp_bytes, "free": temp_bytes and 0}
    launch, y, total, peak, source = run_softmax(x, (rows, columns), **options)
    assert_softmax(y[:, :columns], total, peak, x[:, :columns])
    assert (y[:, columns:] == -5).all()
    assert source.tobytes() == x.tobytes()
    assert run_softmax(x, (rows, columns), timing_only=True, **options)[0].cycles == launch.cycles

    unsynced, _, _, _, overwritten = run_softmax(x, (rows, columns), in_place=True, auto_sync=False, **options)
    np.testing.assert_array_equal(overwritten[:, :columns], y[:, :columns])
    assert not problems(launch) + problems(unsynced)


@pytest.mark.parametrize("dtype", FLOATS)
def test_softmax_of_extreme_rows(dtype):
    top, inf = np.finfo(dtype).max, np.inf
    rows = [[top, top, -top], [-top, -top, -top], [-inf, 0, -inf], [-inf] * 3, [1, inf, 2], [1, np.nan, 2]]
    x = padded(np.array(rows, float), dtype)
    _, y, total, peak, _ = run_softmax(x, (6, 3))
    assert_softmax(y[:, :3], total, peak, x[:, :3])


def test_softmax_takes_leading_axes_as_rows_and_keeps_float32_totals_of_float16():
    x = np.random.default_rng(1).normal(size=(2, 3, 48)).astype(np.float16)
    _, y, total, peak, _ = run_softmax(x, x.shape, stats="float32")
    assert_softmax(y.reshape(6, 48), total, peak, x.reshape(6, 48))


def test_softmax_leaves_padding_rows_alone():
    x = np.random.default_rng(2).normal(size=(8, 64)).astype(np.float32)
    launch, y, total, peak, _ = run_softmax(x, (5, 64), flags={"basic_block": True})
    assert_softmax(y[:5], total[:5], peak[:5], x[:5])
    assert all((array[5:] == -5).all() for array in (y, total, peak))
    assert not problems(launch)


@pytest.mark.parametrize("dtype", FLOATS)
def test_softmax_in_nz_format(dtype):
    x = padded(np.random.default_rng(3).normal(size=(32, 41)), dtype, unit=16)
    strips = np.ascontiguousarray(x.reshape(32, 3, 16).swapaxes(0, 1))
    options = {"flags": {"data_format_nz": True}, "temp_bytes": 2048}
    launch, y, total, peak, _ = run_softmax(strips, (32, 41), stored=(32, 48), **options)
    assert_softmax(y.swapaxes(0, 1).reshape(32, 48)[:, :41], total, peak, x[:, :41])
    assert not problems(launch)


def test_softmax_without_shape_info():
    def call(y, total, peak, x, temp_buffer):
        x.shape = shape
        asc.adv.softmax(y, total, peak, x, asc.adv.SoftmaxTiling(**fields))

    x = np.random.default_rng(4).normal(size=(4, 8)).astype(np.float32)
    for shape, fields, expected in (((4, 8), {}, []), (None, {"src_m": 4, "src_k": 8}, ["undefined-size"])):  # noqa: B007
        launch, y, total, peak, _ = run(call, x, x, x, x, check="default")
        assert_softmax(y, total, peak, x)
        assert problems(launch) == expected
    fields = {}
    with pytest.raises(npuemu.KernelError, match="has no shape"):
        run(call, x, x, x, x)


@pytest.mark.parametrize(
    ("stored", "original", "options", "message"),
    [
        ((4, 12), (4, 12), {}, "stored with 12 elements, which is not a multiple of 8"),
        ((4, 16), (4, 17), {}, "original length of 17"),
        ((4, 16), (5, 16), {}, "5 original rows, of 4 stored"),
        ((4, 16), (4, 16), {"stats": "float16"}, "no form for float32 to float16"),
        ((4, 16), (4, 16), {"flags": {"basic_block": True}}, "basic_block=True for 4 rows of 16"),
        ((4, 16), (4, 16), {"free": 64}, "needs at least 576 bytes of scratch"),
    ],
)
def test_a_wrong_softmax_names_its_cause(stored, original, options, message):
    with pytest.raises(npuemu.KernelError, match=message):
        run_softmax(np.ones(stored, np.float32), original, **options)


def rms_tiling(rows, stride, columns, group=None):
    group = group or rows
    rounds, tail = divmod(rows, group)
    return {
        "b_length": 1,
        "s_length": rows,
        "h_length": stride,
        "original_h_length": columns,
        "reciprocal_of_h_length": 1 / columns,
        "main_bsh_length": group * stride,
        "main_bs_length": group,
        "main_bs_length_align": group + -group % 8,
        "loop_round": rounds,
        "input_tail_pos": rounds * group * stride,
        "tail_bsh_length": tail * stride,
        "tail_bs_length": tail,
    }


def run_rmsnorm(x, gamma, fields, epsilon=0.01, in_place=False, **options):
    def call(y, x, gamma, temp_buffer):
        asc.adv.rmsnorm(x if in_place else y, x, gamma, epsilon, asc.adv.RmsNormTiling(**fields), temp_buffer)

    return run(call, np.full_like(x, -5), x, gamma, **options)


def assert_rmsnorm(y, x, gamma, epsilon=0.01):
    """The root halves the error of the tree and the mean, at most 20 roundings; three more follow it."""
    wide, epsilon = x.astype(float), float(np.array(epsilon, x.dtype))
    assert_close(y, wide / np.sqrt((wide**2).mean(-1, keepdims=True) + epsilon) * gamma, 13 * EPS)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("rows", "columns", "temp_bytes"), CASES)
def test_rmsnorm(rows, columns, temp_bytes, dtype):
    rows, rng = min(rows, 16000 // columns), np.random.default_rng(columns)
    values = rng.normal(size=(rows, columns)) * 10 ** rng.uniform(-3, 3, (rows, 1))  # squares that float16 lacks
    x, gamma = padded(values, dtype), rng.normal(size=columns).astype(dtype)
    fields, options = rms_tiling(*x.shape, columns), {"temp_bytes": temp_bytes, "free": temp_bytes and 0}
    launch, y, source, _ = run_rmsnorm(x, gamma, fields, **options)
    assert_rmsnorm(y[:, :columns], x[:, :columns], gamma)
    assert (y[:, columns:] == -5).all()
    assert source.tobytes() == x.tobytes()
    assert run_rmsnorm(x, gamma, fields, timing_only=True, **options)[0].cycles == launch.cycles

    unsynced, _, overwritten, _ = run_rmsnorm(x, gamma, fields, in_place=True, auto_sync=False, **options)
    np.testing.assert_array_equal(overwritten[:, :columns], y[:, :columns])
    assert not problems(launch) + problems(unsynced)


def test_rmsnorm_follows_the_groups_of_its_tiling():
    x = np.random.default_rng(5).normal(size=(11, 32)).astype(np.float32)
    whole, grouped = (run_rmsnorm(x, x[0], rms_tiling(11, 32, 32, group)) for group in (11, 4))
    assert_rmsnorm(grouped[1], x, x[0])
    assert grouped[0].cycles > whole[0].cycles

    launch, y, _, _ = run_rmsnorm(x, x[0], rms_tiling(11, 32, 32, 4) | {"tail_bs_length": 0}, check="default")
    assert_rmsnorm(y[:8], x[:8], x[0])
    assert (y[8:] == -5).all()
    assert problems(launch) == ["bad-value"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (dict.fromkeys(rms_tiling(1, 1, 1), 0), "covers 0 rows"),
        ({"h_length": 12}, "not a multiple of 8"),
        ({"original_h_length": 17}, "original length of 17"),
        ({"reciprocal_of_h_length": 0.0}, "reciprocal_of_h_length of 0.0"),
        ({"main_bsh_length": 16}, "main_bsh_length is 16, too few for 4 rows"),
        ({"loop_round": 2**31 - 1}, "more rows than UB holds"),
        ({"loop_round": -1}, "RmsNormTiling.loop_round is -1"),
    ],
)
def test_a_wrong_rmsnorm_tiling_names_its_cause(change, message):
    x = np.ones((4, 16), np.float32)
    with pytest.raises(npuemu.KernelError, match=re.escape(message)):
        run_rmsnorm(x, x[0], rms_tiling(4, 16, 16) | change)
