"""Which bits of one memory have been written."""

import numpy as np

from npuemu.isa.hardware import BLOCK, ceil_div
from npuemu.isa.memory import POISON, Array, GlobalMemory, Memory
from npuemu.isa.span import Span

_ALL = 0xFF


class Shadow:
    """For each byte, its written bits, and the number of the origin of the others (0: the memory's own).

    On chip, `_suspect` has a bit for each block with anything unwritten, so that most accesses need no array.
    """

    def __init__(self, memory: Memory) -> None:
        known = np.zeros(memory.size, np.uint8) if memory.known is None else memory.known
        self._is_global = memory.is_global
        self._known = GlobalMemory("", known, 0, None)
        self._origins = GlobalMemory("", np.zeros(memory.size, np.uint8), 0, None)
        self._suspect = (1 << memory.size // BLOCK) - 1 if not memory.is_global else 0

    def unwritten(self, span: Span) -> Array | None:
        """The unwritten bits of each byte of a span, or None if there are none."""
        if not (self._is_global or self._suspect & span.blocks()):
            return None
        known = span.within(self._known).read()
        if known.min() == _ALL:
            return None
        bits = ~known
        if self._is_global:  # the host may have written a workspace, which shows in elements that are not poison
            size = span.tensor.dtype.size or 1
            by_host = (span.read().reshape(-1, size) != POISON).any(axis=1).repeat(size)
            bits[by_host & (span.within(self._origins).read() == 0)] = 0
        return bits if bits.any() else None

    def origin(self, span: Span, bits: Array) -> int:
        return int(span.within(self._origins).read()[np.argmax(bits != 0)])

    def define(self, span: Span) -> None:
        if not (self._is_global or self._suspect & span.blocks()):
            return
        if self._is_global or span.dims or (span.start | span.end) % BLOCK:
            self._set(span, np.full(span.nbytes, _ALL, np.uint8))
        else:
            self._known.bytes[span.start : span.end] = _ALL
            self._suspect &= ~span.blocks()

    def mark(self, span: Span, bits: Array, origin: int) -> None:
        """Make `bits` of a span unwritten, and the rest written."""
        span.within(self._origins).write(np.full(span.nbytes, origin, np.uint8))
        self._set(span, ~bits)

    def _set(self, span: Span, known: Array) -> None:
        span.within(self._known).write(known)
        if not self._is_global:
            first, last = span.start // BLOCK, ceil_div(span.end, BLOCK)
            words = self._known.bytes[first * BLOCK : last * BLOCK].view(np.int64) != -1
            bits = int.from_bytes(np.packbits(words.view(np.int32) != 0, bitorder="little").tobytes(), "little")
            self._suspect = self._suspect & ~((1 << last) - (1 << first)) | bits << first
