import os
from pathlib import Path

import pytest
from PIL import Image

from npuemu.cli import outputs, watch
from npuemu.report.saved import load_run

ALWAYS = ["launches.json", "run.npuemu"]


def views(suffix):
    return [f"timeline{suffix}.png", f"trace{suffix}.json", f"report{suffix}.html", f"OPPROF_npuemu{suffix}"]


def listing():
    return sorted(name for name in os.listdir("o") if not name.startswith("."))


def test_a_second_run_leaves_nothing_of_the_first_and_all_that_is_not_its_own(cli, script, launches):
    assert cli("run", script("fill[1](z, 64); fill[2](z, 64)"), "--out", "o").status == 0
    assert listing() == sorted([*ALWAYS, *views("-1"), *views("-2")])
    Path("o/notes.txt").write_text("mine")
    Path("o/OPPROF_npuemu-2/simulator/visualize_data.bin").write_text("mine")
    assert cli("run", script("hang[3]()"), "--out", "o").status == 1
    assert listing() == sorted([*ALWAYS, *views(""), "notes.txt", "OPPROF_npuemu-2"])
    assert [path.name for path in Path("o/OPPROF_npuemu-2").rglob("*")] == ["simulator", "visualize_data.bin"]
    assert [launch["block_dim"] for launch in launches("o/launches.json")] == [3]
    with Image.open("o/timeline.png") as image:
        assert image.format == "PNG"
    assert cli("run", script(""), "--out", "o").status == 0
    assert listing() == sorted([*ALWAYS, "notes.txt", "OPPROF_npuemu-2"])


@pytest.mark.parametrize("name", ["trace.json", "timeline-2.png", "launches.json"])
def test_someone_elses_file_of_the_same_name_is_kept(cli, script, name):
    Path("o").mkdir()
    Path("o", name).write_text("mine")
    assert cli("run", script("fill[1](z, 64)"), "--out", "o").is_refusal(name, "will not replace")
    assert (len(listing()), Path("o", name).read_text()) == (1, "mine")


@pytest.mark.parametrize("name", ["run.npuemu", "report.html", "OPPROF_npuemu", "OPPROF_npuemu/simulator/trace.json"])
def test_a_name_that_the_first_release_left_free_is_passed_over(cli, script, name, monkeypatch):
    monkeypatch.setattr(outputs, "save_timeline", lambda _, path, title: path.touch())
    Path("o", name).parent.mkdir(parents=True)
    Path("o", name).write_text("mine")
    for _ in range(2):
        status, out, _ = cli("run", script("fill[1](z, 64)"), "--out", "o")
        assert (status, listing(), Path("o", name).read_text()) == (0, sorted(ALWAYS + views("")), "mine")
        assert f"o/{name.partition('/')[0]} is someone else's" in out
        assert ("`npuemu report o`" in out) == (name != "run.npuemu")
    assert Path("o/OPPROF_npuemu/OpBasicInfo.csv").exists() == ("OPPROF" not in name)


def test_nothing_is_written_or_removed_through_a_link(cli, script):
    assert cli("run", script("fill[1](z, 64)"), "--out", "o").status == 0
    Path("o/OPPROF_npuemu").rename("kept")
    Path("o/OPPROF_npuemu").symlink_to("../kept")
    before = Path("kept/OpBasicInfo.csv").read_text()
    assert cli("run", script("fill[2](z, 64)"), "--out", "o").status == 0
    assert Path("kept/OpBasicInfo.csv").read_text() == before


def test_so_is_one_that_the_script_writes(cli, script, launches):
    Path("o").mkdir()
    path = script("fill[1](z, 64)\nwith open('o/trace.json', 'w') as file: file.write('mine')")
    status, _, err = cli("run", path, "--out", "o", "--json", "j.json")
    assert (status, Path("o/trace.json").read_text(), len(launches("j.json"))) == (1, "mine", 1)
    assert "will not replace" in err


def test_an_edited_manifest_cannot_name_other_files(cli, script):
    Path("o").mkdir()
    Path("o/notes.txt").write_text("mine")
    Path("o/.npuemu-files").write_text("notes.txt\n../s.py\nOPPROF_npuemu/../../s.py\n")
    assert cli("run", script(""), "--out", "o").status == 0
    assert Path("o/notes.txt").exists()
    assert Path("s.py").exists()


def test_past_the_limit_on_pictures_a_failed_launch_is_still_drawn(cli, script, launches, monkeypatch):
    monkeypatch.setattr(watch, "MAX_DRAWN", 3)
    _, out, _ = cli("run", script("for _ in range(5): fill[1](z, 64)\nhang[1]()"), "--out", "o")
    assert [name for name in listing() if "timeline" in name] == [f"timeline-{n}.png" for n in (1, 2, 6)]
    assert "at most 3 are drawn" in out
    assert len(launches("o/launches.json")) == 6
    assert [launch.kernel for launch in load_run("o")] == ["fill", "fill", "hang"]
    assert "Launch 6 of 6" in cli("report", "o").out


def test_a_folder_of_the_first_release_is_taken_over(cli, script):
    Path("o").mkdir()
    for name in ("launches.json", "timeline-2.png", "trace-2.json"):
        Path("o", name).write_text("old")
    Path("o/.npuemu-files").write_text("launches.json\ntimeline-2.png\ntrace-2.json\n")
    assert cli("run", script(""), "--out", "o").status == 0
    assert listing() == ALWAYS


def test_flags_are_tried_for_removal_only_with_out_and_only_in_launches_that_are_saved(
    cli, script, launches, monkeypatch
):
    monkeypatch.setattr(watch, "MAX_DRAWN", 1)
    path = script("""
        @asc.jit
        def cautious(z):
            z_gm = asc.GlobalTensor()
            z_gm.set_global_buffer(z)
            for i in range(8):
                asc.data_copy(asc.LocalTensor(z.dtype, asc.TPosition.VECIN, i * 256, 64), z_gm, 64)
                asc.pipe_barrier(asc.PipeID.PIPE_ALL)

        for _ in range(2): cautious[1](z)
    """)
    cli("run", path, "--json", "j.json")
    cli("run", path, "--out", "o")

    def savings(launch):
        return [advice["saving_cycles"] for advice in launch["advice"] if advice["kind"] == "needless-sync"]

    (saving,), later = map(savings, launches("o/launches.json"))
    assert saving > 0
    assert later == savings(launches("j.json")[0]) == []
    assert saving in [advice.saving for advice in load_run("o")[0].advice]


def test_a_long_run_names_each_file_and_ctrl_c_leaves_whole_ones(cli, script, launches, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(watch, "SLOW_TO_WRITE", 1)
    monkeypatch.setattr(outputs, "save_timeline", interrupted)
    status, _, err = cli("run", script("fill[1](z, 64)"), "--out", "o")
    assert (status, listing(), len(launches("o/launches.json")), len(load_run("o"))) == (130, ALWAYS, 1, 1)
    assert err.splitlines() == [f"writing {name}" for name in (*ALWAYS, "timeline.png")]


def test_launches_too_large_or_kept_as_totals_say_what_they_lack(cli, script, monkeypatch):
    monkeypatch.setattr(outputs, "MAX_VENDOR_TRACED", 3)
    path = script("fill[1](z, 64)\nwith npuemu.Device(trace='totals'): fill[1](z, 64)")
    status, out, _ = cli("run", path, "--out", "o")
    assert (status, listing()) == (0, sorted([*ALWAYS, *views("-1"), "report-2.html", "OPPROF_npuemu-2"]))
    assert "`npuemu report o --launch 1 --vendor DIR` writes them" in out
    assert "launch 2 kept only totals" in out
    assert {path.suffix for path in Path("o").glob("OPPROF*/**/*") if path.is_file()} == {".csv"}
