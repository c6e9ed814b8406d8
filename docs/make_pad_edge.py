"""Redraw docs/pad_edge.png and rewrite the table of docs/pad_edge.md, from timing-only launches."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich.console import Console
from rich.progress import track

import npuemu
from npuemu.files import atomic_write
from npuemu.ops import pad_edge

PAGE, PICTURE = (Path(__file__).with_name(f"pad_edge.{suffix}") for suffix in ("md", "png"))
BEGIN, END = "<!-- figures: begin -->", "<!-- figures: end -->"
CHIP, DTYPE, PADS = "Ascend950", np.dtype(np.float16), [[1, 1], [1, 1]]
COLOURS = dict(zip(pad_edge.STRATEGIES, ("#0072b2", "#56b4e9", "#d55e00", "#009e73", "#cc79a7"), strict=True))
OUTPUT_BYTES = 4 << 20
ROW_BYTES = (16, 32, 64, 128, 192, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768, 49152, 131072, 524288)
TABLED = (16, 128, 256, 2048, 32768, 49152, 524288)
SMALL_ROW_BYTES, ELEMENTS = 256, tuple(1 << power for power in range(10, 22))
MOST_TILES = 1 << 13
Times = dict[int, tuple[str, dict[str, float]]]
"""At each point, upstream's strategy, and the microseconds of each strategy that can run there."""


def point(rows: int, row_bytes: int) -> tuple[str, dict[str, float]]:
    x = np.zeros((rows - 2, row_bytes // DTYPE.itemsize - 2), DTYPE)
    problem, times = {"shape": x.shape, "pads": PADS, "dtype": DTYPE, "chip": CHIP}, {}
    for strategy in pad_edge.STRATEGIES:
        try:
            if pad_edge.tiling(**problem, strategy=strategy).ub_total_count > MOST_TILES:
                continue
        except npuemu.UsageError:  # its rows are too long for this strategy
            continue
        with npuemu.Device(CHIP, timing_only=True, check="off", trace="totals") as device:
            pad_edge.run(x, PADS, strategy=strategy)
        times[strategy] = device.launches[0].duration_us
    return pad_edge.tiling(**problem).strategy, times


def measure(shapes: dict[int, tuple[int, int]]) -> Times:
    points = track(shapes.items(), "launches", console=Console(stderr=True), transient=True)
    return {place: point(*shape) for place, shape in points}


def plot(axes: Axes, times: Times, thresholds: dict[int, str], label: str, title: str) -> None:
    for strategy, colour in COLOURS.items():
        if line := [(place, own[strategy]) for place, (_, own) in times.items() if strategy in own]:
            axes.plot(*zip(*line, strict=True), ".-", color=colour, label=strategy)
    chosen = [own[strategy] for strategy, own in times.values()]
    axes.plot(list(times), chosen, "o", color="black", fillstyle="none", markersize=9, label="upstream's choice")
    for place, text in thresholds.items():
        axes.axvline(place, color="grey", linestyle="--", linewidth=1)
        axes.text(place, 0.98, f"{text} ", transform=axes.get_xaxis_transform(), ha="right", va="top", rotation=90)
    axes.set_xscale("log", base=2)
    axes.set_yscale("log")
    axes.xaxis.set_major_formatter(lambda value, _: amount(int(value)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] in "235" else "")
    axes.set(xlabel=label, ylabel="predicted time, us", title=title)
    axes.grid(alpha=0.25)


def amount(value: int) -> str:
    return f"{value >> 20} Mi" if value >= 1 << 20 else f"{value >> 10} Ki" if value >= 1 << 10 else str(value)


def table(times: Times) -> str:
    lines = [["Row bytes", *(f"`{name}`" for name in pad_edge.STRATEGIES)], ["---", *["---:"] * len(COLOURS)]]
    for place in TABLED:
        chosen, own = times[place]
        cells = {name: f"**{us:.1f}**" if name == chosen else f"{us:.1f}" for name, us in own.items()}
        lines.append([amount(place), *(cells.get(name, "") for name in pad_edge.STRATEGIES)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    by_width = measure({row: (OUTPUT_BYTES // row, row) for row in ROW_BYTES})
    by_size = measure({count: (count * DTYPE.itemsize // SMALL_ROW_BYTES, SMALL_ROW_BYTES) for count in ELEMENTS})
    figure = Figure(figsize=(11, 4.6), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    thresholds = {128: "gather up to 128 B", 32768: "normal width up to 32 KiB"}
    plot(left, by_width, thresholds, "bytes in an output row", f"{OUTPUT_BYTES >> 20} MiB of {DTYPE} output on {CHIP}")
    plot(right, by_size, {4096: "SIMT up to 4096"}, "output elements", f"Rows of {SMALL_ROW_BYTES} bytes")
    figure.legend(*left.get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    with atomic_write(PICTURE) as file:
        figure.savefig(file, format="png", dpi=110)
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(BEGIN)
    with atomic_write(PAGE) as file:
        file.write(f"{before}{BEGIN}\n{table(by_width)}\n{END}{rest.partition(END)[2]}".encode())


if __name__ == "__main__":
    main()
