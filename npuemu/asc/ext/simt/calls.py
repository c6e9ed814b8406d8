"""What translated code does with calls and outer names."""

import builtins
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from npuemu.asc.constexpr import Constant
from npuemu.asc.ext.simt import operators
from npuemu.asc.ext.simt.items import Fixed
from npuemu.asc.ext.simt.loops import constant, ranged
from npuemu.asc.ext.simt.pointers import Pointer, holds_values
from npuemu.asc.ext.simt.threads import Threads
from npuemu.asc.ext.simt.values import (
    BOOL,
    F32,
    I32,
    Unknown,
    Value,
    converted,
    described,
    is_float,
    is_typed,
    numpy_type,
    truth,
    varies,
)
from npuemu.asc.ext.simt.variables import selected
from npuemu.asc.scalars import PlainValue
from npuemu.errors import Fault, UsageError
from npuemu.isa.dtypes import DataType, int1

_OPAQUE = (Pointer, np.ndarray, np.generic, Unknown)


class Intrinsic:
    """A call that only a thread can make. `run` takes the threads, and then the call's own arguments."""

    def __init__(self, run: Callable[..., Any]) -> None:
        self.run = run
        self.discarding = run
        """What runs instead if the result is not used."""
        functools.update_wrapper(self, run)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise UsageError("this call works only inside a function marked @simt.function")


class Register:
    """A value that the hardware gives each thread."""

    def __init__(self, read: Callable[[Threads], Value]) -> None:
        self.read = read


def declared(threads: Threads, dtype: Any, value: Value) -> Value:
    """C's cast."""
    if type(value) is Pointer:
        raise UsageError("a pointer changes its type with simt.reinterpret_cast")
    dtype = numpy_type(dtype)
    if getattr(value, "dtype", None) is dtype:
        return value
    if is_typed(value) and value.dtype != dtype and (is_float(dtype) or is_float(value.dtype) or dtype.itemsize < 4):
        threads.slots += 1
    return converted(value, dtype)


def annotated(threads: Threads, annotation: Any, value: Value) -> Value:
    """A variable that is annotated with an element type has that type. Other annotations are for type checkers."""
    return declared(threads, annotation, value) if type(annotation) is DataType else value


def _as(kind: type, dtype: np.dtype[Any]) -> Callable[[Threads, Value], Value]:
    return lambda threads, value: declared(threads, dtype, value) if varies(value) else kind(value)


def _folded(operate: operators.Binary) -> Callable[..., Value]:
    def fold(threads: Threads, *values: Value) -> Value:
        return functools.reduce(
            functools.partial(operate, threads), values if values[1:] else constant(threads, *values)
        )

    return fold


def _sum(threads: Threads, values: Any, start: Value = None) -> Value:
    terms = [*(() if start is None else (start,)), *constant(threads, values)]
    return functools.reduce(functools.partial(operators.add, threads), terms) if terms else 0


_BUILT_IN: dict[Any, Callable[..., Any]] = {
    range: ranged,
    min: _folded(operators.smaller),
    max: _folded(operators.larger),
    sum: _sum,
    abs: operators.absolute,
    int: _as(int, I32),
    float: _as(float, F32),
    bool: _as(bool, BOOL),
    divmod: lambda threads, a, b: (operators.quotient(threads, a, b), operators.remainder(threads, a, b)),
}
_STRUCTURAL = (len, enumerate, zip, tuple, list, reversed)


def call(threads: Threads, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
    if isinstance(callee, Intrinsic):
        return callee.run(threads, *args, **kwargs)
    if type(callee) is DataType:
        return declared(threads, callee, *args, **kwargs)
    if callee in _BUILT_IN:
        return _BUILT_IN[callee](threads, *args, **kwargs)
    if callee in _STRUCTURAL:
        return callee(*(constant(threads, argument) for argument in args), **kwargs)
    if isinstance(callee, type) and issubclass(callee, tuple):
        return callee(*args, **kwargs)
    name, owner = getattr(callee, "__name__", repr(callee)), getattr(callee, "__self__", None)
    if isinstance(owner, list) and name not in ("count", "index"):
        if name == "copy":
            return callee(*args, **kwargs)
        raise UsageError("a thread's lists have a fixed length; make one as [0] * n, and assign its items")
    is_kernel_call = type(callee).__name__ == "JITFunction" or str(getattr(callee, "__module__", "")).startswith(
        "npuemu.asc"
    )
    if is_kernel_call or callee is builtins.print or holds_values([owner, *args, *kwargs.values()]):
        raise UsageError(f"a thread cannot call `{name}`; it calls `simt` and functions marked @simt.function")
    result = callee(*args, **kwargs)
    return list(result) if type(result) is list else outer(threads, result)


def perform(threads: Threads, callee: Any, /, *args: Any, **kwargs: Any) -> None:
    """A call whose result is dropped."""
    if isinstance(callee, Intrinsic):
        callee.discarding(threads, *args, **kwargs)
    else:
        call(threads, callee, *args, **kwargs)


def outer(threads: Threads, value: Any) -> Any:
    """A global, or a variable of an enclosing function."""
    if type(value) is Register:
        return value.read(threads)
    if isinstance(value, np.ndarray | PlainValue):
        raise UsageError("a SIMT function takes arrays and run-time values only as its arguments")
    if type(value) is list:
        return Fixed(outer(threads, part) if type(part) is list else part for part in value)
    return value.value if type(value) is Constant else value


def field(threads: Threads, holder: Any, name: str) -> Any:
    if isinstance(holder, _OPAQUE):
        if name != "dtype":
            raise UsageError(f"{described(holder)} has a `dtype`, but no `{name}`")
        return (
            holder.dtype if type(holder) is Pointer else int1 if holder.dtype == BOOL else DataType(holder.dtype.name)
        )
    value = getattr(holder, name)
    return value.read(threads) if type(value) is Register else value


def among(threads: Threads, value: Value, options: Any) -> Value:
    if not (is_typed(value) or holds_values(constant(threads, options))):
        return value in options
    found: Value = False
    for option in constant(threads, options):
        found = selected(threads, found, True, truth(operators.equal(threads, value, option)))
    return found


def not_among(threads: Threads, value: Value, options: Any) -> Value:
    return operators.negated(threads, among(threads, value, options))


def require(threads: Threads, condition: Value, text: str) -> None:
    """`assert`."""
    if (thread := threads.culprit(threads.known(operators.negated(threads, condition)))) is not None:
        raise Fault("trap", f"`{text}` does not hold for {threads.who(thread)}", "mend the kernel or its arguments")
