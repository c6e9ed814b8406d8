"""Indexing: loads and stores through pointers, and the items of a thread's own lists."""

from typing import Any

import numpy as np

from npuemu.asc.ext.simt.merging import UNSET, Picked, blend, both
from npuemu.asc.ext.simt.pointers import Pointer
from npuemu.asc.ext.simt.threads import Mask, Threads
from npuemu.asc.ext.simt.values import LITERALS, Unknown, Value, described, is_float, is_number, is_typed, typed
from npuemu.errors import Fault, UsageError


class Fixed(list[Any]):
    """A list from outside the function. Threads read it, and none changes it."""


def item(threads: Threads, holder: Any, index: Value, is_dependent: bool) -> Value:
    """`holder[index]`. `is_dependent` says whether the index may have been loaded from memory."""
    if type(index) is int and type(holder) in (tuple, list):
        return holder[index]
    if type(holder) is Pointer:
        if holder.pitches and len(indices := index if type(index) is tuple else (index,)) <= len(holder.pitches):
            return holder.row(threads, indices)
        return threads.memory.load(holder, index, is_dependent)
    if is_typed(holder):
        raise UsageError(f"{described(holder)} cannot be indexed")
    if not is_typed(index):
        return holder[index]
    result = UNSET
    for place, owners in _places(threads, holder, index):
        result = blend(owners, holder[place], result)
    return typed(result) if is_number(result) else result


def set_item(threads: Threads, value: Value, holder: Any, index: Value, is_awaited: int) -> None:
    if type(holder) is Pointer:
        threads.memory.store(holder, index, value)
    elif not isinstance(holder, list):
        raise UsageError(f"items are assigned through pointers and in lists, not in {described(holder)}")
    elif type(index) is slice:
        if len(places := range(len(holder))[index]) != len(values := list(value)):
            raise UsageError(f"a thread's lists have a fixed length, so {len(places)} items cannot take {len(values)}")
        for place, part in zip(places, values, strict=True):
            set_item(threads, part, holder, place, is_awaited)
    elif is_typed(index):
        for place, owners in _places(threads, holder, index):
            _store(both(owners, threads.mask), value, holder, place)
    elif not is_awaited and type(holder) is list:
        holder[index] = value
    else:
        _store(threads.mask, value, holder, index)


def _store(mask: Mask, value: Value, holder: list[Any], index: int) -> None:
    if type(holder) is Picked:
        for owners, source, _ in holder.sources:
            _store(both(owners, mask), value, source, index)
    elif type(holder) is not Fixed:
        holder[index] = blend(mask, value, holder[index], "an item of the list")
    elif type(mask) is not Unknown and np.any(mask):
        raise UsageError("a list from outside the function is constant; copy it with list(...), or use simt.shared")


def _places(threads: Threads, holder: Any, index: Value) -> list[tuple[int, Mask]]:
    """Registers cannot be indexed, so a run-time index costs a selection for each item."""
    if not isinstance(holder, tuple | list) or is_float(index.dtype):
        raise UsageError(f"{described(holder)} cannot be indexed by {described(index)}")
    index = threads.known(index)
    if (thread := threads.culprit((index < 0) | (index >= len(holder)))) is not None:
        raise Fault(
            "out-of-bounds",
            f"{threads.who(thread)} takes item {np.broadcast_to(index, threads.count)[thread]} of {len(holder)}",
            "keep the index within the list",
        )
    threads.slots += len(holder)
    return [(place, index == place) for place in range(len(holder))]


def has_literals(threads: Threads, replaced: tuple[Value, ...], reached: tuple[Value, ...]) -> bool:
    """Whether code that assigns the values `replaced`, and may store into those `reached`, can type an item."""
    return any(_has_literal(value, True) for value in replaced) or any(_has_literal(value, False) for value in reached)


def _has_literal(value: Value, is_replaced: bool) -> bool:
    if not isinstance(value, tuple | list):
        return False
    is_open = is_replaced or (isinstance(value, list) and type(value) is not Fixed)
    return any((is_open and type(part) in LITERALS) or _has_literal(part, is_open) for part in value)
