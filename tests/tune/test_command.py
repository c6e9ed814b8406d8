"""`npuemu tune`, and the files that a sweep is saved as."""

import csv
import json
import re
from pathlib import Path

import pytest
import tune_kernels

from npuemu import tune
from npuemu.cli import main
from npuemu.tune import progress


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tune_kernels.write_script(tmp_path)


def test_an_operator_is_swept(tmp_path):
    command = ["tune", "softmax", "--shape", "4x64", "--knob", "rows=1,2", "--fix", "cores=2", "--chip", "ascend910b4"]
    assert main([*command, "--json", str(tmp_path / "best.json")]) == 0
    (winner,) = json.loads((tmp_path / "best.json").read_text())["winners"]
    assert (winner["shape"], winner["chip"], winner["judged_by"]) == ([4, 64], "Ascend910B4", "check")


def test_a_figure_is_set_on_the_chip_that_the_function_chooses(script):
    own = "import npuemu\ndef own(tile):\n    with npuemu.Device('Ascend910B4'):\n        return double(tile=tile)\n"
    script.write_text(script.read_text() + own)
    assert main(["tune", "mine.py:own", "--knob", "tile=256", "--set", "clock_mhz=100", "--json", "best.json"]) == 0
    (winner,) = json.loads(Path("best.json").read_text())["winners"]
    assert (winner["chip"], winner["duration_us"]) == ("Ascend910B4", pytest.approx(winner["cycles"] / 100, rel=0.01))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("mine.py --knob tile=64", "neither SCRIPT:FUNCTION"),
        ("absent.py:f --knob tile=64", "cannot read the script"),
        ("mine.py:triple --knob tile=64", "no function `triple`; it has scale, launch"),
        ("mine.py:scale --knob tile=64", "that is a kernel"),
        ("mine.py:double", "name the knobs"),
        ("mine.py:double --knob tile=64 --knob tile=32", "given twice"),
        ("mine.py:double --knob tile=64 --where __import__('os')", "is not allowed"),
        ("mine.py:double --knob tile=64 --csv mine.py", "also an input"),
        ("mine.py:double --knob tile=64 --set clock=1", "no figure 'clock'"),
        ("add --knob rows=1", "cannot be swept"),
        ("add --fix cores=2,buffers=1", "its own --fix"),
        ("matmul --shape 64", "MxNxK"),
    ],
)
def test_a_wrong_command(script, capsys, words, message):
    assert main(["tune", *words.split()]) == 2
    assert message in capsys.readouterr().err


def test_a_script_that_fails_shows_its_own_traceback(script, capsys):
    script.write_text("1 / 0")
    assert main(["tune", "mine.py:f", "--knob", "tile=1"]) == 1
    assert re.search(r'mine.py", line 1.*ZeroDivisionError', capsys.readouterr().err, re.DOTALL)


def test_text_stays_text_and_progress_is_shown(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(progress, "LOG_SECONDS", 0)
    names = ["=1+1", 'a,"b"\nc', "[red]$x^$", -1]
    result = tune.sweep(lambda status: tune_kernels.double(64), {"status": names}, leaders=1)
    assert capsys.readouterr().err.splitlines()[-1].startswith(f"[{'#' * 20}] 5/5 trials, 0 rejected")
    assert "[red]$x^$" in str(result)
    result.save_csv(tmp_path / "all.csv")
    with open(tmp_path / "all.csv", newline="") as stream:
        assert [row["knob_status"] for row in csv.DictReader(stream)] == ["'=1+1", *names[1:3], "-1"]
