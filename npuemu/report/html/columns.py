"""What the timeline's script is given: a few tables of names, and long columns of numbers, compressed."""

import base64
import zlib
from typing import Any

import numpy as np

from npuemu.engine.launch import Launch
from npuemu.isa.hardware import PIPES, Pipe
from npuemu.isa.instruction import Kind
from npuemu.isa.memory import Array
from npuemu.report.hangs import ROOM, endless_waits
from npuemu.report.html.listing import Listing
from npuemu.report.lanes import CoreLanes, State, core_lanes
from npuemu.report.palette import COLOURS, IDLE_COLOURS
from npuemu.report.wording import pipe_label
from npuemu.trace.analysis import critical_work
from npuemu.trace.results import STRETCH, Cause

TICKS = 16
"""Times are rounded to this many parts of a cycle."""
MARKS, PATH = len(Cause), len(Cause) + 1
"""A lane has a series of stretches for each Cause, one of its flags and barriers, and one of the critical path."""


def timeline_data(launch: Launch, listing: Listing) -> dict[str, Any]:
    """The `Data` of data.js. Cores are in order of their first block, so that those that work together are near."""
    trace, rows, path = launch.trace, launch.trace.rows, launch.analysis.path
    cores = sorted(core_lanes(trace), key=lambda core: core.runs[0].block)
    places = {(core.kind, core.core): place for place, core in enumerate(cores)}
    core_of_run = np.array([places[run.kind, run.core] for run in trace.runs], int)
    stretches = _stretches(launch, cores, core_of_run)
    keys = (stretches["run"].astype(int) * len(Pipe) + stretches["pipe"]) * (PATH + 1) + stretches["cause"]
    stretches = stretches[np.lexsort((stretches["start"], keys))]
    series, counts = np.unique(keys, return_counts=True)
    lanes, kinds = np.divmod(series, PATH + 1)
    issued_to = np.unique(core_of_run[rows["run"]] * len(Pipe) + rows["pipe"]).tolist()
    used = {(cores[lane // len(Pipe)].kind, lane % len(Pipe)) for lane in issued_to}
    hung, named = endless_waits(launch), {core.name: place for place, core in enumerate(cores)}
    used |= {(cores[named[wait.core]].kind, wait.pipe) for wait in hung}
    conflict = np.bincount(trace.details["row"], trace.details["conflict"], len(rows))
    return {
        "cycles": launch.analysis.cycles * (ROOM if hung else 1),
        "hangs": [
            {"core": named[wait.core], "pipe": wait.pipe, "since": cores[named[wait.core]].end, "label": wait.label}
            for wait in hung
        ],
        "mhz": launch.chip.clock_mhz,
        "names": trace.names,
        "sites": [listing.anchor(site.file, site.line) for site in trace.sites],
        "pipes": [{"label": pipe_label(pipe), "colour": COLOURS[pipe]} for pipe in Pipe],
        "causes": [{"label": cause.label, "colour": IDLE_COLOURS.get(cause, "")} for cause in Cause],
        "cores": [
            {
                "name": core.name,
                "kind": core.kind,
                "pipes": [pipe for pipe in PIPES[core.kind] if pipe is Pipe.S or (core.kind, pipe) in used],
                "starts": [run.start for run in core.runs],
            }
            for core in cores
        ],
        "runs": {"core": _packed(core_of_run), "block": _packed(np.array([run.block for run in trace.runs]))},
        "rows": {name: _packed(rows[name]) for name in ("run", "pipe", "kind", "name", "site", "cause", "nbytes")}
        | {name: _packed(rows[name], TICKS) for name in ("issued", "start", "end")}
        | {"conflict": _packed(conflict, TICKS), "critical": _packed(critical_work(trace, path), TICKS)},
        "series": np.column_stack([*np.divmod(lanes, len(Pipe)), kinds, counts]).tolist(),
        "stretches": {"row": _packed(stretches["row"])} | _times(stretches),
        "path": {"core": _packed(core_of_run[path["run"]]), "pipe": _packed(path["pipe"])} | _times(path),
    }


def _stretches(launch: Launch, cores: list[CoreLanes], core_of_run: Array) -> Array:
    """All that is drawn on any lane. Here `run` is the place of the core, and `cause` the number of the series."""
    rows, analysis = launch.trace.rows, launch.analysis
    path = analysis.path[(analysis.path["cause"] != Cause.LAUNCH) & (analysis.path["end"] > analysis.path["start"])]
    path["cause"] = PATH
    marked = np.flatnonzero(rows["kind"] != Kind.WORK)
    marks = _made(rows["run"][marked], rows["pipe"][marked], MARKS, marked, rows["end"][marked], rows["end"][marked])
    parts = [np.concatenate([analysis.idle, path, marks])]
    parts[0]["run"] = core_of_run[parts[0]["run"]]

    is_unit_flag = np.array([name.endswith("(unit flag)") for name in launch.trace.names], bool)
    for place, core in enumerate(cores):
        for pipe, lane in core.lanes.items():
            is_busy = lane["state"] == State.WORK
            if pipe is Pipe.FIX:  # busy while it trails the cube, as in the analysis
                trails = is_unit_flag[rows["name"][lane["row"]]] & (lane["end"] > lane["start"])
                is_busy |= trails & (lane["state"] == State.WAIT)
            work = lane[is_busy]
            parts.append(_made(place, pipe, Cause.WORK, work["row"], work["start"], work["end"]))
    return np.concatenate(parts)


def _made(*columns: Array | int) -> Array:
    stretches = np.empty(np.shape(columns[-1]), STRETCH)
    for name, column in zip(STRETCH.names or (), columns, strict=True):
        stretches[name] = column
    return stretches


def _times(stretches: Array) -> dict[str, dict[str, Any]]:
    return {name: _packed(stretches[name], TICKS) for name in ("start", "end")}


def _packed(column: Array, parts: int = 1) -> dict[str, Any]:
    """The steps between values, with the sign in the lowest bit, as one plane of bytes after another, deflated."""
    steps = np.diff(np.rint(column.astype(float) * parts).astype(np.int64), prepend=0)
    folded = (2 * np.abs(steps) + (steps < 0)).astype("<u8")
    planes = (int(folded.max(initial=0)).bit_length() + 7) // 8
    data = folded.view(np.uint8).reshape(-1, 8)[:, :planes].T.tobytes()
    return {"length": len(column), "parts": parts, "data": base64.b64encode(zlib.compress(data)).decode()}
