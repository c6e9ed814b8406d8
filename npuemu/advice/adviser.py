"""All the advice on one launch, in the order in which to read it."""

from collections.abc import Callable, Sequence

from npuemu.advice.banks import bank_conflicts
from npuemu.advice.bound import bound
from npuemu.advice.buffering import single_buffers
from npuemu.advice.bursts import poor_bursts
from npuemu.advice.cores import idle_cores
from npuemu.advice.evidence import Evidence
from npuemu.advice.record import Advice
from npuemu.advice.synchronisation import needless_sync
from npuemu.advice.trials import Rehearse, Trials
from npuemu.checks.findings import Finding
from npuemu.chips import Chip
from npuemu.trace.record import Trace
from npuemu.trace.results import Analysis

_KEPT_TRIALS = 4
"""Trials that flags and barriers leave for buffers, bursts and banks, unless that is more than half."""


def advise(
    trace: Trace,
    chip: Chip,
    analysis: Callable[[], Analysis],
    errors: Sequence[Finding],
    stopped: bool,
    rehearse: Rehearse | str = "",
) -> list[Advice]:
    """`rehearse` simulates the launch again; or it is the reason why that was asked for in vain; or empty."""
    if stopped:
        return [Advice("skipped", "there is no advice on a launch that stopped early", "mend its error first")]
    if trace.dropped:
        return [Advice("skipped", "advice needs every instruction, and only totals were kept", 'use trace="full"')]
    if not analysis().cycles:
        return [Advice("bound", "the launch takes no time")]
    evidence = Evidence(trace, chip, analysis())
    if errors:
        return [bound(evidence), Advice("skipped", "mending the errors will change the time, so there is no advice")]

    trials = Trials(rehearse, trace)
    kept = min(_KEPT_TRIALS, (trials.left + 1) // 2)
    trials.left -= kept
    needless = list(needless_sync(evidence, trials)) if rehearse and not trials.obstacle else []
    trials.left += kept
    removable = {(at.file, at.line) for advice in needless for at in advice.locations}
    advice = [
        bound(evidence),
        *needless,
        *idle_cores(evidence),
        *single_buffers(evidence, trials, removable),
        *poor_bursts(evidence, trials),
        *bank_conflicts(evidence, trials),
    ]
    if trials.obstacle:
        untried = "flags and barriers were not tried for removal, since the launch was not simulated again"
        advice.append(Advice("skipped", f"{untried}: {trials.obstacle}"))
    return sorted(advice, key=lambda one: one.kind == "skipped")
