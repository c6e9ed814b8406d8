"""The lint flags each kernel of the corpus at its line, and is silent on the mended twins."""

import re
import runpy
import string
from pathlib import Path

import numpy as np
import pytest
from portability_corpus import CASES, script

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


@pytest.mark.parametrize("name", CASES)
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
def test_examples_get_no_notes(name, tmp_path):
    report = tmp_path / "report.json"
    assert main(["run", str(ROOT / "examples" / name), "--json", str(report)]) == 0
    assert '"kernel"' in report.read_text()
    assert '"portability"' not in report.read_text()


@pytest.mark.parametrize("dtype", ["float16", "float32", "int8"])
def test_operators_get_no_notes(dtype):
    square = np.ones((40, 40), dtype)
    with npuemu.Device() as device:
        ops.matmul.run(square, square)
        ops.add.run(*[square.astype("int16" if dtype == "int8" else dtype)] * 2)
        ops.resize_bilinear.run(np.ones((20, 30, 3), "uint8" if dtype == "int8" else "float32"), (9, 11))
    assert len(device.launches) >= 3
    assert [str(found) for launch in device.launches for found in launch.findings if found.code == "portability"] == []
