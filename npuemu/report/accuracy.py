"""Predicted against measured times, as a picture."""

import os
from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING, NamedTuple

from npuemu.files import atomic_write

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BAND = 0.20
# Okabe and Ito's colours, which colour-blind readers can tell apart. A seventh shape makes 42 unlike pairs.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9")
_MARKERS = ("o", "s", "^", "D", "v", "P", "X")
_STYLE = {"font.size": 8.5, "text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
_ROWS = 36
"""The picture grows taller for more cases than this."""
_GREY = "#E4E4E4"


class Point(NamedTuple):
    name: str
    family: str
    measured_us: float
    predicted_us: float

    @property
    def error_percent(self) -> float:
        return 100 * (self.predicted_us / self.measured_us - 1)


def save_accuracy(points: Sequence[Point], path: str | os.PathLike[str], title: str) -> None:
    """Draw the times on log axes, as PNG. Errors are too small to read there, so each has a row beside it."""
    import matplotlib.style
    from matplotlib.figure import Figure

    with matplotlib.style.context(["default", _STYLE]):
        figure = Figure(figsize=(12, 6.2 + 0.14 * max(len(points) - _ROWS, 0)), dpi=120, layout="constrained")
        times, errors = figure.subplots(1, 2, width_ratios=(5, 4))
        families = list(dict.fromkeys(point.family for point in points))
        rows = sorted(points, key=lambda point: families.index(point.family))
        for family, colour, marker in zip(families, cycle(_COLOURS), cycle(_MARKERS), strict=False):
            own = {row: point for row, point in enumerate(rows) if point.family == family}
            measured, predicted = zip(*((p.measured_us, p.predicted_us) for p in own.values()), strict=True)
            percents = [point.error_percent for point in own.values()]
            times.plot(measured, predicted, marker, color=colour, markeredgecolor="white", ms=7, label=family)
            errors.hlines(list(own), 0, percents, colour, linewidth=1)
            errors.plot(percents, list(own), marker, color=colour, ms=5)
        _frame_times(times, rows)
        _frame_errors(errors, rows)
        figure.suptitle(title, fontsize=11)
        with atomic_write(path) as stream:
            figure.savefig(stream, format="png")


def _frame_times(axes: "Axes", points: Sequence[Point]) -> None:
    times = [time for point in points for time in (point.measured_us, point.predicted_us) if time > 0]
    ends = min(times) / 2, max(times) * 2
    below, above = ([end * factor for end in ends] for factor in (1 - BAND, 1 + BAND))
    axes.fill_between(ends, below, above, color=_GREY, linewidth=0, label=f"within {BAND:.0%}")
    axes.plot(ends, ends, color="black", linewidth=0.6, zorder=1)
    axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends, xlabel="measured, us", ylabel="predicted, us")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:,.10g}")
        axis.set_minor_formatter("{x:,.10g}" if ends[1] < 10 * ends[0] else "")
    axes.legend(loc="upper left", frameon=False)
    if len(points) > _ROWS:
        axes.set_box_aspect(1)


def _frame_errors(axes: "Axes", points: Sequence[Point]) -> None:
    reach = 1.1 * max(100 * BAND, *(abs(point.error_percent) for point in points))
    axes.axvspan(-100 * BAND, 100 * BAND, color=_GREY, linewidth=0, zorder=0)
    axes.axvline(0, color="black", linewidth=0.6, zorder=1)
    axes.set_yticks(range(len(points)), [point.name for point in points])
    axes.set(xlim=(-reach, reach), ylim=(len(points) - 0.3, -0.7), xlabel="error, % (below 0: predicted too fast)")
