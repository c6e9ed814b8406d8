"""The accesses made so far to one memory or array, indexed so that those not yet ordered are quick to find."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import TypeAlias

from npuemu.checks.order import Clock, Order
from npuemu.checks.overlap import covered, meet
from npuemu.isa.hardware import Pipe
from npuemu.isa.instruction import Instruction
from npuemu.isa.span import Dims, Span

_PAGE = 1 << 14


class Access:
    """One footprint of one instruction. `start` and `end` are device addresses, cut off at the memory's end."""

    __slots__ = ("clock", "end", "issued", "order", "span", "start", "work", "writes")

    def __init__(self, order: Order, work: Instruction, clock: Clock, span: Span, writes: bool) -> None:
        memory = span.memory
        self.start = memory.address + span.start
        self.end = memory.address + (span.end if span.end < memory.size else memory.size)
        self.issued = work.issued
        self.order, self.work, self.clock, self.span, self.writes = order, work, clock, span, writes

    @property
    def is_atomic(self) -> bool:
        return bool(self.work.atomic) or self.span in self.work.atomic_writes


Conflict: TypeAlias = tuple[Access, Access]
"""An earlier access, and a new one that nothing orders after it."""
_Streams: TypeAlias = dict[tuple[Order, Pipe], dict[tuple[int, int, Dims, object], Access]]


class Accesses:
    """Keeps, for each pipe of each core, its latest read and its latest write of every footprint.

    That loses nothing: whatever orders an access orders all the earlier ones of its pipe. For the same reason
    a search goes backwards and stops at the first access that is ordered.
    """

    def __init__(self) -> None:
        self._writes: defaultdict[int, _Streams] = defaultdict(dict)
        self._reads: defaultdict[int, _Streams] = defaultdict(dict)

    def add(self, access: Access) -> list[Conflict]:
        """Add an access, and pair it with the unordered ones that share bytes with it, if either writes."""
        start, end, span, order, clock = access.start, access.end, access.span, access.order, access.clock
        work, own_pipe = access.work, access.work.pipe
        against: tuple[defaultdict[int, _Streams], ...]
        if access.writes:
            home, against = self._writes, (self._writes, self._reads)
            kind = _atomic(work) if work.atomic else span in work.atomic_writes
        else:
            home, against, kind = self._reads, (self._writes,), False
        stream, footprint = (order, own_pipe), (start, span.length, span.dims, work if span is work.loose else kind)
        found: list[Conflict] = []
        judged: set[Access] = set()
        first, last = start // _PAGE, (end - 1) // _PAGE
        for page in (first,) if first == last else _pages(first, last, access):
            for index in against:
                for (core, pipe), earlier in index[page].items():
                    if core is not order:
                        horizon = order.horizon(clock, core, pipe)
                    elif pipe or own_pipe:
                        horizon = clock[pipe]
                    else:  # the scalar unit runs in order
                        continue
                    for other in reversed(earlier.values()):
                        if other.issued <= horizon:
                            break
                        if other.start < end and start < other.end and other not in judged:
                            judged.add(other)
                            if _conflict(access, other):
                                found.append((other, access))
            if (own := home[page].get(stream)) is None:
                home[page][stream] = {footprint: access}
            else:
                own.pop(footprint, None)
                own[footprint] = access
        return found


def _conflict(access: Access, other: Access) -> bool:
    a, b = access.work, other.work
    if a is b:
        return False
    if a.atomic and _atomic(a) == _atomic(b) and access.writes and other.writes:
        return False
    if access.span in a.atomic_writes and other.span in b.atomic_writes:
        return False
    if a.ordered_by_hardware and b.ordered_by_hardware and access.order is other.order:
        return False
    return meet(access.span, other.span)


def _atomic(work: Instruction) -> object:
    """Atomic stores commute if they have one operation and one type."""
    return work.atomic, getattr(work, "atomic_type", None)


def _pages(first: int, last: int, access: Access) -> Iterable[int]:
    span = access.span
    if last - first < 2 or not span.dims:
        return range(first, last + 1)
    return [first + step for step in _steps(access.start % _PAGE, span.length, span.dims)]


@lru_cache(maxsize=4096)
def _steps(offset: int, length: int, dims: Dims) -> list[int]:
    ranges = (covered(length, dims) + offset).tolist()
    return sorted({page for start, end in ranges for page in range(start // _PAGE, (end - 1) // _PAGE + 1)})
