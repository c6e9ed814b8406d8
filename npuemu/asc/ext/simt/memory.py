"""The loads, stores and atomic updates of one block: their bounds, their effects, and the log of their addresses."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Literal, TypeAlias

import numpy as np

from npuemu.asc.ext.simt.hazards import Hazards, Touch
from npuemu.asc.ext.simt.knowledge import Knowledge
from npuemu.asc.ext.simt.pointers import Pointer, Region
from npuemu.asc.ext.simt.threads import NOBODY, Threads
from npuemu.asc.ext.simt.values import Unknown, Value, converted
from npuemu.errors import Fault, UsageError
from npuemu.isa.memory import POISON, Array
from npuemu.isa.simt_footprints import joined, ranges_of
from npuemu.timing.simt_demand import Access

Verb: TypeAlias = Literal["reads", "writes", "updates"]
_LOG_LIMIT = 2048
"""Accesses whose addresses may wait to become ranges."""


class BlockMemory:
    def __init__(self, threads: Threads, knowledge: Knowledge, hazards: Hazards | None) -> None:
        self._threads, self._knowledge, self.hazards = threads, knowledge, hazards
        self._logs: defaultdict[tuple[Region, Verb, int], list[Array]] = defaultdict(list)
        self._ranges: dict[tuple[Region, Verb], Array] = {}

    def load(self, pointer: Pointer, index: Value, is_dependent: bool, is_cached: bool = True) -> Value:
        threads, region, dtype = self._threads, pointer.region, pointer.dtype
        if threads.mask is NOBODY:
            return dtype.numpy.type(0)
        is_fresh = pointer.is_volatile or not is_cached
        kind = Access.UB_LOAD if not region.memory.is_global else Access.UNCACHED_LOAD if is_fresh else Access.LOAD
        place = pointer.place(threads, index)
        if (element := self._shared_element(pointer, place)) is None:
            lanes, elements, inside = self._reach(pointer, place, "reads", kind, is_dependent)
        else:
            lanes = threads.delegates()
            elements = np.array([element]).repeat(len(lanes))
            self._log(pointer, lanes, elements, "reads", kind, is_dependent)
        if self.hazards and len(lanes):
            self.hazards.read(Touch(region, dtype.size, lanes, elements, threads.site()), is_fresh)
        if not self._knowledge.can_read(region):
            return Unknown(dtype.numpy)
        self._knowledge.reading(pointer, lanes, elements)
        if element is not None:
            return region.elements(dtype)[element]
        return self._result(region.elements(dtype)[elements], inside)

    def _shared_element(self, pointer: Pointer, place: Value) -> int | None:
        """The one element at which all active threads are, if there is one and it is in bounds."""
        if type(place) is np.ndarray:
            lanes = self._threads.lanes()
            first = place.item(lanes[0])
            if first != place.item(lanes[-1]) or not _is_even(self._threads.active(place)):
                return None
            place = first
        region, size = pointer.region, pointer.dtype.size
        return place if region.low <= place * size <= region.high - size else None

    def store(self, pointer: Pointer, index: Value, value: Value, fills_cache: bool = False) -> None:
        threads, region, dtype = self._threads, pointer.region, pointer.dtype
        if threads.mask is NOBODY:
            return
        value = converted(value, dtype.numpy)
        kind = Access.UB_STORE if not region.memory.is_global else Access.FILLING_STORE if fills_cache else Access.STORE
        lanes, elements, inside = self._reach(pointer, pointer.place(threads, index), "writes", kind, True)
        values = self._operand(value, inside) if self._knowledge.can_write(region, value) else None
        if self.hazards and len(lanes):
            self.hazards.write(Touch(region, dtype.size, lanes, elements, threads.site()), values)
        if values is not None:
            region.elements(dtype)[elements] = values
            self._knowledge.written(pointer, elements)

    def update(self, pointer: Pointer, operands: list[Value], apply: Callable[..., Array], is_used: bool) -> Value:
        """`apply` takes the memory, the elements and the operands, updates the memory and returns the old values."""
        threads, region, dtype = self._threads, pointer.region, pointer.dtype
        operands = [converted(operand, dtype.numpy) for operand in operands]
        in_gm = Access.RETURNING_ATOMIC if is_used else Access.ATOMIC
        kind = in_gm if region.memory.is_global else Access.UB_ATOMIC
        lanes, elements, inside = self._reach(pointer, pointer.offset, "updates", kind, True)
        if self.hazards and len(lanes):
            self.hazards.update(Touch(region, dtype.size, lanes, elements, threads.site()))
        knowledge = self._knowledge
        if not (all(knowledge.can_write(region, operand) for operand in operands) and knowledge.can_read(region)):
            return Unknown(dtype.numpy)
        knowledge.reading(pointer, lanes, elements)
        old = apply(region.elements(dtype), elements, *(self._operand(operand, inside) for operand in operands))
        knowledge.written(pointer, elements)
        return self._result(old, inside)

    def footprints(self) -> Iterator[tuple[Region, Verb, Array]]:
        """The ranges of each region's memory that the threads have touched."""
        for key in list(self._logs):
            self._condense(*key)
        return ((region, verb, ranges) for (region, verb), ranges in self._ranges.items())

    def _operand(self, value: Value, inside: Array | None) -> Array:
        values = self._threads.active(value)
        return values if inside is None else values[inside]

    def _result(self, values: Array, inside: Array | None) -> Array:
        if inside is not None:
            padded = np.full(len(inside) * values.itemsize, POISON, np.uint8).view(values.dtype)
            padded[inside] = values
            values = padded
        return self._threads.spread(values)

    def _reach(
        self, pointer: Pointer, place: Value, verb: Verb, kind: Access, waits: bool
    ) -> tuple[Array, Array, Array | None]:
        """The threads that reach memory and their elements. If that is not every active thread, also which."""
        threads, region, size = self._threads, pointer.region, pointer.dtype.size
        if verb != "reads" and not region.memory.writable:
            raise UsageError(f"a thread stores to `{region.name}`, which is a read-only array")
        lanes, elements, inside = threads.lanes(), threads.active(place), None
        first, end = -(-region.low // size), region.high // size
        unsigned = (elements - first if first else elements).view(np.uint64)
        if end <= first or unsigned.item(unsigned.argmax()) >= end - first:
            inside = self._overrun(pointer, lanes, elements, verb)
            lanes, elements = lanes[inside], elements[inside]
        if len(lanes):
            self._log(pointer, lanes, elements, verb, kind, waits)
        return lanes, elements, inside

    def _log(self, pointer: Pointer, lanes: Array, elements: Array, verb: Verb, kind: Access, waits: bool) -> None:
        region, size = pointer.region, pointer.dtype.size
        self._threads.demand.access(kind, lanes, region.memory.address, elements, size, waits)
        log = self._logs[region, verb, size]
        log.append(elements)
        if len(log) >= _LOG_LIMIT:
            self._condense(region, verb, size)

    def _condense(self, region: Region, verb: Verb, size: int) -> None:
        elements = np.concatenate(self._logs.pop((region, verb, size)), dtype=np.int64)
        ranges = ranges_of(elements.astype(np.int32) if region.memory.size < 2**31 else elements, size)
        earlier = self._ranges.get((region, verb))
        self._ranges[region, verb] = ranges if earlier is None else joined(np.concatenate([earlier, ranges]))

    def _overrun(self, pointer: Pointer, lanes: Array, elements: Array, verb: Verb) -> Array:
        """A chip survives an access past an array or a buffer, but not one past UB."""
        threads, region, size = self._threads, pointer.region, pointer.dtype.size
        first, end = -(-region.low // size), region.high // size
        inside: Array = (elements >= 0) & (elements < region.memory.size // size)
        is_fatal = not (region.memory.is_global or inside.all())
        outside = ~inside if is_fatal else (elements < first) | (elements >= end)
        lane, count = int(outside.argmax()), np.count_nonzero(outside)
        message = f"{threads.who(lanes[lane])} {verb} element {elements[lane] - first} of `{region.name}`, "
        message += f"which has {max(end - first, 0)} of {pointer.dtype}"
        fix = "guard the access with a test of the index, and check that the index does not wrap"
        if is_fatal:
            raise Fault("out-of-bounds", f"{message}; that is outside UB", fix)
        if count > 1:
            message += f"\n{count} threads of the block are out of bounds in this access"
        threads.report("warning", "overrun", message, fix)
        if not region.memory.is_global and (checker := threads.core.simulation.checker):
            checker.has_left_a_buffer = True
        return inside


def _is_even(values: Array) -> bool:
    return values[1:].tobytes() == values[:-1].tobytes()
