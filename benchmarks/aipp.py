"""The emulator's time for a 1080p frame of AIPP, under every tiling key. The target is 10 s with values and checks."""

import json
import platform
import sys
import time

import numpy as np
from rich.console import Console
from rich.table import Table

import npuemu
from npuemu.ops import aipp

HEIGHT, WIDTH = 1080, 1920
TARGET_SECONDS = 10
NORMALISED = {f"{name}_chn_{c}": value for name, value in (("min", 116.28), ("var_reci", 0.0175)) for c in range(3)}
GRAY = {f"matrix_r{r}c{c}": 0 if r else (76, 150, 30)[c] for r in range(3) for c in range(3)}
GRAY |= {f"output_bias_{c}": 0 for c in range(3)}
JOBS = {
    "RGB": ("RGB888_U8", 3, {}, {}),
    "NV12 to YUV444": ("YUV420SP_U8", 3, {}, {}),
    "RGB, converted": ("RGB888_U8", 3, {"csc_switch": True}, {}),
    "XRGB to gray": ("XRGB8888_U8", 4, {"csc_switch": True, **GRAY}, {}),
    "NV12 to BGR": ("YUV420SP_U8", 3, {"csc_switch": True}, {}),
    "gray": ("YUV400_U8", 1, {}, {}),
    "NV12 to BGR, dynamic": ("YUV420SP_U8", 3, {"csc_switch": True}, {"dynamic": True}),
    "RGB, converted, dynamic": ("RGB888_U8", 3, {"csc_switch": True}, {"dynamic": True}),
}
"""The format, the tensor's last axis, other fields, and knobs. Every output is float16 NCHW."""


def measure(images: np.ndarray, config: str, knobs: dict, check: str) -> tuple[npuemu.Launch, float, float]:
    """The launch, and its seconds by the wall clock and of CPU time."""
    with npuemu.Device("Ascend950", check=check) as device:
        wall, cpu = time.perf_counter(), time.process_time()
        y = aipp.run(images, config, **knobs)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    np.testing.assert_array_equal(y, aipp.reference(images, config))
    return device.launches[0], wall, cpu


def main() -> None:
    table = Table(
        "job, with values and strict checks", "key", "predicted us", "wall s", "CPU s", "CPU against checks off"
    )
    table.caption = f"One run each, Python {platform.python_version()} on {platform.machine()}"
    slow = []
    for name, (kind, depth, fields, knobs) in JOBS.items():
        images = np.random.default_rng(0).integers(0, 256, (1, HEIGHT, WIDTH, depth), np.uint8)
        config = json.dumps({"aipp_mode": "static", "input_format": kind, **NORMALISED, **fields})
        key = aipp.tiling(images_shape=images.shape, config=config, **knobs).tiling_key
        launch, wall, cpu = measure(images, config, knobs, "strict")
        ratio = cpu / measure(images, config, knobs, "off")[2]
        table.add_row(name, str(key), *(f"{number:.2f}" for number in (launch.duration_us, wall, cpu, ratio)))
        if min(wall, cpu) > TARGET_SECONDS:  # a busy machine inflates the one, and threads the other
            slow.append(name)
    Console(width=130).print(table)
    if slow:
        sys.exit(f"slower than the target of {TARGET_SECONDS} s by both clocks: {'; '.join(slow)}")


if __name__ == "__main__":
    main()
