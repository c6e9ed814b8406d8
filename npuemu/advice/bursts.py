"""Copies to and from GM that are too short or start off a sector, so that requests and not bytes take the time."""

from collections.abc import Iterator

import numpy as np

from npuemu.advice.evidence import MOST_PLACES, RETILING, Evidence, size
from npuemu.advice.record import Advice
from npuemu.advice.trials import Change, Trials
from npuemu.isa.hardware import CoreKind, Pipe
from npuemu.isa.memory import Array
from npuemu.timing.l2 import LINE
from npuemu.timing.requests import SECTOR

_SMALL_COPY = 4096
"""Bytes below which a copy spends far longer on its way than moving."""
_FEWEST_SMALL = 6
"""A call with fewer small copies on the critical path is setting up, not looping."""


def poor_bursts(evidence: Evidence, trials: Trials) -> Iterator[Advice]:
    copies = _Copies(evidence)
    yield from _misaligned(evidence, trials, copies)
    yield from _short(evidence, trials, copies)
    if sites := copies.worst(copies.lost_to_small_copies):
        yield Advice(
            "short-bursts",
            f"copies are so small that their time is nearly all latency: {copies.weight(sites)}",
            "move more in each copy: a larger tile, or several rows at once",
            tuple(evidence.location(site, f"{size(copies.nbytes[at].mean())} a copy") for site, at in sites.items()),
        )


def _misaligned(evidence: Evidence, trials: Trials, copies: "_Copies") -> Iterator[Advice]:
    if not (sites := copies.worst(copies.lost_to_misalignment)):
        return
    message = f"bursts that start within a {SECTOR}-byte sector of GM take extra requests: {copies.weight(sites)}"
    if (saving := trials.saving(Change(aligned=frozenset(sites)))) is not None:
        if not evidence.is_worth_measuring(saving):
            return
        message += f", and aligned the launch would be about {evidence.saved(saving)} shorter"
    shares = {site: copies.misaligned[at].sum() / copies.bursts[at].sum() for site, at in sites.items()}
    yield Advice(
        "misaligned-bursts",
        message,
        f"make row pitches and tile offsets in GM multiples of {SECTOR} bytes, or better of {LINE}",
        tuple(evidence.location(site, f"{share:.0%} of its bursts") for site, share in shares.items()),
        saving,
    )


def _short(evidence: Evidence, trials: Trials, copies: "_Copies") -> Iterator[Advice]:
    """The trial keeps the tiles as they are, which a real kernel cannot, so it only bounds the gain."""
    if not (sites := copies.worst(copies.lost_to_short_bursts / RETILING)):
        return
    message = f"bursts are short, and each takes a request that could carry {LINE} bytes: {copies.weight(sites)}"
    if (most := trials.saving(Change(joined=frozenset(sites)))) is not None:
        if not evidence.is_worthwhile(most / RETILING):
            return
        message += f", and long bursts could save up to about {evidence.share(most)} of the launch"
    lengths = {site: copies.nbytes[at].sum() / copies.bursts[at].sum() for site, at in sites.items()}
    yield Advice(
        "short-bursts",
        message,
        f"make the tile wider along the contiguous axis, to bursts of {LINE} bytes or more; copy whole rows as one",
        tuple(evidence.location(site, f"bursts of {size(length)}") for site, length in lengths.items()),
    )


class _Copies:
    """The copies on the critical path, with the cycles of it that each would save with better bursts."""

    def __init__(self, evidence: Evidence) -> None:
        trace, chip = evidence.trace, evidence.chip
        details = trace.details[(trace.details["bursts"] > 0) & (trace.details["gm_bytes"] > 0)]
        is_copy = np.isin(trace.rows["pipe"][details["row"]], (Pipe.MTE2, Pipe.MTE3, Pipe.FIX))
        details = details[is_copy & (evidence.critical[details["row"]] > 0)]
        rows, critical = trace.rows[details["row"]], evidence.critical[details["row"]]
        self._evidence, self._sites, self._pipes, self._critical = evidence, rows["site"], rows["pipe"], critical
        self.nbytes, self.bursts, self.misaligned = (
            details[column].astype(float) for column in ("gm_bytes", "bursts", "misaligned")
        )

        is_cube = np.array([run.kind is CoreKind.CUBE for run in trace.runs], bool)[rows["run"]]
        is_load, rates = self._pipes == Pipe.MTE2, chip.bytes_per_cycle
        read_ns = chip.gm_read_ns + chip.miss_ns * details["missed_bytes"] / self.nbytes
        write_ns = np.where(self._pipes == Pipe.FIX, chip.fixpipe_write_ns, chip.gm_write_ns)
        window = np.where(is_cube, chip.gm_requests["cube"], chip.gm_requests["vector"])
        a_request = np.where(is_load, read_ns, write_ns) * chip.cycles(1) / window
        load_rate = np.where(is_cube, rates["gm_to_l1"], rates["gm_to_ub"])
        moving = self.nbytes / np.where(is_load, load_rate, rates["ub_to_gm"])

        def takes(requests: Array) -> Array:
            cycles: Array = np.minimum(np.maximum(requests * a_request, moving), critical)
            return cycles

        aligned = self.bursts * np.ceil(self.nbytes / self.bursts / LINE)
        actual = takes(aligned + self.misaligned * chip.misaligned_requests)
        self.lost_to_misalignment = actual - takes(aligned)
        self.lost_to_short_bursts = (takes(aligned) - takes(self.nbytes / LINE)) * (self.nbytes < LINE * self.bursts)
        is_small = self.nbytes < _SMALL_COPY
        is_small &= np.bincount(self._sites[is_small], minlength=len(trace.sites))[self._sites] >= _FEWEST_SMALL
        self.lost_to_small_copies = (critical - actual) * is_small

    def worst(self, lost: Array) -> dict[int, Array]:
        """The sites that lose most, each with its copies that do; none if mending them would gain too little."""
        evidence, by_site = self._evidence, np.bincount(self._sites, lost, 1)
        sites = [int(site) for site in np.argsort(-by_site)[:MOST_PLACES] if by_site[site] > 0.1 * by_site.max()]
        chosen = np.isin(self._sites, sites) & (lost > 0)
        if not evidence.is_worthwhile(float(lost[chosen].sum())):
            return {}
        if not evidence.is_worthwhile(evidence.room(*map(Pipe, np.unique(self._pipes[chosen])))):
            return {}
        return {site: chosen & (self._sites == site) for site in sites}

    def weight(self, sites: dict[int, Array]) -> str:
        cycles = sum(self._critical[chosen].sum() for chosen in sites.values())
        return f"these copies are {self._evidence.share(cycles)} of the critical path"
