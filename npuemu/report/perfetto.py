"""A launch as Chrome trace JSON for Perfetto: a process for each core, and a thread for each pipe."""

import json
import os
from collections.abc import Iterator
from itertools import islice

import numpy as np

from npuemu.engine.launch import Launch
from npuemu.files import atomic_write
from npuemu.isa.memory import Array
from npuemu.report.lanes import State, core_lanes
from npuemu.report.wording import caveats, counted, heading, pipe_label

_NAMES = {State.WORK: '"scalar work"', State.STALL: '"queue full"', State.DRAIN: '"pipes finishing"'}
_STALL = int(State.STALL)
_CATEGORIES = {state: state.name.lower() for state in State}
_LAUNCH = 1
"""The process of the launch itself. Those of the cores follow it."""


def save_perfetto(launch: Launch, path: str | os.PathLike[str]) -> None:
    """Write a trace that opens at ui.perfetto.dev.

    Slices of a pipe are clipped so that they never overlap; their arguments keep the true cycles.
    """
    events = _events(launch)
    with atomic_write(path) as stream:
        separator = b'{"displayTimeUnit":"ns","traceEvents":[\n'
        while batch := list(islice(events, 1000)):
            stream.write(separator + ",".join(batch).encode())
            separator = b",\n"
        stream.write(b"\n]}\n")


def _events(launch: Launch) -> Iterator[str]:
    """Each as JSON. Filling in templates is several times quicker than encoding them."""
    trace, scale = launch.trace, 1000 / launch.chip.clock_mhz
    track = f'"pid":{_LAUNCH},"tid":{_LAUNCH}'
    yield from _named("process", _LAUNCH, _LAUNCH, heading(launch))
    yield from _named("thread", _LAUNCH, _LAUNCH, "launch")
    about = {"instructions": launch.instructions, "notes": caveats(launch), "findings": list(map(str, launch.findings))}
    yield _slice(_json(launch.kernel), "launch", track, 0, round(launch.cycles * scale), f',"args":{_json(about)}')
    if overhead := round(min((run.start for run in trace.runs), default=0) * scale):
        yield _slice('"launch overhead"', "launch", track, 0, overhead)

    is_awaited = np.zeros(len(trace), bool)
    is_awaited[trace.rows["cause"][trace.rows["cause"] >= 0]] = True
    places = [_json({"source": f"{site.file}:{site.line}", "code": site.text()})[1:-1] + "," for site in trace.sites]
    places.append("")
    tid = _LAUNCH
    for core in core_lanes(trace):
        pid = tid = tid + 1  # Perfetto takes a thread with its process's id for the main one, and lists it first
        yield from _named("process", pid, pid, core.name)
        yield from _named("thread", pid, tid, counted(len(core.runs), "block"))
        track = f'"pid":{pid},"tid":{tid}'
        for run in core.runs:
            yield _slice(f'"block {run.block}"', "block", track, round(run.start * scale), round(run.end * scale))
        for pipe, lane in core.lanes.items():
            tid += 1
            yield from _named("thread", pid, tid, pipe_label(pipe))
            yield from _lane_events(launch, lane, pid, tid, places, is_awaited)


def _lane_events(
    launch: Launch, lane: Array, pid: int, tid: int, places: list[str], is_awaited: Array
) -> Iterator[str]:
    """`places` are the arguments that name each site, then those for no site."""
    trace, scale = launch.trace, 1000 / launch.chip.clock_mhz
    names, track = list(map(json.dumps, trace.names)), f'"pid":{pid},"tid":{tid}'
    own = lane["row"][lane["row"] >= 0]
    rows = trace.rows[own]
    columns = (rows["name"], rows["site"], rows["cause"], rows["nbytes"], rows["start"], rows["end"], is_awaited[own])
    instructions = zip(*(column.tolist() for column in columns), strict=True)
    starts, ends = (np.rint(lane[column] * scale).astype(np.int64).tolist() for column in ("start", "end"))
    for start, end, state, row in zip(starts, ends, lane["state"].tolist(), lane["row"].tolist(), strict=True):
        if row < 0:
            yield _slice(_NAMES[state], _CATEGORIES[state], track, start, end)
            continue
        name, site, cause, nbytes, taken_up, complete, is_source = next(instructions)
        if state == _STALL:
            yield _slice(_NAMES[state], _CATEGORIES[state], track, start, end, f',"args":{{{places[site][:-1]}}}')
            continue
        more = f',"args":{{{places[site]}"bytes":{nbytes},"start_cycle":{taken_up:.1f},"end_cycle":{complete:.1f}}}'
        if is_source:
            more += f',"bind_id":"{row + 1:#x}","flow_out":true'
        arrival = f',"bind_id":"{cause + 1:#x}","flow_in":true' if cause >= 0 else ""
        if arrival and end > start:  # an arrow cannot point back in time, so it ends on a mark at the wait's end
            yield _slice(names[name], _CATEGORIES[state], track, start, end, more)
            yield _slice('"flag arrives"', "flag", track, end, end, arrival)
        else:
            yield _slice(names[name], _CATEGORIES[state], track, start, end, more + arrival)


def _slice(name: str, category: str, track: str, start: int, end: int, more: str = "") -> str:
    """`name` and `more` are JSON. Times are in whole nanoseconds, so that Perfetto's rounding cannot overlap slices."""
    return (
        f'{{"ph":"X","name":{name},"cat":"{category}",{track},"ts":{start / 1000},"dur":{(end - start) / 1000}{more}}}'
    )


def _named(what: str, pid: int, tid: int, name: str) -> Iterator[str]:
    yield _json({"ph": "M", "name": f"{what}_name", "pid": pid, "tid": tid, "args": {"name": name}})
    yield _json({"ph": "M", "name": f"{what}_sort_index", "pid": pid, "tid": tid, "args": {"sort_index": tid}})


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
