"""Watching the launches of one command: applying its options to them, and reporting on them afterwards."""

import argparse
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from npuemu.checks.findings import Finding
from npuemu.chips import DEFAULT_CHIP, load_chip, with_figures
from npuemu.cli.failures import covers, explain
from npuemu.cli.outputs import check_outputs, write_folder
from npuemu.cli.progress import ProgressLine
from npuemu.cli.status import Status
from npuemu.engine.device import Overrides
from npuemu.engine.launch import Launch
from npuemu.errors import UsageError
from npuemu.report.document import launch_entry, save_document
from npuemu.report.summary import print_findings, print_summary
from npuemu.report.terminal import Terminal
from npuemu.report.wording import PREDICTED, counted

MAX_SUMMARIES = 3
"""More launches than this share one table."""
MAX_ROWS = 20
MAX_FINDINGS = 20
MAX_DRAWN = 8
"""Launches that keep their traces, for `--out`: the first ones, and failed ones before any other."""
SLOW_TO_WRITE = 100_000
"""Instructions in those launches from which each file is named on standard error as it is begun."""

_SEVERITIES = ("error", "warning", "note")


class Watch:
    """Making one checks the options. `overrides` puts them in force and sends every launch here."""

    def __init__(self, args: argparse.Namespace, inputs: Iterable[Path], files: Mapping[str, Path | None]) -> None:
        chip, figures = None if args.chip is None else load_chip(args.chip), dict(args.figures)
        with_figures(chip or load_chip(DEFAULT_CHIP), figures, "--set")
        chip_file = [Path(args.chip)] if chip and Path(args.chip).suffix else []
        check_outputs({"--json": args.json, **files}, args.out, [*inputs, *chip_file])
        self._progress = ProgressLine()
        settings = args.timing_only or None, args.check, args.l2, self._record, args.max_steps, self._progress.update
        advise = self._has_room if args.out else None
        self.overrides = Overrides(
            chip, figures, *settings, trace=args.trace, advise=advise, max_instructions=args.max_instructions
        )
        self.entries: list[dict[str, Any]] = []
        self._json: Path | None = args.json
        self._out: Path | None = args.out
        self._kept: dict[int, Launch] = {}
        self._findings: dict[object, Finding] = {}

    def finish(self, error: BaseException | None, remarks: Sequence[str] = ()) -> Status:
        """Write the files and print the summary, after `remarks`. `error` is what ended the work early, if any."""
        self._progress.clear()
        complaints = [explain(error)] if error and not isinstance(error, KeyboardInterrupt) else []
        if isinstance(error, KeyboardInterrupt):
            complaints += getattr(error, "__notes__", [])
        if isinstance(error, AssertionError) and any(entry["timing_only"] for entry in self.entries):
            complaints.append(
                "hint: a timing-only launch computes no values, so a check of its output is bound to fail"
            )
        if isinstance(error, ImportError | RuntimeError) and re.search(r"torch_npu|string: npu", str(error)):
            complaints.append("hint: kernels here take CPU tensors; leave out torch_npu, and use the device 'cpu'")
        written = []
        try:
            written = self._write(draw=not isinstance(error, KeyboardInterrupt))
        except UsageError as refusal:
            complaints.append(f"npuemu: error: {refusal}")
        try:
            if isinstance(error, KeyboardInterrupt):
                return Status.INTERRUPTED
            terminal = Terminal()
            for remark in remarks:
                terminal.print(remark)
            self._summarise(terminal, error)
            for line in written:
                terminal.print(line)
            sys.stdout.flush()
        except BrokenPipeError:
            complaints = complaints[isinstance(error, BrokenPipeError) :]
            raise
        finally:
            for complaint in complaints:
                print(complaint, file=sys.stderr)
        failed = complaints or any(finding.severity == "error" for finding in self._findings.values())
        return Status.FAILED if failed else Status.OK

    def _has_room(self) -> bool:
        """Whether the next launch is sure to be saved, and so worth simulating again for advice."""
        return len(self.entries) < MAX_DRAWN

    def _record(self, launch: Launch) -> None:
        self._progress.clear()
        self.entries.append(launch_entry(launch, with_advice=bool(self._json or self._out)))
        for finding in launch.findings:
            key = finding.code, finding.severity, finding.message, finding.locations
            self._findings.setdefault(key, finding)
        self._kept[len(self.entries)] = launch
        if len(self._kept) > (MAX_DRAWN if self._out else MAX_SUMMARIES):
            del self._kept[max(self._kept, key=lambda number: (not self._kept[number].errors, number))]

    def _write(self, draw: bool) -> list[str]:
        """Returns lines that say what is in the folder."""
        if self._json:
            save_document(self.entries, self._json)
        if not self._out:
            return []
        drawn = self._kept if draw else {}
        is_slow = sum(len(launch.trace.rows) for launch in drawn.values()) >= SLOW_TO_WRITE
        return write_folder(self._out, self.entries, drawn, _tell if is_slow else lambda _: None)

    def _summarise(self, terminal: Terminal, error: BaseException | None) -> None:
        if not self.entries:
            terminal.print("no kernel was launched")
        elif len(self.entries) <= MAX_SUMMARIES:
            for number, launch in self._kept.items():
                print_summary(launch, findings=False)
                is_last = number == len(self.entries)
                print_findings(finding for finding in launch.findings if not (is_last and covers(error, finding)))
        else:
            _print_table(terminal, self.entries)
            terminal.print(f"  {PREDICTED}")
            findings = [finding for finding in self._findings.values() if not covers(error, finding)]
            findings.sort(key=lambda finding: _SEVERITIES.index(finding.severity))
            print_findings(findings[:MAX_FINDINGS])
            if len(findings) > MAX_FINDINGS:
                terminal.print(f"and {counted(len(findings) - MAX_FINDINGS, 'more finding')}; --json has them all")


def _tell(name: str) -> None:
    print(f"writing {name}", file=sys.stderr, flush=True)


def _print_table(terminal: Terminal, entries: Sequence[dict[str, Any]]) -> None:
    """A row for each launch if they are few, or else for each kernel on each chip."""
    total = sum(entry["duration_us"] for entry in entries)
    timed = sum(entry["timing_only"] for entry in entries)
    terminal.print(f"{len(entries):,} launches, {total:,.2f} us in all" + f", {timed:,} timing only" * bool(timed))
    is_grouped = len(entries) > MAX_ROWS
    groups = defaultdict(list)
    for number, entry in enumerate(entries, 1):
        groups[(entry["kernel"], entry["chip"]) if is_grouped else number].append(entry)
    rows = [["launches" if is_grouped else "launch", "kernel", "blocks", "chip", "us", "findings"]]
    for number, group in enumerate(list(groups.values())[:MAX_ROWS], 1):
        blocks, times = _span(group, "block_dim", "d"), _span(group, "duration_us", ",.2f")
        codes = dict.fromkeys(f"{f['severity']}[{f['code']}]" for entry in group for f in entry["findings"])
        first = str(len(group) if is_grouped else number)
        rows.append([first, group[0]["kernel"], blocks, group[0]["chip"], times, " ".join(codes)])
    terminal.table(rows, right=(0, 2, 4))
    if len(groups) > MAX_ROWS:
        terminal.print(f"  and {counted(len(groups) - MAX_ROWS, 'more kernel')}; --json has them all")


def _span(entries: Sequence[dict[str, Any]], field: str, style: str) -> str:
    values = [entry[field] for entry in entries]
    return " to ".join(dict.fromkeys(format(value, style) for value in (min(values), max(values))))
