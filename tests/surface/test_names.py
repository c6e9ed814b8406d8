"""Every name of pyasc is tested or refused, and docs/names.md says which."""

import importlib.util
import sys
from collections import Counter
from pathlib import Path

import pytest

MAX_REFUSED = 35

spec = importlib.util.spec_from_file_location("make_names", Path(__file__).parents[2] / "docs/make_names.py")
tool = sys.modules["make_names"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(tool)


@pytest.fixture(scope="module")
def names():
    return tool.survey()


def test_the_list_is_whole(names):
    assert len({name.path for name in names}) == 535
    assert Counter(name.tier for name in names) == {1: 97, 2: 207, 3: 231}


@pytest.mark.parametrize("status", [tool.MISSING, tool.UNTESTED])
def test_every_name_exists_and_is_used_by_a_test_or_refused(names, status):
    assert [name.path for name in names if name.status == status] == []


def test_few_names_are_refused_and_each_says_why(names):
    refused = {name.path: name.reason for name in names if name.status == tool.REFUSED}
    assert {"asc.inline", "asc.lib.runtime.malloc"} <= refused.keys() and len(refused) <= MAX_REFUSED
    assert [path for path, reason in refused.items() if len(reason.split()) < 4 or reason.startswith("npuemu")] == []
    assert [name.path for name in names if name.tier == 1 and name.path in refused] == []


def test_the_page_is_up_to_date(names):
    assert tool.PAGE.read_text(encoding="utf-8") == tool.page(names), "run python docs/make_names.py"


def test_only_use_beside_an_assertion_counts(tmp_path, monkeypatch):
    (tmp_path / "test_idle.py").write_text("from npuemu import asc\nasc.add()")
    (tmp_path / "test_real.py").write_text(
        "from npuemu import asc\nasc.mul()  # asc.sub\ngetattr(asc, 'exp')\nassert asc.GlobalTensor().get_size()"
    )
    monkeypatch.setattr(tool, "TESTS", tmp_path)
    used = {"asc.mul", "asc.exp", "asc.GlobalTensor", "asc.GlobalTensor.get_size"}
    unused = {"asc.add", "asc.sub", "asc.adv.exp", "asc.LocalTensor", "asc.LocalTensor.get_size"}
    assert tool.tested_paths(used | unused) == used
