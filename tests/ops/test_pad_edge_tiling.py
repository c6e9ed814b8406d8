import json
import math
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import npuemu
from npuemu.ops import pad_edge

CASES = [
    case
    for name in ("unit", "tiling")
    for case in json.loads((Path(__file__).parent / "cases" / f"pad_edge_{name}.json").read_text())["cases"]
]
IMAGE = {"shape": (3, 224, 224), "pads": [[0, 0], [3, 3], [3, 3]], "elem_bytes": 2}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_upstreams_tiler_is_matched_in_every_field(case):
    if case["expected"].get("error"):
        with pytest.raises(npuemu.UsageError):
            pad_edge.tiling(**case["input"])
        return
    tiling = pad_edge.tiling(**case["input"])
    found = {key: getattr(tiling, re.sub("([A-Z])", r"_\1", key).lower()) for key in case["expected"]}
    assert json.loads(json.dumps(found)) == case["expected"]


@given(
    st.lists(st.tuples(st.integers(1, 3000), st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=3),
    st.sampled_from([1, 2, 4, 8]),
    st.integers(1, 72),
    st.integers(1, 4),
)
def test_tiles_cover_the_output_and_fit_ub(axes, size, cores, buffers):
    shape, pads = [axis[0] for axis in axes], [axis[1:] for axis in axes]
    t = pad_edge.tiling(shape=shape, pads=pads, elem_bytes=size, cores=cores, buffers=buffers, simt_elements=0)
    assert math.prod(t.out_shape) == math.prod(map(sum, axes))
    assert t.ub_total_count == math.prod(t.out_shape[: t.ub_axis]) * math.ceil(t.out_shape[t.ub_axis] / t.ub_factor)
    assert (t.block_dim - 1) * t.ub_per_count < t.ub_total_count <= t.block_dim * t.ub_per_count
    assert t.block_dim <= cores
    assert t.ub_factor * t.out_stride[t.ub_axis] * size <= t.out_tile_size
    assert t.ub_needed <= 253952


def test_a_gather_tile_that_upstream_would_push_past_ub_is_cut_again():
    t = pad_edge.tiling(shape=(100000, 62), pads=[[0, 0], [1, 1]], elem_bytes=2, cores=1, ub_bytes=253952)
    assert (t.tiling_key, t.out_tile_size) == (33022, 63232)  # upstream: 63488, and 4 * 63488 + 512 > 253952


@pytest.mark.parametrize(
    ("shape", "pads", "merged"),
    [
        ((2, 1, 3, 4), [[0, 0], [0, 0], [0, 0], [1, 0]], (6, 4)),
        ((2, 1, 3), [[0, 0], [-1, 1], [0, 0]], (2, 3)),
        ((1, 1), [[0, 0], [1, -1]], (1,)),
        ((), [], (1,)),
    ],
)
def test_axes_merge(shape, pads, merged):
    assert pad_edge.tiling(shape=shape, pads=pads, elem_bytes=1).in_shape == merged


def test_pads_types_and_chips_may_be_spelled_in_several_ways():
    usual = pad_edge.tiling(**IMAGE)
    assert usual == pad_edge.tiling(**IMAGE, cores=64, ub_bytes=253952) == pad_edge.tiling(**IMAGE, chip="ASCEND950")
    for pads, is_contiguous in (([0, 0, 3, 3, 3, 3], True), (np.array([0, 3, 3] * 2, np.int32), False)):
        assert usual == pad_edge.tiling(
            shape=IMAGE["shape"], pads=pads, dtype="BFloat16", paddings_contiguous=is_contiguous
        )
    with npuemu.Device("Ascend950PR_9579"):
        assert pad_edge.tiling(**IMAGE) == pad_edge.tiling(**IMAGE, cores=56) != usual


@pytest.mark.parametrize(
    ("knobs", "fields"),
    [
        ({"simt_elements": 10**6}, {"tiling_key": 23000, "threads": 2048}),
        ({"strategy": "simt", "threads": 64, "buffers": 3}, {"threads": 64, "buffers": 0}),
        ({"strategy": "huge_width", "threads": 64, "buffers": 3}, {"threads": 0, "buffers": 3}),
        ({"strategy": "SIMT-huge"}, {"tiling_key": 23001, "threads": 1024}),
        ({"strategy": "huge_width"}, {"tiling_key": 33010, "ub_total_count": 690}),
        ({"cap": 512}, {"tiling_key": 33010, "out_tile_size": 512}),
        ({"ub_axis": 1, "ub_factor": 23}, {"ub_total_count": 30, "out_tile_size": 23 * 480}),
        ({"min_core_share": 0}, {"block_dim": 6}),
        ({"min_tile_bytes": 20000}, {"ub_factor": 46}),
        ({"shape": (3, 224, 100), "gather_row_bytes": 256}, {"strategy": "gather"}),
    ],
)
def test_knobs(knobs, fields):
    tiling = pad_edge.tiling(**IMAGE | knobs)
    assert {name: getattr(tiling, name) for name in fields} == fields


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"pads": [[1, 1]]}, "1 pairs, and the input has 3 axes"),
        ({"pads": [1, 1]}, "2 numbers"),
        ({"pads": 3}, "a pair for each axis"),
        ({"pads": [[1, 1], [1, 1], [1]]}, "must be a pair"),
        ({"pads": np.ones((3, 2))}, "whole numbers"),
        ({"pads": [[-4, 9], [0, 0], [0, 0]]}, "crop more than it has"),
        ({"pads": [[-2, -2], [0, 0], [0, 0]]}, "crop more than it has"),
        ({"shape": (3, -1, 4)}, "negative size"),
        ({"elem_bytes": 3}, "1, 2, 4 or 8"),
        ({"elem_bytes": None, "dtype": "int4"}, "type int4"),
        ({"elem_bytes": None, "dtype": "complex128"}, "type complex128"),
        ({"elem_bytes": None}, "either"),
        ({"strategy": "fast"}, "one of simt, simt_huge"),
        ({"strategy": "gather"}, "an output row has 460 bytes, and it takes 256"),
        ({"strategy": "normal_width", "pads": [[0, 0], [-1, 1], [1, 1]]}, "a pad is negative"),
        ({"strategy": "normal_width", "shape": [9], "pads": [[1, 1]]}, "one axis remains"),
        ({"strategy": "huge_width", "shape": [2] * 5, "pads": [[1, 1]] * 5}, "5 axes remain"),
        ({"strategy": "simt", "shape": (3, 50000, 50000)}, "use simt_huge"),
        ({"strategy": "simt", "ub_factor": 2}, "has none"),
        ({"ub_axis": 2}, "below the last merged axis"),
        ({"ub_factor": 231}, "at most 230"),
        ({"cap": 1000}, "multiple of 256"),
        ({"min_core_share": 2}, "from 0 to 1"),
        ({"buffers": 0}, "`buffers`"),
    ],
)
def test_rejections_name_their_cause(change, words):
    with pytest.raises(npuemu.UsageError, match=words):
        pad_edge.tiling(**IMAGE | change)
