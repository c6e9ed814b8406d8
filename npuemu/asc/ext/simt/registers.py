"""An estimate of the registers that a thread needs, from the values that it holds as each line first runs."""

import dataclasses
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from npuemu.asc.ext.simt.pointers import Pointer
from npuemu.asc.ext.simt.values import BOOL, is_typed

_FIXED = 8
"""What a thread needs beside its variables: addresses and intermediate results."""
_LEAST_BOUND = 256


def register_limit(file_bytes: float, launch_bound: int) -> int:
    return int(file_bytes) // 4 // max(1 << (launch_bound - 1).bit_length(), _LEAST_BOUND)


class Pressure:
    """One for each function that a launch runs. Conditions and the arguments of the call take no register."""

    def __init__(self) -> None:
        self.held: dict[object, int] = {}
        """For each line that has run, the registers that hold variables there, the callers' included."""
        self.arguments: object = ()
        self.of_callers = 0

    @property
    def most(self) -> int:
        return _FIXED + max(self.held.values(), default=0)

    def weigh(self, line: object, *variables: Any) -> None:
        free = {id(value) for value in _values(self.arguments)}
        held = (value for value in _values(variables) if id(value) not in free and value.dtype != BOOL)
        sizes = {id(value): -(-value.dtype.itemsize // 4) for value in held}
        self.held[line] = self.of_callers + sum(sizes.values())


def _values(holder: Any) -> Iterator[Any]:
    if is_typed(holder):
        yield holder
    elif type(holder) is Pointer:
        yield from _values(holder.offset)
    elif isinstance(holder, tuple | list):
        for part in holder:
            yield from _values(part)
    elif isinstance(holder, dict):
        yield from _values([*holder.values()])
    elif isinstance(holder, SimpleNamespace):
        yield from _values(vars(holder))
    elif dataclasses.is_dataclass(type(holder)):
        yield from _values([getattr(holder, field.name) for field in dataclasses.fields(holder)])
