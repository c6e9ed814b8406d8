"""What the checks cost, and how that grows with the length of a kernel. It needs fork, so not Windows."""

import multiprocessing
import platform
import resource
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from rich.console import Console
from rich.table import Table

import npuemu
from npuemu.ops import add, matmul, resize_bilinear

RUNS = 3
GROWTH = 10

Workload = Callable[[], object]


def adding(tiles: int) -> Workload:
    x, y = np.random.default_rng(0).random((2, 48 * tiles * 4096), np.float32)
    return partial(add.run, x, y, tile=4096, buffers=2, cores=48)


def multiplying(k: int) -> Workload:
    rng = np.random.default_rng(0)
    a, b = (rng.random(shape, np.float32).astype(np.float16) for shape in ((1024, k), (k, 1024)))
    return partial(matmul.run, a, b, base_m=128, base_n=256, base_k=64)


def resizing(images: int) -> Workload:
    batch = np.random.default_rng(0).integers(0, 256, (images, 480, 640, 3), np.uint8)
    return partial(resize_bilinear.run, batch, (224, 224), tile_h=5)


WORKLOADS = {
    "add: 48 cores, 32 tiles of 4096": (adding, 32),
    "matmul: float16, 1024 cubed": (multiplying, 1024),
    "resize_bilinear: 480x640x3 to 224x224": (resizing, 1),
}
"""How to make each workload, and the size that is multiplied to give it more tiles."""
_made: dict[tuple[str, int], Workload] = {}
"""A forked process finds its inputs here, so that they are not copied to it."""


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int
    """The most that the process grew, less the result."""
    instructions: int


def cost(name: str, times: int, check: str) -> Cost:
    """The time is this thread's alone, so that neither a busy machine nor idling BLAS threads count."""
    workload = _made[name, times]
    with npuemu.Device(check=check) as device:
        before, start = resident_peak(), time.thread_time()
        result = np.asarray(workload())
        seconds, grown = time.thread_time() - start, resident_peak() - before
    return Cost(seconds, grown - result.nbytes, sum(launch.instructions for launch in device.launches))


def resident_peak() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def best_costs(name: str, times: int, runs: int) -> tuple[Cost, Cost]:
    """With checks on and off, in turns. Each run is a forked process, which has a peak of its own."""
    make, size = WORKLOADS[name]
    _made[name, times] = make(size * times)
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        costs = [pool.apply(cost, (name, times, check)) for check in ("default", "off") * runs]
    _made.clear()
    return min(costs[::2]), min(costs[1::2])


def warm_up() -> None:
    """Import and compile all that the kernels use, before any process is forked."""
    with npuemu.Device():
        add.run(np.ones(64, np.float32), np.ones(64, np.float32))
        matmul.run(np.ones((16, 16), np.float16), np.ones((16, 16), np.float16))
        resize_bilinear.run(np.ones((8, 8, 3), np.uint8), (4, 4))


def main() -> None:
    table = Table("workload", "size", "instructions", "time against checks off", "time", "peak memory")
    table.caption = (
        f"Targets: at most 2 against checks off; growth, with checks on, of at most x{GROWTH}. CPU time, best of "
        f"{RUNS} runs at x1 and one run at x{GROWTH}, Python {platform.python_version()} on {platform.machine()}"
    )
    warm_up()
    for name in WORKLOADS:
        (on, off), (large, large_off) = best_costs(name, 1, RUNS), best_costs(name, GROWTH, 1)
        plain = f"{on.seconds:.2f} s", f"{on.peak_bytes / 2**20:.0f} MiB"
        growth = f"x{large.seconds / on.seconds:.1f}", f"x{large.peak_bytes / on.peak_bytes:.1f}"
        table.add_row(name, "x1", f"{on.instructions:,}", f"{on.seconds / off.seconds:.2f}", *plain)
        table.add_row("", f"x{GROWTH}", f"{large.instructions:,}", f"{large.seconds / large_off.seconds:.2f}", *growth)
        table.add_section()
    Console(width=130).print(table)


if __name__ == "__main__":
    main()
