"""Instructions of the vector unit: their common part, and the loop that runs an elementwise formula."""

from collections.abc import Callable, Hashable, Sequence
from enum import Enum
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np

from npuemu.errors import Fault
from npuemu.isa.dtypes import uint32
from npuemu.isa.hardware import BLOCK, Pipe
from npuemu.isa.instruction import Instruction
from npuemu.isa.lanes import Lanes, Scattered, Strides
from npuemu.isa.memory import Array, Tensor
from npuemu.isa.span import Span

Stream: TypeAlias = tuple[int, int, Strides | None]
"""An operand's address, the bytes in an element, and its strides unless it is contiguous."""
Streams: TypeAlias = tuple[Lanes, Stream | None, tuple[Stream, ...]]
"""The active lanes, the destination if each lane has a place in it, and the sources."""


class Vector(Instruction):
    """An instruction that takes `repeats` repeats over elements of up to `element_size` bytes."""

    pipe = Pipe.V
    repeats: int
    element_size: int
    writes_mask = False
    """Whether the call also wrote the mask register, which drains the pipe."""

    def streams(self) -> Streams | None:
        """How its repeats walk through UB, if they do so by strides."""
        return None

    def stream_key(self) -> Hashable:
        """A value that is equal for two instructions only if their `streams` are, and may be quicker to find."""
        return self.streams()


class Overlap(Enum):
    """How the destination of an elementwise instruction meets its sources."""

    HARMLESS = "not at all, or lane for lane"
    STEPWISE = "a repeat overwrites what an earlier one read or wrote"
    ACCUMULATES = "the last source is the destination, which stays in place"
    WITHIN_REPEAT = "a source and the destination share some, but not all, of the bytes of a repeat"
    ACROSS_REPEATS = "a repeat reads what an earlier repeat wrote"


_HARMLESS = Overlap.HARMLESS
_ADDRESS_AND_TYPE = attrgetter("address", "dtype")


class Elementwise(Vector):
    """`operands[0] = formula(*operands[1:])`, lane by lane. `strides` is None for contiguous operands."""

    def __init__(
        self,
        name: str,
        formula: Callable[..., Array],
        lanes: Lanes,
        operands: Sequence[Tensor],
        strides: Sequence[Strides] | None,
    ) -> None:
        self.name = name
        self.formula = formula
        self.lanes = lanes
        width, mask, repeats, tail, first = lanes
        self.repeats = repeats + 1 if tail else repeats
        self.element_size = 256 // width
        self.operands = operands
        self.strides = strides
        self.overlap = _HARMLESS
        if strides is None and not first and mask + 1 == 1 << width:  # a count, which most calls end in
            elements = repeats * width + tail
            spans: list[Any] = []
            for tensor in operands:
                spans.append(Span(tensor, elements * tensor.dtype.size))
            self.places: list[Span | Scattered] = spans
            self.writes = (spans[0],)
            self.reads = tuple(spans[1:])
            self.nbytes = spans[0].nbytes
        else:
            self.places = places = self._places(lanes)
            self.writes = places[0].spans
            self.reads = ()
            for place in places[1:]:
                self.reads += place.spans
            self.nbytes = lanes.elements * operands[0].dtype.size

    def streams(self) -> Streams:
        strides = self.strides
        streams = [(t.address, t.dtype.size, strides[i] if strides else None) for i, t in enumerate(self.operands)]
        return self.lanes, streams[0], tuple(streams[1:])

    def stream_key(self) -> Hashable:
        return self.lanes, *map(_ADDRESS_AND_TYPE, self.operands), *(self.strides or ())

    def _places(self, lanes: Lanes) -> list[Span | Scattered]:
        if self.strides is None:
            return [lanes.of(tensor) for tensor in self.operands]
        return [self._place(lanes, operand) for operand in range(len(self.operands))]

    def _place(self, lanes: Lanes, operand: int) -> Span | Scattered:
        return lanes.of(self.operands[operand], self.strides[operand] if self.strides else None)

    def execute(self) -> None:
        if self.overlap is _HARMLESS:
            self._apply(self.lanes, self.places)
        else:
            for lanes in self.lanes.one_by_one():
                self._apply(lanes, self._places(lanes))

    def _apply(self, lanes: Lanes, places: list[Span | Scattered]) -> None:
        operands = self.operands
        values = self.formula(*[places[i].read(operands[i].dtype.numpy) for i in range(1, len(places))])
        dtype = operands[0].dtype
        if not values.ndim:
            values = np.full(sum(span.nbytes for span in places[0].spans) // dtype.size, values)
        places[0].write(values, dtype.numpy)

    def find_overlap(self, sources: int) -> Overlap:
        """Work out `overlap` with the first `sources` sources, once all are known to lie within UB."""
        target = self.places[0]
        if self.strides is None and type(target) is Span:  # the usual case: the operands lie apart, or coincide
            start, end = target.start, target.end
            for source in self.places[1 : sources + 1]:
                if type(source) is not Span:
                    break
                if start < source.end and source.start < end and (source.start != start or source.end != end):
                    break
            else:
                return _HARMLESS
        written = _blocks(target)
        strides: Sequence[Strides | None] = self.strides or [None] * len(self.operands)
        dst = (self.operands[0].address, self.operands[0].dtype.size, strides[0])
        met = [
            i
            for i in range(1, sources + 1)
            if written & _blocks(self.places[i])
            and (self.operands[i].address, self.operands[i].dtype.size, strides[i]) != dst
        ]
        rewrites = self.strides is not None and written.bit_count() < self.lanes.total_repeats * (
            _blocks(self._place(next(self.lanes.one_by_one()), 0)).bit_count()
        )
        if met or rewrites:
            self.overlap = self._walk_repeats(sources)
        return self.overlap

    def _walk_repeats(self, sources: int) -> Overlap:
        found, written = Overlap.STEPWISE, 0
        for lanes in self.lanes.one_by_one():
            dst, *read = self._places(lanes)
            writing = _blocks(dst)
            for i, source in enumerate(read[:sources], 1):
                reading = _blocks(source)
                if reading & writing and not self._coincide(i, source, dst):
                    return Overlap.WITHIN_REPEAT
                if reading & written:
                    if i != 2 or self.strides is None or (self.strides[0][1] and self.strides[2][1]):
                        return Overlap.ACROSS_REPEATS
                    found = Overlap.ACCUMULATES
            written |= writing
        return found

    def _coincide(self, operand: int, source: Span | Scattered, dst: Span | Scattered) -> bool:
        """Whether a source lies on the destination in one repeat. At different widths, they need only start alike."""
        if self.operands[operand].dtype.size == self.operands[0].dtype.size:
            return _blocks(source) == _blocks(dst)
        return source.spans[0].start // BLOCK == dst.spans[0].start // BLOCK


def _blocks(place: Span | Scattered) -> int:
    bits = 0
    for span in place.spans:
        bits |= span.blocks()
    return bits


class Gather(Vector):
    """Each active lane takes the element that lies its byte offset past `base` bytes into `src`.

    Which bytes it reads depends on data, so its footprint is all of `src` from `base` on.
    """

    name = "gather"
    may_fault = True

    def __init__(
        self, lanes: Lanes, dst: Tensor, strides: Strides | None, src: Tensor, base: int, offsets: Tensor
    ) -> None:
        self.repeats = lanes.total_repeats
        self.element_size = size = dst.dtype.size
        self.dtype = np.dtype(f"u{size}")
        self.target = lanes.of(dst, strides)
        self.offsets = lanes.of(offsets)
        self.source = Span(src, max(src.limit - src.address - base, size), (), base)
        self.loose = self.source
        self.addresses = np.zeros(0, np.int64)
        """Where in UB each offset led, once it has run."""
        self.reads = (self.source, *self.offsets.spans)
        self.writes = self.target.spans
        self.nbytes = lanes.elements * size

    def overwrites_source(self) -> bool:
        """Whether the destination covers the element at offset 0, the one place that is known to be source."""
        return bool(_blocks(self.target) >> self.source.start // BLOCK & 1)

    def execute(self) -> None:
        size, memory = self.element_size, self.source.memory
        places = self.offsets.read(uint32.numpy).astype(np.int64) + self.source.start
        if (places & (size - 1)).any() or places.max() + size > memory.size:
            wrong = int(np.flatnonzero((places % size != 0) | (places + size > memory.size))[0])
            outside = places[wrong] + size > memory.size
            raise Fault(
                "out-of-bounds" if outside else "misaligned",
                f"offset {wrong} of `gather` is {places[wrong] - self.source.start}, which "
                + ("leads beyond UB" if outside else f"does not lead to a {size}-byte element"),
                "offsets count bytes, not elements, and must have been written before the gather runs",
            )
        self.target.write(memory.bytes.view(self.dtype)[places // size], self.dtype)
        self.addresses = places

    def reached(self) -> Array:
        return (self.addresses[:, None] + np.arange(self.element_size)).ravel()
