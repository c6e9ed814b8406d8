"""Sums over an analysis, under the names by which both the report and the diff list them."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from npuemu.engine.launch import Launch
from npuemu.isa.hardware import CoreKind, Pipe
from npuemu.report.wording import pipe_label
from npuemu.trace.results import Cause, Wait


def pipe_name(launch: Launch, kind: CoreKind, pipe: Pipe) -> str:
    """With the kind of core, where both kinds have such a pipe and both ran."""
    is_shared = pipe in (Pipe.S, Pipe.MTE2, Pipe.MTE3) and len(launch.analysis.balance) > 1
    return pipe_label(pipe) + f" ({kind})" * is_shared


def path_cycles(launch: Launch) -> dict[str, float]:
    """The critical path by what it is spent on, largest first."""
    parts: defaultdict[str, float] = defaultdict(float)
    for share in launch.analysis.shares:
        name = pipe_name(launch, share.kind, share.pipe) if share.cause is Cause.WORK else share.cause.label
        parts[name] += share.cycles
    return {name: parts[name] for name in sorted(parts, key=parts.__getitem__, reverse=True) if parts[name]}


def core_counts(launch: Launch) -> dict[CoreKind, int]:
    return {balance.kind: len(balance.cycles) for balance in launch.analysis.balance}


def telling_waits(launch: Launch) -> list[Wait]:
    """Idle time, less that of unused pipes and of a scalar unit that is merely ahead of its pipes.

    A wait for another core idles a whole core, so it is listed only once, for the scalar unit.
    """
    return [
        wait
        for wait in launch.analysis.waits
        if wait.cause
        not in (Cause.UNUSED, *((Cause.FULL_QUEUE, Cause.FINISHED) if wait.pipe is Pipe.S else (Cause.CROSS_CORE,)))
    ]


def why_idle(wait: Wait) -> str:
    what = f"queue {wait.queue}" if wait.queue else wait.what.removeprefix("wait_flag ")
    why = f"{wait.cause.label}: {what}" if what else wait.cause.label
    is_indirect = wait.held is not wait.pipe and wait.cause in (Cause.FLAG, Cause.BARRIER)
    return f"scalar unit {why}" if is_indirect else why


class LineCost(NamedTuple):
    """Cycles of one line. `busy` and `waiting` are the mean over the cores that ran it."""

    file: str
    line: int
    source: str
    critical: float
    busy: float
    waiting: float
    busiest: Pipe | None


def line_costs(launch: Launch) -> list[LineCost]:
    """Those with most of the critical path come first."""
    trace = launch.trace
    texts = {site[:2]: site.text() for site in trace.sites}
    cores: defaultdict[object, set[str]] = defaultdict(set)
    rows, runs = trace.rows[trace.rows["site"] >= 0], len(trace.runs)
    for pair in np.unique(rows["site"].astype(np.int64) * runs + rows["run"]).tolist():
        cores[trace.sites[pair // runs][:2]].add(trace.runs[pair % runs].name)
    costs = []
    for line in launch.analysis.lines:
        place = line.file, line.line
        count, busiest = max(len(cores[place]), 1), max(line.busy, key=line.busy.__getitem__, default=None)
        figures = line.critical, sum(line.busy.values()) / count, line.waiting / count
        costs.append(LineCost(*place, texts.get(place, ""), *figures, busiest))
    return sorted(costs, key=lambda cost: (-cost.critical, -cost.busy))
