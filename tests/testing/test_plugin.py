"""The pytest plugin, on small suites."""

import json
import sys
from contextvars import Context

import pytest
from plugin_suites import TESTS, copy_pyasc_suite, run_pytest

from npuemu import pytest_plugin
from npuemu.errors import UsageError
from npuemu.report.saved import load_run
from npuemu.testing import case, tally

HEADER = """
import pytest
import npuemu
from kernels import operands, queue_add
from npuemu.testing import assert_close, watch_stores

def add(length=512, tile=256, buffers=2):
    x, y, z = operands(length)
    return queue_add[1](x, y, z, 512, tile, buffers), z, x + y
"""


@pytest.fixture
def suite(tmp_path, monkeypatch, capsys):
    """Runs pytest within this process, after writing the test file if its text is given."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.delitem(sys.modules, "conftest", raising=False)

    def run(text, *arguments):
        if text:
            (tmp_path / "test_it.py").write_text(HEADER + text)
        quick = [
            "--assert=plain",
            "--capture=no",
            "--tb=short",
            "-p",
            "no:faulthandler",
            "-p",
            "no:unraisableexception",
        ]
        status = Context().run(pytest.main, ["-q", *quick, *arguments], [pytest_plugin])
        for name in ("conftest", "doubling", "test_it", "test_with_numpy"):
            sys.modules.pop(name, None)
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(case, "_save_views", lambda launch, folder: None)


def baselines(folder):
    return json.loads((folder / "test_it.cycles.json").read_text())["baselines"]


def test_without_a_flag_or_a_fixture_nothing_changes(tmp_path):
    (tmp_path / "asc.py").write_text("OWN = True")
    (tmp_path / "test_other.py").write_text("""
import sys, asc
def test_it(pytestconfig):
    assert pytestconfig.pluginmanager.has_plugin("npuemu") and asc.OWN
    assert {name for name in sys.modules if name[:6] == "npuemu"} == {"npuemu", "npuemu.errors", "npuemu.pytest_plugin"}
    assert not {"numpy", "simpy", "greenlet", "matplotlib", "rich", "msgspec", "torch_npu"} & sys.modules.keys()
""")
    status, out = run_pytest(tmp_path, "-p", "no:xdist")
    assert (status, "npuemu" in out, list(tmp_path.rglob("*npuemu*"))) == (0, False, []), out


def test_a_pyasc_suite_runs_unmodified_and_its_warnings_are_shown(suite, tmp_path, undrawn):
    copy_pyasc_suite(tmp_path, "with_numpy")
    (tmp_path / "asc.py").write_text("raise ImportError('the real pyasc')")
    status, out = suite("", "--npuemu")
    assert status == 0 and "2 passed" in out and "2 launches on the emulator" in out
    assert "warning[" in out and "doubling.py:" in out and "in test_with_numpy.py::test_double[100]" in out
    assert "asc" not in sys.modules and "torch_npu" not in sys.modules
    assert "1 failed, 1 passed" in suite("", "--npuemu", "--npuemu-check=strict")[1]
    assert "the real pyasc" in suite("")[1]


@pytest.mark.parametrize(("option", "chip"), [([], "Ascend910B2"), (["--npuemu-chip=ascend910b4"], "Ascend910B4")])
def test_the_chip_is_the_suites_unless_an_option_or_a_test_names_one(suite, tmp_path, option, chip):
    copy_pyasc_suite(tmp_path, "with_numpy")
    text = f"""
def test_platform():
    assert add()[0].chip.name == "{chip}"
@pytest.mark.npuemu(chip="Ascend910B3")
def test_own(npu_device):
    assert add()[0].chip.name == "Ascend910B3"
"""
    status, out = suite(text, "--npuemu", "test_it.py", *option)
    assert (status, "2 passed" in out) == (0, True), out


def test_an_unknown_chip_is_a_usage_error(suite):
    status, out = suite("", "--npuemu-chip=H100")
    assert (status, "--npuemu-chip: " in out) == (pytest.ExitCode.USAGE_ERROR, True)


def test_the_device_is_strict_and_takes_chips_and_settings(suite):
    status, out = suite("""
def test_strict(npu_device):
    with pytest.raises(npuemu.KernelError):
        add(500)
@pytest.mark.npuemu(check="default", l2="keep")
def test_lenient(npu_device):
    assert add(500)[0].findings and npu_device.l2 == "keep"
@pytest.mark.parametrize("npu_chip", ["Ascend910B2", "Ascend910B4"])
def test_chips(npu_device, npu_chip):
    assert npu_device.launches == [] and add()[0].chip.name == npu_chip
@pytest.mark.parametrize("npu_device", ["Ascend910B3"], indirect=True)
def test_indirect(npu_device):
    assert npu_device.chip.name == "Ascend910B3"
@pytest.mark.npuemu(chip="Ascend910B4")
def test_marked_only():
    assert add()[0].chip.name == "Ascend910B4"
def test_left():
    assert npuemu.current_device().check == "default"
@pytest.mark.npuemu(chips="Ascend910B2")
def test_misspelt(npu_device):
    pass
""")
    assert (status, "7 passed, 1 error" in out, "it was given 'chips'" in out) == (1, True, True), out


def test_misses_that_pass_reach_the_summary(suite):
    text = """
def test_tail(npu_device):
    assert_close(*add(520)[1:], share=0.1)
"""
    status, out = suite(text, "-Werror")
    assert status == 0 and "test_tail: passed, with misses in 8 of 520" in out and "8 stored by no core" in out


GUARDED = """
def test_automatic(npu_baseline):
    add(tile=TILE)
    with watch_stores():
        add()
class TestNamed:
    def test_two(self, npu_baseline):
        npu_baseline(add()[0], name="first")
        add(tile=TILE)
        npu_baseline(name="second", tolerance=0.9)
TILE = """


def test_baselines_are_recorded_held_and_updated(suite, tmp_path, undrawn):
    status, out = suite(GUARDED + "256")
    assert (status, "2 failed" in out, "--npuemu-update to record it" in out) == (1, True, True)
    assert not list(tmp_path.glob("*.json"))

    assert "3 new, 0 changed" in suite("", "--npuemu-update")[1]
    old = baselines(tmp_path)
    first, second = (old[f"TestNamed.test_two ({name}) on Ascend910B1"]["cycles"] for name in ("first", "second"))
    assert old["test_automatic on Ascend910B1"]["cycles"] == first + second
    assert suite("")[0] == 0

    status, out = suite(GUARDED + "64")
    assert (status, "1 failed, 1 passed" in out, "slower: test_automatic" in out) == (1, True, True)
    assert "aiv_mte2" in out and baselines(tmp_path) == old

    assert "0 new, 1 changed" in suite("", "--npuemu-update", "-k", "automatic")[1]
    new = baselines(tmp_path)
    assert [key for key in old if old[key] != new[key]] == ["test_automatic on Ascend910B1"]
    assert suite("")[0] == 0


def test_only_tests_that_pass_are_recorded(suite, tmp_path, undrawn):
    text = """
@pytest.fixture
def spoilt():
    yield
    assert False
def test_good(npu_baseline):
    add()
def test_wrong(npu_baseline):
    npu_baseline(add()[0])
    assert False
def test_teardown(npu_baseline, spoilt):
    add()
def test_idle(npu_baseline):
    pass
"""
    _, out = suite(text, "--npuemu-update")
    assert list(baselines(tmp_path)) == ["test_good on Ascend910B1"]
    assert "2 tests that did not pass" in out and "no kernel ran" in out


def test_an_update_that_cannot_be_written_fails_the_run(suite, monkeypatch):
    def refuse(path, costs):
        raise UsageError("the disk is full")

    monkeypatch.setattr(tally, "update_baselines", refuse)
    status, out = suite(GUARDED + "256", "--npuemu-update")
    assert (status, "error: the disk is full" in out) == (1, True)


def test_a_failure_leaves_its_report_until_it_passes(suite, tmp_path):
    text = """
@pytest.mark.parametrize("name", ["../a b"])
def test_values(npu_device, name):
    _, z, golden = add()
    assert_close(z, golden + ERROR)
ERROR = """
    _, out = suite(text + "1", "--npuemu-reports=reports")
    (folder,) = (tmp_path / "reports").iterdir()
    assert f"report in {folder}" in out
    assert "512 stored by kernels.py" in (folder / "failure.txt").read_text()
    assert json.loads((folder / "launches.json").read_text())["launches"][0]["kernel"] == "queue_add"
    assert (folder / "timeline.png").read_bytes().startswith(b"\x89PNG")
    assert (folder / "report.html").read_bytes().startswith(b"<!doctype html>")
    assert [launch.kernel for launch in load_run(folder)] == ["queue_add"]
    (folder / "notes.txt").touch()
    suite(text + "0", "--npuemu-reports=reports")
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]


def test_reports_of_failed_launches_are_bounded(suite, tmp_path, monkeypatch, undrawn):
    monkeypatch.setattr(pytest_plugin, "MAX_REPORTS", 2)
    _, out = suite("""
@pytest.mark.parametrize("n", range(3))
def test_full(npu_device, n):
    add(tile=2**20)
""")
    assert len(list(tmp_path.glob(".pytest_cache/d/npuemu/*/failure.txt"))) == 2
    assert "test_full[2]: no report, after 2 others" in out


def test_xdist_workers_lose_no_baseline(suite, tmp_path):
    copy_pyasc_suite(tmp_path, "with_numpy")
    text = """
@pytest.mark.parametrize("tile", [32, 64, 128, 256, 512])
@pytest.mark.parametrize("buffers", [1, 2])
def test_add(npu_baseline, tile, buffers):
    add(512, tile, buffers)
"""
    assert suite(text, "--npuemu", "--npuemu-update")[0] == 0
    alone, absent = baselines(tmp_path), {"test_absent on Ascend910B1": {"cycles": 1, "instructions": 1, "pipes": {}}}
    (tmp_path / "test_it.cycles.json").write_text(json.dumps({"format": 1, "baselines": absent}))
    status, out = run_pytest(tmp_path, "--npuemu", "--npuemu-update", "-n2", "-vv")
    assert status == 0 and "12 launches" in out and "warning[" in out, out
    assert all(any(worker in line and "test_add" in line for line in out.splitlines()) for worker in ("[gw0]", "[gw1]"))
    assert len(alone) == 10 and baselines(tmp_path) == alone | absent


def test_the_manuals_example_runs(suite, tmp_path):
    page = (TESTS.parent / "docs/testing.md").read_text(encoding="utf-8")
    (tmp_path / "test_it.py").write_text(page.split("```python\n")[1].split("```")[0])
    status, out = suite("", "--npuemu-update", "-k", "speed or 1025")
    assert (status, "3 passed" in out, list(baselines(tmp_path))) == (0, True, ["test_speed on Ascend910B1"]), out
