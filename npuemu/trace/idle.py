"""A cause for every cycle in which a pipe executes nothing.

An idle pipe is at a wait, has had its last instruction, or has not been given its next. In the last case the cause
is whatever the scalar unit was doing in the meantime.
"""

import numpy as np

from npuemu.isa.hardware import PIPES, CoreKind, Pipe
from npuemu.isa.instruction import Kind
from npuemu.isa.memory import Array
from npuemu.trace.links import SLACK, Links, at, moments
from npuemu.trace.record import Trace
from npuemu.trace.results import STRETCH, Cause, Wait


def busy_cycles(links: Links) -> Array:
    """For each row, the cycles that it adds to its pipe's busy time. A fixpipe is busy while it trails the cube."""
    counts = links.is_work | (links.is_wait & links.is_unit_flag & (links.pipe == Pipe.FIX))
    return np.where(counts, np.maximum(links.end - np.maximum(links.start, links.covered), 0.0), 0.0)


def idle_stretches(trace: Trace, links: Links, stopped: bool) -> Array:
    stalls = _scalar_stalls(trace, links, stopped)
    on_pipe = ~links.is_scalar & (links.is_work | links.is_wait)
    begins = np.maximum(links.start, links.covered)
    waits = np.flatnonzero(on_pipe & links.is_wait & (links.end > begins) & (busy_cycles(links) == 0))
    late = np.flatnonzero(on_pipe & (links.start > links.covered))
    gaps = _stretches(links.run[late], links.pipe[late], Cause.SCALAR, late, links.covered[late], links.start[late])
    idle = np.concatenate(
        [
            stalls,
            _stretches(links.run[waits], links.pipe[waits], Cause.FLAG, waits, begins[waits], links.end[waits]),
            _split(gaps, stalls),
            _tails(trace, links, on_pipe, stopped),
        ]
    )
    return idle[np.lexsort((idle["start"], idle["run"] * len(Pipe) + idle["pipe"]))]


def _scalar_stalls(trace: Trace, links: Links, stopped: bool) -> Array:
    """Its wait for the pipes after the body has returned has no row, and is what its other waits leave over."""
    full = np.flatnonzero(links.stalled > 0)
    held = np.flatnonzero(links.is_scalar & ~links.is_work & (links.end > links.start))
    waiting = np.where(links.crosses[held], Cause.CROSS_CORE, Cause.FLAG)
    causes = np.where(links.kind[held] == Kind.BARRIER, Cause.BARRIER, waiting)
    issued = links.issued[full]
    stalls = np.concatenate(
        [
            _stretches(links.run[full], Pipe.S, Cause.FULL_QUEUE, full, issued - links.stalled[full], issued),
            _stretches(links.run[held], Pipe.S, causes, held, links.start[held], links.end[held]),
        ]
    )
    waited = np.bincount(stalls["run"], stalls["end"] - stalls["start"], len(trace.runs))
    returned = links.run_start + waited + np.array([run.busy.get(Pipe.S, 0.0) for run in trace.runs])
    returned = np.maximum(returned, at(links.released, links.last_issued, links.run_start))
    runs = np.flatnonzero(links.run_end - returned > SLACK)
    cause = Cause.STOPPED if stopped else Cause.FINISHED
    stalls = np.concatenate([stalls, _stretches(runs, Pipe.S, cause, -1, returned[runs], links.run_end[runs])])
    return stalls[np.lexsort((stalls["start"], stalls["run"]))]


def _split(gaps: Array, stalls: Array) -> Array:
    """Cut gaps at the edges of the scalar unit's stalls, and give the parts within a stall its cause and row."""
    edges = moments(stalls["run"].repeat(2), np.column_stack([stalls["start"], stalls["end"]]).ravel())
    first = np.searchsorted(edges, moments(gaps["run"], gaps["start"]), "right")
    counts = np.searchsorted(edges, moments(gaps["run"], gaps["end"]), "left") - first + 1
    parts = gaps.repeat(counts)
    nth = np.arange(len(parts)) - (counts.cumsum() - counts).repeat(counts)
    passed = first.repeat(counts) + nth  # edges before the part, so odd within a stall
    inner = np.flatnonzero(nth > 0)
    parts["start"][inner] = parts["end"][inner - 1] = edges.imag[passed[inner] - 1]
    within = np.flatnonzero(passed % 2)
    for column in ("cause", "row"):
        parts[column][within] = stalls[column][passed[within] // 2]
    return parts[parts["end"] > parts["start"]]


def _tails(trace: Trace, links: Links, on_pipe: Array, stopped: bool) -> Array:
    """From each pipe's last work or wait to the end of its run."""
    has = np.array([[pipe in PIPES[run.kind][1:] for pipe in Pipe] for run in trace.runs], bool)
    lanes = np.flatnonzero(has)
    last = np.full(has.size, -1.0)
    np.maximum.at(last, links.lane[on_pipe], links.end[on_pipe])
    runs, pipes = np.divmod(lanes, len(Pipe))
    causes = Cause.STOPPED if stopped else np.where(last[lanes] < 0, Cause.UNUSED, Cause.FINISHED)
    tails = _stretches(runs, pipes, causes, -1, np.maximum(last[lanes], links.run_start[runs]), links.run_end[runs])
    return tails[tails["end"] > tails["start"]]


def _stretches(runs: Array, *columns: Array | float) -> Array:
    stretches = np.empty(len(runs), STRETCH)
    for name, column in zip(STRETCH.names or (), (runs, *columns), strict=True):
        stretches[name] = column
    return stretches


def summed_waits(trace: Trace, links: Links, idle: Array) -> list[Wait]:
    """Idle time by pipe, cause and call."""
    rows, causes = np.where(idle["cause"] == Cause.SCALAR, -1, idle["row"]), idle["cause"]
    is_full = causes == Cause.FULL_QUEUE
    blockers = np.select(
        [is_full, causes == Cause.BARRIER],
        [at(links.made_room, rows, -1), at(links.slowest, rows, -1)],
        at(links.cause, rows, -1),
    )
    blockers = np.where(is_full & at(links.is_wait, blockers, False), at(links.cause, blockers, -1), blockers)
    awaited = at(links.site, links.guarded(blockers), -1)
    is_cube = np.array([run.kind is CoreKind.CUBE for run in trace.runs], bool)[idle["run"]]
    columns = [is_cube, idle["pipe"], causes, at(links.name, rows, -1), at(links.site, rows, -1), awaited]
    examples, groups = grouped(columns)
    cycles = np.bincount(groups, idle["end"] - idle["start"], len(examples))
    queues: dict[int, list[str]] = {}
    for name, sites in trace.queues.items():
        for site in sites:
            queues.setdefault(site, []).append(name)

    waits = []
    for example, total in zip(examples.tolist(), cycles.tolist(), strict=True):
        cause, pipe, row = Cause(causes[example]), Pipe(idle["pipe"][example]), rows[example]
        held, what, queue, site = Pipe.S if cause is Cause.SCALAR else pipe, "", "", -1
        if row >= 0:
            held, what, site = Pipe(links.pipe[row]), trace.names[links.name[row]], int(links.site[row])
            if cause is Cause.FULL_QUEUE:
                held, what = Pipe.S, held.name
            elif cause is Cause.FLAG:
                queue = " or ".join(queues.get(site, ()))
        kind = trace.runs[idle["run"][example]].kind
        waits.append(Wait(kind, pipe, cause, total, held, what, queue, site, int(awaited[example])))
    return sorted(waits, key=lambda wait: -wait.cycles)


def grouped(columns: list[Array]) -> tuple[Array, Array]:
    """For columns of integers from -1 up: one place for each distinct row of values, and each place's group."""
    key = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        span = int(column.max(initial=0)) + 2
        if int(key.max(initial=0)) * span >= 2**62:
            key = np.unique(key, return_inverse=True)[1]
        key = key * span + column + 1
    _, examples, groups = np.unique(key, return_index=True, return_inverse=True)
    return examples, groups
