"""One value for all threads, from those that they have by taking different paths."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from npuemu.asc.ext.simt.pointers import Pointer
from npuemu.asc.ext.simt.threads import NOBODY, Mask
from npuemu.asc.ext.simt.values import (
    BOOL,
    Outcome,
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
    typed,
)
from npuemu.errors import UnsupportedError, UsageError

UNSET: Any = type("Unset", (), {})()
"""The value of a variable before any thread has assigned it, and of a side of a branch that did not run."""
_MOST_IDLE = 16
"""Up to this many, a `Picked` keeps even the lists that no thread has, since they bear on its types."""


def blend(mask: Mask, new: Value, old: Value, variable: str = "") -> Value:
    """`new` for the threads of `mask` and `old` for the others. A `variable` keeps the type of `old`."""
    if old is UNSET or new is UNSET:
        return new if old is UNSET else old
    if is_number(new) and is_number(old):
        new, old = _alike(new, old, variable)
        if type(mask) is not np.ndarray:
            return Unknown(new.dtype) if type(mask) is Unknown else new if mask else old
        return Unknown(new.dtype) if type(new) is Unknown or type(old) is Unknown else np.where(mask, new, old)
    if isinstance(new, list) and isinstance(old, list) and len(old) == len(new):
        return Picked(mask, new, old, variable)
    if isinstance(new, tuple) and type(old) is type(new) and len(old) == len(new):
        return getattr(type(new), "_make", type(new))(blended_items(mask, new, old, variable))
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


def blended_items(mask: Mask, new: Any, old: Any, variable: str) -> list[Value]:
    return [blend(mask, ours, theirs, variable) for ours, theirs in zip(new, old, strict=True)]


def _alike(new: Value, old: Value, variable: str) -> tuple[Value, Value]:
    """A variable keeps its type, as promoted. A value that would lose its width or its fraction is refused."""
    kept = getattr(old, "dtype", None)
    if kept is not None and getattr(new, "dtype", None) is kept:
        return new, old
    if {getattr(value, "dtype", type(value)) for value in (new, old)} <= {BOOL, bool, Outcome}:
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


def both(first: Mask, second: Mask) -> Mask:
    if first is NOBODY or second is NOBODY:
        return NOBODY
    return Unknown(BOOL) if type(first) is Unknown or type(second) is Unknown else first & second


class Picked(list[Any]):
    """A list that is a different one for different threads, as a pointer into local arrays is in C.

    Stores go to those lists, and never to this one. It holds their blended items, and catches up whenever it is read.
    """

    def __init__(self, mask: Mask, new: list[Any], old: list[Any], variable: str) -> None:
        super().__init__(blended_items(mask, new, old, variable))
        rest = mask if type(mask) is Unknown else np.logical_not(mask)
        self.sources: list[tuple[Mask, list[Any], list[Any]]] = [
            (both(side, owners), source, list(source))
            for side, holder in ((mask, new), (rest, old))
            for owners, source, _ in (holder.sources if type(holder) is Picked else [(True, holder, holder)])
        ]
        """Which threads have each list, the list, and its items as they were last read."""
        if len(self.sources) > _MOST_IDLE:
            self.sources = [source for source in self.sources if type(source[0]) is Unknown or np.any(source[0])]

    def _item(self, place: int) -> Value:
        value = super().__getitem__(place)
        for owners, source, seen in self.sources:
            if source[place] is not seen[place]:
                seen[place] = source[place]
                self[place] = value = blend(owners, source[place], value)
        return value

    def copy(self) -> list[Any]:
        return [self._item(place) for place in range(len(self))]

    def __getitem__(self, index: Any) -> Any:
        return self.copy()[index] if type(index) is slice else self._item(index)

    def __iter__(self) -> Iterator[Any]:
        return map(self._item, range(len(self)))

    def __reversed__(self) -> Iterator[Any]:
        return map(self._item, reversed(range(len(self))))

    def __add__(self, other: Any) -> Any:
        return self.copy() + other

    def __radd__(self, other: Any) -> Any:
        return other + self.copy()

    def __mul__(self, times: Any) -> Any:
        return self.copy() * times

    __rmul__ = __mul__
