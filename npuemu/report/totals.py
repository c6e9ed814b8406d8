"""Sums over an analysis, under the names by which both the report and the diff list them."""

from collections import defaultdict

from npuemu.engine.launch import Launch
from npuemu.isa.hardware import CoreKind, Pipe
from npuemu.report.wording import pipe_label
from npuemu.trace.results import Cause, Line, Wait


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
    """All idle time but that of unused pipes, and of a scalar unit that is merely ahead of its pipes."""
    return [
        wait
        for wait in launch.analysis.waits
        if wait.cause is not Cause.UNUSED
        and not (wait.pipe is Pipe.S and wait.cause in (Cause.FULL_QUEUE, Cause.FINISHED))
    ]


def line_texts(launch: Launch) -> dict[tuple[str, int], str]:
    return {(site.file, site.line): site.text() for site in launch.trace.sites}


def line_cost(line: Line, cores: int) -> float:
    """Cycles of work that a line gives the pipes of the mean core."""
    return sum(line.busy.values()) / cores
