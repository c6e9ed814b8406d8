"""A launch as Chrome trace JSON for Perfetto: a process for each core, and a thread for each pipe."""

import json
import os
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from npuemu.engine.launch import Launch
from npuemu.files import atomic_write
from npuemu.isa.memory import Array
from npuemu.report.lanes import State, core_lanes
from npuemu.report.wording import caveats, counted, heading, pipe_label

Event = dict[str, Any]

_NAMES = {State.WORK: "scalar work", State.STALL: "queue full", State.DRAIN: "pipes finishing"}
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
            stream.write(separator + json.dumps(batch, separators=(",", ":")).encode()[1:-1])
            separator = b",\n"
        stream.write(b"\n]}\n")


def _events(launch: Launch) -> Iterator[Event]:
    trace, scale = launch.trace, 1000 / launch.chip.clock_mhz
    yield from _named("process", _LAUNCH, _LAUNCH, heading(launch))
    yield from _named("thread", _LAUNCH, _LAUNCH, "launch")
    about = {"instructions": launch.instructions, "notes": caveats(launch), "findings": list(map(str, launch.findings))}
    yield _slice(launch.kernel, "launch", _LAUNCH, _LAUNCH, 0, round(launch.cycles * scale)) | {"args": about}
    if overhead := round(min((run.start for run in trace.runs), default=0) * scale):
        yield _slice("launch overhead", "launch", _LAUNCH, _LAUNCH, 0, overhead)

    is_awaited = np.zeros(len(trace), bool)
    is_awaited[trace.rows["cause"][trace.rows["cause"] >= 0]] = True
    places = [{"source": f"{site.file}:{site.line}", "code": site.text()} for site in trace.sites]
    tid = _LAUNCH
    for core in core_lanes(trace):
        pid = tid = tid + 1  # Perfetto takes a thread with its process's id for the main one, and lists it first
        yield from _named("process", pid, pid, core.name)
        yield from _named("thread", pid, tid, counted(len(core.runs), "block"))
        for run in core.runs:
            yield _slice(f"block {run.block}", "block", pid, tid, round(run.start * scale), round(run.end * scale))
        for pipe, lane in core.lanes.items():
            tid += 1
            yield from _named("thread", pid, tid, pipe_label(pipe))
            yield from _lane_events(launch, lane, pid, tid, places, is_awaited)


def _lane_events(
    launch: Launch, lane: Array, pid: int, tid: int, places: list[dict[str, str]], is_awaited: Array
) -> Iterator[Event]:
    trace, scale = launch.trace, 1000 / launch.chip.clock_mhz
    rows = iter(trace.rows[lane["row"][lane["row"] >= 0]][["name", "site", "cause", "nbytes", "start", "end"]].tolist())
    for start, end, state, row in lane.tolist():
        start, end = round(start * scale), round(end * scale)
        event = _slice(_NAMES.get(state, ""), _CATEGORIES[state], pid, tid, start, end)
        if row >= 0:
            name, site, cause, nbytes, taken_up, complete = next(rows)
            event["args"] = args = dict[str, Any](places[site] if site >= 0 else {})
            if state != State.STALL:
                event["name"] = trace.names[name]
                args.update(bytes=nbytes, start_cycle=round(taken_up, 1), end_cycle=round(complete, 1))
                if is_awaited[row]:
                    event.update(bind_id=hex(row + 1), flow_out=True)
                if cause >= 0:
                    if end > start:  # an arrow cannot point back in time, so it ends on a mark at the wait's end
                        yield event
                        event = _slice("flag arrives", "flag", pid, tid, end, end)
                    event.update(bind_id=hex(cause + 1), flow_in=True)
        yield event


def _slice(name: str, category: str, pid: int, tid: int, start: int, end: int) -> Event:
    """Times are given in whole nanoseconds, Perfetto's unit, so that its own rounding cannot overlap slices."""
    duration = (end - start) / 1000
    return {"ph": "X", "name": name, "cat": category, "pid": pid, "tid": tid, "ts": start / 1000, "dur": duration}


def _named(what: str, pid: int, tid: int, name: str) -> Iterator[Event]:
    yield {"ph": "M", "name": f"{what}_name", "pid": pid, "tid": tid, "args": {"name": name}}
    yield {"ph": "M", "name": f"{what}_sort_index", "pid": pid, "tid": tid, "args": {"sort_index": tid}}
