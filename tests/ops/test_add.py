import dataclasses
import mmap

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import npuemu
from npuemu.ops import add

ONES = np.ones(64, np.float32)


def operands(shape, dtype, seed=0):
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "i":
        limits = np.iinfo(dtype)
        return [np.asarray(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)) for _ in "xy"]
    return [np.asarray(rng.normal(0, 100, shape), dtype) for _ in "xy"]


def expected(x, y):
    """Summed in 64 bits, then wrapped or rounded. That is wide enough to round as one IEEE addition does."""
    wide = np.int64 if x.dtype.kind == "i" else np.float64
    return np.asarray(x.astype(wide) + y.astype(wide)).astype(x.dtype)


def check(x, y, chip="Ascend910B1", **knobs):
    with npuemu.Device(chip, check="strict") as device:
        z = add.run(x, y, **knobs)
    np.testing.assert_array_equal(z, expected(x, y), strict=True)
    (launch,) = device.launches
    assert launch.findings == []
    return launch


@given(
    dtype=st.sampled_from(add.DTYPES),
    tile=st.integers(1, 700),
    tiles=st.floats(0, 30),
    buffers=st.integers(1, 8),
    cores=st.integers(1, 5),
)
def test_any_length_and_tiling(dtype, tile, tiles, buffers, cores):
    check(*operands(int(tile * tiles), dtype), tile=tile, buffers=buffers, cores=cores)


@pytest.mark.parametrize("dtype", add.DTYPES)
@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,), (7, 11, 13), (100_003,)])
def test_any_shape(shape, dtype):
    x, y = operands(shape, dtype)
    check(x, y)
    np.testing.assert_array_equal(add.reference(x, y), expected(x, y), strict=True)


@pytest.mark.parametrize("buffers", range(1, 9))
def test_every_buffer_is_reused_with_ub_full(buffers):
    tile = 192 * 1024 // (3 * buffers) // 32 * 8
    check(*operands(tile * (2 * buffers + 1) + 3, "float32"), tile=tile, buffers=buffers, cores=1)
    with pytest.raises(npuemu.UsageError, match=f"at most {tile}: .* UB"):
        add.tiling(length=10**6, dtype="float32", tile=tile + 1, buffers=buffers)


def test_one_array_twice_and_read_only():
    x, _ = operands(500, "int16")
    x.flags.writeable = False
    check(x, x)


def test_overflow_and_nan():
    x, y = np.array([[65504, np.inf, np.nan], [65504, -np.inf, 1]], np.float16)
    for z in (add.run(x, y), add.reference(x, y)):
        np.testing.assert_array_equal(z, [np.inf, np.nan, np.nan])


def test_default_tile_fits_a_small_chip():
    chip = npuemu.load_chip("Ascend910B1", ub_bytes=1024, vector_cores=2)
    assert check(*operands(3000, "float16"), chip).block_dim == 2


def test_tiling():
    plan = add.tiling(length=10**6, dtype="Float16", chip="ascend910b4")
    assert (plan.dtype, plan.cores) == ("float16", 40)
    assert (plan.cores - 1) * plan.per_core < plan.length <= plan.cores * plan.per_core
    with npuemu.Device("Ascend910B4"):
        assert add.tiling(length=10**6, dtype=np.float16) == plan
    assert add.tiling(length=1000, dtype="int32", tile=400).cores == 3
    with pytest.raises(dataclasses.FrozenInstanceError):
        plan.tile = 1


def test_double_buffering_is_faster():
    x, y = operands(1 << 16, "float32")
    single, double = (check(x, y, tile=2048, buffers=buffers, cores=1).cycles for buffers in (1, 2))
    assert double < single


def test_timing_only_takes_the_same_cycles():
    x, y = operands(20_001, "float16")
    with npuemu.Device(timing_only=True) as device:
        add.run(x, y, tile=333)
    assert device.launches[0].cycles == check(x, y, tile=333).cycles


def test_timing_only_touches_no_page():
    resource = pytest.importorskip("resource")
    for _ in range(2):  # the first launch of a process also has the faults of imports and of a growing heap
        x = np.frombuffer(mmap.mmap(-1, 64 << 20), np.float32)  # small pages, unlike those of np.empty
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        with npuemu.Device(timing_only=True):
            add.run(x, x, tile=16384, buffers=1)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < x.nbytes // mmap.PAGESIZE // 4


@pytest.mark.parametrize(
    ("x", "y", "knobs", "message"),
    [
        ([1.0], ONES, {}, "`x` must be a NumPy array or a CPU torch tensor, not list"),
        (ONES, 1.0, {}, "`y` must be a NumPy array"),
        (np.ones(64), ONES, {}, "type float64; convert it to float16, float32, int16 or int32"),
        (ONES, ONES.astype(np.int32), {}, "`x` is float32 and `y` is int32"),
        (ONES, ONES.reshape(8, 8), {}, r"shape \(64,\) and `y` has \(8, 8\)"),
        (ONES[::2], ONES[:32], {}, "`x` is not contiguous"),
        (ONES, ONES.astype(ONES.dtype.newbyteorder()), {}, "`y` has the wrong byte order"),
        (ONES, ONES, {"tile": 0}, "`tile` must be a whole number of at least 1, not 0"),
        (ONES, ONES, {"tile": 32.0}, "`tile` must be a whole number"),
        (ONES, ONES, {"tile": True}, "`tile` must be a whole number"),
        (ONES, ONES, {"tile": 10**6}, "must fit the 196608 bytes of UB"),
        (ONES, ONES, {"buffers": 0}, "`buffers` must be a whole number"),
        (ONES, ONES, {"buffers": 9}, "`buffers` is 9, and can be at most 8"),
        (ONES, ONES, {"cores": -1}, "`cores` must be a whole number"),
        (ONES, ONES, {"cores": 49}, "at most 48: the chip has no more vector cores"),
    ],
)
def test_run_rejects(x, y, knobs, message):
    with npuemu.Device() as device, pytest.raises(npuemu.UsageError, match=message):
        add.run(x, y, **knobs)
    assert device.launches == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"length": -1}, "`length` must be a whole number of at least 0"),
        ({"length": 2**31}, "offsets are int32"),
        ({"dtype": "int8"}, "`dtype` must be float16, float32, int16 or int32, not int8"),
        ({"dtype": "real"}, "not 'real'"),
        ({"dtype": None}, "not None"),
        ({"chip": "Ascend000"}, "Ascend000"),
    ],
)
def test_tiling_rejects(arguments, message):
    with pytest.raises(npuemu.UsageError, match=message):
        add.tiling(**{"length": 8, "dtype": "int16"} | arguments)
