"""A quick proof that an access to an output races with nothing.

Most kernels write each byte of an output once, and either never read it or have just done so on the same core. To
see that takes only the ranges that have been read and written, which merge as the tiles go by.
"""

from collections import defaultdict, deque

from npuemu.checks.order import Clock, Order
from npuemu.checks.overlap import covered
from npuemu.isa.hardware import Pipe
from npuemu.isa.instruction import Instruction
from npuemu.isa.ranges import Ranges
from npuemu.isa.span import Span

_LATEST_READS = 8


class FirstUse:
    """Follows one array. A strided footprint counts as all that it spans, unless it is a store and `by_burst`."""

    def __init__(self, by_burst: bool) -> None:
        self._by_burst = by_burst
        self._written, self._read, self._reread = Ranges(), Ranges(), Ranges()
        self._latest: defaultdict[Order, deque[tuple[int, int, float, Pipe]]] = defaultdict(
            lambda: deque(maxlen=_LATEST_READS)
        )
        """For each core, the bounds, issue time and pipe of its latest contiguous reads."""

    def clears(self, order: Order, work: Instruction, clock: Clock, span: Span, writes: bool) -> bool:
        """Take an access, if it plainly races with none of those taken so far."""
        base = span.memory.address
        start, end = base + span.start, base + span.end
        if not writes:
            if self._read.overlaps(start, end):
                self._reread.add(start, end)
            self._read.add(start, end)
            if not span.dims:
                self._latest[order].append((start, end, work.issued, work.pipe))
            return not self._written.overlaps(start, end)
        if self._read.overlaps(start, end) and not self._replaces_own_read(order, clock, start, end):
            return False
        if span.dims and self._by_burst:
            return all(self._written.claim(*burst) for burst in (covered(span.length, span.dims) + start).tolist())
        return self._written.claim(start, end)

    def _replaces_own_read(self, order: Order, clock: Clock, start: int, end: int) -> bool:
        """Whether the only read of these bytes was this core's, and is complete."""
        return not self._reread.overlaps(start, end) and any(
            first <= start and end <= last and issued <= clock[pipe]
            for first, last, issued, pipe in self._latest[order]
        )
