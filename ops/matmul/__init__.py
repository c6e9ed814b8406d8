"""C = A B on the cube cores, for row-major matrices of any size."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import npuemu

from ..arguments import Array, input_array
from .kernel import matmul
from .tiles import DTYPES, Tiling, result_type, tiling

__all__ = ["DTYPES", "Tiling", "reference", "run", "tiling"]


def run(
    a: Any,
    b: Any,
    *,
    base_m: int | None = None,
    base_n: int | None = None,
    base_k: int | None = None,
    buffers: int = 2,
    cores: int | None = None,
    out_dtype: DTypeLike | None = None,
) -> Array:
    """The product of `a` [M, K] and `b` [K, N], in one launch on the current device.

    float16 and float32 are summed in float32, which `out_dtype` may narrow to float16. int8 is summed in
    int32, which saturates.
    """
    left, right = _operands(a, b)
    (m, k), n = left.shape, right.shape[1]
    plan = tiling(
        m=m,
        n=n,
        k=k,
        dtype=left.dtype,
        base_m=base_m,
        base_n=base_n,
        base_k=base_k,
        buffers=buffers,
        cores=cores,
        out_dtype=out_dtype,
    )
    if not k:  # an `mmad` of no depth does not even clear its tile, so give it one term that is zero
        a, b, k = np.zeros((m, 1), left.dtype), np.zeros((1, n), left.dtype), 1
    c = np.empty((m, n), plan.out_dtype)
    sizes = m, n, k, plan.tiles, plan.tiles_n, plan.base_m, plan.base_n, plan.base_k
    memory = plan.a_bytes, plan.b_bytes, plan.c_bytes, plan.buffers, plan.l0_buffers, plan.l0c_buffers
    matmul[plan.cores](a, b, c, *sizes, *memory, "load_window" in npuemu.current_device().chip.features)
    return c


def reference(a: Any, b: Any, *, out_dtype: DTypeLike | None = None) -> Array:
    """The same product in plain NumPy: summed in float64, which is exact for int8, and rounded once."""
    left, right = _operands(a, b)
    result = result_type(left.dtype.name, out_dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        product = left.astype(np.float64) @ right.astype(np.float64)
        if result == "int32":
            product = product.clip(-(2**31), 2**31 - 1)
        return product.astype(result)


def _operands(a: Any, b: Any) -> tuple[Array, Array]:
    left, right = input_array("a", a, DTYPES), input_array("b", b, DTYPES)
    for name, matrix in (("a", left), ("b", right)):
        if matrix.ndim != 2:
            raise npuemu.UsageError(f"`{name}` must be a matrix, with two dimensions, and has shape {matrix.shape}")
    if left.dtype != right.dtype:
        raise npuemu.UsageError(f"`a` is {left.dtype} and `b` is {right.dtype}; convert one to the other's type")
    if left.shape[1] != right.shape[0]:
        raise npuemu.UsageError(
            f"`a` has shape {left.shape} and `b` has {right.shape}; `a` needs a column for each row of `b`"
        )
    return left, right
