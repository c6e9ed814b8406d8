"""What a launch asked of the chip as a whole: its memories, its units and its cores."""

import numpy as np

from npuemu.chips import Chip
from npuemu.isa.hardware import REPEAT, CoreKind, Pipe
from npuemu.isa.memory import Array
from npuemu.trace.record import Trace
from npuemu.trace.results import Balance, Roof, Traffic

_CUBE_FACE = 2 * 16 * 16
"""Operations of the cube for each step along K."""


def traffic(trace: Trace, chip: Chip, cycles: float) -> Traffic:
    details = trace.details
    loads = trace.rows["pipe"][details["row"]]
    loads = (loads != Pipe.MTE3) & (loads != Pipe.FIX)
    read, written = _total(details["gm_bytes"][loads]), _total(details["gm_bytes"][~loads])
    hbm = _total(details["hbm_bytes"])
    gbps = chip.cycles(1) / cycles if cycles else 0.0
    hits = max(1 - _total(details["missed_bytes"]) / read, 0.0) if read else None
    bursts, misaligned = (int(details[column].sum(dtype=np.int64)) for column in ("bursts", "misaligned"))
    return Traffic(read, written, hbm, hits, (read + written) * gbps, hbm * gbps, bursts, misaligned)


def roofs(trace: Trace, chip: Chip, moved: Traffic) -> list[Roof]:
    cube = sorted(_CUBE_FACE * k for k in chip.cube_k_per_cycle.values() if k >= chip.cube_k_per_cycle["float16"])
    return [
        Roof("HBM", moved.hbm_bytes, chip.hbm_gbps / chip.cycles(1)),
        Roof("L2", moved.read_bytes + moved.written_bytes, chip.l2_gbps / chip.cycles(1)),
        _unit_roof("vector", trace, Pipe.V, chip.vector_cores, [REPEAT // 2, REPEAT, 2 * REPEAT]),
        _unit_roof("cube", trace, Pipe.M, chip.cube_cores, cube),
    ]


def _unit_roof(name: str, trace: Trace, pipe: Pipe, cores: int, peaks: list[float]) -> Roof:
    """A trace has no element types, so the roof is the lowest of `peaks` that no instruction beat."""
    details = trace.details[trace.rows["pipe"][trace.details["row"]] == pipe]
    took = trace.rows["end"][details["row"]] - trace.rows["start"][details["row"]]
    peak = next((peak for peak in peaks if (details["operations"] <= peak * took).all()), peaks[-1])
    return Roof(name, _total(details["operations"]), float(peak * cores))


def balance(trace: Trace, chip: Chip) -> list[Balance]:
    present = {CoreKind.VECTOR: chip.vector_cores, CoreKind.CUBE: chip.cube_cores}
    kinds = {kind: Balance(kind, present[kind], {}) for kind in CoreKind}
    for run in trace.runs:
        cycles = kinds[run.kind].cycles
        cycles[run.core] = cycles.get(run.core, 0.0) + run.end - run.start
    return [kind for kind in kinds.values() if kind.cycles]


def _total(column: Array) -> float:
    return float(column.sum(dtype=float))
