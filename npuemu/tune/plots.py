"""Pictures of a ranking."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogLocator, NullLocator

from npuemu.files import atomic_write
from npuemu.report.ties import percent
from npuemu.tune.ranking import Ranking
from npuemu.tune.table import fullest_memory, heading
from npuemu.tune.trial import Trial, identity, spelled

MAX_MAPS = 6
MAX_CELLS = 24
"""Along a side. More values than this share cells."""
_STYLE = {"font.size": 8.5, "text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
_BEST = "#D55E00"


@contextmanager
def _figure(path: Path, title: str, width: float, height: float) -> Iterator[Figure]:
    with matplotlib.style.context(["default", _STYLE]):
        figure = Figure(figsize=(width, height), dpi=120, layout="constrained")
        figure.suptitle(title, fontsize=10)
        yield figure
        with atomic_write(path) as stream:
            figure.savefig(stream, format="png")


def save_heat_maps(ranking: Ranking, knobs: Sequence[str], path: Path) -> None:
    """A map for each pair of the knobs that matter most. A cell has the best time over the other knobs."""
    trials = [trial for trial in ranking.trials if all(knob in trial.tiling for knob in knobs)]
    varied = [knob for knob in knobs if len({identity(trial.tiling[knob]) for trial in trials}) > 1] or knobs[:1]
    chosen = sorted(varied, key=lambda knob: -_effect(trials, knob))[:4]
    pairs = list(combinations(chosen, 2))[:MAX_MAPS] or [(chosen[0], "")]
    times = [trial.duration_us for trial in ranking.ranked]
    low, high = times[0], min(max(times[-1], 1.2 * times[0]), 4 * times[0])
    norm = LogNorm(low, high)
    columns = min(len(pairs), 3)
    rows = -(-len(pairs) // columns)
    title = (
        f"{heading(ranking)}; only the leaders ran with values\n"
        "best time in us; the fastest that passed is framed; x: all rejected; blank: none tried"
    )
    best = next((trial for trial in ranking.ranked if trial.verified and len(trial.tiling) == len(knobs)), None)
    with _figure(path, title, max(7.5, 5 * columns), 4.2 * rows if pairs[0][1] else 2.4) as figure:
        grid = figure.subplots(rows, columns, squeeze=False)
        for axes, pair in zip(grid.flat, pairs, strict=True):
            image = _heat_map(axes, trials, pair, best, norm, 50 / columns**0.35)
        scale = figure.colorbar(image, ax=grid, label="us", extend="max" if times[-1] > high * 1.001 else "neither")
        scale.set_ticks(list(ticks := np.geomspace(low, high, 5)), labels=[_short(tick) for tick in ticks])
        scale.ax.yaxis.set_minor_locator(NullLocator())


def _effect(trials: Sequence[Trial], knob: str) -> float:
    best: dict[str, float] = defaultdict(lambda: math.inf)
    for trial in trials:
        if trial.ok:
            key = identity(trial.tiling[knob])
            best[key] = min(best[key], trial.duration_us)
    return max(best.values()) / min(best.values()) if best else 1


def _cells(trials: Sequence[Trial], knob: str) -> tuple[dict[str, int], list[str]]:
    """The cell of each value, and the label of each cell."""
    values: list[Any] = list({identity(t.tiling.get(knob)): t.tiling.get(knob) for t in trials}.values()) or [None]
    if all(isinstance(value, int | float) for value in values):
        values.sort()
    step = -(-len(values) // MAX_CELLS)
    groups = [values[start : start + step] for start in range(0, len(values), step)]
    labels = ["..".join(dict.fromkeys(spelled(value)[:20] for value in (group[0], group[-1]))) for group in groups]
    return {identity(value): number // step for number, value in enumerate(values)}, labels if knob else [""]


def _heat_map(
    axes: Axes, trials: Sequence[Trial], pair: Sequence[str], best: Trial | None, norm: LogNorm, letters: float
) -> Any:
    sides = sorted(((knob, *_cells(trials, knob)) for knob in pair), key=lambda side: -len(side[2]))
    (across, x_of, x_labels), (up, y_of, y_labels) = sides
    times = np.full((len(y_labels), len(x_labels)), np.nan)
    for trial in trials:
        x, y = x_of[identity(trial.tiling.get(across))], y_of[identity(trial.tiling.get(up))]
        times[y, x] = np.fmin(times[y, x], trial.duration_us if trial.ok else np.inf)
        if trial is best:
            axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, color=_BEST, linewidth=2.5, clip_on=False))
    image = axes.imshow(np.ma.masked_invalid(times), "viridis_r", norm, origin="lower", aspect="auto")
    for (y, x), time in np.ndenumerate(times):
        if np.isinf(time):
            axes.plot(x, y, "x", color="#888888", ms=5)
        elif time > 0 and len(x_labels) <= 14:
            colour = "white" if norm(time) > 0.45 else "black"
            axes.text(x, y, _short(time), ha="center", va="center", color=colour, fontsize=7)
    is_crowded = sum(map(len, x_labels)) > letters
    axes.set_xticks(range(len(x_labels)), x_labels, rotation=90 * is_crowded)
    axes.set_yticks(range(len(y_labels)), y_labels)
    axes.set(xlabel=across, ylabel=up)
    return image


def _short(time: float) -> str:
    return f"{time:,.0f}" if time >= 100 else f"{time:.3g}"


def save_buffers(ranking: Ranking, _: Sequence[str], path: Path) -> None:
    """Time against the use of the fullest memory, with the tilings that no smaller one beats."""
    best, default = ranking.best, ranking.default
    assert best

    def points(trials: Sequence[Trial]) -> tuple[list[float], list[float]]:
        return [100 * fullest_memory(trial)[1] for trial in trials], [trial.duration_us for trial in trials]

    frontier: list[Trial] = []
    for trial in sorted(ranking.ranked, key=lambda trial: fullest_memory(trial)[1]):
        if not frontier or trial.duration_us < frontier[-1].duration_us:
            frontier.append(trial)
    memories = sorted({fullest_memory(trial)[0] for trial in ranking.ranked} - {""})
    with _figure(path, heading(ranking), 7.5, 4.8) as figure:
        axes = figure.subplots()
        tie = f"within {percent(best.margin)} of the best"
        axes.axhspan(best.duration_us, best.duration_us * (1 + best.margin), color="#E4E4E4", label=tie)
        axes.plot(*points(ranking.ranked), "o", color="#0072B2", alpha=0.55, ms=4.5, mew=0, label="a tiling")
        axes.step(*points(frontier), where="post", color="#0072B2", lw=1, label="the fastest within this much memory")
        if default and default.ok:
            axes.plot(*points([default]), "s", color="black", mfc="none", ms=9, label="the default")
        axes.plot(*points([best]), "*", color=_BEST, ms=13, label=f"the best: {spelled(best.tiling)[:80] or 'default'}")
        name = memories[0] if len(memories) == 1 else f"the fullest of {', '.join(memories) or 'the memories'}"
        axes.set(xlabel=f"buffers, % of {name}", ylabel="us", xlim=(-2, 102))
        if (spread := ranking.ranked[-1].duration_us / best.duration_us) > 4:
            axes.set_yscale("log")
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5) if spread < 30 else (1, 3)))
            axes.yaxis.set_major_formatter("{x:,.10g}")
            axes.yaxis.set_minor_formatter("")
        figure.legend(loc="outside lower center", ncols=2, frameon=False)
