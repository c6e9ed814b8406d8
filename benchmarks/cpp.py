"""How long a small C++ program takes to build, and how fast it runs beside the same kernel in Python."""

import os
import runpy
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import npuemu
from npuemu.cpp.binary import Binary
from npuemu.cpp.build import CACHE, Recipe, preprocess
from npuemu.testing.alias import asc_alias

RUNS = 9
EXAMPLES = Path(__file__).parents[1] / "examples"
SOURCE = EXAMPLES / "cpp" / "add_queues.asc"
# Blocks, elements for each, and the length of a tile.
SIZES = {"the example": (8, 32768, 4096), "many small tiles": (8, 32768, 128), "every core": (48, 8192, 1024)}


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def build(tile: int) -> None:
    Binary(preprocess(Recipe((SOURCE,), (f"TILE={tile}",))))


def compare(in_python: npuemu.asc.decorator.JITFunction, blocks: int, per_core: int, tile: int) -> str:
    in_cpp = npuemu.cpp.load(SOURCE, "add<float>", defines={"TILE": tile})
    x, y = np.random.default_rng(0).random((2, blocks * per_core), np.float32)
    z = np.zeros_like(x)
    count = in_cpp[blocks](x, y, z, per_core).instructions
    assert np.array_equal(z, x + y)
    assert count == in_python[blocks](x, y, z, per_core, tile).instructions
    pairs = [
        (
            seconds(lambda: in_cpp[blocks](x, y, z, per_core)),
            seconds(lambda: in_python[blocks](x, y, z, per_core, tile)),
        )
        for _ in range(RUNS)
    ]
    cpp, python = np.min(pairs, axis=0)
    return f"{count:7,} instructions  C++ {cpp * 1e3:6.1f} ms  Python {python * 1e3:6.1f} ms  ratio {cpp / python:.2f}"


def main() -> None:
    with asc_alias():
        twin = runpy.run_path(str(EXAMPLES / "add.py"))["add"]
    with tempfile.TemporaryDirectory() as os.environ[CACHE]:
        print(f"Building {SOURCE.name}; the target is under 5 s")
        for what, tile in (("with an empty cache", 4096), ("after a change", 2048), ("unchanged", 2048)):
            print(f"  {what:20} {seconds(lambda tile=tile: build(tile)):.2f} s")
        print(f"A launch beside that of add.py, best of {RUNS}; the target is a ratio of at most 1")
        for what, size in SIZES.items():
            print(f"  {what:20} {compare(twin, *size)}")


if __name__ == "__main__":
    main()
