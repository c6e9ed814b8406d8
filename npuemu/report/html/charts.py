"""The drawings that do not move: the roofline, the balance between cores and the map of buffers."""

import math

from npuemu.engine.launch import Launch
from npuemu.isa.hardware import CoreKind, Pipe
from npuemu.report.html.listing import Listing
from npuemu.report.html.markup import Markup, bar, more, section, table, tag
from npuemu.report.palette import COLOURS
from npuemu.report.wording import counted, size
from npuemu.trace.record import Buffer
from npuemu.trace.results import Balance, Roof
from npuemu.trace.roofline import balance
from npuemu.trace.usage import memory_use

MAX_BUFFERS = 40
"""That are listed for each memory."""

_WIDTH, _LEFT, _RIGHT = 600, 64, 590
_MEMORIES = {"HBM": COLOURS[Pipe.M], "L2": COLOURS[Pipe.MTE2]}
_UNITS = {CoreKind.VECTOR: COLOURS[Pipe.V], CoreKind.CUBE: COLOURS[Pipe.M]}


def roofline(launch: Launch) -> str:
    cycles, asked = launch.analysis.cycles, [roof for roof in launch.analysis.roofs if roof.amount]
    if not asked:
        return ""
    memories = [roof for roof in asked if roof.name in _MEMORIES]
    plots = [_roofs(unit, memories, cycles) for unit in asked if unit not in memories and memories]
    rows = [
        [
            roof.name,
            size(roof.amount) if roof in memories else f"{roof.amount:,.0f} operations",
            f"{roof.floor:,.0f}",
            f"{roof.floor / cycles:.1%}",
            bar(roof.floor / cycles),
        ]
        for roof in asked
    ]
    reading = "The fewest cycles that each limit of the whole chip allows, and how near the launch comes."
    reading += " A dot is this launch; the line of its colour above it is the most the chip can do." * bool(plots)
    heads = ["limit", "asked of it", "fewest cycles", "reached", ""]
    return section("roofline", "Roofline", reading, table(heads, rows, (1, 2, 3)), *plots)


def _roofs(unit: Roof, memories: list[Roof], cycles: float) -> Markup:
    """Both axes are in powers of ten: operations for each byte across, and in each cycle upwards."""
    peak, reached = math.log10(unit.peak), math.log10(unit.amount / cycles)
    ridges = [peak - math.log10(memory.peak) for memory in memories]
    dots = [math.log10(unit.amount / memory.amount) for memory in memories]
    left, right = math.floor(min(ridges + dots) - 0.5), math.ceil(max(ridges + dots) + 0.5)
    low, high, bottom = math.floor(min(reached, peak - 1) - 0.3), peak, 210

    def x(power: float) -> float:
        return round(_LEFT + (power - left) / (right - left) * (_RIGHT - _LEFT), 1)

    def y(power: float) -> float:
        return round(bottom - (power - low) / (high - low) * (bottom - 26), 1)

    parts = []
    for power in range(left, right + 1):
        parts += [_line(x(power), 20, x(power), bottom), _text(_ten_to(power), x(power), bottom + 15, "middle")]
    for power in range(low, math.floor(high) + 1):
        parts += [_line(_LEFT, y(power), _RIGHT, y(power)), _text(_ten_to(power), _LEFT - 6, y(power) + 4, "end")]
    for n, (memory, ridge, dot) in enumerate(zip(memories, ridges, dots, strict=True)):
        colour, first = _MEMORIES[memory.name], max(left, ridge - (peak - low))
        parts += [
            _line(x(first), y(peak - ridge + first), x(ridge), y(peak), colour, 2),
            _line(x(dot), y(reached), x(dot), y(min(peak, peak - ridge + dot)), f"{colour}60"),
            tag("circle", cx=x(dot), cy=y(reached), r=6 - 2 * n, fill=colour),
            _text(f"{memory.name}: {memory.peak:,.0f} bytes a cycle", _RIGHT - 6, bottom - 24 + 16 * n, "end", colour),
        ]
    parts += [
        _line(x(min(ridges)), y(peak), _RIGHT, y(peak), "#222", 2),
        _text(f"{unit.name} units: {unit.peak:,.0f} operations a cycle", _RIGHT, y(peak) - 7, "end"),
        _text(
            f"this launch: {unit.amount / cycles:,.4g}" if reached < 3 else f"this launch: {10**reached:,.0f}",
            x(sum(dots) / len(dots)),
            y(reached) + 19,
            "middle",
        ),
        _text(f"{unit.name} operations a cycle", 0, 12),
        _text(f"{unit.name} operations for each byte moved", (_LEFT + _RIGHT) / 2, bottom + 32, "middle"),
    ]
    return _drawing(f"Roofline of the {unit.name} units", bottom + 38, parts)


def _ten_to(power: int) -> str:
    return f"{10**power:,}" if 0 <= power < 7 else f"{10.0**power:g}"


def core_balance(launch: Launch) -> Markup:
    parts = []
    for kind in balance(launch.trace, launch.chip):
        times = kind.cycles.values()
        text = f"{len(times)} of {counted(kind.present, f'{kind.kind} core')} ran"
        if len(times) > 1:
            text += (
                f", for {min(times):,.0f} to {max(times):,.0f} cycles; the mean is {kind.evenness:.0%} of the longest"
            )
        parts += [tag("p", text), _cores(kind)]
    reading = "A bar for each core of the chip, as high as its time. The launch waits for the highest."
    return section("balance", "Balance between cores", reading, *parts)


def _cores(kind: Balance) -> Markup:
    longest, pitch, bottom = max(kind.cycles.values()), (_RIGHT - _LEFT) / kind.present, 88
    parts = [_text(f"{longest:,.0f}", _LEFT - 6, 14, "end"), _text("0", _LEFT - 6, bottom, "end")]
    for core in range(kind.present):
        cycles, x = kind.cycles.get(core), round(_LEFT + core * pitch, 1)
        height = max(round(80 * cycles / longest, 1) if cycles else 0, 2)
        title = tag("title", f"{kind.kind} core {core}: " + ("unused" if cycles is None else f"{cycles:,.0f} cycles"))
        fill = "#ccc" if cycles is None else _UNITS[kind.kind]
        parts.append(tag("rect", title, x=x, y=bottom - height, width=round(0.8 * pitch, 1), height=height, fill=fill))
        if core % (4 if kind.present <= 36 else 8) == 0:
            parts.append(_text(str(core) if core else "core 0", x + 0.4 * pitch, bottom + 14, "middle"))
    return _drawing(f"Cycles of each {kind.kind} core", bottom + 20, parts)


def buffer_map(launch: Launch, listing: Listing) -> str:
    rows: list[list[str]] = []
    hidden = 0
    for space, (used, capacity, buffers) in memory_use(launch.trace).items():
        share = f"{used / capacity:.0%} of {size(capacity)}"
        rows.append([tag("b", space), tag("b", size(used)), tag("b", share), "", _track(buffers, capacity, "#555")])
        for buffer in buffers[:MAX_BUFFERS]:
            sized = f"{buffer.copies} \N{MULTIPLICATION SIGN} " * (buffer.copies > 1) + size(buffer.size)
            where, track = f"{buffer.address:#x}..{buffer.end:#x}", _track([buffer], capacity, COLOURS[Pipe.MTE2])
            rows.append([tag("code", buffer.name), sized, where, listing.site_link(buffer.site), track])
        hidden += max(len(buffers) - MAX_BUFFERS, 0)
    if not rows:
        return ""
    heads = ["memory and buffers", "size", "bytes", "placed at", "from address 0 to the end of the memory"]
    reading = "Where any core placed its buffers. A buffer in two parts is double-buffered; pale space is free."
    return section("buffers", "Buffer map", reading, table(heads, rows, (1, 2)), more(hidden, "buffers"))


def _track(buffers: list[Buffer], capacity: int, colour: str) -> Markup:
    pieces = {(each.address + n * each.size, each.size) for each in buffers for n in range(each.copies)}
    styles = (
        f"left:{at / capacity:.3%};width:{length / capacity:.3%};background:{colour}" for at, length in sorted(pieces)
    )
    return tag("span", *(tag("i", style=style) for style in styles), class_="track")


def _drawing(label: str, height: int, parts: list[Markup]) -> Markup:
    return tag("svg", *parts, viewBox=f"0 0 {_WIDTH + 20} {height}", role="img", aria_label=label)


def _line(x1: float, y1: float, x2: float, y2: float, colour: str = "#e4e4e4", width: int = 1) -> Markup:
    return tag("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=colour, stroke_width=width)


def _text(text: str, x: float, y: float, anchor: str = "start", colour: str = "#333") -> Markup:
    return tag("text", text, x=round(x, 1), y=round(y, 1), text_anchor=anchor, fill=colour)
