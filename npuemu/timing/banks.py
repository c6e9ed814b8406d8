"""Conflicts between the banks of UB.

Consecutive blocks lie in the groups in turn, and runs of blocks in the banks of every group in turn. In a cycle a bank
serves one access, and a group two: a read and a write or, on some chips, two reads.
"""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from npuemu.chips import Chip
from npuemu.isa.hardware import BLOCK, ceil_div
from npuemu.isa.lanes import Lanes
from npuemu.isa.vector import Stream

_SAMPLE = 8
"""The pattern of groups is periodic, so this many repeats from the middle of an instruction stand for all."""


class Banks(NamedTuple):
    groups: int
    in_a_group: int
    run: int
    """In blocks."""
    reads: int
    clash: float

    @classmethod
    def of(cls, chip: Chip) -> "Banks":
        run = chip.ub_bank_run_bytes // BLOCK
        return cls(chip.ub_bank_groups, chip.ub_group_banks, run, chip.ub_group_reads, chip.bank_clash_cycles)

    def holding(self, blocks: set[int]) -> Counter[tuple[int, int]]:
        """How many of the blocks each bank has, by its group and its number."""
        return Counter((block % self.groups, block // self.run % self.in_a_group) for block in blocks)

    def cycles(self, read: set[int], written: set[int]) -> int:
        reads, writes = (Counter(block % self.groups for block in blocks) for blocks in (read, written))
        loads = (self.holding(read), 1), (reads, self.reads), (writes, 1), (reads + writes, 2)
        return max(ceil_div(max(load.values(), default=0), rate) for load, rate in loads)


@lru_cache(maxsize=16384)
def cycles_a_repeat(lanes: Lanes, target: Stream | None, sources: tuple[Stream, ...], banks: Banks) -> float:
    """The mean time that the banks need for a repeat. A write lands as the next repeat reads, and may clash."""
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
        meets = repeat + 1 < total and bool(banks.holding(written) & banks.holding(following))
        cycles += max(banks.cycles(read, written), 1 + banks.clash * meets)
    return cycles / len(sample)


def _blocks(stream: Stream, width: int, mask: int, repeat: int) -> set[int]:
    """The blocks that hold an operand's active lanes in one repeat."""
    address, size, strides = stream
    lanes = BLOCK // size if size else 2 * BLOCK
    count = max(width // lanes, 1)
    block_stride, repeat_stride = strides or (1, count)
    first = address // BLOCK + repeat * repeat_stride
    return {first + i * block_stride for i in range(count) if mask >> i * lanes & (1 << lanes) - 1}
