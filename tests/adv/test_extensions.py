"""The library calls that only C++ has, against NumPy."""

import math

import numpy as np
import pytest
from adv.library_calls import problems, run
from kernels import failure, tensor

import npuemu
from npuemu import asc
from npuemu.asc import ext

FLOATS = [np.float16, np.float32]


def sigmoid(x):
    return 0.5 + 0.5 * np.tanh(x / 2)


def gelu(x):
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def sample(dtype, count, seed=0):
    return np.random.default_rng(seed).uniform(-6, 6, count).astype(dtype)


ACTIVATIONS = {
    "sigmoid": (lambda z, x, y, **more: ext.sigmoid(z, x, **more), lambda x, y: sigmoid(x)),
    "swish": (lambda z, x, y, **more: ext.swish(z, x, 1.5, **more), lambda x, y: x * sigmoid(1.5 * x)),
    "gelu": (lambda z, x, y, **more: ext.gelu(z, x, **more), lambda x, y: gelu(x)),
    "geglu": (ext.geglu, lambda x, y: x * gelu(y)),
    "swiglu": (lambda z, x, y, **more: ext.swiglu(z, x, y, 0.5, **more), lambda x, y: x * y * sigmoid(y / 2)),
    "square": (lambda z, x, y, **more: ext.power(z, y, 2, **more), lambda x, y: y**2),
    "powers of 3": (lambda z, x, y, **more: ext.power(z, 3, y, **more), lambda x, y: 3**y),
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_an_activation(name, dtype):
    call, reference = ACTIVATIONS[name]
    x, y = sample(dtype, 100), sample(dtype, 100, 1)
    x[:3] = -200, 0, 200
    launch, z, *_ = run(call, np.zeros_like(x), x, y, auto_sync=False)
    expected = reference(x.astype(np.float64), y.astype(np.float64))
    np.testing.assert_allclose(z, expected, rtol=2**-10 if dtype is np.float16 else 1e-5, atol=1e-7)
    assert not problems(launch)


def test_power_of_integers_is_exact_and_needs_a_tensor():
    x = np.arange(-4, 12, dtype=np.int32)
    _, z, _ = run(lambda z, x, temp_buffer: ext.power(z, x, 7), np.zeros_like(x), x)
    np.testing.assert_array_equal(z, x**7)
    with pytest.raises(npuemu.UsageError, match="takes a tensor"):
        run(lambda z, temp_buffer: ext.power(z, 2, 3), x)


def test_quant_by_channel():
    x, scale, offset = sample(np.float16, (3, 32)), sample(np.float16, 32, 1), sample(np.float16, 32, 2)
    _, z, *_ = run(ext.quant_by_channel, np.zeros(x.shape, np.int8), x, scale, offset, auto_sync=False)
    np.testing.assert_array_equal(z, np.rint(x * scale + offset))
    assert failure(run, ext.quant_by_channel, z, x, scale[:16], offset).code == "bad-value"


@pytest.mark.parametrize("dtype", [np.int16, np.int32, *FLOATS])
@pytest.mark.parametrize("count", [3, 21, 300])
def test_arange_fills_whole_blocks_past_the_first(dtype, count):
    per_block = 32 // np.dtype(dtype).itemsize
    written = count if count <= per_block else count + -count % per_block
    _, z = run(lambda z, temp_buffer: ext.arange(z, -5, 3, count), np.zeros(written, dtype))
    np.testing.assert_array_equal(z, np.arange(written) * 3 - 5)


def test_arange_does_not_count_down():
    assert failure(run, lambda z, temp_buffer: ext.arange(z, 0, -1, 8), np.zeros(8, np.int32)).code == "bad-value"


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, *FLOATS])
@pytest.mark.parametrize(
    ("source", "target"),
    [
        ((1,), (300,)),
        ((1, 160), (3, 160)),
        ((1, 32), (260, 32)),
        ((5, 1), (5, 160)),
        ((301, 1), (301, 7)),
        ((3, 4), (3, 4)),
    ],
)
def test_broadcast(dtype, source, target):
    x = np.random.default_rng(0).integers(0, 256, source).astype(dtype)

    def call(z, x, temp_buffer):
        ext.broadcast(z, x, target, source, temp_buffer)

    _, z, _ = run(call, np.zeros(target, dtype), x, auto_sync=False)
    np.testing.assert_array_equal(z, np.broadcast_to(x, target))


@pytest.mark.parametrize(
    ("source", "target", "code"),
    [((1, 5), (2, 5), "misaligned"), ((2, 2), (4, 4), "bad-value"), ((1,), (2, 8), "bad-value")],
)
def test_broadcast_refuses_shapes_that_a_chip_does(source, target, code):
    def call(z, x, temp_buffer):
        ext.broadcast(z, x, target, source)

    assert failure(run, call, np.zeros(16, np.float32), np.zeros(8, np.float32)).code == code


@asc.jit(auto_sync=False)
def fill_twice(z, count):
    pipe, taken = asc.TPipe(), asc.TBuf(asc.TPosition.VECCALC)
    pipe.init_buffer(taken, 191 * 1024)
    ext.fill_global(tensor(z + 1), count, 3)
    ext.fill_global(tensor(z + 1 + count), 2, 4)


@pytest.mark.parametrize("dtype", [np.float16, np.int32])
def test_fill_global_goes_through_what_is_left_of_ub(dtype):
    z = np.zeros(1300, dtype)
    assert not problems(fill_twice[1](z, 1201))
    np.testing.assert_array_equal(z, [0, *[3] * 1201, 4, 4, *[0] * 96])


@asc.jit(kernel_type=asc.runtime.config.KernelType.MIX_AIV_1_0)
def exchange(slots, seen, bypasses: asc.ConstExpr[bool]):
    """Each core reads the line, stores into it, and after a barrier reads what the other stored."""
    core = asc.get_block_idx()
    for turn in asc.static_range(2):
        found = ext.read_gm_bypass_dcache(slots + (1 - core)) if bypasses else tensor(slots).get_value(1 - core)
        if turn == 0:
            asc.sync_all()
            if bypasses:
                ext.write_gm_bypass_dcache(slots + core, core + 10)
            else:
                tensor(slots).set_value(core, core + 10)
            asc.sync_all()
    ext.write_gm_bypass_dcache(seen + core, found)


def test_accesses_that_bypass_the_cache_need_no_flush():
    slots, seen = np.zeros(2, np.int32), np.zeros(2, np.int32)
    assert not problems(exchange[2](slots, seen, True))
    assert seen.tolist() == [11, 10]
    assert {"stale-cache", "shared-cache-line"} <= set(problems(exchange[2](slots * 0, seen, False)))
