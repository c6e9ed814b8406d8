"""What translated code does with calls, outer names and the items of a `for` loop."""

import builtins
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from npuemu.asc.constexpr import Constant
from npuemu.asc.ext.simt import operators
from npuemu.asc.ext.simt.pointers import Pointer, holds_values
from npuemu.asc.ext.simt.threads import Threads
from npuemu.asc.ext.simt.values import (
    BOOL,
    F32,
    I32,
    I64,
    Unknown,
    Value,
    common,
    converted,
    described,
    is_float,
    is_typed,
    known,
    numpy_type,
    truth,
    typed,
)
from npuemu.asc.ext.simt.variables import Fixed, selected
from npuemu.asc.scalars import PlainValue
from npuemu.errors import Fault, UnsupportedError, UsageError
from npuemu.isa.dtypes import DataType, int1

_OPAQUE = (Pointer, np.ndarray, np.generic, Unknown)
_MOST_UNROLLED = 32
"""A compiler is taken to unroll a loop over a constant range of up to this length."""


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


@dataclass(frozen=True)
class _Range:
    start: Value
    stop: Value
    step: Value


def _range(threads: Threads, *bounds: Value) -> Any:
    if not any(map(is_typed, bounds)) and len(constant := range(*bounds)) <= _MOST_UNROLLED:
        return constant
    if not 1 <= len(bounds) <= 3 or any(is_float(typed(bound).dtype) for bound in bounds):
        raise UsageError("`range` takes one to three integers")
    return _Range(0, bounds[0], 1) if len(bounds) == 1 else _Range(*(*bounds, 1)[:3])


def is_counted(threads: Threads, items: Any) -> bool:
    return type(items) is _Range


def passes(threads: Threads, items: Any) -> Iterator[Value]:
    if type(items) is not _Range:
        return threads.unrolled(constant(threads, items))
    return _counted(threads, items)


def _counter_type(threads: Threads, bounds: tuple[Value, ...]) -> np.dtype[Any]:
    """The bounds' common type, or 64 signed bits if that would lose a negative one."""
    dtype: np.dtype[Any] = functools.reduce(common, (typed(bound).dtype for bound in bounds))
    if dtype.kind != "u":
        return dtype
    signed = (known(bound) for bound in bounds if typed(bound).dtype.kind == "i")
    has_negative = any(threads.culprit(bound < 0) is not None for bound in signed)
    for bound in bounds if has_negative else bounds[2:]:
        if getattr(bound, "dtype", None) is dtype:
            thread = threads.culprit(known(bound) > dtype.type(1 << 8 * dtype.itemsize - 1))
            if thread is not None:
                raise Fault(
                    "bad-value",
                    f"{threads.who(thread)} gives `range` the {dtype} {np.broadcast_to(bound, threads.count)[thread]}, "
                    "which is a negative number that has wrapped",
                    "indices are unsigned, so cast them first, as in -asc.int32(simt.block_dim.x)",
                )
    return I64 if has_negative else dtype


def _counted(threads: Threads, items: _Range) -> Iterator[Value]:
    bounds = items.start, items.stop, items.step
    line, step, dtype = threads.line, known(items.step), _counter_type(threads, bounds)
    if (thread := threads.culprit(step == 0)) is not None:
        raise Fault("bad-value", f"the step of `range` is 0 for {threads.who(thread)}", "give it a step")
    goes_on = operators.less if threads.culprit(step < 0) is None else operators.greater
    if goes_on is operators.greater and threads.culprit(step > 0) is not None:
        raise UnsupportedError("npuemu does not emulate a `range` that rises for some threads and falls for others")
    counter, stop, step = (converted(bound, dtype) for bound in bounds)
    may_wrap = threads.culprit(goes_on(threads, known(stop) + step, stop)) is not None
    stays = functools.partial(threads.persists, threads.enter()) if may_wrap else threads.stays
    while stays(goes_on(threads, counter, stop)):
        yield counter
        threads.at(line)
        counter = operators.add(threads, counter, step)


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
    return lambda threads, value: declared(threads, dtype, value) if is_typed(value) else kind(value)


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
    range: _range,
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


def constant(threads: Threads, value: Any) -> Any:
    """Something that is unrolled or unpacked, and so must be the same for all threads."""
    if is_typed(value) or type(value) in (Pointer, _Range):
        what = "a long or run-time range" if type(value) is _Range else described(value)
        raise UsageError(f"a tuple, a list or a constant is needed here, not {what}")
    return value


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
    if (thread := threads.culprit(known(operators.negated(threads, condition)))) is not None:
        raise Fault("trap", f"`{text}` does not hold for {threads.who(thread)}", "mend the kernel or its arguments")
