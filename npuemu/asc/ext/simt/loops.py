"""What a `for` loop goes over: items that are unrolled, or a range that each thread counts through."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from npuemu.asc.ext.simt import operators
from npuemu.asc.ext.simt.pointers import Pointer
from npuemu.asc.ext.simt.threads import NOBODY, Loop, Threads
from npuemu.asc.ext.simt.values import I64, Type, Value, common, converted, described, is_float, is_typed, typed
from npuemu.errors import Fault, UnsupportedError, UsageError

_MOST_UNROLLED = 32
"""A compiler is taken to unroll a loop over a constant range of up to this length."""


def constant(threads: Threads, value: Any) -> Any:
    """Something that is unrolled or unpacked, and so must be the same for all threads."""
    if is_typed(value) or type(value) in (Pointer, _Range):
        what = "a long or run-time range" if type(value) is _Range else described(value)
        raise UsageError(f"a tuple, a list or a constant is needed here, not {what}")
    return value


@dataclass(frozen=True)
class _Range:
    start: Value
    stop: Value
    step: Value


def ranged(threads: Threads, *bounds: Value) -> Any:
    if not any(map(is_typed, bounds)) and len(constant := range(*bounds)) <= _MOST_UNROLLED:
        return constant
    if not 1 <= len(bounds) <= 3 or any(is_float(typed(bound).dtype) for bound in bounds):
        raise UsageError("`range` takes one to three integers")
    return _Range(0, bounds[0], 1) if len(bounds) == 1 else _Range(*(*bounds, 1)[:3])


def is_counted(threads: Threads, items: Any) -> bool:
    return type(items) is _Range


def iterated(threads: Threads, items: Any) -> Any:
    return items if type(items) is _Range else iter(constant(threads, items))


def passes(threads: Threads, loop: Loop, items: Any) -> Iterator[Value]:
    return _counted(threads, loop, items) if type(items) is _Range else threads.unrolled(items)


def _counter_type(threads: Threads, bounds: tuple[Value, ...]) -> Type:
    """The bounds' common type, or 64 signed bits if that would lose a negative one."""
    dtype: Type = functools.reduce(common, (typed(bound).dtype for bound in bounds))
    if dtype.kind != "u":
        return dtype
    signed = (threads.known(bound) for bound in bounds if typed(bound).dtype.kind == "i")
    has_negative = any(threads.culprit(bound < 0) is not None for bound in signed)
    for bound in bounds if has_negative else bounds[2:]:
        if getattr(bound, "dtype", None) is dtype:
            thread = threads.culprit(threads.known(bound) > dtype.type(1 << 8 * dtype.itemsize - 1))
            if thread is not None:
                raise Fault(
                    "bad-value",
                    f"{threads.who(thread)} gives `range` the {dtype} {np.broadcast_to(bound, threads.count)[thread]}, "
                    "which is a negative number that has wrapped",
                    "indices are unsigned, so cast them first, as in -asc.int32(simt.block_dim.x)",
                )
    counter = I64 if has_negative else dtype
    if threads.mask is not NOBODY:
        _mind_counter(threads, bounds, dtype, counter)
    return counter


def _mind_counter(threads: Threads, bounds: tuple[Value, ...], unsigned: Type, counter: Type) -> None:
    """A variable has one type in C, so the blocks and passes of a launch must agree on this one."""
    key = threads.line, *(bound.dtype.name if is_typed(bound) else bound < 0 for bound in bounds)
    if threads.counters.setdefault(key, counter) != counter:
        threads.report(
            "warning",
            "dtype",
            f"this `range` counts in int64 when a bound is negative, and at other times in {unsigned}, "
            "where subtracting from its variable can wrap",
            "give all its bounds a signed type, as in asc.int32(simt.block_dim.x)",
        )


def _counted(threads: Threads, loop: Loop, items: _Range) -> Iterator[Value]:
    bounds = items.start, items.stop, items.step
    line, step, dtype = threads.line, threads.known(items.step), _counter_type(threads, bounds)
    if (thread := threads.culprit(step == 0)) is not None:
        raise Fault("bad-value", f"the step of `range` is 0 for {threads.who(thread)}", "give it a step")
    goes_on = operators.less if threads.culprit(step < 0) is None else operators.greater
    if goes_on is operators.greater and threads.culprit(step > 0) is not None:
        raise UnsupportedError("npuemu does not emulate a `range` that rises for some threads and falls for others")
    counter, stop, step = (converted(bound, dtype) for bound in bounds)
    may_wrap = threads.culprit(goes_on(threads, threads.known(stop) + step, stop)) is not None
    stays = threads.persists if may_wrap else threads.stays
    while stays(loop, goes_on(threads, counter, stop)):
        yield counter
        threads.at(line)
        counter = operators.add(threads, counter, step)
