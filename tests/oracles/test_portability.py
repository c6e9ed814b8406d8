"""The evidence for the portability lint: what the real pyasc makes of each kernel of the corpus."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from portability_corpus import CASES, script

pytestmark = pytest.mark.oracle


@pytest.fixture(scope="module")
def lowered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    for name, case in CASES.items():
        (folder / f"{name}-flagged.py").write_text(script(case.flagged))
        (folder / f"{name}-twin.py").write_text(script(case.twin))
    command = [sys.executable, Path(__file__).with_name("lower_each.py"), folder]
    subprocess.run(command, check=True, timeout=600)
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("name", CASES)
def test_a_flagged_kernel_is_refused_or_miscompiled(lowered, name):
    case = CASES[name]
    if f"{name}-flagged.refusal" in lowered:
        verdict, expected = lowered[f"{name}-flagged.refusal"], case.refusal
    else:
        verdict, expected = lowered[f"{name}-flagged.cpp"], case.wrong_code
    assert expected, verdict
    assert re.search(expected, verdict, re.S), verdict


@pytest.mark.parametrize("name", CASES)
def test_a_mended_twin_lowers(lowered, name):
    assert lowered.get(f"{name}-twin.refusal") is None
    assert "__aicore__" in lowered[f"{name}-twin.cpp"]


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.rule == "dtype-identity"])
def test_a_mended_comparison_of_types_takes_the_other_branch(lowered, name):
    assert not re.search(CASES[name].wrong_code, lowered[f"{name}-twin.cpp"], re.S)
