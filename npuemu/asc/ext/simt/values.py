"""What a variable of a thread can hold, and C's conversions between types.

A value is an array with an element for each thread, a NumPy scalar that all threads share, a Python number (a literal,
which takes its type from what it meets), or `Unknown`. No array is ever changed in place.
"""

from functools import cache, lru_cache
from typing import Any, TypeAlias

import numpy as np

from npuemu.asc.enums import RoundMode
from npuemu.engine.values import ValueNeeded
from npuemu.errors import UsageError
from npuemu.isa.dtypes import DataType, int1
from npuemu.isa.rounding import convert

Value: TypeAlias = Any
Type: TypeAlias = np.dtype[Any]

BOOL, I32, U32, I64, U64, F32, F64 = map(np.dtype, ("bool", "int32", "uint32", "int64", "uint64", "float32", "float64"))
WIDE = frozenset({I32, U32, I64, U64, F32, np.dtype("float16")})
"""Types that arithmetic does not promote."""


class Unknown:
    """A value that a timing-only launch has not computed."""

    __slots__ = ("dtype",)

    def __init__(self, dtype: Type) -> None:
        self.dtype = dtype


class Single(float):
    """A float literal that a loop carries. It is still a constant, but meets other types as float32."""


class Outcome(int):
    """A run-time condition that has come out the same for all threads without an instruction, as `and` may."""


LITERALS = frozenset({int, float, bool, Single, Outcome})
_TYPED = (np.ndarray, np.generic, Unknown)
_NUMBERS = (*_TYPED, int, float)


def is_typed(value: Value) -> bool:
    return isinstance(value, _TYPED)


def varies(condition: Value) -> bool:
    """Whether it could have been different with other data."""
    return isinstance(condition, _TYPED) or type(condition) is Outcome


def is_number(value: Value) -> bool:
    return isinstance(value, _NUMBERS)


def is_float(dtype: Type) -> bool:
    return dtype.kind not in "iub"


def known(value: Value) -> Value:
    """The value, for control flow or an address."""
    if type(value) is Unknown:
        raise ValueNeeded
    return value


def numpy_type(dtype: object) -> Type:
    if isinstance(dtype, np.dtype):
        return dtype
    if dtype is int1:
        return BOOL
    if not isinstance(dtype, DataType) or not dtype.size:
        raise UsageError(f"a thread's values have types such as asc.int32 or asc.float16, not {dtype!r}")
    return dtype.numpy


def typed(value: Value) -> Value:
    """A literal as C types it; any other number as it is."""
    if is_typed(value):
        return value
    if not isinstance(value, int | float):
        raise UsageError(f"expected a number, not {described(value)}")
    return converted(value, BOOL if type(value) in (bool, Outcome) else _literal_type(value, I32))


def described(value: object) -> str:
    return f"a value of {value.dtype}" if is_typed(value) else f"a {type(value).__name__}"  # type: ignore[attr-defined]


def promoted(dtype: Type) -> Type:
    return dtype if is_float(dtype) or dtype.itemsize >= 4 else I32


@cache
def common(first: Type, second: Type) -> Type:
    """C's usual arithmetic conversions."""
    if floats := {dtype for dtype in (first, second) if is_float(dtype)}:
        return floats.pop() if len(floats) == 1 else F64 if F64 in floats else F32
    return max(promoted(first), promoted(second), key=lambda dtype: (dtype.itemsize, dtype.kind == "u"))


def converted(value: Value, dtype: Type) -> Value:
    """C's conversion. Integers wrap; a float is truncated, and saturates where C leaves it undefined."""
    if type(value) is Unknown:
        return value if value.dtype is dtype else Unknown(dtype)
    if isinstance(value, _TYPED):
        source = value.dtype
        if source is dtype:
            return value
    elif isinstance(value, int):
        return _whole(value, dtype)
    elif isinstance(value, float):
        value, source = np.float64(value), F64
    else:
        raise UsageError(f"expected a number, not {described(value)}")
    if dtype.kind in "iu" and source.kind not in "iub":
        return rounded(value, dtype, RoundMode.CAST_TRUNC)
    if type(value) is not np.ndarray and dtype.kind == "i" and source.itemsize < dtype.itemsize:
        return dtype.type(int(value))  # a scalar's astype is slow
    return value.astype(dtype)


@lru_cache(maxsize=4096)
def _whole(value: int, dtype: Type) -> Value:
    return (np.uint64 if _literal_type(value, I64) is U64 else np.int64)(value).astype(dtype)


def rounded(value: Value, dtype: Type, mode: RoundMode) -> Value:
    result = convert(np.atleast_1d(value), DataType(dtype.name), mode)
    return result if type(value) is np.ndarray else result[0]


def balanced(a: Value, b: Value) -> tuple[Value, Value, Type | None]:
    """Two operands in their common type, which is None unless both are numbers and one is typed."""
    x: Any = getattr(a, "dtype", None)
    y: Any = getattr(b, "dtype", None)
    if x is y and x in WIDE:
        return a, b, x
    if isinstance(a, _TYPED):
        if isinstance(b, _TYPED):
            dtype = common(x, y)
            return a if x is dtype else converted(a, dtype), b if y is dtype else converted(b, dtype), dtype
        if isinstance(b, (int, float)):
            b, dtype = _literal(b, x) if b else _zero(b, x)
            return a if x is dtype else converted(a, dtype), b, dtype
    elif isinstance(b, _TYPED) and isinstance(a, (int, float)):
        a, dtype = _literal(a, y) if a else _zero(a, y)
        return a, b if y is dtype else converted(b, dtype), dtype
    return a, b, None


@lru_cache(maxsize=4096, typed=True)
def _literal(value: float, partner: Type) -> tuple[Value, Type]:
    dtype = common(_literal_type(value, partner), partner)
    return converted(value, dtype), dtype


def _zero(value: float, partner: Type) -> tuple[Value, Type]:
    """A cache cannot tell 0.0 from -0.0."""
    return _literal.__wrapped__(value, partner) if isinstance(value, float) else _literal(value, partner)


def _literal_type(value: float, partner: Type) -> Type:
    if isinstance(value, float):
        return partner if is_float(partner) and type(value) is not Single else F32
    if not -(2**63) <= value < 2**64:
        raise UsageError(f"{value} does not fit any integer type")
    if -(2**31) <= value < 2**31:
        return I32
    return U32 if partner == U32 and 0 <= value < 2**32 else I64 if value < 2**63 else U64


def truth(value: Value) -> Value:
    """A number as a condition; anything else by Python's rule."""
    if not is_typed(value):
        return value if type(value) is Outcome else bool(value)
    return value if value.dtype is BOOL else Unknown(BOOL) if type(value) is Unknown else value != 0
