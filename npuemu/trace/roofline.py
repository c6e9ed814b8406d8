"""What a launch asked of the chip as a whole: its memories, its units and its cores."""

from collections.abc import Sequence

import numpy as np

from npuemu.chips import Chip
from npuemu.isa.hardware import REPEAT, CoreKind, Pipe
from npuemu.isa.memory import Array
from npuemu.trace.links import SLACK
from npuemu.trace.record import Trace
from npuemu.trace.results import Balance, Roof, Traffic

_CUBE_FACE = 2 * 16 * 16
"""Operations of the cube for each step along K."""
_ROUNDING = 1 + 2**-20
"""Operations are recorded in float32."""


def traffic(trace: Trace, chip: Chip, cycles: float) -> Traffic:
    details = trace.details
    pipes, produced = (trace.rows[column][details["row"]] for column in ("pipe", "nbytes"))
    by_threads = np.minimum(produced, details["gm_bytes"]) * (pipes == Pipe.V)  # a SIMT function loads and stores
    stored = np.where((pipes == Pipe.MTE3) | (pipes == Pipe.FIX), details["gm_bytes"], by_threads)
    read, written = _total(details["gm_bytes"] - stored), _total(stored)
    hbm = _total(details["hbm_bytes"])
    gbps = chip.cycles(1) / cycles if cycles else 0.0
    hits = max(1 - _total(details["missed_bytes"]) / read, 0.0) if read else None
    bursts, misaligned = (int(details[column].sum(dtype=np.int64)) for column in ("bursts", "misaligned"))
    return Traffic(read, written, hbm, hits, (read + written) * gbps, hbm * gbps, bursts, misaligned)


def roofs(trace: Trace, chip: Chip, moved: Traffic) -> list[Roof]:
    return [
        Roof("HBM", moved.hbm_bytes, chip.hbm_gbps / chip.cycles(1)),
        Roof("L2", moved.read_bytes + moved.written_bytes, chip.l2_gbps / chip.cycles(1)),
        _vector_roof(trace, chip),
        _cube_roof(trace, chip),
    ]


def _vector_roof(trace: Trace, chip: Chip) -> Roof:
    """An instruction with 32-bit results has half the lanes of one on 16 bits. The roof is that of the launch's mix."""
    operations, rows = _computing(trace, Pipe.V)
    took = rows["end"] - rows["start"]
    narrow = _unbeaten([REPEAT // 2, REPEAT, 2 * REPEAT], operations, took)
    is_wide = (rows["nbytes"] == 4 * operations) & (operations <= REPEAT // 4 * took)
    total, fewest = _total(operations), _total(operations / np.where(is_wide, REPEAT // 4, narrow))
    return Roof("vector", total, float(total / fewest if fewest else narrow) * chip.vector_cores)


def _cube_roof(trace: Trace, chip: Chip) -> Roof:
    operations, rows = _computing(trace, Pipe.M)
    took = rows["end"] - rows["start"] - chip.cube_latency_cycles - chip.cube_gap_cycles + SLACK
    rates = sorted(chip.cube_k_per_cycle.values()) if len(rows) else [chip.cube_k_per_cycle["float16"]]
    peak = _unbeaten([_CUBE_FACE * rate for rate in rates], operations, took)
    return Roof("cube", _total(operations), float(peak * chip.cube_cores))


def _computing(trace: Trace, pipe: Pipe) -> tuple[Array, Array]:
    """The operations of a pipe's instructions, and their rows."""
    details = trace.details[trace.rows["pipe"][trace.details["row"]] == pipe]
    return details["operations"].astype(float), trace.rows[details["row"]]


def _unbeaten(peaks: Sequence[float], operations: Array, took: Array) -> float:
    """A trace has no element types, so a unit's rate is told by the lowest of its `peaks` that no instruction beat."""
    return next((peak for peak in peaks if (operations <= peak * took * _ROUNDING).all()), peaks[-1])


def balance(trace: Trace, chip: Chip) -> list[Balance]:
    present = {CoreKind.VECTOR: chip.vector_cores, CoreKind.CUBE: chip.cube_cores}
    kinds = {kind: Balance(kind, present[kind], {}) for kind in CoreKind}
    for run in trace.runs:
        cycles = kinds[run.kind].cycles
        cycles[run.core] = cycles.get(run.core, 0.0) + run.end - run.start
    return [kind for kind in kinds.values() if kind.cycles]


def _total(column: Array) -> float:
    return float(column.sum(dtype=float))
