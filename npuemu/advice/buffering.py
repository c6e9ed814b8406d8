"""Single buffers, which make the pipe that fills one and the pipe that drains it take turns."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from npuemu.advice.evidence import MOST_PLACES, Evidence, listed, size
from npuemu.advice.matching import is_explicit, matched_groups
from npuemu.advice.record import Advice
from npuemu.advice.trials import Change, Trials
from npuemu.isa.hardware import Pipe
from npuemu.isa.instruction import Kind
from npuemu.isa.memory import Array
from npuemu.trace.analysis import lengths
from npuemu.trace.links import Links
from npuemu.trace.record import Buffer
from npuemu.trace.results import Cause
from npuemu.trace.usage import memory_use

_FEWEST_TURNS = 2
"""In one run. A single turn is a change of phase, not a loop."""


class _Turns(NamedTuple):
    """A call at which a pipe waits for a later pipe to finish with what it last filled."""

    site: int
    rows: Array
    cycles: float
    """For which that pipe moves nothing on the critical path: it is idle, or its next load is still on its way."""
    buffers: list[Buffer]
    """Those of its queue; none if the flags are the kernel's own."""


def single_buffers(evidence: Evidence, trials: Trials, removable: set[tuple[str, int]]) -> Iterator[Advice]:
    """`removable` has the lines that are already advised away."""
    room = evidence.room(Pipe.MTE2, Pipe.MTE3)  # their busy time has latency in it, which a second buffer hides
    if not evidence.is_worth_measuring(room):
        return
    trace = evidence.trace
    turns = [turn for turn in _turns(evidence) if trace.sites[turn.site][:2] not in removable]
    gain = min(sum(turn.cycles for turn in turns), room)
    if not evidence.is_worth_measuring(gain):
        return
    singles = _singles(evidence) if any(turn.buffers for turn in turns) else []
    names = listed([f"`{buffer.name}`" for buffer in singles] or [""])
    cause = "these waits make copies and compute take turns"
    if singles:
        cause = f"with one buffer {'each ' * bool(singles[1:])}in {names}, copies and compute take turns"
    message = f"{cause}: overlapping them could save about {evidence.share(gain)} of the launch"
    if all(turn.buffers for turn in turns) and (saving := _without_waits(evidence, trials, singles)) is not None:
        if not evidence.is_worth_measuring(saving):
            return
        message = f"{cause}: if they never waited for a buffer, the launch would be {evidence.saved(saving)} shorter"
    elif not evidence.is_worthwhile(gain):
        return
    locations = tuple(evidence.location(turn.site, _remark(evidence, turn)) for turn in turns[:MOST_PLACES])
    yield Advice("single-buffer", message, _fix(evidence, singles), locations)


def _turns(evidence: Evidence) -> list[_Turns]:
    trace, path = evidence.trace, evidence.analysis.path
    links = Links(trace, evidence.chip)
    path = path[(path["row"] >= 0) & (lengths(path) > 0) | (path["cause"] == Cause.BARRIER)]
    works = np.flatnonzero((path["cause"] == Cause.WORK) & (path["pipe"] != Pipe.S))
    steps = np.flatnonzero(np.isin(path["cause"], (Cause.FLAG, Cause.BARRIER)))
    steps = steps[(steps > works.min(initial=len(path))) & (steps < works.max(initial=-1))]
    following = np.searchsorted(works, steps)
    rows, drains, fills = path["row"][steps], path["row"][works[following - 1]], path["row"][works[following]]
    filled = links.work_before[fills]
    goes_back = (links.pipe[fills] < links.pipe[drains]) & (links.run[fills] == links.run[drains]) & (filled >= 0)
    is_turn = goes_back & (evidence.critical[filled] > 0)
    is_turn &= np.where(links.kind[rows] == Kind.BARRIER, links.is_scalar[rows], links.pipe[rows] == links.pipe[fills])
    idle = np.maximum(links.start[fills] - links.end[filled], 0.0)
    idle += (links.pipe[fills] == Pipe.MTE2) * evidence.chip.cycles(evidence.chip.gm_read_ns)

    turns = []
    for site in np.unique(links.site[rows[goes_back]]).tolist():
        names = {name for name, sites in trace.queues.items() if site in sites}
        buffers = [buffer for buffer in trace.buffers if buffer.name in names]
        chosen = (goes_back & links.is_wait[rows] if buffers else is_turn) & (links.site[rows] == site)
        is_own = bool(buffers) or is_explicit(trace, site)
        is_single = all(buffer.copies == 1 for buffer in buffers)
        if is_own and is_single and np.bincount(links.run[rows[chosen]], minlength=1).max() >= _FEWEST_TURNS:
            turns.append(_Turns(site, rows[chosen], float(idle[chosen].sum()), buffers))
    return sorted(turns, key=lambda turn: -turn.cycles)


def _without_waits(evidence: Evidence, trials: Trials, singles: list[Buffer]) -> int | None:
    """Leaves out the flags that say that a single buffer is free. That races, so it is only timed."""
    if not trials.are_possible:
        return None
    sites = {site for buffer in singles for site in evidence.trace.queues[buffer.name]}
    rows = evidence.trace.rows
    omitted: set[tuple[int, str]] = set()
    for group in matched_groups(evidence.trace):
        waits = rows[group.rows[rows["cause"][group.rows] >= 0]]
        if ((waits["pipe"] < rows["pipe"][waits["cause"]]) & np.isin(waits["site"], list(sites))).any():
            omitted |= group.members
    outcome = trials.run(Change(frozenset(omitted), is_checked=False))
    return trials.cycles - outcome.cycles if outcome else None


def _singles(evidence: Evidence) -> list[Buffer]:
    """The queues that reuse one buffer. Once those on the critical path have two, the others would be on it."""
    trace = evidence.trace
    waits = trace.rows[trace.rows["cause"] >= 0]
    waits = waits[waits["pipe"] < trace.rows["pipe"][waits["cause"]]]
    reused = {
        name
        for name, sites in trace.queues.items()
        if np.bincount(waits["run"][np.isin(waits["site"], sites)], minlength=1).max() >= _FEWEST_TURNS
    }
    return list({one.name: one for one in trace.buffers if one.name in reused and one.copies == 1}.values())


def _remark(evidence: Evidence, turn: _Turns) -> str:
    wait = evidence.trace.rows[turn.rows[0]]
    if wait["cause"] < 0:
        return "every pipe waits for the others"
    return f"{Pipe(wait['pipe']).name} waits for {Pipe(evidence.trace.rows['pipe'][wait['cause']]).name}"


def _fix(evidence: Evidence, buffers: list[Buffer]) -> str:
    if not buffers:
        return "where they guard the reuse of a buffer, use two buffers in turn, each with flags of its own id"
    fix, use = f"give {'each' if buffers[1:] else 'it'} two buffers in init_buffer", memory_use(evidence.trace)
    for space in dict.fromkeys(buffer.space for buffer in buffers):
        more, free = sum(b.size for b in buffers if b.space is space), use[space].capacity - use[space].used
        if more > free:
            return (
                f"{fix}. That takes {size(more)} more of {space}, which has {size(free)} free, so the tile must "
                "shrink, at the cost of some or all of the gain"
            )
    return fix
