"""The listener that writes the trace."""

import struct
from collections import defaultdict
from collections.abc import Callable
from itertools import count

import numpy as np

from npuemu.isa.hardware import Space
from npuemu.isa.instruction import Instruction
from npuemu.trace.record import DETAIL, ROW, Buffer, CoreRun, Trace
from npuemu.trace.source import Sites

_PACKED = struct.Struct("@iBBHiiqdddd")
"""A `ROW` in the host's byte order, which is quicker to pack. No field needs padding."""
_DETAIL = struct.Struct("<ifffiiff")


class Recorder:
    """Keeps a row for every instruction, or with `totals_only` just their number."""

    def __init__(self, sites: Sites, capacities: dict[Space, int], totals_only: bool = False) -> None:
        self._totals_only = totals_only
        self._dropped = 0
        self._details = bytearray()
        self._conflicts: dict[int, tuple[int, ...]] = {}
        self.sites = sites
        self.capacities = capacities
        self.runs: list[CoreRun] = []
        self.buffers: dict[Buffer, None] = {}
        self.queues: dict[str, set[int]] = {}
        self._rows = bytearray()
        self._row_numbers = count()
        self._names: defaultdict[str, int] = defaultdict(count().__next__)

    def watch(self, run: CoreRun) -> Callable[[Instruction], None]:
        number = len(self.runs)
        self.runs.append(run)
        if self._totals_only:
            return self._count
        pack, names, rows = _PACKED.pack, self._names, self._row_numbers

        def record(done: Instruction) -> None:
            done.row = next(rows)
            cause = done.cause
            self._rows += pack(
                number,
                done.pipe,
                done.kind,
                names[done.name],
                done.site,
                -1 if cause is None else cause.row,
                done.nbytes,
                done.stalled,
                done.issued,
                done.start,
                done.end,
            )
            if detail := done.detail:
                self._details += _DETAIL.pack(done.row, *detail)
                if detail[-1] and done.site not in self._conflicts:
                    self._conflicts[done.site] = tuple(span.start for span in done.reads + done.writes)

        return record

    def _count(self, _: Instruction) -> None:
        self._dropped += 1

    def trace(self) -> Trace:
        return Trace(
            np.frombuffer(self._rows, ROW.newbyteorder("=")).astype(ROW, copy=False),
            list(self._names),
            [site.kept() for site in self.sites],
            self.runs,
            list(self.buffers),
            self.capacities,
            np.frombuffer(self._details, DETAIL),
            self._conflicts,
            self._dropped,
            {name: sorted(sites) for name, sites in self.queues.items()},
        )
