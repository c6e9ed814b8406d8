"""Which bytes threads can trust: those that a timing-only launch has computed, and those that were written."""

from collections.abc import Hashable, Sequence

import numpy as np

from npuemu.asc.ext.simt.pointers import Pointer, Region
from npuemu.asc.ext.simt.threads import Threads
from npuemu.asc.ext.simt.values import Unknown, Value
from npuemu.checks.shadow import Shadow
from npuemu.engine.values import Followed, Skipped
from npuemu.isa.memory import POISON, Array, Memory
from npuemu.isa.span import Span


class Knowledge:
    """For a launch in which every effect runs, and nothing is checked."""

    def can_read(self, region: Region) -> bool:
        return True

    def can_write(self, region: Region, value: Value) -> bool:
        """Asked once for each store, whether or not it then happens."""
        return True

    def reading(self, pointer: Pointer, lanes: Array, elements: Array) -> None:
        pass

    def written(self, pointer: Pointer, elements: Array) -> None:
        pass

    def finish(self, writes: Sequence[Span]) -> None:
        pass


class Shadowed(Knowledge):
    """Reports loads of unwritten bytes. Unlike other instructions, threads choose every element that they read."""

    def __init__(self, threads: Threads) -> None:
        self._threads = threads
        self._shadows: dict[Memory, Shadow | None] = {}

    def _shadow(self, memory: Memory) -> Shadow | None:
        if memory not in self._shadows:
            core = self._threads.core
            assert core.simulation.checker
            self._shadows[memory] = core.simulation.checker.unwritten.shadow(core.scene, memory)
        return self._shadows[memory]

    def reading(self, pointer: Pointer, lanes: Array, elements: Array) -> None:
        region, size = pointer.region, pointer.dtype.size
        if (shadow := self._shadow(region.memory)) is None:
            return
        lacking = ~_words(shadow.known, size)[elements] != 0
        if region.memory.is_global:  # the host may have written a workspace
            is_poison = _words(region.memory, size)[elements] == int.from_bytes(bytes([POISON] * size))
            lacking &= is_poison | (_words(shadow.origins, size)[elements] != 0)
        if np.count_nonzero(lacking):
            lane = int(lacking.argmax())
            self._threads.report(
                "warning",
                "unwritten",
                f"{self._threads.who(lanes[lane])} reads element {elements[lane] - region.low // size} "
                f"of `{region.name}`, which holds unwritten bytes",
                "write it first, or guard the load",
            )

    def written(self, pointer: Pointer, elements: Array) -> None:
        if (shadow := self._shadow(pointer.region.memory)) is not None:
            _words(shadow.known, pointer.dtype.size)[elements] = (1 << 8 * pointer.dtype.size) - 1


def _words(memory: Memory, size: int) -> Array:
    return memory.bytes[: memory.size - memory.size % size].view(f"u{size}")


class Blind(Knowledge):
    """For a timing-only launch. With `peeks`, threads see the arrays in GM that nothing has stored to."""

    def __init__(self, values: Skipped, peeks: bool) -> None:
        self._unknown, self._peeks = values.unknown, peeks
        self._stored: set[Hashable] = set()

    def can_read(self, region: Region) -> bool:
        memory = region.memory
        if not (self._peeks and memory.is_global) or memory.allocation in self._stored:
            return False
        return not self._unknown.overlaps(memory.address, memory.address + memory.size)

    def can_write(self, region: Region, value: Value) -> bool:
        self._stored.add(region.memory.allocation)
        return False

    def finish(self, writes: Sequence[Span]) -> None:
        for span in writes:
            if span.memory.is_global:
                self._unknown.add(span.memory.address + span.start, span.memory.address + span.end)


class Partial(Knowledge):
    """For a timing-only launch that runs again with values, but lacks what earlier such launches skipped."""

    def __init__(self, values: Followed) -> None:
        self._values = values
        self._spoilt: set[Hashable] = set()

    def can_read(self, region: Region) -> bool:
        memory = region.memory
        lacking = self._values.unknown_in(region.tensor.memory)
        is_lacking = lacking.overlaps(memory.address + region.low, memory.address + region.high)
        return not is_lacking and memory.allocation not in self._spoilt

    def can_write(self, region: Region, value: Value) -> bool:
        if type(value) is Unknown:
            self._spoilt.add(region.memory.allocation)
        return type(value) is not Unknown

    @property
    def is_spoilt(self) -> bool:
        return bool(self._spoilt)


def knowledge_for(threads: Threads, peeks: bool) -> Knowledge:
    simulation = threads.core.simulation
    if isinstance(simulation.values, Skipped):
        return Blind(simulation.values, peeks)
    if isinstance(simulation.values, Followed):
        return Partial(simulation.values)
    return Shadowed(threads) if simulation.checker else Knowledge()
