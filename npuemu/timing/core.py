"""The cost of instructions that stay within a core."""

from collections.abc import Callable, Hashable
from typing import Any

from npuemu.chips import Chip
from npuemu.isa.cube import Mmad
from npuemu.isa.hardware import REPEAT, Pipe, Space
from npuemu.isa.img2col import Img2col
from npuemu.isa.instruction import Detail, Instruction
from npuemu.isa.memo import Memo
from npuemu.isa.transfer import PATH_NAMES, Fill, Transfer
from npuemu.isa.vector import Vector
from npuemu.timing.banks import Banks, cycles_a_repeat

_V = Pipe.V


class CoreCosts:
    """Each cost is an occupancy, for which the pipe takes nothing else, and a latency that follows it."""

    def __init__(self, chip: Chip) -> None:
        self._chip = chip
        self._rates = path_rates(chip)
        self._banks = Banks.of(chip)
        self._vector_costs: Memo[Hashable, tuple[float, float, Detail]] = Memo()
        self._rules: dict[type, Callable[[Any], tuple[float, float]]] = {
            Vector: self._vector,
            Mmad: self._mmad,
            Transfer: self._transfer,
            Fill: self._fill,
        }

    def of(self, instruction: Instruction) -> tuple[float, float]:
        if (rule := self._rules.get(kind := type(instruction))) is None:
            rule = self._rules[kind] = next(self._rules[base] for base in kind.__mro__ if base in self._rules)
        return rule(instruction)

    def _vector(self, work: Vector) -> tuple[float, float]:
        key = work.name, work.repeats, work.element_size, work.stream_key()
        if (cost := self._vector_costs.get(key)) is None:
            cost = self._vector_costs.keep(key, self._vector_cost(work))
        occupancy, latency, work.detail = cost
        return (occupancy + latency, 0.0) if work.writes_mask else (occupancy, latency)

    def _vector_cost(self, instruction: Vector) -> tuple[float, float, Detail]:
        chip, name = self._chip, instruction.name
        per_repeat = chip.repeat_cycles[name]
        if instruction.element_size == 2:
            per_repeat = chip.repeat_cycles.get(f"{name}_b16", per_repeat)
        latency = chip.vector_latency_cycles + chip.extra_latency_cycles.get(name, 0.0)
        unhindered = max(instruction.repeats * per_repeat, chip.vector_min_cycles)
        operations = instruction.repeats * REPEAT // (instruction.element_size or 1)
        if streams := instruction.streams():
            lanes, target, sources = streams
            operations = lanes.elements
            per_repeat = max(per_repeat, cycles_a_repeat(lanes, target, sources, self._banks))
            if lanes.tail and len(sources) > 1:
                latency += chip.vector_tail_cycles
        occupancy = max(instruction.repeats * per_repeat, chip.vector_min_cycles)
        return occupancy, latency, (0, 0, 0, 0, 0, operations, occupancy - unhindered)

    def _mmad(self, mmad: Mmad) -> tuple[float, float]:
        chip = self._chip
        along_k = mmad.k1 * mmad.k0 / chip.cube_k_per_cycle[mmad.mode]
        gap = chip.cube_gap_cycles + mmad.accumulate * chip.cube_accumulate_cycles
        mmad.detail = 0, 0, 0, 0, 0, 2 * mmad.m * mmad.n * mmad.k, 0
        return mmad.m1 * mmad.n1 * along_k + gap, chip.cube_latency_cycles

    def _transfer(self, copy: Transfer) -> tuple[float, float]:
        chip, rate = self._chip, self._rates[copy.path]
        if copy.pipe is _V:
            return max(copy.nbytes / rate, chip.vector_min_cycles), chip.vector_latency_cycles
        latency = chip.img2col_latency_cycles if isinstance(copy, Img2col) else chip.local_copy_latency_cycles
        return copy.nbytes / rate + chip.local_copy_gap_cycles, latency

    def _fill(self, fill: Fill) -> tuple[float, float]:
        chip = self._chip
        return fill.nbytes / chip.bytes_per_cycle["fill"] + chip.local_copy_gap_cycles, chip.local_copy_latency_cycles


def path_rates(chip: Chip) -> dict[tuple[Space, Space], float]:
    """Bytes a cycle on each path that the chip has, for one core."""
    return {path: chip.bytes_per_cycle[name] for path, name in PATH_NAMES.items() if name in chip.bytes_per_cycle}
