"""Redraw docs/winograd.png, and rewrite the verdict and the table between the markers of docs/winograd.md.

    python docs/make_winograd.py

Every point is a timing-only launch with the default tiling.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

import npuemu
from npuemu.files import atomic_write
from npuemu.ops import winograd

PAGE = Path(__file__).resolve().with_name("winograd.md")
BEGIN, END = "<!-- begin: make_winograd.py -->", "<!-- end: make_winograd.py -->"
CHIP, SIDE = "Ascend910B1", 32
CHANNELS = {"float32": (16, 32, 64, 128, 192, 256, 384), "float16": (16, 32, 64, 128, 256, 512, 768)}
COLOURS = {"float32": "#0072b2", "float16": "#d55e00"}


class Point(NamedTuple):
    channels: int
    direct_us: float
    direct_cube: float
    winograd_us: float
    winograd_cube: float
    winograd_vector: float

    @property
    def gain(self) -> float:
        return self.direct_us / self.winograd_us


def predict(dtype: str, channels: int) -> Point:
    x, w, bias = (np.zeros(shape, dtype) for shape in ((1, channels, SIDE, SIDE), (channels, channels, 5, 5), channels))
    with npuemu.Device(CHIP, timing_only=True, check="off") as device:
        winograd.direct(x, w, bias, (2, 2), "relu")
        winograd.run(x, w, bias, (2, 2), "relu")
    plain, fast = device.launches
    busy = fast.pipes["aic_mac"].ratio, fast.pipes["aiv_vec"].ratio
    return Point(channels, plain.duration_us, plain.pipes["aic_mac"].ratio, fast.duration_us, *busy)


def first_win(points: list[Point]) -> int | None:
    """The index from which Winograd is faster at every size."""
    return next((i for i in range(len(points)) if all(point.gain > 1 for point in points[i:])), None)


def verdict(dtype: str, points: list[Point]) -> str:
    last, win = points[-1], first_win(points)
    if win is None:
        return (
            f"- **In {dtype}, Winograd has not overtaken by {last.channels} channels**, the most tried. There it takes "
            f"{1 / last.gain:.2f} times as long,\n  because its cube works for only {last.winograd_cube:.0%} of the "
            f"launch, against {last.direct_cube:.0%} in the direct convolution.\n  For the rest, the cube waits for "
            "the transforms, the barriers and its own loads and stores."
        )
    below = f"still loses at {points[win - 1].channels}" if win else "no smaller size was tried"
    return (
        f"- **In {dtype}, Winograd is faster from {points[win].channels} channels**, and {below}.\n  "
        f"It is {points[win].gain:.2f} times as fast at {points[win].channels}"
        + ("." if points[win] is last else f", and {last.gain:.2f} times at {last.channels}.")
    )


def section(results: dict[str, list[Point]]) -> str:
    lines = [
        f"For one image of {SIDE} x {SIDE} with as many filters as channels, padding 2, bias and ReLU, on an {CHIP} "
        "with a cold L2:",
        "",
        *(verdict(dtype, points) for dtype, points in results.items()),
        "",
        "![Predicted time of both methods against the number of channels](winograd.png)",
        "",
        "| Type | Channels | Direct, µs | Winograd, µs | Direct / Winograd | Direct: cube busy "
        "| Winograd: cube busy | Winograd: vector busy |",
        "|---|--:|--:|--:|--:|--:|--:|--:|",
    ]
    lines += [
        f"| {dtype} | {p.channels} | {p.direct_us:.1f} | {p.winograd_us:.1f} | {p.gain:.2f} | {p.direct_cube:.0%} "
        f"| {p.winograd_cube:.0%} | {p.winograd_vector:.0%} |"
        for dtype, points in results.items()
        for p in points
    ]
    return "\n".join(lines)


def draw(results: dict[str, list[Point]]) -> Figure:
    figure = Figure((7.5, 4.4), dpi=110, layout="constrained")
    axes = figure.subplots()
    for dtype, points in results.items():
        channels, colour = [point.channels for point in points], COLOURS[dtype]
        axes.loglog(channels, [p.direct_us for p in points], "s--", color=colour, mfc="white", label=f"{dtype}, direct")
        axes.loglog(channels, [p.winograd_us for p in points], "o-", color=colour, label=f"{dtype}, Winograd")
        if (win := first_win(points)) is not None:
            at, style = (points[win].channels, points[win].winograd_us), {"color": colour, "arrowstyle": "->"}
            text = f"Winograd faster\nfrom {at[0]}"
            offset = (-70, 45) if dtype == "float32" else (0, -60)
            axes.annotate(text, at, offset, textcoords="offset points", ha="center", color=colour, arrowprops=style)
    ticks = sorted({point.channels for points in results.values() for point in points})
    axes.set_xticks(ticks, map(str, ticks))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.set(xlabel="channels, and filters", ylabel="predicted time, µs")
    axes.set_title(f"5 x 5 convolution of one {SIDE} x {SIDE} image on an {CHIP}: predictions")
    axes.grid(alpha=0.25)
    axes.legend(loc="upper left")
    return figure


def main() -> None:
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(BEGIN)
    _, found, after = rest.partition(END)
    if not found:
        raise SystemExit(f"{PAGE} must have the lines {BEGIN} and {END}")
    results = {dtype: [predict(dtype, channels) for channels in sizes] for dtype, sizes in CHANNELS.items()}
    with atomic_write(PAGE.with_suffix(".png")) as stream:
        draw(results).savefig(stream, format="png", metadata={"Software": None})
    with atomic_write(PAGE) as stream:
        stream.write(f"{before}{BEGIN}\n{section(results)}\n{END}{after}".encode())


if __name__ == "__main__":
    main()
