"""Memories as bytes, and typed places in them."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from npuemu.isa.dtypes import DataType
from npuemu.isa.hardware import ALIGNMENT, CoreKind, Pipe, Space

Array: TypeAlias = NDArray[Any]

POISON = 0xFF
"""The value of a byte that nobody has written. It reads as NaN in every float type."""


class Memory:
    """One on-chip memory of one core."""

    __slots__ = (
        "__dict__", "address", "alignment", "allocation", "core_kind", "is_global", "known", "name", "size", "space",
        "writable",
    )  # fmt: skip

    def __init__(self, space: Space, size: int) -> None:
        self.space = space
        self.name = space.value
        self.size = size
        self.alignment = ALIGNMENT[space]
        self.core_kind = CoreKind.VECTOR if space is Space.UB else CoreKind.CUBE
        self.is_global = False
        self.address = 0
        self.writable = True
        self.allocation: Hashable = self
        self.known: Array | None = None
        """For a workspace, the bits of each byte that kernels have written."""

    @cached_property
    def bytes(self) -> Array:
        return np.full(self.size, POISON, np.uint8)

    def release(self) -> None:
        """Free the bytes of a memory that is no longer used, and that a cycle of references may still hold."""
        vars(self).pop("bytes", None)

    def overlaps(self, other: "Memory") -> bool:
        """For two parts of GM, whether they share a byte."""
        return self.address < other.address + other.size and other.address < self.address + self.size


class GlobalMemory(Memory):
    """The part of GM that one argument of a launch occupies, from `address` on.

    Arguments that are views of one array have the same `allocation`.
    """

    def __init__(self, name: str, data: Array, address: int, allocation: Hashable) -> None:
        super().__init__(Space.GM, data.size)
        self.name = name
        self.bytes = data
        self.is_global = True
        self.address = address
        self.writable = data.flags.writeable
        self.allocation = allocation


class Tensor:
    """Elements of `dtype` from byte `address` of `memory`, in a buffer that ends before byte `limit`."""

    __slots__ = ("address", "dtype", "limit", "memory")

    slot: Any = None
    """For a tensor that came from a queue, the language layer's record of its buffer."""

    def __init__(self, memory: Memory, address: int, dtype: DataType, limit: int) -> None:
        self.memory = memory
        self.address = address
        self.dtype = dtype
        self.limit = limit

    def advice(self, earlier: Pipe, later: Pipe) -> str | None:
        """How the queue that the tensor came from would have ordered two pipes, if it would."""
        return self.slot.advice(earlier, later) if self.slot else None
