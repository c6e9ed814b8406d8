"""Footprints: the bytes that an instruction reads or writes, as strided ranges."""

import math
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from npuemu.isa.hardware import BLOCK
from npuemu.isa.memory import POISON, Array, Memory, Tensor

Dims: TypeAlias = tuple[tuple[int, int], ...]
"""Pairs of a count and a start-to-start stride in bytes, outermost first."""

BYTE = np.dtype(np.uint8)


class Span:
    """Bursts of `length` bytes, the first `offset` bytes into `tensor`, repeated along `dims`.

    Counts are positive and strides are not negative. Bursts that touch are joined, so a span without
    `dims` is contiguous. `start` and `end` bound it within its memory.
    """

    __slots__ = ("bits", "dims", "end", "length", "memory", "nbytes", "start", "tensor")

    def __init__(self, tensor: Tensor, length: int, dims: Dims = (), offset: int = 0) -> None:
        self.tensor = tensor
        self.memory = tensor.memory
        self.start = start = tensor.address + offset
        self.bits = 0
        """What `blocks` returned, once it has been called."""
        if dims:
            self.length, self.dims, reach, self.nbytes = _joined(length, dims)
            self.end = start + reach
        else:
            self.length = self.nbytes = length
            self.dims = dims
            self.end = start + length

    @property
    def bursts(self) -> int:
        bursts = 1
        for count, _ in self.dims:
            bursts *= count
        return bursts

    @property
    def spans(self) -> tuple["Span", ...]:
        return (self,)

    def within(self, memory: Memory) -> "Span":
        """The same bytes of another memory."""
        twin = object.__new__(Span)
        twin.tensor, twin.memory, twin.start, twin.end = self.tensor, memory, self.start, self.end
        twin.length, twin.dims, twin.nbytes, twin.bits = self.length, self.dims, self.nbytes, self.bits
        return twin

    def blocks(self) -> int:
        """A bit for each 32-byte block of an on-chip memory that the span touches."""
        self.bits = bits = self.bits or _blocks(self.start, self.length, self.dims)
        return bits

    def read(self, dtype: np.dtype[Any] = BYTE) -> Array:
        """The elements in order, possibly as a view of the memory. Bytes beyond the memory are poison."""
        if self.start < 0 or self.end > self.memory.size:
            places, inside = self._clipped()
            data = np.full(places.size, POISON, np.uint8)
            data[inside] = self.memory.bytes[places[inside]]
            return data.view(dtype)
        if self.dims:
            return self._strided(dtype).reshape(-1)
        data = self.memory.bytes[self.start : self.end]
        return data if dtype is BYTE else data.view(dtype)

    def view(self, dtype: np.dtype[Any]) -> Array:
        """As `read`, but in any shape, which saves copying strided bursts."""
        if self.dims and self.start >= 0 and self.end <= self.memory.size:
            return self._strided(dtype)
        return self.read(dtype)

    def write(self, values: Array, dtype: np.dtype[Any] = BYTE) -> None:
        """Store the elements, given in order in any shape. Bytes beyond the memory are dropped."""
        if self.start < 0 or self.end > self.memory.size:
            places, inside = self._clipped()
            self.memory.bytes[places[inside]] = np.ascontiguousarray(values, dtype).ravel().view(BYTE)[inside]
        elif self.dims:
            view = self._strided(dtype)
            view[...] = values.reshape(view.shape)
        elif dtype is BYTE and values.shape == (self.length,):
            self.memory.bytes[self.start : self.end] = values
        else:
            self.memory.bytes[self.start : self.end].view(dtype).reshape(values.shape)[...] = values

    def _strided(self, dtype: np.dtype[Any]) -> Array:
        shape, strides = _layout(self.length, self.dims, dtype.itemsize)
        return np.ndarray(shape, dtype, self.memory.bytes, self.start, strides)

    def _clipped(self) -> tuple[Array, Array]:
        places = (burst_starts(self.start, self.dims)[:, None] + np.arange(self.length)).ravel()
        return places, (places >= 0) & (places < self.memory.size)


def burst_starts(start: int, dims: Dims) -> Array:
    """The first byte of every burst, in order. Dims that follow no pattern bring their own `offsets`."""
    if type(dims) is not tuple:
        return start + dims.offsets  # type: ignore[attr-defined, no-any-return]
    starts = np.array([start], np.int64)
    for count, stride in dims:
        starts = (starts[:, None] + np.arange(count) * stride).ravel()
    return starts


@lru_cache(maxsize=4096)
def _layout(length: int, dims: Dims, size: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    counts, strides = zip(*dims, strict=True)
    return (*counts, length // size), (*strides, size)


@lru_cache(maxsize=4096)
def _joined(length: int, dims: Dims) -> tuple[int, Dims, int, int]:
    """The burst and the dims once touching bursts are joined; then the reach, and the bytes."""
    reach = length + sum((count - 1) * stride for count, stride in dims)
    kept = [dim for dim in dims if dim[0] != 1]
    while kept and kept[-1][1] == length:
        length *= kept.pop()[0]
    return length, tuple(kept), reach, length * math.prod(count for count, _ in kept)


@lru_cache(maxsize=4096)
def _blocks(start: int, length: int, dims: Dims) -> int:
    bits = 0
    for first in set(burst_starts(start, dims).tolist()) if dims else (start,):
        bits |= (2 << (first + length - 1) // BLOCK) - (1 << first // BLOCK)
    return bits
