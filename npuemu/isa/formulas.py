"""The elementwise instructions, one row each.

Results are rounded once, to the destination's type. Multiply-adds and transcendental functions are
computed in float64 first, which makes them the same on every host and at least as exact as the chip's.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from npuemu.isa.dtypes import DataType, float16, float32, int8, int16, int32, uint8, uint16, uint32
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


def _shift_left(values: Array, bits: Array) -> Array:
    """A signed value keeps its sign bit, and loses the bits below it."""
    sign = values.dtype.type(np.iinfo(values.dtype).min)
    shifted: Array = (np.left_shift(values, bits) & ~sign) | (values & sign)
    return shifted


_FLOAT = _same(float16, float32)
_ARITHMETIC = _FLOAT | _same(int16, int32)
_WIDENING = _FLOAT | {(float16, float32)}
_NARROWING = frozenset({(float16, int8), (int16, int8), (float32, float16)})
_BITS = _same(int16, uint16)
_SHIFTS = _same(int16, uint16, int32, uint32)

ANY_16_OR_32 = _FLOAT | _SHIFTS

FORMULAS = {
    "add": Formula(_ARITHMETIC, np.add, accumulates=True),
    "sub": Formula(_ARITHMETIC, np.subtract, accumulates=True),
    "mul": Formula(_ARITHMETIC, np.multiply, accumulates=True),
    "div": Formula(_FLOAT, np.divide),
    "max": Formula(_ARITHMETIC, np.maximum, accumulates=True),
    "min": Formula(_ARITHMETIC, np.minimum, accumulates=True),
    "bitwise_and": Formula(_BITS, np.bitwise_and),
    "bitwise_or": Formula(_BITS, np.bitwise_or),
    "add_relu": Formula(_FLOAT | _same(int16), lambda a, b: _relu(a + b), accumulates=True),
    "sub_relu": Formula(_FLOAT | _same(int16), lambda a, b: _relu(a - b), accumulates=True),
    "add_relu_cast": Formula(_NARROWING, lambda a, b: _relu(_wide(a) + b)),
    "sub_relu_cast": Formula(_NARROWING, lambda a, b: _relu(_wide(a) - b)),
    "mul_cast": Formula(frozenset({(float16, int8), (float16, uint8)}), lambda a, b: _wide(a) * b),
    "mul_add_dst": Formula(_WIDENING, lambda a, b, dst: _wide(a) * b + dst, reads_dst=True),
    "fused_mul_add": Formula(_FLOAT, lambda a, b, dst: _wide(a) * dst + b, reads_dst=True),
    "fused_mul_add_relu": Formula(_FLOAT, lambda a, b, dst: _relu(_wide(a) * dst + b), reads_dst=True),
    "adds": Formula(_ARITHMETIC, np.add),
    "muls": Formula(_ARITHMETIC, np.multiply),
    "maxs": Formula(_ARITHMETIC, np.maximum),
    "mins": Formula(_ARITHMETIC, np.minimum),
    "leaky_relu": Formula(_FLOAT, lambda a, slope: np.where(a < 0, a * slope, a)),
    "shift_left": Formula(_SHIFTS, _shift_left),
    "shift_right": Formula(_SHIFTS, np.right_shift),
    "axpy": Formula(_WIDENING, lambda a, dst, scalar: _wide(a) * scalar + dst, reads_dst=True),
    "abs": Formula(_FLOAT, np.abs),
    "relu": Formula(_FLOAT | _same(int32), _relu),
    "bitwise_not": Formula(_BITS, np.invert),
    "reciprocal": Formula(_FLOAT, lambda a: 1 / _wide(a)),
    "rsqrt": Formula(_FLOAT, lambda a: 1 / np.sqrt(_wide(a))),
    "sqrt": Formula(_FLOAT, np.sqrt),
    "exp": Formula(_FLOAT, lambda a: np.exp(_wide(a))),
    "ln": Formula(_FLOAT, lambda a: np.log(_wide(a))),
    "duplicate": Formula(ANY_16_OR_32, lambda scalar: scalar),
}
