"""No operator gets slower. After a deliberate change, run this file with --npuemu-update."""

import numpy as np
import pytest

from npuemu import ops

pytestmark = pytest.mark.npuemu(timing_only=True, tolerance=0)


def zeros(*shape, dtype=np.float16):
    return np.zeros(shape, dtype)


CASES = {
    "add": ((zeros(40_001), zeros(40_001)), {"tile": 2048, "cores": 2, "buffers": 1}),
    "bicubic_aa": ((zeros(1, 1, 40, 52), (17, 23)), {"cores": 2, "buffers": 2}),
    "matmul": ((zeros(100, 200), zeros(200, 72)), {"base_m": 32, "base_n": 48, "base_k": 64, "cores": 2}),
    "matmul_leaky_relu": ((zeros(64, 96), zeros(96, 80)), {"base_m": 32, "base_n": 32, "cores": 2}),
    "resize_bilinear": ((zeros(24, 36, 3, dtype=np.uint8), (10, 50)), {"tile_h": 2, "cores": 2, "row_cache": False}),
    "rms_norm": ((zeros(12, 1000), zeros(1000)), {"rows": 2, "cores": 2}),
    "softmax": ((zeros(12, 1000),), {"rows": 2, "cores": 2}),
    "winograd": ((zeros(1, 16, 8, 8), zeros(16, 16, 5, 5)), {"cores": 1, "buffers": 1}),
}
"""For each operator, its arguments and a tiling other than its default."""


@pytest.mark.parametrize("tiling", ["default", "chosen"])
@pytest.mark.parametrize("name", CASES)
def test_cycles(npu_baseline, name, tiling):
    arguments, knobs = CASES[name]
    getattr(ops, name).run(*arguments, **(knobs if tiling == "chosen" else {}))
    npu_baseline()


NV12 = "aipp_op { aipp_mode: static input_format: YUV420SP_U8 csc_switch: true }"
CASES_950 = {
    "aipp": ((zeros(1, 16, 48, 3, dtype=np.uint8), NV12), {"cores": 2, "item_side": 1, "dynamic": True}),
    "bicubic_aa": ((zeros(1, 1, 8, 10), (2, 5)), {"cores": 2, "threads": 128}),
    "pad_edge": ((zeros(3, 20, 100), ((0, 0), (2, 2), (3, 3))), {"strategy": "gather", "cores": 2}),
}


@pytest.mark.npuemu(chip="Ascend950", timing_only=True, tolerance=0)
@pytest.mark.parametrize("tiling", ["default", "chosen"])
@pytest.mark.parametrize("name", CASES_950)
def test_cycles_on_the_950(npu_baseline, name, tiling):
    arguments, knobs = CASES_950[name]
    getattr(ops, name).run(*arguments, **(knobs if tiling == "chosen" else {}))
    npu_baseline()
