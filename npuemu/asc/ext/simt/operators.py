"""Python's operators with C's meaning, over all threads at once. Each counts the instructions that it would take."""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from npuemu.asc.ext.simt.pointers import Pointer, holds_values
from npuemu.asc.ext.simt.threads import NOBODY, Threads
from npuemu.asc.ext.simt.values import (
    BOOL,
    I32,
    U32,
    WIDE,
    Outcome,
    Single,
    Type,
    Unknown,
    Value,
    balanced,
    converted,
    described,
    is_float,
    is_number,
    is_typed,
    promoted,
    truth,
    typed,
)
from npuemu.errors import Fault, UsageError
from npuemu.timing.simt_demand import Operation

Binary: TypeAlias = Callable[[Threads, Value, Value], Value]
_BY_CONSTANT = 3
"""Instructions in a division by a constant: a multiplication, an addition and a shift."""


def _plain(symbol: str, on_constants: Callable[[Any, Any], Any], a: Value, b: Value) -> Value:
    """An operator whose operands are not both numbers, or are both literals."""
    if is_typed(a) or is_typed(b) or type(a) is Pointer or type(b) is Pointer:
        raise UsageError(f"`{symbol}` does not take {described(a)} and {described(b)}")
    if symbol not in "+*" and holds_values((a, b)):
        raise UsageError(f"`{symbol}` does not take whole tuples or lists of run-time values; take them item by item")
    return _as_precise(on_constants(a, b), a, b)


def _as_precise(result: Value, *operands: Value) -> Value:
    return Single(result) if type(result) is float and Single in map(type, operands) else result


def _integers_only(symbol: str, dtype: Type) -> None:
    if is_float(dtype):
        raise UsageError(f"`{symbol}` takes integers, not {dtype}")


def _binary(symbol: str, apply: Callable[[Any, Any], Any], result: Type | None = None, wide: int = 2) -> Binary:
    """`wide` is its number of instructions on 64 bits."""
    is_bitwise = symbol in "&|^"
    slots = {dtype: wide if dtype.itemsize == 8 else 1 for dtype in WIDE if not (is_bitwise and is_float(dtype))}

    def operate(threads: Threads, a: Value, b: Value) -> Value:
        if type(a) is np.ndarray:  # the commonest case, without a call
            own, other = a.dtype, type(b)
            if (other is own.type or (other is np.ndarray and b.dtype is own)) and own in slots:
                threads.slots += slots[own]
                return apply(a, b)
        elif type(a) is int and type(b) is int:
            return apply(a, b)
        a, b, dtype = balanced(a, b)
        if dtype is None:
            if type(a) is Pointer and symbol in "+-":
                return a.moved(threads, b, symbol == "-")
            if type(b) is Pointer and symbol == "+":
                return b.moved(threads, a, False)
            return _plain(symbol, apply, a, b)
        threads.slots += wide if dtype.itemsize == 8 else 1
        if is_bitwise:
            _integers_only(symbol, dtype)
        if type(a) is Unknown or type(b) is Unknown:
            return Unknown(dtype if result is None else result)
        return apply(a, b)

    return operate


add = _binary("+", operator.add)
subtract = _binary("-", operator.sub)
multiply = _binary("*", operator.mul, wide=4)
bit_and = _binary("&", operator.and_)
bit_or = _binary("|", operator.or_)
bit_xor = _binary("^", operator.xor)
equal = _binary("==", operator.eq, BOOL)
unequal = _binary("!=", operator.ne, BOOL)
less = _binary("<", operator.lt, BOOL)
at_most = _binary("<=", operator.le, BOOL)
greater = _binary(">", operator.gt, BOOL)
at_least = _binary(">=", operator.ge, BOOL)


def divide(threads: Threads, a: Value, b: Value) -> Value:
    a, b, dtype = balanced(a, b)
    if dtype is None:
        return _plain("/", operator.truediv, a, b)
    if not is_float(dtype):
        raise UsageError("`/` has two integers here; write `//` for C's quotient, or cast one to a float")
    threads.charge(Operation.FLOAT_DIVISION)
    return Unknown(dtype) if type(a) is Unknown or type(b) is Unknown else a / b


def quotient(threads: Threads, a: Value, b: Value) -> Value:
    """`//`, which rounds towards zero."""
    if type(a) is int and type(b) is int:
        return _truncated(a, b)
    last = threads.quotient
    if last[0] is a and last[1] is b and last[2] is threads.mask:
        return last[3]
    x, y, dtype = balanced(a, b)
    if dtype is None:
        return _plain("//", _truncated, a, b)
    _integers_only("//", dtype)
    if type(b) is int:
        threads.slots += (_BY_CONSTANT if b & b - 1 else 1) * (1 if dtype.itemsize == 4 else 4)
    else:
        threads.charge(Operation.DIVISION if dtype.itemsize == 4 else Operation.WIDE_DIVISION)
    if type(y) is not Unknown and (thread := threads.culprit(y == 0)) is not None:
        raise Fault("division-by-zero", f"{threads.who(thread)} divides an integer by zero", "guard the division")
    if type(x) is Unknown or type(y) is Unknown:
        result: Value = Unknown(dtype)
    else:
        result = x // y if dtype.kind == "u" else (x - np.fmod(x, y)) // y
    if threads.mask is not NOBODY:
        threads.quotient = a, b, threads.mask, result
    return result


def remainder(threads: Threads, a: Value, b: Value) -> Value:
    """`%`, which has the sign of `a`."""
    if type(b) is int and b > 0 and not b & b - 1 and is_typed(a) and a.dtype.kind == "u":
        return bit_and(threads, a, b - 1)
    return subtract(threads, a, multiply(threads, quotient(threads, a, b), b))


def _truncated(a: Any, b: Any) -> int:
    if not (isinstance(a, int) and isinstance(b, int)):
        raise UsageError(f"`//` and `%` take integers, not {described(a)} and {described(b)}")
    if not b:
        raise Fault("division-by-zero", f"the integer {a} is divided by zero", "guard the division")
    return abs(a) // abs(b) * int(math.copysign(1, a * b))


def _shift(symbol: str, apply: Callable[[Any, Any], Any]) -> Binary:
    def operate(threads: Threads, a: Value, bits: Value) -> Value:
        if type(a) is np.ndarray and type(bits) is int and 0 <= bits < 32 and a.dtype in (I32, U32):
            threads.slots += 1
            return apply(a, converted(bits, a.dtype))
        if not (is_typed(a) or is_typed(bits)):
            return _plain(symbol, apply, a, bits)
        a = typed(a)
        count: Value = bits if type(bits) is int else typed(bits)
        dtype = promoted(a.dtype)
        _integers_only(symbol, dtype)
        if type(count) is not int:
            _integers_only(symbol, count.dtype)
        threads.slots += dtype.itemsize // 4
        if type(count) is Unknown:
            return Unknown(dtype)
        if (thread := threads.culprit((count < 0) | (count >= 8 * dtype.itemsize))) is not None:
            by = count[thread] if type(count) is np.ndarray else count
            raise Fault(
                "bad-value",
                f"{threads.who(thread)} shifts a value of {dtype} by {by} bits",
                "shift by less than its width, or cast it to a wider type first",
            )
        if type(a) is Unknown:
            return Unknown(dtype)
        return apply(converted(a, dtype), count.astype(dtype) if type(count) is np.ndarray else dtype.type(count))

    return operate


shift_left = _shift("<<", operator.lshift)
shift_right = _shift(">>", operator.rshift)


def power(threads: Threads, a: Value, b: Value) -> Value:
    if is_typed(a) or is_typed(b):
        raise UsageError("`**` does not take run-time values; multiply, shift or call simt.powf")
    return a**b


def _unary(symbol: str, apply: Callable[[Any], Any]) -> Callable[[Threads, Value], Value]:
    def operate(threads: Threads, a: Value) -> Value:
        if not is_typed(a):
            return _as_precise(apply(a), a)
        if symbol == "~":
            _integers_only(symbol, a.dtype)
        threads.slots += 1
        a = converted(a, promoted(a.dtype))
        return Unknown(a.dtype) if type(a) is Unknown else apply(a)

    return operate


negative = _unary("-", operator.neg)
positive = _unary("+", operator.pos)
inverted = _unary("~", operator.invert)
absolute = _unary("abs", operator.abs)


def negated(threads: Threads, a: Value) -> Value:
    """`not`, which a branch or a selection absorbs."""
    a = truth(a)
    if type(a) is Outcome:
        return Outcome(not a)
    return not a if type(a) is bool else a if type(a) is Unknown else ~a


def identical(threads: Threads, a: Value, b: Value) -> bool:
    if is_number(a) and is_number(b) and (is_typed(a) or is_typed(b)):
        raise UsageError("`is` does not compare run-time values; write `==`")
    return a is b


def distinct(threads: Threads, a: Value, b: Value) -> bool:
    return not identical(threads, a, b)


def logical(threads: Threads, operand: Value) -> Value:
    """An operand of `and` or `or` that Python would give as the result, where C gives 0 or 1."""
    if is_typed(operand):
        is_plain = type(operand) is Unknown or threads.culprit((operand != 0) & (operand != 1)) is None
    else:
        is_plain = not operand or operand == 1
    if not is_plain:
        raise UsageError(
            "`and` and `or` give 0 or 1 here, not one of their operands as in Python; "
            "write `bool(a or b)` for a truth value, or `a if a else b` for an operand"
        )
    return operand


def extreme(name: str, pick: Callable[[Any, Any], Any], of_constants: Callable[[Any, Any], Any]) -> Binary:
    """`min` or `max`. Given a NaN, it returns the other operand."""

    def operate(threads: Threads, a: Value, b: Value) -> Value:
        a, b, dtype = balanced(a, b)
        if dtype is None:
            if not (is_number(a) and is_number(b)):
                raise UsageError(f"`{name}` takes numbers, not {described(a)} and {described(b)}")
            return _as_precise(of_constants(a, b), a, b)
        threads.slots += 1 + (dtype.itemsize == 8)
        return Unknown(dtype) if type(a) is Unknown or type(b) is Unknown else pick(a, b)

    return operate


smaller = extreme("min", np.fmin, min)
larger = extreme("max", np.fmax, max)
