"""Vector addressing: which elements a mask, a repeat count and an operand's strides select."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from npuemu.isa.hardware import BLOCK, ceil_div
from npuemu.isa.memory import Array, Tensor
from npuemu.isa.span import Span

Strides: TypeAlias = tuple[int, int]
"""Blocks from the start of one block to the next, and from one repeat to the next."""


class Scattered:
    """An operand that no single span describes. Each group is some repeats, and their spans in lane order."""

    def __init__(self, groups: list[tuple[int, list[Span]]]) -> None:
        self.groups = groups
        self.spans = tuple(span for _, spans in groups for span in spans)

    def read(self, dtype: np.dtype[Any]) -> Array:
        return np.concatenate(
            [
                np.hstack([span.read(dtype).reshape(repeats, -1) for span in spans]).ravel()
                for repeats, spans in self.groups
            ]
        )

    def write(self, values: Array, dtype: np.dtype[Any]) -> None:
        values = values.flatten()
        for repeats, spans in self.groups:
            counts = [span.nbytes // dtype.itemsize for span in spans]
            rows, values = values[: sum(counts)].reshape(repeats, -1), values[sum(counts) :]
            for span, count in zip(spans, counts, strict=True):
                span.write(rows[:, : count // repeats], dtype)
                rows = rows[:, count // repeats :]


class Lanes(NamedTuple):
    """The elements that one vector instruction works on.

    A repeat has `width` lanes. The lanes in `mask` are active in each of `repeats` repeats, counted from
    `first`; in counter mode a last, short repeat has `tail` more.
    """

    width: int
    mask: int
    repeats: int
    tail: int = 0
    first: int = 0

    @property
    def total_repeats(self) -> int:
        return self.repeats + (self.tail > 0)

    @property
    def elements(self) -> int:
        return self.repeats * self.mask.bit_count() + self.tail

    def of(self, tensor: Tensor, strides: Strides | None = None) -> Span | Scattered:
        """The active elements of an operand, repeat by repeat. Without `strides` it is contiguous."""
        size = tensor.dtype.size
        width, mask, repeats, tail, first = self
        repeat = width * size
        if mask + 1 == 1 << width and (strides is None or strides == (1, repeat // BLOCK)):
            return Span(tensor, repeats * repeat + tail * size, (), first * repeat)
        return self.strided(tensor, strides or (1, repeat // BLOCK))

    def strided(self, tensor: Tensor, strides: Strides, used: int = BLOCK) -> Span | Scattered:
        """As `of`, for an operand whose lanes take the first `used` bytes of each block."""
        parts = [(self.first, self.repeats, self.mask), (self.first + self.repeats, 1, (1 << self.tail) - 1)]
        groups = [
            (repeats, list(_spans(tensor, strides, first, repeats, mask, used)))
            for first, repeats, mask in parts
            if repeats and mask
        ]
        if len(groups) == 1 and len(groups[0][1]) == 1:
            return groups[0][1][0]
        return Scattered(groups)

    def positions(self) -> Array:
        """For each active element in order, its repeat times `width`, plus its lane."""
        lanes = np.flatnonzero(
            np.unpackbits(np.frombuffer(self.mask.to_bytes(16, "little"), np.uint8), bitorder="little")
        )
        whole = (np.arange(self.repeats)[:, None] * self.width + lanes).ravel()
        return np.concatenate([whole, self.repeats * self.width + np.arange(self.tail)]) + self.first * self.width

    def one_by_one(self) -> Iterator["Lanes"]:
        for repeat in range(self.repeats):
            yield Lanes(self.width, self.mask, 1, 0, self.first + repeat)
        if self.tail:
            yield Lanes(self.width, (1 << self.tail) - 1, 1, 0, self.first + self.repeats)


@lru_cache(maxsize=1024)
def leading(count: int, width: int) -> Lanes:
    """The first `count` elements, as counter mode selects them."""
    return Lanes(width, (1 << width) - 1, *divmod(count, width))


def _spans(tensor: Tensor, strides: Strides, first: int, repeats: int, mask: int, used: int) -> Iterator[Span]:
    size = tensor.dtype.size
    block_stride, repeat_stride = strides[0] * BLOCK, strides[1] * BLOCK
    across = (repeats, repeat_stride)
    base = first * repeat_stride
    for lane, lanes in _runs(mask):
        low, high = lane * size, (lane + lanes) * size
        if block_stride == used:
            yield Span(tensor, high - low, (across,), base + low)
            continue
        head = min(high, ceil_div(low, used) * used)
        body = max(head, high // used * used)
        for start, end in ((low, head), (head, body), (body, high)):
            if start < end:
                blocks = (ceil_div(end - start, used), block_stride)
                offset = base + start // used * block_stride + start % used
                yield Span(tensor, min(end - start, used), (across, blocks), offset)


@lru_cache(maxsize=1024)
def _runs(mask: int) -> list[tuple[int, int]]:
    """The first lane and the length of each run of set bits."""
    return [(run.start(), len(run[0])) for run in re.finditer("1+", f"{mask:b}"[::-1])]
