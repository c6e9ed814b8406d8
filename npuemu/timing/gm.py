"""The time of a copy to or from GM, given what all cores have in flight.

A pipe keeps a limited number of requests in flight, so its rate is that number over their latency. Latency grows
with the bytes in flight at L2 and at HBM, until by Little's law the cores together get no more than the bandwidth.
Long and short copies see the same latency, which shares the memory fairly between them.
"""

from heapq import heappop, heappush
from typing import NamedTuple

from npuemu.chips import Chip
from npuemu.isa.hardware import Pipe, Space
from npuemu.isa.memo import Memo
from npuemu.isa.span import Span
from npuemu.isa.transfer import NdToNz, Transfer
from npuemu.timing.core import path_rates
from npuemu.timing.l2 import L2, LINE
from npuemu.timing.requests import requests

_CATCH_UP = 0.5
"""A copy's time is settled when it starts, so copies that start later can overdraw a bandwidth. Those that follow
are then stretched, each by at most this share, until the account is even."""


class _Demand(NamedTuple):
    """What a copy asks of the memory, whatever else is in flight."""

    storing: bool
    is_fixpipe: bool
    """Fixpipe's latency is measured to pass while it moves, not after."""
    nbytes: int
    """Of all the sectors that it touches."""
    slots: float
    window: float
    """Its requests, and how many its pipe can have in flight."""
    at_once: float
    """The share of it that is in flight at a time."""
    unloaded: float
    """The latency of a hit in an idle L2."""
    moving: float
    """The cycles that its bytes take on their path."""
    busy: float
    """The cycles for which it holds its pipe, if it waits for nothing."""
    least: float
    """The cycles that its rows take, if each is converted on its own."""
    bursts: int
    misaligned: int


class _Fetch:
    """The copies that are reading from one address."""

    __slots__ = ("arrival", "readers")

    def __init__(self) -> None:
        self.readers: dict[object, int] = {}
        """For each pipe, the number of its latest such copy."""
        self.arrival = 0.0
        """When the last line that one of them missed reaches L2."""


class SharedMemory:
    """L2 and HBM. Stores go to L2, and use HBM only for the dirty lines that they displace."""

    def __init__(self, chip: Chip, l2: L2) -> None:
        l2.divide(chip.l2_spread)
        self._chip = chip
        self.l2 = l2
        self._paths = {
            path: (rate, chip.gm_requests["vector" if Space.UB in path else "cube"])
            for path, rate in path_rates(chip).items()
        }
        """Each path's bytes a cycle, and the requests that it can have in flight."""
        self._l2_rate = chip.l2_gbps / chip.cycles(1)
        self._hbm_rate = chip.hbm_gbps / chip.cycles(1)
        self._miss = chip.cycles(chip.miss_ns)
        self._turn = chip.cycles(chip.same_line_ns)
        self._unloaded = {
            Pipe.MTE2: chip.cycles(chip.gm_read_ns),
            Pipe.MTE3: chip.cycles(chip.gm_write_ns),
            Pipe.FIX: chip.cycles(chip.fixpipe_write_ns),
        }
        self._flights: list[tuple[float, int, float, float, float, int, object]] = []
        """A heap of copies: when each ends, its number, its part of the three sums below, its address and pipe."""
        self._at_l2 = self._at_hbm = self._writing = 0.0
        """Bytes in flight at L2, at HBM, and of those the ones being written."""
        self._fetches: dict[int, _Fetch] = {}
        self._demands: Memo[object, _Demand] = Memo()
        self._served = 0
        self._l2_free = self._hbm_free = 0.0

    def serve(self, copy: Transfer, start: float, port: object) -> tuple[float, float]:
        """The occupancy and the latency of a copy on the pipe `port`. Calls must come in order of `start`."""
        chip, gm = self._chip, copy.gm
        assert gm is not None
        if self._flights and self._flights[0][0] <= start:
            self._retire(start)
        address = gm.memory.address + gm.start
        key = address % LINE, gm.length, gm.dims, copy.path, copy.rows, copy.nbytes, type(copy)
        demand = self._demands.get(key) or self._demands.keep(key, self._demand(copy, gm))
        storing, is_fixpipe, nbytes, slots, window, at_once, unloaded, moving, busy, least, bursts, misaligned = demand

        if getattr(gm.tensor, "bypass_writes" if storing else "bypass_reads", False):
            missing = 1.0 if storing else self.l2.absent_share(gm)
            traffic = missing * nbytes
            written, is_cached = traffic if storing else 0.0, False
        else:
            touched, absent, written_back = self.l2.access(gm, storing)
            missing = (written_back if storing else absent) / touched
            written, is_cached = written_back * LINE, True
            traffic = written if storing else written + absent * LINE

        moved = gm.nbytes
        copy.detail = moved, 0 if storing else missing * moved, traffic, bursts, misaligned, 0, 0
        self._served += 1
        queue = (self._at_l2 + nbytes * at_once) / self._l2_rate
        hit = unloaded + chip.l2_queueing * queue
        if queue > hit:
            hit = queue
        arrival = 0.0
        if not storing:
            fetch = self._fetches.get(address) or self._fetches.setdefault(address, _Fetch())
            fetch.readers[port] = self._served
            hit += (len(fetch.readers) - 1) * self._turn
            arrival = fetch.arrival
        mean = last = miss = hit
        if traffic:
            flying = self._at_hbm + traffic * at_once
            writes = (self._writing + written * at_once) / flying
            hbm_rate = self._hbm_rate / (1 + chip.hbm_turnaround * 4 * writes * (1 - writes))
            queue = flying / hbm_rate
            miss = hit + self._miss + chip.hbm_queueing * queue
            if queue > miss:
                miss = queue
            mean = hit + missing * (miss - hit)
            last = mean if storing else miss

        waiting = slots * mean / window
        if least > waiting:
            waiting = least
        occupancy = waiting if waiting > busy else busy
        total = last if is_fixpipe else moving + last
        if (drained := waiting + moving * at_once) > total:
            total = drained
        if occupancy > total:
            total = occupancy
        if arrival > start + total:  # another core's copy is still bringing these lines in
            occupancy += arrival - start - total
            total = arrival - start

        self._l2_free = due = (self._l2_free if self._l2_free > start else start) + nbytes / self._l2_rate
        if traffic:
            self._hbm_free = (self._hbm_free if self._hbm_free > start else start) + traffic / hbm_rate
            due = due if due > self._hbm_free else self._hbm_free
        if due > start + total:
            late = min(due - start - total, _CATCH_UP * occupancy)
            occupancy, total = occupancy + late, total + late
        if missing and is_cached and not storing:
            fetch.arrival = start + total

        flight = occupancy if occupancy > last else last
        at_l2, share = nbytes * hit / flight, miss / flight
        self._at_l2 += at_l2
        self._at_hbm += traffic * share
        self._writing += written * share
        heappush(self._flights, (start + flight, self._served, at_l2, traffic * share, written * share, address, port))
        return occupancy, total - occupancy

    def _demand(self, copy: Transfer, gm: Span) -> _Demand:
        chip = self._chip
        number, nbytes, misaligned = requests((gm.memory.address + gm.start) % LINE, gm.length, gm.dims)
        rate, window = self._paths[copy.path]
        slots = max(number, copy.rows) + misaligned * chip.misaligned_requests
        moving = max(nbytes, copy.nbytes) / rate
        if copy.pipe is Pipe.FIX:
            moving = max(copy.nbytes / rate, nbytes / chip.bytes_per_cycle["fixpipe_out"])
        return _Demand(
            storing=gm is copy.target,
            is_fixpipe=copy.pipe is Pipe.FIX,
            nbytes=nbytes,
            slots=slots,
            window=window,
            at_once=window / slots if slots > window else 1.0,
            unloaded=self._unloaded[copy.pipe],
            moving=moving,
            busy=max(moving, chip.gm_copy_min_cycles),
            least=copy.rows * chip.nd2nz_row_cycles if type(copy) is NdToNz else 0.0,
            bursts=copy.rows or gm.bursts,
            misaligned=misaligned,
        )

    def _retire(self, now: float) -> None:
        flights = self._flights
        while flights and flights[0][0] <= now:
            _, number, at_l2, at_hbm, writing, address, port = heappop(flights)
            self._at_l2 -= at_l2
            self._at_hbm -= at_hbm
            self._writing -= writing
            fetch = self._fetches.get(address)
            if fetch and fetch.readers.get(port) == number:
                del fetch.readers[port]
                if not fetch.readers:
                    del self._fetches[address]
        if not flights:
            self._at_l2 = self._at_hbm = self._writing = 0.0
