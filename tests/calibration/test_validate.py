import json

import pytest
from PIL import Image

from npuemu.calibration.cases import Case, Prediction
from npuemu.calibration.validation import Result, run_cases, score, select
from npuemu.cli import main


def result(name, group, measured, predicted, headline="task_duration_us", **pipes):
    """Each pipe is a pair of measured and predicted."""
    pairs = {headline: (measured, predicted)} | pipes
    words = dict.fromkeys(("family", "chip", "description", "kernel", "source"), "")
    case = Case(
        id=name, group=group, params={}, measured={k: v[0] for k, v in pairs.items()}, fidelity="exact", **words
    )
    return Result(case, "", Prediction({k: v[1] for k, v in pairs.items()}, "", 0))


def test_median_and_share_use_absolute_errors_of_the_headline_figure():
    results = [
        result("a", "1", 100, 95, aic_time_max_us=(1, 50)),
        result("b", "2", 200, 230, "span_us"),
        result("c", "3", 10, 7, "aic_time_max_us"),
        result("d", "4", 50, 50.5),
    ]
    statistics = score(results)  # 5%, 15%, 30% and 1%
    assert statistics.median_error == pytest.approx(0.10)
    assert statistics.share_within_20_percent == 0.75
    assert (statistics.cases, statistics.pairs, statistics.median_pipe_errors) == (4, 0, {})


def test_pipe_errors_are_pooled_by_kind_of_pipe():
    results = [
        result("a", "", 1, 1, aiv_vec_us=(10, 9), aiv_mte2_us=(10, 12), aiv_mte3_us=(10, 5), aiv_time_us=(1, 9)),
        result("b", "", 1, 1, aiv_vec_us=(10, 13), aic_mac_us=(100, 104), aic_fixpipe_us=(10, 6)),
    ]
    assert score(results).median_pipe_errors == pytest.approx({"vector": 0.2, "cube": 0.04, "copy": 0.4})


def test_only_pairs_of_one_group_that_are_over_a_tenth_apart_are_ranked():
    results = [
        result("fast", "g", 100, 120),
        result("near", "g", 109, 90),
        result("reversed", "g", 115, 110),
        result("tied", "g", 200, 120),
        result("other", "h", 1000, 1),
    ]
    statistics = score(results)  # fast-reversed, fast-tied, near-tied and reversed-tied
    assert statistics.pairs == 4
    assert statistics.misranked == [("fast", "reversed"), ("fast", "tied")]


def test_cases_and_families_are_selected_together():
    assert len(select(architecture="a2")) == 34
    chosen = select(["BANK_IN_PLACE", "mm8192_gelu_fused"], ["Cube_Vector"])
    assert [case.id for case in chosen] == ["bank_in_place", "mm8192_gelu_fused", "quant_gmm_1vec_1slot"]


@pytest.mark.slow
def test_workers_do_not_change_the_results():
    cases = select(["bank_in_place", "mm_k64_unitflag"])
    alone, pooled = ({r.case.id: r.prediction for r in run_cases(cases, "short", workers=n)} for n in (1, 2))
    assert alone == pooled
    assert len(alone) == 2


def test_the_command_prints_draws_and_saves(tmp_path, capsys):
    assert main(["validate", "--quick", "--case", "add_1core_t4096", "--out", str(tmp_path / "out")]) == 0
    printed = capsys.readouterr()
    saved = json.loads((tmp_path / "out" / "accuracy.json").read_text())
    (case,) = saved["cases"]
    error = case["predicted"]["task_duration_us"] / 6909.6 - 1
    assert saved["statistics"]["median_error"] == pytest.approx(abs(error))
    for expected in ("6,909.6", f"{error:+.1%}", "scaled from", f"median error {abs(error):.1%}"):
        assert expected in printed.out
    assert "[1/1] add_1core_t4096" in printed.err
    with Image.open(tmp_path / "out" / "accuracy.png") as picture:
        assert (0x00, 0x72, 0xB2) in {colour for _, colour in picture.convert("RGB").getcolors(1 << 24)}


def test_a_chip_file_and_set_both_change_the_chip(tmp_path):
    def span(*options):
        assert main(["validate", "--case", "bank_in_place", "--json", str(tmp_path / "v.json"), *options]) == 0
        return json.loads((tmp_path / "v.json").read_text())["cases"][0]["predicted"]["span_us"]

    (tmp_path / "slow.toml").write_text("clock_mhz = 600\n")
    usual = span()  # at 1800 MHz
    assert span("--set", "clock_mhz=900") == pytest.approx(2 * usual, rel=0.01)
    assert span("--chip", str(tmp_path / "slow.toml")) == pytest.approx(3 * usual, rel=0.01)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--case", "add"], "no case 'add'; choose from add_scalar_1core"),
        (["--family", "conv"], "no family 'conv'"),
        (["--chip", "absent.toml"], "no chip file"),
        (["--set", "clock=1"], "no figure 'clock'"),
        (["--json", "."], "--json"),
        (["--out", "mine.toml"], "--out"),
        (["--chip", "mine.toml", "--json", "mine.toml"], "is also an input"),
    ],
)
def test_a_wrong_command_is_refused_before_any_case_runs(options, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.toml").write_text("clock_mhz = 600\n")
    assert main(["validate", *options]) == 2
    message = capsys.readouterr().err
    assert cause in message
    assert "[1/" not in message


def test_the_quick_subset_is_within_eight_percent_of_silicon_by_median():
    """The subset is the first and the last case of each family."""
    families = [
        select(families=[family]) for family in dict.fromkeys(case.family for case in select(architecture="a2"))
    ]
    statistics = score(list(run_cases([own[i] for own in families for i in (0, -1)], "short", workers=1)))
    assert statistics.cases == 12
    assert statistics.median_error <= 0.08
