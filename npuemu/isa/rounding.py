"""Conversion between element types, in each of the hardware's rounding modes."""

from collections.abc import Callable
from enum import IntEnum

import numpy as np

from npuemu.isa.dtypes import DataType, bfloat16, float16, float32, int4, int8, int16, int32, int64, uint8
from npuemu.isa.memory import Array


class RoundMode(IntEnum):
    CAST_NONE = 0
    CAST_RINT = 1
    CAST_FLOOR = 2
    CAST_CEIL = 3
    CAST_ROUND = 4
    CAST_TRUNC = 5
    CAST_ODD = 6


_NONE = frozenset({RoundMode.CAST_NONE})
_ROUNDING = frozenset(RoundMode) - {RoundMode.CAST_NONE, RoundMode.CAST_ODD}

CASTS = {
    (float32, float16): frozenset(RoundMode),
    (float32, bfloat16): _ROUNDING,
    (float32, float32): _ROUNDING,
    (float32, int16): _ROUNDING,
    (float32, int32): _ROUNDING,
    (float32, int64): _ROUNDING,
    (float16, float32): _NONE,
    (float16, int4): _ROUNDING | _NONE,
    (float16, int8): _ROUNDING | _NONE,
    (float16, uint8): _ROUNDING | _NONE,
    (float16, int16): _ROUNDING,
    (float16, int32): _ROUNDING,
    (bfloat16, float32): _NONE,
    (bfloat16, int32): _ROUNDING,
    (int4, float16): _NONE,
    (int8, float16): _NONE,
    (uint8, float16): _NONE,
    (int16, float16): _ROUNDING | _NONE,
    (int16, float32): _NONE,
    (int32, float32): _ROUNDING | _NONE,
    (int32, int16): _NONE,
    (int32, int64): _NONE,
    (int32, float16): frozenset(RoundMode),
    (int64, float32): _ROUNDING,
    (int64, int32): _NONE,
}
"""The modes in which the vector unit converts each source type to each target type."""


def _half_away(values: Array) -> Array:
    whole = np.trunc(values)
    return np.where(np.abs(values - whole) >= 0.5, whole + np.sign(values), whole)


_TO_WHOLE: dict[RoundMode, Callable[[Array], Array]] = {
    RoundMode.CAST_NONE: np.rint,
    RoundMode.CAST_RINT: np.rint,
    RoundMode.CAST_FLOOR: np.floor,
    RoundMode.CAST_CEIL: np.ceil,
    RoundMode.CAST_ROUND: _half_away,
    RoundMode.CAST_TRUNC: np.trunc,
}


def convert(values: Array, target: DataType, mode: RoundMode = RoundMode.CAST_RINT) -> Array:
    """`values` as `target`. Integers saturate and take NaN as 0; floats overflow to infinity."""
    if target.is_int():
        if values.dtype.kind in "iu":
            return np.clip(values.astype(np.int64), target.low, target.high).astype(target.numpy)
        whole = _TO_WHOLE[mode](values.astype(np.float64))
        whole[np.isnan(whole)] = 0
        result = np.clip(whole, target.low, target.high).astype(target.numpy)
        if target.size == 8:  # float64 cannot hold the largest int64
            result[whole >= target.high] = target.high
        return result
    if mode <= RoundMode.CAST_RINT and values.dtype != np.int64:
        return values.astype(target.numpy)
    return _narrow(_as_double(values), target, mode)


def to_whole(values: Array, mode: RoundMode) -> Array:
    """Floats rounded to whole numbers of the same type. A zero comes out positive."""
    return _TO_WHOLE[mode](values) + 0


def pack_int4(pairs: Array, mode: RoundMode) -> Array:
    """A byte for each uint32 that holds two halves. The first element takes the low four bits."""
    nibbles = convert(np.ascontiguousarray(pairs).view(np.float16), int8, mode).clip(int4.low, int4.high) & 0xF
    packed: Array = (nibbles[::2] | nibbles[1::2] << 4).view(np.uint8)
    return packed


def unpack_int4(packed: Array) -> Array:
    """The reverse of `pack_int4`."""
    nibbles = np.stack([packed << 4, packed], axis=1).view(np.int8) >> 4
    return nibbles.astype(np.float16).view(np.uint32).ravel()


def _as_double(values: Array) -> Array:
    """Integers too long for float64 are rounded to odd, which leaves any later rounding unchanged."""
    if values.dtype == np.int64:
        odd = (values & ~0x7FF) | np.where(values & 0x7FF, 0x800, 0)
        values = np.where((values > 1 << 53) | (values < -(1 << 53)), odd, values)
    return values.astype(np.float64)


def _narrow(exact: Array, target: DataType, mode: RoundMode) -> Array:
    nearest = exact.astype(target.numpy)
    if mode <= RoundMode.CAST_RINT:
        return nearest
    infinity = np.array(np.inf, target.numpy)
    below = np.where(nearest.astype(np.float64) > exact, np.nextafter(nearest, -infinity), nearest)
    above = np.where(nearest.astype(np.float64) < exact, np.nextafter(nearest, infinity), nearest)
    if mode is RoundMode.CAST_FLOOR:
        return below
    if mode is RoundMode.CAST_CEIL:
        return above
    inward, outward = np.where(exact < 0, above, below), np.where(exact < 0, below, above)
    if mode is RoundMode.CAST_TRUNC:
        return inward
    if mode is RoundMode.CAST_ODD:
        return np.where(inward.view(f"u{target.size}") & 1, inward, outward)
    tie = exact - below.astype(np.float64) == above.astype(np.float64) - exact
    return np.where(tie, outward, nearest)
