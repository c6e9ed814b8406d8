"""The scalar unit's own instructions: counting bits and rounding. Each is one step of arithmetic."""

from collections.abc import Callable
from typing import Any

import numpy as np

from npuemu.asc.arguments import field, member, require_types
from npuemu.asc.enums import RoundMode
from npuemu.asc.program import running
from npuemu.asc.scalars import PlainValue, Runtime, converted, number
from npuemu.errors import Fault, UsageError
from npuemu.isa.dtypes import DataType, float16, float32, int32, int64, uint64
from npuemu.isa.rounding import convert

__all__ = [
    "count_bits_cnt_same_as_sign_bit",
    "scalar_cast",
    "scalar_count_leading_zero",
    "scalar_get_count_of_value",
    "scalar_get_sff_value",
]

_MODES = {
    float16: (RoundMode.CAST_ODD,),
    int32: (RoundMode.CAST_RINT, RoundMode.CAST_FLOOR, RoundMode.CAST_CEIL, RoundMode.CAST_ROUND),
}


def scalar_cast(value_in: float, dtype: DataType, round_mode: RoundMode) -> Runtime:
    """A float32 as int32 or float16, rounded as `cast` would."""
    require_types("scalar_cast", (float32, dtype), [(float32, target) for target in _MODES])
    if member(round_mode, RoundMode, "`round_mode`") not in _MODES[dtype]:
        raise Fault(
            "bad-value",
            f"`scalar_cast` to {dtype} has no {round_mode.name}",
            f"use {' or '.join(mode.name for mode in _MODES[dtype])}",
        )

    def rounded(value: float) -> Any:
        with np.errstate(all="ignore"):
            return convert(np.array([value], np.float32), dtype, round_mode).item()

    return _step(rounded, converted(value_in, float32), dtype)


def scalar_get_sff_value(value_in: int, count_value: int) -> Runtime:
    """The place of the lowest of 64 bits that equals `count_value`, or -1."""
    flip = _flip("scalar_get_sff_value", count_value)
    return _step(lambda bits: ((bits ^ flip) & -(bits ^ flip)).bit_length() - 1, _bits(value_in))


def scalar_get_count_of_value(value_in: int, count_value: int) -> Runtime:
    """How many of 64 bits equal `count_value`."""
    flip = _flip("scalar_get_count_of_value", count_value)
    return _step(lambda bits: (bits ^ flip).bit_count(), _bits(value_in))


def scalar_count_leading_zero(value_in: int) -> Runtime:
    return _step(lambda bits: 64 - bits.bit_length(), _bits(value_in))


def count_bits_cnt_same_as_sign_bit(value_in: int) -> Runtime:
    """How many bits after the sign of an int64 repeat it, or -1 if they all do."""
    return _step(lambda n: -1 if n in (0, -1) else 63 - max(n, ~n).bit_length(), converted(value_in, int64))


def _bits(value: int) -> Any:
    """A negative value is sign-extended without a warning: its bits are what is wanted."""
    return number(PlainValue(value, int64) if type(value) is int and value < 0 else value, uint64).value


def _flip(call: str, count_value: object) -> int:
    """What turns the bits that equal `count_value` into ones."""
    if isinstance(count_value, PlainValue):
        raise UsageError(f"`count_value` of `{call}` must be a compile-time 0 or 1")
    return 0 if field(count_value, "`count_value`", 1) else uint64.high


def _step(compute: Callable[[Any], Any], value: Any, dtype: DataType = int64) -> PlainValue:
    core = running.get().core
    core.clock += core.arithmetic_cycles
    return PlainValue(None if value is None else compute(value), dtype)
