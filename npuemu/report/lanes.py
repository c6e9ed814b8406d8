"""A trace as lanes: for each pipe of each core, slices in order that never overlap.

Rows of a trace do overlap, because a pipe takes up an instruction before the last is complete. A slice is
the part of its row that follows everything earlier on the pipe, so work slices add up to the busy time.
"""

from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from npuemu.errors import UsageError
from npuemu.isa.hardware import PIPES, CoreKind, Pipe
from npuemu.isa.instruction import Kind
from npuemu.isa.memory import Array
from npuemu.trace.record import CoreRun, Trace


class State(IntEnum):
    WORK = Kind.WORK
    SET = Kind.SET
    WAIT = Kind.WAIT
    BARRIER = Kind.BARRIER
    STALL = 4
    """The scalar unit waits for room in a pipe's queue."""
    DRAIN = 5
    """The scalar unit has no more to issue, and the pipes are finishing."""


SLICE = np.dtype([("start", "f8"), ("end", "f8"), ("state", "u1"), ("row", "i8")])
"""Times are cycles. `row` is the instruction in the trace, or -1 for plain scalar work and the final drain."""


class CoreLanes(NamedTuple):
    """One core over all its blocks."""

    kind: CoreKind
    core: int
    runs: list[CoreRun]
    lanes: dict[Pipe, Array]

    @property
    def name(self) -> str:
        return self.runs[0].name

    @property
    def end(self) -> float:
        return self.runs[-1].end


def core_lanes(trace: Trace) -> list[CoreLanes]:
    """Every core that ran, cube cores first."""
    if trace.dropped:
        raise UsageError('a timeline needs every instruction, and this launch kept only totals; use trace="full"')
    numbers: defaultdict[tuple[CoreKind, int], list[int]] = defaultdict(list)
    for number, run in enumerate(trace.runs):
        numbers[run.kind, run.core].append(number)
    cores = sorted(numbers)
    core_of_run = np.empty(len(trace.runs), np.int16)
    for place, core in enumerate(cores):
        core_of_run[numbers[core]] = place
    core_of_row = core_of_run[trace.rows["run"]]
    by_core = np.split(np.argsort(core_of_row, kind="stable"), np.bincount(core_of_row, minlength=len(cores)).cumsum())

    result = []
    for (kind, index), own in zip(cores, by_core, strict=False):
        pipes = trace.rows["pipe"][own]
        lanes = {pipe: _pipe_lane(trace, own[pipes == pipe]) for pipe in PIPES[kind]}
        lanes[Pipe.S] = _scalar_lane(trace, numbers[kind, index], own, lanes[Pipe.S])
        result.append(CoreLanes(kind, index, [trace.runs[number] for number in numbers[kind, index]], lanes))
    return result


def slowest(cores: Sequence[CoreLanes]) -> list[CoreLanes]:
    """The last core of each kind to finish."""
    kinds = dict.fromkeys(core.kind for core in cores)
    return [max((core for core in cores if core.kind is kind), key=lambda core: core.end) for kind in kinds]


def coverage(slices: Array, edges: Array) -> Array:
    """For each stretch between two `edges`, the share of it that `slices`, all of one lane, cover."""
    if not len(slices):
        return np.zeros(len(edges) - 1)
    lengths = slices["end"] - slices["start"]
    after = np.cumsum(lengths)
    times = np.column_stack([slices["start"], slices["end"]]).ravel()
    covered = np.interp(edges, times, np.column_stack([after - lengths, after]).ravel())
    shares: Array = np.clip(np.diff(covered) / np.diff(edges), 0, 1)
    return shares


def _pipe_lane(trace: Trace, own: Array) -> Array:
    rows = trace.rows
    lane = _in_turn(_slices(rows["start"][own], rows["end"][own], rows["kind"][own], own))
    is_set = lane["state"] == State.SET
    lane["start"][is_set] = lane["end"][is_set]
    return lane


def _scalar_lane(trace: Trace, numbers: list[int], own: Array, recorded: Array) -> Array:
    """Add to the scalar pipe's own rows its stalls, its wait at the end of each block, and work everywhere else."""
    rows, runs = trace.rows, [trace.runs[number] for number in numbers]
    held = own[rows["stalled"][own] > 0]
    stalls = _slices(rows["issued"][held] - rows["stalled"][held], rows["issued"][held], State.STALL, held)

    idle = np.concatenate([stalls, recorded[recorded["state"] != State.WORK]])
    run_of_idle = np.searchsorted(numbers, rows["run"][idle["row"]])
    waited = np.bincount(run_of_idle, idle["end"] - idle["start"], len(runs))
    starts, ends, busy = np.array([(run.start, run.end, run.busy.get(Pipe.S, 0.0)) for run in runs]).T
    drains = _slices(np.minimum(starts + busy + waited, ends), ends, State.DRAIN, -1)

    known = np.concatenate([recorded, stalls, drains])
    gaps = _slices(np.sort(np.append(starts, known["end"])), np.sort(np.append(known["start"], ends)), State.WORK, -1)
    lane = np.concatenate([known, gaps])
    lane = lane[(lane["row"] >= 0) | (lane["end"] - lane["start"] > 1e-3)]
    return _in_turn(lane[np.lexsort((lane["end"], lane["start"]))])


def _slices(start: Array, end: Array, state: Array | State, row: Array | int) -> Array:
    slices = np.empty(len(start), SLICE)
    slices["start"], slices["end"], slices["state"], slices["row"] = start, end, state, row
    return slices


def _in_turn(lane: Array) -> Array:
    lane["end"] = np.maximum.accumulate(lane["end"])
    lane["start"][1:] = np.maximum(lane["start"][1:], lane["end"][:-1])
    return lane
