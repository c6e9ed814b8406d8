"""The addresses that C++ code sees. They only name memory: the device's own GM addresses decide the timing."""

from bisect import bisect_right
from collections.abc import Mapping

from npuemu.errors import Fault
from npuemu.isa.hardware import Space, round_up
from npuemu.isa.memory import GlobalMemory, Memory

LOCAL_START = 0x0F00_0000_0000
"""On-chip memories lie 4 GiB apart from here, so the low 32 bits of a pointer are its address on the chip."""
GM_START, GM_END = 0x1000_0000_0000, 0x5000_0000_0000
GAP = 1 << 28
"""Allocations lie at least this far apart, so that a pointer which has left one still says which."""

_SPACES: list[Space] = [space for space in Space if space is not Space.GM]


def following(start: int, size: int) -> int:
    """Where the allocation after this one may begin."""
    return start + round_up(size, GAP) + GAP


def local_pointer(space: Space, address: int) -> int:
    return LOCAL_START + (_SPACES.index(space) << 32) + address


def local_place(pointer: int) -> tuple[Space, int] | None:
    index, address = divmod(pointer - LOCAL_START, 1 << 32)
    return (_SPACES[index], address) if 0 <= index < len(_SPACES) else None


class Pointers:
    """The arrays of one simulation, by the pointers to their first bytes."""

    def __init__(self, starts: Mapping[str, int], memories: Mapping[str, GlobalMemory]) -> None:
        self._named = starts
        self._starts = sorted(starts.values())
        self._memories = {start: memories[name] for name, start in starts.items()}

    def place(self, pointer: int) -> tuple[GlobalMemory, int]:
        """The array that a pointer is in or near, and its offset there."""
        if index := bisect_right(self._starts, pointer + GAP // 2):
            start = self._starts[index - 1]
            if pointer < start + self._memories[start].size + GAP // 2:
                return self._memories[start], pointer - start
        if pointer < GAP:
            raise Fault("null-pointer", "this call uses a null pointer as GM", "pass the kernel memory for it")
        if GM_START - GAP <= pointer < GM_END:
            raise Fault(
                "out-of-bounds",
                f"the pointer {pointer:#x} is far outside all the GM that this launch was given",
                "look for an unsigned offset that has gone below zero, or for memory that has been freed",
            )
        raise Fault(
            "wrong-memory",
            f"the pointer {pointer:#x} is not in GM",
            "a kernel cannot reach host memory: allocate with aclrtMalloc, and fill that with aclrtMemcpy",
        )

    def pointer(self, memory: Memory, offset: int) -> int:
        return self._named[memory.name] + offset
