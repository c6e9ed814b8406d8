"""The elementwise instructions, one row each.

Multiply-adds and transcendental functions are computed in float64 and rounded once, which makes them the
same on every host and at least as exact as the chip's. The `_cast` rows round to the source's type, then convert.
Signed zeros, infinities and NaN follow the vendor's table of boundary values, in its non-saturating mode.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from npuemu.isa.dtypes import DataType, bfloat16, float16, float32, int8, int16, int32, uint8, uint16, uint32
from npuemu.isa.memory import Array

Types: TypeAlias = frozenset[tuple[DataType, DataType]]


class Formula(NamedTuple):
    types: Types
    """The pairs of source and destination type."""
    compute: Callable[..., Array]
    """Takes the sources, then the destination if `reads_dst`, then the scalar if there is one."""
    reads_dst: bool = False
    accumulates: bool = False
    """Whether each repeat may read, as its second source, what the one before wrote."""


def _same(*types: DataType) -> Types:
    return frozenset((dtype, dtype) for dtype in types)


def _wide(values: Array) -> Array:
    return values.astype(np.float64)


def _relu(values: Array) -> Array:
    return np.where(values <= 0, values.dtype.type(0), values)


def _extreme(choose: np.ufunc, join_signs: np.ufunc, a: Array, b: Array) -> Array:
    """-0 is less than +0. NumPy takes them as equal, and which it returns depends on the host."""
    result: Array = choose(a, b)
    if a.dtype.kind == "f" and (equal := a == b).any():
        bits = f"u{a.itemsize}"
        return np.where(equal, join_signs(a.view(bits), b.view(bits)).view(a.dtype), result)
    return result


def _multiply_add(a: Array, b: Array, addend: Array) -> Array:
    """A product too large for the result's type is infinite before it is added."""
    product = _wide(a) * b
    narrow = product.astype(addend.dtype)
    result: Array = np.where(np.isinf(narrow), narrow, product) + addend
    return result


def _relu_of(combine: np.ufunc, a: Array, b: Array) -> Array:
    """The first steps of a `_relu_cast`, in which integers do not wrap and NaN becomes 0."""
    values: Array = combine(a, b, dtype=np.int32 if a.dtype.kind == "i" else a.dtype)
    return np.where(values > 0, values, values.dtype.type(0))


_max = partial(_extreme, np.maximum, np.bitwise_and)
_min = partial(_extreme, np.minimum, np.bitwise_or)

_FLOAT = _same(float16, float32)
_ARITHMETIC = _FLOAT | _same(int16, int32)
_WIDENING = _FLOAT | {(float16, float32)}
_NARROWING = frozenset({(float16, int8), (int16, int8), (float32, float16)})
_BITS = _same(int16, uint16)
_SHIFTS = _same(int16, uint16, int32, uint32)

ANY_16_OR_32 = _FLOAT | _SHIFTS | _same(bfloat16)

FORMULAS = {
    "add": Formula(_ARITHMETIC, np.add, accumulates=True),
    "sub": Formula(_ARITHMETIC, np.subtract, accumulates=True),
    "mul": Formula(_ARITHMETIC, np.multiply, accumulates=True),
    "div": Formula(_FLOAT, np.divide),
    "max": Formula(_ARITHMETIC, _max, accumulates=True),
    "min": Formula(_ARITHMETIC, _min, accumulates=True),
    "bitwise_and": Formula(_BITS, np.bitwise_and),
    "bitwise_or": Formula(_BITS, np.bitwise_or),
    "add_relu": Formula(_FLOAT | _same(int16), lambda a, b: _relu(a + b), accumulates=True),
    "sub_relu": Formula(_FLOAT | _same(int16), lambda a, b: _relu(a - b), accumulates=True),
    "add_relu_cast": Formula(_NARROWING, partial(_relu_of, np.add)),
    "sub_relu_cast": Formula(_NARROWING, partial(_relu_of, np.subtract)),
    "mul_cast": Formula(frozenset({(float16, int8), (float16, uint8)}), np.multiply),
    "mul_add_dst": Formula(_WIDENING, _multiply_add, reads_dst=True),
    "fused_mul_add": Formula(_FLOAT, lambda a, b, dst: _multiply_add(a, dst, b), reads_dst=True),
    "fused_mul_add_relu": Formula(_FLOAT, lambda a, b, dst: _relu(_multiply_add(a, dst, b)), reads_dst=True),
    "adds": Formula(_ARITHMETIC, np.add),
    "muls": Formula(_ARITHMETIC, np.multiply),
    "maxs": Formula(_ARITHMETIC, _max),
    "mins": Formula(_ARITHMETIC, _min),
    "leaky_relu": Formula(_FLOAT, lambda a, slope: np.where(np.signbit(a), a * slope, a)),
    "shift_left": Formula(_SHIFTS, np.left_shift),
    "shift_right": Formula(_SHIFTS, np.right_shift),
    "axpy": Formula(_WIDENING, lambda a, dst, scalar: _multiply_add(a, scalar, dst), reads_dst=True),
    "abs": Formula(_FLOAT, np.abs),
    "relu": Formula(_FLOAT | _same(int32), _relu),
    "bitwise_not": Formula(_BITS, np.invert),
    "reciprocal": Formula(_FLOAT, lambda a: 1 / _wide(a)),
    "rsqrt": Formula(_FLOAT, lambda a: 1 / np.sqrt(_wide(a))),
    "sqrt": Formula(_FLOAT, np.sqrt),
    "exp": Formula(_FLOAT, lambda a: np.exp(_wide(a))),
    "ln": Formula(_FLOAT, lambda a: np.log(_wide(a))),
    "duplicate": Formula(ANY_16_OR_32, lambda scalar: scalar),
    "copy": Formula(ANY_16_OR_32, lambda a: a),
}
