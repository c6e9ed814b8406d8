"""How far an operator's result may be from its reference: for each element, the most that rounding can explain."""

import math
from importlib import import_module
from typing import Any

import numpy as np

from npuemu.isa.memory import Array

_ROUNDING = 2.0**-24
"""The relative error of one float32 operation."""


def matmul(expected: Array, a: Array, b: Array, **_: object) -> Array | None:
    return _rounded(expected, _of_sum(a.shape[1], _magnitudes(a, b))) if expected.dtype.kind == "f" else None


def matmul_leaky_relu(expected: Array, a: Array, b: Array, bias: Array, alpha: float = 0.01) -> Array:
    return _rounded(expected, _of_sum(a.shape[1] + 2, _magnitudes(a, b) + np.abs(bias)) * max(abs(alpha), 1))


def softmax(expected: Array, x: Array) -> Array:
    """Subtracting the maximum costs a rounding for each unit of the difference, in an element and in the sum."""
    with np.errstate(invalid="ignore"):
        below = np.minimum(x.max(-1, keepdims=True, initial=-np.inf).astype(np.float64) - x, 104)  # exp(-104) is 0
        return _relative(expected, _along_row(x) + 2 * below.max(-1, keepdims=True, initial=0))


def rms_norm(expected: Array, x: Array, *_: Array, **__: object) -> Array:
    """The root halves the error of the mean, and three roundings follow."""
    return _relative(expected, _along_row(x) / 2 + 3)


def winograd(expected: Array, x: Array, w: Array, bias: Array | None = None, padding: Any = 0, **_: object) -> Array:
    """A share of the largest sum. Strict bounds on the transforms exceed the result, so the shares are empirical.

    Where the sums cancel, as a smooth image's do under an edge filter, the size of their terms takes over.
    """
    reference = import_module("npuemu.ops.winograd").reference
    sums = np.abs(reference(x, w, bias, padding), dtype=np.float64)
    with np.errstate(invalid="ignore"):
        terms = np.abs(x).max() * np.sqrt(np.square(w, dtype=np.float64).sum((1, 2, 3)))
    scale = max(sizes.max(where=np.isfinite(sizes), initial=0) for sizes in (sums, terms))
    return _rounded(expected, np.full(expected.shape, (4e-2 if x.dtype == np.float16 else 3e-5) * scale))


def bicubic_aa(expected: Array, x: Array, native: bool = False, **_: object) -> Array:
    """Shares of the largest input: about twice the worst error seen against PyTorch, or more."""
    widened, narrow = {"float32": (1e-5, 1e-5), "float16": (1e-3, 4e-3), "bfloat16": (8e-3, 3e-2)}[x.dtype.name]
    least = 2.0**-14 if x.dtype == np.float16 else 2.0**-126  # below which rounding is no finer
    largest = float(np.abs(x[np.isfinite(x)].astype(np.float32)).max(initial=least))
    return np.broadcast_to((narrow if native else widened) * largest, expected.shape)


def _along_row(x: Array) -> float:
    """Roundings in a row's sum: a tree, then one for each piece of at least 256 and for each repeat of a piece."""
    return 20 + int(x.shape[-1]) * (1 / 256 + 1 / 64)


def _magnitudes(a: Array, b: Array) -> Array:
    with np.errstate(invalid="ignore"):
        product: Array = np.abs(a, dtype=np.float64) @ np.abs(b, dtype=np.float64)
    return product


def _of_sum(terms: int, magnitudes: Array) -> Array:
    """The bound on a float32 sum of products in any order (Higham, 3.1)."""
    return math.expm1(terms * math.log1p(_ROUNDING)) * magnitudes + terms * 2.0**-149


def _relative(expected: Array, roundings: Array | float) -> Array:
    return _rounded(expected, roundings * _ROUNDING * np.abs(expected, dtype=np.float64))


def _rounded(expected: Array, error: Array) -> Array:
    """`error`, and that of rounding to the result's type."""
    result = np.finfo(expected.dtype)
    with np.errstate(invalid="ignore"):
        allowed: Array = error + float(result.eps) * (np.abs(expected, dtype=np.float64) + error)
    return allowed + float(result.smallest_subnormal)
