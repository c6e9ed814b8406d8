"""Seeded convolution problems, and the measure of error that the tests of `winograd` share."""

import numpy as np

import npuemu

TOLERANCES = {"float32": 3e-5, "float16": 4e-2}
"""For Winograd's method, as a share of the largest output before the activation."""
DIRECT_TOLERANCES = {"float32": 3e-5, "float16": 2.0**-11 + 3e-5}
"""The direct method rounds to float16 only once."""
ROUNDED_ONCE = {"float32": 2.0**-24 + 1e-12, "float16": 2.0**-11 + 1e-12}


def operands(shape, filters, dtype):
    """Outputs have a spread of about 4, so that ReLU6 meets values on both sides of both of its corners."""
    rng = np.random.default_rng([*shape, filters])
    taps = shape[1] * min(shape[2], 5) * min(shape[3], 5)
    x, w = rng.normal(size=shape), rng.normal(0, 4 / taps**0.5, (filters, shape[1], 5, 5))
    return x.astype(dtype), w.astype(dtype), rng.normal(size=filters).astype(dtype)


def assert_close(y, sums, activation, tolerance):
    """`sums` is the exact result before the activation."""
    expected = {None: sums, "relu": sums.clip(0, None), "relu6": sums.clip(0, 6)}[activation]
    assert y.shape == expected.shape
    assert abs(y - expected).max() <= tolerance * abs(sums).max()


def strictly(operator, *arguments, chip="Ascend910B1", timing_only=False, **knobs):
    """The result and the launches, which have no findings, not even notes."""
    with npuemu.Device(chip, check="strict", timing_only=timing_only) as device:
        result = operator(*arguments, **knobs)
    assert device.launches
    assert [finding for launch in device.launches for finding in launch.findings] == []
    return result, device.launches
