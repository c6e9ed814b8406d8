"""Redraw docs/bicubic_aa.png and rewrite the table of docs/bicubic_aa.md, from timing-only launches."""

import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from rich.console import Console
from rich.progress import track

import npuemu
from npuemu.files import atomic_write
from npuemu.ops import bicubic_aa

PAGE, PICTURE = (Path(__file__).with_name(f"bicubic_aa.{suffix}") for suffix in ("md", "png"))
BEGIN, END = "<!-- figures: begin -->", "<!-- figures: end -->"
CHIP = "Ascend910B1"
SLICES = (16, 32, 48, 64, 96)
VARIANTS = {"second vector core": {"vector_cores": 2}, "double buffering": {"buffers": 2}}
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00")


class Case(NamedTuple):
    shape: tuple[int, int, int, int]
    size: tuple[int, int]

    @property
    def name(self) -> str:
        return f"{'x'.join(map(str, self.shape))} to {'x'.join(map(str, self.size))}"

    @property
    def upstream(self) -> bicubic_aa.Tiling:
        return bicubic_aa.tiling(shape=self.shape, output_size=self.size, dtype="float32", chip=CHIP)


CASES = (
    Case((1, 1, 540, 960), (1080, 1920)),
    Case((32, 3, 256, 256), (128, 128)),
    Case((1, 1, 768, 768), (128, 128)),
    Case((1, 3, 1080, 1920), (224, 224)),
    Case((1, 1, 1536, 1536), (64, 64)),
)
Times = dict[Case, dict[int | str, float]]
"""Microseconds for each slice size that fits, and for each variant at upstream's size."""


def duration(case: Case, knobs: dict[str, int]) -> float | None:
    """Microseconds, or None if the weights do not fit UB."""
    with npuemu.Device(CHIP, timing_only=True, check="off") as device:
        try:
            bicubic_aa.run(np.empty(case.shape, np.float32), case.size, **knobs)
        except npuemu.UsageError as error:
            if "bytes of UB" in str(error):
                return None
            raise
    return device.launches[0].duration_us


def measure() -> Times:
    settings = {size: {"slice_size": size} for size in SLICES} | VARIANTS
    times: Times = {case: {} for case in CASES}
    with ProcessPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        runs = {(case, key): pool.submit(duration, case, knobs) for case in CASES for key, knobs in settings.items()}
        for (case, key), run in track(runs.items(), "launches", console=Console(stderr=True), transient=True):
            if (us := run.result()) is not None:
                times[case][key] = us
    return times


def table(times: Times) -> str:
    heads = ["float32 resize", "Scale", "Rule's slice", "Its time, µs", "Best slice"]
    heads += [f"Speed-up, {change}" for change in ("best slice", *VARIANTS)]
    rows = [heads, ["---", *["---:"] * (len(heads) - 1)]]
    for case, us in times.items():
        plan = case.upstream
        rule, best = us[plan.slice_size], min((size for size in SLICES if size in us), key=us.__getitem__)
        gains = (f"{rule / us[key]:.2f}" for key in (best, *VARIANTS))
        scale = max(plan.scale_h, plan.scale_w)
        rows.append([case.name, f"{scale:.3g}", str(plan.slice_size), f"{rule:.1f}", str(best), *gains])
    lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"{lines}\n\nPredicted for {CHIP} with a cold L2. Slices tried, where they fit UB: {str(SLICES)[1:-1]}."


def plot(times: Times) -> Figure:
    figure = Figure(figsize=(11, 4.8), layout="constrained")
    figure.suptitle(f"Anti-aliased bicubic resize on {CHIP}: predicted, not measured")
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    for place, ((case, us), colour) in enumerate(zip(times.items(), COLOURS, strict=True)):
        chosen, sizes = case.upstream.slice_size, [size for size in SLICES if size in us]
        left.plot(sizes, [us[size] for size in sizes], ".-", color=colour, label=case.name)
        left.plot(chosen, us[chosen], "o", color=colour, markersize=12, fillstyle="none")
        places = np.arange(len(VARIANTS)) + (place - (len(times) - 1) / 2) * 0.17
        bars = right.bar(places, [us[chosen] / us[key] for key in VARIANTS], 0.16, color=colour)
        right.bar_label(bars, fmt="%.2f", fontsize=8, padding=2, bbox={"color": "white", "pad": 0})
    left.plot([], [], "ko", markersize=10, fillstyle="none", label="upstream's choice")
    left.set(xlabel="slice size, in outputs", ylabel="time, µs", xticks=SLICES, ylim=(0, None), title="Slice size")
    left.grid(alpha=0.25)
    right.axhline(1, color="black", linewidth=0.8, zorder=0)
    right.set_xticks(range(len(VARIANTS)), VARIANTS)
    right.margins(y=0.1)
    right.set(ylabel="speed-up", title="Gains at upstream's slice size")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def main() -> None:
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(BEGIN)
    _, marker, after = rest.partition(END)
    if not marker:
        raise SystemExit(f"{PAGE} needs the lines {BEGIN} and {END}")
    times = measure()
    with atomic_write(PICTURE) as stream:
        plot(times).savefig(stream, format="png", dpi=100)
    with atomic_write(PAGE) as stream:
        stream.write(f"{before}{BEGIN}\n{table(times)}\n{END}{after}".encode())


if __name__ == "__main__":
    main()
