"""Takes the screenshot of html.md. It needs Playwright, and chromium on PATH."""

import io
import shutil
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

import npuemu
from npuemu.ops import add
from npuemu.report.html import save_html

with npuemu.Device(timing_only=True, advise=True) as device:
    x = np.empty(2 * 6 * 8192, np.float32)
    add.run(x, x, tile=8192, buffers=1, cores=2)

with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "report.html")
    save_html(device.launches[0], path)
    browser = playwright.chromium.launch(
        executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
    )
    page = browser.new_page(viewport={"width": 1200, "height": 900}, offline=True)
    page.goto(path.as_uri())
    page.locator("#window:not(:empty)").wait_for()
    page.click("#lanes", position={"x": 640, "y": 66})
    page.evaluate("new Promise(requestAnimationFrame)")
    bench = page.locator("#bench").bounding_box()
    shot = page.screenshot(clip={"x": 0, "y": 0, "width": 1200, "height": bench["y"] + bench["height"] + 8})
Image.open(io.BytesIO(shot)).convert("RGB").quantize(256).save(Path(__file__).with_name("html.png"), optimize=True)
