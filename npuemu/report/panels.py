"""Drawing lanes on matplotlib axes. Importing this imports matplotlib."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from npuemu.engine.launch import Launch
from npuemu.isa.hardware import PIPES, CoreKind, Pipe, ceil_div
from npuemu.isa.memory import Array
from npuemu.report.hangs import EndlessWait, endless_waits
from npuemu.report.lanes import CoreLanes, State, coverage
from npuemu.report.palette import COLOURS, IDLE_COLOURS
from npuemu.report.wording import counted, pipe_label
from npuemu.trace.results import Cause

WAITS = {
    State.WAIT: ("waits for a flag", IDLE_COLOURS[Cause.FLAG]),
    State.BARRIER: ("waits for its pipes", IDLE_COLOURS[Cause.BARRIER]),
    State.DRAIN: ("waits for its pipes", IDLE_COLOURS[Cause.BARRIER]),
    State.STALL: ("waits on a full issue queue", IDLE_COLOURS[Cause.FULL_QUEUE]),
}
REMOTE_WAIT = "waits for another core", IDLE_COLOURS[Cause.CROSS_CORE]
MIN_PIXELS = 8
"""Slices that follow each other more closely than this are drawn as shades, not one by one."""
BAND_GAP = 6
"""Pixels between the bands of an overview."""

_LEAST_BAND = 36
_WORK_HEIGHT, _WAIT_HEIGHT = 0.8, 0.3
_GAP = 0.9
"""Lanes of room above each core, for its name."""


class Window(NamedTuple):
    """A stretch of time, in cycles."""

    start: float
    end: float

    def of(self, lane: Array) -> Array:
        inside: Array = lane[(lane["end"] >= self.start) & (lane["start"] <= self.end)]
        return inside


def shown_pipes(cores: Sequence[CoreLanes], kind: CoreKind) -> list[Pipe]:
    """The pipes that any core of a kind used."""
    return [pipe for pipe in PIPES[kind] if any(len(core.lanes[pipe]) for core in cores if core.kind is kind)]


def bands(cores: Sequence[CoreLanes]) -> dict[tuple[CoreKind, Pipe], int]:
    """The height of each band of an overview. Every core has the same whole number of pixels, so that none is lost."""
    counts = Counter(core.kind for core in cores)
    rows = {(kind, pipe): counts[kind] for kind in sorted(CoreKind) for pipe in shown_pipes(cores, kind)}
    return {band: count * ceil_div(_LEAST_BAND, count) for band, count in rows.items()}


def lanes_needed(launch: Launch, cores: Sequence[CoreLanes]) -> float:
    hung = endless_waits(launch)
    return sum(len(_detailed_pipes(core, hung)) + _GAP for core in cores) + 0.2


def _detailed_pipes(core: CoreLanes, hung: Sequence[EndlessWait]) -> list[Pipe]:
    """A pipe that hung at its first instruction has run nothing, and needs a lane all the same."""
    stuck = {wait.pipe for wait in hung if wait.core == core.name}
    return [pipe for pipe in PIPES[core.kind] if len(core.lanes[pipe]) or pipe in stuck] or [Pipe.S]


def is_dense(lane: Array, window: Window, pixels: float) -> bool:
    """Whether the work of a lane is too crowded in `window` to be told apart."""
    work = window.of(lane[lane["state"] == State.WORK])
    if len(work) < 8:
        return False
    pitch = (work["end"][-1] - work["start"][0]) / len(work)
    return bool(pitch / (window.end - window.start) * pixels < MIN_PIXELS)


class Panel:
    """One axes with time across it. `legend` collects an entry for everything that is drawn."""

    def __init__(self, axes: Axes, launch: Launch, window: Window, legend: dict[str, Patch | Line2D]) -> None:
        self.axes, self.launch, self.window, self.legend = axes, launch, window, legend
        self.mhz = launch.chip.clock_mhz
        self.pixels = round(axes.bbox.width)
        self.limits = window.start / self.mhz, window.end / self.mhz
        axes.set_xlim(self.limits)
        axes.set_autoscale_on(False)
        axes.ticklabel_format(axis="x", useOffset=False, style="plain")
        axes.tick_params(axis="y", length=0)
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.set_xlabel("time since the launch (µs)", labelpad=2)

    def overview(self, cores: Sequence[CoreLanes]) -> None:
        """A band for each pipe, in which each core is one thin row. Its y axis counts pixels."""
        y, labels = 0, {}
        for (kind, pipe), height in bands(cores).items():
            lanes = [core.lanes[pipe] for core in cores if core.kind is kind]
            self.axes.axhspan(y, y + height, color="#f5f5f5", linewidth=0, zorder=0)
            self._shade([lane[lane["state"] == State.WORK] for lane in lanes], COLOURS[pipe], y + height / 2, height)
            self._explain_work(pipe)
            labels[y + height / 2] = f"{pipe_label(pipe)}\n{counted(len(lanes), f'{kind} core')}"
            y += height + BAND_GAP
        self.axes.set_yticks(list(labels), list(labels.values()))
        self.axes.set_ylim(max(y, 1), 0)

    def detail(self, cores: Sequence[CoreLanes], remarks: dict[str, str]) -> None:
        """A lane for each pipe of each core."""
        y, labels, hung = 0.0, {}, endless_waits(self.launch)
        for core in cores:
            y += _GAP
            place = self.axes.get_yaxis_transform()
            name = f"{core.name}, {remarks[core.name]}" if core.name in remarks else core.name
            self.axes.text(0.003, y - 0.55, name, transform=place, va="bottom", weight="bold", zorder=6)
            heights = {pipe: y + i for i, pipe in enumerate(_detailed_pipes(core, hung))}
            for pipe, height in heights.items():
                labels[height] = pipe_label(pipe)
                self.axes.axhline(height, color="#ececec", linewidth=0.6, zorder=0)
                self._lane(core.lanes[pipe], pipe, height)
            for wait in hung:
                if wait.core == core.name and core.end < self.window.end:
                    self._endless(core.end, wait.label, heights[wait.pipe])
            self._turn(core, y - 0.5, y + len(heights) - 0.5)
            self._rounds(core, y - 0.5, y + len(heights) - 0.5)
            self._arrows(core, heights)
            y += len(heights)
        self.axes.set_yticks(list(labels), list(labels.values()))
        self.axes.set_ylim(y - 0.3, -0.5)

    def overhead(self, until: float) -> None:
        """Mark the cycles before the first core starts."""
        if until > 0:
            style: dict[str, Any] = {"facecolor": "#fafafa", "edgecolor": "#d9d9d9", "hatch": "///", "linewidth": 0}
            self.axes.axvspan(0, until / self.mhz, zorder=0.5, **style)
            self.legend[f"launch overhead, {until / self.mhz:.2f} µs"] = Patch(**style)

    def finish(self) -> None:
        """Mark the end of the launch, on an axis that runs past it."""
        self.axes.axvline(self.launch.duration_us, color="black", linewidth=1.1, linestyle="--", zorder=5)
        self.legend["end of the launch"] = Line2D([], [], color="black", linewidth=1.1, linestyle="--")

    def outline(self, window: Window) -> None:
        """Mark the stretch that another panel enlarges."""
        for cycle in window:
            self.axes.axvline(cycle / self.mhz, color="black", linewidth=0.9, linestyle=":", zorder=5)
        self.legend["enlarged below"] = Line2D([], [], color="black", linewidth=0.9, linestyle=":")

    def _lane(self, lane: Array, pipe: Pipe, y: float) -> None:
        dense = is_dense(lane, self.window, self.pixels)
        lane = self.window.of(lane)
        for (label, colour), waits in self._waits(lane[lane["end"] > lane["start"]]):
            if len(waits):
                self.legend[label] = Line2D([], [], color=colour, linewidth=5, solid_capstyle="butt")
                if len(waits) * MIN_PIXELS > self.pixels or dense:
                    self._shade([waits], colour, y, _WAIT_HEIGHT)
                else:
                    self._bars(waits, colour, y, _WAIT_HEIGHT)
        work = lane[lane["state"] == State.WORK]
        self._explain_work(pipe)
        if dense:
            self._shade([work], COLOURS[pipe], y, _WORK_HEIGHT)
            return
        self._bars(work, COLOURS[pipe], y, _WORK_HEIGHT)
        self._name(work, "black" if pipe in (Pipe.MTE1, Pipe.MTE3, Pipe.FIX) else "white", y)
        barriers = lane["end"][lane["state"] == State.BARRIER] / self.mhz
        if 0 < len(barriers) * 20 < self.pixels:
            (marks,) = self.axes.plot(barriers, np.full(len(barriers), y - 0.4), "kv", markersize=3.5, zorder=4)
            self.legend["barrier"] = marks

    def _waits(self, lane: Array) -> Iterator[tuple[tuple[str, str], Array]]:
        """The waits of a lane, by how they are drawn."""
        rows = self.launch.trace.rows
        for state, look in WAITS.items():
            waits = lane[lane["state"] == state]
            if state is State.WAIT:
                own = rows[waits["row"]]
                is_remote = (own["cause"] >= 0) & (rows["run"][own["cause"]] != own["run"])
                yield REMOTE_WAIT, waits[is_remote]
                waits = waits[~is_remote]
            yield look, waits

    def _endless(self, since: float, label: str, y: float) -> None:
        colour, (left, right) = IDLE_COLOURS[Cause.STOPPED], (since / self.mhz, self.limits[1])
        self.axes.fill_between([left, right], y - _WORK_HEIGHT / 2, y + _WORK_HEIGHT / 2, color=colour, lw=0, zorder=2)
        self.axes.text((left + right) / 2, y, label, size=7, ha="center", va="center_baseline", zorder=3)
        self.legend["deadlocked"] = Patch(color=colour)

    def _explain_work(self, pipe: Pipe) -> None:
        self.legend[pipe_label(pipe)] = Patch(color=COLOURS[pipe])

    def _bars(self, slices: Array, colour: str, y: float, height: float) -> None:
        """Wide bars give up a pixel to part them from the next, and narrow ones are never less than visible."""
        pixel = (self.window.end - self.window.start) / self.pixels
        widths = slices["end"] - slices["start"]
        widths = np.where(widths > 3 * pixel, widths - pixel, np.maximum(widths, 0.7 * pixel))
        corners = np.empty((len(slices), 4, 2))
        corners[..., 0] = (slices["start"][:, None] + widths[:, None] * [0, 1, 1, 0]) / self.mhz
        corners[..., 1] = y + height * np.array([-0.5, -0.5, 0.5, 0.5])
        self.axes.add_collection(PolyCollection(list(corners), facecolors=colour, linewidths=0, snap=False, zorder=2))

    def _shade(self, lanes: Sequence[Array], colour: str, y: float, height: float) -> None:
        """A row for each lane, in which a pixel is as strong as the share of it that slices cover."""
        edges = np.linspace(*self.window, self.pixels + 1)
        image = np.zeros((len(lanes), self.pixels, 4))
        image[..., :3] = to_rgb(colour)
        for row, lane in zip(image, lanes, strict=True):
            row[:, 3] = coverage(lane, edges)
        extent = (*self.limits, y + height / 2, y - height / 2)
        self.axes.imshow(image, extent=extent, aspect="auto", interpolation="nearest", zorder=2)

    def _name(self, work: Array, colour: str, y: float) -> None:
        """Write each instruction's name and line on its bar, as far as they fit."""
        trace, scale = self.launch.trace, self.pixels / (self.window.end - self.window.start)
        letter = 4.3 * self.axes.figure.dpi / 72
        for start, end, _, row in work[work["row"] >= 0].tolist():
            start, end = max(start, self.window.start), min(end, self.window.end)
            name, site = trace.names[trace.rows["name"][row]], trace.rows["site"][row]
            texts = [f"{name}, line {trace.sites[site].line}", name] if site >= 0 else [name]
            if text := next((text for text in texts if (len(text) + 1) * letter < (end - start) * scale), None):
                middle = (start + end) / 2 / self.mhz
                self.axes.text(middle, y, text, color=colour, size=7, ha="center", va="center_baseline", zorder=3)

    def _turn(self, core: CoreLanes, top: float, bottom: float) -> None:
        """Mark the time in which other cores had started and this one had not."""
        since = max(min(run.start for run in self.launch.trace.runs), self.window.start)
        if (core.runs[0].start - since) * self.pixels > 3 * (self.window.end - self.window.start):
            style: dict[str, Any] = {"facecolor": "white", "edgecolor": "#c8c8c8", "hatch": "..", "linewidth": 0}
            self.axes.fill_between([since / self.mhz, core.runs[0].start / self.mhz], top, bottom, zorder=0.5, **style)
            self.legend["more overhead: cores start one by one"] = Patch(**style)

    def _rounds(self, core: CoreLanes, top: float, bottom: float) -> None:
        starts = [run.start / self.mhz for run in core.runs[1:] if self.window.start <= run.start <= self.window.end]
        if 0 < len(starts) <= 60:
            self.axes.vlines(starts, top, bottom, color="black", linewidth=0.8, zorder=4)
            self.legend["next block starts"] = Line2D([], [], color="black", marker="|", markersize=10, linestyle="")

    def _arrows(self, core: CoreLanes, heights: dict[Pipe, float]) -> None:
        """Join each wait that held its pipe to the set that ended it, if they are few enough to follow."""
        rows = self.launch.trace.rows
        slices = np.concatenate([self.window.of(lane) for lane in core.lanes.values()])
        held = (slices["state"] == State.WAIT) & (slices["end"] > slices["start"]) & (slices["end"] < self.window.end)
        if held.sum() * 25 > self.pixels:
            return
        for wait in rows[slices["row"][held]]:
            cause = rows[wait["cause"]]
            if wait["cause"] < 0 or cause["run"] != wait["run"] or cause["end"] < self.window.start:
                continue
            arrow = {"arrowstyle": "-|>", "color": "black", "linewidth": 0.6, "shrinkA": 0, "shrinkB": 0}
            tip = wait["end"] / self.mhz, heights[wait["pipe"]]
            tail = min(cause["end"], wait["end"]) / self.mhz, heights[cause["pipe"]]  # a unit flag lets go early
            self.axes.annotate("", tip, tail, arrowprops=arrow | {"mutation_scale": 6}, zorder=4)
            self.legend["flag: set to wait"] = Line2D([], [], color="black", linewidth=0.6, marker=">", markersize=4)
