"""The operators that were written for Atlas A2, on the Ascend 950, against NumPy."""

import numpy as np
import pytest
from matmul_kernels import integers

import npuemu
from npuemu import ops


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


CALLS = {
    "add": (ops.add, ops.add.run, (normal(5000), normal(5000)[::-1].copy())),
    "softmax": (ops.softmax, ops.softmax.run, (normal(5, 300),)),
    "rms_norm": (ops.rms_norm, ops.rms_norm.run, (normal(5, 300), normal(300))),
    "resize_bilinear": (ops.resize_bilinear, ops.resize_bilinear.run, (normal(1, 6, 9, 3), (11, 7))),
    "winograd": (ops.winograd, ops.winograd.run, (normal(1, 16, 10, 10) / 8, normal(16, 16, 5, 5) / 8)),
    "direct": (ops.winograd, ops.winograd.direct, (normal(1, 16, 10, 10) / 8, normal(16, 16, 5, 5) / 8)),
}


@pytest.mark.parametrize("name", CALLS)
def test_an_operator_runs_unchanged(name):
    module, run, arguments = CALLS[name]
    with npuemu.Device("Ascend950", check="strict"):
        np.testing.assert_allclose(run(*arguments), module.reference(*arguments), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("dtype", ["float16", "float32", "int8"])
@pytest.mark.parametrize(("m", "n", "k"), [(1, 33, 300), (70, 41, 150)])
def test_matmul_lays_l0a_out_as_nz(dtype, m, n, k):
    a, b = integers(dtype, m, k), integers(dtype, k, n, seed=1)
    with npuemu.Device("Ascend950", check="strict"):
        np.testing.assert_array_equal(ops.matmul.run(a, b, base_m=64, base_k=64), a.astype(np.float64) @ b)
