"""A register-vector function as a list of values, each computed from earlier ones.

Nothing in such a function branches on data, so its instructions are known before it runs. A set of a register's bytes
is an int with a bit for each, and so is a mask.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from npuemu.isa.hardware import REPEAT
from npuemu.isa.memory import POISON, Array

EVERY = (1 << REPEAT) - 1
Needs: TypeAlias = Callable[[int], Sequence[int]]
"""From the bytes of a result that matter, to those of each input on which they may depend."""

_FIRST_BYTES = {size: EVERY // ((1 << size) - 1) for size in (1, 2, 4, 8, 32, REPEAT)}
_UNSET = np.full(REPEAT, POISON, np.uint8)


class Line(NamedTuple):
    """A line of the user's source."""

    file: str
    number: int


def to_bits(flags: Array) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


@lru_cache(maxsize=4096)
def to_flags(bits: int) -> Array:
    """A 0 or a 1 for each byte of a register. Callers share it."""
    return np.unpackbits(np.frombuffer(bits.to_bytes(REPEAT // 8, "little"), np.uint8), bitorder="little")


def active_bytes(mask: int, size: int) -> int:
    """The bytes of the lanes that a mask makes active: those whose first bit is set."""
    return (mask & _FIRST_BYTES[size]) * ((1 << size) - 1)


def whole_lanes(wanted: int, size: int) -> int:
    """The bytes of every lane that has one of `wanted`."""
    step = 1
    while step < size:
        wanted |= wanted >> step
        step *= 2
    return active_bytes(wanted, size)


def leading_lanes(count: int, size: int) -> int:
    """The mask of the first `count` lanes."""
    return _FIRST_BYTES[size] & (1 << min(count * size, REPEAT)) - 1


class Value:
    """What one instruction leaves in one register: 256 bytes, which for a mask are each 0 or 1.

    `unit` names its cost, and is None for a second result or a part that the hardware does for nothing.
    """

    __slots__ = ("compute", "data", "index", "inputs", "is_constant", "is_mask", "needs", "possible", "unit", "wanted")

    def __init__(self, unit: str | None, compute: Callable[..., Array], inputs: "Inputs", needs: Needs | None) -> None:
        self.unit = unit
        self.compute = compute
        self.inputs = inputs
        self.needs = needs
        """None if it depends on every byte of its inputs."""
        self.data = _UNSET
        self.is_constant = False
        """Whether it owes nothing to memory. Then `data` is there from the start."""
        self.is_mask = False
        self.possible = EVERY
        """For a mask, the bits that may be set; of a constant one, those that are."""
        self.wanted = 0
        """The bytes that reach a store."""
        self.index = -1

    @property
    def certain(self) -> int:
        return self.possible if self.is_constant else 0


Inputs: TypeAlias = tuple[Value, ...]


def constant(unit: str | None, data: Array) -> Value:
    return Value(unit, lambda: data, (), None)


class Unset(Value):
    """What a register holds before its first write. `line` is the first to read it."""

    __slots__ = ("line",)

    def __init__(self, line: Line, is_mask: bool) -> None:
        super().__init__(None, lambda: to_flags(EVERY) if is_mask else _UNSET, (), None)
        self.line = line


class Fence(Value):
    """A `local_mem_bar`. `orders` has pairs of whether the earlier and the later access are stores."""

    __slots__ = ("orders",)

    def __init__(self, orders: frozenset[tuple[bool, bool]]) -> None:
        super().__init__("barrier", lambda: _UNSET, (), None)
        self.orders = orders


def find_wanted(values: Sequence[Value]) -> None:
    """Work back from the stores, which start out wanted, to the bytes of every value that reach one."""
    for value in reversed(values):
        if value.wanted:
            if value.needs is None:
                for source in value.inputs:
                    source.wanted = EVERY
            else:
                for source, wanted in zip(value.inputs, value.needs(value.wanted), strict=True):
                    source.wanted |= wanted


class Shuffle:
    """Byte i of the result is byte `table[i]` of the inputs laid end to end, or 0 where that is -1."""

    def __init__(self, table: Array, inputs: int = 1) -> None:
        self._table, self._inputs = table, inputs
        self._zero = np.zeros(1, np.uint8)
        self.needs: Needs = lru_cache(maxsize=256)(self._needs)

    def __call__(self, *inputs: Array) -> Array:
        result: Array = np.concatenate((*inputs, self._zero))[self._table]
        return result

    def _needs(self, wanted: int) -> list[int]:
        flags = np.zeros(self._inputs * REPEAT + 1, np.uint8)
        flags[self._table[to_flags(wanted) != 0]] = 1
        return [to_bits(part) for part in flags[:-1].reshape(-1, REPEAT)]


def lane_bytes(lanes: Array, size: int) -> Array:
    """From numbers of lanes to those of their bytes. -1 stays -1."""
    places: Array = np.where(lanes[:, None] < 0, -1, lanes[:, None] * size + np.arange(size)).ravel()
    return places
