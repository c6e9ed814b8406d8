"""Conflicts between the banks of UB.

Consecutive blocks lie in 16 groups in turn, and each 64 KiB of UB is one bank of every group. A group serves one
read and one write in a cycle, and a bank only one of the two.
"""

from collections import Counter
from functools import lru_cache

from npuemu.isa.hardware import BLOCK
from npuemu.isa.lanes import Lanes
from npuemu.isa.vector import Stream

_GROUPS = 16
_REGION = 65536 // BLOCK
_SAMPLE = 8
"""The pattern of groups is periodic, so this many repeats from the middle of an instruction stand for all."""


@lru_cache(maxsize=16384)
def cycles_a_repeat(lanes: Lanes, target: Stream | None, sources: tuple[Stream, ...], clash: float) -> float:
    """The mean time that the banks need for a repeat. A write lands as the next repeat reads, and may `clash`."""
    total = lanes.total_repeats
    mask = lanes.mask if lanes.repeats else (1 << lanes.tail) - 1
    if not (total and mask):
        return 0.0
    first = max(total - _SAMPLE, 0) // 2
    sample = range(first, min(first + _SAMPLE, total))
    in_step = [source for source in sources if target and source[1] == target[1]]
    cycles = 0.0
    for repeat in sample:
        read = set().union(*(_blocks(source, lanes.width, mask, repeat) for source in sources))
        written = _blocks(target, lanes.width, mask, repeat) if target else set()
        following = set().union(*(_blocks(source, lanes.width, mask, repeat + 1) for source in in_step))
        meets = repeat + 1 < total and not _banks(written).isdisjoint(_banks(following))
        cycles += max(_fullest_group(read), _fullest_group(written), 1 + clash * meets)
    return cycles / len(sample)


def _blocks(stream: Stream, width: int, mask: int, repeat: int) -> set[int]:
    """The blocks that hold an operand's active lanes in one repeat."""
    address, size, strides = stream
    lanes = BLOCK // size if size else 2 * BLOCK
    count = max(width // lanes, 1)
    block_stride, repeat_stride = strides or (1, count)
    first = address // BLOCK + repeat * repeat_stride
    return {first + i * block_stride for i in range(count) if mask >> i * lanes & (1 << lanes) - 1}


def _banks(blocks: set[int]) -> set[tuple[int, int]]:
    return {(block % _GROUPS, block // _REGION) for block in blocks}


def _fullest_group(blocks: set[int]) -> int:
    return max(Counter(block % _GROUPS for block in blocks).values(), default=0)
