"""Vector instructions that move elements or blocks without computing on them."""

import numpy as np

from npuemu.errors import Fault
from npuemu.isa.hardware import BLOCK, REPEAT, ceil_div
from npuemu.isa.lanes import Scattered, Strides
from npuemu.isa.memory import Array, Tensor
from npuemu.isa.span import Span, burst_starts
from npuemu.isa.vector import Vector

BLOCKS = 8
"""Blocks in a repeat."""


class _BlockWriter(Vector):
    """Each repeat writes 8 whole blocks."""

    def __init__(self, dst: Tensor, repeats: int, strides: Strides) -> None:
        self.repeats = repeats
        self.element_size = dst.dtype.size
        self.dims = ((repeats, strides[1] * BLOCK), (BLOCKS, strides[0] * BLOCK))
        self.target = Span(dst, BLOCK, self.dims)
        self.writes = (self.target,)
        self.nbytes = repeats * BLOCKS * BLOCK

    def write(self, blocks: Array) -> None:
        """Where the strides make blocks coincide, the last one stays."""
        numbers = burst_starts(self.target.start, self.dims) // BLOCK
        self.target.memory.bytes.reshape(-1, BLOCK)[numbers] = blocks.view(np.uint8).reshape(-1, BLOCK)


class Broadcast(_BlockWriter):
    """Each of 8 consecutive elements fills one block."""

    name = "brcb"

    def __init__(self, dst: Tensor, src: Tensor, repeats: int, strides: Strides) -> None:
        super().__init__(dst, repeats, strides)
        self.reads = (Span(src, repeats * BLOCKS * self.element_size),)

    def execute(self) -> None:
        size = self.element_size
        self.write(self.reads[0].read(np.dtype(f"u{size}")).repeat(BLOCK // size))


class BlockGather(_BlockWriter):
    """Each block of the destination is the one that lies its byte offset into `src`.

    Which blocks it reads depends on data, so its footprint is all of `src`.
    """

    name = "gatherb"
    may_fault = True

    def __init__(self, dst: Tensor, src: Tensor, offsets: Tensor, repeats: int, strides: Strides) -> None:
        super().__init__(dst, repeats, strides)
        self.source = Span(src, max(src.limit - src.address, BLOCK))
        self.offsets = Span(offsets, repeats * BLOCKS * 4)
        self.loose = self.source
        self.addresses = np.zeros(0, np.int64)
        """Where in UB each offset led, once it has run."""
        self.reads = (self.source, self.offsets)

    def execute(self) -> None:
        memory, offsets = self.source.memory, self.offsets.read(np.dtype(np.uint32)).astype(np.int64)
        outside = self.source.start + offsets + BLOCK > memory.size
        for wrong in np.flatnonzero(outside | (offsets % BLOCK != 0))[:1]:
            raise Fault(
                "out-of-bounds" if outside[wrong] else "misaligned",
                f"offset {wrong} of `gatherb` is {offsets[wrong]}, which "
                + ("leads beyond UB" if outside[wrong] else f"is not a multiple of {BLOCK}"),
                "offsets count bytes and lead to whole blocks, and must have been written before the gather runs",
            )
        self.addresses = self.source.start + offsets
        self.write(memory.bytes.reshape(-1, BLOCK)[self.addresses // BLOCK])

    def reached(self) -> Array:
        return (self.addresses[:, None] + np.arange(BLOCK)).ravel()


PATTERNS = {1: (0, 2), 2: (1, 2), 3: (0, 4), 4: (1, 4), 5: (2, 4), 6: (3, 4), 7: (0, 1)}
"""For each built-in pattern, the first element of a row that it keeps, and the step to the next."""


class Compaction(Vector):
    """Packs the chosen elements of `rows` rows, each `length` elements long, side by side.

    `pattern` is a key of PATTERNS, or a tensor of bits whose rows lie `pattern_stride` blocks apart. What
    such a tensor keeps depends on data, so the footprint is then the most that it could keep and `dst` holds.
    """

    name = "gather_mask"
    kept: int | None = None
    """The number of elements kept. With a tensor of bits it is None until the instruction has run."""

    def __init__(
        self,
        dst: Tensor,
        src: Tensor,
        rows: int,
        length: int,
        strides: Strides,
        pattern: int | Tensor,
        pattern_stride: int,
    ) -> None:
        self.element_size = size = src.dtype.size
        self.repeats = rows * ceil_div(length * size, REPEAT)
        self.dst, self.rows, self.length = dst, rows, length
        blocks, rest = divmod(length * size, BLOCK)
        step, across = strides[0] * BLOCK, (rows, strides[1] * BLOCK)
        spans = [Span(src, BLOCK, (across, (blocks, step)))] if blocks else []
        spans += [Span(src, rest, (across,), blocks * step)] if rest else []
        self.source = Scattered([(rows, spans)])
        self.reads = self.source.spans
        self.pattern: Span | slice
        if isinstance(pattern, int):
            self.pattern = slice(PATTERNS[pattern][0], None, PATTERNS[pattern][1])
            self.kept = rows * len(range(length)[self.pattern])
            self.nbytes = self.kept * size
        else:
            self.pattern = Span(pattern, ceil_div(length, 8), ((rows, pattern_stride * BLOCK),))
            self.reads += (self.pattern,)
            self.nbytes = min(rows * length * size, max(dst.limit - dst.address, size))
        self.writes = (Span(dst, self.nbytes),) if self.nbytes else ()
        if self.kept is None and self.writes:
            self.loose = self.writes[0]

    def reached(self) -> Array:
        return self.dst.address + np.arange((self.kept or 0) * self.element_size)

    def execute(self) -> None:
        dtype = np.dtype(f"u{self.element_size}")
        rows = self.source.read(dtype).reshape(self.rows, -1)
        if isinstance(self.pattern, slice):
            chosen = rows[:, self.pattern].ravel()
        else:
            bits = np.unpackbits(self.pattern.read().reshape(self.rows, -1), 1, self.length, "little")
            chosen = rows[bits != 0]
        self.kept = chosen.size
        Span(self.dst, chosen.nbytes).write(chosen, dtype)
