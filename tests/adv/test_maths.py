"""The elementwise library calls against float64, within the bounds that their docstrings state."""

import math
from functools import partial

import numpy as np
import pytest
from adv.library_calls import problems, run

from npuemu import asc

FLOATS = ("float16", "float32")


def float64_lgamma(x):
    if math.isnan(x):
        return x
    return math.inf if x == -math.inf or (x <= 0 and x == math.floor(x)) else math.lgamma(x)


def float64_digamma(x):
    """The slope of `math.lgamma`. Negative arguments step up to it one by one, or are reflected if far away."""
    if x == 0 or x == math.inf:
        return x or -math.inf
    if x > 0:
        return (math.lgamma(x * (1 + 1e-5)) - math.lgamma(x * (1 - 1e-5))) / (2e-5 * x)
    if not math.isfinite(x) or x == math.floor(x):
        return math.nan
    if x < -12:
        return float64_digamma(1 - x) - math.pi / math.tan(math.pi * math.fmod(x, 1))
    return float64_digamma(x + 13) - math.fsum(1 / (x + step) for step in range(13))


def each(function):
    return lambda x: np.array([function(value) for value in x.tolist()])


def below_65536(function):
    return lambda x: np.where(np.abs(x) < 65536, function(x), np.nan)


# The function in float64, and the bound in float32 ulps.
UNARY = {
    "acos": (np.arccos, 8),
    "acosh": (np.arccosh, 4),
    "asin": (np.arcsin, 8),
    "asinh": (np.arcsinh, 4),
    "atan": (np.arctan, 4),
    "atanh": (np.arctanh, 4),
    "ceil": (np.ceil, 0),
    "cos": (below_65536(np.cos), 4),
    "cosh": (np.cosh, 4),
    "digamma": (each(float64_digamma), 8),
    "erf": (each(math.erf), 4),
    "erfc": (each(math.erfc), 8),
    "floor": (np.floor, 0),
    "frac": (lambda x: x - np.trunc(x), 0),
    "lgamma": (each(float64_lgamma), 8),
    "log": (np.log, 1),
    "round": (np.rint, 0),
    "sign": (lambda x: np.sign(np.nan_to_num(x)), 0),
    "sin": (below_65536(np.sin), 4),
    "sinh": (np.sinh, 8),
    "tan": (below_65536(np.tan), 8),
    "tanh": (np.tanh, 4),
    "trunc": (np.trunc, 0),
}


def samples(dtype, seed=0, each_kind=1500):
    """Every magnitude, the range where the functions bend, and both sides of each place where a formula changes."""
    rng, info = np.random.default_rng(seed), np.finfo(dtype)
    marks = [0, 0.5, 1, 1.5, 2, 2.5, 3, 4, 8, 10, 11, 88.7, 89.4, 89.5, 4096, 65504, info.max, info.tiny, np.inf]
    turns = rng.integers(1, 41700, each_kind // 4) * (np.pi / 2)
    marks = np.array([*marks, *np.arange(1, 200) * (np.pi / 2), *turns], dtype)
    with np.errstate(over="ignore"):
        sizes = np.concatenate([marks, np.nextafter(marks, np.inf), np.nextafter(marks, 0)])
    bits = rng.integers(0, 256, each_kind * info.bits // 8, np.uint8).view(dtype)
    bends = [rng.uniform(-limit, limit, each_kind).astype(dtype) for limit in (1, 4, 12, 100)]
    return np.concatenate([sizes, -sizes, bits[np.isfinite(bits)], *bends, np.array([np.nan, -np.nan], dtype)])


def ulp(exact, dtype):
    info = np.finfo(dtype)
    return np.maximum(np.ldexp(float(info.eps), np.frexp(exact)[1] - 1) * (exact != 0), info.smallest_subnormal)


def assert_within(got, exact, allowed):
    """`allowed` is the error before the last rounding to float16. Beyond the greatest float comes infinity."""
    allowed = np.where(np.isfinite(exact), allowed, 0)
    with np.errstate(all="ignore"):
        low, high = (exact - allowed).astype(got.dtype), (exact + allowed).astype(got.dtype)
        is_right = (low <= got) & (got <= high)
        if got.dtype == np.float32:
            is_right &= ~(np.abs(got - exact) > np.maximum(allowed, ulp(exact, "float32") / 2)) | np.isinf(got)
    wrong = np.flatnonzero(~(is_right | (np.isnan(got) & np.isnan(exact))))
    assert not wrong.size, [(int(i), got[i], exact[i], allowed[i]) for i in wrong[:5]]


def allowance(name, x, exact):
    size, reduction = np.abs(exact), 0
    if name == "digamma":
        size = np.maximum(size, np.log(4 + np.abs(x)))
    if name == "lgamma":
        terms = each(float64_lgamma)(1 + np.abs(x)), np.abs(np.log(np.abs(np.sin(np.pi * (x - np.rint(x)))) / np.pi))
        size = np.where(x < 0, np.maximum(size, np.maximum(*terms)), size)
    if name in ("sin", "cos", "tan"):
        reduction = 1e-13 * (1 + exact**2)
    return UNARY[name][1] * ulp(size, "float32") + reduction


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", UNARY)
def test_a_function_keeps_its_bound_everywhere(name, dtype):
    x = samples(dtype)
    launch, y, source = run(getattr(asc.adv, name), np.zeros_like(x), x)
    with np.errstate(all="ignore"):
        exact = UNARY[name][0](x.astype(float))
        allowed = allowance(name, x.astype(float), exact)
    assert_within(y, exact, allowed)
    assert source.tobytes() == x.tobytes()
    assert not problems(launch)


def test_every_function_is_called_by_its_name():
    def call(y, x, temp_buffer):
        for i, function in enumerate(
            (
                *(asc.adv.acos, asc.adv.acosh, asc.adv.asin, asc.adv.asinh, asc.adv.atan, asc.adv.atanh, asc.adv.ceil),
                *(asc.adv.cos, asc.adv.cosh, asc.adv.digamma, asc.adv.erf, asc.adv.erfc, asc.adv.floor, asc.adv.frac),
                *(asc.adv.lgamma, asc.adv.log, asc.adv.round, asc.adv.sign, asc.adv.sin, asc.adv.sinh, asc.adv.tan),
                *(asc.adv.tanh, asc.adv.trunc),
            )
        ):
            function(dst=y[8 * i :], src=x, count=8, temp_buffer=temp_buffer, is_reuse_source=True)

    x = np.array([-2.3, -0.7, 0.2, 0.6, 0.9, 1.25, 2.5, 7.1], np.float32)
    launch, y, _ = run(call, np.zeros((len(UNARY), 8), np.float32), x, auto_sync=False)
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(y, [exact(x.astype(float)) for exact, _ in UNARY.values()], rtol=1e-5)
    assert not problems(launch)


def test_digamma_gives_the_figures_on_the_vendors_page():
    x = np.array([5.3675685, 0.26528683, -2.872628, 2.9387941, 9.001339], np.float32)
    _, y, _ = run(asc.adv.digamma, np.zeros_like(x), x)
    np.testing.assert_allclose(y, [1.5843406, -3.978809, -6.2081366, 0.8983184, 2.1407988], rtol=1e-5)


@pytest.mark.parametrize("name", ["sin", "cos", "tanh", "erf"])
def test_bounded_functions_never_pass_one(name):
    peak = {"sin": np.pi / 2, "cos": 0, "tanh": 9, "erf": 4}[name]
    x = (peak + np.linspace(-1, 1, 4001) ** 3).astype(np.float32)
    _, y, _ = run(getattr(asc.adv, name), np.zeros_like(x), x)
    assert y.max() == 1


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("level", "ulps"), [(0, 1), (10, 4), (15, 4), (255, 4)])
def test_exp(level, ulps, dtype):
    x = samples(dtype, each_kind=300)
    _, y, _ = run(lambda y, x, temp_buffer: asc.adv.exp(y, x, count, level), np.zeros(count := x.size, dtype), x)
    with np.errstate(over="ignore"):
        exact = np.exp(x.astype(float))
    assert_within(y, exact, ulps * ulp(exact, "float32"))


def test_exp_with_a_short_series_has_that_series_error():
    x = np.linspace(-5, 5, 77, dtype=np.float32)
    _, y, _ = run(partial(asc.adv.exp, count=77, taylor_expand_level=2), np.zeros_like(x), x)
    part = x.astype(float) % 1
    np.testing.assert_allclose(y, np.exp(np.floor(x.astype(float))) * (1 + part + part**2 / 2), rtol=2**-21)


@pytest.mark.parametrize("dtype", FLOATS)
def test_power_follows_c(dtype):
    rng, info = np.random.default_rng(1), np.finfo(dtype)
    marks = np.array([0, 0.5, 1, 1.5, 2, 3, 2047, info.max, info.smallest_subnormal, np.inf, np.nan], dtype)
    bases, exponents = (grid.ravel() for grid in np.meshgrid([*marks, *-marks], [*marks, *-marks]))
    bases = np.concatenate([bases, rng.uniform(-9, 9, 2000), np.exp(rng.uniform(-10, 10, 2000))]).astype(dtype)
    exponents = np.concatenate([exponents, rng.integers(-30, 30, 2000), rng.uniform(-9, 9, 2000)]).astype(dtype)
    launch, y, _, _ = run(asc.adv.power, np.zeros_like(bases), bases, exponents)
    with np.errstate(all="ignore"):
        exact = np.power(bases.astype(float), exponents.astype(float))
        growth = np.abs(np.log(np.abs(exact), where=exact != 0, out=np.zeros_like(exact)))
        assert_within(y, exact, (1 + 2 * growth) * ulp(exact, "float32"))
    assert not problems(launch)


def test_power_of_integers_wraps():
    rng = np.random.default_rng(2)
    bases = np.array([*rng.integers(-9, 9, 150), *rng.integers(-(2**31), 2**31, 51)], np.int32)
    exponents = rng.permutation([*rng.integers(-3, 12, 150), *rng.integers(-(2**31), 2**31, 51)]).astype(np.int32)
    _, y, _, _ = run(asc.adv.power, np.zeros_like(bases), bases, exponents)
    pairs = zip(bases.tolist(), exponents.tolist(), strict=True)
    assert y.view(np.uint32).tolist() == [pow(b, e, 2**32) if e >= 0 or abs(b) == 1 else 0 for b, e in pairs]


@pytest.mark.parametrize("dtype", ["int16", "uint16"])
def test_xor(dtype):
    a, b = np.random.default_rng(3).integers(0, 2**16, (2, 333)).astype(dtype)
    launch, y, _, _ = run(asc.adv.xor, np.zeros_like(a), a, b)
    np.testing.assert_array_equal(y, a ^ b)
    assert not problems(launch)


@pytest.mark.parametrize(("source", "target"), [("float16", "float16"), ("float16", "float32"), ("float32", "float32")])
def test_axpy_rounds_its_scalar_to_the_source_type(source, target):
    x, y = np.random.default_rng(4).normal(size=(2, 333))
    x, y = x.astype(source), y.astype(target)
    launch, got, _ = run(partial(asc.adv.axpy, scalar=0.3), y, x, temp_bytes=256)
    product = x.astype(float) * float(np.array(0.3, source))
    assert_within(got, product + y, ulp(np.abs(product) + np.abs(y), "float32"))
    assert not problems(launch)


def quantised(x, scale, offset):
    with np.errstate(over="ignore"):
        half = x.astype(np.float16) * np.float16(scale) + np.float16(offset)
    return np.clip(np.rint(np.nan_to_num(half.astype(float))), -128, 127)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("scale", "offset"), [(1.0, 0.0), (0.02, 0.9), (-37.3, -5.5)])
def test_quant_works_in_half_and_saturates(scale, offset, dtype):
    x = samples(dtype, each_kind=200)
    call = partial(asc.adv.quant, scale=scale, offset=offset)
    launch, y, _ = run(call, np.zeros(x.size, np.int8), x, temp_bytes=1000)
    np.testing.assert_array_equal(y, quantised(x, scale, offset))
    assert not problems(launch)


@pytest.mark.parametrize(("work_local_size", "count"), [(0, 96), (256, 64)])
def test_quant_takes_its_count_from_a_complete_config(work_local_size, count):
    def call(y, x, temp_buffer):
        asc.adv.quant(y, x, 2.0, 1.0, 96, temp_buffer, config=asc.adv.QuantConfig(64, 0, 0, work_local_size))

    _, y, _ = run(call, np.zeros(128, np.int8), np.full(128, 3, np.float32), temp_bytes=256)
    assert y.tolist() == [7] * count + [0] * (128 - count)


def test_quant_may_overwrite_its_source():
    x = np.linspace(-99, 99, 500, dtype=np.float32)
    call = lambda x, temp_buffer: asc.adv.quant(x.reinterpret_cast(asc.int8), x, 1.1, 2.0, None, temp_buffer)  # noqa: E731
    launch, after = run(call, x, temp_bytes=128)
    np.testing.assert_array_equal(after.view(np.int8)[:500], quantised(x, 1.1, 2.0))
    assert not problems(launch)
