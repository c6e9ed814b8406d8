"""`npuemu run` on whole C++ programs."""

import os
import shlex
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest
from cpp_programs import EXAMPLES, PRELUDE, line_of, run_file, run_source, written

from npuemu.cpp import build

pytestmark = pytest.mark.oracle

HOST = (
    PRELUDE
    + """
#include <string>
#include <unistd.h>
__global__ __vector__ void hello(GM_ADDR out, bool spins) {
    printf("core %d of %d has %.1f\\n", int(GetBlockIdx()), int(GetBlockNum()), half(1.5));
    if (spins) for (;;) {}
}
__global__ __vector__ void hang() { WaitFlag<HardEvent::V_S>(0); }  // hang
static uint8_t* early = [] { void* p; aclrtMalloc(&p, 8, ACL_MEM_MALLOC_HUGE_FIRST); return (uint8_t*)p; }();
int main(int argc, char** argv) {
    std::string what = argv[1];
    uint8_t *out, room[64];
    aclrtMalloc((void**)&out, 64, ACL_MEM_MALLOC_HUGE_FIRST);
    printf("before, with %d arguments\\n", argc);
    hello<<<2, nullptr, nullptr>>>(out, what == "spin");
    printf("after\\n");
    if (what == "segfault") *(volatile int*)nullptr = 1;  // segfault
    if (what == "abort") abort();  // abort
    if (what == "device") room[0] = out[0];  // device
    if (what == "long") aclrtMemcpy(out + 8, 64, room, 64, ACL_MEMCPY_HOST_TO_DEVICE);  // long
    if (what == "host") hello<<<1, 0, nullptr>>>(room, false);  // host
    if (what == "blocks") hello<<<0, 0, nullptr>>>(out, false);  // blocks
    if (what == "hang") hang<<<1>>>();
    if (what == "idle") for (puts("idle"), fflush(stdout);;) pause();
    if (what == "call") hello(out, false);
    aclrtFree(out);
    if (what == "freed") hello<<<1, 0, nullptr>>>(out, false);  // freed
    if (what == "twice") aclrtFree(out);  // twice
    return what == "status" ? 3 : 0;
}
"""
)


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    return written(tmp_path_factory.mktemp("host"), HOST)


@pytest.mark.parametrize("name", sorted(path.name for path in [*EXAMPLES.glob("*.asc"), *EXAMPLES.glob("*.py")]))
def test_an_example_is_right_and_has_no_findings(tmp_path, name):
    run = run_file(tmp_path, EXAMPLES / name)
    assert run.status == 0
    assert run.launches
    assert run.findings == []


def test_the_cpp_add_has_the_instructions_and_nearly_the_time_of_the_python_one(tmp_path):
    (ours,) = run_file(tmp_path, EXAMPLES / "add_queues.asc").launches
    (theirs,) = run_file(tmp_path, EXAMPLES.parent / "add.py").launches
    assert ours.keys() == theirs.keys()
    assert ours["instructions"] == theirs["instructions"]
    assert ours["cycles"] == pytest.approx(theirs["cycles"], rel=0.01)  # C++ arithmetic takes no time


def test_reports_have_cpp_lines(tmp_path):
    assert run_file(tmp_path, EXAMPLES / "add_flags.asc", "--out", tmp_path / "out").status == 0
    line = line_of((EXAMPLES / "add_flags.asc").read_text(), "Add(zs")
    assert f"add_flags.asc:{line}" in (tmp_path / "out" / "trace.json").read_text()
    assert "add_flags.asc" in (tmp_path / "out" / "report.html").read_text()


def test_a_timing_only_run_says_why_the_check_fails(tmp_path, capfd):
    run = run_file(tmp_path, EXAMPLES / "add_queues.asc", "--timing-only")
    assert (run.status, run.launches[0]["timing_only"]) == (1, True)
    assert "computes no values" in capfd.readouterr().out


def test_output_keeps_its_order(tmp_path, host, capfd):
    assert run_file(tmp_path, host, "--", "fine", "--chip").status == 0
    expected = "before, with 3 arguments\ncore 0 of 2 has 1.5\ncore 1 of 2 has 1.5\nafter\nhello[2]"
    assert capfd.readouterr().out.startswith(expected)


@pytest.mark.parametrize(
    ("what", "words"),
    [
        ("segfault", "error[crash]: the program accessed the address 0x0"),
        ("abort", "error[crash]: the program was aborted"),
        ("device", "on the host"),
        ("long", "bytes 8..72 of `out`, which has 64"),
        ("host", "`out` of `hello` points to host memory"),
        ("blocks", "launched with 0 blocks"),
        ("freed", "has been freed"),
        ("twice", "is free already"),
        ("hang", "error[deadlock]"),
        ("call", "was called like a function"),
        ("status", "exited with status 3"),
    ],
)
def test_a_failing_program_is_a_report(tmp_path, host, capfd, what, words):
    run = run_file(tmp_path, host, "--", what)
    output = capfd.readouterr()
    assert (run.status, run.launches[0]["kernel"]) == (1, "hello")
    assert words in output.err
    assert "after\n" in output.out
    assert "Traceback" not in output.err
    if what not in ("call", "status"):
        assert f"source.asc:{line_of(HOST, f'// {what}')} " in output.err


@contextmanager
def started(host, what):
    """In a group of its own, and with Ctrl-C working even if pytest was started with it ignored."""
    command = [sys.executable, "-m", "npuemu", "run", host, "--", what]
    options = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def test_ctrl_c_stops_a_kernel_that_never_calls(host):
    with started(host, "spin") as process:
        assert process.stdout.readline().startswith(b"before")
        os.killpg(process.pid, signal.SIGINT)
        assert b"Traceback" not in process.communicate(timeout=300)[1]
    assert process.returncode == 130


def test_a_program_ends_when_the_emulator_is_killed(host):
    with started(host, "idle") as process:
        assert b"idle\n" in iter(process.stdout.readline, b"")
        process.kill()
        process.communicate(timeout=300)  # the pipes stay open while any of its processes lives


def test_kernels_that_share_a_name_and_a_line_stay_apart(tmp_path, capfd):
    kernel = PRELUDE + 'static __global__ {} void k({}) {{ printf("on %d\\n", int(g_coreType)); }}\n'
    other = written(tmp_path, kernel.format("__cube__", "int n") + "void other() { k<<<1>>>(1); }", "other.asc")
    main = kernel.format("__vector__", "") + "void other(); int main() { k<<<1>>>(); other(); }"
    assert run_source(tmp_path, main, other).status == 0
    assert capfd.readouterr().out.startswith("on 2\non 1\n")


def test_sources_headers_and_macros(tmp_path, capfd):
    """The launch is in a macro of a header, and the file is as a Windows editor saves it."""
    (tmp_path / "my headers").mkdir()
    (tmp_path / "算子").mkdir()
    written(tmp_path / "my headers", "#define GO(k) k<(1 > 0)> <<< BLOCKS >> 1,\\\n 0, 0 >>> (NULL)\n", "go.h")
    kernel = PRELUDE + '#include "go.h"\ntemplate <bool> __global__ __aicore__ void k(GM_ADDR) {\n'
    kernel += "    SetFlag<HardEvent::V_MTE2>(0);  // \xe9\n}\nvoid start() { GO(k); }\n"
    (tmp_path / "算子" / "k.h").write_bytes(b"\xef\xbb\xbf" + kernel.replace("\n", "\r\n").encode("latin-1"))
    written(tmp_path, '#include "./my headers/../算子/k.h"', "k.cpp")
    main = written(tmp_path, "void start();\nint main() { start(); }\n", "MAIN.CPP")
    run = run_file(tmp_path, main, tmp_path / "k.cpp", "-DBLOCKS=6", "-I", tmp_path / "my headers")
    assert (run.status, run.launches[0]["block_dim"]) == (0, 3)
    (location,) = run.findings[0]["locations"]
    assert (location["file"], location["line"]) == (str(tmp_path / "算子" / "k.h"), 6)
    assert "k.h:6  SetFlag<HardEvent::V_MTE2>(0);" in capfd.readouterr().out


def test_a_build_is_not_reused_for_other_macros_or_another_compiler(tmp_path, monkeypatch):
    source = "#ifndef STATUS\n#define STATUS 0\n#endif\nint main() { return STATUS + (sizeof(L'a') == 2); }"
    assert run_source(tmp_path, source).status == 0
    assert run_source(tmp_path, source, "-DSTATUS=1").status == 1
    monkeypatch.setenv("CXX", shlex.join([*build.compiler(), "-fshort-wchar"]))
    assert run_source(tmp_path, source).status == 1


def test_builds_are_cached_by_content(tmp_path, monkeypatch):
    monkeypatch.setenv(build.CACHE, str(tmp_path / "cache"))
    header, source = (
        written(tmp_path, "#define STATUS 0\n", "status.h"),
        '#include "status.h"\nint main() { return STATUS; }',
    )

    def programs():
        return {path: path.stat().st_ino for path in (tmp_path / "cache").rglob("*.bin")}

    abandoned, running = (tmp_path / "cache" / "cpp" / f".part-{name}" for name in "ab")
    abandoned.mkdir(parents=True), running.mkdir(), os.utime(abandoned, (0, 0))
    assert run_source(tmp_path, source).status == 0
    assert (abandoned.exists(), running.exists()) == (False, True)
    first = programs()
    assert run_source(tmp_path, source + " // a comment").status == 0
    assert programs() == first != {}
    before = header.stat()
    header.write_text("#define STATUS 1\n")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run_source(tmp_path, source).status == 1


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("int main() { return 0 }", ["error[usage]: the C++ does not compile", "source.asc:4:", "expected ';'"]),
        ("int main() { return TILE; }", ["does not compile", "pass it with -D"]),
        ('#include "mine.h"', ["does not compile", "-I"]),
        ("void f(); int main() { f(); }", ["does not build", "undefined reference"]),
        ("void f() { AscendC::Hccl<> h; }", ["error[unsupported]", "source.asc:4", "`Hccl`", "the gap is npuemu's"]),
        ("template <class T> void f(T t) { Welford(t); } void g() { f(1); }", ["`Welford`", "the gap is npuemu's"]),
        ("void f(TPipe& p) { p.InitSpmBuffer(1); }", ["`InitSpmBuffer`", "the gap is npuemu's"]),
        ('#include "lib/hccl/hccl.h"', ["no header lib/hccl/hccl.h", "the gap is npuemu's"]),
        ("void f(LocalTensor<float> t) { Add(t, 1); }", ["no matching function", "the gap is npuemu's"]),
        ("\n__simt_vf__ inline void f() {}", ["source.asc:5", "`__simt_vf__` belongs to Ascend 950's extensions"]),
        ("void f() { MicroAPI::RegTensor<float> r; }", ["`MicroAPI` belongs to Ascend 950's extensions"]),
        ("#ifdef __DAV_C220_CUBE__\n#endif", ["__DAV_", "ASCEND_IS_AIC"]),
        ("#if defined(__NPU_DEVICE__)\n#endif", ["source.asc:4", "-D __NPU_DEVICE__"]),
        ("void f(LocalTensor<float> t) { Add<float, false>(t, t, t, 8); }", ["no matching function"]),
        ("bool f() { return TILING_KEY_IS(1); }", ["-D TILING_KEY_VAR"]),
        ("void f(GM_ADDR t) { GET_TILING_DATA(data, t); }", ["REGISTER_TILING_DEFAULT"]),
        ("", ["has no main()"]),
    ],
)
def test_a_source_that_cannot_run_says_why(tmp_path, capfd, code, words):
    assert run_source(tmp_path, PRELUDE + code) == (1, [])
    message = capfd.readouterr().err
    assert all(word in message for word in words), message
    assert len(message.splitlines()) < 12, message
