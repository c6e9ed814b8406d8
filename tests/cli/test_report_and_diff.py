import json
import os
import shutil
from pathlib import Path

import pytest
from PIL import Image

SAMPLE = Path(__file__).parents[1] / "report/format_1.npuemu"


def test_a_report_needs_only_the_folder_and_writes_nothing(cli, script):
    cli("run", script("fill[2](z, 64)"), "--out", "o")
    os.remove("s.py")
    shutil.move("o", "moved")
    status, out, _ = cli("report", "moved")
    assert status == 0
    for expected in ("fill[2] on Ascend910B1", "Timeline", "Critical path", "asc.data_copy(z_gm, local, count)"):
        assert expected in out
    assert cli("diff", "moved", "moved/run.npuemu").status == 0
    assert os.listdir() == ["moved"]


def test_files_are_written_on_request(cli):
    assert cli("report", SAMPLE, "--picture", "p.png").is_refusal("1 (double), 2 (hang)", "--launch")
    assert cli("report", SAMPLE, "--launch", 1, "--picture", "p.svg", "--html", "r.html", "--vendor", "v").status == 0
    assert "double" in Path("r.html").read_text("utf-8")
    assert "<svg" in Path("p.svg").read_text("utf-8")
    assert json.loads(Path("v/simulator/trace.json").read_text())["profilingType"] == "op"
    assert cli("report", SAMPLE, "--launch", 2, "--vendor", "v").is_refusal("not empty")
    status, out, _ = cli("diff", SAMPLE, SAMPLE, "--launch", "1,2", "--picture", "d.png")
    assert (status, "B stopped early" in out) == (0, True)
    with Image.open("d.png") as image:
        assert image.format == "PNG"


def test_runs_of_several_launches_are_compared_in_order(cli):
    status, out, _ = cli("diff", SAMPLE, SAMPLE)
    assert status == 0
    assert [line.split("launch ")[1][:9] for line in out.splitlines() if line.startswith("B: /")] == [
        "1  double",
        "2  hang[2",
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("report old", "earlier release"),
        ("report missing", "No such file"),
        ("report old/launches.json", "not a saved run"),
        ("report cut", "truncated"),
        ("report two --launch 3", "no launch 3"),
        ("report two --launch 0", "from 1 up"),
        ("report two --launch 1 --picture p.gif", ".png or .svg"),
        ("report two --launch 1 --html two", "also an input"),
        ("diff two cut", "truncated"),
        ("diff two two --picture d.png", "choose a pair to draw"),
        ("diff two two --launch 1,", "from 1 up"),
    ],
)
def test_a_wrong_run_or_option_gets_one_line(cli, arguments, words):
    os.mkdir("old")
    Path("old/launches.json").write_text('{"format": 1, "launches": []}')
    Path("cut").write_bytes(SAMPLE.read_bytes()[:-100])
    shutil.copy(SAMPLE, "two")
    assert cli(*arguments.split()).is_refusal(words)
    assert sorted(os.listdir()) == ["cut", "old", "two"]


def test_a_run_that_launched_nothing_says_so(cli, script):
    cli("run", script(""), "--out", "o")
    assert cli("report", "o").is_refusal("no kernel was launched")


def test_explain_says_where_advice_is_described(cli):
    assert cli("explain", "advice[idle-cores]").is_refusal("docs/analysis.md")
