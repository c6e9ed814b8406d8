import json

import numpy as np
import pytest
from matmul_kernels import integers, product
from msgspec.structs import replace

import npuemu
from npuemu.calibration.cases import load_cases, nz_matmul, predict
from npuemu.calibration.cases.prediction import device_for, plan_of
from npuemu.calibration.validation import run_cases, score, select
from npuemu.cli import main
from npuemu.isa.hardware import Pipe
from npuemu.isa.instruction import Kind

CASES = {case.id: case for case in load_cases("950")}


def small(name, **params):
    return replace(CASES[name], params=CASES[name].params | params)


def test_every_case_has_its_source_and_its_plans():
    assert len(CASES) == 73
    for case in CASES.values():
        assert case.source.startswith("asc-devkit: ")
        assert all(plan_of(case, effort).terms for effort in ("full", "short"))


@pytest.mark.parametrize(
    ("case", "copies", "nbytes"),
    [
        (small("a5_copy_ub_64x1024_once_odd", rows=256, cores=2), 4 * 12, 256 * 12287 * 2),
        (small("a5_copy_l1_64x1024_q4", rows=128, cores=2), 4 * 2 * 12, 4 * 128 * 12288 * 2),
        (small("a5_copy_ub_128x64_rot", rows=512, cores=3), 3 * 4 * 8, 3 * 512 * 512 * 2),
    ],
    ids=lambda value: getattr(value, "id", ""),
)
def test_reads_move_the_matrix(case, copies, nbytes):
    (term,) = plan_of(case, "full").terms
    with device_for(npuemu.load_chip(case.chip)):
        rows = term.launch().trace.rows
    loads = rows[(rows["kind"] == Kind.WORK) & (rows["pipe"] == Pipe.MTE2)]
    assert (len(loads), loads["nbytes"].sum()) == (copies, nbytes)


def test_the_explicit_matmul_computes_its_product():
    a, b, c = integers("float16", 512, 768) / 4, integers("float16", 256, 768), np.zeros((512, 256), np.float16)
    with npuemu.Device("Ascend950", check="strict"):
        nz_matmul.matmul[1](a, b, c, 256, 768, 256, 256, 768, 1, 2)
    np.testing.assert_array_equal(c, product(a, b.T).astype(np.float16))


@pytest.mark.parametrize(
    "case",
    [
        small("a5_copy_ub_1x64_once", rows=32, cores=4),
        small("a5_matmul_basic_two_pass", mnk=[1024, 1024, 2048], per_core=[256, 512], cores=4),
    ],
    ids=lambda case: case.id,
)
def test_a_scaled_run_agrees_with_the_whole(case):
    scaled, entire = predict(case, effort="short"), predict(case)
    assert (bool(scaled.scaling), bool(entire.scaling)) == (True, False)
    assert scaled.figures[case.headline] == pytest.approx(entire.figures[case.headline], rel=0.05)


def test_a_quick_subset_is_within_fifteen_percent_of_silicon_by_median():
    names = ["add_vector_b1", "add_b64_db", "copy_ub_64x1024_once", "copy_l1_256x64_rot", "matmul_api_b1_base256"]
    results = list(run_cases(select([f"a5_{name}" for name in names]), "short", workers=1))
    assert score(results).median_error <= 0.15


@pytest.mark.slow
def test_each_architecture_has_its_own_statistics_and_picture(tmp_path, capsys):
    chosen = ["--case", "add_1core_t4096", "--case", "a5_add_vector_b1"]
    assert main(["validate", "--quick", *chosen, "--out", str(tmp_path)]) == 0
    saved, printed = json.loads((tmp_path / "accuracy.json").read_text()), capsys.readouterr().out
    assert {name: part["cases"] for name, part in saved["architectures"].items()} == {"a2": 1, "950": 1}
    assert "Atlas A2, 1 case" in printed
    assert "Ascend 950, 1 case" in printed
    assert sorted(path.name for path in tmp_path.glob("*.png")) == ["accuracy.png", "accuracy_950.png"]


def test_an_architecture_or_a_chip_picks_its_own_cases():
    assert select(architecture="950") == select(chip=npuemu.load_chip("950DT_9581")) == list(CASES.values())
    assert len(select(chip=npuemu.load_chip("910B4"))) == 34
    with pytest.raises(npuemu.UsageError, match="another architecture"):
        select(architecture="a2", chip=npuemu.load_chip("Ascend950"))
