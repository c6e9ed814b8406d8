"""Single buffers, which make the pipe that fills one and the pipe that drains it take turns."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from npuemu.advice.evidence import MOST_PLACES, RETILING, Evidence, listed, size
from npuemu.advice.matching import is_explicit
from npuemu.advice.record import Advice
from npuemu.advice.trials import Change, Trials
from npuemu.isa.hardware import Pipe, Space
from npuemu.isa.instruction import Kind
from npuemu.isa.memory import Array
from npuemu.trace.analysis import lengths
from npuemu.trace.links import Links
from npuemu.trace.record import Buffer, Trace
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
    fitting = [buffer for buffer in singles if not _shortage(trace, singles, buffer.space)]
    own = [turn for turn in turns if not turn.buffers]
    # Those that have room for a second are tried first, since the others need smaller tiles too.
    for buffers in [fitting] * (0 < len(fitting) < len(singles)) + [singles]:
        saving = trials.saving(_doubling(trace, buffers, own)) if trials.are_possible else None
        held = [turn for turn in turns if not turn.buffers or set(turn.buffers) & set(buffers)] or turns
        gain = min(sum(turn.cycles for turn in held), room) if saving is None else saving
        is_exact = saving is not None and buffers == fitting and not any(_is_barrier(trace, turn) for turn in own)
        doubt = 1 if buffers == fitting else RETILING
        if evidence.is_worth_measuring(gain) if is_exact else evidence.is_worthwhile(gain / doubt):
            if is_exact:
                effect = f"with two, the launch would be about {evidence.saved(int(gain))} shorter"
            else:
                effect = f"overlapping them could save up to about {evidence.share(gain)} of the launch"
            places = tuple(evidence.location(turn.site, _remark(evidence, turn)) for turn in held[:MOST_PLACES])
            message = f"{_cause(buffers)}: {effect}"
            yield Advice("single-buffer", message, _fix(trace, buffers), places, saving if is_exact else None)
            return


def _cause(buffers: list[Buffer]) -> str:
    if not buffers:
        return "copies and compute take turns at these waits, as they do with one buffer"
    names = listed([f"`{buffer.name}`" for buffer in buffers])
    return f"with one buffer {'each ' * bool(buffers[1:])}in {names}, copies and compute take turns"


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


def _doubling(trace: Trace, buffers: list[Buffer], own: list[_Turns]) -> Change:
    """A barrier has no second buffer's worth of slack to be given, so it is left out, which bounds the gain."""
    sites = [site for buffer in buffers for site in trace.queues[buffer.name]] + [turn.site for turn in own]
    waits = _waits_for_later_pipes(trace)
    barriers = [trace.rows[turn.rows] for turn in own if _is_barrier(trace, turn)]
    return Change(_calls(trace, *barriers), doubled=_calls(trace, waits[np.isin(waits["site"], sites)]))


def _calls(trace: Trace, *tables: Array) -> frozenset[tuple[int, str]]:
    return frozenset((site, trace.names[name]) for rows in tables for site, name in rows[["site", "name"]].tolist())


def _is_barrier(trace: Trace, turn: _Turns) -> bool:
    return bool(trace.rows["kind"][turn.rows[0]] == Kind.BARRIER)


def _waits_for_later_pipes(trace: Trace) -> Array:
    waits = trace.rows[trace.rows["cause"] >= 0]
    backwards: Array = waits[waits["pipe"] < trace.rows["pipe"][waits["cause"]]]
    return backwards


def _singles(evidence: Evidence) -> list[Buffer]:
    """The queues that reuse one buffer. Once those on the critical path have two, the others would be on it."""
    trace = evidence.trace
    waits = _waits_for_later_pipes(trace)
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


def _fix(trace: Trace, buffers: list[Buffer]) -> str:
    if not buffers:
        return "where they guard the reuse of a buffer, use two buffers in turn, each with flags of its own id"
    fix = f"give {'each' if buffers[1:] else 'it'} two buffers in init_buffer"
    if shortage := next(filter(None, (_shortage(trace, buffers, buffer.space) for buffer in buffers)), ""):
        fix += f". That takes {shortage}, so the tile must shrink, at the cost of some or all of the gain"
    return fix


def _shortage(trace: Trace, buffers: list[Buffer], space: Space) -> str:
    """Why a memory has no room for a second of each of its `buffers`; empty if it has."""
    use = memory_use(trace)[space]
    more, free = sum(buffer.size for buffer in buffers if buffer.space is space), use.capacity - use.used
    return f"{size(more)} more of {space}, which has {size(free)} free" if more > free else ""
