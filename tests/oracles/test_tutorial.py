"""The tutorial shows the code of examples/tutorial, and its commands print what it says."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from npuemu.cli import main

pytestmark = pytest.mark.oracle

ROOT = Path(__file__).parents[2]
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(encoding="utf-8"), re.DOTALL)
FILES = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "examples/tutorial").glob("*.py")}


def test_the_page_shows_the_files_as_they_are():
    shown = [code for language, code in BLOCKS if language == "python"]
    assert {name for name, text in FILES.items() if text not in shown} == {"mended.py"}
    assert all(code in FILES.values() or code in FILES["mended.py"] for code in shown)


def test_the_commands_do_what_the_page_says(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/tutorial", tmp_path / "tutorial"))
    statuses = []
    for language, text in BLOCKS:
        if language == "sh":
            program, *words = text.split()
            if words == ["-k", "speed"]:
                Path("best.json").write_text(Path("best.json").read_text().replace('"buffers": 2', '"buffers": 1'))
            if program == "npuemu":
                statuses.append(main(words))
            else:
                options = ["-m", "pytest", "-p", "no:hypothesispytest"] if program == "pytest" else []
                statuses.append(subprocess.run([sys.executable, *options, *words]).returncode)
            printed = capfd.readouterr().out
        elif language == "text":
            for line in text.splitlines():
                assert re.search(f"^{'.*'.join(map(re.escape, line.split('...')))}$", printed, re.MULTILINE), printed
    assert statuses == [0, 0, 0, 0, 1]
    assert "1 failed" in printed and "aiv_mte2" in printed
