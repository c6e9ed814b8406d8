"""From the addresses that threads touched to a few spans that hold exactly those bytes."""

from typing import Any

import numpy as np

from npuemu.isa.memory import Array, Memory, Tensor
from npuemu.isa.span import BYTE, Dims, Span

_MOST_SPANS = 16
"""A footprint that needs more strided spans than this lists its bursts instead."""


class Offsets(tuple[tuple[int, int], ...]):
    """The dims of bursts that follow no pattern: their count and mean stride, and where each really starts."""

    offsets: Array

    def __hash__(self) -> int:
        return id(self)

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other


class Scattered(Span):
    """Bursts of one length at rising `starts`, all within the memory."""

    __slots__ = ()

    def __init__(self, tensor: Tensor, length: int, starts: Array) -> None:
        self.tensor, self.memory, self.length = tensor, tensor.memory, length
        self.start, self.end = int(starts[0]), int(starts[-1]) + length
        self.dims = dims = Offsets([(len(starts), (self.end - length - self.start) // (len(starts) - 1))])
        dims.offsets = starts - self.start
        self.nbytes, self.bits = length * len(starts), 0

    def within(self, memory: Memory) -> Span:
        twin = object.__new__(Scattered)
        twin.tensor, twin.memory, twin.start, twin.end = self.tensor, memory, self.start, self.end
        twin.length, twin.dims, twin.nbytes, twin.bits = self.length, self.dims, self.nbytes, self.bits
        return twin

    def read(self, dtype: np.dtype[Any] = BYTE) -> Array:
        data: Array = self.memory.bytes[self._clipped()[0]].view(dtype)
        return data

    def write(self, values: Array, dtype: np.dtype[Any] = BYTE) -> None:
        self.memory.bytes[self._clipped()[0]] = np.ascontiguousarray(values, dtype).ravel().view(BYTE)


def ranges_of(elements: Array, size: int) -> Array:
    """The bytes of some elements of `size` bytes, as sorted rows of a start and an end. It sorts `elements`."""
    elements.sort()
    breaks = np.flatnonzero(elements[1:] - elements[:-1] > 1)
    ranges = np.empty((len(breaks) + 1, 2), np.int64)
    ranges[0, 0], ranges[1:, 0] = elements[0], elements[breaks + 1]
    ranges[:-1, 1], ranges[-1, 1] = elements[breaks] + 1, elements[-1] + 1
    return ranges * size


def joined(ranges: Array) -> Array:
    """Rows of a start and an end, sorted, with those that touch made one."""
    ranges = ranges[np.argsort(ranges[:, 0], kind="stable")]
    ends = np.maximum.accumulate(ranges[:, 1])
    breaks = np.flatnonzero(ranges[1:, 0] > ends[:-1])
    return np.column_stack([ranges[np.append(0, breaks + 1), 0], ends[np.append(breaks, -1)]])


def spans_of(tensor: Tensor, ranges: Array) -> list[Span]:
    """Spans of `tensor` for sorted, disjoint ranges of its memory."""
    starts, lengths = ranges[:, 0], ranges[:, 1] - ranges[:, 0]
    spans: list[Span] = []
    first = 0
    while first < len(starts) and len(spans) < _MOST_SPANS:
        unequal = np.flatnonzero(lengths[first:] != lengths[first])
        count, dims = _pattern(starts[first : first + unequal[0]] if len(unequal) else starts[first:])
        spans.append(Span(tensor, int(lengths[first]), dims, int(starts[first]) - tensor.address))
        first += count
    if first == len(starts):
        return spans
    length = int(np.gcd.reduce(lengths))
    pieces = lengths // length
    within = np.arange(pieces.sum()) - (np.cumsum(pieces) - pieces).repeat(pieces)
    return [Scattered(tensor, length, starts.repeat(pieces) + within * length)]


def _pattern(starts: Array) -> tuple[int, Dims]:
    """The longest run at the head of `starts` that nested strides describe."""
    count: int = 1
    dims: Dims = ()
    while (groups := len(starts) // count) > 1:
        stride = int(starts[count] - starts[0])
        expected = starts[:count] + stride * np.arange(groups)[:, None]
        wrong = np.flatnonzero((starts[: groups * count].reshape(groups, count) != expected).any(axis=1))
        if (repeats := int(wrong[0]) if len(wrong) else groups) == 1:
            break
        count, dims = count * repeats, ((repeats, stride), *dims)
    return count, dims
