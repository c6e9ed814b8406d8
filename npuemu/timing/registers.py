"""The cost of a register-vector function.

Instructions issue out of order, so the stretch between two barriers takes as long as its tightest limit: the issue
slots, the instructions that go one at a time, UB's ports, or its longest chain of results.
"""

from collections import Counter
from collections.abc import Sequence

from npuemu.chips import Chip
from npuemu.errors import UsageError
from npuemu.isa.hardware import BLOCK, REPEAT, ceil_div
from npuemu.isa.register_accesses import Access
from npuemu.isa.register_tape import Fence, Value

_SINGLY = {"store", "gather", "reduce", "interleave"}


def function_cycles(chip: Chip, values: Sequence[Value]) -> float:
    figures = chip.register_vector
    width, ports, dependent = figures["issue_width"], figures["ub_accesses"], figures["dependent_cycles"]
    if not (width and ports):
        raise UsageError("register_vector.issue_width and register_vector.ub_accesses must be above 0")
    unit_cycles = {key.removesuffix("_cycles"): cycles for key, cycles in figures.items()}
    spilled = _spilled(values, figures["data_registers"], figures["mask_registers"])
    total, ready = figures["call_cycles"], [0.0] * len(values)
    slots = singly = accesses = chain = 0.0
    fence = -1
    for value in values:
        if type(value) is Fence:
            total += max(slots / width, singly, accesses / ports, chain) + figures["barrier_cycles"]
            slots = singly = accesses = chain = 0.0
            fence = value.index
            continue
        end = 0.0
        for source in value.inputs:
            if source.index > fence and ready[source.index] > end:
                end = ready[source.index]
        if unit := value.unit:
            cycles = unit_cycles[unit]
            if type(value) is Access:
                cycles *= value.turns
                accesses += cycles
            slots += cycles
            if unit in _SINGLY:
                singly += cycles
            end += cycles
            chain = max(chain, end)
            end += dependent
        ready[value.index] = end
        if spilled:
            stores = figures["store_cycles"] * (value in spilled)
            moved = stores + figures["load_cycles"] * len(spilled.intersection(value.inputs if unit else ()))
            slots, singly, accesses = slots + moved, singly + stores, accesses + moved
    return total + max(slots / width, singly, accesses / ports, chain)


def _spilled(values: Sequence[Value], data_registers: float, mask_registers: float) -> set[Value]:
    """The results that come while every register holds one still to be read. Each is stored, and loaded at each use."""
    last_reader = list(range(len(values)))
    for value in values:
        if value.unit or type(value) is not Access:  # an unaligned register holds the bytes that wait
            for source in value.inputs:
                last_reader[source.index] = value.index
    spilled = set()
    free = [data_registers, mask_registers]
    released: dict[int, list[bool]] = {}
    for value, last in zip(values, last_reader, strict=True):
        for is_mask in released.pop(value.index, ()):
            free[is_mask] += 1
        if last > value.index and (value.unit or not value.is_constant):
            if free[value.is_mask] < 1:
                spilled.add(value)
            else:
                free[value.is_mask] -= 1
                released.setdefault(last, []).append(value.is_mask)
    return spilled


def bank_turns(chip: Chip, address: int, stride: int, is_store: bool) -> int:
    """The cycles that UB's banks need for a register's blocks, `stride` blocks apart."""
    places = {address + block * stride * BLOCK for block in range(REPEAT // BLOCK)}
    groups = [place // BLOCK % chip.ub_bank_groups for place in places]
    banks = zip(groups, (place // chip.ub_bank_run_bytes % chip.ub_group_banks for place in places), strict=True)
    at_once = 1 if is_store else chip.ub_group_reads
    return max(ceil_div(max(Counter(groups).values()), at_once), *Counter(banks).values())
