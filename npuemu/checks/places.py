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
from npuemu.isa.memory import Memory
from npuemu.isa.span import Dims, Span

MAX_PLACES = 128
"""Each new place is compared with all the others, so a memory with more than this goes to the index."""

Key: TypeAlias = tuple[Memory, int, int, Dims, Pipe, bool, bool]
"""A footprint, a pipe, whether that writes it, and whether the footprint is only a bound."""


class Place:
    """The latest read, or write, of one footprint by one pipe."""

    __slots__ = ("bits", "clock", "each", "issued", "pipe", "rivals", "span", "work", "writes")

    work: Instruction
    clock: Clock

    def __init__(self, span: Span, pipe: Pipe, writes: bool) -> None:
        self.span, self.pipe, self.writes = span, pipe, writes
        self.bits = span.blocks()
        """Handed to each span of this footprint, since the other checks will want them."""
        self.issued = -1.0
        """Before any access, a time that every clock has passed."""
        self.each: list[tuple[Instruction, Clock]] = []
        """If the footprint is only a bound, every access, since each reached other bytes."""
        self.rivals: list[Place] = []
        """The places with which it could race. The scalar unit runs in order, so it is no rival to itself."""


class Places(dict[Key, Place]):
    """The places that one core has in one memory."""

    def __init__(self, order: Order) -> None:
        self.order = order

    def add(self, key: Key, span: Span) -> Place | None:
        """A new place, if there is room for it."""
        if len(self) == MAX_PLACES:
            return None
        pipe, writes = key[4:6]
        place = self[key] = Place(span, pipe, writes)
        start, end = span.start, span.end
        for other in self.values():
            theirs = other.span
            if theirs.start < end and start < theirs.end and (writes or other.writes) and (pipe or other.pipe):
                if other is place:
                    place.rivals.append(place)
                elif meet(span, theirs):
                    place.rivals.append(other)
                    other.rivals.append(place)
        return place

    def accesses(self) -> Iterator[Access]:
        """All that it holds, in order of issue."""
        found = []
        for key, place in self.items():
            for work, clock in place.each or ([(place.work, place.clock)] if place.issued >= 0 else []):
                spans = enumerate(work.writes if place.writes else work.reads)
                number, span = [(i, s) for i, s in spans if _footprint(s) == key[:4] and (s is work.loose) == key[6]][
                    -1
                ]
                found.append(((work.issued, place.writes, number), Access(self.order, work, clock, span, place.writes)))
        return (access for _, access in sorted(found, key=lambda entry: entry[0]))

    def release(self) -> None:
        """Places that are rivals refer to each other, which would keep their instructions until a collection."""
        for place in self.values():
            place.rivals.clear()


def _footprint(span: Span) -> tuple[Memory, int, int, Dims]:
    return span.memory, span.start, span.length, span.dims
