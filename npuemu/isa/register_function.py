"""A register-vector function as one instruction of the V pipe."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from npuemu.isa.hardware import Pipe, Space
from npuemu.isa.instruction import Instruction
from npuemu.isa.memory import Array, Memory, Tensor
from npuemu.isa.register_accesses import Access
from npuemu.isa.register_order import Hazard, hazards
from npuemu.isa.register_tape import Fence, Value, find_wanted
from npuemu.isa.span import Dims, Span

_KEPT_OUTCOMES = 64


class Stretch(NamedTuple):
    """A span in one of the function's tensors, whichever core's it is."""

    tensor: int
    start: int
    length: int
    dims: Dims = ()

    @property
    def end(self) -> int:
        return self.start + self.length + sum((count - 1) * stride for count, stride in self.dims)

    def span(self, tensors: Sequence[Tensor]) -> Span:
        tensor = tensors[self.tensor]
        return Span(tensor, self.length, self.dims, self.start - tensor.address)


class Footprint(NamedTuple):
    reads: list[Stretch]
    """What reaches a store, less what the function had stored itself."""
    writes: list[Stretch]
    hazards: list[Hazard]
    outside: tuple[Access, int] | None = None
    """An access that leaves UB, and where it ends. Then the rest is empty."""


class Tape:
    """The instructions of a function, given its arguments. `limits` are the ends of its tensors' buffers."""

    def __init__(self, values: list[Value], limits: Sequence[int], ub_bytes: int) -> None:
        find_wanted(values)
        self._length = len(values)
        self._live = [value for value in values if value.wanted and not value.is_constant]
        self._ordered = [value for value in values if type(value) is Fence or (type(value) is Access and value.wanted)]
        self._ub_bytes = ub_bytes
        steered = [value for value in self._live if type(value) is Access and value.steering]
        self.fixed = _footprint([value for value in self._ordered if not getattr(value, "steering", None)], ub_bytes)
        """The footprint of the accesses that no data steer."""
        self.bounds = _bounds(steered, limits)
        """Of the others, each with whether it is written."""
        self._has_steered_store = any(access.is_store for access in steered)
        self.is_steered = bool(steered)
        self.steering_bytes = self._find_steering_bytes(steered)
        self._outcomes: dict[bytes, Footprint] = {}

    def __len__(self) -> int:
        return self._length

    def run(self, ub: Array, writes: Sequence[Span]) -> None:
        """A steered store is held to `writes`, since a race or a check's trial may have changed what steers it."""
        if not self._has_steered_store:
            self._run(ub)
            return
        scratch = Memory(Space.UB, len(ub))
        scratch.bytes = ub.copy()
        self._run(scratch.bytes)
        for span in writes:
            span.write(span.within(scratch).read())

    def exact(self, ub: Array) -> Footprint:
        """The whole footprint, were the function to run on these bytes."""
        key = (
            None
            if self.steering_bytes is None
            else b"".join(ub[start:end].tobytes() for start, end in self.steering_bytes)
        )
        if key in self._outcomes:
            return self._outcomes[key]
        self._run(ub.copy(), keeps_routes=True)
        footprint = _footprint(self._ordered, self._ub_bytes)
        if key is not None and len(self._outcomes) < _KEPT_OUTCOMES:
            self._outcomes[key] = footprint
        return footprint

    def _run(self, ub: Array, keeps_routes: bool = False) -> None:
        for value in self._live:
            if type(value) is Access:
                value.run(ub, keeps_routes)
            else:
                value.data = value.compute(*[source.data for source in value.inputs])

    def _find_steering_bytes(self, steered: list[Access]) -> list[tuple[int, int]] | None:
        """The ranges of UB that decide every route, or None if those too depend on data."""
        sources = {source for access in steered for source in access.inputs[access.is_store :]}
        ranges = []
        for value in reversed(self._live if steered else ()):
            if value in sources:
                sources.update(value.inputs)
                if type(value) is Access:
                    if value.steering:
                        return None
                    ranges += [(value.address + a, value.address + b) for a, b in value.route.runs(value.wanted)]
        written = self.fixed.writes + [stretch for stretch, is_store in self.bounds if is_store]
        return None if any(at.start < end and start < at.end for start, end in ranges for at in written) else ranges


class RegisterFunction(Instruction):
    pipe = Pipe.V
    ordered_by_hardware = True

    def __init__(self, name: str, tape: Tape, tensors: Sequence[Tensor]) -> None:
        self.name = name
        self.tape = tape
        self.tensors = tensors
        self.cover(tape.fixed)
        self.bounds = [stretch.span(tensors) for stretch, _ in tape.bounds]
        for span, (_, is_store) in zip(self.bounds, tape.bounds, strict=True):
            if is_store:
                self.writes += (span,)
            else:
                self.reads += (span,)

    def cover(self, footprint: Footprint) -> None:
        self.reads = tuple([stretch.span(self.tensors) for stretch in footprint.reads])
        self.writes = tuple([stretch.span(self.tensors) for stretch in footprint.writes])

    def execute(self) -> None:
        if self.writes:
            self.tape.run(self.writes[0].memory.bytes, self.writes)


def _bounds(steered: list[Access], limits: Sequence[int]) -> list[tuple[Stretch, bool]]:
    """For each tensor, one stretch that holds its steered loads and one that holds its steered stores."""
    extents: dict[tuple[int, bool], tuple[int, int]] = {}
    for access in steered:
        assert access.steering is not None
        key, limit, bound = (access.tensor, access.is_store), limits[access.tensor], access.steering.bound
        start, end = access.address, limit if bound is None else min(access.address + bound.reach, limit)
        low, high = extents.get(key, (start, end))
        extents[key] = min(low, start), max(high, end)
    return [(Stretch(tensor, a, b - a), is_store) for (tensor, is_store), (a, b) in extents.items() if a < b]


def _footprint(ordered: Sequence[Value], ub_bytes: int) -> Footprint:
    reached = [
        (access, access.address + start, access.address + end)
        for access in ordered
        if type(access) is Access
        for start, end in access.route.runs(access.wanted)
    ]
    if not reached:
        return Footprint([], [], [])
    last, _, high = max(reached, key=lambda run: run[2])
    if high > ub_bytes:
        return Footprint([], [], [], (last, high))
    low = min(start for _, start, _ in reached) - 1
    read, written = np.zeros((2, high + 1 - low), np.uint16)  # for each byte, the number of its tensor, from 1
    for access, start, end in reversed(reached):
        if access.is_store:
            read[start - low : end - low] = 0
        (written if access.is_store else read)[start - low : end - low] = access.tensor + 1
    return Footprint(_stretches(read, low), _stretches(written, low), hazards(ordered))


def _stretches(owners: Array, low: int) -> list[Stretch]:
    """Equal runs at equal distances become one stretch."""
    edges = np.flatnonzero(owners[1:] != owners[:-1]) + 1
    rows: list[list[int]] = []
    for owner, start, end in zip(owners[edges].tolist(), edges.tolist(), edges[1:].tolist(), strict=False):
        if not owner:
            continue
        if rows and rows[-1][:2] == [owner, end - start]:
            first, count, stride = rows[-1][2:]
            if count == 1 or start == first + count * stride:
                rows[-1][3:] = count + 1, (start - first) // count
                continue
        rows.append([owner, end - start, start, 1, 0])
    return [
        Stretch(owner - 1, low + start, length, ((count, stride),) if count > 1 else ())
        for owner, length, start, count, stride in rows
    ]
