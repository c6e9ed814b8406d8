"""`npuemu tune`, and the files that a sweep is saved as."""

import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import tune_kernels
from PIL import Image

from npuemu import tune
from npuemu.cli import main
from npuemu.tune import progress

SOURCE = Path(tune_kernels.__file__).read_text(encoding="utf-8")


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    guarded = "\nif __name__ == '__main__':\n    raise SystemExit(9)\n"
    (path := tmp_path / "mine.py").write_text(SOURCE.replace("from npuemu import asc", "import asc") + guarded)
    return path


def test_a_script_is_swept_saved_and_resumed(script, capsys):
    command = ["tune", "mine.py:double", "--knob", "tile=128..512:128", "--knob", "cores=1,2", "--shape", "n=512"]
    command += ["--where", "tile * cores <= n", "--leaders", "2"]
    assert main([*command, "--out", "out"]) == 0
    printed = capsys.readouterr().out
    (winner,) = json.loads(Path("out/best.json").read_text())["winners"]
    assert f"best: {json.dumps(winner['tiling'])}" in printed and "matches the reference" in printed
    assert f"gain: {winner['gain']:.2f} times" in printed and "rejected, wrong values: 1 tiling" in printed
    with open("out/trials.csv", newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert len(rows) == 7 and (rows[-1]["tile"], rows[-1]["status"]) == ("384", "wrong values")
    assert (int(rows[0]["tile"]), int(rows[0]["ub_bytes"])) == (winner["tiling"]["tile"], 4 * winner["tiling"]["tile"])
    for name in ("heat-maps", "buffers"):
        with Image.open(f"out/{name}.png") as picture:
            assert (0xD5, 0x5E, 0, 255) in [colour for _, colour in picture.getcolors(1 << 20)]  # the winner's mark

    assert main([*command, "--results", "out/trials.jsonl"]) == 0
    assert "trials: 0 run" in capsys.readouterr().out
    script.write_text(script.read_text().replace("factor=2.0", "factor=3.0"))
    assert main([*command, "--results", "out/trials.jsonl"]) == 1
    assert "no winner" in capsys.readouterr().out


def test_an_operator_is_swept(tmp_path):
    command = ["tune", "softmax", "--shape", "4x64", "--knob", "rows=1,2", "--fix", "cores=2", "--chip", "ascend910b4"]
    assert main([*command, "--json", str(tmp_path / "best.json")]) == 0
    (winner,) = json.loads((tmp_path / "best.json").read_text())["winners"]
    assert (winner["shape"], winner["chip"], winner["judged_by"]) == ([4, 64], "Ascend910B4", "check")


def test_a_script_needs_no_main_guard(tmp_path):
    sweeping = "from npuemu import tune\nprint('once')\nprint(tune.sweep(double, {'tile': [256, 384]}).best)\n"
    (tmp_path / "plain.py").write_text(SOURCE + sweeping)
    ended = subprocess.run([sys.executable, tmp_path / "plain.py"], capture_output=True, text=True, check=True)
    assert ended.stdout == "once\n{'tile': 256}\n"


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
