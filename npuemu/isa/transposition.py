"""Instructions that transpose 16 blocks."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from npuemu.isa.hardware import BLOCK
from npuemu.isa.memory import Array, Tensor
from npuemu.isa.span import Span
from npuemu.isa.vector import Vector

ROWS = 16
"""Blocks on each side of a transposition."""


class Rows(NamedTuple):
    """One side of a transposition: a tensor and a byte offset into it for each of 16 blocks."""

    places: Sequence[tuple[Tensor, int]]
    stride: int = 0
    """Bytes from one repeat to the next."""
    high_half: bool = False
    """For 8-bit elements, which 16 bytes of each block take part."""

    def starts(self, repeats: int, length: int) -> Array:
        """The first byte of each row of `length` bytes, by repeat."""
        first = np.array([tensor.address + offset for tensor, offset in self.places]) + self._skipped(length)
        starts: Array = first + np.arange(repeats)[:, None] * self.stride
        return starts

    def spans(self, repeats: int, length: int) -> tuple[Span, ...]:
        """Rows that are evenly spaced within one buffer make one span."""
        places = {tensor.address + offset: tensor for tensor, offset in self.places}
        starts, across = sorted(places), (repeats, self.stride)
        steps = {high - low for low, high in pairwise(starts)}
        dims: tuple[tuple[int, int], ...] = (across,)
        if len(steps) == 1 and len({tensor.limit for tensor in places.values()}) == 1:
            starts, dims = starts[:1], (across, (len(starts), steps.pop()))
        skipped = self._skipped(length)
        return tuple(Span(places[start], length, dims, start - places[start].address + skipped) for start in starts)

    def _skipped(self, length: int) -> int:
        return BLOCK - length if self.high_half else 0


class Transposition(Vector):
    """Each repeat reads 16 rows as a matrix and writes its transpose, in order, to 16 others.

    A row is a block, or half of one for 8-bit elements. So 32-bit elements take two rows for each column.
    """

    def __init__(self, name: str, element_size: int, repeats: int, target: Rows, source: Rows) -> None:
        self.name = name
        self.element_size = element_size
        self.repeats = repeats
        self.length = length = min(ROWS * element_size, BLOCK)
        self.target, self.source = target, source
        self.reads, self.writes = source.spans(repeats, length), target.spans(repeats, length)
        self.nbytes = repeats * ROWS * length

    def _numbers(self, side: Rows) -> Array:
        return side.starts(self.repeats, self.length) // self.length

    def execute(self) -> None:
        rows = self.reads[0].memory.bytes.reshape(-1, self.length)
        matrices = rows[self._numbers(self.source)].view(f"u{self.element_size}")
        turned = np.ascontiguousarray(matrices.transpose(0, 2, 1))
        rows[self._numbers(self.target).ravel()] = turned.view(np.uint8).reshape(-1, self.length)

    def reads_own_results(self) -> bool:
        """Whether a repeat reads a row that an earlier repeat wrote."""
        read, written = self._numbers(self.source), self._numbers(self.target)
        if read.max() < written.min() or written.max() < read.min():
            return False
        repeat = np.arange(self.repeats)[:, None]
        last_reader = np.full(self.reads[0].memory.size // self.length, -1)
        np.maximum.at(last_reader, read, repeat)
        return bool((last_reader[written] > repeat).any())


class AddressLoad(Vector):
    """Fills the registers that hold the addresses of a transposition, from tensors of 16 uint64 each."""

    name = "trans_data_to_5hd"
    repeats = 0
    element_size = 8
    addresses: list[list[int]] | None = None
    """What was loaded. It stays None where a timing-only launch does not know it."""

    def __init__(self, *tables: Tensor) -> None:
        self.reads = tuple(Span(table, ROWS * self.element_size) for table in tables)

    def execute(self) -> None:
        self.addresses = [span.read(np.dtype(np.uint64)).tolist() for span in self.reads]
