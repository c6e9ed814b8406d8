import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import npuemu
from npuemu.ops import matmul_leaky_relu as op


def operands(m, n, k, dtype="float16"):
    random = np.random.default_rng([m, n, k])
    return [random.standard_normal(shape).astype(dtype) for shape in ((m, k), (k, n), n)]


def check(a, b, bias, alpha=0.01, **knobs):
    """The error allowed is that of adding k + 1 terms in float32, and of scaling the sum."""
    with npuemu.Device(check="strict") as device:
        c = op.run(a, b, bias, alpha, **knobs)
    wide_a, wide_b, row = a.astype(np.float64), b.astype(np.float64), 0 if bias is None else bias.astype(np.float64)
    total = wide_a @ wide_b + row
    expected = np.maximum(total, 0) + alpha * np.minimum(total, 0)
    allowed = (len(b) + 3) * 2.0**-24 * (abs(wide_a) @ abs(wide_b) + abs(row)) * max(abs(alpha), 1)
    assert c.dtype == np.float32 and c.shape == expected.shape
    assert (abs(c - expected) <= allowed).all()
    np.testing.assert_allclose(op.reference(a, b, bias, alpha), expected, rtol=2.0**-24)
    (launch,) = device.launches
    assert {finding.code for finding in launch.findings} <= (set() if c.size else {"unused-tensor"})
    return launch


@settings(max_examples=25)
@given(
    st.tuples(st.integers(1, 300), st.integers(1, 300), st.integers(1, 200)),
    st.sampled_from(op.DTYPES),
    st.booleans(),
    st.sampled_from([0.01, 0, -2.5]),
    st.sampled_from([None, 32, 128]),
    st.sampled_from([None, 48, 256]),
    st.sampled_from([None, 1, 3, 8]),
)
def test_ragged_shapes(shape, dtype, has_bias, alpha, base_m, base_n, cores):
    a, b, bias = operands(*shape, dtype)
    check(a, b, bias if has_bias else None, alpha, base_m=base_m, base_n=base_n, cores=cores)


@pytest.mark.parametrize("shape", [(1, 1, 1), (0, 5, 3), (5, 0, 3), (5, 7, 0), (2, 3, 66000), (2, 66000, 3)])
def test_extreme_shapes(shape):
    check(*operands(*shape))


def test_a_piece_of_several_strips():
    check(*operands(300, 70, 9), base_m=16, base_n=32, cores=2)


def test_the_knobs_change_the_time_and_timing_only_keeps_it():
    a, b, bias = operands(256, 256, 128)
    cycles = check(a, b, bias, cores=2).cycles
    assert check(a, b, bias, cores=8).cycles < cycles < check(a, b, bias, cores=2, base_m=32, base_n=32).cycles
    with npuemu.Device(timing_only=True) as device:
        op.run(a, b, bias, cores=2)
    assert device.launches[0].cycles == cycles


def test_the_tiling_follows_the_chip_and_the_knobs():
    plan = op.tiling(m=5120, n=4096, k=512, dtype="Float16", chip="ascend910b4", base_m=64)
    assert (plan.cores, plan.blocks, plan.base_m) == (40, 20, 64)
    assert plan.cores * plan.single_core_m * plan.single_core_n == 5120 * 4096


@pytest.mark.parametrize(
    ("change", "text"),
    [
        ({"a": np.ones((4, 5), "float16")}, "a column for each row"),
        ({"a": np.ones((4, 6), "float32")}, "convert one"),
        ({"a": np.ones((4, 6), "int8")}, "int8"),
        ({"b": np.ones(6, "float16")}, "two dimensions"),
        ({"bias": np.ones(4, "float32")}, "one row of 5"),
        ({"alpha": float("nan")}, "finite"),
        ({"alpha": "0.1"}, "finite"),
        ({"base_m": 20}, "multiples of 16"),
        ({"base_m": 256, "base_n": 256}, "L0C holds"),
        ({"base_m": 16, "base_n": 512}, "bias table"),
        ({"cores": 49}, "at most 48"),
    ],
)
def test_rejections(change, text):
    with pytest.raises(npuemu.UsageError, match=text):
        op.run(**dict(zip(("a", "b", "bias"), operands(4, 5, 6), strict=True)) | change)
