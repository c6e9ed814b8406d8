"""The lint flags each kernel of the corpus at its line, and is silent on the mended twins."""

import re
import runpy
import string
from pathlib import Path

import pytest
from portability_corpus import CASES, script

from npuemu.asc.portability import problems
from npuemu.asc.portability_rules import RULES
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
