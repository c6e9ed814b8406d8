"""Vector instructions that move elements or blocks without computing on them."""

import numpy as np

from npuemu.isa.hardware import BLOCK
from npuemu.isa.lanes import Strides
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
