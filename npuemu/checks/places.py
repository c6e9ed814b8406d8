"""A quick proof that an access to on-chip memory races with nothing.

Most kernels use the same few footprints again and again, in good order. Their latest accesses are kept here,
footprint by footprint. At the first doubt, they are handed to the general index, which takes over that memory.
"""

from collections.abc import Iterator
from typing import TypeAlias

from npuemu.checks.accesses import Access
from npuemu.checks.order import Clock, Order
from npuemu.checks.overlap import meet
from npuemu.isa.hardware import Pipe
from npuemu.isa.instruction import Instruction
from npuemu.isa.span import Dims, Span

MAX_PLACES = 64
"""Each new footprint is compared with all the others, so a memory with more than this goes to the index."""

Stamp: TypeAlias = tuple[float, Pipe, Instruction, Clock]
"""When an instruction was issued, its pipe, the instruction, and what is complete before it starts."""
Latest: TypeAlias = dict[Pipe, Stamp]


class Place:
    """One footprint. `latest` and `rivals` are each a pair: for a read, then for a write."""

    __slots__ = ("latest", "rivals", "span")

    def __init__(self, span: Span) -> None:
        self.span = span
        reads: Latest = {}
        writes: Latest = {}
        self.latest = reads, writes
        self.rivals = [writes], [writes, reads]
        """The latest accesses with which one could race: those of every footprint that shares a byte."""

    def face(self, other: "Place") -> None:
        reads, writes = other.latest
        self.rivals[False].append(writes)
        self.rivals[True].extend((writes, reads))


class Places(dict[tuple[int, int, Dims], Place]):
    """The footprints that one core has used in one memory."""

    def __init__(self, order: Order) -> None:
        self.order = order

    def add(self, span: Span) -> Place | None:
        """The place of a new footprint, if there is room for it."""
        if len(self) == MAX_PLACES:
            return None
        place, start, end = Place(span), span.start, span.end
        for other in self.values():
            if other.span.start < end and start < other.span.end and meet(span, other.span):
                place.face(other)
                other.face(place)
        self[start, span.length, span.dims] = place
        return place

    def accesses(self) -> Iterator[Access]:
        """All that it holds, in order of issue."""
        held = [
            (stamp, footprint, bool(writes))
            for footprint, place in self.items()
            for writes, latest in enumerate(place.latest)
            for stamp in latest.values()
        ]
        memory = next(iter(self.values())).span.memory if held else None
        found = []
        for (issued, _, work, clock), footprint, writes in held:
            spans = list(enumerate(work.writes if writes else work.reads))
            number, span = next(
                (i, s) for i, s in reversed(spans) if s.memory is memory and (s.start, s.length, s.dims) == footprint
            )
            found.append(((issued, writes, number), Access(self.order, work, clock, span, writes)))
        return (access for _, access in sorted(found, key=lambda entry: entry[0]))
