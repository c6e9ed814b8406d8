"""A ranking in words."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from npuemu.report.ties import percent
from npuemu.report.wording import counted
from npuemu.tune.ranking import Ranking, is_tie
from npuemu.tune.trial import Trial, spelled

if TYPE_CHECKING:
    from npuemu.report.terminal import Terminal

EXAMPLES = 2
"""Of each kind of rejection."""


def ranks(ranked: Sequence[Trial]) -> list[int]:
    """Tilings within the model's error of the fastest of their group share its rank."""
    places: list[int] = []
    for number, trial in enumerate(ranked, 1):
        places.append(places[-1] if places and is_tie(ranked[places[-1] - 1], trial) else number)
    return places


def fullest_memory(trial: Trial) -> tuple[str, float]:
    shares = ((name, used / capacity) for name, (used, capacity) in trial.memories.items())
    return max(shares, key=lambda entry: entry[1], default=("", 0.0))


def heading(ranking: Ranking) -> str:
    chip = next((trial.chip for trial in ranking.trials if trial.chip), "")
    shape = "" if ranking.shape is None else f" for {spelled(ranking.shape)}"
    return f"{counted(len(ranking.trials), 'tiling')}{shape}{' on ' + chip if chip else ''}"


def caveats(ranking: Ranking) -> list[str]:
    lines = list(ranking.notes)
    if ranking.standard is not None:
        is_default = ranking.default and ranking.default.tiling == ranking.standard
        other = "the default" if is_default else f"the first tiling that ran cleanly ({spelled(ranking.standard)})"
        lines.insert(
            0,
            f"there is no reference or check, so values were only compared with those of {other}; "
            "if that is wrong, the winner is too",
        )
    return lines


def print_ranking(terminal: "Terminal", ranking: Ranking, knobs: Sequence[str], top: int) -> None:
    terminal.print(heading(ranking), style="bold")
    if ranking.ranked:
        _print_table(terminal, ranking, knobs, top)
    by_status = defaultdict(list)
    for trial in ranking.rejected:
        by_status[trial.status].append(trial)
    for status, trials in sorted(by_status.items(), key=lambda entry: -len(entry[1])):
        terminal.print(f"rejected, {status}: {counted(len(trials), 'tiling')}")
        causes = {trial.reason.partition(":")[0]: trial for trial in reversed(trials)}
        for trial in [trial for trial in trials if any(trial is other for other in causes.values())][:EXAMPLES]:
            terminal.print(f"  {spelled(trial.tiling) or 'the default'}: {trial.reason}")
    for line in _conclusions(ranking):
        terminal.print(line)
    for line in caveats(ranking):
        terminal.print(f"warning: {line}", style="yellow")


def _print_table(terminal: "Terminal", ranking: Ranking, knobs: Sequence[str], top: int) -> None:
    ranked = ranking.ranked
    places = ranks(ranked)
    sharing = Counter(places)
    rows = [["rank", *knobs, "us", "over best", "memory", "values", ""]]
    for number, (trial, place) in enumerate(zip(ranked, places, strict=True)):
        if number < top or trial is ranking.default:
            memory, share = fullest_memory(trial)
            ratio = trial.duration_us / ranked[0].duration_us
            rows.append(
                [
                    f"{'=' * (sharing[place] > 1)}{place}",
                    *(spelled(trial.tiling.get(knob, "auto")) for knob in knobs),
                    f"{trial.duration_us:,.2f}",
                    (f"{ratio - 1:+.1%}" if ratio < 2 else f"{ratio:,.1f}x") if number else "",
                    f"{memory} {share:4.0%}" if memory else "",
                    "passed" if trial.verified else "not run",
                    "default" * (trial is ranking.default),
                ]
            )
    terminal.table(rows, right=range(len(knobs) + 4))
    if hidden := len(ranked) - len(rows) + 1:
        terminal.print(f"  and {hidden:,} more")


def _conclusions(ranking: Ranking) -> list[str]:
    best, default = ranking.best, ranking.default
    if best is None:
        return ["no winner: every tiling was rejected"]
    passed = {"reference": "matches the reference", "check": "passes the check", "agreement": "has no findings"}
    lines = [
        f"best: {json.dumps(best.tiling, ensure_ascii=False)}, {best.duration_us:,.2f} us; it {passed[ranking.judge]}"
    ]
    if default is None:
        lines.append("gain: unknown, since the knobs have no defaults and none was given")
    elif not default.ok:
        lines.append(f"gain: unknown, since the default was rejected ({default.status}): {default.reason}")
    elif default not in ranking.trials:
        lines.append(
            f"gain: {ranking.gain:.2f} times as fast as the default's {default.duration_us:,.2f} us, "
            "which is not ranked since it is not known to meet the constraints"
        )
    elif default is best and len(best.tiling) < max(len(trial.tiling) for trial in ranking.trials):
        lines.append("gain: none; the default is the fastest, and leaves the knobs marked auto to the function")
    elif default.duration_us == best.duration_us:
        lines.append("gain: none, the default is as fast as any")
    else:
        tie = ", which is a tie" * is_tie(best, default)
        lines.append(f"gain: {ranking.gain:.2f} times as fast as the default's {default.duration_us:,.2f} us{tie}")
    if ties := ranking.ties:
        unverified = sum(not trial.verified for trial in ties)
        lines.append(
            f"ties: {len(ties):,} more within {percent(best.margin)}, the model's error; a chip may prefer any"
            + f", but {unverified:,} did not run with values" * bool(unverified)
        )
    return lines
