"""Laying out a picture from top to bottom. Doing so by hand is exact, and quicker than a layout engine.

Importing this imports matplotlib.
"""

import re
import textwrap
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from npuemu.engine.launch import Launch
from npuemu.isa.hardware import Pipe
from npuemu.report.panels import Panel, Window
from npuemu.report.wording import pipe_label

# Pixels. Panels start on whole ones, so that a row of one pixel stays sharp.
_WIDTH, _LEFT, _RIGHT = 1440, 138, 30
_LINE, _ABOVE, _BELOW, _LEGEND = 23, 38, 60, 84
LANE = 29
PIXELS = _WIDTH - _LEFT - _RIGHT
"""The width of a panel."""

_DPI = 120
_STYLE = {
    "font.size": 8.5,
    "text.parse_math": False,
    "hatch.linewidth": 0.6,
    "image.composite_image": False,
    "legend.frameon": False,
    "legend.columnspacing": 1.3,
    "legend.handlelength": 1.5,
    "legend.handletextpad": 0.5,
    "legend.borderaxespad": 0,
    "svg.hashsalt": "npuemu",
}


class Sheet:
    """Collects text and panels, which are drawn once the height of the whole is known."""

    def __init__(self) -> None:
        self._texts: list[tuple[int, str, float, str]] = []
        self._panels: list[tuple[int, int, Launch, Window, str, Callable[[Panel], None]]] = []
        self._bottom = _LINE // 3

    def text(self, text: str, size: float = 9.5, colour: str = "black", lines: int = 2) -> None:
        """Text over 10 points is a heading."""
        if size > 10 and self._texts:
            self._bottom += _LINE // 2
        text = re.sub(r"(?<=\d) us\b", " µs", text)
        for line in textwrap.wrap(text, int((1260 if size > 10 else 1500) / size), max_lines=lines):
            self._bottom += _LINE
            self._texts.append((self._bottom, line, size, colour))

    def panel(self, height: float, launch: Launch, window: Window, caption: str, draw: Callable[[Panel], None]) -> None:
        self._bottom += _ABOVE + round(height)
        self._panels.append((self._bottom, round(height), launch, window, caption, draw))
        self._bottom += _BELOW - _LINE // 2

    def save(self, stream: BinaryIO, kind: str) -> None:
        with _our_style():
            self._figure().savefig(stream, format=kind, metadata={"Date": None} if kind == "svg" else None)

    def _figure(self) -> Figure:
        height = self._bottom + _LINE // 2 + _LEGEND
        figure = Figure((_WIDTH / _DPI, (height + 0.01) / _DPI), dpi=_DPI)
        for y, text, size, colour in self._texts:
            figure.text(0.012, 1 - y / height, text, size=size, color=colour, weight="bold" if size > 10 else "normal")
        legend: dict[str, Patch | Line2D] = {}
        for bottom, pixels, launch, window, caption, draw in self._panels:
            axes = figure.add_axes((_LEFT / _WIDTH, 1 - bottom / height, PIXELS / _WIDTH, pixels / height))
            axes.set_title(caption, loc="left", size=9.5, pad=4)
            draw(Panel(axes, launch, window, legend))
        pipes = [label for pipe in Pipe if (label := pipe_label(pipe)) in legend]
        waits = sorted(label for label in legend if label.startswith("waits"))
        marks = [label for label in legend if label not in (*pipes, *waits)]
        for labels, pixels in ((pipes, 55), (waits, 30), (marks, 5)):
            handles, place = [legend[label] for label in labels], (0.5, pixels / height)
            figure.legend(handles, labels, loc="lower center", bbox_to_anchor=place, ncols=max(len(labels), 1))
        return figure


@contextmanager
def _our_style() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield
