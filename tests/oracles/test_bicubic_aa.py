"""The operator and its reference against PyTorch, on seeded random shapes."""

import re

import numpy as np
import pytest

import npuemu
from npuemu.ops import bicubic_aa

pytestmark = pytest.mark.oracle

TOLERANCES = {
    ("float32", False): 1e-5,
    ("float16", False): 1e-3,
    ("float16", True): 4e-3,
    ("bfloat16", False): 8e-3,
    ("bfloat16", True): 3e-2,
}
"""For inputs within [-1, 1], by type and `native`."""
KINDS = list(TOLERANCES)


def tensor(shape, dtype):
    import torch

    return torch.from_numpy(np.random.default_rng(shape).uniform(-1, 1, shape)).to(getattr(torch, dtype))


def pytorch(x, size, align_corners=False, scales_h=None, scales_w=None):
    import torch

    if size[1] == 1 and size[0] > 1:  # where PyTorch 2.13 on a CPU is wrong, so give it the transposed problem
        return pytorch(x.transpose(2, 3).contiguous(), size[::-1], align_corners, scales_w, scales_h).swapaxes(2, 3)
    if scales_h or scales_w:  # `interpolate` takes a size or scales, and the operator below it takes both
        return torch.ops.aten._upsample_bicubic2d_aa(x, size, align_corners, scales_h, scales_w).numpy()
    return torch.nn.functional.interpolate(x, size, mode="bicubic", antialias=True, align_corners=align_corners).numpy()


def assert_agrees(y, x, arguments, dtype, native):
    assert y.dtype.name == dtype
    expected = pytorch(x.float(), *arguments)
    np.testing.assert_allclose(y.astype(np.float32), expected, rtol=0, atol=TOLERANCES[dtype, native])


def assert_both_agree(shape, arguments, dtype, native, chip="Ascend910B1", **knobs):
    x = tensor(shape, dtype)
    with npuemu.Device(chip, check="strict") as device:
        assert_agrees(bicubic_aa.run(x, *arguments, native=native, **knobs), x, arguments, dtype, native)
    findings = [finding for launch in device.launches for finding in launch.findings]
    unportable = "`bfloat16`" if chip == "Ascend910B1" else "`bfloat16`|`simt`|TQueBind"
    assert [f for f in findings if not (f.code == "portability" and re.search(unportable, f.message))] == []
    assert_agrees(bicubic_aa.reference(x, *arguments, native=native, chip=chip), x, arguments, dtype, native)


def random_problem(random, longest):
    """Sides are log-uniform, so that many are 1 and ratios reach the limit."""
    h, w, out_h, out_w = (int(side) for side in np.exp(random.uniform(0, np.log(longest), 4)))
    size = max(out_h, -(-h // 50)), max(out_w, -(-w // 50))
    return (int(random.integers(1, 3)), int(random.choice([1, 2, 3, 5])), h, w), (size, bool(random.integers(2)))


@pytest.mark.parametrize("seed", range(40))
def test_random_shapes(seed):
    random = np.random.default_rng(seed)
    shape, arguments = random_problem(random, 160)
    choices = {"cores": (1, 2, 3, 5), "buffers": (1, 2), "vector_cores": (1, 2), "vector_windows": (False, True)}
    knobs = {name: random.choice(values).item() for name, values in choices.items()}
    assert_both_agree(shape, arguments, *KINDS[seed % len(KINDS)], **knobs)


@pytest.mark.parametrize("seed", range(30))
def test_random_shapes_on_the_950(seed):
    random = np.random.default_rng(seed)
    shape, arguments = random_problem(random, 160)
    knobs = {"cores": int(random.integers(1, 4)), "threads": int(random.choice([200, 512, 2048]))}
    assert_both_agree(shape, arguments, bicubic_aa.DTYPES[seed % 3], False, "Ascend950", **knobs)


@pytest.mark.parametrize(
    ("shape", "arguments"),
    [((1, 1, 700, 9), ((3, 4),)), ((1, 2, 5, 900), ((5, 2),)), ((1, 3, 33, 47), ((33, 47),))],
    ids=str,
)
def test_the_950_has_no_limit_on_the_ratio_and_copies(shape, arguments):
    assert_both_agree(shape, arguments, "float32", False, "Ascend950", cores=2)


@pytest.mark.parametrize(("dtype", "native"), KINDS)
def test_fewer_slices_than_cores_and_odd_channels(dtype, native):
    assert_both_agree((1, 17, 13, 31), ((9, 19),), dtype, native)


@pytest.mark.parametrize(
    ("shape", "arguments"),
    [
        ((1, 1, 1, 1), ((5, 7),)),
        ((1, 3, 50, 50), ((1, 1),)),
        ((1, 1, 4, 1), ((6, 1),)),
        ((1, 1, 850, 150), ((17, 3),)),
        ((1, 2, 100, 100), ((2, 2), True)),
        ((1, 1, 3, 2), ((150, 100),)),
        ((1, 3, 131, 257), ((67, 129),)),
        ((1, 2, 21, 30), ((31, 12), False, 1.5, 0.41)),
        ((1, 2, 20, 30), ((17, 28), False, 1.0, 1.0)),
    ],
    ids=str,
)
@pytest.mark.parametrize(("chip", "cores"), [("Ascend910B1", 6), ("Ascend950", 1)])
def test_extremes_and_explicit_scales(shape, arguments, chip, cores):
    assert_both_agree(shape, arguments, "float32", False, chip, cores=cores)


@pytest.mark.parametrize(("dtype", "native"), KINDS)
def test_the_reference_on_larger_shapes(dtype, native):
    random = np.random.default_rng(KINDS.index((dtype, native)))
    for _ in range(40):
        shape, arguments = random_problem(random, 1024)
        x = tensor(shape, dtype)
        assert_agrees(bicubic_aa.reference(x, *arguments, native=native), x, arguments, dtype, native)


def test_a_strided_bfloat16_tensor_is_refused():
    with pytest.raises(npuemu.UsageError, match=r"x\.contiguous\(\)"):
        bicubic_aa.run(tensor((1, 1, 4, 6), "bfloat16").transpose(2, 3), (3, 3))
