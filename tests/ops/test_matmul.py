import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import npuemu
from npuemu.ops import matmul

TYPES = [
    ("float16", "float32"),
    ("float16", "float16"),
    ("float32", "float32"),
    ("float32", "float16"),
    ("int8", "int32"),
]
SQUARE = np.ones((32, 32), np.float16)


def operands(m, n, k, dtype):
    rng = np.random.default_rng([m, n, k])
    if dtype == "int8":
        return [rng.integers(-128, 128, shape, np.int8) for shape in ((m, k), (k, n))]
    return [rng.normal(size=shape).astype(dtype) for shape in ((m, k), (k, n))]


def assert_product(c, a, b, out_dtype):
    assert (c.shape, c.dtype) == ((len(a), b.shape[1]), out_dtype)
    if out_dtype == "int32":
        np.testing.assert_array_equal(c, a.astype(np.int64) @ b.astype(np.int64))
        return
    a, b = a.astype(np.float64), b.astype(np.float64)
    # In any order, a term passes through at most K roundings to float32, each within 2**-24.
    drift = len(b) * 2.0**-24
    exact, bound = a @ b, drift / (1 - drift) * (abs(a) @ abs(b))
    if out_dtype == "float16":  # one more rounding, of a normal or a subnormal number
        bound += np.maximum((abs(exact) + bound) * 2.0**-11, 2.0**-25)
    assert (abs(c - exact) <= bound).all()


def launched(a, b, chip="Ascend910B1", **knobs):
    with npuemu.Device(chip, check="strict") as device:
        c = matmul.run(a, b, **knobs)
    (launch,) = device.launches
    assert launch.findings == []
    return c, launch


def check(m, n, k, dtype, out_dtype=None, **knobs):
    a, b = operands(m, n, k, dtype)
    c, launch = launched(a, b, out_dtype=out_dtype, **knobs)
    assert_product(c, a, b, out_dtype or ("int32" if dtype == "int8" else "float32"))
    return launch


def ragged(largest):
    """A side of a tile, and a side of a matrix of up to three such tiles."""
    return st.integers(1, largest).flatmap(lambda base: st.tuples(st.just(base), st.integers(1, 3 * base)))


@pytest.mark.parametrize("dtype", matmul.DTYPES)
@given(m=ragged(70), n=ragged(70), k=ragged(70), buffers=st.integers(1, 4), cores=st.integers(1, 3))
def test_any_shape_and_tiling(dtype, m, n, k, buffers, cores):
    check(m[1], n[1], k[1], dtype, base_m=m[0], base_n=n[0], base_k=k[0], buffers=buffers, cores=cores)


@pytest.mark.parametrize(("dtype", "out_dtype"), TYPES)
@pytest.mark.parametrize(
    ("m", "n", "k"), [(1, 1, 1), (64, 64, 64), (37, 1, 300), (131, 203, 77), (0, 5, 5), (5, 0, 5), (19, 35, 0)]
)
def test_default_tiling_and_reference(m, n, k, dtype, out_dtype):
    check(m, n, k, dtype, out_dtype)
    a, b = operands(m, n, k, dtype)
    assert_product(matmul.reference(a, b, out_dtype=out_dtype), a, b, out_dtype)


@pytest.mark.parametrize("dtype", matmul.DTYPES)
@pytest.mark.parametrize("m", [1, 17])
def test_a_single_row_longer_than_a_fractal(m, dtype):
    check(m, 16, 1100, dtype, base_m=16, base_k=1024, buffers=1)


@pytest.mark.parametrize("dtype", matmul.DTYPES)
def test_the_largest_default_tile_with_edges(dtype):
    base_k = 128 // np.dtype(dtype).itemsize
    check(129, 300, 2 * base_k + 5, dtype, base_m=128, base_n=256, base_k=base_k, cores=1)


@pytest.mark.parametrize("dtype", matmul.DTYPES)
@pytest.mark.parametrize(("m", "n", "k"), [(2, 2, 65535), (3, 2, 65536), (2, 65537, 3)])
def test_rows_longer_than_a_16_bit_stride(m, n, k, dtype):
    rng = np.random.default_rng(0)
    a, b = rng.integers(-9, 10, (m, k)), rng.integers(-9, 10, (k, n))  # sums stay below 2**24, and so exact
    knobs = {"base_k": 1024, "buffers": 1} if k > n else {"base_n": 1024, "buffers": 1, "cores": 2}
    np.testing.assert_array_equal(launched(a.astype(dtype), b.astype(dtype), **knobs)[0], a @ b)


def test_int32_saturates():
    a = np.full((1, 2**17 + 1), -128, np.int8)
    b = np.ascontiguousarray(a.T)
    assert launched(a, b, base_k=1024)[0] == matmul.reference(a, b) == 2**31 - 1


def test_default_tiles_fit_a_small_chip():
    chip = npuemu.load_chip("Ascend910B1", l0a_bytes=2048, l0b_bytes=4096, l0c_bytes=4096, l1_bytes=8192, cube_cores=2)
    assert check(70, 90, 50, "float32", chip=chip).block_dim == 2


def test_tiling():
    plan = matmul.tiling(m=4096, n=4096, k=4096, dtype="float16")
    assert (plan.base_m, plan.base_n, plan.base_k, plan.cores, plan.out_dtype) == (128, 256, 64, 24, "float32")
    with pytest.raises(dataclasses.FrozenInstanceError):
        plan.base_m = 1
    assert matmul.tiling(m=4096, n=4096, k=4096, dtype=np.int8, chip="ascend910b4").cores == 20
    assert matmul.tiling(m=256, n=256, k=256, dtype="float16").cores >= 16
    assert matmul.tiling(m=256, n=256, k=256, dtype="float16", base_m=128, base_n=256).cores == 2


def test_double_buffering_is_faster_and_timing_only_agrees():
    knobs = {"base_m": 128, "base_n": 128, "base_k": 64, "cores": 1}
    single, double = (check(128, 128, 1024, "float16", buffers=buffers, **knobs).cycles for buffers in (1, 2))
    assert double < single
    with npuemu.Device(timing_only=True) as device:
        matmul.run(np.empty((128, 1024), np.float16), np.empty((1024, 128), np.float16), **knobs)
    assert device.launches[0].cycles == double


@pytest.mark.parametrize(
    ("a", "b", "knobs", "message"),
    [
        ([[1.0]], SQUARE, {}, "`a` must be a NumPy array"),
        (SQUARE, np.ones((32, 32)), {}, "`b` has elements of type float64; convert it to float16, float32 or int8"),
        (SQUARE, SQUARE.astype(np.float32), {}, "`a` is float16 and `b` is float32"),
        (SQUARE, SQUARE.T, {}, "`b` is not contiguous"),
        (SQUARE[0], SQUARE, {}, r"`a` must be a matrix, .* \(32,\)"),
        (SQUARE, SQUARE[None], {}, "`b` must be a matrix"),
        (SQUARE, SQUARE[:5], {}, "a column for each row"),
        (SQUARE, SQUARE, {"out_dtype": "int32"}, "`out_dtype` must be float32 or float16, not int32"),
        (SQUARE.astype(np.int8), SQUARE.astype(np.int8), {"out_dtype": "float16"}, "`out_dtype` must be int32"),
        (SQUARE, SQUARE, {"base_m": 0}, "`base_m` must be a whole number"),
        (SQUARE, SQUARE, {"base_n": "16"}, "`base_n` must be a whole number"),
        (SQUARE, SQUARE, {"base_k": 4096}, "`base_k` is 4096, and can be at most"),
        (SQUARE, SQUARE, {"base_m": 256, "base_k": 65}, "L0A needs 2 x 40960 bytes, and has 65536"),
        (SQUARE, SQUARE, {"base_n": 256, "base_k": 65}, "L0B needs 2 x 40960 bytes, and has 65536"),
        (SQUARE, SQUARE, {"base_m": 129, "base_n": 256}, "L0C needs 1 x 147456 bytes, and has 131072"),
        (SQUARE, SQUARE, {"buffers": 5}, "`buffers` is 5, and can be at most 4"),
        (SQUARE, SQUARE, {"cores": 25}, "at most 24: the chip has no more cube cores"),
    ],
)
def test_run_rejects(a, b, knobs, message):
    with npuemu.Device() as device, pytest.raises(npuemu.UsageError, match=message):
        matmul.run(a, b, **knobs)
    assert device.launches == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": -1}, "`k` must be a whole number of at least 0"),
        ({"m": 2**16, "k": 2**15}, "A is 65536 x 32768"),
        ({"k": 2**16, "n": 2**15}, "B is 65536 x 32768"),
        ({"m": 2**16, "n": 2**15}, "C is 65536 x 32768"),
        ({"dtype": "int16"}, "`dtype` must be float16, float32 or int8"),
        ({"chip": "Ascend000"}, "Ascend000"),
        ({"chip": npuemu.load_chip("Ascend910B1", l1_bytes=1024)}, "L1 needs 2 x 1024 bytes, and has 1024"),
    ],
)
def test_tiling_rejects(arguments, message):
    with pytest.raises(npuemu.UsageError, match=message):
        matmul.tiling(**{"m": 8, "n": 8, "k": 8, "dtype": "float16"} | arguments)
