import json
from pathlib import Path

import pytest
from mended import run
from naive import inputs, reference

from npuemu.testing import assert_close, tail_sizes

BEST = json.loads(Path(__file__).with_name("best.json").read_text())["winners"][0]["tiling"]


@pytest.mark.parametrize("n", tail_sizes(BEST["tile"], cores=BEST["cores"]))
def test_values(npu_device, n):
    x, y = inputs(n)
    assert_close(run(x, y, **BEST), reference(x, y))


def test_speed(npu_baseline):
    run(*inputs(102_400), **BEST)
