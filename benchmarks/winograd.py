"""How long it takes to emulate a convolution of 1 x 32 x 56 x 56 with 32 filters. The status is 1 if that is slow."""

import platform
import sys
import time

import numpy as np
from rich.console import Console
from rich.table import Table

import npuemu
from npuemu.ops import winograd

LIMIT_S = 20
"""Of CPU time, with values and checks."""
TOLERANCES = {"float32": 3e-5, "float16": 4e-2}
MODES = {"values, strict checks": {"check": "strict"}, "timing only, checks off": {"timing_only": True, "check": "off"}}


def main() -> int:
    table = Table("method", "type", "mode", "instructions", "wall s", "CPU s", "against timing only", "error")
    table.caption = f"Python {platform.python_version()} on {platform.machine()}; the limit is {LIMIT_S} s of CPU"
    rng, passed = np.random.default_rng(0), True
    for dtype, tolerance in TOLERANCES.items():
        x, w, bias = (rng.normal(size=shape).astype(dtype) for shape in ((1, 32, 56, 56), (32, 32, 5, 5), 32))
        expected = winograd.reference(x, w, bias, (2, 2), "relu").astype(np.float64)
        for method, operator in (("Winograd", winograd.run), ("direct", winograd.direct)):
            runs = []
            for mode, settings in MODES.items():
                wall, cpu = time.perf_counter(), time.process_time()
                with npuemu.Device(**settings) as device:
                    y = operator(x, w, bias, (2, 2), "relu")
                runs.append((mode, device.launches[0], time.perf_counter() - wall, time.process_time() - cpu, y))
            for mode, launch, wall, cpu, y in runs:
                error = 0 if launch.timing_only else abs(y - expected).max() / expected.max()
                passed &= bool(cpu < LIMIT_S and error <= tolerance)
                seconds = f"{wall:.2f}", f"{cpu:.2f}", f"{cpu / runs[-1][3]:.2f}"
                shown = "" if launch.timing_only else f"{error:.1e}"
                table.add_row(method, dtype, mode, f"{launch.instructions:,}", *seconds, shown)
    Console(width=130).print(table)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
