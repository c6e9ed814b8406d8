"""Both methods and the reference, against PyTorch's convolution in float64."""

import numpy as np
import pytest
from winograd_cases import DIRECT_TOLERANCES, ROUNDED_ONCE, TOLERANCES, assert_close, operands, strictly

from npuemu.ops import winograd

pytestmark = pytest.mark.oracle


def random_problem(seed):
    rng = np.random.default_rng(seed)
    height, width = map(int, rng.integers(1, 22, 2))
    padding = tuple(int(rng.integers(max((6 - side) // 2, 0), 5)) for side in (height, width))
    channels, filters = (int(2 ** rng.uniform(0, 7)) for _ in range(2))
    knobs = {"cores": int(rng.integers(1, 7)), "buffers": int(rng.integers(1, 4))}
    return (int(rng.integers(1, 3)), channels, height, width), filters, padding, knobs


PROBLEMS = [
    ((1, 1, 1, 1), 1, (2, 2), {}),  # one tile, and all the cores
    ((2, 3, 1, 23), 17, (2, 0), {}),
    ((1, 17, 23, 1), 3, (1, 4), {}),
    ((1, 5, 3, 2), 6, (8, 7), {}),
    ((1, 33, 29, 27), 31, (2, 1), {}),
    ((1, 150, 7, 9), 140, (1, 0), {"cores": 2}),
    *map(random_problem, range(12)),
]


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("number", range(len(PROBLEMS)))
def test_agrees_with_pytorch(number, dtype):
    import torch

    shape, filters, padding, knobs = PROBLEMS[number]
    activation = (None, "relu", "relu6")[number % 3]
    schedule = ("barriers", "pipeline")[(number + (dtype == "float16")) % 2]
    x, w, bias = map(torch.from_numpy, operands(shape, filters, dtype))
    sums = torch.nn.functional.conv2d(x.double(), w.double(), bias.double() if number % 4 else None, 1, padding).numpy()
    arguments = x, w, bias if number % 4 else None, padding, activation
    for y, tolerances in (
        (strictly(winograd.run, *arguments, schedule=schedule, **knobs)[0], TOLERANCES),
        (strictly(winograd.direct, *arguments, **knobs)[0], DIRECT_TOLERANCES),
        (winograd.reference(*arguments), ROUNDED_ONCE),
    ):
        assert y.dtype == dtype
        assert_close(y, sums, activation, tolerances[dtype])
