"""Flags and barriers that order nothing: left out, the launch is faster and the checks find nothing new."""

import re
from collections.abc import Iterator

import numpy as np

from npuemu.advice.evidence import MEASURED, Evidence
from npuemu.advice.matching import Group, is_explicit, matched_groups, without_id
from npuemu.advice.record import Advice
from npuemu.advice.trials import Change, Trials
from npuemu.trace.analysis import analyse, lengths
from npuemu.trace.record import Trace
from npuemu.trace.results import Analysis, Cause

_OWN_NAME = re.compile(r"(set|wait)_flag \w+ id \d+|pipe_barrier \w+")


def needless_sync(evidence: Evidence, trials: Trials) -> Iterator[Advice]:
    """Each trial leaves out one more group, so those that are advised have been shown to be safe together."""
    candidates = _candidates(evidence.trace, evidence.analysis)
    omitted = best = frozenset[tuple[int, str]]()
    refused: set[tuple[int, str]] = set()
    fewest = trials.cycles
    while candidates and trials.left > 0 and trials.are_possible:
        group = candidates.pop(0)
        outcome = trials.run(Change(omitted | group.members))
        if outcome is None or outcome.cycles > fewest + MEASURED * evidence.cycles:
            refused |= group.members
            continue
        omitted |= group.members
        if outcome.cycles < fewest:
            best, fewest = omitted, outcome.cycles
        after = _candidates(outcome.trace, analyse(outcome.trace, evidence.chip))
        candidates = [group for group in after if not group.members & refused]

    if (saving := trials.cycles - fewest) >= MEASURED * evidence.cycles:
        calls = sorted({(site, without_id(name)) for site, name in best}, key=lambda c: evidence.trace.sites[c[0]][:2])
        these, them = ("these calls order", "them") if calls[1:] else ("this barrier orders", "it")
        yield Advice(
            "needless-sync",
            f"{these} nothing that is not ordered anyway: without {them} the launch is {evidence.saved(saving)} "
            "shorter, and has no race, hang or other new finding",
            f"remove {them}, unless other shapes or tilings need {them}",
            tuple(evidence.location(site, name) for site, name in calls),
            saving,
        )
    if candidates and trials.are_possible:
        yield Advice(
            "skipped",
            f"the costliest flags and barriers were tried for removal, and {len(candidates)} more "
            f"{'groups were' if candidates[1:] else 'group was'} not",
        )


def _candidates(trace: Trace, analysis: Analysis) -> list[Group]:
    """The kernel's own flags and barriers that hold up the critical path, the longest first."""
    path, rows = analysis.path, trace.rows
    cost = np.zeros(len(rows))
    issuing = path[(path["cause"] == Cause.SCALAR) & (path["row"] >= 0)]
    cost[issuing["row"]] = lengths(issuing)
    held = path["row"][np.isin(path["cause"], (Cause.FLAG, Cause.BARRIER))]
    cost[held] += rows["end"][held] - rows["start"][held]
    costs = [(float(cost[group.rows].sum()), group) for group in matched_groups(trace) if _is_own(trace, group)]
    return [group for cycles, group in sorted(costs, key=lambda pair: -pair[0]) if cycles >= MEASURED * analysis.cycles]


def _is_own(trace: Trace, group: Group) -> bool:
    """Those of queues, library calls and the compiler have no line that the user could delete."""
    return all(_OWN_NAME.fullmatch(name) and is_explicit(trace, site) for site, name in group.members)
