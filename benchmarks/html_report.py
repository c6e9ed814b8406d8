"""How the HTML report's size, opening and frames grow with the launch. It needs Playwright and Chromium."""

import importlib.util
import os
import platform
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rich.console import Console
from rich.table import Table

import npuemu
from npuemu.ops import add
from npuemu.report.html import save_html

SIZES = [(2_000, 1), (20_000, 1), (200_000, 1), (200_000, 48), (950_000, 48)]
"""Instructions and cores. One core has all its instructions on screen at once; 48 fill the screen with lanes."""
TILE, INSTRUCTIONS_PER_TILE = 256, 12.5

WHEEL = [-80] * 30 + [80] * 30
"""Zooms in by a factor of 3,000, and out again."""

_FRAME = """deltaY => new Promise(done => {
    const lanes = document.getElementById("lanes"), {x, y, width} = lanes.getBoundingClientRect();
    lanes.dispatchEvent(new WheelEvent("wheel", {clientX: x + 0.6 * width, clientY: y + 40, deltaY}));
    requestAnimationFrame(() => done(lanes.getContext("2d").getImageData(0, 0, 1, 1).width));
})"""
"""Reading a pixel back makes each frame's time include its painting."""


class Cost(NamedTuple):
    megabytes: float
    write_seconds: float
    open_seconds: float
    median_ms: float
    slow_ms: float


def launched(instructions: int, cores: int) -> npuemu.Launch:
    x = np.empty(round(instructions / INSTRUCTIONS_PER_TILE) * TILE, np.float32)
    with npuemu.Device(timing_only=True, check="off") as device:
        add.run(x, x, tile=TILE, buffers=2, cores=cores)
    return device.launches[0]


def cost(browser: Any, launch: npuemu.Launch, path: Path) -> Cost:
    start = time.thread_time()
    save_html(launch, path)
    written = time.thread_time() - start
    page = browser.new_page(viewport={"width": 1366, "height": 768}, offline=True)
    meter = page.context.new_cdp_session(page)
    meter.send("Performance.enable", {"timeDomain": "threadTicks"})

    def seconds() -> float:
        """CPU time of the page's own thread, so that a busy machine does not count."""
        metrics = meter.send("Performance.getMetrics")["metrics"]
        return float(next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration"))

    page.goto(path.as_uri())
    page.locator("#window:not(:empty)").wait_for(timeout=120_000)
    times = [seconds()]
    for turn in WHEEL:
        page.evaluate(_FRAME, turn)
        times.append(seconds())
    median, slow = np.percentile(np.diff(times) * 1000, [50, 95])
    page.close()
    return Cost(path.stat().st_size / 1e6, written, times[0], median, slow)


def main() -> None:
    program = shutil.which(os.environ.get("NPUEMU_CHROMIUM", "chromium"))
    if not (program and importlib.util.find_spec("playwright")):
        print("html_report: not measured; it needs playwright, and chromium on PATH or in NPUEMU_CHROMIUM")
        return
    from playwright.sync_api import sync_playwright

    table = Table("instructions", "cores", "file", "writing", "opening", "median frame", "95th percentile")
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])
        table.caption = (
            f"In brackets, against the first row. CPU time; writing includes the analysis. 60 Hz allows 16.7 ms. "
            f"Headless Chromium {browser.version} on {platform.machine()}, 1366 by 768"
        )
        first = None
        for instructions, cores in SIZES:
            launch = launched(instructions, cores)
            own = cost(browser, launch, Path(folder, "report.html"))
            first = first or own
            units = "{:.2f} MB", "{:.2f} s", "{:.2f} s", "{:.1f} ms", "{:.1f} ms"
            cells = (
                f"{unit.format(value)} (x{value / base:.1f})"
                for unit, value, base in zip(units, own, first, strict=True)
            )
            table.add_row(f"{launch.instructions:,}", str(cores), *cells)
    Console(width=130).print(table)


if __name__ == "__main__":
    main()
