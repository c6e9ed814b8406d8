"""Enlarge a photograph on an emulated NPU under three tilings, check the pixels and compare the times."""

import argparse
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.cbook import get_sample_data
from numpy.typing import NDArray
from PIL import Image
from rich import box
from rich.console import Console
from rich.table import Table

import npuemu
from npuemu.ops import resize_bilinear

CHIP = "Ascend910B1"
PHOTOGRAPH = "grace_hopper.jpg"  # public domain; matplotlib ships it
OUTPUT_SIZE = (720, 614)
TILINGS = {  # output rows in a work item, and what follows from that
    "even-bands": (15, "720 rows make 48 items of 15, one for each vector core."),
    "uneven-bands": (14, "Items of 14 rows make 52, so a few cores take a second while the rest stand idle."),
    "single-rows": (1, "The cores are balanced, but every row reloads its tables and starts with an empty row cache."),
}
PIPES = {"aiv_vec": "V (vector)", "aiv_mte2": "MTE2 (load)", "aiv_mte3": "MTE3 (store)", "aiv_scalar": "S (scalar)"}
PILLOW_LEVELS = 2  # Pillow rounds after each axis and the operator truncates, so each strays by about one


class Result(NamedTuple):
    name: str
    tiling: resize_bilinear.Tiling
    launch: npuemu.Launch
    pixels: NDArray[np.uint8]


def resize(photograph: NDArray[np.uint8], name: str, tile_h: int) -> Result:
    with npuemu.Device(CHIP, check="strict") as device:
        tiling = resize_bilinear.tiling(shape=photograph.shape, output_size=OUTPUT_SIZE, dtype="uint8", tile_h=tile_h)
        pixels = resize_bilinear.run(photograph, OUTPUT_SIZE, tile_h=tile_h)
    return Result(name, tiling, device.launches[-1], pixels)


def verify(photograph: NDArray[np.uint8], results: list[Result]) -> str:
    """Say how well the pixels agree with two other implementations, or exit if they do not."""
    expected = resize_bilinear.reference(photograph, OUTPUT_SIZE)
    for result in results:
        if wrong := np.count_nonzero(result.pixels != expected):
            sys.exit(f"{result.name}: {wrong} of {expected.size} values differ from the NumPy reference")
    # Pillow is comparable only in enlarging: in shrinking, it anti-aliases.
    pillow = Image.fromarray(photograph).resize(OUTPUT_SIZE[::-1], Image.Resampling.BILINEAR)
    levels = np.abs(np.asarray(pillow, int) - expected).max()
    if levels > PILLOW_LEVELS:
        sys.exit(f"the picture differs from Pillow's by up to {levels} levels")
    return f"All {expected.size:,} values equal the NumPy reference each time, and are within {levels} of Pillow's."


def comparison(results: list[Result]) -> Table:
    table = Table("", box=box.SIMPLE_HEAD)
    for result in results:
        table.add_column(result.name, justify="right")
    launches, tilings = [result.launch for result in results], [result.tiling for result in results]
    best = min(launch.cycles for launch in launches)
    table.add_row("time", *(f"{launch.duration_us:.2f} us" for launch in launches), style="bold")
    table.add_row("relative to the best", *(f"{launch.cycles / best:.2f}x" for launch in launches))
    table.add_row("tile, rows x columns", *(f"{tiling.tile_h} x {tiling.tile_w}" for tiling in tilings))
    table.add_row("items / cores", *(f"{tiling.items} / {tiling.block_dim}" for tiling in tilings))
    table.add_row("instructions", *(f"{launch.instructions:,}" for launch in launches))
    for pipe, label in PIPES.items():
        uses = [launch.pipes[pipe] for launch in launches]
        table.add_row(f"{label} busy", *(f"{use.time_us:.2f} us {use.ratio:4.0%}" for use in uses))
    return table


def save(results: list[Result], folder: Path) -> list[tuple[str, Path]]:
    written = []
    for result in results:
        picture, trace = folder / f"{result.name}.png", folder / f"{result.name}.perfetto.json"
        npuemu.save_timeline(result.launch, picture, title=f"resize_bilinear, {result.name}")
        npuemu.save_perfetto(result.launch, trace)
        written += [("timeline", picture), ("for ui.perfetto.dev", trace)]
    draft = folder / "resized.png.part"
    Image.fromarray(results[0].pixels).save(draft, "PNG")
    return [*written, ("the photograph", draft.replace(folder / "resized.png"))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("out/demo"), help="default: %(default)s")
    folder = parser.parse_args().folder
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make the folder {folder}: {error.strerror}")

    with get_sample_data(PHOTOGRAPH) as file:
        photograph = np.array(Image.open(file).convert("RGB"))
    console = Console(markup=False, highlight=False, emoji=False)
    before, after = (f"{height} x {width}" for height, width in (photograph.shape[:2], OUTPUT_SIZE))
    console.print(f"Resizing {PHOTOGRAPH} from {before} to {after} on an emulated {CHIP}", style="bold")
    results = [resize(photograph, name, tile_h) for name, (tile_h, _) in TILINGS.items()]
    console.print(verify(photograph, results), style="green", soft_wrap=True)
    console.print(comparison(results))
    console.print("Busy times are means over the cores; percentages are of the time that a core ran.", soft_wrap=True)
    console.print("Times are predictions; docs/timing.md gives the model and its measured error.\n", soft_wrap=True)
    for name, (_, lesson) in TILINGS.items():
        console.print(f"{name + ':':14}{lesson}", soft_wrap=True)
    console.print()
    for role, path in save(results, folder):
        console.print(f"{role + ':':21}{path}", soft_wrap=True)


if __name__ == "__main__":
    try:
        main()
    except (npuemu.UsageError, OSError) as error:
        sys.exit(f"error: {error}")
