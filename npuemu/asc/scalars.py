"""Runtime scalars: typed numbers that follow C, as in a compiled kernel."""

import math
import operator
import struct
from collections.abc import Callable
from typing import Any, NoReturn, TypeAlias

import numpy as np

from npuemu.asc.program import running
from npuemu.asc.unsigned import note_unsigned
from npuemu.engine.values import ValueNeeded
from npuemu.errors import Fault, UsageError
from npuemu.isa.dtypes import DataType, bfloat16, float32, int1, int32

Runtime: TypeAlias = Any
"""A PlainValue, which the kernel API takes wherever it is annotated to take an int, a float or a bool."""

_Operation: TypeAlias = Callable[[Any, Any], Any]
_Method: TypeAlias = Callable[["PlainValue", Any], "PlainValue"]
_NUMBERS = (int, float, np.integer, np.floating, np.bool_)
_LOW, _HIGH = int32.low, int32.high
_QUICK = 2**30 - 1
"""CPython compares numbers up to this in one step."""
_KEPT = 1 << 14
_running = running.get
_FLOATS = {16: struct.Struct("e"), 32: struct.Struct("f"), 64: struct.Struct("d")}


def _quotient(a: int, b: int) -> int:
    if not b:
        raise Fault("division-by-zero", f"the integer {a} is divided by zero", "guard the division")
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def _ratio(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def _shift(shift: _Operation) -> _Operation:
    def checked(a: int, bits: int) -> Any:
        if not 0 <= bits < 64:
            raise Fault("bad-value", f"a scalar is shifted by {bits} bits", "shift by less than its width")
        return shift(a, bits)

    return checked


def _binary(symbol: str, on_ints: _Operation, on_floats: _Operation | None = None) -> tuple[_Method, _Method]:
    """An operator and its reflection. There is no promotion: the runtime operand on the left gives the type."""

    def compute(a: Any, b: Any, dtype: DataType, origin: int) -> "PlainValue":
        core = running.get().core
        core.clock += core.arithmetic_cycles
        if a is None or b is None:
            return PlainValue(None, dtype)
        if dtype.kind != "float":
            result = on_ints(a, b)
            return PlainValue(result if dtype.low <= result <= dtype.high else _fitted(result, dtype), dtype, origin)
        if on_floats is None:
            raise UsageError(f"`{symbol}` does not take runtime floats")
        return PlainValue(_rounded(on_floats(a, b), dtype), dtype, origin)

    def checked(self: "PlainValue", other: Any, is_reflected: bool) -> "PlainValue":
        if not isinstance(other, _OPERANDS):
            return NotImplemented  # type: ignore[no-any-return]
        dtype, given = self.dtype, other.value if type(other) is PlainValue else other
        a, b = self.value, converted(other, dtype)
        if dtype.kind == "uint":
            note_unsigned("arithmetic with", dtype)
        elif dtype is int1 and given not in (0, 1, None):
            _fitted(given, dtype)
        if is_reflected:
            a, b = b, a
        if symbol == "/" and dtype.kind != "float" and isinstance(given, float | np.floating) and a and b and a % b:
            _lose_fraction(f"the quotient {a / b:g} becomes {_quotient(a, b)}, because `/` works in {dtype} here")
        return compute(a, b, dtype, self.origin or getattr(other, "origin", 0))

    def forward(self: "PlainValue", other: Any) -> "PlainValue":
        """Two plain int32s are nearly all of a kernel's arithmetic, so that case is written out."""
        a = self.plain
        b = other.plain if type(other) is PlainValue else other if type(other) is int and 0 <= other < _QUICK else None
        if a is None or b is None:
            return checked(self, other, False)
        core = _running().core
        core.clock += core.arithmetic_cycles
        return INT32S[on_ints(a, b)]

    def reflected(self: "PlainValue", other: Any) -> "PlainValue":
        if (b := self.plain) is not None and type(other) is int and _LOW <= other <= _HIGH:
            core = _running().core
            core.clock += core.arithmetic_cycles
            return INT32S[on_ints(other, b)]
        return checked(self, other, True)

    return forward, reflected


def _comparison(holds: _Operation) -> Any:
    def compare(self: "PlainValue", other: Any) -> Any:
        if (a := self.plain) is not None:
            b = other.plain if type(other) is PlainValue else other
            if type(b) is int and _LOW <= b <= _HIGH:
                core = running.get().core
                core.clock += core.arithmetic_cycles
                return _TRUE if holds(a, b) else _FALSE
        a, dtype = self.value, self.dtype
        if isinstance(other, _OPERANDS):
            b = converted(other, dtype)
            if dtype.kind == "uint":
                note_unsigned("a comparison of", dtype)
        else:
            return NotImplemented
        core = running.get().core
        core.clock += core.arithmetic_cycles
        return PlainValue(
            None if a is None or b is None else int(holds(a, b)), int1, self.origin or getattr(other, "origin", 0)
        )

    return compare


class PlainValue:
    """A runtime scalar. Its `value` is None if it comes from bytes that a timing-only launch did not compute."""

    __slots__ = ("dtype", "origin", "plain", "value")
    __array_ufunc__ = None  # a NumPy scalar on the left hands the operation over to us

    def __init__(self, value: Any, dtype: DataType, origin: int = 0) -> None:
        self.value = value
        self.origin = origin
        """If it was computed from unwritten bytes, the number of their origin."""
        self.dtype = dtype
        self.plain: int | None = value if dtype is int32 and not origin else None
        """The value, if it is an int32 about which there is nothing to find out or to report."""

    __add__, __radd__ = _binary("+", operator.add, operator.add)
    __sub__, __rsub__ = _binary("-", operator.sub, operator.sub)
    __mul__, __rmul__ = _binary("*", operator.mul, operator.mul)
    __truediv__, __rtruediv__ = _binary("/", _quotient, _ratio)
    __floordiv__, __rfloordiv__ = _binary("//", _quotient, _ratio)
    __mod__, __rmod__ = _binary("%", lambda a, b: a - _quotient(a, b) * b)
    __lshift__, __rlshift__ = _binary("<<", _shift(operator.lshift))
    __rshift__, __rrshift__ = _binary(">>", _shift(operator.rshift))
    __and__, __rand__ = _binary("&", operator.and_)
    __or__, __ror__ = _binary("|", operator.or_)
    __xor__, __rxor__ = _binary("^", operator.xor)
    __eq__ = _comparison(operator.eq)
    __ne__ = _comparison(operator.ne)
    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)
    _ceildiv, _ = _binary("ceildiv", lambda a, b: _quotient(a + b - 1, b))

    def ceildiv(self, other: int) -> Runtime:
        return self._ceildiv(other)

    def cast(self, dtype: DataType) -> Runtime:
        """The value as another type, cut down without a warning if it does not fit."""
        _require_convertible(self.dtype, dtype)
        if self.dtype.kind == "uint" and dtype.kind != "int" and dtype is not self.dtype:
            note_unsigned(f"a cast to {dtype} of", self.dtype)
        value = self.value
        if value is not None:
            value = _rounded(value, dtype) if dtype.is_float() else _wrapped(_truncated(value, dtype), dtype)
        return PlainValue(value, dtype, self.origin)

    def logical_and(self, other: object) -> Runtime:
        return self.cast(int1) & number(other, int1)

    def logical_or(self, other: object) -> Runtime:
        return self.cast(int1) | number(other, int1)

    def __neg__(self) -> Runtime:
        return self * -1 if self.dtype.is_float() else 0 - self

    def __pos__(self) -> Runtime:
        return self

    def __abs__(self) -> Runtime:
        return -self if self < 0 else self

    def __pow__(self, _: object) -> NoReturn:
        raise UsageError("`**` does not take runtime values; multiply or shift instead")

    __rpow__ = __pow__

    def __invert__(self) -> NoReturn:
        raise UsageError("`~` does not take runtime values; write `x ^ -1`, or `not x`")

    def known(self) -> Any:
        """The Python number, for control flow or an address."""
        if self.value is None:
            raise ValueNeeded
        if self.origin:
            running.get().steer(self.origin)
        return self.value

    def __bool__(self) -> bool:
        return self is _TRUE or (self is not _FALSE and bool(self.known()))

    def __index__(self) -> int:
        if self.dtype.kind == "float":
            raise TypeError(f"a runtime {self.dtype} cannot be used as an integer")
        return self.known()  # type: ignore[no-any-return]

    def __int__(self) -> int:
        return int(self.known())

    def __float__(self) -> float:
        return float(self.known())

    def __hash__(self) -> int:
        return hash(self.known())

    def __repr__(self) -> str:
        return "<not computed>" if self.value is None else repr(self.value)

    def __format__(self, spec: str) -> str:
        return repr(self) if self.value is None else format(self.value, spec)


class _Int32s(dict[int, PlainValue]):
    """The runtime int32 for each integer. Runtime values never change, so the small ones are made once."""

    def __missing__(self, value: int) -> PlainValue:
        result = PlainValue(value if _LOW <= value <= _HIGH else _fitted(value, int32), int32)
        if 0 <= value <= _KEPT:
            self[value] = result
        return result


INT32S = _Int32s()
_FALSE, _TRUE = PlainValue(0, int1), PlainValue(1, int1)
_OPERANDS = (PlainValue, *_NUMBERS)


def number(value: Any, dtype: DataType) -> Runtime:
    """A runtime value of the given type."""
    return value.cast(dtype) if isinstance(value, PlainValue) else PlainValue(converted(value, dtype), dtype)


def ceildiv(x: int, y: int) -> int:
    return (x + y - 1) // y


def materialised(value: Any) -> Any:
    """A number as the runtime value that it becomes when passed to or from a jit function; else unchanged."""
    if type(value) is int and _LOW <= value <= _HIGH:
        return INT32S[value]
    if type(value) is PlainValue or not isinstance(value, _NUMBERS):
        return value
    if isinstance(value, np.generic) and not isinstance(value, np.bool_):
        return PlainValue(value.item(), DataType(value.dtype.name))
    return number(value, int1 if isinstance(value, bool | np.bool_) else int32 if isinstance(value, int) else float32)


def converted(value: Any, dtype: DataType) -> Any:
    """The Python number that `value` becomes where a `dtype` is expected, with a warning if that changes it."""
    if type(value) is PlainValue:
        if value.dtype is dtype:
            return value.value
        _require_convertible(value.dtype, dtype)
        value = value.value
        if value is None:
            return None
    elif type(value) is not int:
        if not isinstance(value, _NUMBERS):
            raise UsageError(f"expected a number, not {type(value).__name__}")
        value = value.item() if isinstance(value, np.generic) else value
    if dtype.kind == "float":
        return _rounded(value, dtype)
    if type(value) is not int:
        exact, value = value, _truncated(value, dtype)
        if value != exact and dtype is not int1:
            _lose_fraction(f"{exact} becomes {value}, because it is used as {dtype}")
    return value if dtype.low <= value <= dtype.high else _overflow(value, dtype)


def _lose_fraction(how: str) -> None:
    running.get().warn(
        "fraction-lost",
        f"{how} and nothing is promoted to float",
        "convert the integer operand first, with .cast(asc.float32)",
    )


def _require_convertible(source: DataType, target: DataType) -> None:
    if source.is_float() != target.is_float() and source.bitwidth != target.bitwidth and target is not int1:
        raise UsageError(
            f"a runtime {source} cannot become {target}: integers and floats convert only at equal width, "
            f"so go through .cast(asc.{target.kind}{max(source.bitwidth, 16)})"
        )


def _truncated(value: float, dtype: DataType) -> int:
    """A float's whole part. C leaves one that does not fit undefined; here it saturates, and NaN is 0."""
    if dtype is int1:
        return int(value != 0)
    if isinstance(value, int):
        return int(value)
    return 0 if math.isnan(value) else int(min(max(value, dtype.low), dtype.high))


def _wrapped(value: int, dtype: DataType) -> int:
    return (value - dtype.low) % (1 << dtype.bitwidth) + dtype.low


def _fitted(value: Any, dtype: DataType) -> int:
    """An operand or a result of arithmetic that its type cannot hold. As a condition, any number fits one bit."""
    if dtype is int1:
        running.get().warn(
            "integer-overflow",
            f"{value} becomes 1, because arithmetic on the result of a comparison has only one bit",
            "widen the comparison first, as in (a > b).cast(asc.int32), or write `x if a > b else 0`",
        )
    return _overflow(value, dtype)


def _overflow(value: int, dtype: DataType) -> int:
    if dtype is int1:
        return 1
    wrapped = _wrapped(value, dtype)
    running.get().warn(
        "integer-overflow",
        f"{value} does not fit {dtype} and wraps to {wrapped}",
        "use a wider type: pass np.int64(value) to the launch, or .cast(asc.int64) the left operand",
    )
    return wrapped


def _rounded(value: float, dtype: DataType) -> float:
    if dtype is bfloat16:
        with np.errstate(over="ignore"):
            return float(np.array(value, np.float64).astype(dtype.numpy))
    codec = _FLOATS[dtype.bitwidth]
    try:
        return codec.unpack(codec.pack(value))[0]  # type: ignore[no-any-return]
    except OverflowError:
        return math.copysign(math.inf, value)
