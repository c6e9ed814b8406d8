"""Values that differ by the path that a thread took: assignments in branches, selections, and results."""

import copy
from collections.abc import Callable
from typing import TypeAlias

from npuemu.asc.ext.simt.merging import UNSET, blend, blended_items
from npuemu.asc.ext.simt.surprises import mind_sign
from npuemu.asc.ext.simt.threads import NOBODY, Mask, Threads
from npuemu.asc.ext.simt.values import (
    LITERALS,
    Outcome,
    Single,
    Unknown,
    Value,
    converted,
    is_number,
    is_typed,
    truth,
    typed,
    varies,
)
from npuemu.isa.dtypes import DataType

Side: TypeAlias = Callable[[], Value]
ONLY_TYPE = 2
"""In place of True, for a variable that no thread awaits, but to which a rehearsal has given a type."""


def assign(threads: Threads, new: Value, old: Value, variable: str, awaited: int, is_unshared: bool) -> Value:
    """A list in a variable that `is_unshared` has no other name, so a copy of it will do."""
    if not awaited:
        return new
    mask = True if awaited == ONLY_TYPE else threads.mask
    if is_unshared and type(new) is type(old) is list and len(new) == len(old):
        return blended_items(mask, new, old, variable)
    return blend(mask, new, old, variable)


def settled(threads: Threads, value: Value) -> Value:
    return typed(value) if type(value) in LITERALS else single(threads, value)


def single(threads: Threads, value: Value) -> Value:
    """So that a sum has the same precision, whether or not its loop is unrolled, and whether or not it is in a list."""
    if type(value) is list:
        value[:] = [single(threads, part) for part in value]
    elif type(value) is tuple:
        return tuple(single(threads, part) for part in value)
    return Single(value) if type(value) is float else value


def detached(threads: Threads, value: Value) -> Value:
    """The threads that go on may change a list that others have returned."""
    return list(value) if type(value) is list else value


def either(threads: Threads, condition: Value, first: Side, second: Side) -> Value:
    """An `and` or an `or` whose second operand runs only for the threads that need it."""
    if not varies(condition):
        return first() if condition else second()
    branch = threads.fork(condition)
    ours = first() if threads.mask is not False else UNSET
    theirs = second() if threads.other(branch) else UNSET
    threads.join(branch)
    result = blend(branch.taken, ours, theirs)
    return Outcome(result) if type(result) is bool else result


def as_number(threads: Threads, value: Value) -> Value:
    return typed(value) if type(value) is Outcome else value


def conditional(threads: Threads, condition: Value, first: Side, second: Side) -> Value:
    """A conditional expression whose sides run only for the threads that take them."""
    if not varies(condition):
        return first() if condition else second()
    branch = threads.fork(condition, rehearses=True)
    ours = _rehearsed(first) if branch.taken is NOBODY else first()
    threads.other(branch)
    theirs = _rehearsed(second) if branch.rest is NOBODY else second()
    threads.join(branch)
    is_whole = branch.rest is NOBODY and not (is_number(ours) and is_number(theirs))
    return blend(True if is_whole else branch.taken, ours, theirs)


def _rehearsed(side: Side) -> Value:
    try:
        value = side()
    except Exception:  # it is guarded for a reason
        return UNSET
    return value.dtype.type(0) if type(value) is Unknown else value


def selected(threads: Threads, condition: Value, first: Value, second: Value) -> Value:
    """A conditional expression whose sides cannot fault, so that a compiler computes both and selects."""
    if not varies(condition):
        return first if condition else second
    threads.slots += is_typed(condition)
    result = blend(truth(condition) if is_typed(condition) else bool(condition), first, second)
    is_operand = (result is first or result is second) and is_typed(result)
    return copy.copy(result) if is_operand else result  # a register of its own, as when the condition is unknown


def needs(condition: Value, side: bool) -> bool:
    return varies(condition) or bool(condition) is side


class Frame:
    """What the threads that have left a function returned."""

    __slots__ = ("_type", "declared", "returned", "value")

    def __init__(self, result_type: DataType | None) -> None:
        self._type = result_type
        self.returned: Mask = False
        self.value: Value = UNSET
        """In a type that holds every result."""
        self.declared: Value = UNSET
        """Each result, converted straight to the function's own type."""

    def leave(self, threads: Threads, value: Value) -> None:
        is_rehearsal = threads.mask is NOBODY
        mask = True if self.returned is False and not is_rehearsal else threads.mask
        if self._type is None:
            mind_sign(threads, value, self.value, "the result", "-> asc.int32")
        else:
            self.declared = blend(mask, converted(value, self._type.numpy), self.declared)
        self.value = blend(mask, value, self.value)
        if not is_rehearsal:
            self.returned = threads.union(self.returned, threads.mask)
        threads.become(False)
