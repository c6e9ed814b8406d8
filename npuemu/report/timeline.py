"""A launch as a picture: all cores in brief, a few in detail, and a closer look where that is needed."""

import os
import textwrap
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from npuemu.engine.launch import Launch
from npuemu.errors import UsageError
from npuemu.files import atomic_write
from npuemu.isa.hardware import CoreKind, Pipe
from npuemu.report.lanes import CoreLanes, State, core_lanes
from npuemu.report.wording import caveats, figures, heading, pipe_label

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_DETAILED = 3
"""With more cores than this, a few stand for the rest."""

_DPI = 120
# Inches. Laying the panels out by hand is exact, and quicker than a layout engine.
_WIDTH, _LEFT, _RIGHT = 12.0, 1.15, 0.25
_LANE, _BAND, _LINE, _ABOVE, _BELOW, _LEGEND = 0.24, 0.42, 0.19, 0.32, 0.5, 0.5
_PIXELS = (_WIDTH - _LEFT - _RIGHT) * _DPI
_STYLE = {
    "font.size": 8.5,
    "text.parse_math": False,
    "hatch.linewidth": 0.6,
    "legend.frameon": False,
    "legend.columnspacing": 1.3,
    "legend.handlelength": 1.5,
    "legend.handletextpad": 0.5,
    "legend.borderaxespad": 0,
    "svg.hashsalt": "npuemu",
}


def save_timeline(launch: Launch, path: str | os.PathLike[str], title: str | None = None) -> None:
    """Draw what each pipe of each core did, as PNG or SVG according to the suffix of `path`."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in ("png", "svg"):
        raise UsageError(f"cannot write {path}: a timeline's name must end in .png or .svg")
    import matplotlib.style

    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = _draw(launch, title)
        with atomic_write(path) as stream:
            figure.savefig(stream, format=kind, metadata={"Date": None} if kind == "svg" else None)


def _draw(launch: Launch, title: str | None) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    from npuemu.report.panels import Panel, Window, is_dense, lanes_needed, shown_pipes

    cores = core_lanes(launch.trace)
    detailed, remarks = _choose(cores)
    whole = Window(0, max(launch.cycles, 1) * 1.005)
    slowest = [max(own, key=_end) for kind in sorted(CoreKind) if (own := [c for c in cores if c.kind is kind])]
    crowded = [
        core
        for core in slowest
        if any(is_dense(lane, whole, _PIXELS) for pipe, lane in core.lanes.items() if pipe is not Pipe.S)
    ] or [core for core in slowest if len(core.lanes[Pipe.S]) > _PIXELS / 4]
    closer = Window(*_closer_look(max(crowded, key=_end))) if crowded else whole
    crowded = [core for core in crowded if len(closer.of(core.lanes[Pipe.S]))]

    lines = _header(launch, title)
    bands = sum(len(shown_pipes(cores, kind)) for kind in CoreKind) if len(detailed) < len(cores) else 0
    heights = [bands * _BAND, lanes_needed(detailed) * _LANE, lanes_needed(crowded) * _LANE if crowded else 0]
    top = (len(lines) + 1) * _LINE
    height = top + sum(_ABOVE + inches + _BELOW for inches in heights if inches) + _LEGEND
    figure = Figure((_WIDTH, height), dpi=_DPI)
    for number, (text, size, colour) in enumerate(lines):
        y = 1 - (number + 1.3) * _LINE / height
        figure.text(0.012, y, text, size=size, color=colour, weight="bold" if size > 10 else "normal")
    legend: dict[str, Patch | Line2D] = {}

    def panel(inches: float, window: Window, caption: str) -> Panel:
        nonlocal top
        top += _ABOVE + inches + _BELOW
        box = (_LEFT / _WIDTH, 1 - (top - _BELOW) / height, 1 - (_LEFT + _RIGHT) / _WIDTH, inches / height)
        axes = figure.add_axes(box)
        axes.set_title(caption, loc="left", size=9.5, pad=4)
        drawn = Panel(axes, launch, window, legend)
        if window is whole:
            drawn.overhead(min((core.runs[0].start for core in cores), default=0))
        return drawn

    if bands:
        caption = f"All {len(cores)} cores: a band for each pipe, a thin row in it for each core, coloured when busy"
        panel(heights[0], whole, caption).overview(cores)
    caption = f"{len(detailed)} of them in detail" if bands else "A lane for each pipe"
    caption += ": tall bars are work, thin bars are waits" + ", and paler means partly busy" * bool(crowded)
    detail = panel(heights[1], whole, caption if launch.instructions else "No instruction ran")
    detail.detail(detailed, remarks)
    if crowded:
        detail.outline(closer)
        panel(heights[2], closer, "A closer look at the time between the dotted lines").detail(crowded, {})
    pipes = [label for pipe in Pipe if (label := pipe_label(pipe)) in legend]
    for labels, inches in ((pipes, 0.26), (sorted(legend.keys() - pipes, reverse=True), 0.04)):
        handles, place = [legend[label] for label in labels], (0.5, inches / height)
        figure.legend(handles, labels, loc="lower center", bbox_to_anchor=place, ncols=max(len(labels), 1))
    return figure


def _header(launch: Launch, title: str | None) -> list[tuple[str, float, str]]:
    """Lines of text, each with its size and colour."""
    lines = [(line, 12.0, "black") for line in textwrap.wrap(title or heading(launch), 105, max_lines=3)]
    about = f"{heading(launch)}: " * bool(title) + figures(launch).replace(" us ", " µs ")
    lines += [(line, 9.5, "black") for line in textwrap.wrap(about, 155, max_lines=2)]
    errors = [str(error).partition("\n")[0] for error in launch.errors[:2]]
    return lines + [(textwrap.shorten(line, 165), 9.0, "#b03a00") for line in [*errors, *caveats(launch)]]


def _choose(cores: list[CoreLanes]) -> tuple[list[CoreLanes], dict[str, str]]:
    """The cores to show in detail, and why: the last of each kind to finish and, for contrast, the first."""
    if len(cores) <= MAX_DETAILED:
        return cores, {}
    remarks = {min(cores, key=_end).name: "the first to finish"}
    for kind in {core.kind for core in cores}:
        remarks[max((core for core in cores if core.kind is kind), key=_end).name] = "the last of its kind to finish"
    remarks[max(cores, key=_end).name] = "the last to finish"
    return [core for core in cores if core.name in remarks], remarks


def _closer_look(core: CoreLanes) -> tuple[float, float]:
    """A stretch around the middle of a core's work in which its most crowded lane has a few dozen instructions."""
    lanes = [lane for pipe, lane in core.lanes.items() if pipe is not Pipe.S and len(lane)] or [core.lanes[Pipe.S]]
    work = max((lane[lane["state"] == State.WORK] for lane in lanes), key=len)
    if not len(work):
        work = max(lanes, key=len)
    half = min(max(len(work) // 8, 4), 20)
    middle = work[max(len(work) // 2 - half, 0) :][: 2 * half]
    return middle["start"][0], max(middle["end"][-1], middle["start"][0] + 1)


def _end(core: CoreLanes) -> float:
    return core.end
