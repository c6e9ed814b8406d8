"""`npuemu calibrate`. The CSVs are the emulator's own times on an altered chip: round trips, not silicon."""

import json
from pathlib import Path

import pytest

from npuemu import load_chip
from npuemu.cli import main

KERNELS = """\
import sys
import asc
import numpy as np

@asc.jit
def put(count, value: int):
    gm = asc.GlobalTensor()
    gm.set_global_buffer(count)
    local = asc.LocalTensor(count.dtype, asc.TPosition.VECOUT, 0, 8)
    asc.duplicate(local, value, 8)
    asc.set_flag(asc.HardEvent.V_MTE3, 0)
    asc.wait_flag(asc.HardEvent.V_MTE3, 0)
    asc.data_copy(gm, local, 8)

@asc.jit
def exps(count):
    gm = asc.GlobalTensor()
    gm.set_global_buffer(count)
    local = asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, 0, 8192)
    for _ in range(gm.get_value(0)):
        asc.exp(local, local, 8192)
        asc.pipe_barrier(asc.PipeID.PIPE_V)

@asc.jit
def load(x):
    gm = asc.GlobalTensor()
    gm.set_global_buffer(x)
    asc.data_copy(asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, 8192), gm, 8192)

count = np.ones(8, np.int32)
"""
TWO_SIZES = """
for passes in (1, int(sys.argv[1])):
    put[1](count, passes)
    assert count[0] == passes
    exps[1](count)
"""
HEAD = "Op Name,Task Duration(us),Block Dim"
PIPES = ("aiv_vec", "aiv_scalar", "aiv_mte2", "aiv_mte3")
USUAL = load_chip("Ascend910B1").figures()


@pytest.fixture
def calibrate(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(code, rows, *options):
        Path("s.py").write_text(KERNELS + code)
        Path("card.csv").write_text("\n".join(rows))
        capsys.readouterr()
        status = main(["calibrate", "s.py", "card.csv", "--check", "off", *options])
        return status, "".join(capsys.readouterr())

    return call


def profile(code, figures, *options):
    """The rows that a card with these figures would give, if the emulator were exact."""
    Path("s.py").write_text(KERNELS + code)
    settings = [f"--set={key}={value}" for key, value in figures.items()]
    assert main(["run", "s.py", "--check", "off", "--json", "run.json", *settings, *options]) == 0
    rows = [",".join([HEAD, "Current Freq", *(f"{pipe}_time(us)" for pipe in PIPES)])]
    for launch in json.loads(Path("run.json").read_text())["launches"]:
        pipes = ",".join(f"{launch['pipes'][pipe]['time_us']:.6f}" for pipe in PIPES)
        clock = (USUAL | figures)["clock_mhz"]
        rows.append(f"{launch['kernel']}_0,{launch['duration_us']:.6f},{launch['block_dim']},{clock},{pipes}")
    return rows


def test_round_trip_recovers_the_altered_figures(calibrate):
    truth = {"clock_mhz": 1650} | {key: USUAL[key] * 1.5 for key in ("repeat_cycles.exp", "launch_ns")}
    rows = [*profile(TWO_SIZES, truth, "--", "9"), "MatMulV2,50,24,1650,0,0,0,0"]
    status, out = calibrate(TWO_SIZES, rows, "--output", "card.toml", "--", "9")
    assert status == 0, out
    chip = load_chip("card.toml")
    assert chip.figures() == pytest.approx(USUAL | truth, rel=0.05)
    assert chip.source("launch_ns").startswith("fitted: ")
    assert chip.source("clock_mhz") == "measured: Current Freq in card.csv"
    assert "other operators: MatMulV2" in out
    assert "no effect: " in out
    assert "warning" not in out


def test_kept_l2_is_replayed_and_nothing_is_written_unasked(calibrate):
    code = "x = np.ones(8192, np.float32)\nfor _ in range(5): load[1](x)"
    status, out = calibrate(code, profile(code, {}, "--l2", "keep"), "--l2", "keep", "--fit", "launch_ns")
    assert status == 0, out
    cold, warm = (line.split() for line in out.splitlines() if line.startswith("  duration"))
    assert float(cold[1]) > float(warm[1])
    assert (cold[2], warm[2]) == (cold[1], warm[1])
    assert "median of 4 rows" in out
    assert not list(Path().glob("*.toml"))


def test_repeats_give_their_median_and_the_chip_file_keeps_the_options(calibrate):
    rows = [HEAD, "exps,30,1", "exps,1.25,1", "exps,1.2,1"]
    options = "--chip", "910b4", "--set", "clock_mhz=1600", "--fit", "launch_ns", "--output", "card.toml"
    status, out = calibrate("exps[1](count); put[1](count, 1)", rows, *options)
    assert status == 0, out
    assert "no row measures put[1]" in out
    assert main(["run", "s.py", "--check", "off", "--chip", "card.toml", "--json", "run.json"]) == 0
    assert json.loads(Path("run.json").read_text())["launches"][0]["duration_us"] == pytest.approx(1.25, rel=0.02)
    fitted, base = load_chip("card.toml").figures(), load_chip("910b4").figures()
    assert {key for key in base if fitted[key] != base[key]} == {"clock_mhz", "launch_ns"}


def test_the_clock_comes_from_cycles_if_no_column_gives_it(calibrate):
    rows = [f"{HEAD},aiv_time(us),aiv_total_cycles", "exps,1,2,0.5,1650"]
    assert "at 1650 MHz" in calibrate("exps[2](count)", rows, "--fit", "launch_ns")[1]


@pytest.mark.parametrize(
    ("code", "rows", "options", "words"),
    [
        ("exps[1](count)", [HEAD, "Exps,1,1"], [], "it launched exps, and the rows are of Exps"),
        ("exps[1](count)", [HEAD, "exps,1,8"], [], "line 2: `exps` has block dim 8"),
        ("exps[1](count)", [HEAD, "exps,NA,1"], [], "no task duration"),
        ("exps[1](count); exps[1](count * 2)", [HEAD, "exps,1,1"], [], "cannot be paired"),
        ("exps[1](count)", [f"{HEAD},Input Shapes", "exps,1,1,8", "exps,1,1,16"], [], "input shapes"),
        ("exps[1](count)", [f"{HEAD},Current Freq", "exps,1,1,1800", "exps,1,1,800"], [], "800 MHz at card.csv"),
        ("", [HEAD, "exps,1,1"], [], "launched no kernel"),
        ("", [HEAD, "exps,1,1"], ["--fit", "lanch_ns"], "did you mean 'launch_ns'"),
        ("", [HEAD, "exps,1,1"], ["--fit", "vector_cores"], "only rates and delays"),
        ("", [HEAD, "exps,1,1"], ["--output", "card.csv"], "must end in .toml"),
    ],
)
def test_a_mismatch_is_refused(calibrate, code, rows, options, words):
    status, out = calibrate(code, rows, "--output", "card.toml", *options)
    assert status == 2
    assert words in out
    assert not Path("card.toml").exists()


def test_a_script_that_fails_gives_no_chip(calibrate):
    status, out = calibrate("exps[1](count); assert False", [HEAD, "exps,1,1"], "--output", "card.toml")
    assert (status, "AssertionError" in out) == (1, True)
    assert not Path("card.toml").exists()


def test_a_launch_that_cannot_be_replayed_is_refused(calibrate):
    code = """
PASSES = [1]

@asc.jit
def waits():
    for _ in range(PASSES[0]):
        asc.duplicate(asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, 0, 8192), 0.0, 8192)

waits[1]()
PASSES[0] = 20
"""
    status, out = calibrate(code, [HEAD, "waits,1,1"])
    assert (status, "when replayed" in out) == (2, True)
