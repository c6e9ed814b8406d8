"""Values that differ by the path that a thread took: assignments in branches, selections, and local arrays."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from npuemu.asc.ext.simt.pointers import Pointer
from npuemu.asc.ext.simt.threads import Mask, Threads
from npuemu.asc.ext.simt.values import (
    BOOL,
    LITERALS,
    Single,
    Unknown,
    Value,
    balanced,
    converted,
    described,
    is_float,
    is_number,
    is_typed,
    known,
    promoted,
    truth,
    typed,
)
from npuemu.errors import Fault, UnsupportedError, UsageError

UNSET: Any = type("Unset", (), {})()
"""The value of a variable before any thread has assigned it, and of a side of a branch that no thread took."""


class Fixed(list[Any]):
    """A list from outside the function. Threads read it, and none changes it."""

    reason = "a list from outside the function is constant; copy it with list(...), or use simt.shared"


class _Alias(Fixed):
    """What Python would share with another name, and is a copy here. A store to it would not reach that name."""

    reason = (
        "this list took a second name in a run-time branch or loop, and cannot be stored to through it; "
        "choose it as `a if condition else b`, swap as `a, b = b, a`, or copy it with list(...)"
    )


class _Picked(list[Any]):
    """The list `first` for the threads of `mask`, and `second` for the others. A store reaches those too."""

    def __init__(self, items: list[Any], mask: Mask, first: list[Any], second: list[Any]) -> None:
        super().__init__(items)
        self.mask, self.first, self.second = mask, first, second


def _kind(value: Any) -> Any:
    return list if isinstance(value, list) else type(value)


def blend(mask: Mask, new: Value, old: Value, variable: str = "", picks: bool = False) -> Value:
    """`new` for the threads of `mask` and `old` for the others, in a type that holds both.

    Lists are copied, unless it `picks` between them.
    """
    if old is UNSET or new is UNSET:
        return new if old is UNSET else old
    if is_number(new) and is_number(old):
        new, old = _alike(new, old, variable)
        if type(mask) is not np.ndarray:
            return Unknown(new.dtype) if type(mask) is Unknown else new if mask else old
        return Unknown(new.dtype) if type(new) is Unknown or type(old) is Unknown else np.where(mask, new, old)
    if isinstance(new, tuple | list) and _kind(old) is _kind(new) and len(old) == len(new):
        items = [blend(mask, ours, theirs, variable, picks) for ours, theirs in zip(new, old, strict=True)]
        if isinstance(new, list):
            return _Picked(items, mask, new, old) if picks else items
        return getattr(type(new), "_make", type(new))(items)
    if type(known(mask)) is not np.ndarray:
        return new if mask else old
    if type(new) is Pointer and type(old) is Pointer:
        if (new.region, new.dtype, new.pitches) != (old.region, old.dtype, old.pitches):
            raise UnsupportedError(
                "npuemu does not emulate a pointer that leads into different arrays for different threads; "
                "do the access inside each branch"
            )
        return new.at(np.where(mask, new.offset, old.offset))
    if new is old or (isinstance(new, str) and new == old):
        return new
    raise UsageError(f"some threads have {described(new)} here, and others {described(old)}")


def _alike(new: Value, old: Value, variable: str) -> tuple[Value, Value]:
    """A variable keeps its type, as promoted. A value that would lose its width or its fraction is refused."""
    kept = getattr(old, "dtype", None)
    if kept is not None and getattr(new, "dtype", None) is kept:
        return new, old
    if {getattr(value, "dtype", type(value)) for value in (new, old)} <= {BOOL, bool}:
        return typed(new), typed(old)
    new, old, dtype = balanced(new, old if kept is not None or is_typed(new) else typed(old))
    assert dtype is not None
    if variable and kept is not None and dtype != (kept := promoted(kept)):
        if is_float(dtype) or dtype.itemsize > kept.itemsize:
            raise UsageError(
                f"{variable} is {kept}, and cannot become {dtype} in a branch or a loop; "
                f"give it that type beforehand, or cast the new value to {kept}"
            )
        return converted(new, kept), converted(old, kept)
    return new, old


def assign(threads: Threads, new: Value, old: Value, variable: str, is_awaited: bool, is_alias: bool) -> Value:
    """`is_alias` says whether `new` is also held by another variable or in a list."""
    if not is_awaited:
        return new
    value = blend(threads.mask, new, old, f"`{variable}`")
    is_copy = type(value) is list and value is not new
    return _aliased(value) if is_copy and (is_alias or type(old) is _Alias) else value


def _aliased(value: Any) -> Any:
    return _Alias(map(_aliased, value)) if isinstance(value, list) else value


def settled(threads: Threads, value: Value) -> Value:
    return typed(value) if type(value) in LITERALS else value


def single(threads: Threads, value: Value) -> Value:
    """So that a sum has the same precision, whether or not its loop is unrolled."""
    return Single(value) if type(value) is float else value


def chosen(threads: Threads, first: Value, second: Value) -> Value:
    """Close the branch of an `and` or an `or`."""
    return blend(threads.join(), first, second, picks=True)


def conditional(threads: Threads, condition: Value, first: Callable[[], Value], second: Callable[[], Value]) -> Value:
    """A conditional expression whose sides run only for the threads that take them."""
    if not is_typed(condition):
        return first() if condition else second()
    ours = first() if threads.fork(condition) else _untaken(threads, first)
    return chosen(threads, ours, second() if threads.other() else _untaken(threads, second))


def _untaken(threads: Threads, side: Callable[[], Value]) -> Value:
    """A side that no thread takes still bears on the type. It is run for no threads, as far as that can go."""
    depth = len(threads.branches)
    try:
        value = side()
    except Exception:  # it is guarded for a reason
        del threads.branches[depth:]
        return UNSET
    if type(value) is Unknown:
        return value.dtype.type(0)
    return value if is_number(value) else UNSET


def selected(threads: Threads, condition: Value, first: Value, second: Value) -> Value:
    """A conditional expression whose sides cannot fault, so that a compiler computes both and selects."""
    if not is_typed(condition):
        return first if condition else second
    threads.slots += 1
    result = blend(truth(condition), first, second, picks=True)
    is_operand = (result is first or result is second) and is_typed(result)
    return copy.copy(result) if is_operand else result  # a register of its own, as when the condition is unknown


def needs(condition: Value, side: bool) -> bool:
    return is_typed(condition) or bool(condition) is side


def item(threads: Threads, holder: Any, index: Value, is_dependent: bool) -> Value:
    """`holder[index]`. `is_dependent` says whether the index may have been loaded from memory."""
    if type(index) is int and type(holder) in (tuple, list):
        return holder[index]
    if type(holder) is Pointer:
        return threads.memory.load(holder, index, is_dependent)
    if is_typed(holder):
        raise UsageError(f"{described(holder)} cannot be indexed")
    if not is_typed(index):
        return holder[index]
    result = UNSET
    for place, owners in _places(threads, holder, index):
        result = blend(owners, holder[place], result, picks=True)
    return typed(result) if is_number(result) else result


def set_item(threads: Threads, value: Value, holder: Any, index: Value, is_awaited: bool) -> None:
    if type(holder) is Pointer:
        threads.memory.store(holder, index, value)
    elif not isinstance(holder, list):
        raise UsageError(f"items are assigned through pointers and in lists, not in {described(holder)}")
    elif is_typed(index):
        for place, owners in _places(threads, holder, index):
            _store(owners & threads.mask, value, holder, place)
    elif not is_awaited and type(holder) is list:
        holder[index] = value
    else:
        _store(threads.mask, value, holder, index)


def _store(mask: Mask, value: Value, holder: list[Any], index: Any) -> None:
    if isinstance(holder, Fixed):
        raise UsageError(holder.reason)
    holder[index] = blend(mask, value, holder[index], "an item of the list")
    if type(holder) is _Picked:
        _store(known(holder.mask) & mask, value, holder.first, index)
        _store(np.logical_not(holder.mask) & mask, value, holder.second, index)


def _places(threads: Threads, holder: Any, index: Value) -> list[tuple[int, Mask]]:
    """Registers cannot be indexed, so a run-time index costs a selection for each item."""
    if not isinstance(holder, tuple | list) or is_float(index.dtype):
        raise UsageError(f"{described(holder)} cannot be indexed by {described(index)}")
    if (thread := threads.culprit((known(index) < 0) | (index >= len(holder)))) is not None:
        raise Fault(
            "out-of-bounds",
            f"{threads.who(thread)} takes item {np.broadcast_to(index, threads.count)[thread]} of {len(holder)}",
            "keep the index within the list",
        )
    threads.slots += len(holder)
    return [(place, index == place) for place in range(len(holder))]


class Frame:
    """What the threads that have left a function returned."""

    __slots__ = ("_entered", "returned", "value")

    def __init__(self, threads: Threads) -> None:
        self._entered = threads.mask
        self.returned: Mask = False
        self.value: Value = UNSET

    def leave(self, threads: Threads, value: Value) -> None:
        is_last = threads.mask is self._entered
        self.value = blend(threads.mask, value if is_last else _copied(value), self.value)
        self.returned = threads.union(self.returned, threads.mask)
        threads.become(False)


def _copied(value: Any) -> Any:
    """The threads that go on may change a list that others have returned."""
    if isinstance(value, tuple | list):
        return getattr(type(value), "_make", _kind(value))(map(_copied, value))
    return value
