"""Which bits of one memory have been written."""

from functools import cached_property

import numpy as np

from npuemu.isa.hardware import BLOCK, ceil_div
from npuemu.isa.memory import POISON, Array, GlobalMemory, Memory
from npuemu.isa.span import Span

_ALL = 0xFF


class Shadow:
    """For each byte, its written bits, and the number of the origin of the others (0: the memory's own).

    On chip, `suspect` has a bit for each block with anything unwritten, so that most accesses need no array.
    The array learns of whole written blocks only when it is next needed.
    """

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._is_global = memory.is_global
        self.suspect = 0 if memory.is_global else (1 << memory.size // BLOCK) - 1
        self._untold = 0

    @cached_property
    def _bits(self) -> Memory:
        memory = self._memory
        return GlobalMemory("", np.zeros(memory.size, np.uint8) if memory.known is None else memory.known, 0, None)

    @cached_property
    def origins(self) -> Memory:
        return GlobalMemory("", np.zeros(self._memory.size, np.uint8), 0, None)

    @property
    def known(self) -> Memory:
        """The written bits of each byte."""
        if untold := self._untold:
            first, self._untold = (untold & -untold).bit_length() - 1, 0
            untold >>= first
            packed = np.frombuffer(untold.to_bytes(ceil_div(untold.bit_length(), 8), "little"), np.uint8)
            blocks = self._bits.bytes.reshape(-1, BLOCK)
            blocks[first + np.flatnonzero(np.unpackbits(packed, bitorder="little"))] = _ALL
        return self._bits

    def unwritten(self, span: Span) -> Array | None:
        """The unwritten bits of each byte of a span, or None if there are none."""
        if not (self._is_global or self.suspect & (span.bits or span.blocks())):
            return None
        known = span.within(self.known).read()
        if known.min() == _ALL:
            return None
        bits = ~known
        if self._is_global:  # the host may have written a workspace, which shows in elements that are not poison
            size = span.tensor.dtype.size or 1
            by_host = (span.read().reshape(-1, size) != POISON).any(axis=1).repeat(size)
            bits[by_host & (span.within(self.origins).read() == 0)] = 0
        return bits if bits.any() else None

    def origin(self, span: Span, bits: Array) -> int:
        return int(span.within(self.origins).read()[np.argmax(bits != 0)])

    def define(self, span: Span) -> None:
        if self._is_global:
            self._set(span, np.full(span.nbytes, _ALL, np.uint8))
        elif fresh := self.suspect & (span.bits or span.blocks()):
            if (span.start | span.length) % BLOCK or any(stride % BLOCK for _, stride in span.dims):
                self._set(span, np.full(span.nbytes, _ALL, np.uint8))
            else:
                self.suspect ^= fresh
                self._untold |= fresh

    def mark(self, span: Span, bits: Array, origin: int) -> None:
        """Make `bits` of a span unwritten, and the rest written."""
        span.within(self.origins).write(np.full(span.nbytes, origin, np.uint8))
        self._set(span, ~bits)

    def _set(self, span: Span, known: Array) -> None:
        memory = self.known
        span.within(memory).write(known)
        if not self._is_global:
            first, last = span.start // BLOCK, ceil_div(span.end, BLOCK)
            words = memory.bytes[first * BLOCK : last * BLOCK].view(np.int64) != -1
            bits = int.from_bytes(np.packbits(words.view(np.int32) != 0, bitorder="little").tobytes(), "little")
            self.suspect = self.suspect & ~((1 << last) - (1 << first)) | bits << first
