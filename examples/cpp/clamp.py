"""Launch the C++ kernel of clamp.cpp with three tile lengths. Run it with `npuemu run examples/cpp/clamp.py`."""

from pathlib import Path

import numpy as np

import npuemu

clamp = npuemu.cpp.load(Path(__file__).with_name("clamp.cpp"))

x = np.random.default_rng(0).normal(size=8 * 16384).astype(np.float16)  # which makes DTYPE_X half
for tile_length in (256, 2048, 8192):
    y = np.zeros_like(x)
    tiling = {"perCore": 16384, "tileLength": tile_length, "bounds": [-1, 1]}
    launch = clamp[8](x, y, None, tiling, tiling_key=2)
    assert np.array_equal(y, x.clip(-1, 1))
    print(f"tiles of {tile_length}: {launch.duration_us:.2f} us")
