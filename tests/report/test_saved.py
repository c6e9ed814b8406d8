import dataclasses
import io
import json
import linecache
import random
import runpy
import zipfile
from pathlib import Path

import numpy as np
import pytest
import sample_launches as samples

import npuemu
from npuemu.report.breakdown import print_breakdown
from npuemu.report.document import launch_entry
from npuemu.report.saved import archive, load_run, packing, save_run
from npuemu.trace.record import ROW, Trace

SAMPLE = Path(__file__).with_name("format_1.npuemu")
"""Written by the first release that saved runs. Never write it again."""


def breakdown(launch):
    print_breakdown(launch, stream := io.StringIO())
    return stream.getvalue()


def edited(tmp_path, change):
    """The sample, after `change` has had its index and its other members."""
    with zipfile.ZipFile(SAMPLE) as original:
        members = {name: original.read(name) for name in original.namelist()}
    index = json.loads(members.pop(archive.INDEX))
    change(index, members)
    with zipfile.ZipFile(tmp_path / "edited", "w") as copy:
        for name, data in {archive.INDEX: json.dumps(index), **members}.items():
            copy.writestr(name, data)
    return tmp_path / "edited"


@pytest.mark.parametrize(
    "sample",
    [
        lambda: samples.doubling(buffers=1, advise=True, chip=npuemu.load_chip("Ascend910B3", clock_mhz=1234.5)),
        lambda: samples.doubling(trace="totals", timing_only=True, chip="Ascend950PR_9599"),
        lambda: samples.mixed(blocks=2),
        samples.hanging,
        samples.signalling,
        samples.empty,
    ],
)
def test_a_launch_comes_back_whole(sample, tmp_path):
    launch = sample()
    save_run(launch, tmp_path / "r")
    (loaded,) = load_run(tmp_path / "r")
    for field in dataclasses.fields(Trace):
        before, after = getattr(launch.trace, field.name), getattr(loaded.trace, field.name)
        assert np.array_equal(before, after) if isinstance(before, np.ndarray) else before == after, field.name
    for field in dataclasses.fields(launch):
        if field.name not in ("trace", "given_advice"):
            assert getattr(loaded, field.name) == getattr(launch, field.name)
    assert loaded.advice == launch.advice
    assert launch_entry(loaded) == launch_entry(launch)
    assert breakdown(loaded) == breakdown(launch)
    save_run([loaded], tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "r").read_bytes()


def test_sources_are_those_of_the_launch_whatever_becomes_of_the_file(tmp_path):
    script = tmp_path / "加法.py"
    text = "from npuemu import asc\n@asc.jit\ndef k():\n    asc.pipe_barrier(asc.PipeID.PIPE_V)  # é\nlaunch = k[1]()\n"
    script.write_text(text, "utf-8")
    launch = runpy.run_path(str(script))["launch"]
    script.write_text("edited\n" * 9)
    linecache.checkcache()
    save_run(launch, tmp_path / "r")
    script.unlink()
    (loaded,) = load_run(tmp_path / "r")
    assert {"".join(site.lines()) for site in loaded.trace.sites} == {text}
    assert "asc.pipe_barrier(asc.PipeID.PIPE_V)  # é" in breakdown(loaded)


def test_the_sample_of_format_1_still_reads():
    worked, hung = load_run(SAMPLE)
    assert (worked.kernel, worked.block_dim, worked.chip.name, worked.chip.clock_mhz) == (
        "double",
        2,
        "Ascend910B3",
        1800,
    )
    assert worked.analysis.traffic.read_bytes == worked.analysis.traffic.written_bytes == 2 * 4 * 1024 * 4
    assert [(buffer.name, buffer.size) for buffer in worked.trace.buffers] == [("inputs", 4096), ("outputs", 4096)]
    assert {"bound", "single-buffer"} <= {advice.kind for advice in worked.advice}
    assert "asc.data_copy(loaded, x_gm[i * tile :], tile)" in breakdown(worked)
    assert (hung.stopped, [finding.code for finding in hung.errors]) == (True, ["deadlock"])


def test_figures_columns_and_fields_of_a_later_release_are_passed_over(tmp_path):
    def later(index, members):
        launch = index["launches"]["1"]
        launch["chip"]["warp_drive"], launch["trace"]["notes"], launch["mood"] = 9, [1], "calm"
        launch["tables"]["rows"]["columns"]["energy"] = "<f4"
        members["launch-1/rows/energy"] = bytes(4 * launch["tables"]["rows"]["length"])

    assert breakdown(load_run(edited(tmp_path, later))[0]) == breakdown(load_run(SAMPLE)[0])


def test_figures_columns_and_fields_that_a_file_predates_get_defaults(tmp_path, monkeypatch):
    def earlier(index, _):
        launch = index["launches"]["1"]
        del launch["chip"]["hbm_gbps"], launch["chip"]["bytes_per_cycle"]["gm_to_ub"], launch["trace"]["queues"]

    monkeypatch.setitem(packing._TABLES, "rows", np.dtype([*ROW.descr, ("energy", "<f4")]))
    launch, shipped = load_run(edited(tmp_path, earlier))[0], npuemu.load_chip("Ascend910B3")
    for key in ("hbm_gbps", "bytes_per_cycle.gm_to_ub"):
        assert launch.chip.figures()[key] == shipped.figures()[key]
        assert "not in the saved run" in launch.chip.source(key)
        assert "not in the saved run" not in shipped.source(key)
    assert launch.trace.rows["energy"].tolist() == [0] * launch.instructions
    assert launch.trace.queues == {}


@pytest.mark.parametrize("kept", [3, 35, 200, 0.5, -1])
def test_a_truncated_file_is_called_so(kept, tmp_path):
    data = SAMPLE.read_bytes()
    (tmp_path / "r").write_bytes(data[: int(kept * len(data)) if 0 < kept < 1 else kept])
    with pytest.raises(npuemu.UsageError, match="is truncated"):
        load_run(tmp_path / "r")


def test_other_files_are_not_taken_for_saved_runs(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.array([{}], object))
    (tmp_path / "b.json").write_text('{"format": 1, "launches": []}')
    (tmp_path / "empty").touch()
    for name, words in {
        "a.npz": "not a saved run",
        "b.json": "not a saved run",
        "empty": "is empty",
        "no": "No such",
    }.items():
        with pytest.raises(npuemu.UsageError, match=words):
            load_run(tmp_path / name)
    with pytest.raises(npuemu.UsageError, match="holds no saved run"):
        load_run(tmp_path)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    with pytest.raises(npuemu.UsageError, match=r"format 2, from a newer npuemu.*upgrade"):
        load_run(edited(tmp_path, lambda index, _: index.update(format=2, launches="changed")))


def spoil(name, value):
    def change(_, members):
        column = np.frombuffer(members[f"launch-1/rows/{name}"], ROW[name]).copy()
        column[-1] = value
        members[f"launch-1/rows/{name}"] = column.tobytes()

    return change


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda index, _: index.pop("format"), "no format number"),
        (lambda index, _: index["launches"]["1"].pop("kernel"), "kernel"),
        (lambda index, _: index["launches"]["1"]["trace"].pop("runs"), "lacks its runs"),
        (lambda index, _: index["launches"]["1"]["chip"].update(clock_mhz=0), "clock_mhz"),
        (lambda index, _: index["launches"]["1"]["tables"]["rows"]["columns"].pop("end"), "lack the column end"),
        (lambda index, _: index["launches"]["1"]["tables"]["rows"]["columns"].update(end="|O"), "regex"),
        (lambda index, _: index["launches"]["1"]["tables"]["rows"].update(length=10**12), "does not hold"),
        (lambda _, members: members.pop("launch-1/rows/site"), "lacks launch-1/rows/site"),
        (spoil("site", 10**6), "line that is out of range"),
        (spoil("pipe", 4), "pipe that vector cores lack"),
        (spoil("start", np.nan), "not a number"),
    ],
)
def test_contents_that_cannot_be_right_are_called_damaged(change, words, tmp_path):
    with pytest.raises(npuemu.UsageError, match=f"is damaged .*{words}"):
        load_run(edited(tmp_path, change))


def test_a_flipped_bit_is_refused_or_changes_nothing(tmp_path):
    data, chance, refused = SAMPLE.read_bytes(), random.Random(0), 0
    expected = [(launch_entry(launch), launch.trace.rows.tobytes()) for launch in load_run(SAMPLE)]
    for _ in range(120):
        flipped = bytearray(data)
        flipped[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
        (tmp_path / "r").write_bytes(flipped)
        try:
            loaded = load_run(tmp_path / "r")
        except npuemu.UsageError:
            refused += 1
        else:
            assert [(launch_entry(launch), launch.trace.rows.tobytes()) for launch in loaded] == expected
    assert refused > 60


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_INDEX_BYTES"])
def test_what_is_too_large_is_neither_read_nor_written(limit, tmp_path, monkeypatch):
    launches = load_run(SAMPLE)
    monkeypatch.setattr(archive, limit, 1000)
    with pytest.raises(npuemu.UsageError, match="too large"):
        load_run(SAMPLE)
    with pytest.raises(npuemu.UsageError, match="save fewer launches"):
        save_run(launches, tmp_path / "r")
    assert not list(tmp_path.iterdir())


def test_arguments_in_the_wrong_order_are_refused(tmp_path):
    with pytest.raises(npuemu.UsageError, match="takes a Launch"):
        save_run("r", samples.empty())
