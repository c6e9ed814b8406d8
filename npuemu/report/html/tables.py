"""Where the cycles went, as tables whose lines are links."""

from npuemu.engine.launch import Launch
from npuemu.report.html.listing import Listing
from npuemu.report.html.markup import Markup, bar, more, section, table, tag
from npuemu.report.palette import COLOURS
from npuemu.report.totals import core_counts, path_cycles, pipe_name, telling_waits, why_idle
from npuemu.report.wording import counted, pipe_label, size
from npuemu.trace.usage import PROFILER_NAMES

MAX_ROWS = 12


def critical_path(launch: Launch) -> str:
    colours = {pipe_name(launch, share.kind, share.pipe): COLOURS[share.pipe] for share in launch.analysis.shares}
    rows = []
    for name, cycles in path_cycles(launch).items():
        share = cycles / launch.analysis.cycles
        rows.append([name, f"{cycles:,.0f}", f"{share:.1%}", bar(share, colours.get(name, "#aaa"))])
    reading = "The chain of work and waits that sets the launch's time. Other work matters only by contending for GM."
    return section("path", "Critical path", reading, table(["spent on", "cycles", "share", ""], rows, (1, 2)))


def pipes(launch: Launch) -> Markup:
    kinds, rows = {run.kind for run in launch.trace.runs}, []
    for name, (kind, pipe) in PROFILER_NAMES.items():
        if kind in kinds:
            time, ratio = launch.pipes[name]
            rows.append([pipe_label(pipe), name, f"{time:,.2f}", f"{ratio:.1%}", bar(ratio, COLOURS[pipe])])
    reading = "The pipes of a core work at the same time. The ratio is a pipe's busy share of its core's time."
    return section("pipes", "Pipes", reading, table(["pipe", "profiler's name", "busy µs", "ratio", ""], rows, (2, 3)))


def idle_pipes(launch: Launch, listing: Listing) -> str:
    cores = core_counts(launch)
    waits = sorted(telling_waits(launch), key=lambda wait: -wait.cycles / cores[wait.kind])
    rows = [
        [
            pipe_name(launch, wait.kind, wait.pipe),
            f"{wait.cycles / cores[wait.kind]:,.0f}",
            why_idle(wait),
            listing.site_link(wait.site),
            listing.site_link(wait.awaited),
        ]
        for wait in waits[:MAX_ROWS]
    ]
    if not rows:
        return ""
    heads = ["pipe", "cycles", "why", "at", "for the work of"]
    reading = "Why each pipe executed nothing, in cycles on the mean core."
    return section("idle", "Idle pipes", reading, table(heads, rows, (1,)), more(len(waits) - MAX_ROWS, "causes"))


def bank_conflicts(launch: Launch, listing: Listing) -> str:
    conflicts = launch.analysis.conflicts
    rows = [
        [
            listing.site_link(conflict.site),
            *(f"{figure:,.0f}" for figure in (conflict.critical, conflict.cycles, conflict.instructions)),
            " ".join(map(hex, conflict.addresses)),
        ]
        for conflict in conflicts[:MAX_ROWS]
    ]
    if not rows:
        return ""
    heads = ["line", "on the critical path", "on all cores", "instructions", "UB addresses, reads first"]
    reading = "Cycles added because the operands of one instruction lie in the same banks of UB."
    hidden = more(len(conflicts) - MAX_ROWS, "calls")
    return section("conflicts", "Bank conflicts", reading, table(heads, rows, (1, 2, 3)), hidden)


def global_memory(launch: Launch) -> str:
    traffic = launch.analysis.traffic
    if not (moved := traffic.read_bytes + traffic.written_bytes):
        return ""
    facts = {
        "read": size(traffic.read_bytes),
        "written": size(traffic.written_bytes),
        "both, each second": f"{traffic.gm_gbps:,.1f} GB/s",
        "moved at HBM": f"{size(traffic.hbm_bytes)}, at {traffic.hbm_gbps:,.1f} GB/s",
    }
    if traffic.l2_hit_ratio is not None:
        facts["L2 hits"] = f"{traffic.l2_hit_ratio:.0%} of the bytes read"
    if traffic.bursts:
        facts["bursts"] = f"{counted(traffic.bursts, 'burst')} of {size(moved / traffic.bursts)} on average"
        facts["misaligned bursts"] = f"{traffic.misaligned:,}"
    rows = (tag("tr", tag("th", name), tag("td", fact)) for name, fact in facts.items())
    return section("traffic", "Global memory", "What all copies moved, over the whole launch.", tag("table", *rows))
