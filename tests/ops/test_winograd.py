import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from winograd_cases import DIRECT_TOLERANCES, ROUNDED_ONCE, TOLERANCES, assert_close, operands, strictly

from npuemu.ops import winograd

BT = (
    np.array(
        [
            [24, 0, -30, 0, 6, 0],
            [0, 16, 16, -4, -4, 0],
            [0, -16, 16, 4, -4, 0],
            [0, -2, -1, 2, 1, 0],
            [0, 2, -1, -2, 1, 0],
            [0, 96, 0, -120, 0, 24],
        ]
    )
    / 24
)


def convolved(x, w, bias, padding):
    margins = (0, 0), (0, 0), (padding[0],) * 2, (padding[1],) * 2
    windows = sliding_window_view(np.pad(x.astype(float), margins), (5, 5), (2, 3))
    sums = np.einsum("nchwij,kcij->nkhw", windows, w.astype(float), optimize=True)
    return sums if bias is None else sums + bias[:, None, None]


def check(operator, shape, filters, padding, activation=None, dtype="float32", has_bias=True, **knobs):
    x, w, bias = operands(shape, filters, dtype)
    bias = bias if has_bias else None
    y, launches = strictly(operator, x, w, bias, padding, activation, **knobs)
    assert (y.dtype, y.flags.c_contiguous) == (dtype, True)
    tolerances = TOLERANCES if operator is winograd.run else DIRECT_TOLERANCES
    assert_close(y, convolved(x, w, bias, padding), activation, tolerances[dtype])
    return launches


def named(value):
    return ",".join(f"{k}={v}" for k, v in value.items()) if isinstance(value, dict) else None


@pytest.mark.parametrize(
    ("shape", "filters", "padding", "activation", "knobs"),
    [
        ((2, 19, 5, 9), 5, (1, 2), "relu", {"cores": 2}),
        ((2, 19, 5, 9), 35, (1, 2), "relu6", {"cores": 1, "dtype": "float16", "tile_block": 3}),
        ((1, 1, 1, 1), 7, (2, 2), None, {"chip": "Ascend910B4", "has_bias": False}),
        ((1, 3, 1, 2), 4, (2, 9), "relu6", {"cores": 2, "tile_block": 1}),  # some patches lie wholly in the padding
        ((1, 40, 6, 9), 40, (0, 0), None, {"cores": 1, "channel_block": 32, "tile_block": 2, "buffers": 1}),
        ((1, 3, 9, 9), 2, (0, 0), None, {"cores": 3, "m_block": 8, "buffers": 3}),  # the last product has one row
        ((1, 2, 7, 21), 3, (0, 0), "relu", {"cores": 1, "base_m": 16}),
        ((1, 20, 5, 6), 20, (0, 0), None, {"cores": 1, "base_n": 16, "base_k": 16}),
        ((1, 130, 5, 5), 3, (0, 0), None, {"cores": 2}),  # more channels than one 3D load takes
        ((2, 5, 7, 7), 20, (0, 1), "relu", {"cores": 1, "schedule": "pipeline", "chunk": 3, "tile_block": 2}),
        ((1, 17, 9, 5), 3, (0, 0), None, {"cores": 2, "schedule": "pipeline", "dtype": "float16", "channel_block": 16}),
    ],
    ids=named,
)
def test_winograd_under_each_knob(shape, filters, padding, activation, knobs):
    (launch,) = check(winograd.run, shape, filters, padding, activation, **knobs)
    assert launch.block_dim == knobs.get("cores", launch.chip.cube_cores)
    assert min(launch.pipes[pipe].time_us for pipe in ("aic_mac", "aiv_vec")) > 0


@pytest.mark.parametrize(
    ("shape", "filters", "padding", "activation", "knobs"),
    [
        ((2, 19, 5, 9), 35, (1, 2), "relu", {"cores": 3}),
        ((2, 19, 5, 9), 35, (1, 2), "relu6", {"cores": 2, "dtype": "float16"}),
        ((1, 1, 1, 1), 7, (2, 2), None, {"chip": "Ascend910B4", "has_bias": False}),
        ((1, 3, 1, 2), 4, (7, 9), "relu6", {"tile_h": 2, "tile_w": 4, "cores": 2}),  # wholly in the padding
        ((1, 70, 9, 11), 20, (0, 0), None, {"tile_h": 3, "tile_w": 6, "base_n": 16, "cores": 1, "buffers": 1}),
        ((1, 3, 12, 12), 48, (0, 0), "relu", {"base_k": 48, "base_n": 48, "cores": 1, "buffers": 3}),
        ((1, 65, 1, 824), 2, (2, 0), None, {"cores": 4, "dtype": "float16"}),  # rows too far apart for one copy
    ],
    ids=named,
)
def test_direct_under_each_knob(shape, filters, padding, activation, knobs):
    launches = check(winograd.direct, shape, filters, padding, activation, **knobs)
    assert len(launches) == 1 + (activation == "relu6")
    assert launches[0].block_dim <= knobs.get("cores", 1)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("activation", [None, "relu", "relu6"])
def test_reference(dtype, activation):
    x, w, bias = operands((2, 3, 6, 9), 4, dtype)
    y = winograd.reference(x, w, bias, (1, 0), activation)
    assert y.dtype == dtype
    assert_close(y, convolved(x, w, bias, (1, 0)), activation, ROUNDED_ONCE[dtype])


def test_the_one_dimensional_example():
    x, w = np.zeros((1, 1, 5, 6), np.float32), np.zeros((1, 1, 5, 5), np.float32)
    x[0, 0, 0], w[0, 0, 0] = range(1, 7), range(1, 6)
    np.testing.assert_allclose(strictly(winograd.run, x, w, cores=1)[0], [[[[55, 70]]]], TOLERANCES["float32"])


def test_source_transform_is_not_transposed():
    v, _ = strictly(winograd.source_transform, np.arange(36, dtype=np.float32).reshape(1, 1, 6, 6))
    expected = np.zeros((6, 6, 1, 16))
    expected[1, :, 0, 0] = -3 / 2, 35 / 6, 1 / 2, 1 / 4, -1 / 12, -6
    expected[:, 1, 0, 0] = -9, 35 / 6, 3, 3 / 2, -1 / 2, -36
    np.testing.assert_allclose(v, expected.reshape(36, 1, 16), rtol=0, atol=36 * TOLERANCES["float32"])


@pytest.mark.parametrize(
    ("dtype", "knobs"),
    [("float32", {"cores": 3, "tile_block": 3}), ("float16", {"channel_block": 16, "buffers": 1, "cores": 5})],
    ids=named,
)
def test_source_transform(dtype, knobs):
    x = operands((2, 19, 5, 7), 1, dtype)[0]
    v, (launch,) = strictly(winograd.source_transform, x, (1, 2), **knobs)
    padded = np.pad(x.astype(float), ((0, 0), (0, 13), (1, 2), (2, 3)))
    patches = sliding_window_view(padded, (6, 6), (2, 3))[:, :, ::2, ::2]
    assert (v.dtype, launch.block_dim) == (dtype, knobs["cores"])
    exact = np.einsum("ia,nchwab,jb->ijnhwc", BT, patches, BT).reshape(36, 16, 32)
    assert_close(v, exact, None, DIRECT_TOLERANCES[dtype])


@pytest.mark.parametrize(
    ("operator", "knobs"), [(winograd.run, {}), (winograd.run, {"schedule": "pipeline"}), (winograd.direct, {})]
)
def test_timing_only_takes_the_same_cycles(operator, knobs):
    arguments = operator, *operands((1, 3, 6, 7), 5, "float16"), 1, "relu6"
    with_values, without = (strictly(*arguments, timing_only=mode, cores=1, **knobs)[1] for mode in (False, True))
    assert all(launch.timing_only for launch in without)
    assert [launch.cycles for launch in without] == [launch.cycles for launch in with_values]
