"""Where the cycles of a launch went, worked out from its trace."""

import numpy as np

from npuemu.chips import Chip
from npuemu.errors import UsageError
from npuemu.isa.hardware import CoreKind, Pipe
from npuemu.isa.memory import Array
from npuemu.trace.critical import critical_path
from npuemu.trace.idle import busy_cycles, grouped, idle_stretches, summed_waits
from npuemu.trace.links import Links, at
from npuemu.trace.record import Trace
from npuemu.trace.results import Analysis, Cause, Conflict, Line, Share
from npuemu.trace.roofline import balance, roofs, traffic


def analyse(trace: Trace, chip: Chip, stopped: bool = False) -> Analysis:
    if trace.dropped:
        raise UsageError('the analysis needs every instruction, and this launch kept only totals; use trace="full"')
    links = Links(trace, chip)
    cycles = float(links.run_end.max(initial=0.0))
    idle, executing = idle_stretches(trace, links, stopped), busy_cycles(links)
    path = critical_path(trace, chip, links, idle)
    busy = _sums(links.lane, executing, len(trace.runs) * len(Pipe)).reshape(-1, len(Pipe))
    stalls = idle[idle["pipe"] == Pipe.S]
    busy[:, Pipe.S] = links.run_end - links.run_start - _sums(stalls["run"], lengths(stalls), len(trace.runs))
    moved = traffic(trace, chip, cycles)
    return Analysis(
        cycles,
        path,
        _shares(trace, path),
        busy,
        idle,
        summed_waits(trace, links, idle),
        _lines(trace, links, executing, idle, path),
        _conflicts(trace, links, path),
        moved,
        balance(trace, chip),
        roofs(trace, chip, moved),
    )


def lengths(stretches: Array) -> Array:
    cycles: Array = stretches["end"] - stretches["start"]
    return cycles


def critical_work(trace: Trace, path: Array) -> Array:
    """For each row, the cycles of the critical path in which it executes."""
    work = path[path["cause"] == Cause.WORK]
    return _sums(work["row"], lengths(work), len(trace.rows))


def _sums(groups: Array, values: Array, size: int) -> Array:
    return np.bincount(groups, values, size).astype(float)


def _shares(trace: Trace, path: Array) -> list[Share]:
    is_cube = np.array([run.kind is CoreKind.CUBE for run in trace.runs], bool)
    examples, groups = grouped([path["cause"], is_cube[path["run"]], path["pipe"]])
    shares = [
        Share(Cause(step["cause"]), trace.runs[step["run"]].kind, Pipe(step["pipe"]), float(cycles))
        for step, cycles in zip(path[examples], _sums(groups, lengths(path), len(examples)), strict=True)
        if cycles
    ]
    return sorted(shares, key=lambda share: -share.cycles)


def _lines(trace: Trace, links: Links, executing: Array, idle: Array, path: Array) -> list[Line]:
    numbers: dict[tuple[str, int], int] = {}
    of_site = [numbers.setdefault((site.file, site.line), len(numbers)) for site in trace.sites]
    size = len(numbers) + 1  # the last takes the rows that have no site
    line = at(np.array(of_site, int), links.site, size - 1)
    busy = _sums(line * len(Pipe) + links.pipe, executing, size * len(Pipe)).reshape(-1, len(Pipe))
    since = at(links.released, links.issued_before, links.run_start[links.run])
    busy[:, Pipe.S] += _sums(line, links.issued - links.stalled - since, size)

    idle, path = idle[(idle["row"] >= 0) & (idle["cause"] != Cause.SCALAR)], path[path["row"] >= 0]
    own = idle[idle["pipe"] == np.where(idle["cause"] == Cause.FULL_QUEUE, Pipe.S, links.pipe[idle["row"]])]
    waiting, critical = (_sums(line[part["row"]], lengths(part), size).tolist() for part in (own, path))
    details = trace.details
    conflict, moved = (_sums(line[details["row"]], details[name], size).tolist() for name in ("conflict", "gm_bytes"))
    counts = np.bincount(line, minlength=size).tolist()
    lines = [
        Line(*place, counts[n], _by_pipe(busy[n]), waiting[n], critical[n], conflict[n], moved[n])
        for place, n in numbers.items()
        if counts[n]
    ]
    return sorted(lines, key=lambda line: (-line.critical, -sum(line.busy.values())))


def _by_pipe(cycles: Array) -> dict[Pipe, float]:
    return {pipe: float(cycles[pipe]) for pipe in Pipe if cycles[pipe]}


def _conflicts(trace: Trace, links: Links, path: Array) -> list[Conflict]:
    hindered = trace.details[trace.details["conflict"] > 0]
    rows, added = hindered["row"], hindered["conflict"]
    sites, groups, counts = np.unique(links.site[rows], return_inverse=True, return_counts=True)
    cycles = _sums(groups, added, len(sites))
    critical = _sums(groups, np.minimum(added, critical_work(trace, path)[rows]), len(sites))
    conflicts = [
        Conflict(site, int(counts[n]), float(cycles[n]), float(critical[n]), tuple(trace.conflicts.get(site, ())))
        for n, site in enumerate(sites.tolist())
    ]
    return sorted(conflicts, key=lambda conflict: -conflict.cycles)
