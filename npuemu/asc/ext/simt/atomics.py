"""Atomic updates, which take a pointer and return the old value. Threads at one address go in order."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from npuemu.asc.ext.simt.calls import Intrinsic
from npuemu.asc.ext.simt.hardware import pointer_for
from npuemu.asc.ext.simt.pointers import Pointer
from npuemu.asc.ext.simt.threads import NOBODY, Threads
from npuemu.asc.ext.simt.values import Value
from npuemu.errors import Fault, UsageError
from npuemu.isa.memory import Array

_UNSIGNED = ("uint32", "uint64")
_INTEGERS = ("int32", "int64", *_UNSIGNED)
_WITH_FLOAT = (*_INTEGERS, "float32")
_WITH_HALVES = (*_WITH_FLOAT, "float16", "bfloat16")


def _in_turn(combine: Callable[..., Array], memory: Array, elements: Array, *operands: Array) -> Array:
    """Round k serves the k-th thread at each address."""
    order = np.argsort(elements, kind="stable")
    turns = np.arange(len(order)) - np.searchsorted(elements[order], elements[order])
    by_turn = order[np.argsort(turns, kind="stable")]
    old = np.empty(len(order), memory.dtype)
    for lanes in np.split(by_turn, np.cumsum(np.bincount(turns))[:-1]):
        places = elements[lanes]
        old[lanes] = before = memory[places]
        memory[places] = combine(before, *(operand[lanes] for operand in operands))
    return old


def _all_at_once(combine: Any, memory: Array, elements: Array, operand: Array) -> Array:
    combine.at(memory, elements, operand)
    return operand


def _atomic(name: str, combine: Callable[..., Any], types: tuple[str, ...], operands: int = 1) -> Intrinsic:
    def run(is_used: bool, threads: Threads, pointer: Pointer, *values: Value) -> Value:
        pointer = pointer_for(name, pointer)
        dtype = pointer.dtype
        if threads.mask is NOBODY:
            return dtype.numpy.type(0)
        if len(values) != operands:
            raise UsageError(f"`{name}` takes a pointer and {operands} value{'s' * (operands > 1)}")
        if dtype.name not in types or (dtype.size == 8 and not pointer.region.memory.is_global):
            raise Fault(
                "dtype",
                f"`{name}` cannot update {dtype} in {pointer.region.memory.space}",
                f"use one of {', '.join(types)}; 64-bit types work only in GM",
            )
        if is_used and dtype.size == 2:
            threads.report(
                "warning",
                "dtype",
                f"the old value that `{name}` returns for {dtype} is unreliable on a chip",
                "drop the result, or use float32",
            )
        apply = _all_at_once if isinstance(combine, np.ufunc) and not is_used else _in_turn
        return threads.memory.update(pointer, list(values), functools.partial(apply, combine), is_used)

    intrinsic = Intrinsic(functools.partial(run, True))
    intrinsic.discarding = functools.partial(run, False)
    return intrinsic


atomic_add = _atomic("atomic_add", np.add, _WITH_HALVES)
atomic_max = _atomic("atomic_max", np.maximum, _WITH_HALVES)
atomic_min = _atomic("atomic_min", np.minimum, _WITH_HALVES)
atomic_sub = _atomic("atomic_sub", np.subtract, _WITH_FLOAT)
atomic_exch = _atomic("atomic_exch", lambda old, new: new, _WITH_FLOAT)
atomic_cas = _atomic("atomic_cas", lambda old, expected, new: np.where(old == expected, new, old), _WITH_FLOAT, 2)
atomic_and = _atomic("atomic_and", np.bitwise_and, _INTEGERS)
atomic_or = _atomic("atomic_or", np.bitwise_or, _INTEGERS)
atomic_xor = _atomic("atomic_xor", np.bitwise_xor, _INTEGERS)
atomic_inc = _atomic("atomic_inc", lambda old, top: (old + old.dtype.type(1)) * (old < top), _UNSIGNED)
atomic_dec = _atomic(
    "atomic_dec", lambda old, top: np.where((old == 0) | (old > top), top, old - old.dtype.type(1)), _UNSIGNED
)
