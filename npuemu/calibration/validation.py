"""Running the measured cases, and scoring the predictions against them."""

import multiprocessing
import os
import signal
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import asdict, dataclass
from itertools import permutations
from statistics import median
from typing import Any

from npuemu.calibration.cases import ARCHITECTURES, Case, Effort, Prediction, load_cases, predict
from npuemu.chips import Chip, load_chip, with_figures
from npuemu.errors import UsageError

FORMAT = 1
CLOSE = 0.20
"""The error within which a case counts as close."""
APART = 0.10
"""Measurements that differ by no more than this are a tie, since none comes with a spread."""
PIPES = {
    "vector": ("aiv_vec_us",),
    "cube": ("aic_mac_us",),
    "copy": ("aiv_mte2_us", "aiv_mte3_us", "aic_mte1_us", "aic_mte2_us", "aic_fixpipe_us"),
    "scalar": ("aiv_scalar_us", "aic_scalar_us"),
}


@dataclass(frozen=True)
class Result:
    case: Case
    chip: str
    prediction: Prediction

    @property
    def measured(self) -> float:
        return self.case.measured[self.case.headline]

    @property
    def predicted(self) -> float:
        return self.prediction.figures[self.case.headline]

    @property
    def errors(self) -> dict[str, float]:
        """Predicted over measured, less 1, for each figure that has both."""
        return {name: value / self.case.measured[name] - 1 for name, value in self.prediction.figures.items()}

    @property
    def error(self) -> float:
        return self.errors[self.case.headline]


@dataclass(frozen=True)
class Statistics:
    """Errors are absolute, and fractions of the measurement."""

    cases: int
    median_error: float
    share_within_20_percent: float
    median_pipe_errors: dict[str, float]
    """By the keys of PIPES, for those that any case measures."""
    pairs: int
    """Pairs within a group that are more than 10% apart on silicon."""
    misranked: list[tuple[str, str]]
    """Those whose faster case, which comes first, is not predicted to be faster."""


def select(
    ids: Collection[str] = (), families: Collection[str] = (), architecture: str | None = None, chip: Chip | None = None
) -> list[Case]:
    """The named cases and those of the named families, in any letter case; with no names, all.

    Only the cases of `architecture` count, and only those that were measured on the architecture of `chip`.
    """
    cases = [case for name in ARCHITECTURES if architecture in (None, name) for case in load_cases(name)]
    cases = [case for case in cases if chip is None or load_chip(case.chip).architecture == chip.architecture]
    if chip and not cases:
        raise UsageError(f"{chip.name} is of another architecture than {architecture}, so it cannot run those cases")
    chosen = set() if ids or families else {case.id for case in cases}
    for what, field, names in (("case", "id", ids), ("family", "family", families)):
        for name in names:
            if not (found := {case.id for case in cases if getattr(case, field).lower() == name.lower()}):
                known = ", ".join(dict.fromkeys(getattr(case, field) for case in cases))
                raise UsageError(f"there is no {what} {name!r}; choose from {known}")
            chosen |= found
    return [case for case in cases if case.id in chosen]


def run_cases(
    cases: Sequence[Case],
    effort: Effort = "full",
    chip: Chip | None = None,
    figures: Mapping[str, object] | None = None,
    workers: int | None = None,
) -> Iterator[Result]:
    """Yield each result as it is ready. A case runs on `chip`, or else on its own, with `figures` changed."""
    jobs = [(case, with_figures(chip or load_chip(case.chip), figures or {}, "set for this run")) for case in cases]
    workers = min(workers or _local_cores(), len(jobs))
    if workers <= 1:
        yield from (_result(*job, effort) for job in jobs)
        return
    context, die_at_interrupt = multiprocessing.get_context("spawn"), (signal.SIGINT, signal.SIG_DFL)
    pool = ProcessPoolExecutor(workers, context, signal.signal, die_at_interrupt)
    try:
        for done in as_completed([pool.submit(_result, *job, effort) for job in jobs]):
            yield done.result()
    finally:
        pool.shutdown(cancel_futures=True)


def score(results: Sequence[Result]) -> Statistics:
    errors = [abs(result.error) for result in results]
    by_pipe = {
        kind: [abs(error) for result in results for name, error in result.errors.items() if name in names]
        for kind, names in PIPES.items()
    }
    pairs = [
        (faster, slower)
        for faster, slower in permutations(results, 2)
        if faster.case.group == slower.case.group and slower.measured > faster.measured * (1 + APART)
    ]
    return Statistics(
        len(results),
        median(errors),
        sum(error <= CLOSE for error in errors) / len(errors),
        {kind: median(found) for kind, found in by_pipe.items() if found},
        len(pairs),
        [(faster.case.id, slower.case.id) for faster, slower in pairs if faster.predicted >= slower.predicted],
    )


def by_architecture(results: Sequence[Result]) -> dict[str, list[Result]]:
    parts = {name: [result for result in results if result.case.architecture == name] for name in ARCHITECTURES}
    return {name: part for name, part in parts.items() if part}


def document(results: Sequence[Result], effort: Effort) -> dict[str, Any]:
    """Every figure of every result, and the statistics, for JSON."""
    described = ("id", "family", "group", "description", "assumed", "fidelity", "source", "headline", "measured")
    entries = [
        {name: getattr(result.case, name) for name in described}
        | {"chip": result.chip, "predicted": result.prediction.figures, "errors": result.errors}
        | {"scaling": result.prediction.scaling, "architecture": result.case.architecture}
        for result in results
    ]
    parts = {name: asdict(score(part)) for name, part in by_architecture(results).items()}
    overall = asdict(score(results))
    return {"format": FORMAT, "effort": effort, "statistics": overall, "architectures": parts, "cases": entries}


def _result(case: Case, chip: Chip, effort: Effort) -> Result:
    return Result(case, chip.name, predict(case, chip, effort))


def _local_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
