"""Fitting figures to measurements: damped, robust least squares on log errors in log figures.

A prediction may take many seconds, so the slopes are measured once and serve many steps and folds.
"""

import math
import multiprocessing
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from npuemu.errors import UsageError

Floats = NDArray[np.float64]
Predict = Callable[[dict[str, float]], Sequence[float] | Floats]
"""From a value for every free figure to a prediction for every observation, in order."""

NOISE = 0.05
"""The log error expected of a good observation. Beyond it an error counts in proportion, not squared."""
WIDTH = math.log(2)
"""The prior's width in the log of a figure: doubling it costs about as much as one error of `NOISE`."""

_REACH = math.log(2)  # the most that one step may change the log of a figure
_SETTLED = 2e-3  # a step shorter than this is not worth a prediction
_NO_EFFECT = 1e-9


@dataclass(frozen=True)
class Observation:
    """A measured value. A weight of 2 counts it twice; with 0 it is predicted but not fitted."""

    measured: float
    weight: float = 1.0
    label: str = ""

    def __post_init__(self) -> None:
        if not (0 < self.measured < math.inf and 0 <= self.weight < math.inf):
            raise UsageError(f"a measured value must be above 0 and its weight at least 0, unlike {self}")


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """The predictions at `figures`, and `slopes[observation, figure]`: d log prediction / d log figure."""

    figures: dict[str, float]
    predicted: Floats
    slopes: Floats


@dataclass(frozen=True)
class Undetermined:
    """Why a figure keeps its value. `partners` are the fitted figures whose effect its own cannot be told from."""

    reason: str
    partners: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Fit:
    """Every free figure, fitted or kept, with real predictions for the start and for these figures."""

    figures: dict[str, float]
    before: Floats
    after: Floats
    undetermined: dict[str, Undetermined]
    start: dict[str, float] = field(repr=False)

    @property
    def changed(self) -> dict[str, float]:
        return {key: value for key, value in self.figures.items() if value != self.start[key]}


def measure_sensitivity(
    predict: Predict,
    figures: Mapping[str, float],
    *,
    step: float = 0.1,
    workers: int = 1,
    on_figure: Callable[[str], None] | None = None,
) -> Sensitivity:
    """Predict once at `figures`, and once with each raised by the share `step`. A figure of 0 gets no slope.

    With several `workers`, `predict` runs in other processes, and outside Linux must be picklable.
    """
    start = dict(figures)
    keys = [key for key, value in start.items() if value > 0]
    trials = [start, *(start | {key: start[key] * (1 + step)} for key in keys)]
    results: dict[str | None, Floats] = {}
    for key, result in zip([None, *keys], _predictions(predict, trials, workers), strict=True):
        if not _is_usable(result):
            number = int(np.argmin(np.isfinite(result) & (result > 0)))
            when = f" with {key} raised" if key else ""
            raise UsageError(f"observation {number} is predicted as {result[number]}{when}, and must be above 0")
        results[key] = result
        if key and on_figure:
            on_figure(key)
    predicted = results[None]
    slopes = np.zeros((len(predicted), len(start)))
    for column, key in enumerate(start):
        slopes[:, column] = np.log(results.get(key, predicted) / predicted) / math.log1p(step)
    return Sensitivity(start, predicted, slopes)


def undetermined(
    observations: Sequence[Observation],
    sensitivity: Sensitivity,
    noise: float = NOISE,
    widths: Mapping[str, float] | None = None,
) -> dict[str, Undetermined]:
    """The figures that could double without moving the predictions by `noise` in all, once others make up for it.

    Of several that act only together, one stays free to be fitted: that with the most effect over its prior's width.
    """
    keys, least = list(sensitivity.figures), noise / math.log(2)
    effects = sensitivity.slopes * np.sqrt([observation.weight for observation in observations])[:, None]
    own, free = effects.copy(), list[int]()
    doubts = np.array([(widths or {}).get(key, WIDTH) for key in keys])
    while (norms := np.linalg.norm(own, axis=0)).max(initial=0) >= least:
        free.append(int(np.where(norms >= least, norms.round(9) * doubts, 0).argmax()))
        direction = own[:, free[-1]] / norms[free[-1]]
        own -= np.outer(direction, direction @ own)

    sizes, reasons = np.linalg.norm(effects, axis=0), {}
    for column, key in enumerate(keys):
        if sensitivity.figures[key] <= 0:
            reasons[key] = Undetermined("starts at 0")
        elif sizes[column] < least:
            reasons[key] = Undetermined("no effect" if sizes[column] < _NO_EFFECT else "too little effect")
        elif column not in free:
            shares = np.abs(np.linalg.lstsq(effects[:, free], effects[:, column], rcond=None)[0]) * sizes[free]
            partners = tuple(keys[free[i]] for i in np.argsort(-shares) if shares[i] >= shares.max() / 5)
            reasons[key] = Undetermined(f"only in combination with {', '.join(partners)}", partners)
    return reasons


def fit(
    observations: Sequence[Observation],
    predict: Predict,
    sensitivity: Sensitivity,
    *,
    widths: Mapping[str, float] | None = None,
    noise: float = NOISE,
    steps: int = 6,
    start: Mapping[str, float] | None = None,
    on_step: Callable[[], None] | None = None,
) -> Fit:
    """Improve the figures of `sensitivity`, calling `predict` at most `steps` times.

    The prior holds each figure near its `start`, with its entry of `widths` or else `WIDTH`. Give `start` only to
    go on from an earlier fit, with slopes measured again where that one ended.
    """
    if len(observations) != len(sensitivity.predicted):
        raise UsageError(f"there are {len(observations)} observations but {len(sensitivity.predicted)} predictions")
    figures, widths = sensitivity.figures, widths or {}
    for key, width in widths.items():
        if key not in figures or not width > 0:
            raise UsageError(f"a prior's width must be above 0 and belong to a free figure, unlike {key}={width}")
    origin = dict(start or figures)
    held = undetermined(observations, sensitivity, noise, widths)
    keys = [key for key in figures if key not in held]
    problem = _Problem(
        np.log([observation.measured for observation in observations]),
        np.array([observation.weight for observation in observations], float),
        np.log([origin[key] for key in keys]),
        np.array([widths.get(key, WIDTH) for key in keys], float),
        noise,
    )
    slopes = sensitivity.slopes[:, [key not in held for key in figures]]
    logs, predicted, reach = np.log([figures[key] for key in keys]), sensitivity.predicted, _REACH
    for _ in range(steps):
        move = problem.step(logs, predicted, slopes, reach)
        length = np.abs(move).max(initial=0)
        if length < _SETTLED:
            break
        trial = figures | {key: float(f"{value:.4g}") for key, value in zip(keys, np.exp(logs + move), strict=True)}
        move = np.log([trial[key] for key in keys]) - logs  # rounded, so that a chip file holds what was predicted
        result = np.array(predict(dict(trial)), float)
        if on_step:
            on_step()
        if _is_usable(result):  # Broyden's update: every prediction corrects the slopes along its step
            slopes = slopes + np.outer(np.log(result / predicted) - slopes @ move, move) / (move @ move)
        if _is_usable(result) and problem.cost(logs + move, result) < problem.cost(logs, predicted):
            figures, logs, predicted, reach = trial, logs + move, result, min(2 * reach, _REACH)
        else:
            reach = length / 2
    return Fit(dict(figures), sensitivity.predicted, predicted, held, origin)


def leave_one_out(
    observations: Sequence[Observation], predict: Predict, sensitivity: Sensitivity, **options: Any
) -> dict[str, Fit]:
    """For each label but the empty one, a fit to all the other observations. `options` are those of `fit`.

    Each fit's `after` still predicts every observation, those left out among them.
    """
    folds = {}
    for label in dict.fromkeys(observation.label for observation in observations if observation.label):
        others = [replace(each, weight=0) if each.label == label else each for each in observations]
        folds[label] = fit(others, predict, sensitivity, **options)
    return folds


@dataclass(frozen=True, eq=False)
class _Problem:
    """What is minimised. Measured values and figures are logarithms."""

    measured: Floats
    weights: Floats
    start: Floats
    widths: Floats
    noise: float

    def cost(self, logs: Floats, predicted: Floats) -> float:
        errors = (np.log(predicted) - self.measured) / self.noise
        return float(2 * self.weights @ (np.hypot(1, errors) - 1) + np.sum(((logs - self.start) / self.widths) ** 2))

    def step(self, logs: Floats, predicted: Floats, slopes: Floats, reach: float) -> Floats:
        """The best move if the slopes held everywhere, damped until no figure moves by more than `reach`."""
        errors, damping = np.log(predicted) - self.measured, 0.0
        while True:
            move: Floats = np.zeros(len(logs))
            for _ in range(50):  # reweighted least squares
                weights = self.weights / np.hypot(1, (errors + slopes @ move) / self.noise) / self.noise**2
                curvature = slopes.T @ (weights[:, None] * slopes) + np.diag(self.widths**-2 + damping)
                gradient = slopes.T @ (weights * errors) + (logs - self.start) / self.widths**2
                move = -np.linalg.solve(curvature, gradient).astype(np.float64)
            if np.abs(move).max(initial=0) <= reach:
                return move
            damping = 1.5 * damping or 0.5


def _is_usable(predicted: Floats) -> bool:
    return bool(np.all(np.isfinite(predicted) & (predicted > 0)))


_adopted: list[Predict] = []
"""A worker's own function, handed over once and not with every task."""


def _predictions(predict: Predict, trials: list[dict[str, float]], workers: int) -> Iterator[Floats]:
    if workers <= 1:
        yield from (np.array(predict(dict(trial)), float) for trial in trials)
        return
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
    with ProcessPoolExecutor(min(workers, len(trials)), context, _adopt, (predict,)) as pool:
        yield from pool.map(_predict_adopted, trials)


def _adopt(predict: Predict) -> None:
    _adopted.append(predict)


def _predict_adopted(figures: dict[str, float]) -> Floats:
    return np.array(_adopted[-1](figures), float)
