"""The Ascend 950's variant: its tiler's rules, its two kernels and its refusals. PyTorch judges it elsewhere."""

from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

import npuemu
from npuemu.chips import with_figures
from npuemu.ops import bicubic_aa
from npuemu.ops.bicubic_aa import host, tiling

X = np.random.default_rng(0).uniform(-1, 1, (2, 3, 9, 11)).astype(np.float32)


def launched(*arguments, chip="Ascend950", timing_only=False, **knobs):
    with npuemu.Device(chip, check="strict", timing_only=timing_only) as device:
        y = bicubic_aa.run(*arguments, **knobs)
    (launch,) = device.launches
    assert {finding.code for finding in launch.findings} <= {"portability"}
    return y, launch


@pytest.mark.parametrize(
    ("shape", "size", "more", "expected"),
    [
        ((1, 1, 3, 5), (3, 5), {}, (0, 1, 15, 0, 496)),
        ((1, 1, 10, 20), (10, 20), {}, (0, 3, 66, 2, 496)),
        ((1, 3, 10, 20), (10, 20), {"dtype": "float32"}, (0, 7, 85, 5, 248)),
        ((1, 1, 10, 20), (10, 20), {"scales_w": 1.0000005}, (0, 3, 66, 2, 496)),
        ((1, 1, 10, 20), (10, 20), {"scales_w": 2.0}, (257, 7, 28, 4, 0)),
        ((1, 1, 1, 20), (1, 20), {"align_corners": True}, (257, 7, 2, 6, 0)),
        ((1, 1, 10, 20), (1, 3), {}, (257, 3, 1, 0, 0)),
        ((1, 2, 2**15, 2**15), (4, 4), {}, (1, 7, 4, 4, 0)),
        ((1, 2, 4, 4), (2**15, 2**15), {}, (1, 7, 306783378, 2, 0)),
    ],
)
def test_the_key_the_cores_and_their_shares(shape, size, more, expected):
    plan = tiling(
        shape=shape, output_size=size, chip="ascend950", cores=7, ub_bytes=2048, **{"dtype": "float16"} | more
    )
    assert (plan.tiling_key, plan.block_dim, plan.blk_process_num, plan.tail_block_num, plan.ub_factor) == expected


def test_a_ramp_checked_by_hand():
    y, launch = launched(np.arange(8, dtype=np.float32).reshape(1, 1, 1, 8), (1, 3))
    np.testing.assert_allclose(y.ravel(), [0.8965, 3.5, 6.1035], atol=1e-4)
    assert (launch.kernel, launch.block_dim) == ("bicubic_aa_simt", 3)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float16", 1e-3), ("bfloat16", 8e-3)])
@pytest.mark.parametrize("arguments", [((4, 23),), ((1, 5), True), ((12, 9), False, 2.0, 0.3)], ids=str)
def test_it_agrees_with_the_reference_in_one_launch(dtype, tolerance, arguments):
    x = X.astype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)
    y, _ = launched(x, *arguments, cores=2, threads=96)
    assert y.dtype == x.dtype
    expected = bicubic_aa.reference(x, *arguments)
    np.testing.assert_allclose(y.astype(np.float32), expected.astype(np.float32), rtol=0, atol=tolerance)


def test_a_scale_counts_even_if_the_size_stays():
    """Doubling into the same size gives the first half of doubling into twice the size."""
    y, _ = launched(X, (9, 11), scales_w=2.0, cores=1)
    np.testing.assert_allclose(y, bicubic_aa.reference(X, (9, 22))[..., :11], atol=1e-5)
    np.testing.assert_allclose(y, bicubic_aa.reference(X, (9, 11), scales_w=2.0, chip="Ascend950"), atol=1e-5)


def test_64_bit_indices_give_the_same_values_more_slowly(monkeypatch):
    narrow, first = launched(X, (5, 7), cores=2)
    monkeypatch.setattr(host, "tiling", lambda **given: replace(tiling(**given), tiling_key=1))
    wide, second = launched(X, (5, 7), cores=2)
    np.testing.assert_array_equal(wide, narrow)
    assert second.cycles > first.cycles


def test_a_copy_keeps_every_bit_through_several_tiles():
    x = np.random.default_rng(0).integers(0, 2**16, (1, 1, 173, 251), np.uint16).view(np.float16)
    chip = with_figures(npuemu.load_chip("Ascend950"), {"ub_bytes": 16384}, "for short tiles")
    y, launch = launched(x, (173, 251), chip=chip, cores=3)
    assert (launch.kernel, y.tobytes()) == ("bicubic_aa_copy", x.tobytes())


def test_timing_only_takes_the_same_cycles():
    assert launched(X, (5, 7), cores=2, timing_only=True)[1].cycles == launched(X, (5, 7), cores=2)[1].cycles


def test_an_empty_batch_launches_nothing():
    with npuemu.Device("Ascend950") as device:
        assert (bicubic_aa.run(X[:0], (5, 7)).shape, device.launches) == ((0, 3, 5, 7), [])


@pytest.mark.parametrize(
    "knob",
    [
        {"native": True},
        {"slice_size": 16},
        {"min_chunk": 1},
        {"buffers": 2},
        {"vector_cores": 2},
        {"vector_windows": True},
        {"base_k": 16},
        {"threads": 4096},
    ],
    ids=str,
)
def test_a_knob_that_would_do_nothing_is_refused(knob):
    with pytest.raises(npuemu.UsageError, match=f"`{next(iter(knob))}`"):
        launched(X, (5, 7), **knob)


def test_a_result_larger_than_the_chips_memory_is_refused():
    with pytest.raises(npuemu.UsageError, match="check `output_size`"):
        launched(X, (2**20, 2**20))
