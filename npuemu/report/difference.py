"""What changed between two launches, as text. The first is called A and the second B."""

import difflib
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import IO

from rich.text import Text

from npuemu.engine.launch import Launch
from npuemu.report.summary import buffer_names
from npuemu.report.terminal import Terminal
from npuemu.report.text_timeline import print_text_timeline
from npuemu.report.ties import percent, tie_margin
from npuemu.report.totals import LineCost, core_counts, line_costs, path_cycles, pipe_name, telling_waits
from npuemu.report.wording import PREDICTED, bound, caveats, figures, heading, pipe_label, place, shortened, size
from npuemu.trace.usage import PROFILER_NAMES, memory_use

_MAX_SOURCE_LINES = 20


def verdict(a: Launch, b: Launch) -> str:
    if a.stopped or b.stopped:
        return f"{'A' if a.stopped else 'B'} stopped early, so the times cannot be compared"
    shorter, longer = sorted((a.duration_us, b.duration_us))
    if shorter == longer:
        return f"A and B take the same time, {shorter:,.2f} us"
    faster, slower = "AB" if a.duration_us < b.duration_us else "BA"
    ratio = f"{longer / shorter:,.2f} times as fast as" if shorter and longer / shorter >= 1.005 else "just faster than"
    return f"{faster} is {ratio} {slower}: {shorter:,.2f} us against {longer:,.2f} us"


def print_difference(a: Launch, b: Launch, names: Sequence[str], file: IO[str] | None = None, rows: int = 10) -> None:
    """`names` say where each came from, and `rows` is the most that a table may have."""
    terminal, both = Terminal(file), {"A": a, "B": b}
    for (letter, launch), name in zip(both.items(), names, strict=True):
        terminal.print(Text.assemble((f"{letter}: {name}", "bold"), f"  {heading(launch)}: {figures(launch)}"))
        for line in filter(None, [bound(launch), *caveats(launch)]):
            terminal.print(f"  {line}")
    terminal.section(verdict(a, b))
    if not (a.stopped or b.stopped) and a.duration_us != b.duration_us:
        terminal.print(f"  {_confidence(a, b)}")
    terminal.print(Text(f"  {PREDICTED}", "dim"))

    _print_chips(terminal, a, b, rows)
    _print_sources(terminal, a, b)
    _print_changes(terminal, "Pipes: busy us", "pipe", _busy(a), _busy(b), None)
    if a.trace.dropped or b.trace.dropped:
        terminal.section(f"{'A' if a.trace.dropped else 'B'} kept only totals, so instructions cannot be compared")
    else:
        _print_changes(terminal, "Critical path: us", "spent on", _path(a), _path(b), rows)
        _print_changes(terminal, "Idle pipes: us on the mean core", "pipe and cause", _idle(a), _idle(b), rows)
        _print_lines(terminal, a, b, rows)
        _print_texts(terminal, "Global memory and cores", _traffic(a), _traffic(b))
    _print_texts(terminal, "Buffers", _buffers(a), _buffers(b))
    _print_remarks(terminal, "Findings", _findings(a), _findings(b))
    _print_remarks(terminal, "Advice", _advice(a), _advice(b))
    if not (a.trace.dropped or b.trace.dropped):
        print_text_timeline(terminal, both)


def _confidence(a: Launch, b: Launch) -> str:
    shorter, longer = sorted((a.duration_us, b.duration_us))
    margin = tie_margin((a.chip, b.chip))
    if longer <= shorter * (1 + margin):
        return f"That is within the model's error, so call it a tie: the times are under {percent(margin)} apart."
    return f"That is beyond the model's usual error: the times are over {percent(margin)} apart."


def _print_changes(
    terminal: Terminal, title: str, heading: str, a: Mapping[str, float], b: Mapping[str, float], limit: int | None
) -> None:
    """With a limit, only what changed is listed, and the largest changes come first."""
    changes = {name: round(b.get(name, 0.0), 2) - round(a.get(name, 0.0), 2) for name in {**a, **b}}
    names = list(changes)
    if limit is not None:
        names = sorted((name for name in names if round(changes[name], 2)), key=lambda name: -abs(changes[name]))
    if names:
        terminal.section(title)
        rows = [[n, f"{a.get(n, 0):,.2f}", f"{b.get(n, 0):,.2f}", f"{changes[n]:+z,.2f}"] for n in names[:limit]]
        terminal.table([[heading, "A", "B", "change"], *rows], right=(1, 2, 3))
        terminal.more(len(names) - len(rows), "change")


def _print_texts(terminal: Terminal, title: str, a: Mapping[str, str], b: Mapping[str, str]) -> None:
    rows = [[name, a.get(name, "none"), b.get(name, "none")] for name in {**a, **b} if a.get(name) != b.get(name)]
    terminal.section(title if rows else f"{title}: the same")
    if rows:
        terminal.table([["", "A", "B"], *rows])


def _print_remarks(terminal: Terminal, title: str, a: list[tuple[object, str]], b: list[tuple[object, str]]) -> None:
    """Each remark has a key, by which it is known in the other launch."""
    if not (a or b):
        return
    terminal.section(title)
    in_a, in_b = dict(a), dict(b)
    for key, text in (in_a | in_b).items():
        where = "in both  " if key in in_a and key in in_b else f"only in {'A' if key in in_a else 'B'}"
        terminal.print(f"  {where}  {text}")


def _print_chips(terminal: Terminal, a: Launch, b: Launch, limit: int) -> None:
    first, second = ({key: f"{value:,.10g}" for key, value in launch.chip.figures().items()} for launch in (a, b))
    if keys := [key for key in first | second if first.get(key) != second.get(key)]:
        terminal.section("The chips differ")
        rows = [[key, first.get(key, "none"), second.get(key, "none")] for key in keys[:limit]]
        terminal.table([["figure", "A", "B"], *rows], right=(1, 2))
        terminal.more(len(keys) - limit, "figure")


def _print_sources(terminal: Terminal, a: Launch, b: Launch) -> None:
    """Files are paired by path, or by name, or else if each launch has just one."""
    first, second = ({site.file: site.lines() for site in launch.trace.sites} for launch in (a, b))
    by_name = {os.path.basename(file): file for file in second}
    lines = []
    for file, old in first.items():
        other = file if file in second else by_name.get(os.path.basename(file))
        other = next(iter(second)) if len(first) == len(second) == 1 else other
        if other is None or old == (new := second[other]):
            continue
        for change, i, end_i, j, end_j in difflib.SequenceMatcher(None, old, new).get_opcodes():
            if change != "equal":
                lines += [["A", place(file, n + 1), shortened(old[n].strip(), 100)] for n in range(i, end_i)]
                lines += [["B", place(other, n + 1), shortened(new[n].strip(), 100)] for n in range(j, end_j)]
    if lines:
        terminal.section("The sources differ")
        terminal.table([["in", "line", "source"], *lines[:_MAX_SOURCE_LINES]])
        if len(lines) > _MAX_SOURCE_LINES:
            terminal.print(f"  and {len(lines) - _MAX_SOURCE_LINES:,} more")


def _print_lines(terminal: Terminal, a: Launch, b: Launch, limit: int) -> None:
    first, second = _lines(a), _lines(b)
    rows = []
    for key, line in (first | second).items():
        old, new = (side.get(key, line._replace(critical=0, busy=0)) for side in (first, second))
        if round(change := max(abs(new.critical - old.critical), abs(new.busy - old.busy)), 2):
            times = zip((old.critical, new.critical, old.busy, new.busy), (first, second) * 2, strict=True)
            cells = [f"{time:,.2f}" if key in side else "none" for time, side in times]
            rows.append((change, [place(line.file, line.line), *cells, shortened(line.source)]))
    if rows:
        terminal.section("Lines: us on the critical path, and busy on the mean core that runs them")
        listed = [row for _, row in sorted(rows, key=lambda row: -row[0])[:limit]]
        terminal.table([["line", "critical A", "B", "busy A", "B", "source"], *listed], right=(1, 2, 3, 4))
        terminal.more(len(rows) - limit, "line")


def _lines(launch: Launch) -> dict[tuple[str, int], LineCost]:
    """In microseconds. Lines are known by their text and its repeats, so an edit above them does not make them new."""
    seen: Counter[str] = Counter()
    lines, mhz = {}, launch.chip.clock_mhz
    for line in sorted(line_costs(launch)):
        text = line.source or place(line.file, line.line)
        seen[text] += 1
        lines[text, seen[text]] = line._replace(critical=line.critical / mhz, busy=line.busy / mhz)
    return lines


def _busy(launch: Launch) -> dict[str, float]:
    return {
        f"{name:12} {pipe_label(pipe)}": launch.pipes[name].time_us
        for name, (_, pipe) in PROFILER_NAMES.items()
        if launch.pipes[name].time_us
    }


def _path(launch: Launch) -> dict[str, float]:
    return {name: cycles / launch.chip.clock_mhz for name, cycles in path_cycles(launch).items()}


def _idle(launch: Launch) -> dict[str, float]:
    cores = core_counts(launch)
    idle: defaultdict[str, float] = defaultdict(float)
    for wait in telling_waits(launch):
        name = f"{pipe_name(launch, wait.kind, wait.pipe)}, {wait.cause.label}"
        idle[name + f": queue {wait.queue}" * bool(wait.queue)] += wait.cycles / cores[wait.kind]
    return {name: cycles / launch.chip.clock_mhz for name, cycles in idle.items()}


def _traffic(launch: Launch) -> dict[str, str]:
    analysis, traffic = launch.analysis, launch.analysis.traffic
    facts = {
        "read": size(traffic.read_bytes),
        "written": size(traffic.written_bytes),
        "rate": f"{traffic.gm_gbps:,.1f} GB/s",
        "moved by HBM": size(traffic.hbm_bytes),
        "read from L2": "none" if traffic.l2_hit_ratio is None else f"{traffic.l2_hit_ratio:.0%}",
        "bursts": f"{traffic.bursts:,}",
        "misaligned bursts": f"{traffic.misaligned:,}",
        "bank conflicts": f"{sum(conflict.cycles for conflict in analysis.conflicts):,.0f} cycles on all cores",
        "roofline": f"{analysis.of_roofline:.1%} of the {analysis.roof.name} limit",
    }
    return facts | {f"{each.kind} cores": f"{len(each.cycles)}, {each.evenness:.0%} even" for each in analysis.balance}


def _buffers(launch: Launch) -> dict[str, str]:
    facts = {}
    for space, use in memory_use(launch.trace).items():
        facts[f"{space} used"] = size(use.used)
        facts |= {f"{space}: {name}": sizes for name, sizes in buffer_names(use.buffers).items()}
    return facts


def _findings(launch: Launch) -> list[tuple[object, str]]:
    return [_remark(f"{f.severity}[{f.code}]", f.message, (at.source for at in f.locations)) for f in launch.findings]


def _advice(launch: Launch) -> list[tuple[object, str]]:
    advice = (each for each in launch.advice if each.kind != "bound")
    return [_remark(f"advice[{each.kind}]", each.message, (at.source for at in each.locations)) for each in advice]


def _remark(tag: str, message: str, sources: Iterable[str]) -> tuple[object, str]:
    return (tag, *sources), f"{tag}: {message.partition(chr(10))[0]}"
