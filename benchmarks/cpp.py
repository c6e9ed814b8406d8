"""How long a small C++ program takes to build, and how fast it runs beside the same kernel in Python."""

import os
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import npuemu
from npuemu import asc, cpp
from npuemu.cpp.binary import Binary
from npuemu.cpp.build import CACHE, Recipe, preprocess
from npuemu.testing.alias import asc_alias

RUNS = 9
EXAMPLES = Path(__file__).parents[1] / "examples"
ADD, SCALE = EXAMPLES / "cpp" / "add_queues.asc", EXAMPLES / "cpp" / "padded_tail.asc"


@asc.jit
def scale(x, y, length: int, tile: int, factor: float):
    """padded_tail.asc in Python."""
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x, length)
    y_gm.set_global_buffer(y, length)
    pipe = asc.TPipe()
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(inputs, 2, tile * 4)
    pipe.init_buffer(outputs, 2, tile * 4)
    for start in range(asc.get_block_idx() * tile, length, asc.get_block_num() * tile):
        count = length - start if length - start < tile else tile
        burst = asc.DataCopyExtParams(1, count * 4, 0, 0, 0)
        a = inputs.alloc_tensor(asc.float32)
        asc.data_copy_pad(a, x_gm[start:], burst, asc.DataCopyPadExtParams(asc.float32, False, 0, 0, 0.0))
        inputs.enque(a)
        a, b = inputs.deque(asc.float32), outputs.alloc_tensor(asc.float32)
        asc.muls(b, a, factor, count)
        inputs.free_tensor(a)
        outputs.enque(b)
        b = outputs.deque(asc.float32)
        asc.data_copy_pad(y_gm[start:], b, burst)
        outputs.free_tensor(b)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(what: str, in_cpp: Callable[[], object], in_python: Callable[[], object]) -> None:
    assert in_cpp() == in_python()
    ours, python = np.min([(seconds(in_cpp), seconds(in_python)) for _ in range(RUNS)], axis=0)
    print(f"  {what:34} C++ {ours * 1e3:6.0f} ms   Python {python * 1e3:6.0f} ms   ratio {ours / python:.2f}")


def command(source: Path) -> int:
    return subprocess.run([sys.executable, "-m", "npuemu", "run", source], capture_output=True, check=True).returncode


def instructions(launch: Callable[..., npuemu.Launch], *arguments: object) -> Callable[[], int]:
    return lambda: launch(*arguments).instructions


def build(tile: int) -> None:
    Binary(preprocess(Recipe((ADD,), (f"TILE={tile}",))))


def main() -> None:
    with asc_alias():
        add = runpy.run_path(str(EXAMPLES / "add.py"))["add"]
    x, y, z = np.random.default_rng(0).random((3, 8 * 32768), np.float32)
    with tempfile.TemporaryDirectory() as os.environ[CACHE]:
        print(f"Building {ADD.name}; the target is under 5 s")
        for what, tile in (("with an empty cache", 4096), ("after a change", 256), ("unchanged", 256)):
            print(f"  {what:34} {seconds(partial(build, tile)):.2f} s")

        print(f"Beside its twin in Python, best of {RUNS}; the target is a ratio of at most 1")
        compare("`npuemu run` of add", partial(command, ADD), partial(command, EXAMPLES / "add.py"))
        for tile in (4096, 256):
            in_cpp = cpp.load(ADD, "add<float>", defines={"TILE": tile})
            twins = instructions(in_cpp[8], x, y, z, 32768), instructions(add[8], x, y, z, 32768, tile)
            compare(f"a launch of add, tiles of {tile}", *twins)
        for tile in (4096, 256):
            tiling = {"length": x.size - 3, "tile": tile, "factor": 3.0}
            twins = (
                instructions(cpp.load(SCALE)[8], x, y, tiling),
                instructions(scale[8], x, y, *tiling.values()),
            )
            compare(f"a launch of scale, tiles of {tile}", *twins)


if __name__ == "__main__":
    main()
