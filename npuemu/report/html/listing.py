"""The user's source files with the cycles of each line, and links to those lines."""

from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import TypeAlias

from npuemu.engine.launch import Launch
from npuemu.report.html.markup import Markup, bar, joined, tag
from npuemu.report.palette import COLOURS
from npuemu.report.totals import line_costs

MAX_WHOLE_FILE = 2000
"""Lines. Of a longer file, only those near the kernel's calls are shown."""
_CONTEXT = 10
_Figures: TypeAlias = dict[tuple[str, int], list[str]]
_HEADS = {
    "critical path cycles": "Its part of the launch's time. The bar has the colour of the pipe that it uses most",
    "busy": "Cycles of work that it gives the pipes, as the mean over the cores that ran it",
    "waiting": "Cycles for which it holds a pipe, as the mean over the cores that ran it",
    "count": "Its instructions on all cores, flags and barriers included",
    "line": None,
}


class Listing:
    """Each file that has a site, by the number of the file and of the line."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._texts = {site.file: site.lines() for site in launch.trace.sites}
        self._numbers = {file: number for number, file in enumerate(self._texts)}
        self._called = {(site.file, site.line) for site in launch.trace.sites}
        self._names = {file: _shortest(file, self._texts) for file in self._texts}

    def name(self, file: str) -> str:
        return self._names.get(file) or PurePath(file).name

    def anchor(self, file: str, line: int) -> str:
        return f"L{self._numbers[file]}-{line}"

    def link(self, file: str, line: int) -> str:
        place = f"{self.name(file)}:{line}"
        return tag("a", place, href=f"#{self.anchor(file, line)}") if (file, line) in self._called else place

    def site_link(self, site: int) -> str:
        return self.link(*self._launch.trace.sites[site][:2]) if site >= 0 else ""

    def markup(self) -> Markup:
        launch = self._launch
        if not self._texts:
            return tag("p", "No line of source made a call.", class_="reading")
        costs = {} if launch.trace.dropped else _figures(launch)
        first = next(iter(costs), launch.trace.sites[0][:2])  # the page opens at the dearest line
        heads = [tag("th", head, title=meaning, class_="figure") for head, meaning in _HEADS.items()]
        return joined(
            tag(
                "table",
                tag("thead", tag("tr", *heads, tag("th", self.name(file)))),
                tag("tbody", *self._rows(file, costs, first)),
                data_file=self.name(file),
                class_=None if costs else "uncosted",
            )
            for file in self._texts
        )

    def _rows(self, file: str, costs: _Figures, first: tuple[str, int]) -> Iterator[Markup]:
        texts, launch = self._texts[file], self._launch
        called = {line for own, line in self._called if own == file}
        if len(texts) <= MAX_WHOLE_FILE:
            shown = called.union(range(1, len(texts) + 1))
        else:
            shown = called.union(*(range(max(n - _CONTEXT, 1), min(n + _CONTEXT, len(texts)) + 1) for n in called))
        marks = {
            (at.file, at.line): finding.severity for finding in reversed(launch.findings) for at in finding.locations
        }
        for number in sorted(shown):
            if number > 1 and number - 1 not in shown:
                yield tag("tr", *[tag("td")] * len(_HEADS), tag("td", "\N{VERTICAL ELLIPSIS}"))
            text = texts[number - 1].rstrip() if 0 < number <= len(texts) else "(the source is not available)"
            cost = costs.get((file, number))
            cells = cost or [""] * (len(_HEADS) - 1)
            classes = ["ran" * bool(cost), marks.get((file, number)), "first" * ((file, number) == first)]
            yield tag(
                "tr",
                *(tag("td", cell) for cell in (*cells, str(number), text)),
                id=self.anchor(file, number),
                class_=" ".join(filter(None, classes)) or None,
                tabindex=0 if cost else None,
            )


def _figures(launch: Launch) -> _Figures:
    """The cells of each line that ran, dearest first."""
    counts, cells = {(line.file, line.line): line.instructions for line in launch.analysis.lines}, {}
    for cost in line_costs(launch):
        critical, busy, waiting = (f"{n:,.0f}" if n > 0.5 else "" for n in (cost.critical, cost.busy, cost.waiting))
        colour = "#555" if cost.busiest is None else COLOURS[cost.busiest]
        share = bar(cost.critical / launch.analysis.cycles, colour) if critical else ""
        cells[cost.file, cost.line] = [joined([critical, share]), busy, waiting, f"{counts[cost.file, cost.line]:,}"]
    return cells


def _shortest(file: str, files: Iterable[str]) -> str:
    """The end of a path that tells it from the others."""
    parts, others = PurePath(file).parts, [PurePath(other).parts for other in files if other != file]
    depth = next((n for n in range(1, len(parts)) if all(other[-n:] != parts[-n:] for other in others)), len(parts))
    return PurePath(*parts[-depth:]).as_posix()
