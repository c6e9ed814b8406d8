"""A launch in a screenful of text."""

from collections.abc import Iterable
from typing import IO

from rich.text import Text

from npuemu.advice.record import Advice
from npuemu.checks.findings import Finding
from npuemu.engine.launch import Launch
from npuemu.report.terminal import Terminal
from npuemu.report.wording import PREDICTED, bound, caveats, figures, heading, pipe_label, place, size
from npuemu.trace.record import Buffer
from npuemu.trace.usage import PROFILER_NAMES, memory_use

MAX_BUFFERS = 12
"""Buffers that are named for each memory."""
MAX_ADVICE = 3

_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan"}


def print_summary(launch: Launch, file: IO[str] | None = None, *, findings: bool = True) -> None:
    """Print a launch's time, bound, use of pipes and memories, advice and findings, to `file` or standard output."""
    terminal = Terminal(file)
    print_figures(terminal, launch)
    advice = [each for each in launch.advice if each.kind not in ("bound", "skipped")]
    for each in advice[:MAX_ADVICE]:
        at = "".join(f" ({place(at.file, at.line)})" for at in each.locations[:1])
        headline = each.message.partition("\n")[0]
        terminal.print(Text.assemble("  ", (f"advice[{each.kind}]", "bold green"), f": {headline}{at}"))
        if each.fix:
            terminal.print(f"    fix: {each.fix}")
    if len(advice) > MAX_ADVICE:
        terminal.print(f"  and {len(advice) - MAX_ADVICE} more; `npuemu report` on a saved run gives all the advice")
    if findings:
        print_findings(launch.findings, file)


def print_figures(terminal: Terminal, launch: Launch) -> None:
    terminal.print(Text.assemble((heading(launch), "bold"), ": ", figures(launch)))
    for caveat in caveats(launch):
        terminal.print(Text(f"  {caveat}", "yellow"))
    if sentence := bound(launch):
        terminal.print(f"  {sentence}")
    _print_pipes(terminal, launch)
    _print_memories(terminal, launch)
    terminal.print(Text(f"  {PREDICTED}", "dim"))


def print_advice(terminal: Terminal, advice: Iterable[Advice]) -> None:
    for each in advice:
        text = Text(str(each))
        text.stylize("bold green", 0, len(f"advice[{each.kind}]"))
        terminal.print(text)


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
        buffers = list(dict.fromkeys(f"{buffer.name} {_sized(buffer)}" for buffer in use.buffers))
        if len(buffers) > MAX_BUFFERS:
            buffers[MAX_BUFFERS:] = [f"and {len(buffers) - MAX_BUFFERS} more"]
        rows.append([space, size(use.used), size(use.capacity), f"{use.used / use.capacity:.1%}", ", ".join(buffers)])
    if len(rows) > 1:
        terminal.table(rows, right=(1, 2, 3))


def buffer_names(buffers: Iterable[Buffer]) -> dict[str, str]:
    """The sizes that go by each name."""
    sizes: dict[str, dict[str, None]] = {}
    for buffer in buffers:
        sizes.setdefault(buffer.name, {})[_sized(buffer)] = None
    return {name: ", ".join(own) for name, own in sizes.items()}


def _sized(buffer: Buffer) -> str:
    return f"{buffer.copies} x " * (buffer.copies > 1) + size(buffer.size)
