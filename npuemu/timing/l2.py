"""The L2 cache: which lines of GM it holds, and which of them are dirty."""

from collections import OrderedDict
from functools import lru_cache

from npuemu.isa.span import Dims, Span, burst_starts

LINE = 512
_LINES_A_PAGE = 512
_PAGE = LINE * _LINES_A_PAGE
_SLICES = 16
_LEAST_PAGES = 4
"""A cache too small to give each slice this many pages has fewer slices."""


class L2:
    """A write-back cache in slices. A page's lines are the bits of one integer, and a slice evicts its oldest page.

    Addresses do not load a real cache's sets evenly, so its hit rate fades around its capacity. Slices of
    unequal size stand for that.
    """

    def __init__(self, capacity_bytes: float) -> None:
        self._capacity = capacity_bytes
        slices = int(max(1, min(_SLICES, capacity_bytes // (_LEAST_PAGES * _PAGE))))
        self._held: list[OrderedDict[int, int]] = [OrderedDict() for _ in range(slices)]
        self._lines = [0] * slices
        self._dirty: dict[int, int] = {}
        self._evicted = 0
        """Dirty lines that went with their page, and that no copy has yet had to write back."""
        self.divide(0.0)

    def divide(self, spread: float) -> None:
        """Give the slices sizes from `spread` below their mean to `spread` above it."""
        slices = len(self._held)
        mean = self._capacity / LINE / slices
        self._limits = [mean * (1 + spread * ((2 * i + 1) / slices - 1)) for i in range(slices)]

    def copy(self) -> "L2":
        twin = L2(self._capacity)
        twin._held, twin._lines = [held.copy() for held in self._held], self._lines.copy()
        twin._dirty, twin._evicted, twin._limits = self._dirty.copy(), self._evicted, self._limits
        return twin

    def access(self, span: Span, write: bool) -> tuple[int, int, int]:
        """Bring a span's lines in. Returns how many it touches, how many were absent, and the write-backs.

        Each absent line displaces at most one, so the write-backs of a page are shared among the next copies.
        """
        first, offset = divmod(span.memory.address + span.start, _PAGE)
        touched, pages = _pages(offset, span.length, span.dims)
        absent, slices, dirty = 0, len(self._held), self._dirty
        for step, lines in pages:
            page = first + step
            index = (page + (page >> 4) + (page >> 8)) % slices  # even over runs and over power-of-two strides
            held = self._held[index]
            present = held.pop(page, 0)
            held[page] = present | lines
            if write:
                dirty[page] = dirty.get(page, 0) | lines
            if new := (lines & ~present).bit_count():
                absent += new
                total = self._lines[index] + new
                while total > self._limits[index]:
                    oldest, gone = held.popitem(last=False)
                    total -= gone.bit_count()
                    self._evicted += dirty.pop(oldest, 0).bit_count()
                self._lines[index] = total
        written_back = absent if absent < self._evicted else self._evicted
        self._evicted -= written_back
        return touched, absent, written_back

    def absent_share(self, span: Span) -> float:
        """The share of a span's lines that the cache lacks, which stays as it is."""
        first, offset = divmod(span.memory.address + span.start, _PAGE)
        touched, pages = _pages(offset, span.length, span.dims)
        absent = 0
        for step, lines in pages:
            page = first + step
            held = self._held[(page + (page >> 4) + (page >> 8)) % len(self._held)]
            absent += (lines & ~held.get(page, 0)).bit_count()
        return absent / touched


@lru_cache(maxsize=8192)
def _pages(offset: int, length: int, dims: Dims) -> tuple[int, tuple[tuple[int, int], ...]]:
    """The number of lines in a span that starts `offset` bytes into a page, and those of each page."""
    pages: dict[int, int] = {}
    for start in burst_starts(offset, dims).tolist() if dims else (offset,):
        line, end = start // LINE, (start + length - 1) // LINE + 1
        while line < end:
            page, place = divmod(line, _LINES_A_PAGE)
            count = min(end - line, _LINES_A_PAGE - place)
            pages[page] = pages.get(page, 0) | ((1 << count) - 1) << place
            line += count
    return sum(lines.bit_count() for lines in pages.values()), tuple(pages.items())
