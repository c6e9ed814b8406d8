"""What all the tests of a run reported. Under pytest-xdist only the controller has one, so only it writes baselines."""

from pathlib import Path
from typing import Any

import msgspec

from npuemu.errors import UsageError
from npuemu.report.wording import counted
from npuemu.testing.baselines import Cost, update_baselines

MAX_LISTED = 20
"""Of each kind of entry in the summary."""


class Tally:
    def __init__(self) -> None:
        self._launches = 0
        self._warnings: dict[str, set[str]] = {}
        self._remarks: list[str] = []
        self._reports: list[str] = []
        self._updates: list[str] = []
        self._measured: dict[str, dict[str, Any]] = {}
        self._failed: set[str] = set()

    def add(self, test: str, passed: bool, news: dict[str, Any]) -> None:
        """Take in one phase of a test, with its `Case.news`."""
        self._launches += news["launches"]
        for warning in news["warnings"]:
            self._warnings.setdefault(warning, set()).add(test)
        self._remarks += [remark if "\n" not in remark else f"{test}: {remark}" for remark in news["remarks"]]
        if "report" in news:
            self._reports.append(f"{test}: {news['report']}")
        if "baselines" in news:
            self._measured[test] = news["baselines"]
        if not passed:
            self._failed.add(test)

    def update(self, root: Path) -> bool:
        """Write the baselines of the tests that passed. Returns whether every file could be written."""
        files: dict[str, dict[str, Cost]] = {}
        for test in self._measured.keys() - self._failed:
            for name, costs in self._measured[test].items():
                files.setdefault(name, {}).update(msgspec.convert(costs, dict[str, Cost]))
        written = True
        for name, costs in sorted(files.items()):
            try:
                new, changed = update_baselines(root / name, costs)
                self._updates.append(f"{name}: {new:,} new, {changed:,} changed, {len(costs) - new - changed:,} same")
            except UsageError as error:
                self._updates.append(f"error: {error}")
                written = False
        if left := self._measured.keys() & self._failed:
            self._updates.append(f"not updated: the baselines of {counted(len(left), 'test')} that did not pass")
        return written

    def lines(self) -> list[str]:
        warnings = [
            f"{warning}\n  in {min(tests)}" + f" and {counted(len(tests) - 1, 'more test')}" * (len(tests) > 1)
            for warning, tests in sorted(self._warnings.items())
        ]
        lines = []
        for entries, noun in ((warnings, "warning"), (self._remarks, "remark"), (self._reports, "failure")):
            lines += sorted(entries)[:MAX_LISTED]
            if len(entries) > MAX_LISTED:
                lines.append(f"and {counted(len(entries) - MAX_LISTED, f'more {noun}')}")
        return [*lines, *self._updates, f"{counted(self._launches, 'launch', 'launches')} on the emulator"]
