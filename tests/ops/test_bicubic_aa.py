"""The kernel against the NumPy reference, which tests/oracles holds against PyTorch."""

import ml_dtypes
import numpy as np
import pytest
from PIL import Image

import npuemu
from npuemu.ops import bicubic_aa

TOLERANCES = {
    ("float32", False): 1e-5,
    ("float16", False): 1e-3,
    ("float16", True): 4e-3,
    ("bfloat16", False): 8e-3,
    ("bfloat16", True): 3e-2,
}
KNOBS = [
    {},
    {"cores": 1},
    {"cores": 2, "slice_size": 32},
    {"cores": 4, "slice_size": 128, "min_chunk": 1},
    {"cores": 2, "buffers": 2},
    {"cores": 2, "vector_cores": 2},
    {"cores": 2, "vector_cores": 2, "buffers": 2, "vector_windows": True},
    {"cores": 2, "slice_size": 48, "base_m": 16, "base_n": 16, "base_k": 16},
]


def image(shape, dtype="float32"):
    values = np.random.default_rng(shape).uniform(-1, 1, shape)
    return values.astype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)


def checked(x, *arguments, native=False, **knobs):
    """The result and its launches, once it has matched the reference with no findings."""
    with npuemu.Device(check="strict") as device:
        y = bicubic_aa.run(x, *arguments, native=native, **knobs)
    findings = [finding for launch in device.launches for finding in launch.findings]
    assert [f for f in findings if not (f.code == "portability" and "`bfloat16`" in f.message)] == []
    expected = bicubic_aa.reference(x, *arguments, native=native)
    assert (y.shape, y.dtype) == (expected.shape, x.dtype)
    np.testing.assert_allclose(y.astype(float), expected.astype(float), rtol=0, atol=TOLERANCES[x.dtype.name, native])
    return y, device.launches


def timed(x, *arguments, **knobs):
    with npuemu.Device(timing_only=True, check="off") as device:
        bicubic_aa.run(x, *arguments, **knobs)
    return device.launches[0].cycles


def test_a_ramp_gives_the_values_worked_by_hand():
    y, _ = checked(np.arange(8, dtype=np.float32).reshape(1, 1, 1, 8), (1, 3))
    np.testing.assert_allclose(y.ravel(), [0.8965, 3.5, 6.1035], atol=5e-5)


@pytest.mark.parametrize("size", [(7, 90), (64, 5), (1, 1), (41, 30)])
def test_the_reference_agrees_with_pillow(size):
    x = image((1, 1, 41, 37))
    expected = Image.fromarray(x[0, 0]).resize(size[::-1], Image.Resampling.BICUBIC)
    np.testing.assert_allclose(bicubic_aa.reference(x, size)[0, 0], np.asarray(expected), rtol=0, atol=1e-5)


@pytest.mark.parametrize("knobs", KNOBS, ids=str)
def test_knobs_keep_the_values(knobs):
    checked(image((1, 3, 19, 45)), (37, 35), **knobs)


@pytest.mark.parametrize(("dtype", "native"), list(TOLERANCES)[1:])
def test_16_bit_types(dtype, native):
    knobs = {"vector_cores": 2, "buffers": 2} if native else {}
    _, launches = checked(image((1, 3, 45, 47), dtype), (19, 23), native=native, cores=2, **knobs)
    assert [launch.kernel for launch in launches] == (
        ["bicubic_aa"] if native else ["convert", "bicubic_aa", "convert"]
    )


def test_widening_rounds_once():
    x = image((1, 2, 20, 21), "float16")
    wide = bicubic_aa.run(x.astype(np.float32), (9, 30), cores=1)
    np.testing.assert_array_equal(bicubic_aa.run(x, (9, 30), cores=1), wide.astype(np.float16))


@pytest.mark.parametrize("seed", range(8))
def test_seeded_shapes(seed):
    random = np.random.default_rng(seed)
    h, w, out_h, out_w = random.choice([1, 2, 3, 7, 16, 17, 33, 49], 4).tolist()
    knobs = KNOBS[seed] | {"cores": int(random.integers(1, 4))}
    checked(image((seed % 2 + 1, int(random.integers(1, 4)), h, w)), (out_h, out_w), seed % 3 == 0, **knobs)


@pytest.mark.parametrize(
    ("shape", "arguments"),
    [
        ((1, 1, 100, 150), ((2, 3),)),
        ((1, 1, 100, 3), ((2, 3), True)),
        ((1, 2, 9, 20), ((9, 7),)),
        ((1, 2, 9, 20), ((20, 20),)),
        ((1, 1, 10, 20), ((7, 23), False, 1.0, 1.0)),
        ((1, 1, 2, 66_000), ((3, 2), False, None, 0.5)),
    ],
    ids=["ratio 50", "aligned ratio 99", "width only", "height only", "scales of 1", "rows too long for one copy"],
)
def test_edges(shape, arguments):
    checked(image(shape), *arguments, cores=2)


@pytest.mark.parametrize("shape", [(1, 1, 14, 5), (1, 3, 5, 7)], ids=["width pass", "height pass"])
def test_the_same_size_is_a_copy(shape):
    x = image(shape)
    np.testing.assert_array_equal(checked(x, shape[2:], min_chunk=8)[0], x)


@pytest.mark.parametrize("vector_windows", [False, True])
def test_outputs_past_the_input_are_zero(vector_windows):
    y, _ = checked(image((1, 1, 9, 8)), (36, 40), False, 0.5, 0.5, cores=2, vector_windows=vector_windows)
    assert y[..., :4, :4].all()
    assert not y[..., 7:, :].any()
    assert not y[..., 6:].any()


@pytest.mark.parametrize(
    ("dtype", "knobs"), [("float16", {}), ("float16", {"native": True, "buffers": 2, "vector_cores": 2})]
)
def test_timing_only_takes_the_same_cycles_without_values(dtype, knobs):
    x = image((1, 2, 21, 40), dtype)
    _, launches = checked(x, (18, 35), cores=2, **knobs)
    with npuemu.Device(timing_only=True, check="strict") as device:
        bicubic_aa.run(x, (18, 35), cores=2, **knobs)
    assert [launch.cycles for launch in device.launches] == [launch.cycles for launch in launches]
    assert not any(launch.findings for launch in device.launches)


def test_two_slots_and_two_vector_cores_save_time():
    x = image((1, 1, 200, 40))
    plain = timed(x, (200, 64), cores=1, slice_size=16)
    assert timed(x, (200, 64), cores=1, slice_size=16, buffers=2) < plain
    assert timed(x, (200, 64), cores=1, slice_size=16, vector_cores=2) < plain


def test_an_empty_batch_launches_nothing():
    y, launches = checked(np.empty((0, 3, 8, 8), np.float16), (4, 5))
    assert (y.shape, launches) == ((0, 3, 4, 5), [])


ONES = np.ones((1, 1, 102, 102), np.float16)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"x": ONES[0]}, r"4 sizes, \[N, C, H, W\]"),
        ({"x": ONES[:, :0]}, r"x.shape\[1\]"),
        ({"x": ONES[:, :, :0]}, r"x.shape\[2\]"),
        ({"x": ONES[..., :0]}, r"x.shape\[3\]"),
        ({"x": ONES.astype(float)}, "float64"),
        ({"x": ONES[..., ::2]}, "contiguous"),
        ({"x": ONES.tolist()}, "NumPy array"),
        ({"output_size": 9}, "2 sizes"),
        ({"output_size": (0, 9)}, r"output_size\[0\]"),
        ({"output_size": (9, 9.5)}, r"output_size\[1\]"),
        ({"output_size": (9, 2**31)}, "at most 2147483647"),
        ({"output_size": (2**20, 2**20)}, "offsets are int32"),
        ({"output_size": (2, 9)}, "shrinks the height 51 times, and the limit is 50"),
        ({"scales_w": 0.01}, "`scales_w` of 0.01 shrinks the width 100 times"),
        ({"scales_h": float("nan")}, "finite"),
        ({"scales_h": 1e-320}, "ratio"),
        ({"align_corners": "no"}, "True or False"),
        ({"cores": 0}, "at least 1"),
        ({"cores": 51}, "no more cube cores"),
        ({"slice_size": 24}, "multiple of 16"),
        ({"slice_size": 144}, "at most 128"),
        ({"x": np.ones((1, 1, 1, 2000), np.float16), "output_size": (1, 200), "slice_size": 128}, "bytes of UB"),
        ({"min_chunk": 0}, "min_chunk"),
        ({"buffers": 3}, "two slots"),
        ({"vector_cores": 3}, "a block has two"),
        ({"base_k": 20}, "multiple of 16"),
        ({"output_size": (9, 600), "base_n": 512, "base_k": 64}, "do not fit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_come_before_any_launch(change, cause):
    with npuemu.Device() as device, pytest.raises(npuemu.UsageError, match=cause):
        bicubic_aa.run(**{"x": ONES, "output_size": (9, 9)} | change)
    assert not device.launches
