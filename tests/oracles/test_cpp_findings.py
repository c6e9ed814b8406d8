"""Mistakes in a C++ kernel are reported at its lines, and its crashes are findings."""

import re
from pathlib import Path

import numpy as np
import pytest
from cpp_programs import PRELUDE, line_of, load_source

import npuemu
from npuemu import cpp

pytestmark = pytest.mark.oracle

SOURCE = Path(__file__).with_name("cpp_mistakes.asc")
TEXT = SOURCE.read_text()
MISTAKES = re.findall(r"\w+", re.search(r"enum Mistake \{(.*?)\}", TEXT, re.S)[1])


def launched(mistake, **settings):
    x, y = np.arange(200, dtype=np.float32), np.zeros(192, np.float32)
    with npuemu.Device(max_steps=2000, **settings):
        try:
            return cpp.load(SOURCE)[1](x, y, MISTAKES.index(mistake), 0), x, y
        except npuemu.KernelError as error:
            return error.launch, x, y


def test_without_a_mistake_nothing_is_found():
    launch, x, y = launched("NONE")
    assert launch.findings == []
    assert np.array_equal(y, x[:192] + 1)


@pytest.mark.parametrize("timing_only", [False, True])
@pytest.mark.parametrize(
    ("mistake", "code", "markers", "words"),
    [
        ("RACE", "race", "compute store", "`DataCopy` may read `from` before `Adds` .* HardEvent::V_MTE3"),
        ("DEADLOCK", "deadlock", "wait", "MTE3 waits for V_MTE3 .* in loop pass 2"),
        ("OVERRUN", "overrun", "store", "32 bytes .* past the end of `y`.* in loop pass 3"),
        ("BUFFER_OVERRUN", "overrun", "load in", "past the end of `inBuffer`, into `outBuffer`"),
        ("MISALIGNED", "misaligned", "compute", "`out` is misaligned"),
        ("WILD_WRITE", "crash", "wild", "address 0x1230"),
        ("ABORT", "crash", "abort", "aborted"),
        ("DIVISION", "crash", "division", "by zero"),
        ("ASSERTION", "crash", "assertion", "`zero > 0`"),
        ("THROW", "crash", "throw", "no luck"),
        ("RECURSION", "crash", "", "overflowed its stack"),
        ("EXIT", "crash", "exit", r"exit\(\)"),
        ("NULL_BUFFER", "null-pointer", "load", "null pointer"),
        ("ENDLESS_POLL", "deadlock", "poll", r"polls for ever.* in loop pass \d+\n"),
        ("ENDLESS_LOOP", "step-limit", "endless", "2000 steps"),
        ("LEAK", "leak", "leak", "`queue` is never freed.* FreeTensor"),
        ("WIDE_FIELD", "field-overflow", "wide", "DataCopyParams::blockCount is 5000"),
        ("RAW_OVERRUN", "overrun", "raw", "past the end of `y`"),
    ],
)
def test_a_mistake_is_found_at_its_lines(mistake, code, markers, words, timing_only):
    (finding,) = [f for f in launched(mistake, timing_only=timing_only)[0].findings if f.code != "values-needed"]
    assert finding.code == code
    assert {location.file for location in finding.locations} == {str(SOURCE)}
    lines = [line_of(TEXT, f"// {marker}" + " buffer" * (marker == "in")) for marker in markers.split()]
    assert [location.line for location in finding.locations][: len(lines)] == lines
    assert re.search(words, str(finding), re.S), str(finding)


def test_a_race_names_the_call_of_the_function_that_has_it():
    first, second = launched("RACE")[0].findings[0].locations
    assert "called from" not in first.remark
    assert second.remark.endswith(f"called from line {line_of(TEXT, 'Store(yGm')}")


def test_unwritten_bytes_are_followed():
    assert [finding.code for finding in launched("UNWRITTEN")[0].findings] == ["unwritten"]


@pytest.mark.parametrize(
    ("mistake", "marker", "words"),
    [("UNSUPPORTED", "// unsupported", "TPosition::SPM"), ("BYTE_COPY", "// stale", "copied as bytes")],
)
def test_what_is_not_emulated_is_refused_at_its_line(mistake, marker, words):
    with pytest.raises(npuemu.UnsupportedError, match=f"asc:{line_of(TEXT, marker)}: .* {words}"):
        launched(mistake)


def test_a_global_tpipe_is_refused(tmp_path):
    source = PRELUDE + "TPipe pipe;\n__global__ __vector__ void k() { TBuf<> b; pipe.InitBuffer(b, 64); }"
    with pytest.raises(npuemu.UnsupportedError, match=r"asc:5: .* made outside the kernel"):
        load_source(tmp_path, source)[1]()


@pytest.mark.parametrize("mistake", ["WILD_WRITE", "SILENT_EXIT"])
def test_the_kernel_still_runs_after_a_crash(mistake):
    assert not launched("NONE")[0].stopped
    assert [finding.code for finding in launched(mistake)[0].findings] == ["crash"]
    assert not launched("NONE")[0].stopped
