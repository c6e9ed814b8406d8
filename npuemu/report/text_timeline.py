"""Launches as a few lines of characters, on one time axis."""

from collections.abc import Mapping

import numpy as np
from rich.text import Text

from npuemu.engine.launch import Launch
from npuemu.isa.memory import Array
from npuemu.report.lanes import State, core_lanes, coverage, slowest
from npuemu.report.terminal import Terminal
from npuemu.report.wording import pipe_label

_LABEL = 18
_LEAST, _MOST = 30, 100
"""Columns of time."""


def print_text_timeline(terminal: Terminal, launches: Mapping[str, Launch]) -> None:
    """For each launch, by its label: the pipes of its slowest core of each kind, and how many cores are running."""
    width = min(max(terminal.width - _LABEL - 2, _LEAST), _MOST)
    shades = " .:+#" if terminal.options.ascii_only else " ░▒▓█"
    longest = max(max(launch.cycles, 1) / launch.chip.clock_mhz for launch in launches.values())

    def lane(label: str, shares: Array) -> None:
        levels = np.where(shares > 1e-6, np.maximum(np.rint(shares * 4), 1), 0).astype(int)
        terminal.print(f"{label:{_LABEL}}|{''.join(shades[level] for level in levels)}|")

    terminal.section(f"Timeline: {shades[1]} is busy a little of the time, and {shades[4]} nearly all of it")
    for label, launch in launches.items():
        edges, cores = np.linspace(0, longest * launch.chip.clock_mhz, width + 1), core_lanes(launch.trace)
        for core in slowest(cores):
            remark = ", the last of its kind to finish" * (sum(other.kind is core.kind for other in cores) > 1)
            terminal.print(f"  {label}{': ' * bool(label)}{core.name}{remark}")
            for pipe, slices in core.lanes.items():
                if len(slices):
                    lane(f"    {pipe_label(pipe)}", coverage(slices[slices["state"] == State.WORK], edges))
        if len(cores) > 1:
            spans = [np.array([(run.start, run.end) for run in core.runs], "f8,f8") for core in cores]
            running = [coverage(span.view([("start", "f8"), ("end", "f8")]), edges) for span in spans]
            lane("  cores running", np.mean(running, axis=0))
    middle, end = f"{longest / 2:,.2f}", f"{longest:,.2f} us"
    axis = f"{'0':{(width - len(middle)) // 2 + 1}}{middle}"
    terminal.print(Text(f"{'':{_LABEL}}{axis}{end:>{width + 2 - len(axis)}}", "dim"))
