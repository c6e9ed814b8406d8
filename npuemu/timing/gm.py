"""The time of a copy to or from GM, given all that the other cores have asked for so far."""

from npuemu.chips import Chip
from npuemu.isa.hardware import Pipe, round_up
from npuemu.isa.instruction import Instruction
from npuemu.isa.transfer import Transfer
from npuemu.timing.core import path_rates
from npuemu.timing.l2 import L2, LINE

REQUEST = 128
"""A burst is moved in whole requests of this many bytes."""


class SharedMemory:
    """L2 and HBM as two servers that take copies first come, first served.

    A copy ends when its own core's path and both servers are through with it. Stores go to L2, and use HBM
    only for the dirty lines that they evict.
    """

    def __init__(self, chip: Chip, l2: L2) -> None:
        self._chip = chip
        self._l2 = l2
        self._rates = path_rates(chip)
        self._l2_rate = chip.l2_gbps / chip.cycles(1)
        self._hbm_rate = chip.hbm_gbps / chip.cycles(1)
        self._miss_rate = chip.core_miss_gbps / chip.cycles(1)
        self._miss_latency = chip.cycles(chip.miss_ns)
        self._latency = {
            Pipe.MTE2: chip.cycles(chip.gm_read_ns),
            Pipe.MTE3: chip.cycles(chip.gm_write_ns),
            Pipe.FIX: chip.cycles(chip.fixpipe_write_ns),
        }
        self._l2_free = self._hbm_free = 0.0

    def serve(self, copy: Instruction, start: float) -> tuple[float, float]:
        """The occupancy and the latency of a copy. Calls must come in order of `start`."""
        assert isinstance(copy, Transfer)
        assert copy.gm is not None
        gm, storing = copy.gm, copy.gm is copy.target
        touched, absent, written_back = self._l2.access(gm, storing)
        requested = round_up(gm.length, REQUEST) * gm.bursts
        rate = self._rates[copy.source.memory.space, copy.target.memory.space]
        own = max(requested, copy.nbytes) / rate
        latency = self._latency[copy.pipe]
        from_hbm = 0 if storing else absent
        if from_hbm:
            own += requested * from_hbm / touched * max(1 / self._miss_rate - 1 / rate, 0)
            latency += self._miss_latency
        own = max(own, self._chip.gm_copy_min_cycles, copy.rows * self._chip.nd2nz_row_cycles)

        self._l2_free = end = max(self._l2_free, start) + requested / self._l2_rate
        if from_hbm or written_back:
            self._hbm_free = max(self._hbm_free, start) + (from_hbm + written_back) * LINE / self._hbm_rate
            end = max(end, self._hbm_free)
        return max(own, end - start), latency
