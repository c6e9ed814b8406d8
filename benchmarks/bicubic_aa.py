"""How long the emulator takes to resize a 3x1080x1920 image to 224x224. The target is 30 s with values and checks."""

import platform
import sys
import time

import numpy as np
from rich.console import Console
from rich.table import Table

import npuemu
from npuemu.ops import bicubic_aa

SHAPE, SIZE = (1, 3, 1080, 1920), (224, 224)
TARGET_SECONDS = 30
TOLERANCE = 1e-5
CHECKED, UNCHECKED = "values, strict checks", "values, checks off"
MODES = {
    CHECKED: {"check": "strict"},
    UNCHECKED: {"check": "off"},
    "timing only, checks off": {"timing_only": True, "check": "off"},
}


def measure(x: np.ndarray, expected: np.ndarray, settings: dict) -> tuple[npuemu.Launch, float, float]:
    """The launch, and its seconds by the wall clock and of CPU time."""
    with npuemu.Device(**settings) as device:
        wall, cpu = time.perf_counter(), time.process_time()
        y = bicubic_aa.run(x, SIZE)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    if not settings.get("timing_only"):
        np.testing.assert_allclose(y, expected, rtol=0, atol=TOLERANCE)
    return device.launches[0], wall, cpu


def main() -> None:
    x = np.random.default_rng(0).uniform(-1, 1, SHAPE).astype(np.float32)
    expected = bicubic_aa.reference(x, SIZE)
    results = {mode: measure(x, expected, settings) for mode, settings in MODES.items()}
    table = Table("mode", "instructions", "cycles", "wall s", "CPU s", "CPU against checks off")
    table.caption = f"One run each, Python {platform.python_version()} on {platform.machine()}"
    for mode, (launch, wall, cpu) in results.items():
        ratio = cpu / results[UNCHECKED][2]
        table.add_row(mode, f"{launch.instructions:,}", f"{launch.cycles:,}", *(f"{n:.2f}" for n in (wall, cpu, ratio)))
    Console(width=130).print(table)
    if min(results[CHECKED][1:]) > TARGET_SECONDS:  # a busy machine inflates the one, and threads the other
        sys.exit(f"slower than the target of {TARGET_SECONDS} s by both clocks")


if __name__ == "__main__":
    main()
