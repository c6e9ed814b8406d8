"""The fit behind the shipped chip files, and its error on families of kernels that it has not seen.

Run it with `python -m npuemu.calibration.model_fit [a2|950|simt]`. It prints figures, and changes no file.
"""

import argparse
import multiprocessing
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from statistics import median
from typing import NamedTuple

import numpy as np

from npuemu.calibration.cases import Case, Effort, load_cases, predict
from npuemu.calibration.fitting import Floats, Observation, Sensitivity, fit, leave_one_out, measure_sensitivity
from npuemu.calibration.points import Point, load_points, predict_point
from npuemu.chips import load_chip

START = {
    "hbm_gbps": 1530.0,
    "hbm_queueing": 0.67,
    "l2_queueing": 0.6,
    "gm_requests.vector": 64.0,
    "gm_requests.cube": 64.0,
    "misaligned_requests": 1.4,
    "gm_read_ns": 105.0,
    "miss_ns": 120.0,
}
"""The free figures, with the estimates from which every fit starts. Each bears on many measurements."""

START_950 = {
    "hbm_gbps": 1600.0,
    "l2_gbps": 5200.0,
    "gm_requests.vector": 180.0,
    "gm_requests.cube": 360.0,
    "misaligned_requests": 1.5,
    "same_line_ns": 6.0,
    "gm_read_ns": 285.0,
    "miss_ns": 137.0,
}
"""The same for the Ascend 950. Its bandwidths are documented. A SIMT load that misses takes about 420 ns, of which
the miss is put at Atlas A2's. The requests are those that fill L2's bandwidth with 128-byte rows at that latency."""
PARTS = ("a2", "950", "simt")
"""Fits that share no figure and no case. The SIMT unit is fitted after the memory system that it uses."""

_STEP = 0.15
_HEADLINE_WEIGHT = {"exact": 2.0, "library": 2.0, "partial": 1.0}
_PIPE_WEIGHT = _POINT_WEIGHT = 0.25
_PIPES = ("aiv_mte2_us", "aic_mte2_us")
"""The pipes whose times the free figures govern. In a SIMT case it is the vector pipe."""
_REPETITIONS = ("mm8192_lib_two_pass", "mm8192_lib_two_pass_const", "mm8192_explicit_fp32_out", "gm2ub_x4_whole")
"""Long cases that repeat another's regime. To save time they are predicted, but not fitted."""
_OFFSETS = ("offset=64", "offset=256", "offset=512")
"""Points at these offsets are likewise much the same as others."""

Subject = Case | Point
Mapper = Callable[[Callable[[Subject], list[float]], Sequence[Subject]], Iterable[list[float]]]


class Outcome(NamedTuple):
    figures: dict[str, float]
    """Fitted to everything."""
    folds: dict[str, dict[str, float]]
    """For each family, fitted without it."""
    left_out: dict[str, float]
    """Each case's error under the figures of its family's fold."""


def fit_model(
    subjects: Sequence[Subject],
    start: Mapping[str, float],
    effort: Effort = "short",
    mapper: Mapper = map,
    tell: Callable[[str], None] = lambda _: None,
) -> Outcome:
    """Fit on shortened cases. The folds are solved on the one matrix of slopes, then run for real with `effort`."""
    chosen = [subject for subject in subjects if not _repeats_another(subject)]
    observations = [observation for subject in chosen for observation in _observations(subject)]

    def predict_all(figures: dict[str, float]) -> list[float]:
        return [value for values in mapper(partial(_predict, figures, "short"), chosen) for value in values]

    slopes = measure_sensitivity(predict_all, start, step=_STEP, on_figure=lambda key: tell(f"slopes for {key}"))
    fitted = fit(observations, predict_all, slopes, steps=4, on_step=lambda: tell("a step of the fit")).figures
    tell(f"fitted {fitted}")
    folds = {name: f.figures for name, f in leave_one_out(observations, partial(_linear, slopes), slopes).items()}
    left_out = {}
    for family, figures in folds.items():
        tell(f"without {family}: {figures}")
        cases = [case for case in subjects if isinstance(case, Case) and case.family == family]
        for case, values in zip(cases, mapper(partial(_predict, figures, effort), cases), strict=True):
            left_out[case.id] = values[0] / case.measured[case.headline] - 1
    return Outcome(fitted, folds, left_out)


def problem(part: str) -> tuple[list[Subject], Mapping[str, float]]:
    """What one of `PARTS` is fitted to, and its free figures with their estimates."""
    if part == "a2":
        return [*load_cases(), *(point for point in load_points() if not point.doubt)], START
    cases: list[Subject] = [case for case in load_cases("950") if _is_simt(case) == (part == "simt")]
    return cases, import_module("npuemu.calibration.cases.simt_figures").START if part == "simt" else START_950


def _repeats_another(subject: Subject) -> bool:
    return subject.id in _REPETITIONS if isinstance(subject, Case) else subject.arguments.endswith(_OFFSETS)


def _names(case: Case) -> list[str]:
    pipes = ("aiv_vec_us",) if _is_simt(case) else _PIPES
    return [case.headline, *(name for name in pipes if name in case.measured)]


def _is_simt(case: Case) -> bool:
    return case.kernel.startswith("simt_")


def _observations(subject: Subject) -> list[Observation]:
    if isinstance(subject, Point):
        return [Observation(subject.measured, _POINT_WEIGHT)]
    weights = {subject.headline: _HEADLINE_WEIGHT[subject.fidelity]}
    return [Observation(subject.measured[n], weights.get(n, _PIPE_WEIGHT), subject.family) for n in _names(subject)]


def _predict(figures: dict[str, float], effort: Effort, subject: Subject) -> list[float]:
    chip = load_chip(subject.chip, **figures)
    if isinstance(subject, Point):
        return [predict_point(subject, chip)]
    predicted = predict(subject, chip, effort).figures
    return [predicted[name] for name in _names(subject)]


def _linear(sensitivity: Sensitivity, figures: dict[str, float]) -> Floats:
    move = np.log([figures[key] / value for key, value in sensitivity.figures.items()])
    return np.asarray(sensitivity.predicted * np.exp(sensitivity.slopes @ move))


def _report(outcome: Outcome, cases: Sequence[Case], start: Mapping[str, float]) -> None:
    for key, value in outcome.figures.items():
        ends = [fold[key] for fold in outcome.folds.values()]
        print(f"{key} = {value:g}  # from {start[key]:g}; {min(ends):g} to {max(ends):g} in the folds")
    for family in outcome.folds:
        errors = {case.id: outcome.left_out[case.id] for case in cases if case.family == family}
        print(f"\n{family}, left out: median error {median(map(abs, errors.values())):.1%}")
        for name, error in errors.items():
            print(f"  {name} {error:+.1%}")
    sizes = [abs(error) for error in outcome.left_out.values()]
    print(
        f"\nall left out: median error {median(sizes):.1%}, {sum(e <= 0.2 for e in sizes)} of {len(sizes)} within 20%"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m npuemu.calibration.model_fit", description=__doc__)
    parser.add_argument("--full", action="store_true", help="run the cases that were left out at full length")
    parser.add_argument("part", nargs="?", choices=PARTS, default="a2", help="which figures to fit")
    parser.add_argument("--workers", type=int, help="processes to use; by default one for each core")
    args = parser.parse_args()
    subjects, start = problem(args.part)
    with ProcessPoolExecutor(args.workers, multiprocessing.get_context("spawn")) as pool:
        tell = partial(print, file=sys.stderr, flush=True)
        outcome = fit_model(subjects, start, "full" if args.full else "short", pool.map, tell)
    _report(outcome, [subject for subject in subjects if isinstance(subject, Case)], start)


if __name__ == "__main__":
    main()
