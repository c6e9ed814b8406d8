"""Raw pointers. A core's process borrows the page that one touches, until its next call.

Only the access that fetched the page is an instruction. The bytes that changed come back as scalar stores.
"""

import numpy as np

from npuemu.asc.program import Program, running
from npuemu.cpp.pointers import local_place
from npuemu.cpp.program import current
from npuemu.engine.values import Followed, Skipped, ValueNeeded
from npuemu.errors import Fault
from npuemu.isa.dtypes import uint8
from npuemu.isa.hardware import BLOCK, Space
from npuemu.isa.memory import POISON, Array, Memory, Tensor
from npuemu.isa.scalar import CACHE_LINE, ScalarLoad, ScalarStore
from npuemu.isa.span import Span


class _Load(ScalarLoad):
    name = "raw pointer"

    def __init__(self, memory: Memory, start: int, length: int) -> None:
        super().__init__(Tensor(memory, start, uint8, memory.size), 0)
        self.reads = (Span(self.span.tensor, length),)


class _Store(ScalarStore):
    """The bytes of one cache line from the first that changed to the last."""

    name = "raw pointer"

    def __init__(self, memory: Memory, start: int, data: Array) -> None:
        super().__init__(Tensor(memory, start, uint8, memory.size), 0, 0)
        self.span, self.nbytes, self._data = Span(self.span.tensor, data.size), data.size, data
        self.writes, self.gm = (self.span,), self.span if memory.is_global else None

    def execute(self) -> None:
        self.span.write(self._data, self.dtype)


def read(pointer: int, size: int) -> bytes:
    """Tiling data, by one load for each cache line."""
    program = running.get()
    memory, start = _place(program, pointer)
    if start < 0 or start + size > memory.size:
        raise Fault(
            "out-of-bounds",
            f"the tiling data is bytes {start}..{start + size} of `{memory.name}`, which has {memory.size}",
            "pass data of the type that the kernel reads",
        )
    for first in range(start, start + size, CACHE_LINE):
        load = _Load(memory, first, min(CACHE_LINE, start + size - first))
        load.name = "GET_TILING_DATA"
        program.issue(load)
    _require_known(program, memory, start, start + size)
    return memory.bytes[start : start + size].tobytes()


def read_page(pointer: int, size: int, is_store: bool) -> bytes:
    program = running.get()
    memory, offset = _place(program, pointer)
    first = offset - pointer % size
    start, end = max(first, 0), min(first + size, memory.size)
    page = np.full(size, POISON, np.uint8)
    if start < end and program.auto_sync:  # any byte of the page may be read next
        whole = _Load(memory, start, end - start)
        whole.site = program.site()
        program.auto_sync.order(whole)
    if is_store:
        program.core.catch_up()
    else:
        program.issue(_Load(memory, offset, 1))
    if start < end:
        _require_known(program, memory, start, end)
        page[start - first : end - first] = memory.bytes[start:end]
    return page.tobytes()


def write_page(pointer: int, before: bytes, after: bytes) -> None:
    program, data = running.get(), np.frombuffer(after, np.uint8)
    memory, offset = _place(program, pointer)
    changed = np.frombuffer(before, np.uint8) != data
    if not memory.is_global:  # a byte may have been given the value that it had, and no other core shares these
        changed = changed.reshape(-1, BLOCK).any(axis=1).repeat(BLOCK)
    for number, line in enumerate(changed.reshape(-1, CACHE_LINE)):
        if line.any():
            start, last = (number * CACHE_LINE + line.nonzero()[0][[0, -1]]).tolist()
            program.issue(_Store(memory, offset + start, data[start : last + 1]))


def _require_known(program: Program, memory: Memory, start: int, end: int) -> None:
    """A timing-only launch has not computed every byte."""
    values, span = program.core.values, Span(Tensor(memory, start, uint8, end), end - start)
    if isinstance(values, Skipped):
        unknown = values.unknown if memory.is_global else None
    elif isinstance(values, Followed):
        unknown = values.unknown_in(span.memory)
    else:
        return
    if unknown is None or unknown.overlaps(memory.address + start, memory.address + end):
        raise ValueNeeded


def _place(program: Program, pointer: int) -> tuple[Memory, int]:
    if not (place := local_place(pointer)):
        return current().pointers.place(pointer)
    memory = program.core.memories[place[0]]
    if place[0] is not Space.UB or memory.core_kind is not program.kind:
        raise Fault("wrong-memory", f"a raw pointer cannot reach {place[0]} here", "the scalar unit sees its UB and GM")
    return memory, place[1]
