"""The L2 cache: which lines of GM it holds, and which of them are dirty."""

from collections import OrderedDict
from functools import lru_cache

from npuemu.isa.span import Dims, Span, burst_starts

LINE = 512
_LINES_A_PAGE = 512
_PAGE = LINE * _LINES_A_PAGE


class L2:
    """A write-back cache. A page's lines are the bits of one integer, and the oldest page is evicted whole."""

    def __init__(self, capacity_bytes: float) -> None:
        self._capacity = int(capacity_bytes // LINE)
        self._lines = 0
        self._held: OrderedDict[int, int] = OrderedDict()
        self._dirty: dict[int, int] = {}

    def copy(self) -> "L2":
        twin = L2(self._capacity * LINE)
        twin._lines, twin._held, twin._dirty = self._lines, self._held.copy(), self._dirty.copy()
        return twin

    def access(self, span: Span, write: bool) -> tuple[int, int, int]:
        """Bring a span's lines in. Returns how many it touches, how many were absent, and the write-backs."""
        held = self._held
        first, offset = divmod(span.memory.address + span.start, _PAGE)
        touched, pages = _pages(offset, span.length, span.dims)
        absent = 0
        for step, lines in pages:
            page = first + step
            present = held.pop(page, 0)
            held[page] = present | lines
            absent += (lines & ~present).bit_count()
            if write:
                self._dirty[page] = self._dirty.get(page, 0) | lines
        self._lines += absent
        written_back = 0
        while self._lines > self._capacity:
            page, lines = held.popitem(last=False)
            self._lines -= lines.bit_count()
            written_back += self._dirty.pop(page, 0).bit_count()
        return touched, absent, written_back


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
