"""Emulated instructions a second, flags and barriers included. Run it with `make benchmark`."""

import platform
import time
from collections.abc import Callable

import numpy as np
from rich.console import Console
from rich.table import Table

import npuemu
from npuemu import asc
from npuemu.ops import matmul, resize_bilinear

RUNS = 5
MODES = {
    "values, checks on": {},
    "values, checks off": {"check": "off"},
    "timing only, checks off": {"timing_only": True, "check": "off"},
}


@asc.jit
def add(x, y, z, per_core: int, tile: asc.ConstExpr[int]):
    """The usual first kernel, with a double-buffered queue for each operand."""
    x_gm, y_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + asc.get_block_idx() * per_core)
    y_gm.set_global_buffer(y + asc.get_block_idx() * per_core)
    z_gm.set_global_buffer(z + asc.get_block_idx() * per_core)
    pipe = asc.TPipe()
    xs, ys, zs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(xs, 2, tile * x.dtype.sizeof())
    pipe.init_buffer(ys, 2, tile * x.dtype.sizeof())
    pipe.init_buffer(zs, 2, tile * x.dtype.sizeof())
    for start in range(0, per_core, tile):
        a, b = xs.alloc_tensor(x.dtype), ys.alloc_tensor(x.dtype)
        asc.data_copy(a, x_gm[start:], tile)
        asc.data_copy(b, y_gm[start:], tile)
        xs.enque(a)
        ys.enque(b)
        a, b, c = xs.deque(x.dtype), ys.deque(x.dtype), zs.alloc_tensor(x.dtype)
        asc.add(c, a, b, tile)
        zs.enque(c)
        xs.free_tensor(a)
        ys.free_tensor(b)
        c = zs.deque(x.dtype)
        asc.data_copy(z_gm[start:], c, tile)
        zs.free_tensor(c)


def workloads() -> dict[str, Callable[[], object]]:
    rng = np.random.default_rng(0)
    x, y, z = rng.random((3, 48 * 32 * 4096), np.float32)
    a, b = rng.random((2, 1024, 1024), np.float32).astype(np.float16)
    image = rng.integers(0, 256, (480, 640, 3), np.uint8)
    return {
        "add: 48 cores, 32 tiles of 4096, double-buffered": lambda: add[48](x, y, z, 32 * 4096, 4096),
        "matmul: float16, 1024 cubed": lambda: matmul.run(a, b, base_m=128, base_n=256, base_k=64),
        "resize_bilinear: 480x640x3 to 224x224": lambda: resize_bilinear.run(image, (224, 224)),
    }


def best_rate(workload: Callable[[], object], settings: dict) -> tuple[int, float]:
    """The instructions of one run, and the best rate of several."""
    seconds = []
    for _ in range(RUNS):
        with npuemu.Device(**settings) as device:
            start = time.perf_counter()
            workload()
            seconds.append(time.perf_counter() - start)
    instructions = sum(launch.instructions for launch in device.launches)
    return instructions, instructions / min(seconds)


def main() -> None:
    table = Table("workload", "mode", "instructions", "a second", "time against checks off")
    table.caption = f"Best of {RUNS} runs, Python {platform.python_version()} on {platform.machine()}"
    for name, workload in workloads().items():
        rates = {mode: best_rate(workload, settings) for mode, settings in MODES.items()}
        for i, (mode, (instructions, rate)) in enumerate(rates.items()):
            ratio = rates["values, checks off"][1] / rate
            table.add_row("" if i else name, mode, f"{instructions:,}", f"{rate:,.0f}", f"{ratio:.2f}")
        table.add_section()
    Console(width=130).print(table)


if __name__ == "__main__":
    main()
