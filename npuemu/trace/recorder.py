"""The listener that writes the trace."""

import struct
from collections.abc import Callable

import numpy as np

from npuemu.isa.hardware import Space
from npuemu.isa.instruction import Instruction
from npuemu.trace.record import ROW, Buffer, CoreRun, Trace
from npuemu.trace.source import Sites

_PACKED = struct.Struct("<iBBHiiqdddd")


class Recorder:
    def __init__(self, sites: Sites, capacities: dict[Space, int]) -> None:
        self.sites = sites
        self.capacities = capacities
        self.runs: list[CoreRun] = []
        self.buffers: dict[Buffer, None] = {}
        self._rows = bytearray()
        self._names: dict[str, int] = {}

    def watch(self, run: CoreRun) -> Callable[[Instruction], None]:
        number = len(self.runs)
        self.runs.append(run)
        rows, names, pack, width = self._rows, self._names, _PACKED.pack, _PACKED.size

        def record(done: Instruction) -> None:
            done.row = len(rows) // width
            rows.extend(
                pack(
                    number,
                    done.pipe,
                    done.kind,
                    names.setdefault(done.name, len(names)),
                    done.site,
                    done.cause.row if done.cause else -1,
                    done.nbytes,
                    done.stalled,
                    done.issued,
                    done.start,
                    done.end,
                )
            )

        return record

    def trace(self) -> Trace:
        rows = np.frombuffer(self._rows, ROW)
        return Trace(rows, list(self._names), list(self.sites), self.runs, list(self.buffers), self.capacities)
