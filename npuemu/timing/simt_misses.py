"""What a SIMT call finds in L2. Threads fetch 128-byte lines, and the model of L2 holds lines of four of those."""

from collections.abc import Iterable
from typing import NamedTuple

from npuemu.isa.memory import Array, Tensor
from npuemu.isa.simt_footprints import joined, spans_of
from npuemu.timing.l2 import L2, LINE
from npuemu.timing.simt_demand import CACHE_LINE

_PARTS = LINE // CACHE_LINE


class Misses(NamedTuple):
    share: float
    """Of the lines that a call loads, those that L2 lacked."""
    hbm_bytes: float


class LineFills:
    """One for each launch."""

    def __init__(self, l2: L2) -> None:
        self._l2 = l2
        self._unfetched: dict[int, float] = {}
        """Lines that the model of L2 took in with a neighbour, and the chance that they are really absent."""

    def misses(self, footprints: Iterable[tuple[Tensor, Array, bool]], loaded: set[int]) -> Misses:
        """Each footprint is a tensor in GM, ranges of its memory, and whether they are written."""
        absent, written_back = self._access(footprints)
        if not loaded:
            return Misses(0.0, written_back * LINE)
        owed = loaded & self._unfetched.keys()
        missed = sum(self._unfetched.pop(line) for line in sorted(owed))
        if absent and (fresh := {line // _PARTS for line in loaded} - {line // _PARTS for line in owed}):
            share = min(absent / len(fresh), 1.0)
            neighbours = {line * _PARTS + part for line in fresh for part in range(_PARTS)} - loaded
            self._unfetched.update(dict.fromkeys(neighbours, share))
            missed += share * (len(fresh) * _PARTS - len(neighbours))
        return Misses(missed / len(loaded), missed * CACHE_LINE + written_back * LINE)

    def _access(self, footprints: Iterable[tuple[Tensor, Array, bool]]) -> tuple[float, float]:
        """The lines of L2 that loads found absent, and those that were written to HBM."""
        absent = written_back = 0.0
        for tensor, ranges, is_written in footprints:
            base = tensor.memory.address
            for span in spans_of(tensor, joined((ranges + base + [0, LINE - 1]) // LINE * LINE - base)):
                if getattr(tensor, "bypass_writes" if is_written else "bypass_reads", False):
                    lines = span.nbytes // LINE
                    lacking, displaced = self._l2.absent_share(span) * lines, lines * is_written
                else:
                    _, lacking, displaced = self._l2.access(span, is_written)
                absent, written_back = absent + lacking * (not is_written), written_back + displaced
        return absent, written_back
