"""C++ kernels launched from Python."""

import dataclasses
import pickle
import struct

import numpy as np
import pytest
from cpp_programs import EXAMPLES, PRELUDE, load_source, written

import npuemu
from npuemu import cpp

pytestmark = pytest.mark.oracle

N = 4096


@dataclasses.dataclass
class Plan:
    per_core: int = N // 2
    tile_length: int = 512
    bounds: tuple = (-1.0, 0.5)


def clamped(tiling, dtype=np.float16, key=2, kernel=None):
    x = np.random.default_rng(0).normal(size=N).astype(dtype)
    y = np.zeros_like(x)
    launch = (kernel or cpp.load(EXAMPLES / "clamp.cpp"))[2](x, y, workspace=None, tiling=tiling, tiling_key=key)
    return x, y, launch


@pytest.mark.parametrize(
    "tiling",
    [
        Plan(),
        {"perCore": N // 2, "tileLength": np.int64(512), "bounds": np.array([-1, 0.5])},
        struct.pack("IIff", N // 2, 512, -1, 0.5),
        np.array((N // 2, 512, -1, 0.5), "u4,u4,f4,f4"),
    ],
    ids=["dataclass", "dict", "bytes", "record"],
)
def test_each_form_of_tiling_data(tiling):
    x, y, launch = clamped(tiling)
    assert np.array_equal(y, x.clip(-1, 0.5))
    assert launch.findings == []


def test_the_array_gives_the_type_and_the_key_the_branch():
    x, y, _ = clamped(Plan(), np.float32, key=1)
    assert np.array_equal(y, np.maximum(x, -1))


@pytest.mark.parametrize(
    ("tiling", "key", "words"),
    [
        (Plan(), None, "tiling_key=N"),
        (Plan(per_core=-1), 2, "`tiling.perCore` is uint32, which cannot hold -1"),
        (Plan(per_core=1.5), 2, "is uint32, and was given 1.5"),
        (Plan(bounds=(1, 2, 3)), 2, "holds 2 of float32"),
        ({"tiles": 3}, 2, "has no field 'tiles'"),
        (3, 2, "is a pointer"),
    ],
)
def test_wrong_tiling_data_is_refused(tiling, key, words):
    with pytest.raises(npuemu.UsageError, match=words):
        clamped(tiling, key=key)


def test_tiling_data_that_is_too_short_is_a_finding():
    with pytest.raises(npuemu.KernelError, match=r"bytes 0\.\.16 of `tiling`, which has 8"):
        clamped(bytes(8))


def test_timing_only_and_advice_simulate_it_again():
    cycles = clamped(Plan())[2].cycles
    with npuemu.Device(timing_only=True):
        _, y, launch = clamped(Plan())
    assert (launch.cycles, launch.findings, y.any()) == (cycles, [], False)
    with npuemu.Device(advise=True):
        x, y, launch = clamped(Plan())
    assert launch.cycles == cycles
    assert np.array_equal(y, x.clip(-1, 0.5))


def test_a_kernel_and_its_launch_can_be_pickled():
    x, y, launch = clamped(Plan(), kernel=pickle.loads(pickle.dumps(cpp.load(EXAMPLES / "clamp.cpp"))))
    assert np.array_equal(y, x.clip(-1, 0.5))
    assert pickle.loads(pickle.dumps(launch.trace)).sites == launch.trace.sites


HOST_HEADER = """
#include "register/tilingdata_base.h"
namespace optiling {
BEGIN_TILING_DATA_DEF(Part)
TILING_DATA_FIELD_DEF(uint8_t, small);
TILING_DATA_FIELD_DEF(int64_t, large);
END_TILING_DATA_DEF;
BEGIN_TILING_DATA_DEF(Whole)
TILING_DATA_FIELD_DEF_ARR(uint16_t, 3, sides);
TILING_DATA_FIELD_DEF_STRUCT(Part, part);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Echo, Whole)
}
"""
OPERATOR = """
extern "C" __global__ __aicore__ void echo(GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
    GET_TILING_DATA(t, tiling);
    int64_t facts[] = {t.sides[0], t.sides[2], t.part.small, t.part.large, GetUserWorkspace(workspace) == workspace,
#if ORIG_DTYPE_Y == DT_INT64
                       sizeof(DTYPE_Y)
#endif
    };
    memcpy(y, facts, sizeof facts);
}
"""


def test_an_operator_whose_host_header_declares_its_tiling(tmp_path):
    echo = load_source(tmp_path, PRELUDE + OPERATOR, headers=written(tmp_path, HOST_HEADER, "echo_tiling.h"))
    y = np.full(6, 99, np.int64)
    echo[1](y, npuemu.workspace(64), {"sides": [4, 5], "part": {"small": 200, "large": -(2**40)}})
    assert y.tolist() == [4, 0, 200, -(2**40), 1, 8]


SEVERAL = """
struct Pair { int8_t a = 5; double b; };
namespace mine {
template <class T, int N>
__global__ __vector__ void fill(__gm__ T* y, half h, Pair pair, bool yes) {
    y[0] = N * FACTOR + h + pair.a + pair.b + yes;
}
}
__global__ __cube__ void other() {}
"""


def test_templates_macros_and_values(tmp_path):
    fill = load_source(tmp_path, PRELUDE + SEVERAL, "mine::fill<float, 3>", defines={"FACTOR": 100})
    y = np.zeros(1, np.float32)
    fill[1](y, 0.5, {"b": 0.25}, True)
    assert y[0] == 306.75
    with pytest.raises(npuemu.UsageError, match="points to float32, and was given an array of int32"):
        fill[1](y.view(np.int32), 0.5, {"b": 0.25}, True)
    with pytest.raises(npuemu.UsageError, match=r"takes \(y, h, pair, yes\)"):
        fill[1](y)

    written(tmp_path, PRELUDE + SEVERAL.replace("+ yes", "- yes"))
    fill[1](y, 0.5, {"b": 0.25}, True)
    assert y[0] == 304.75


@pytest.mark.parametrize(("name", "words"), [(None, "are: fill, other"), ("full", "are: fill"), ("fill", "template")])
def test_a_kernel_must_be_named_exactly(tmp_path, name, words):
    with pytest.raises(npuemu.UsageError, match=words):
        load_source(tmp_path, SEVERAL, name)


def test_a_new_header_that_hides_another_is_noticed_and_values_must_fit(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    first.mkdir(), second.mkdir()
    (second / "value.h").write_text("#define VALUE 1")
    code = '#include "value.h"\n__global__ __vector__ void k(float* y, bool b, half h) { y[0] = VALUE + b + h; }'
    kernel, y = load_source(tmp_path, code, include_dirs=[first, second]), np.zeros(1, np.float32)
    kernel[1](y, True, 0.5)
    assert y[0] == 2.5
    (first / "value.h").write_text("#define VALUE 10")
    kernel[1](y, 0, 0.5)
    assert y[0] == 10.5
    kernel[1](y, 0, -np.inf)
    assert y[0] == -np.inf
    for values, words in (((2, 0), "bool, which cannot hold 2"), ((0, 1e6), "float16, which cannot hold")):
        with pytest.raises(npuemu.UsageError, match=words):
            kernel[1](y, *values)
