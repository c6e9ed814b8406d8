"""The lint flags each kernel of the corpus at its line, and is silent on the mended twins."""

import json
import re
import runpy
import string
from pathlib import Path

import numpy as np
import pytest
from portability_corpus import CASES, LOAD_3D, script

import npuemu
from npuemu import asc, ops
from npuemu.asc.portability import problems
from npuemu.asc.portability_rules import RULES
from npuemu.cli import main
from npuemu.engine.host import host_array

ROOT = Path(__file__).parents[2]


def linted(path, text):
    path.write_text(script(text))
    module = runpy.run_path(str(path))
    given = module["GIVEN"] | {"x": host_array("x", module["GIVEN"]["x"])}
    return problems(module["kernel"], given, omitted=["spare"])


def pattern(rule):
    return ".*".join(re.escape(text) for text, *_ in string.Formatter().parse(RULES[rule][0])) + ".*"


def launched(path, text):
    path.write_text(script(text))
    with npuemu.Device():
        return runpy.run_path(str(path))["launch"]().findings


def notes(findings):
    return [found for found in findings if found.code == "portability"]


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.when_run])
def test_a_line_that_runs_gets_one_note_and_its_twin_none(tmp_path, name):
    (note,) = notes(launched(tmp_path / "flagged.py", CASES[name].flagged))
    assert note.locations[0].source.endswith("# <-")
    assert re.fullmatch(pattern(CASES[name].rule), note.message)
    assert notes(launched(tmp_path / "twin.py", CASES[name].twin)) == []


def test_unsigned_values_get_no_note_within_a_call_of_the_api(tmp_path):
    text = "a = asc.LocalTensor(asc.int32, asc.TPosition.VECIN, 0, 64)\nb = a.get_phy_addr(n.cast(asc.uint32))"
    assert notes(launched(tmp_path / "library.py", text)) == []


@pytest.mark.parametrize(
    ("expression", "value", "code"),
    [
        ("1.0 / n", 0, "fraction-lost"),
        ("n / 3.0", 1, "fraction-lost"),
        ("n / (scale * 6)", 1, "fraction-lost"),
        ("n / 2.0", 2, None),
        ("n / 3", 1, None),
        ("n // 3.0", 1, None),
        ("(n > 0) * 5", 1, "integer-overflow"),
        ("5 * (n > 0)", 1, "integer-overflow"),
        ("(n > 0) * n", 1, "integer-overflow"),
        ("(n > 0) + (n > 1)", 1, "integer-overflow"),
        ("(n > 0).cast(asc.int32) * 5", 5, None),
        ("(n > 0) & (n > 9) | 1", 1, None),
        ("n > 0 and n", 1, None),
        ("asc.LocalTensor(asc.int32, asc.TPosition.VECIN, 0, 64).get_size() - 100", -36, None),
    ],
)
def test_arithmetic_that_loses_a_value_warns(tmp_path, expression, value, code):
    (tmp_path / "sum.py").write_text(script(f"out = ({expression}).cast(asc.int32)"))
    module = runpy.run_path(str(tmp_path / "sum.py"))
    with npuemu.Device():
        codes = [found.code for found in module["launch"]().findings]
    assert (module["GIVEN"]["x"][0], codes) == (value, [code] if code else [])


@pytest.mark.parametrize(("size", "verdict"), [("272", "refuses 272"), ("n * 68", "would use 16")])
def test_a_wide_channel_size_gets_one_note(tmp_path, size, verdict):
    text = script(LOAD_3D.format(size)).replace("@asc.jit", "@asc.jit(kernel_type=config.KernelType.AIC_ONLY)")
    (tmp_path / "load.py").write_text("from npuemu.asc.runtime import config\n" + text)
    with npuemu.Device():
        (note,) = notes(runpy.run_path(str(tmp_path / "load.py"))["launch"]().findings)
    assert verdict in note.message


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if not case.when_run])
def test_a_flagged_kernel_gets_one_note_at_its_line(tmp_path, name):
    ((site, message, fix),) = linted(tmp_path / "flagged.py", CASES[name].flagged)
    assert site.text().endswith("# <-")
    assert re.fullmatch(pattern(CASES[name].rule), message)
    assert fix


@pytest.mark.parametrize("name", CASES)
def test_a_mended_twin_gets_none(tmp_path, name):
    assert linted(tmp_path / "twin.py", CASES[name].twin) == []


def test_every_rule_has_evidence_and_a_row_in_the_docs():
    assert {case.rule for case in CASES.values()} == RULES.keys()
    assert set(re.findall(r"^\| `([a-z-]+)` \|", (ROOT / "docs/portability.md").read_text(), re.M)) == RULES.keys()


def test_bfloat16_arrays_are_flagged_at_their_parameter():
    @asc.jit
    def kernel(x):
        pass

    def messages(dtype):
        return [message for _, message, _ in problems(kernel, {"x": host_array("x", np.zeros(1, dtype.numpy))})]

    assert messages(asc.ext.bfloat16) == ["`bfloat16` is npuemu's own, and pyasc has nothing like it"]
    assert messages(asc.float16) == []


def test_a_launch_reports_notes_and_still_runs():
    @asc.jit
    def kernel(x, n):
        gm = asc.GlobalTensor()
        gm.set_global_buffer(x + 64 * asc.get_block_idx())
        gm.set_value(0, min(n, 3))

    x = np.zeros(128, np.int32)
    with npuemu.Device(check="strict"):
        (finding,) = [found for found in kernel[2](x, 7).findings if found.code == "portability"]
    assert (finding.severity, finding.count, x[0]) == ("note", 1, 3)
    assert "min(n, 3)" in finding.locations[0].source
    with npuemu.Device(check="off"):
        assert not kernel[1](x, 7).findings


@pytest.mark.parametrize("name", [path.name for path in ROOT.glob("examples/*.py") if "@asc.jit" in path.read_text()])
def test_examples_get_no_notes_but_for_the_950s_extensions(name, tmp_path):
    report = tmp_path / "report.json"
    assert main(["run", str(ROOT / "examples" / name), "--json", str(report)]) == 0
    assert '"kernel"' in report.read_text()
    needs_950 = "asc.ext import" in (ROOT / "examples" / name).read_text()
    notes = [finding for launch in json.loads(report.read_text())["launches"] for finding in launch["findings"]]
    assert all(needs_950 and "is npuemu's own" in note["message"] for note in notes if note["code"] == "portability")


@pytest.mark.parametrize("dtype", ["float16", "float32", "int8"])
def test_operators_get_no_notes(dtype):
    square = np.ones((40, 40), dtype)
    with npuemu.Device() as device:
        ops.matmul.run(square, square)
        ops.add.run(*[square.astype("int16" if dtype == "int8" else dtype)] * 2)
        ops.resize_bilinear.run(np.ones((20, 30, 3), "uint8" if dtype == "int8" else "float32"), (9, 11))
    assert len(device.launches) >= 3
    assert [str(found) for launch in device.launches for found in launch.findings if found.code == "portability"] == []
