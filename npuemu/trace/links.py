"""What each instruction of a trace came after: on its pipe, in its issue queue and in the order of issue."""

import numpy as np

from npuemu.chips import Chip
from npuemu.isa.hardware import Pipe
from npuemu.isa.instruction import Kind
from npuemu.isa.memory import Array
from npuemu.trace.record import Trace

SLACK = 1e-5
"""Times that were summed in different orders, and differ by fewer cycles than this, are the same."""


class Links:
    """The columns of a trace, and for each row the rows that it follows. A missing row is -1."""

    def __init__(self, trace: Trace, chip: Chip) -> None:
        rows = trace.rows
        self.run, self.pipe, self.kind, self.name, self.site, self.cause = (
            rows[column].astype(np.int32) for column in ("run", "pipe", "kind", "name", "site", "cause")
        )
        self.stalled, self.issued, self.start, self.end = (
            rows[column].copy() for column in ("stalled", "issued", "start", "end")
        )
        self.run_start = np.array([run.start for run in trace.runs], float)
        self.run_end = np.array([run.end for run in trace.runs], float)
        self.is_work, self.is_wait = self.kind == Kind.WORK, self.kind == Kind.WAIT
        self.is_scalar = self.pipe == Pipe.S
        self.is_unit_flag = np.array([name.endswith("(unit flag)") for name in trace.names], bool)[self.name]
        by_flag = np.abs(self.end - self.end[self.cause] - chip.flag_cycles) < SLACK
        self.crosses = self.is_wait & self.is_scalar & ~(by_flag & (self.run[self.cause] == self.run))
        """For a wait that held its pipe, whether a signal between cores ended it, and not a flag between pipes."""
        self.lane = self.run * len(Pipe) + self.pipe
        """One number for each pipe of each run."""
        self._link_pipes(chip)
        self._link_issues()

    def _link_pipes(self, chip: Chip) -> None:
        order = np.argsort(self.lane, kind="stable").astype(np.int32)
        places = np.arange(len(order), dtype=np.int32)
        first = _first_of_group(self.lane[order])

        def latest(chosen: Array) -> Array:
            upto = np.maximum.accumulate(np.where(chosen[order], places, -1))
            return _rows_at(np.r_[-1, upto][:-1], first, order)

        depth = np.array([chip.queue_depth.get(pipe.name.lower(), 1) for pipe in Pipe], np.int32)
        self.before = _rows_at(places - 1, first, order)
        """The row before it on its pipe."""
        self.work_before = latest(self.is_work)
        self.made_room = _rows_at(places - depth[self.pipe[order]], first, order)
        """The row whose place it took in the issue queue."""
        began = self.run_start[self.run]
        self.covered = np.maximum(at(self.end, self.work_before, began), at(self.end, latest(self.is_wait), began))
        """The time up to which earlier work and waits account for its pipe."""

    def _link_issues(self) -> None:
        order = np.lexsort((self.issued, self.run)).astype(np.int32)
        places = np.arange(len(order), dtype=np.int32)
        runs = self.run[order]
        first = _first_of_group(runs)
        self.issued_before = _rows_at(places - 1, first, order)
        self.released = np.where(self.is_scalar, self.end, self.issued)
        """When the scalar unit went on from it."""

        ends = np.maximum.accumulate(moments(runs, np.where(self.is_scalar, -1.0, self.end)[order]))
        rises = np.r_[True, ends[1:] != ends[:-1]][: len(order)] & ~self.is_scalar[order]
        self.slowest = _rows_at(np.maximum.accumulate(np.where(rises, places, -1)), first, order)
        """Of the rows issued to other pipes than S up to this one, the last to end."""
        self.last_issued = np.full(len(self.run_end), -1, np.int32)
        """For each run."""
        is_last = np.r_[runs[1:] != runs[:-1], True][: len(order)]
        self.last_issued[runs[is_last]] = order[is_last]

    def guarded(self, rows: Array) -> Array:
        """For sets and other rows that only synchronise, the work that they follow if there is any."""
        work = at(self.work_before, rows, -1)
        return np.where(at(self.is_work, rows, True) | (work < 0), rows, work)


def at(column: Array, rows: Array, missing: Array | float) -> Array:
    """A column's values at `rows`, with `missing` where a row is -1."""
    return np.where(rows >= 0, column[rows] if len(column) else missing, missing)


def moments(runs: Array, times: Array) -> Array:
    """Keys in order of run and then of time. NumPy orders complex numbers so, and no time loses a digit."""
    keys = np.empty(len(runs), complex)
    keys.real, keys.imag = runs, times
    return keys


def _first_of_group(groups: Array) -> Array:
    """For each place in a sorted column, the first place with the same value."""
    return np.searchsorted(groups, groups)


def _rows_at(places: Array, first: Array, order: Array) -> Array:
    """Turn places in `order` into rows, for each row. A place before the row's own group is no row."""
    rows = np.empty(len(order), np.int32)
    rows[order] = np.where(places >= first, order[np.maximum(places, 0)], -1)
    return rows
