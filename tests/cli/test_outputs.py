import os
from pathlib import Path

from PIL import Image

from npuemu.cli import watch


def listing():
    return sorted(name for name in os.listdir("o") if not name.startswith("."))


def test_a_second_run_leaves_nothing_of_the_first_and_all_that_is_not_its_own(cli, script, launches):
    assert cli("run", script("fill[1](z, 64); fill[2](z, 64)"), "--out", "o").status == 0
    assert listing() == ["launches.json", "timeline-1.png", "timeline-2.png", "trace-1.json", "trace-2.json"]
    Path("o/notes.txt").write_text("mine")
    assert cli("run", script("hang[3]()"), "--out", "o").status == 1
    assert listing() == ["launches.json", "notes.txt", "timeline.png", "trace.json"]
    assert [launch["block_dim"] for launch in launches("o/launches.json")] == [3]
    with Image.open("o/timeline.png") as image:
        assert image.format == "PNG"
    assert cli("run", script(""), "--out", "o").status == 0
    assert listing() == ["launches.json", "notes.txt"]


def test_someone_elses_file_of_the_same_name_is_kept(cli, script):
    Path("o").mkdir()
    Path("o/trace.json").write_text("mine")
    assert cli("run", script("fill[1](z, 64)"), "--out", "o").is_refusal("trace.json", "will not replace")
    assert (listing(), Path("o/trace.json").read_text()) == (["trace.json"], "mine")


def test_so_is_one_that_the_script_writes(cli, script, launches):
    Path("o").mkdir()
    path = script("fill[1](z, 64)\nwith open('o/trace.json', 'w') as file: file.write('mine')")
    status, _, err = cli("run", path, "--out", "o", "--json", "j.json")
    assert (status, Path("o/trace.json").read_text(), len(launches("j.json"))) == (1, "mine", 1)
    assert "will not replace" in err


def test_an_edited_manifest_cannot_name_other_files(cli, script):
    Path("o").mkdir()
    Path("o/notes.txt").write_text("mine")
    Path("o/.npuemu-files").write_text("notes.txt\n../s.py\n")
    assert cli("run", script(""), "--out", "o").status == 0
    assert Path("o/notes.txt").exists()
    assert Path("s.py").exists()


def test_past_the_limit_on_pictures_a_failed_launch_is_still_drawn(cli, script, launches, monkeypatch):
    monkeypatch.setattr(watch, "MAX_DRAWN", 3)
    _, out, _ = cli("run", script("for _ in range(5): fill[1](z, 64)\nhang[1]()"), "--out", "o")
    assert [name for name in listing() if "timeline" in name] == [f"timeline-{n}.png" for n in (1, 2, 6)]
    assert "at most 3 are drawn" in out
    assert len(launches("o/launches.json")) == 6
