"""What our headers and runtime do for themselves: narrow floats, raw pointers, views, polling and identity."""

import math
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import npuemu
from npuemu import cpp
from npuemu.asc.runtime.config import KernelType
from npuemu.cpp import routines
from npuemu.cpp.program import CppProgram

pytestmark = pytest.mark.oracle

SOURCE = Path(__file__).with_name("cpp_features.asc")
FEATURES = re.findall(r"\w+", re.search(r"enum Feature \{(.*?)\}", SOURCE.read_text())[1])


def run(feature, x=None, y=None, z=None, count=0, blocks=1, **options):
    x, y, z = (np.zeros(256, np.int32) if array is None else array for array in (x, y, z))
    launch = cpp.load(SOURCE, **options)[blocks](x, y, z, FEATURES.index(feature), count)
    assert [finding for finding in launch.findings if finding.severity != "note"] == []
    return x, y, z, launch


def test_narrow_floats_round_as_numpy_does():
    halves = np.arange(0, 0x7C01, 7, np.uint16).view(np.float16).astype(np.float32)
    ties = (halves.view(np.uint32) + 0x1000).view(np.float32)
    bits = np.random.default_rng(0).integers(0, 2**32, 4000, np.uint32)
    edges = np.array([65519.9, 65520, 2**-25, 2**-25 * 1.001, 3 * 2**-25, 1e-45, 3.4e38, -0.0, -np.inf], np.float32)
    x = np.concatenate([halves, -ties, bits.view(np.float32), (bits & 0xFFFF0000 | 0x8000).view(np.float32), edges])
    narrow, wide = np.ones((2, x.size), np.uint16), np.ones((2, x.size), np.float32)
    run("CONVERT", x, narrow, wide, x.size)
    for row, dtype in enumerate((np.float16, ml_dtypes.bfloat16)):
        with np.errstate(all="ignore"):
            expected = x.astype(dtype)
        assert np.array_equal(narrow[row][x == x], expected.view(np.uint16)[x == x])
        assert np.array_equal(wide[row], expected.astype(np.float32), equal_nan=True)


def test_half_arithmetic_rounds_after_each_step():
    a, b = np.random.default_rng(1).normal(0, 5, (2, 2000)).astype(np.float16)
    z = run("ARITHMETIC", a, b, np.zeros_like(a), a.size)[2]
    with np.errstate(all="ignore"):
        assert np.array_equal(z, -(a * b + np.float16(3)) / (b - a * b))


def test_raw_pointers_into_gm_keep_their_order_with_copies():
    x, _, z, launch = run("RAW_GM")
    assert x[:8].tolist() == z[:8].tolist() == [0, 0, 0, 6, 0, 0, 0, 0]
    with npuemu.Device(timing_only=True):
        x, _, _, timed = run("RAW_GM")
    assert not x.any()
    assert timed.cycles == launch.cycles


def test_raw_pointers_into_ub_keep_their_order_with_vector_work():
    _, y, z, _ = run("RAW_UB")
    assert y[:3].tolist() == [54 * 3, 54 * 3 + 1, 0]
    assert np.array_equal(z[:64], np.arange(64) - 9)


@pytest.mark.parametrize("feature", ["POLL", "POLL_BY_COPY"])
def test_polling_orders_cores(feature):
    _, y, _, launch = run(feature, blocks=2)
    assert (y[:64] == 7).all()
    assert (launch.trace.rows["name"] == launch.trace.names.index("get_value")).sum() > 1


def test_each_form_of_mask():
    expected = np.ones(128, np.int32)
    expected[::2] += 10
    expected[:3] *= 2
    expected[:70] += 100
    assert np.array_equal(run("MASKS")[1][:128], expected)


def test_sizes_and_addresses_of_views():
    assert run("VIEWS")[1][:5].tolist() == [(1024 - 32) // 2, 32, 64, 12, 12]


def test_every_run_of_a_core_has_fresh_globals():
    for _ in range(2):
        assert run("GLOBALS", y=np.zeros(60 * 16, np.int32), blocks=60)[1][::16].tolist() == [1] * 60


def test_a_tensor_is_kept_for_as_long_as_cpp_holds_it_and_no_longer(monkeypatch):
    kept, replay = [], CppProgram.replay
    monkeypatch.setattr(CppProgram, "replay", lambda self: (replay(self), kept.append(len(self.caller.objects))))
    last_held = {i // 5 % 8: i % 32 * 32 + 32 for i in range(0, 1000, 5)}
    assert run("HELD", count=1000)[1][:8].tolist() == [last_held[i] for i in range(8)]
    assert max(kept) < 20


@pytest.mark.parametrize("compiled", [0, 5, 128])
def test_passes_that_differ_each_make_their_own_calls(monkeypatch, compiled):
    monkeypatch.setattr(routines, "_MAX_WHOLE", compiled)
    value = 0
    for i in range(40):
        value = (value + 3 * (i & 1)) * (-1 if i & 2 else 1) + 10 * (i & 4)
        value += int(math.fmod(value, 7)) if i & 8 else 0
    assert run("BRANCHES", count=40)[1][0] == value


def test_a_second_tpipe_starts_from_the_first_byte():
    assert run("TWO_PIPES")[1][0] == 1


def test_the_cores_of_a_mixed_kernel_know_themselves():
    y = run("IDENTITY", blocks=2, kernel_type=KernelType.MIX_AIC_1_2)[1].reshape(-1, 16)
    cubes = [[1, block, 0, 1, 0] for block in range(2)]
    assert y[:6, :5].tolist() == cubes + [[2, block, sub, 2, 1] for block in range(2) for sub in range(2)]
