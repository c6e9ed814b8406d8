"""What is wrong with a kernel, where, and how to mend it."""

import os
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeAlias

from npuemu.trace.record import CoreRun
from npuemu.trace.source import Site, Sites

Severity: TypeAlias = Literal["error", "warning", "note"]
Check: TypeAlias = Literal["off", "default", "strict"]
Marks: TypeAlias = Sequence[tuple[int, str]]
"""Numbers of sites, each with a remark."""


class Location(NamedTuple):
    file: str
    line: int
    source: str = ""
    remark: str = ""


@dataclass(frozen=True)
class Finding:
    """One cause, however often it struck. The first line of `message` stands alone; `str` gives it all."""

    code: str
    severity: Severity
    message: str
    fix: str
    count: int = 1
    locations: tuple[Location, ...] = ()
    cores: tuple[str, ...] = ()

    def __str__(self) -> str:
        headline, *details = self.message.split("\n")
        places = [f"{os.path.basename(at.file)}:{at.line}" for at in self.locations]
        place_width = max(map(len, places), default=0)
        source_width = max((len(at.source) for at in self.locations if at.remark), default=0)
        lines = [
            f"{place:{place_width}}  {at.source:{source_width}}  {at.remark}".rstrip()
            for place, at in zip(places, self.locations, strict=True)
        ]
        lines += details
        if self.cores:
            others = f" and {len(self.cores) - 1} more" if len(self.cores) > 1 else ""
            times = f", {self.count} times" if self.count > len(self.cores) else ""
            lines.append(f"on {self.cores[0]}{others}{times}")
        if self.fix:
            lines.append(f"fix: {self.fix}")
        return "\n  ".join([f"{self.severity}[{self.code}]: {headline}", *lines])


@dataclass
class _Tally:
    first: Finding
    count: int = 0
    cores: dict[str, None] = field(default_factory=dict)


class Findings:
    """Collects the findings of a launch. Reports of one code at the same sites are one finding."""

    def __init__(self, sites: Sites, check: Check) -> None:
        self.sites = sites
        self.check = check
        self.stopped = False
        """Whether a finding was fatal."""
        self.spell: Callable[[str], str] = str
        """Puts messages, fixes and remarks into the spelling of the kernel's language."""
        self._tallies: dict[Hashable, _Tally] = {}

    def report(
        self,
        severity: Severity | Literal["fatal"],
        code: str,
        message: str,
        fix: str,
        marks: Marks = (),
        run: CoreRun | None = None,
        *,
        key: Hashable = None,
        count: int = 1,
    ) -> None:
        """`key` names the cause, where the sites do not."""
        self.stopped |= severity == "fatal"
        if self.check == "off" and severity != "fatal":
            return
        key = code, (tuple(site for site, _ in marks) or message) if key is None else key
        if key not in self._tallies:
            if severity == "fatal" or (severity == "warning" and self.check == "strict"):
                severity = "error"
            locations = tuple(_location(self.sites[site], self.spell(remark)) for site, remark in marks if site >= 0)
            self._tallies[key] = _Tally(Finding(code, severity, self.spell(message), self.spell(fix), 1, locations))
        tally = self._tallies[key]
        tally.count += count
        if run:
            tally.cores[run.name] = None

    def codes(self) -> set[str]:
        return {tally.first.code for tally in self._tallies.values()}

    def collected(self) -> list[Finding]:
        """Errors first, then warnings, then notes, each in order of discovery."""
        found = [
            replace(t.first, count=t.count, cores=tuple(sorted(t.cores, key=_numbered))) for t in self._tallies.values()
        ]
        return sorted(found, key=lambda finding: ("error", "warning", "note").index(finding.severity))


def _numbered(core: str) -> tuple[str, int]:
    kind, _, number = core.rpartition(" ")
    return kind, int(number)


def _location(site: Site, remark: str) -> Location:
    return Location(site.file, site.line, site.text(), remark)


def aligned(rows: Iterable[Sequence[object]]) -> tuple[str, ...]:
    """Rows of cells as the lines of a plain table, for the details of a message."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return tuple("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
