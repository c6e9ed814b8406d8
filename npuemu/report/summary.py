"""A launch in a screenful of text."""

from collections.abc import Iterable
from typing import IO

from rich.text import Text

from npuemu.checks.findings import Finding
from npuemu.engine.launch import Launch
from npuemu.report.terminal import Terminal
from npuemu.report.wording import PREDICTED, caveats, figures, heading, pipe_label
from npuemu.trace.record import Buffer
from npuemu.trace.usage import PROFILER_NAMES, memory_use

MAX_BUFFERS = 12
"""Buffers that are named for each memory."""

_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan"}


def print_summary(launch: Launch, file: IO[str] | None = None, *, findings: bool = True) -> None:
    """Print the time of a launch, its use of pipes and memories, and its findings, to `file` or standard output."""
    terminal = Terminal(file)
    terminal.print(Text.assemble((heading(launch), "bold"), ": ", figures(launch)))
    for caveat in caveats(launch):
        terminal.print(Text(f"  {caveat}", "yellow"))
    _print_pipes(terminal, launch)
    _print_memories(terminal, launch)
    terminal.print(Text(f"  {PREDICTED}", "dim"))
    if findings:
        print_findings(launch.findings, file)


def print_findings(findings: Iterable[Finding], file: IO[str] | None = None) -> None:
    terminal = Terminal(file)
    for finding in findings:
        text = Text(str(finding))
        text.stylize(_STYLES[finding.severity], 0, len(f"{finding.severity}[{finding.code}]"))
        terminal.print(text)


def _print_pipes(terminal: Terminal, launch: Launch) -> None:
    kinds = {run.kind for run in launch.trace.runs}
    rows: list[list[str | Text]] = [["pipe", "", "busy us", "ratio", ""]]
    for name, (kind, pipe) in PROFILER_NAMES.items():
        if kind in kinds:
            use = launch.pipes[name]
            role = pipe_label(pipe)
            rows.append([name, role, f"{use.time_us:,.2f}", f"{use.ratio:.1%}", terminal.bar(use.ratio)])
    if kinds:
        terminal.table(rows, right=(2, 3))


def _print_memories(terminal: Terminal, launch: Launch) -> None:
    rows = [["memory", "used", "of", "ratio", "buffers"]]
    for space, use in memory_use(launch.trace).items():
        buffers = list(dict.fromkeys(map(_describe, use.buffers)))
        if len(buffers) > MAX_BUFFERS:
            buffers[MAX_BUFFERS:] = [f"and {len(buffers) - MAX_BUFFERS} more"]
        rows.append([space, _size(use.used), _size(use.capacity), f"{use.used / use.capacity:.1%}", ", ".join(buffers)])
    if len(rows) > 1:
        terminal.table(rows, right=(1, 2, 3))


def _describe(buffer: Buffer) -> str:
    copies = f"{buffer.copies} x " if buffer.copies > 1 else ""
    return f"{buffer.name} {copies}{_size(buffer.size)}"


def _size(nbytes: int) -> str:
    return f"{nbytes} B" if nbytes < 1024 else f"{round(nbytes / 1024, 1):g} KiB"
