"""What the pytest plugin keeps about one test while it runs, and the report that it leaves if it fails."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from npuemu.engine.launch import Launch
from npuemu.files import atomic_write
from npuemu.report.document import launch_entry, save_document
from npuemu.report.html import save_html
from npuemu.report.perfetto import save_perfetto
from npuemu.report.saved import RUN_FILE, save_run
from npuemu.report.timeline import save_timeline
from npuemu.testing.comparison import telling
from npuemu.testing.guard import Guard
from npuemu.testing.stores import watching

_FILES = ("failure.txt", "launches.json", "report.html", "timeline.png", "trace.json", RUN_FILE)


class Case:
    def __init__(self) -> None:
        self.guard: Guard | None = None
        self.launch: Launch | None = None
        """The latest, which is the one that a report shows."""
        self.remarks: list[str] = []
        self._launches = 0
        self._warnings: dict[str, None] = {}

    @contextmanager
    def watched(self) -> Iterator[None]:
        with watching(self._note), telling(self.remarks.append):
            yield

    def _note(self, launch: Launch) -> None:
        self.launch = launch
        self._launches += 1
        self._warnings.update((str(finding), None) for finding in launch.findings if finding.severity == "warning")
        if self.guard:
            self.guard.note(launch)

    def news(self, root: Path) -> dict[str, Any]:
        """What has happened since the last call, as plain data that pytest-xdist can send to its controller."""
        news = {"launches": self._launches, "warnings": list(self._warnings), "remarks": list(self.remarks)}
        self._launches = 0
        self._warnings.clear()
        self.remarks.clear()
        if self.guard and self.guard.measured:
            news["baselines"] = {os.path.relpath(self.guard.path, root): msgspec.to_builtins(self.guard.measured)}
        return news


def report_folder(parent: Path, test: str) -> Path:
    """A test's own folder. The digest separates names that differ only in what a file system cannot hold."""
    digest = hashlib.sha256(test.encode(errors="replace")).hexdigest()[:8]
    return parent / f"{re.sub(r'[^A-Za-z0-9_]+', '-', test.rpartition('/')[2])[:80].strip('-')}-{digest}"


def leave_report(folder: Path, launch: Launch, failure: str) -> None:
    with atomic_write(folder / "failure.txt") as stream:
        stream.write(f"{failure}\n".encode(errors="replace"))
    _save_views(launch, folder)


def remove_report(folder: Path) -> None:
    """Remove what an earlier failure left, and nothing else."""
    with suppress(OSError):
        for name in _FILES:
            (folder / name).unlink(missing_ok=True)
        folder.rmdir()


def _save_views(launch: Launch, folder: Path) -> None:
    """Every view that a report has. `_FILES` must name them all."""
    save_run(launch, folder / RUN_FILE)
    save_document([launch_entry(launch)], folder / "launches.json")
    save_html(launch, folder / "report.html")
    if not launch.trace.dropped:
        save_timeline(launch, folder / "timeline.png")
        save_perfetto(launch, folder / "trace.json")
