"""The fitter, on models whose answers are known."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npuemu import UsageError
from npuemu.calibration.fitting import Observation, fit, leave_one_out, measure_sensitivity, undetermined

SIZES = np.geomspace(10, 1e5, 12)
START = {"latency": 100.0, "rate": 8.0}


def copy_times(figures):
    return figures["latency"] + SIZES / figures["rate"]


def observed(values, labels=""):
    return [Observation(value, label=labels and labels[i % len(labels)]) for i, value in enumerate(values)]


def fitted(values, predict=copy_times, start=START, **options):
    return fit(observed(values), predict, measure_sensitivity(predict, start), **options)


class Counted:
    def __init__(self, predict):
        self.predict, self.calls = predict, 0

    def __call__(self, figures):
        self.calls += 1
        return self.predict(figures)


@settings(max_examples=25, deadline=None)
@given(st.floats(35, 300), st.floats(3, 24))
def test_recovers_latency_and_rate(latency, rate):
    truth = {"latency": latency, "rate": rate}
    result = fitted(copy_times(truth))
    assert result.figures == pytest.approx(truth, rel=0.01)
    assert list(result.after) == list(copy_times(result.figures))
    assert list(result.before) == list(copy_times(START))


@pytest.mark.parametrize("workers", [1, 2])
def test_slopes_of_a_power_law_are_its_exponents(workers):
    sensitivity = measure_sensitivity(
        lambda f: [f["a"] ** 2 / f["b"], f["b"] ** 0.5], {"a": 3, "b": 5, "zero": 0}, workers=workers
    )
    assert sensitivity.slopes == pytest.approx(np.array([[2, -1, 0], [0, 0.5, 0]]))


def test_outliers_hardly_move_the_answer():
    values = np.full(20, 150.0)
    values[:2] *= 10  # plain least squares would give 189
    assert fitted(values, lambda f: [f["a"]] * 20, {"a": 100.0}).figures["a"] == pytest.approx(150, rel=0.01)


def test_a_weight_counts_as_repetition():
    def predict(figures):
        return [figures["a"]] * 2

    result = fit([Observation(100, 3), Observation(102)], predict, measure_sensitivity(predict, {"a": 90.0}))
    assert result.figures["a"] == pytest.approx(100.5, abs=0.1)


def test_a_prior_as_wide_as_the_noise_meets_one_observation_halfway():
    result = fitted([102, 102], lambda f: [f["a"], f["b"]], {"a": 100.0, "b": 100.0}, widths={"a": 0.05})
    assert result.figures == pytest.approx({"a": 101, "b": 102}, abs=0.1)


def test_undetermined_figures_are_named_and_kept():
    def predict(f):
        return f["latency"] + f["setup"] + f["tiny"] + f["zero"] + SIZES / f["rate"]

    start = START | {"setup": 50.0, "tiny": 0.1, "unused": 7.0, "zero": 0.0}
    result = fitted(200.1 + SIZES / 4, predict, start)
    assert {key: why.reason for key, why in result.undetermined.items()} == {
        "setup": "only in combination with latency",
        "tiny": "too little effect",
        "unused": "no effect",
        "zero": "starts at 0",
    }
    assert result.changed == pytest.approx({"latency": 150, "rate": 4}, rel=0.01)


def test_a_figure_seen_only_without_weight_is_undetermined():
    sensitivity = measure_sensitivity(lambda f: [f["a"], f["b"]], {"a": 1.0, "b": 1.0})
    assert list(undetermined([Observation(1), Observation(1, 0)], sensitivity)) == ["b"]


@pytest.mark.parametrize("cliff", [1000, math.nan])
def test_a_step_that_a_real_prediction_refutes_is_not_kept(cliff):
    result = fitted([50], lambda f: [f["a"] if f["a"] >= 100 else cliff], {"a": 100.0}, steps=3)
    assert result.figures["a"] >= 100
    assert result.after[0] == 100


def test_folds_share_the_slopes_and_never_see_what_is_left_out():
    predict, truth = Counted(copy_times), {"latency": 150, "rate": 5}
    sensitivity = measure_sensitivity(predict, START)
    values = copy_times(truth)
    clean = leave_one_out(observed(values, "abc"), predict, sensitivity, steps=4)
    assert predict.calls <= 3 + 3 * 4
    assert clean["a"].after[::3] == pytest.approx(values[::3], rel=0.01)

    values[::3] *= 1.3
    spoilt = leave_one_out(observed(values, "abc"), predict, sensitivity, steps=4)
    assert spoilt["a"].figures == clean["a"].figures
    assert spoilt["b"].figures != clean["b"].figures


def test_bad_input_is_refused():
    with pytest.raises(UsageError, match="above 0"):
        Observation(0)
    with pytest.raises(UsageError, match="observation 1 is predicted as 0"):
        measure_sensitivity(lambda f: [1, 0], START)
    with pytest.raises(UsageError, match="1 observations but 12 predictions"):
        fitted([1])
    with pytest.raises(UsageError, match="belong to a free figure"):
        fitted(SIZES, widths={"other": 1})
