"""What a host program has allocated with aclrtMalloc."""

from bisect import bisect_right, insort
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from npuemu.cpp.pointers import GAP, GM_END, GM_START, following
from npuemu.engine.host import Workspace
from npuemu.errors import UsageError
from npuemu.isa.memory import POISON, Array

_POINTER_LIST = 1 << 16
"""An allocation of up to this many bytes is searched for pointers to others."""


@dataclass(eq=False)
class Allocation:
    start: int
    name: str
    data: Workspace
    is_fresh: bool = True
    """Whether neither the host nor a launch has had it yet."""

    def make_workspace(self) -> None:
        """From now on its bytes are followed from being unwritten, and it is no output."""
        if not hasattr(self.data, "known"):
            self.data.known = np.full(self.data.size, 0 if self.is_fresh else 0xFF, np.uint8)


class DeviceMemory:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._live: dict[int, Allocation] = {}
        self._starts: list[int] = []
        self._next, self._used = GM_START, 0

    def allocate(self, size: int, name: str) -> int:
        if size > self._capacity - self._used:
            free = self._capacity - self._used
            raise UsageError(f"aclrtMalloc is asked for {size:,} bytes, and the device has {free:,} free")
        if following(self._next, size) > GM_END:  # until now, freed addresses were left alone, to be recognised
            last = self._live[self._starts[-1]] if self._starts else None
            self._next = following(last.start, last.data.size) if last else GM_START
        if following(self._next, size) > GM_END:
            raise UsageError(f"npuemu has addresses for {(GM_END - GM_START) // GAP // 2:,} calls of aclrtMalloc")
        try:
            data = Workspace((size,), np.uint8)
        except MemoryError:
            raise UsageError(f"this machine has not the memory for the {size:,} bytes of aclrtMalloc") from None
        data[...] = POISON
        start, self._next = self._next, following(self._next, size)
        self._live[start] = Allocation(start, name, data)
        insort(self._starts, start)
        self._used += size
        return start

    def free(self, pointer: int) -> None:
        if pointer not in self._live:
            raise UsageError("aclrtFree is given a pointer that aclrtMalloc did not return, or that is free already")
        self._used -= self._live.pop(pointer).data.size
        self._starts.remove(pointer)

    def find(self, pointer: int) -> Allocation | None:
        """The allocation that a pointer is in, or just past."""
        index = bisect_right(self._starts, pointer)
        found = self._live[self._starts[index - 1]] if index else None
        return found if found and pointer <= found.start + found.data.size else None

    def span(self, pointer: int, size: int, what: str, is_written: bool = False) -> Array:
        if not (found := self.find(pointer)):
            raise UsageError(f"{what} is not device memory from aclrtMalloc, or has been freed")
        start = pointer - found.start
        if start + size > found.data.size:
            raise UsageError(f"{what} is bytes {start}..{start + size} of `{found.name}`, which has {found.data.size}")
        if is_written:
            found.is_fresh = False
            if hasattr(found.data, "known"):
                found.data.known[start : start + size] = 0xFF
        return np.asarray(found.data)[start : start + size]

    def reached(self, pointers: Iterable[int], closure: bytes) -> list[Allocation]:
        """What a kernel can get to: through its parameters, pointers in its structs, and lists of pointers in GM."""
        reached: dict[Allocation, None] = {}
        waiting = [*pointers, *_pointers_in(np.frombuffer(closure, np.uint8))]
        for pointer in waiting:
            if (found := self.find(pointer)) and found not in reached:
                reached[found] = None
                waiting += _pointers_in(np.asarray(found.data)) if found.data.size <= _POINTER_LIST else []
        return list(reached)


def _pointers_in(data: Array) -> list[int]:
    words = data[: data.size // 8 * 8].view(np.uint64)
    return words[(words >= GM_START) & (words < GM_END)].tolist()  # type: ignore[no-any-return]
