"""Cores that are given no block, or much less work than others."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from npuemu.advice.evidence import RETILING, Evidence
from npuemu.advice.record import Advice
from npuemu.isa.hardware import CoreKind


def idle_cores(evidence: Evidence) -> Iterator[Advice]:
    runs, balance = evidence.trace.runs, evidence.analysis.balance
    mix = Counter(run.kind for run in runs if run.block == 0)
    places = min(kind.present // mix[kind.kind] for kind in balance)
    blocks = max(run.block for run in runs) + 1
    uneven = list(_uneven(evidence, mix, blocks))
    yield from uneven
    if blocks < places and not uneven:  # work that does not fill these cores will not fill more
        yield from _too_few_blocks(evidence, blocks, places)


def _too_few_blocks(evidence: Evidence, blocks: int, places: int) -> Iterator[Advice]:
    """Each further block starts later, and has a first load and a last store however little its work is."""
    chip = evidence.chip
    ends = 2 * chip.cycles(chip.gm_read_ns + chip.miss_ns + chip.gm_write_ns)
    divisible = max(evidence.cycles - evidence.overhead - ends, 0.0)
    counts = np.arange(blocks + 1, places + 1)
    gains = divisible * (1 - blocks / counts) - (counts - blocks) * chip.cycles(chip.dispatch_ns)
    if evidence.is_worthwhile(min(gains.max() / RETILING, evidence.memory_room)):
        used = " and ".join(f"{len(kind.cycles)} of {kind.present} {kind.kind}" for kind in evidence.analysis.balance)
        best = int(counts[gains.argmax()])
        yield Advice(
            "idle-cores",
            f"only {used} cores have a block, and {evidence.memory.name} has bandwidth to spare",
            f"share the work among {places} blocks"
            if best == places
            else f"share the work among about {best} blocks; more would cost more to start than they save",
        )


def _uneven(evidence: Evidence, mix: Counter[CoreKind], blocks: int) -> Iterator[Advice]:
    """A core's load is the time of its busiest pipe, which leaves out its waiting for other cores."""
    runs = evidence.trace.runs
    work, busiest = evidence.analysis.busy.max(axis=1), np.zeros(blocks)
    np.maximum.at(busiest, [run.block for run in runs], work)
    place = {run.block: run.core // mix[run.kind] for run in runs}
    loads = np.bincount(list(place.values()), busiest[list(place)])
    longest = place[runs[evidence.analysis.path["run"][-1]].block]
    last_start = max(run.start for run in runs if run.block < len(loads))
    gain = min(loads[longest], evidence.cycles - last_start) - loads.mean()  # the last core to start gets more to do
    if not evidence.is_worthwhile(min(gain / RETILING, evidence.memory_room)):
        return
    rounds = Counter(place.values())
    core = runs[max((n for n, run in enumerate(runs) if place[run.block] == longest), key=work.__getitem__)]
    message = f"{core.name} has {loads[longest] / loads.mean():.1f} times the mean work of a core, and the rest wait"
    fix = "share the work evenly: use smaller tiles, or spread the remainder over the cores"
    if rounds[longest] > min(rounds.values()):
        fix = f"launch {len(rounds)} blocks, or a multiple of that: {blocks} leave most cores idle in the last round"
    yield Advice("uneven-cores", message, fix)
