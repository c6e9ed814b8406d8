"""The table of codes against the source, its page, and `npuemu explain`."""

import ast
import re
import runpy
from collections import defaultdict
from itertools import product
from pathlib import Path

import pytest

from npuemu.checks.codes import CODES, TOPICS
from npuemu.cli import main

ROOT = Path(__file__).parents[2]


def spelled(node):
    """The strings that an expression can be."""
    if isinstance(node, ast.IfExp):
        return spelled(node.body) + spelled(node.orelse)
    return [node.value] if isinstance(node, ast.Constant) and isinstance(node.value, str) else []


def reported(source):
    """Pairs of a code and a severity."""
    for call in ast.walk(ast.parse(source)):
        if not (isinstance(call, ast.Call) and call.args):
            continue
        name = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
        if name == "Fault":
            yield from ((code, "fatal") for code in spelled(call.args[0]))
        elif name == "warn":
            given = call.args[4:] + [keyword.value for keyword in call.keywords if keyword.arg == "severity"]
            yield from ((c, s) for c in spelled(call.args[0]) for s in (spelled(given[0]) if given else ["warning"]))
        elif name in ("report", "Remark") and len(call.args) > 1:
            severities, codes = spelled(call.args[0]), spelled(call.args[1])
            yield from (
                zip(codes, severities, strict=True) if len(codes) == len(severities) else product(codes, severities)
            )


def test_the_table_has_every_code_of_the_source_with_its_severities_and_no_other():
    used = defaultdict(set, {code: {"fatal"} for code in ("usage", "unsupported", "exception")})
    for path in (ROOT / "npuemu").rglob("*.py"):
        if re.search(r"Fault\(|\.warn\(|\.report\(|Remark\(", source := path.read_text(encoding="utf-8")):
            for code, severity in reported(source):
                used[code].add(severity)
    assert {name: set(code.severities) for name, code in CODES.items()} == used, "update npuemu/checks/codes.py"
    assert len(CODES) == sum(map(len, TOPICS.values()))


def test_the_page_is_current():
    tool = runpy.run_path(str(ROOT / "docs/make_findings.py"))
    assert tool["PAGE"].read_text(encoding="utf-8") == tool["page"](), "run python docs/make_findings.py"


@pytest.mark.parametrize("spelling", ["double-set", "DOUBLE_SET", " Double set", "error[double-set]:"])
def test_explain_takes_a_code_as_people_type_it(spelling, capsys):
    assert main(["explain", spelling]) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert said.startswith("double-set: an error that stops the launch")
    assert CODES["double-set"].meaning in said and CODES["double-set"].mend in said


@pytest.mark.parametrize(
    ("typed", "hint"), [("dedlock", "mean deadlock"), ("queue", "queue-empty or queue-full"), ("", "lists them")]
)
def test_explain_suggests_near_misses(typed, hint, capsys):
    assert main(["explain", typed]) == 2
    assert hint in capsys.readouterr().err


def test_explain_alone_lists_every_code(capsys):
    assert main(["explain"]) == 0
    assert CODES.keys() <= set(re.findall(r"[\w-]+", capsys.readouterr().out))
