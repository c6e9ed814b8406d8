"""Which core and line last stored to each byte of the arrays that kernels were given."""

import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from npuemu.engine.core import Core
from npuemu.engine.device import Device, launching_through
from npuemu.engine.host import HostArray
from npuemu.engine.launch import Launch
from npuemu.engine.simulation import Kernel
from npuemu.isa.instruction import Instruction
from npuemu.isa.memory import Array
from npuemu.isa.span import Dims, burst_starts
from npuemu.trace.source import Site

MAX_STORES = 200_000
"""Stores that are remembered for one array, at about 150 bytes each. The oldest are forgotten first."""
NOBODY = -1


class Writer(NamedTuple):
    core: str
    block: int
    site: Site
    atomic: str | None
    launch: int


@dataclass
class _History:
    """The stores to one argument, whose bytes are at `address` on the host, in the order in which they landed."""

    address: int
    size: int
    stores: deque[tuple[int, int, int, Dims, Writer]] = field(default_factory=lambda: deque(maxlen=MAX_STORES))
    """Each has its number among all stores, then the start, length and dims of its span."""
    latest: int = 0
    """The number of the last launch with values that was given it."""
    timing_only: bool = False


class Authors(NamedTuple):
    """Who last stored to some elements: for each, an index into `writers`, or NOBODY."""

    indices: Array
    writers: list[Writer]
    is_complete: bool
    """Whether no store has been forgotten."""
    latest: int
    timing_only: bool


@dataclass
class _Ledger:
    histories: dict[tuple[int, int, int], _History] = field(default_factory=dict)
    """By the identity of the array's owner and the bytes that it covers. Each goes when its owner does."""
    launches: int = 0
    count: int = 0

    def history(self, array: HostArray) -> _History:
        address, size = array.data.ctypes.data, array.data.size
        key = id(array.owner), address, size
        if key not in self.histories:
            self.histories[key] = _History(address, size)
            weakref.finalize(array.owner, self.histories.pop, key)
        return self.histories[key]


_ledger = _Ledger()


class _Watched:
    """A kernel whose cores note each store to GM as it lands."""

    def __init__(self, kernel: Kernel, timing_only: bool) -> None:
        self._kernel = kernel
        self._histories = {name: _ledger.history(array) for name, array in kernel.arrays.items()}
        self._number = _ledger.launches = _ledger.launches + 1
        for history in self._histories.values():
            history.timing_only = timing_only
            history.latest = history.latest if timing_only else self._number
        self._writers: dict[Writer, Writer] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._kernel, name)

    def run_on(self, core: Core) -> None:
        kernel, apply, run = self._kernel, core.apply, core.run
        histories = {
            id(memory): self._histories[name]
            for name, memory in core.simulation.arguments.items()
            if name in kernel.arrays and memory.bytes is kernel.arrays[name].data  # not a private copy
        }

        def apply_and_note(work: Instruction) -> None:
            apply(work)
            for span in work.writes:
                if (history := histories.get(id(span.memory))) is None:
                    continue
                site = kernel.sites[work.site] if work.site >= 0 else Site("", 0)
                writer = Writer(run.name, run.block, site, work.atomic, self._number)
                writer = self._writers.setdefault(writer, writer)
                _ledger.count += 1
                if span is work.loose:
                    history.stores.extend((_ledger.count, int(byte), 1, (), writer) for byte in work.reached())
                else:
                    history.stores.append((_ledger.count, span.start, span.length, span.dims, writer))

        if core.values.runs_effects:
            core.apply = apply_and_note
        kernel.run_on(core)


@contextmanager
def watch_stores() -> Iterator[None]:
    """Note the stores of the launches in this block, so that a comparison can name the core and line of a miss.

    The notes on an array last as long as the array, and do not keep it alive.
    """
    with watching(lambda launch: None):
        yield


@contextmanager
def watching(on_launch: Callable[[Launch], None]) -> Iterator[None]:
    """`watch_stores`, which also tells `on_launch` of every launch, even one that fails."""

    def launch(device: Device, kernel: Kernel) -> Launch:
        watched: Any = kernel if isinstance(kernel, _Watched) else _Watched(kernel, device.timing_only)
        before = device.launches[-1:]
        try:
            return inner(device, watched)
        finally:
            if device.launches[-1:] != before:
                on_launch(device.launches[-1])

    with launching_through(launch) as inner:
        yield


def authors(array: Array, elements: Array) -> Authors | None:
    """Who stored to `elements`, flat indices of any view of a launch's argument. None if it is no such view."""
    addresses = np.full(len(elements), array.ctypes.data, np.int64)
    if array.ndim:
        for index, stride in zip(np.unravel_index(elements, array.shape), array.strides, strict=True):
            addresses += index * stride
    order = np.argsort(addresses, kind="stable")
    addresses = addresses[order]
    reaches = [(count - 1) * stride for count, stride in zip(array.shape, array.strides, strict=True)]
    low = array.ctypes.data + sum(min(reach, 0) for reach in reaches)
    high = array.ctypes.data + sum(max(reach, 0) for reach in reaches) + array.itemsize
    histories = [h for h in _ledger.histories.copy().values() if h.address < high and low < h.address + h.size]
    if not histories:
        return None

    found = np.full(len(elements), NOBODY)
    numbers: dict[Writer, int] = {}
    stores = sorted(((store, history) for history in histories for store in history.stores), key=lambda s: s[0][0])
    for (_, start, length, dims, writer), history in stores:
        starts = burst_starts(start, dims)
        starts, ends = np.maximum(starts, 0), np.minimum(starts + length, history.size)
        firsts = addresses.searchsorted(history.address + starts - array.itemsize, "right")
        lasts = addresses.searchsorted(history.address + ends)
        for burst in np.flatnonzero((firsts < lasts) & (starts < ends)):
            found[order[firsts[burst] : lasts[burst]]] = numbers.setdefault(writer, len(numbers))
    is_complete = all(len(history.stores) < MAX_STORES for history in histories)
    latest, timing_only = max(h.latest for h in histories), any(h.timing_only for h in histories)
    return Authors(found, list(numbers), is_complete, latest, timing_only and not numbers)
