"""What the C++ front end reads from a source, with no compiler."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from npuemu.cpp.kinds import CUBE_ONLY, kernel_type
from npuemu.cpp.lines import refresh, site_of
from npuemu.cpp.loop_rewrite import Kind
from npuemu.cpp.rewrite import Unit
from npuemu.cpp.spelling import spelled
from npuemu.errors import UsageError


def unit(code, system=""):
    return Unit(f'# 1 "/usr/include/x.h" 1 3\n{system}\n# 1 "k.asc" 2\n{code}\n')


def test_a_kernels_parameters_and_place():
    code = 'void f();\nextern "C" __global__ void k(Map<int, A> a, __kfc_workspace__ uint8_t *w,\nuint32_t, T n = 3) {}'
    (function,) = unit(code + "\n__global__ void declared(int);").globals
    assert function[:3] == ("k", ("a", "w", "", "n"), "w")
    assert function[-2:] == ("k.asc", 2)


def test_strings_operators_and_system_headers_are_left_alone():
    code = "puts(\"k<<<1>>>(x) __global__ {\"); char c = '\"'; int n = 1'000; friend S& operator<<<A<B<C>>>(S&);"
    text = unit(code, "k<<<1>>>(x);").rewritten()
    assert code in text
    assert "k<<<1>>>(x);\n" in text


TOKENS = (
    "__global__ __mix__ ( 1 , 2 ) void k ( int a ) { while ( a ) f ( ) ; } int main ( ) { k < 1 > <<< 8 , 0 >>> ( 2 ) ;"
)


@given(st.lists(st.sampled_from([" ", "\n", "\n\n"]), min_size=len(TOKENS.split()), max_size=len(TOKENS.split())))
def test_no_line_moves(spaces):
    code = "".join(token + space for token, space in zip(TOKENS.split(), spaces, strict=True)) + "last; }"
    text = unit(code).rewritten()
    for word in ("f", "main", "last"):
        old, new = (re.split(rf"\b{word}\b", source)[0].count("\n") for source in (code, text))
        assert new == old + 3  # after the system header and its two markers
    assert "k<1>(2),::npuemu::launch(8,0);" in "".join(text.split())


@pytest.mark.parametrize(
    ("head", "body", "rest", "expected"),
    [
        ("__vector__", "Mmad();", "", "AIV_ONLY"),
        ("__cube__", "", "", "AIC_ONLY"),
        ("__mix__(1, 1)", "", "", "MIX_AIC_1_1"),
        ("__mix__(0,1)", "", "", "MIX_AIV_1_0"),
        ("", "KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_0);", "", "MIX_AIC_1_0"),
        (
            "",
            "KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY); KERNEL_TASK_TYPE(7, KERNEL_TYPE_AIC_ONLY);",
            "",
            "AIC_ONLY",
        ),
        ("", "Add();", "void unused() { Mmad(); }", "AIV_ONLY"),
        ("", "SyncAll();", "", "MIX_AIV_1_0"),
        (
            "",
            "Op<int> op;",
            "namespace n { template <class T> class Op {}; void Op<T>::Run() { Mmad(); } }",
            "AIC_ONLY",
        ),
        ("", "f(); Relu();", "__attribute__(()) inline void f() { Fixpipe(); }", "MIX_AIC_1_2"),
        ("", "Matmul<A> mm;", "", "MIX_AIC_1_2"),
        ("", "Matmul<A> mm;", f"extern int {CUBE_ONLY};", "AIC_ONLY"),
    ],
)
def test_the_kernel_type(head, body, rest, expected):
    source = unit(f"{rest} __global__ {head} void k() {{ {body} }}")
    assert kernel_type(source, source.globals[0], 7).name == expected


def test_an_impossible_mix_is_refused():
    source = unit("__global__ __mix__(2, 1) void k() {}")
    with pytest.raises(UsageError, match="ratios"):
        kernel_type(source, source.globals[0], 0)


@pytest.mark.parametrize(
    ("loop", "kind"),
    [
        ("for (int i = 0; i < g.GetValue(0); ++i) {}", Kind.COUNTED),
        ("while (i < n) { s += g.GetValue(i); i++; }", Kind.OPEN),
        ("while (g.GetValue(i)) ++i;", Kind.OPEN),
        ("while (i) i = g.GetValue(i);", Kind.OPEN),
        ("while (mm.Iterate()) { x = g.GetValue(0); }", Kind.OPEN),
        ("while (g.GetValue(0) != 1) {}", Kind.STEADY_POLL),
        ("while (!Ready()) { ++spins; }", Kind.STEADY_POLL),
        ("for (;;) { v = AscendC::ReadGmByPassDCache(p); if (v == 1) break; }", Kind.STEADY_POLL),
        ("do { v = g.GetValue(0); } while (v == 0 && ++tries < 9);", Kind.POLL),
    ],
)
def test_which_loops_poll(loop, kind):
    text = unit(f"__global__ void k() {{ {loop} }} int main() {{ while (x) {{}} }}").rewritten()
    assert text.count("::npuemu::Loop ") == 1
    assert f"({kind}); 0) default:" in text


def test_the_names_on_a_line(tmp_path):
    file = tmp_path / "k.asc"
    file.write_bytes(
        b"\xef\xbb\xbfif (on(x)) this->pipe->InitBuffer(this->queues[i], /* a, \xff */ f<A, B>(1, 2),\r\n  size);\r\n"
        b"AscendC::LocalTensor<float> tile(TPosition::VECIN, 0, 8);\r\n"
        b"auto rows =\r\n  heap.template Alloc<half>(8);\r\n"
    )
    refresh(str(file))
    site = site_of(str(file), 1, ".init_buffer")
    assert [site.argument(position, "") for position in range(-1, 4)] == ["pipe", "queues", None, "size", None]
    assert site_of(str(file), 3, "LocalTensor").target() == "tile"
    assert site_of(str(file), 5, ".alloc").target() == "rows"
    assert site_of(str(file), 99, "add").argument(0, "") is None


def test_messages_take_cpp_spellings_but_keep_the_users_names():
    said = "`data_copy` of `block_len`, `add` and `max`: add set_flag with HardEvent.V_S, is_pad=True, then enque"
    expected = "`DataCopy` of `block_len`, `Add` and `max`: add SetFlag with HardEvent::V_S, isPad=true, then EnQue"
    assert spelled(frozenset({"block_len", "max"}), said) == expected


def test_a_path_that_clang_wrote_in_octal_goes_back_as_bytes():
    unit = Unit('# 1 "/\\347\\256\\227/a\\\\347.asc"\nint x;\n')
    assert unit.files == {"/算/a\\347.asc"}
    assert '"/算/a\\\\347.asc"'.encode() in unit.rewritten().encode(errors="surrogateescape")
