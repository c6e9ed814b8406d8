"""Ranking, and the rule that a wrong tiling never wins."""

import os
import re
import signal
from pathlib import Path

import numpy as np
import pytest
from tune_kernels import LONG_LIMIT, data, double, hang, launch, reference, statuses, timed

import npuemu
from npuemu import UsageError, tune
from npuemu.report import ties
from npuemu.testing import compare
from npuemu.tune.table import ranks
from npuemu.tune.values import mismatch, objection


def test_each_rejection_has_its_reason_and_later_leaders_are_verified():
    space = {"tile": [128, 320, 384, 448, 1024, 1 << 16], "is_ordered": [True, False]}
    result = tune.sweep(double, space, where="is_ordered or tile == 128", reference=reference, leaders=1)
    assert result.best == {"tile": 128, "is_ordered": True}
    rejected = {trial.tiling["tile"]: trial for trial in result.rankings[0].rejected}
    assert {tile: trial.status for tile, trial in rejected.items()} == {
        128: "race",
        **dict.fromkeys((320, 384, 448, 1024), "wrong values"),
        1 << 16: "does not fit",
    }
    assert rejected[320].reason.startswith(
        "192 of 512 elements are wrong, from [320], which is 0.0 and should be 642.0"
    )
    assert "tune_kernels.py:" in rejected[128].reason


@pytest.mark.parametrize("judge", [{"reference": reference}, {"check": lambda z: (z == reference()).all()}, {}])
def test_an_output_that_already_holds_the_answer_hides_nothing(judge):
    x, z = data(512), reference()

    def reusing(tile=64):
        launch(x, z, tile)
        return z

    result = tune.sweep(reusing, {"tile": [128, 384, 1024]}, **judge)
    assert statuses(result) == {64: "ok", 128: "ok", 384: "wrong values", 1024: "wrong values"}
    assert all("partial-output" in trial.reason for trial in result.rankings[0].rejected)


def test_an_output_may_be_padded_or_meant_to_keep_its_values():
    def padded(tile):
        z = data(640)
        launch(data(512), z, tile)
        return z[:512]

    def keeping(tile):
        z = data(640)
        launch(data(512), z, tile)
        return z

    assert tune.sweep(padded, {"tile": [256]}, reference=reference).best == {"tile": 256}
    options = {"reference": lambda: np.r_[reference(), data(640)[512:]], "allow": ["partial-output"]}
    assert tune.sweep(keeping, {"tile": [256]}, **options).best == {"tile": 256}


def test_without_a_reference_it_says_what_stood_in():
    x = data(512)

    def in_place(tile, factor):
        launch(x, x, tile, factor=factor)

    result = tune.sweep(in_place, {"factor": [2.0, 3.0], "tile": [128, 256]})
    assert [trial.status for trial in result.rankings[0].trials] == ["ok", "ok", "wrong values", "wrong values"]
    assert "no reference or check" in str(result) and "first tiling that ran cleanly (factor=2.0 tile=128)" in str(
        result
    )
    assert result.rankings[0].gain is None and np.array_equal(x, data(512))


def test_a_function_may_assert_use_its_own_device_and_launch_twice():
    def twice(tile=64):
        x, y, z = data(512), np.zeros(512, np.float32), np.zeros(512, np.float32)
        with npuemu.Device("Ascend910B4", timing_only=True, check="off") as device:
            launch(x, y, tile)
            launch(y, z, tile)
        assert len(device.launches) == 2
        assert np.array_equal(z, x * 4)

    result = tune.sweep(twice, {"tile": [256, 384]})
    best = result.rankings[0].best
    assert statuses(result)[384] == "wrong values"
    assert (best.tiling, best.launches, best.chip) == ({"tile": 256}, 2, "Ascend910B4")
    assert best.duration_us > 1.5 * timed(chip="Ascend910B4", tile=256)
    assert tune.sweep(twice, {"tile": [256]}, chip="Ascend910B2").rankings[0].best.chip == "Ascend910B2"


def test_a_warning_rejects_unless_it_is_allowed():
    def ragged(tile):
        z = np.zeros(100, np.float32)
        launch(data(100), z, tile)
        return z[:96]

    options = {"reference": lambda: reference(96)}
    refused = tune.sweep(ragged, {"tile": [100]}, **options)
    assert statuses(refused) == {100: "warning"}
    with pytest.raises(UsageError, match="every tiling was rejected; tile=100: rounded-down"):
        refused.best  # noqa: B018
    assert tune.sweep(ragged, {"tile": [100]}, allow=["rounded-down", "unwritten"], **options).best == {"tile": 100}


def test_accidents_are_recorded_and_the_rest_go_on(tmp_path):
    def risky(fate="none"):
        if fate == "once" and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        if fate == "dies":
            os._exit(3)
        if fate == "raises":
            raise KeyError(fate)
        if fate == "refuses":
            raise ValueError("not that one")
        return None if fate == "idle" else double()

    result = tune.sweep(risky, {"fate": ["dies", "once", "raises", "refuses", "idle"]}, reference=reference)
    assert list(statuses(result, "fate").values()) == ["ok", "crashed", "ok", "error", "refused", "error"]
    assert "exit status 3" in result.rankings[0].rejected[0].reason
    assert "1 tiling timed out, crashed or got lost, and may be faster" in str(result)

    hung = tune.sweep(lambda hangs: hang() if hangs else 1 / 0, {"hangs": [1, 0]}, timeout=LONG_LIMIT, workers=1)
    assert statuses(hung, "hangs") == {1: "timeout", 0: "error"}


def test_a_shared_workspace_starts_unwritten_in_every_trial():
    scratch = npuemu.workspace(2048).view(np.float32)

    def staged(tile):
        z = np.zeros(512, np.float32)
        launch(data(512), scratch, tile, factor=1.0)
        launch(scratch, z, 256)
        return z

    result = tune.sweep(staged, {"tile": [256, 384]})  # 384 runs after 256, with which it is compared
    assert statuses(result) == {256: "ok", 384: "warning"}


def test_an_operator_by_name_on_views_of_one_array():
    result = tune.sweep("add", {"tile": [256, 1 << 20]}, shapes=[501], inputs=lambda n: np.split(data(2 * n), 2))
    assert not result.rankings[0].notes
    assert [trial.status for trial in result.rankings[0].trials] == ["ok", "ok", "does not fit"]
    assert result.rankings[0].judge == "reference"


def test_a_default_that_breaks_the_constraints_does_not_win():
    def quick(tile=512):
        return double(tile=tile or 512)

    for default in (512, None):
        options = {"where": "tile <= 64", "default": {"tile": default}, "reference": reference}
        result = tune.sweep(quick, {"tile": [64]}, **options)
        assert result.best == {"tile": 64} and result.rankings[0].gain == timed(tile=512) / timed(tile=64)
        assert "not known to meet the constraints" in str(result)


def test_a_function_may_raise_on_a_wrong_output_or_return_its_time():
    def raising(tile=64):
        if not np.array_equal(double(tile=tile), reference()):
            raise RuntimeError("mismatch")

    def timing(tile=64):
        return launch(data(512), np.zeros(512, np.float32), tile).duration_us

    assert statuses(tune.sweep(raising, {"tile": [256, 384]})) == {64: "ok", 256: "ok", 384: "error"}
    assert statuses(tune.sweep(timing, {"tile": [256, 384]})) == {64: "ok", 256: "ok", 384: "wrong values"}


def test_a_check_answers_yes_or_no():
    passing = [None, True, np.True_, np.ones(3, bool), [True, np.True_], compare([1], [1])]
    assert not any(map(objection, passing))
    assert all(map(objection, [False, np.array([True, False]), (True, False), compare([1], [2])]))
    for answer in (0.5, np.float32(0), "wrong", (False, "wrong"), [], np.ones(3)):
        with pytest.raises(UsageError, match="True, False or None"):
            objection(answer)


def test_a_tolerance_is_for_floats_alone():
    assert not mismatch([np.float32([1000])], [np.float32([1001])], 0.01)
    assert mismatch([np.int32([1000])], [np.int32([1001])], 0.01)


@pytest.mark.parametrize(("chip", "page"), [("Ascend910B4", "timing.md"), ("Ascend950", "timing_950.md")])
def test_a_tie_is_a_tenth_or_the_published_error_if_that_is_more(chip, page):
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    published = float(re.search(r"\*\*([\d.]+)% by median", text)[1]) / 100
    assert ties.tie_margin([npuemu.load_chip(chip)]) == pytest.approx(max(0.1, published)), "update report/ties.py"


def test_ties_follow_the_chip():
    margins = [tune.sweep(double, {"tile": [64]}, chip=chip).rankings[0].best.margin for chip in ("910B1", "950")]
    assert margins == [ties.RANKED_ABOVE, ties.MEDIAN_ERRORS[3510]]
    trials = [
        tune.Trial(shape=None, tiling={"t": time}, status="ok", duration_us=time, with_values=True)
        for time in (100, 102, 109, 111, 120, 200)
    ]
    assert ranks(trials) == [1, 1, 1, 4, 4, 6]
    assert tune.Ranking(None, trials[::-1], None, "check", None, []).ties == trials[1:3]


@pytest.mark.parametrize(
    ("actual", "expected", "is_right"),
    [
        (np.float32([1, 1e-6, 1]), np.float32([1.00001, 0, 1]), True),
        (np.float32([1, 0, 1]), np.float32([1, 0.01, 1]), False),
        (np.float32([1e-9, 0]), np.float32([1e-9, 1e-9]), False),
        (np.float32([np.nan, np.inf]), np.float32([np.nan, np.inf]), True),
        (np.float32([np.nan, 1]), np.float32([1, 1]), False),
        (np.float32([1, 1]), np.float32([np.inf, 1]), False),
        (np.int32([2**30]), np.int32([2**30 + 1]), False),
        (np.float32([1, 1]), np.float32([1]), False),
    ],
)
def test_what_counts_as_the_same_values(actual, expected, is_right):
    assert (not mismatch([actual], [expected], None)) == is_right


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": {"tiles": [64]}}, "unexpected keyword argument 'tiles'"),
        ({"space": {"tile": 64}}, "must be a list"),
        ({"space": {"tile": []}}, "has no values"),
        ({"space": {"tile": [object()]}}, "must be a finite number"),
        ({"space": {"tile": range(10**12)}}, "too many for a grid"),
        ({"where": "tile > 64"}, "no tiling meets"),
        ({"where": lambda tiles: True}, "there is no `tiles`"),
        ({"where": "1 // (tile - 64)"}, "fails for tile=64"),
        ({"shapes": {"n": 64}}, "is a list"),
        ({"search": "random"}, "needs `trials`"),
        ({"workers": 0}, "from 1 to"),
        ({"allow": ["race"]}, "only warnings"),
        ({"default": {"cores": 1}}, "not among the knobs"),
        ({"reference": lambda: 1 / 0}, "the reference failed: ZeroDivisionError"),
        ({"function": lambda tile: double() is None or None, "reference": reference}, "returned no array"),
    ],
)
def test_a_wrong_call_names_its_cause(options, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        tune.sweep(**{"function": double, "space": {"tile": [64]}, **options})
