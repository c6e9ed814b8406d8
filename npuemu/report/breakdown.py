"""Where the cycles of a launch went, as text."""

from typing import IO

from rich.text import Text

from npuemu.engine.launch import Launch
from npuemu.report.summary import print_advice, print_figures, print_findings
from npuemu.report.terminal import Terminal
from npuemu.report.text_timeline import print_text_timeline
from npuemu.report.totals import core_counts, line_costs, path_cycles, pipe_name, telling_waits, why_idle
from npuemu.report.wording import counted, place, shortened, size

MAX_ROWS = 10
"""Of each table, unless the caller asks for more."""


def print_breakdown(launch: Launch, file: IO[str] | None = None, rows: int = MAX_ROWS) -> None:
    """The summary's figures, a timeline, the analysis, and all findings and advice."""
    terminal = Terminal(file)
    print_figures(terminal, launch)
    if launch.instructions and not launch.trace.dropped:
        print_text_timeline(terminal, {"": launch})
        _print_path(terminal, launch)
        _print_waits(terminal, launch, rows)
        _print_lines(terminal, launch, rows)
        _print_conflicts(terminal, launch, rows)
        _print_traffic(terminal, launch)
        _print_balance(terminal, launch)
        _print_roofs(terminal, launch)
    terminal.print("")
    print_findings(launch.findings, file)
    print_advice(terminal, launch.advice)


def _print_path(terminal: Terminal, launch: Launch) -> None:
    terminal.section("Critical path: the chain of work and waits that sets the time")
    rows: list[list[str | Text]] = [["spent on", "cycles", "share", ""]]
    for name, cycles in path_cycles(launch).items():
        share = cycles / launch.analysis.cycles
        rows.append([name, f"{cycles:,.0f}", f"{share:.1%}", terminal.bar(share)])
    terminal.table(rows, right=(1, 2))


def _print_waits(terminal: Terminal, launch: Launch, limit: int) -> None:
    cores = core_counts(launch)
    waits = sorted(telling_waits(launch), key=lambda wait: -wait.cycles / cores[wait.kind])
    if not waits:
        return
    terminal.section("Idle pipes: cycles on the mean core")
    rows = [["pipe", "cycles", "why", "at", "for the work of"]]
    for wait in waits[:limit]:
        name, cycles = pipe_name(launch, wait.kind, wait.pipe), wait.cycles / cores[wait.kind]
        rows.append([name, f"{cycles:,.0f}", why_idle(wait), _at(launch, wait.site), _at(launch, wait.awaited)])
    terminal.table(rows, right=(1,))
    terminal.more(len(waits) - limit, "cause")


def _at(launch: Launch, number: int) -> str:
    return place(*launch.trace.sites[number][:2]) if number >= 0 else ""


def _print_lines(terminal: Terminal, launch: Launch, limit: int) -> None:
    lines = line_costs(launch)
    terminal.section("Lines: cycles on the critical path, and busy and waiting on the mean core that runs them")
    rows = [["line", "critical", "busy", "mostly on", "waiting", "source"]]
    for line in lines[:limit]:
        busiest = "" if line.busiest is None else line.busiest.name
        figures = f"{line.critical:,.0f}", f"{line.busy:,.0f}", busiest, f"{line.waiting:,.0f}"
        rows.append([place(line.file, line.line), *figures, shortened(line.source)])
    terminal.table(rows, right=(1, 2, 4))
    terminal.more(len(lines) - limit, "line")


def _print_conflicts(terminal: Terminal, launch: Launch, limit: int) -> None:
    if conflicts := launch.analysis.conflicts:
        terminal.section("Bank conflicts: cycles added on the critical path, and on all cores")
        rows = [["line", "critical", "all cores", "instructions", "UB addresses, reads first"]]
        for conflict in conflicts[:limit]:
            figures = (f"{figure:,.0f}" for figure in (conflict.critical, conflict.cycles, conflict.instructions))
            rows.append([_at(launch, conflict.site), *figures, " ".join(map(hex, conflict.addresses))])
        terminal.table(rows, right=(1, 2, 3))
        terminal.more(len(conflicts) - limit, "call")


def _print_traffic(terminal: Terminal, launch: Launch) -> None:
    traffic = launch.analysis.traffic
    if not (moved := traffic.read_bytes + traffic.written_bytes):
        return
    terminal.section("Global memory")
    hits = "" if traffic.l2_hit_ratio is None else f"; {traffic.l2_hit_ratio:.0%} of the bytes read were in L2"
    amounts = f"read {size(traffic.read_bytes)} and wrote {size(traffic.written_bytes)}"
    terminal.print(f"  {amounts}, at {traffic.gm_gbps:,.1f} GB/s{hits}")
    terminal.print(f"  HBM moved {size(traffic.hbm_bytes)}, at {traffic.hbm_gbps:,.1f} GB/s")
    if traffic.bursts:
        bursts = f"{counted(traffic.bursts, 'burst')} of {size(moved / traffic.bursts)} on average"
        terminal.print(f"  {bursts}; {traffic.misaligned:,} misaligned")


def _print_balance(terminal: Terminal, launch: Launch) -> None:
    terminal.section("Balance between cores")
    for balance in launch.analysis.balance:
        times = balance.cycles.values()
        spread = (
            f", for {min(times):,.0f} to {max(times):,.0f} cycles; the mean is {balance.evenness:.0%} of the longest"
        )
        terminal.print(
            f"  {len(times)} of {counted(balance.present, f'{balance.kind} core')} ran" + spread * (len(times) > 1)
        )


def _print_roofs(terminal: Terminal, launch: Launch) -> None:
    analysis = launch.analysis
    if not analysis.of_roofline:
        return
    terminal.section("Roofline: the fewest cycles that each limit of the whole chip allows")
    rows: list[list[str | Text]] = [["limit", "asked of it", "cycles", "reached", ""]]
    for roof in (roof for roof in analysis.roofs if roof.amount):
        amount = size(roof.amount) if roof.name in ("HBM", "L2") else f"{roof.amount:,.0f} operations"
        share = roof.floor / analysis.cycles
        rows.append([roof.name, amount, f"{roof.floor:,.0f}", f"{share:.1%}", terminal.bar(share)])
    terminal.table(rows, right=(1, 2, 3))
