"""Redraw the gallery: `python traces/draw.py [NAME...]`. With names, only those pictures and readings are replaced.

Each entry is a command line of `npuemu op`. Every figure in a reading comes from its run, and a reading whose
claim has stopped being true stops the redraw.
"""

import io
import re
import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from npuemu import Launch, load_run
from npuemu.cli import main
from npuemu.files import atomic_write
from npuemu.report import pictures
from npuemu.report.difference import verdict
from npuemu.report.sheet import Sheet
from npuemu.report.wording import bound

HERE = Path(__file__).parent
INTRODUCTION = """\
# Gallery

What each operator's time looks like. Time runs to the right. The upper panel has a band for each pipe, with a thin row
for each core, coloured when busy; its slanted left edge is the cores starting one after another. The lower panel is
the last core to finish. Tall bars are work and thin ones are waits; [the reports](../docs/reports.md#pictures) explain
every mark. A pipe's busy share is of the time for which its cores ran. Times are [predictions](../docs/timing.md).

Add `--out DIR` to a command for the full picture and the HTML report. `python traces/draw.py` redraws this page.
"""


class Entry(NamedTuple):
    options: str
    """Of `npuemu op NAME`."""
    reading: str
    """What to look at. A pipe's name in braces, as in `Launch.pipes`, is the share of the time that it is busy."""
    holds: Callable[[dict[str, float]], bool]
    """Given those shares, whether the words of the reading are true."""


ENTRIES = {
    "add": Entry(
        "--shape 2097152",
        "The load lane is busy {aiv_mte2:.0%} of the time and the vector lane {aiv_vec:.0%}: only moving fewer bytes "
        "would help.",
        lambda busy: busy["aiv_mte2"] > 0.9 and busy["aiv_vec"] < 0.2,
    ),
    "softmax": Entry(
        "--shape 2048x1024",
        "The vector lane is busy {aiv_vec:.0%} of the time, and the loads ({aiv_mte2:.0%}) and stores ({aiv_mte3:.0%}) "
        "run alongside it.",
        lambda busy: busy["aiv_vec"] > max(0.8, busy["aiv_mte2"], busy["aiv_mte3"]),
    ),
    "rms_norm": Entry(
        "--shape 2048x1024",
        "With less arithmetic than softmax, the vector lane ({aiv_vec:.0%} busy) and the load lane ({aiv_mte2:.0%}) "
        "are nearly level.",
        lambda busy: abs(busy["aiv_vec"] - busy["aiv_mte2"]) < 0.2,
    ),
    "resize_bilinear": Entry(
        "--shape 720x1280x3 --size 384x640",
        "Gathering and blending keep the vector lane {aiv_vec:.0%} busy, while rows arrive ({aiv_mte2:.0%}) ahead of "
        "need.",
        lambda busy: busy["aiv_vec"] > max(0.85, busy["aiv_mte2"]),
    ),
    "matmul": Entry(
        "--shape 1024x1536x1024",
        "The cube is busy only {aic_mac:.0%} of the time, because it waits for the load lane ({aic_mte2:.0%}); the "
        "pink bars write out finished tiles.",
        lambda busy: busy["aic_mte2"] > 0.85 and busy["aic_mac"] < 0.7,
    ),
    "matmul_leaky_relu": Entry(
        "--shape 1536x1024x512",
        "The cube cores load ({aic_mte2:.0%} busy) and multiply ({aic_mac:.0%}); the vector cores wait for each tile "
        "of the product, and compute for {aiv_vec:.0%} of their time.",
        lambda busy: busy["aiv_vec"] < 0.2 < busy["aic_mac"],
    ),
    "bicubic_aa": Entry(
        "",
        "The scalar units of the vector cores work out the weights ({aiv_scalar:.0%} busy), and the cubes, which apply "
        "them, are busy for {aic_mac:.0%} of the time.",
        lambda busy: busy["aiv_scalar"] > 3 * busy["aic_mac"],
    ),
    "winograd": Entry(
        "",
        "Three stages take turns: the vector cores transform ({aiv_vec:.0%} busy in all), the cubes multiply "
        "({aic_mac:.0%}), and the vector cores transform back.",
        lambda busy: busy["aiv_vec"] > busy["aic_mac"] > 0,
    ),
    "aipp": Entry(
        "--shape 1x720x1280x3",
        "Each core runs one SIMT function, whose threads read and write GM themselves: the vector lane is "
        "{aiv_vec:.0%} busy, and there is no load or store lane.",
        lambda busy: busy["aiv_vec"] > 0.9 and busy["aiv_mte2"] == busy["aiv_mte3"] == 0,
    ),
    "pad_edge": Entry(
        "--shape 64x448x448 --pads 0:0,3:3,3:3",
        "Padding is nearly all copying: loads are busy {aiv_mte2:.0%} of the time and stores {aiv_mte3:.0%}, while "
        "filling in the edges takes the vector lane {aiv_vec:.0%}.",
        lambda busy: min(busy["aiv_mte2"], busy["aiv_mte3"]) > 2 * busy["aiv_vec"] > 0,
    ),
}
BUFFERING = "rms_norm --shape 24x1024 --rows 4 --cores 1 --buffers"


def launched(command: str) -> Launch:
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()) as printed:
        if main(["op", *command.split(), "--out", folder]):
            sys.exit(f"`npuemu op {command}` failed:\n{printed.getvalue()}")
        return max(load_run(folder), key=lambda launch: launch.cycles)


def operator(name: str) -> str:
    entry = ENTRIES[name]
    command = f"{name} {entry.options}".strip()
    launch = launched(command)
    busy = {pipe: use.ratio for pipe, use in launch.pipes.items()}
    if not entry.holds(busy):
        sys.exit(f"the reading of {name} is no longer true, so reword it: {entry.reading.format(**busy)}")
    shrink(pictures.timeline(launch, None, brief=True), HERE / f"{name}.png")
    first = f"{launch.duration_us:,.1f} µs on {launch.chip.name}, {bound(launch)}."
    return section(name, name, f"`npuemu op {command}`", first, entry.reading.format(**busy))


def buffering() -> str:
    single, double = (launched(f"{BUFFERING} {buffers}") for buffers in (1, 2))
    before, after = (launch.pipes["aiv_vec"] for launch in (single, double))
    if not (double.cycles < single.cycles and after.ratio > before.ratio):
        sys.exit("a second buffer no longer helps this kernel; choose another")
    sheet = pictures.comparison({"A, one buffer": single, "B, two buffers": double}, verdict(single, double))
    shrink(sheet, HERE / "buffering.png")
    return section(
        "Single against double buffering",
        "buffering",
        f"`npuemu op {BUFFERING} 1 --out A`, the same with `--buffers 2 --out B`, and "
        "`npuemu diff A B --picture ab.png`",
        f"With one buffer the vector unit waits while the next rows load: it is {before.ratio:.0%} busy, and the "
        f"launch takes {single.duration_us:,.1f} µs.",
        f"With two they load while it computes: it is {after.ratio:.0%} busy, and the "
        f"launch takes {double.duration_us:,.1f} µs.",
    )


def front_page() -> None:
    """The README's picture, which is the demo's uneven tiling."""
    launch = launched("resize_bilinear --shape 600x512x3 --size 720x614 --tile-h 14")
    shrink(pictures.timeline(launch, None, brief=True), HERE.parent / "docs" / "timeline.png")


def section(title: str, name: str, command: str, first: str, second: str) -> str:
    return f"## {title}\n\n{command}\n\n![The timeline of {name}]({name}.png)\n\n- {first}\n- {second}\n"


def shrink(sheet: Sheet, path: Path) -> None:
    """Save a picture with a palette, which takes a third of the bytes."""
    full = io.BytesIO()
    sheet.save(full, "png")
    with Image.open(full) as image, atomic_write(path) as stream:
        image.convert("RGB").quantize(256, Image.Quantize.MEDIANCUT).save(stream, "png", optimize=True)


def redraw(wanted: list[str]) -> None:
    names, page = ["buffering", *ENTRIES], HERE / "README.md"
    for name in set(wanted) - set(names):
        sys.exit(f"the gallery has no {name}; it has {', '.join(names)}")
    earlier = re.split(r"\n(?=## )", page.read_text("utf-8")) if wanted and page.exists() else []
    sections = [INTRODUCTION]
    for name in names:
        kept = next((text for text in earlier if f"({name}.png)" in text and name not in wanted), None)
        if kept is None:
            print(f"drawing {name}", flush=True)
        sections.append(kept or (buffering() if name == "buffering" else operator(name)))
    with atomic_write(page) as stream:
        stream.write("\n".join(sections).encode())
    if not wanted or "resize_bilinear" in wanted:
        front_page()


if __name__ == "__main__":
    redraw(sys.argv[1:])
