"""Ranking, and the rule that a wrong tiling never wins."""

import os
import re
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from tune_kernels import data, double, launch, reference, statuses

import npuemu
from npuemu import UsageError, tune
from npuemu.tune.ranking import MODEL_ERROR
from npuemu.tune.table import ranks
from npuemu.tune.values import mismatch


def timed(function=double, chip="Ascend910B1", **knobs):
    with npuemu.Device(chip) as device:
        function(**knobs)
    return sum(each.duration_us for each in device.launches)


def test_times_are_those_of_plain_launches_whatever_the_workers():
    space, shapes = {"tile": [64, 128, 256], "cores": [1, 2]}, [{"n": 512}, {"n": 1024}]
    one, three = (tune.sweep(double, space, shapes=shapes, reference=reference, leaders=1, workers=n) for n in (1, 3))
    assert str(one) == str(three)
    for shape, ranking in zip(shapes, one.rankings, strict=True):
        times = {(tile, cores): timed(**shape, tile=tile, cores=cores) for tile in space["tile"] for cores in (1, 2)}
        assert {tuple(trial.tiling.values()): trial.duration_us for trial in ranking.trials} == times
        assert ranking.best.verified and ranking.best.duration_us == min(times.values())
        assert ranking.gain == times[64, 1] / min(times.values())
    with pytest.raises(UsageError, match="each shape"):
        one.best  # noqa: B018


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

    hung = tune.sweep(lambda wait: time.sleep(wait) or 1 / 0, {"wait": [60, 0]}, timeout=0.5, workers=1)
    assert statuses(hung, "wait") == {60: "timeout", 0: "error"}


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


def test_ties_use_the_published_error():
    page = (Path(__file__).parents[2] / "docs/timing.md").read_text(encoding="utf-8")
    assert float(re.search(r"\*\*([\d.]+)% by median", page)[1]) == pytest.approx(100 * MODEL_ERROR)
    trials = [
        tune.Trial(shape=None, tiling={"t": time}, status="ok", duration_us=time, with_values=True)
        for time in (100, 102, 104, 108, 110, 200)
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
