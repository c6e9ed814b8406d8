"""Checks of an analysis against the engine's own totals and the raw rows of the trace."""

from collections import defaultdict
from itertools import pairwise

import numpy as np

from npuemu.isa.hardware import PIPES, Pipe
from npuemu.isa.instruction import Kind
from npuemu.trace.results import Cause


def close(a, b):
    return abs(a - b) < 1e-4


def scalar_stalls(rows):
    stalls = defaultdict(list)
    for run, pipe, kind, *_, stalled, issued, start, end in rows:
        if stalled:
            stalls[run].append((issued - stalled, issued))
        if pipe == Pipe.S and kind != Kind.WORK:
            stalls[run].append((start, end))
    return {run: np.array(spans) for run, spans in stalls.items()}


def overlaps(spans, start, end):
    return spans is not None and (np.minimum(spans[:, 1], end) - np.maximum(spans[:, 0], start) > 1e-4).any()


def check_idle(launch, returned=None):
    trace, analysis, rows = launch.trace, launch.analysis, launch.trace.rows.tolist()
    stalls, work, idle = scalar_stalls(rows), defaultdict(list), defaultdict(list)
    for run, pipe, kind, *_, start, end in rows:
        if kind == Kind.WORK:
            work[run, pipe].append((start, end))
    work = {lane: np.array(spans) for lane, spans in work.items()}
    for run, pipe, *stretch in analysis.idle.tolist():
        idle[run, pipe].append(stretch)
    assert set(idle) <= {(number, pipe) for number, run in enumerate(trace.runs) for pipe in PIPES[run.kind]}
    for number, run in enumerate(trace.runs):
        for pipe in PIPES[run.kind]:
            stretches, own = idle[number, pipe], work.get((number, pipe))
            assert close(analysis.busy[number, pipe], run.busy[pipe])
            assert close(run.busy[pipe] + sum(end - start for *_, start, end in stretches), run.end - run.start)
            edges = [run.start, *(time for stretch in stretches for time in stretch[2:]), run.end]
            assert all(a <= b + 1e-6 for a, b in pairwise(edges))
            for cause, row, start, end in stretches:
                assert not overlaps(own, start, end)
                _, on, kind, *_, stalled, issued, began, ended = rows[row] if row >= 0 else [None] * 7
                if cause in (Cause.FLAG, Cause.CROSS_CORE, Cause.BARRIER):
                    assert kind == (Kind.BARRIER if cause == Cause.BARRIER else Kind.WAIT)
                    assert on in (pipe, Pipe.S)
                    assert began <= start < end <= ended
                elif cause == Cause.FULL_QUEUE:
                    assert issued - stalled <= start < end <= issued
                elif cause == Cause.SCALAR:
                    assert on == pipe != Pipe.S
                    assert end <= issued
                    assert not overlaps(stalls.get(number), start, end)
                else:
                    assert end == run.end
                    assert (cause == Cause.STOPPED) == launch.stopped
                    assert cause != Cause.UNUSED or (own is None and start == run.start)
                    if returned and pipe == Pipe.S:
                        assert close(start, returned[id(run)])
    assert close(
        sum(wait.cycles for wait in analysis.waits) / 1e3, (analysis.idle["end"] - analysis.idle["start"]).sum() / 1e3
    )


def check_path(launch):
    trace, chip, path, rows = launch.trace, launch.chip, launch.analysis.path, launch.trace.rows
    assert path["start"][0] == 0
    assert (path["start"][1:] == path["end"][:-1]).all()
    assert (path["end"] >= path["start"]).all()
    assert np.ceil(path["end"][-1]) == launch.cycles
    assert close(sum(share.cycles for share in launch.analysis.shares), path["end"][-1])
    stalls = scalar_stalls(rows.tolist())
    for at, (run, _, cause, row, start, end) in enumerate(path.tolist()):
        assert (cause == Cause.LAUNCH) == (at == 0)
        if cause == Cause.LAUNCH:
            assert close(end, chip.cycles(chip.launch_ns + trace.runs[run].block * chip.dispatch_ns))
        elif cause == Cause.WORK:
            assert rows["kind"][row] == Kind.WORK
            assert rows["start"][row] <= start < end <= rows["end"][row]
        elif cause == Cause.SCALAR:
            assert not overlaps(stalls.get(run), start, end)
        else:
            takes = {Cause.FLAG: chip.flag_cycles, Cause.CROSS_CORE: chip.cross_core_cycles}
            assert close(end - start, takes.get(cause, 0))
    return set(path["cause"].tolist())
