"""Growth with ten times the tiles, the largest matmul, many launches, and start-up. It needs fork, so not Windows."""

import multiprocessing
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np
from checks import resident_peak
from rich.console import Console
from rich.table import Table
from speed import add

import npuemu
from npuemu.ops import matmul

MIB = 2**20
MODES = {
    "values, checks on": {},
    "values, checks off": {"check": "off"},
    "timing only, checks on": {"timing_only": True},
    "timing only, checks off": {"timing_only": True, "check": "off"},
    "totals, values, checks on": {"trace": "totals"},
    "totals, values, checks off": {"trace": "totals", "check": "off"},
    "totals, timing only, checks off": {"trace": "totals", "timing_only": True, "check": "off"},
}


def alone(function: Callable, *arguments):
    """In a forked process, which has a peak of its own."""
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(function, arguments)


def adding(tiles: int, settings: dict) -> tuple[float, float]:
    """Seconds, and the MiB that the launch adds to the peak."""
    x, y, z = np.ones((3, 48 * tiles * 4096), np.float32)
    with npuemu.Device(**settings):
        before, start = resident_peak(), time.process_time()
        add[48](x, y, z, tiles * 4096, 4096)
        return time.process_time() - start, (resident_peak() - before) / MIB


def largest_matmul(trace: str) -> tuple[int, float, float]:
    a, b = np.empty((2, 8192, 8192), np.float16)
    with npuemu.Device(timing_only=True, check="off", trace=trace) as device:
        start = time.perf_counter()
        matmul.run(a, b, base_m=128, base_n=256, base_k=64, cores=24)
        return device.launches[0].instructions, time.perf_counter() - start, resident_peak() / MIB


def many_launches(launches: int) -> list[float]:
    """The peak in MiB after each fifth of them."""
    peaks = []
    for _ in range(5):
        for _ in range(launches // 5):
            add[2](*np.ones((3, 256), np.float32), 128, 64)
        peaks.append(resident_peak() / MIB)
    return peaks


def start_up(*arguments: str) -> float:
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def main() -> None:
    console = Console(width=130)
    add[1](*np.ones((3, 64), np.float32), 64, 64)
    table = Table("add on 48 cores", "32 tiles", "320 tiles", "time", "MiB at 32", "MiB at 320")
    table.caption = "Targets: time x12 at most; memory no faster than the trace, and flat with totals. CPU time"
    for mode, settings in MODES.items():
        small = [alone(adding, 32, settings) for _ in range(2)]
        long, grown = alone(adding, 320, settings)
        short, used = np.median([*small, alone(adding, 32, settings)], axis=0)
        table.add_row(mode, f"{short:.2f} s", f"{long:.2f} s", f"x{long / short:.1f}", f"{used:.0f}", f"{grown:.0f}")
    console.print(table)
    for trace in ("full", "totals"):
        instructions, seconds, peak = alone(largest_matmul, trace)
        console.print(
            f"matmul, 8192 cubed on 24 cores, timing only, checks off, trace={trace}: {instructions:,} instructions in "
            f"{seconds:.0f} s ({instructions / seconds:,.0f} a second), peak {peak:.0f} MiB; targets 90 s, 1024 MiB"
        )
    peaks = ", ".join(f"{peak:.1f}" for peak in alone(many_launches, 5000))
    console.print(f"peak MiB after each 1000 of 5000 launches: {peaks}")
    console.print(f"import npuemu: {start_up('-c', 'import npuemu'):.2f} s; target 0.4")
    console.print(f"npuemu --help: {start_up('-m', 'npuemu', '--help'):.2f} s; target 0.5")


if __name__ == "__main__":
    main()
