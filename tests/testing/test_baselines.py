"""The file of baselines, and the verdict on a launch."""

import json
from pathlib import Path

import pytest
from kernels import operands, queue_add

import npuemu
from npuemu.testing.baselines import Cost, describe_change, read_baselines, update_baselines
from npuemu.testing.guard import Guard

SAMPLE = Path(__file__).with_name("format_1.cycles.json")
TEXT = SAMPLE.read_text()
ADD = Cost(1000, 40, {"aiv_vec": 100, "aiv_mte2": 400, "aiv_mte3": 300})
KEY = "test_add on Ascend910B1"


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_format_1_is_read_however_it_was_saved(tmp_path, encoding, newline):
    (path := tmp_path / "a.json").write_text(TEXT, encoding, newline=newline)
    assert read_baselines(path)[KEY] == ADD


def test_an_update_writes_format_1_and_keeps_other_entries(tmp_path):
    (path := tmp_path / "a.json").write_text(TEXT.replace('"cycles": 1000', '"cycles": 7'))
    assert update_baselines(path, {KEY: ADD}) == (0, 1)
    assert path.read_text() == TEXT


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TEXT[:100], "cut short"),
        ("", "cut short"),
        ("[]", "not a file of cycle baselines"),
        ('{"format": 1, "launches": []}', "not a file of cycle baselines"),
        (TEXT.replace('"format": 1', '"format": 2'), "has format 2.*upgrade"),
        (TEXT.replace('    "test_add', '<<<<<<< HEAD\n    "test_add'), "merge conflict"),
        (TEXT.replace("1000", '"1000"'), f"bad entry for '{KEY}'"),
        (TEXT.replace("TestAdd.test_sizes[4096] (warm) on Ascend910B4", KEY), "is there 2 times"),
    ],
)
def test_a_bad_file_is_named_and_never_overwritten(tmp_path, text, words):
    (path := tmp_path / "a.json").write_text(text)
    with pytest.raises(npuemu.UsageError, match=words):
        update_baselines(path, {KEY: ADD})
    assert path.read_text() == text


def test_the_pipe_that_grew_most_comes_first():
    table = describe_change(ADD, Cost(1500, 40, {"aiv_vec": 100, "aiv_mte2": 800, "aic_mac": 9}))
    assert [line.split() for line in table.splitlines()[1:]] == [
        ["cycles", "1,000", "1,500", "+500", "+50.0%"],
        ["aiv_mte2", "400", "800", "+400", "+100.0%"],
        ["aic_mac", "0", "9", "+9"],
        ["aiv_vec", "100", "100", "+0"],
        ["aiv_mte3", "300", "0", "-300", "-100.0%"],
        ["instructions", "40", "40", "+0"],
    ]


@pytest.fixture(scope="module")
def launch():
    with npuemu.Device():
        return queue_add[1](*operands(64), 64, 64, 1)


def guard(folder, cycles, remarks):
    entry = {"cycles": cycles, "instructions": 0, "pipes": {}}
    (folder / "a.json").write_text(json.dumps({"format": 1, "baselines": {KEY: entry}}))
    return Guard(folder / "a.json", "test_add", 0.02, False, remarks.append)


def test_only_a_slowdown_past_the_tolerance_fails(tmp_path, launch):
    remarks = []
    guard(tmp_path, round(launch.cycles / 1.019), remarks)(launch)
    guard(tmp_path, launch.cycles, remarks)(launch, tolerance=0)
    guard(tmp_path, 2 * launch.cycles, remarks)([launch, launch], tolerance=0)
    assert not remarks
    with pytest.raises(AssertionError, match=r"(?s)slower.*tolerance is 2%.*aiv_mte2"):
        guard(tmp_path, round(launch.cycles / 1.021), remarks)(launch)
    with pytest.raises(AssertionError, match="slower"):
        guard(tmp_path, launch.cycles - 1, remarks)(launch, tolerance=0)
    guard(tmp_path, 2 * launch.cycles, remarks)(launch)
    assert "faster" in remarks[0] and "-50.00%" in remarks[0]


def test_nothing_passes_unchecked(tmp_path, launch):
    check = guard(tmp_path, launch.cycles, [])
    with pytest.raises(AssertionError, match="no kernel ran"):
        check()
    with pytest.raises(npuemu.KernelError) as failure:
        queue_add[1](*operands(64), 64, 2**20, 1)
    with pytest.raises(AssertionError, match="a launch that failed"):
        check(failure.value.launch)
    with pytest.raises(AssertionError, match=r"no baseline for 'test_add \(warm\) on Ascend910B1'"):
        check(launch, name="warm")
    with pytest.raises(npuemu.UsageError, match="its own name"):
        check(launch, name="warm")
    with pytest.raises(npuemu.UsageError, match="not a ndarray"):
        check(operands(8)[0])
    with pytest.raises(npuemu.UsageError, match="a tolerance is a fraction"):
        check(launch, tolerance=5)
