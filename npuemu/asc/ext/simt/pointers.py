"""Typed pointers into GM and UB."""

from typing import TYPE_CHECKING, Any

import numpy as np

from npuemu.asc.ext.simt.values import I64, Value, converted, described, is_float, is_number, is_typed, known
from npuemu.errors import Fault, UsageError
from npuemu.isa.dtypes import DataType
from npuemu.isa.memory import Array, Tensor

if TYPE_CHECKING:
    from npuemu.asc.ext.simt.threads import Threads


class Region:
    """The array or the buffer that a pointer was made from: bytes `low` to `high` of the memory of `tensor`."""

    def __init__(self, tensor: Tensor, name: str) -> None:
        self.tensor, self.memory = tensor, tensor.memory
        self.name = self.memory.name if self.memory.is_global else name
        extent: tuple[int, int] = getattr(tensor, "extent", (0, self.memory.size))
        self.low, self.high = extent
        self._views: dict[DataType, Array] = {}

    def elements(self, dtype: DataType) -> Array:
        """All of the memory, as elements."""
        if dtype not in self._views:
            data = self.memory.bytes
            self._views[dtype] = data[: data.size - data.size % dtype.size].view(dtype.numpy)
        return self._views[dtype]

    def pointer(self) -> "Pointer":
        tensor = self.tensor
        return Pointer(self, DataType("uint8"), tensor.address).reinterpreted(tensor.dtype)


class Pointer:
    """What an array or a tensor becomes in a SIMT function. `p[i]` loads or stores, and `p + i` steps by elements."""

    __slots__ = ("dtype", "is_volatile", "offset", "pitches", "region")

    def __init__(
        self, region: Region, dtype: DataType, offset: Any, pitches: tuple[int, ...] = (), is_volatile: bool = False
    ) -> None:
        self.region, self.dtype, self.is_volatile = region, dtype, is_volatile
        self.offset = offset
        """In elements from the start of the memory: an int, or an int64 for each thread."""
        self.pitches = pitches
        """For an array of several dimensions, the elements in a step of each index but the last."""

    def at(self, offset: Any) -> "Pointer":
        return Pointer(self.region, self.dtype, offset, self.pitches, self.is_volatile)

    def flat(self) -> "Pointer":
        return Pointer(self.region, self.dtype, self.offset, (), self.is_volatile)

    def moved(self, threads: "Threads", elements: Value, backwards: bool) -> "Pointer":
        threads.slots += is_typed(elements)
        step = as_offset(threads.known(elements))
        return self.flat().at(self.offset - step if backwards else self.offset + step)

    def row(self, threads: "Threads", indices: tuple[Value, ...]) -> "Pointer":
        """What fewer indices than the array has dimensions lead to."""
        threads.slots += sum(map(is_typed, indices))
        step = sum(as_offset(threads.known(index)) * pitch for index, pitch in zip(indices, self.pitches, strict=False))
        return Pointer(self.region, self.dtype, self.offset + step, self.pitches[len(indices) :], self.is_volatile)

    def place(self, threads: "Threads", index: Any) -> Any:
        """The element of the memory that `self[index]` is."""
        if type(index) is not tuple and not self.pitches:
            step = as_offset(index)
        elif type(index) is tuple and len(index) == len(self.pitches) + 1:
            threads.slots += sum(map(is_typed, index[:-1]))
            step = sum(as_offset(part) * pitch for part, pitch in zip(index, (*self.pitches, 1), strict=True))
        else:
            count = len(self.pitches) + 1
            raise UsageError(f"`{self.region.name}` takes {'one index' if count == 1 else f'{count} indices'}")
        return step if type(self.offset) is int and not self.offset else step + self.offset

    def reinterpreted(self, dtype: DataType) -> "Pointer":
        if not isinstance(dtype, DataType) or not dtype.size or dtype.name == "float64":
            raise UsageError(f"a thread cannot access elements of {dtype}")
        offset, excess = divmod(self.offset * self.dtype.size, dtype.size)
        if (excess if type(excess) is int else excess.any()) or self.region.memory.address % dtype.size:
            raise Fault(
                "misaligned",
                f"a pointer to {dtype} into `{self.region.name}` is not at a multiple of {dtype.size} bytes",
                "use a narrower type; a pointer is cast for all threads, so cast it before adding each one's offset",
            )
        return Pointer(self.region, dtype, offset, (), self.is_volatile)

    # Translated code never calls these. They tell type checkers what a pointer does.

    if TYPE_CHECKING:

        def __getitem__(self, index: Value) -> Value: ...
        def __setitem__(self, index: Value, value: Value) -> None: ...
        def __add__(self, elements: Value) -> "Pointer": ...
        def __sub__(self, elements: Value) -> "Pointer": ...


def holds_values(value: Any) -> bool:
    """Whether there is a run-time value or a pointer in it."""
    if isinstance(value, tuple | list):
        return any(map(holds_values, value))
    return is_typed(value) or type(value) is Pointer


def as_offset(index: Value) -> Any:
    if type(index) is int and -(2**63) <= index < 2**63:
        return index
    if type(index) is np.ndarray and index.dtype.kind in "iub":
        return index.astype(I64, copy=False)
    if not is_number(index) or isinstance(index, float) or (is_typed(index) and is_float(index.dtype)):
        raise UsageError(f"an index or an offset is an integer, not {described(index)}")
    return int(converted(known(index), I64))
