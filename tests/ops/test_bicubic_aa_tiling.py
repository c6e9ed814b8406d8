"""The tiler against upstream's, whose cases name their source, and its refusals."""

import dataclasses
import json
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import npuemu
from npuemu.ops.bicubic_aa import tiling

CASES = [
    case
    for path in sorted(Path(__file__).with_name("cases").glob("bicubic_aa_*.json"))
    for case in json.loads(path.read_text())["cases"]
]
PROBLEM = {"shape": (1, 3, 640, 640), "output_size": (128, 128), "dtype": "float32"}


def assert_fields(actual, expected, cores):
    for name, wanted in expected.items():
        value = getattr(actual, re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", name))
        if isinstance(wanted, dict):
            assert_fields(value, wanted, cores)
        elif isinstance(wanted, list):
            assert list(value) == wanted + [0] * (50 - cores if "List" in name else 0), name
        else:
            assert value == (float(np.float32(wanted)) if isinstance(wanted, float) else wanted), name


def test_both_case_files_are_read():
    assert len(CASES) == 20


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_every_field_is_upstreams(case):
    if case["expected"].get("error"):
        with pytest.raises(npuemu.UsageError, match="output_size"):
            tiling(**case["input"])
    else:
        assert_fields(tiling(**case["input"]), case["expected"], case["input"]["cores"])


@settings(max_examples=40, deadline=None)
@given(*[st.integers(1, most) for most in (5, 40, 700, 50, 8, 60)])
def test_each_output_of_each_row_has_one_block(planes, height, out_w, cores, sixteens, min_chunk):
    knobs = {"cores": cores, "slice_size": 16 * sixteens, "min_chunk": min_chunk}
    plan = tiling(shape=(1, planes, height, 90), output_size=(9, out_w), dtype="float16", **knobs)
    owners = np.zeros((planes * height, out_w), int)
    for c in range(plan.need_core_num_w):
        owners[:, plan.slice_start_list_w[c] : plan.slice_end_list_w[c]] += 1
        rows = slice(plan.tail_row_start_list_w[c], plan.tail_row_end_list_w[c])
        owners[rows, plan.tail_slice_start_list_w[c] : plan.tail_slice_end_list_w[c]] += 1
    assert (owners == 1).all()
    assert plan.block_dim <= cores


def test_scales_are_input_over_output_and_have_no_limit():
    plan = tiling(**PROBLEM, scales_h=80.0, scales_w=-1)
    assert (plan.scale_h, plan.scale_w, plan.slice_size) == (80, 5, 16)


def test_cores_default_to_the_chips():
    assert tiling(**PROBLEM, chip="ascend910b4").block_dim == 20
    with npuemu.Device("Ascend910B1"):
        assert tiling(**PROBLEM).block_dim == 24


def test_base_tiles_are_honoured_up_to_the_piece():
    plan = tiling(**PROBLEM, base_m=128, base_n=32, base_k=48)
    assert (plan.matmul_w.base_m, plan.matmul_w.base_n, plan.matmul_w.base_k) == (128, 32, 48)
    assert (plan.matmul_h.base_m, plan.matmul_h.base_n, plan.matmul_h.base_k) == (64, 32, 48)


def test_a_tiling_is_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        tiling(**PROBLEM).slice_size = 16


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"shape": (3, 640, 640)}, "4 sizes"),
        ({"shape": (1, 3, 2**31, 640)}, "at most 2147483647"),
        ({"shape": (-1, 3, 640, 640)}, r"shape\[0\]"),
        ({"dtype": "int8"}, "float32, float16 or bfloat16"),
        ({"cores": 51}, "at most 50"),
        ({"chip": "ascend310"}, "ascend310"),
        ({"threads": 256}, "`threads` is for the kernel of the Ascend 950"),
    ],
)
def test_refusals(change, cause):
    with pytest.raises(npuemu.UsageError, match=cause):
        tiling(**PROBLEM | change)
