import json
import math
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import npuemu
from npuemu.ops import pad_edge

CASES = json.loads((Path(__file__).parent / "cases" / "pad_edge_tiling.json").read_text())["cases"]
TILED = ("huge_width", "normal_width", "gather")


def noise(shape, size, seed=0):
    """Floats with every bit pattern, NaN payloads included."""
    data = np.random.default_rng(seed).integers(0, 256, math.prod(shape) * size, np.uint8)
    return data.view(f"f{size}" if size > 1 else np.uint8).reshape(shape)


def numpys(x, pads):
    padded = np.pad(x.view(f"u{x.itemsize}"), np.maximum(pads, 0), "edge")
    return padded[tuple(slice(max(-a, 0), n + min(b, 0)) for n, (a, b) in zip(padded.shape, pads, strict=True))]


def launch_of(x, pads, timing_only=False, **knobs):
    """The launch, once its result has been found equal to NumPy's and the checks silent."""
    with npuemu.Device("Ascend950", timing_only, check="strict") as device:
        y = pad_edge.run(x, pads, **knobs)
    (launch,) = device.launches
    wanted = numpys(x, pads)
    assert (y.shape, y.dtype) == (wanted.shape, x.dtype)
    assert y.tobytes() == (bytes(y.nbytes) if timing_only else wanted.tobytes())
    assert [finding for finding in launch.findings if finding.code != "portability"] == []
    return launch


def random_problem(strategy, size, seed):
    """Small tiles, so that a few cores each get several, and some lie wholly in a pad."""
    rng = np.random.default_rng([size, seed])
    rank = int(rng.integers(2, 5 if strategy in TILED else 7)) if strategy != "huge_width" else 1 + seed % 2
    shape, pads = rng.integers(1, 4, rank), rng.integers(0, 3, (rank, 2))
    reach = {"huge_width": 500, "normal_width": 120, "gather": 6 if seed % 2 else 40}.get(strategy, 9) // size + 1
    shape[-2:] += 1
    shape[-1], pads[-1] = rng.integers(2, reach + 2), rng.integers(0, reach, 2)
    pads[-1, seed % 2] += 1
    if strategy not in TILED:
        pads[-1, 1 - seed % 2] = -1
    elif rank == 4:
        pads[0] = 0
    cap = 256 if strategy == "huge_width" else 512 << int(rng.integers(0, 6))
    knobs = {"cores": int(rng.integers(1, 4)), "buffers": int(rng.integers(1, 4)), "cap": cap}
    return noise(shape, size, seed), pads.tolist(), knobs


@pytest.mark.parametrize("size", [1, 2, 4, 8])
@pytest.mark.parametrize("strategy", pad_edge.STRATEGIES)
def test_every_strategy_equals_numpy_as_bytes_and_times_the_same_without_values(strategy, size):
    for seed in range(5 if strategy in TILED else 2):
        x, pads, knobs = random_problem(strategy, size, seed)
        launch = launch_of(x, pads, strategy=strategy, **knobs)
        assert pad_edge.reference(x, pads).tobytes() == numpys(x, pads).tobytes()
        if seed < 2:
            assert launch_of(x, pads, True, strategy=strategy, **knobs).cycles == launch.cycles


@pytest.mark.parametrize("key", [23000, 33010, 33021, 33022, 33031, 33032, 33041, 33042])
def test_upstreams_smallest_case_of_each_key_runs(key):
    cases = (case for case in CASES if case["expected"]["tilingKey"] == key and case["input"]["ub_bytes"] == 253952)
    case = min(cases, key=lambda case: math.prod(case["expected"]["outShape"]))
    given = case["input"]
    launch = launch_of(noise(given["shape"], given["elem_bytes"]), given["pads"], cores=given["cores"])
    assert launch.block_dim == case["expected"]["blockDim"]


def names_in(launch):
    trace = launch.trace
    return [trace.names[number] for number in trace.rows["name"]]


def flags_in(launch):
    return {name.split()[1] for name in names_in(launch) if name.startswith("set_flag")}


def test_huge_width_stalls_the_scalar_unit_only_at_edges():
    launch = launch_of(noise([200], 4), [[70, 5]], strategy="huge_width", cap=256, cores=1)
    names = names_in(launch)
    assert flags_in(launch) == {"MTE2_V", "MTE2_S", "MTE3_S", "S_V", "V_MTE3", "MTE2_MTE3", "MTE3_MTE2"}
    assert (names.count("get_value"), names.count("fill"), names.count("complete")) == (3, 2, 2)


@pytest.mark.parametrize(("width", "stores"), [(29, 2 + 1), (30, 2 + 2)])
def test_normal_width_loads_once_and_stores_the_left_pad_by_blocks(width, stores):
    launch = launch_of(noise([2, 3, 4, width], 4), [[0, 0], [1, 1], [1, 1], [9, 2]], strategy="normal_width", cores=1)
    assert names_in(launch).count("data_copy_pad") == 1 + stores
    assert flags_in(launch) == {"MTE2_V", "V_MTE3"}


def test_gather_builds_its_indices_once_and_copies_once_each_way_for_a_tile():
    names = names_in(launch_of(noise([60, 3], 2), [[2, 2], [1, 1]], strategy="gather", ub_factor=16, cores=1))
    assert [names.count(name) for name in ("build_indices", "gather_tile", "data_copy_pad")] == [1, 4, 8]


@pytest.mark.parametrize(
    ("shape", "pads"),
    [
        ((0, 3), [[0, 0], [1, 1]]),
        ((4, 5), [[-1, -3], [0, 0]]),
        ((9, 9), [[-2, -1], [0, -3]]),
        ((1, 4), [[-1, 1], [0, 0]]),
    ],
)
def test_empty_results_and_crops(shape, pads):
    launch_of(noise(shape, 2), pads, cores=2)


@pytest.mark.parametrize("dtype", [bool, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, np.complex64])
def test_any_type_of_a_supported_size_keeps_its_bits(dtype):
    launch_of(np.arange(12).reshape(3, 4).astype(dtype), [[1, 0], [2, 2]], cores=1)


def test_it_runs_on_a_950_unless_a_device_is_chosen():
    assert pad_edge.run(np.arange(3, dtype=np.int32), [[2, 1]], cores=1).tolist() == [0, 0, 0, 1, 2, 2]
    with npuemu.Device("Ascend910B1"), pytest.raises(npuemu.UsageError, match="Ascend910B1 does not have"):
        pad_edge.run(np.arange(3), [[2, 1]])


@pytest.mark.parametrize(
    ("x", "pads", "knobs", "words"),
    [
        ([1, 2], [[1, 1]], {}, "NumPy array"),
        (np.zeros((4, 4))[:, ::2], [[1, 1]] * 2, {}, "not contiguous"),
        (np.zeros(4, object), [[1, 1]], {}, "type object"),
        (np.zeros(4), [[0, 2**50]], {}, "GiB"),
        (np.zeros((999, 999)), [[1, 1]] * 2, {"ub_factor": 50}, "bytes of UB"),
        (np.zeros(4), [[1, 1]], {"cores": 65}, "no more vector cores"),
    ],
)
def test_rejections_name_their_cause(x, pads, knobs, words):
    with pytest.raises(npuemu.UsageError, match=words):
        pad_edge.run(x, pads, **knobs)


def test_an_array_at_an_odd_address_is_padded():
    x = np.arange(97, dtype=np.uint8)[1:].view(np.float32).reshape(4, 6)
    launch_of(x, [[1, 2], [3, 0]])


def test_paddings_contiguous_must_be_a_switch():
    with pytest.raises(npuemu.UsageError, match="`paddings_contiguous` must be True or False"):
        pad_edge.run(noise((2, 3), 2), [1, 2, 3, 4], paddings_contiguous="no")
