"""What a C++ kernel does with single values: `tensor(i)`, the sum's register, and printing."""

import numpy as np
import pytest
from cpp_programs import PRELUDE, line_of, load_source

import npuemu
from npuemu.errors import UnsupportedError

pytestmark = pytest.mark.oracle

CASES = {
    "update": "g(0)++, --g(1), g(2) *= 0.5, g(3) |= g(4), g(5) <<= 2; g(6) = g(7) = g(8)--; g(9) = Larger(g(4), g(5))",
    "half": "half v = 2047; v++, ++v; h(0) = v--; h(1) = v; h(1) += h(0); g(0) = half(h(0)), g(1) = half(h(1))",
    "stale": "auto old = g(0); g(0) = g(1); g(1) = old",
    "copy": "auto sum = g(0); sum += 1",
    "printf": 'h(0) = 1.5f; printf("%d %.1f ", g(3), h(0)); std::cout << "and " << 7 << std::endl',
    "dump": 'CreateVecIndex(t, 0, 16); t.SetSize(16); t.Print(); t.Print(2); t.ToFile(std::string("算 子.bin"))',
    "base": "g(0) = t[8].GetPhyAddr() - uint64_t(pipe.GetBaseAddr(int8_t(TPosition::VECCALC)))",
    "sum": "CreateVecIndex(f, 1.0f, 100); ReduceSum(f[128], f, f[136], 100); g(0) = GetAccVal<float>()",
    "no sum": "GetReduceRepeatSumSpr<float>()",
    "other sum": "Duplicate(f, 1, 8); ReduceSum(f[8], f, f[16], 8); GetReduceRepeatSumSpr<half>()",
    "shift": "CreateVecIndex(t, 10, 16); ShiftRight(t, t, 1, 16, 1, {}, false); g(0) = t(15)",
    "rounded shift": "ShiftRight(t, t, 1, 16, 1, {}, true)",
}
_NEWLINE = "\n"
SOURCE = f"""{PRELUDE}#include <iostream>
#include <string>
template <class T> T Larger(T a, T b) {{ return a < b ? b : a; }}
__global__ __vector__ void run(__gm__ int32_t* x, int which) {{
    TPipe pipe;
    TBuf<> first, second;
    pipe.InitBuffer(first, 64), pipe.InitBuffer(second, 1024);
    auto h = first.Get<half>();
    auto t = second.Get<int32_t>();
    auto f = second.Get<float>();
    GlobalTensor<int32_t> g;
    g.SetGlobalBuffer(x);
    switch (which) {{
{_NEWLINE.join(f"case {number}: {{ {text}; }} break;" for number, text in enumerate(CASES.values()))}
    }}
}}"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    kernel = load_source(tmp_path_factory.mktemp("scalars"), SOURCE)

    def launch(case):
        x = np.arange(10, 26, dtype=np.int32)
        kernel[1](x, list(CASES).index(case))
        return x.tolist()

    return launch


def test_an_element_is_updated_like_a_variable(run):
    assert run("update")[:10] == [11, 10, 6, 13 | 14, 14, 60, 18, 18, 17, 60]


def test_a_half_steps_and_rounds(run):
    assert run("half")[:2] == [2048, 4096]  # 2049 and 4095 are ties, which go to even


@pytest.mark.parametrize("case", ["stale", "copy"])
def test_an_auto_variable_never_passes_for_the_element(run, case):
    with pytest.raises(UnsupportedError, match=rf"source.asc:{line_of(SOURCE, CASES[case])}: .*`auto`"):
        run(case)


def test_elements_and_streams_are_printed(run, capsys):
    run("printf")
    assert capsys.readouterr().out == "13 1.5 and 7\n"


def test_a_tensor_is_printed_and_saved(run, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("dump")
    assert capsys.readouterr().out == "0000 : 0 1 2 3 4 5 6 7\n0008 : 8 9 10 11 12 13 14 15\n0000 : 0 1\n"
    assert np.fromfile("算 子.bin", np.int32).tolist() == list(range(16))


def test_the_base_address_makes_a_pointer_an_offset(run):
    assert run("base")[0] == 64 + 8 * 4


def test_the_register_holds_the_last_sum(run):
    assert run("sum")[0] == sum(range(1, 101))
    with npuemu.Device(timing_only=True):
        assert run("sum")[0] == 10


@pytest.mark.parametrize(("case", "words"), [("no sum", "nothing has set"), ("other sum", "float32 as float16")])
def test_the_register_needs_a_sum_of_its_type(run, case, words):
    with pytest.raises(npuemu.KernelError, match=words):
        run(case)


def test_a_shift_that_rounds_is_refused(run):
    assert run("shift")[0] == 25 >> 1
    with pytest.raises(UnsupportedError, match="roundEn"):
        run("rounded shift")
