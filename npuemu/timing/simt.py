"""The time of a SIMT call, from what its warps ask for.

Between two barriers, each unit of the core has its own total of work, and the slowest warp has a chain of latencies.
The longest of these sets the time. The rest hide behind it, the better the more loads a warp awaits in turn.
"""

import numpy as np

from npuemu.chips import Chip
from npuemu.isa.memory import Array
from npuemu.timing.simt_demand import Access, Demand, Operation, Traffic, Wait
from npuemu.timing.simt_misses import Misses

_SLOTS = {
    Operation.DIVISION: "division_slots",
    Operation.WIDE_DIVISION: "wide_division_slots",
    Operation.FLOAT_DIVISION: "float_division_slots",
    Operation.FUNCTION: "function_slots",
    Operation.REDUCTION: "angle_reduction_slots",
    Operation.SHUFFLE: "shuffle_slots",
}


class SimtCosts:
    """One for each launch, since atomic updates from all cores queue at the same lines."""

    def __init__(self, chip: Chip, cores: int) -> None:
        """`cores` run blocks at once, and share the bandwidth evenly."""
        self._chip, self._figures = chip, chip.simt
        self._hbm_rate = chip.hbm_gbps / chip.cycles(1) / cores
        self._slots = np.array([chip.simt[_SLOTS[kind]] if kind in _SLOTS else 0.0 for kind in Operation])
        self._slots[Operation.SIMPLE] = 1
        self._line_free: dict[int, float] = {}

    def of(self, demand: Demand, misses: Misses, start: float) -> float:
        figures = self._figures
        begun = start + figures["call_cycles"] + demand.warps * figures["warp_start_cycles"]
        running = max(self._phases(demand, misses).sum(), misses.hbm_bytes / self._hbm_rate)
        running += (demand.phases - 1) * figures["barrier_cycles"]
        return float(max(begun + running, self._atomics(demand, begun)) - start)

    def conflicts(self, demand: Demand) -> float:
        """The cycles for which bank conflicts occupy UB."""
        return float(demand.traffic[:, Traffic.UB_REPLAYS].sum() * self._figures["ub_replay_cycles"])

    def _phases(self, demand: Demand, misses: Misses) -> Array:
        chip, figures, traffic = self._chip, self._figures, demand.traffic.T
        slots = demand.operations @ self._slots
        schedulers = max(int(figures["warp_schedulers"]), 1)
        memory_slots = traffic[Traffic.GM_INSTRUCTIONS] + traffic[Traffic.UB_INSTRUCTIONS]
        issue = np.max([slots[:, first::schedulers].sum(axis=1) for first in range(schedulers)], axis=0)
        issue += memory_slots / schedulers

        passes = demand.operations[:, :, Operation.PASS].sum(axis=1)
        passes[0] += demand.warps
        spills = passes * max(demand.registers - demand.register_limit, 0)
        load_store = (
            traffic[Traffic.GM_INSTRUCTIONS] * figures["gm_instruction_cycles"]
            + traffic[Traffic.LOADED_LINES] * figures["load_line_cycles"]
            + traffic[Traffic.STORED_LINES] * figures["store_line_cycles"]
            + traffic[Traffic.UB_INSTRUCTIONS] * figures["ub_instruction_cycles"]
            + traffic[Traffic.UB_REPLAYS] * figures["ub_replay_cycles"]
            + traffic[Traffic.UB_ATOMIC_TURNS] * figures["ub_atomic_cycles"]
            + spills * figures["spill_cycles"]
        )
        fetch = (
            traffic[Traffic.FETCHED_LINES] * figures["fetch_line_cycles"]
            + traffic[Traffic.FETCHED_SECTORS] * figures["fetch_sector_cycles"]
        )

        latencies = np.zeros(len(Wait))
        latencies[Wait.UB], latencies[Wait.CACHE] = figures["ub_latency_cycles"], figures["cache_latency_cycles"]
        latencies[Wait.L2 :] = chip.cycles(figures["l2_latency_ns"])
        latencies[Wait.FIRST_TOUCH] += misses.share * chip.cycles(chip.miss_ns)
        chain = (demand.waits @ latencies + slots * figures["dependent_cycles"]).max(axis=1)

        totals = np.array([issue, load_store, fetch, chain])
        longest = totals.max(axis=0)
        rounds = np.maximum(demand.waits[:, :, Wait.CACHE :].sum(axis=2).max(axis=1), 1)
        exposed = figures["exposed_share"] + figures["first_round_share"] / rounds
        cycles: Array = longest + (totals.sum(axis=0) - longest) * exposed
        return cycles

    def _atomics(self, demand: Demand, start: float) -> float:
        """When the last of a call's updates of GM has had its turn."""
        end, free = start, self._line_free
        for kind, figure in ((Access.ATOMIC, "atomic_ns"), (Access.RETURNING_ATOMIC, "returning_atomic_ns")):
            turn = self._chip.cycles(self._figures[figure])
            for line, turns in demand.atomic_turns[kind].items():
                free[line] = max(free.get(line, 0.0), start) + turns * turn
                end = max(end, free[line])
        return end
