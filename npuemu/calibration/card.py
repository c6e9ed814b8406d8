"""Fitting a chip to one card, from a script's recorded launches and the profiler's measurements of them."""

import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from npuemu.calibration.fitting import WIDTH, Observation, Undetermined, fit, measure_sensitivity
from npuemu.calibration.matching import Match
from npuemu.calibration.replay import DURATION, Recording, Times
from npuemu.chips import Chip, with_figures
from npuemu.errors import UsageError

CLOCK = "clock_mhz"
"""The one figure that the profiler reports, and so the one that is read and not fitted."""

_UNITS = ("simt.", "register_vector.")
"""Tables whose documented entries are counts and sizes."""
_CAPACITIES = ("_bytes", "_mib", "_gib")
_SLOW_SECONDS = 0.1  # a replay that takes longer is worth other processes
_MAX_WORKERS = 8
_STEP = 0.1


@dataclass(frozen=True)
class Comparison:
    """Microseconds of one launch: on the card, and predicted before and after the fit."""

    match: Match
    measured: Times
    before: Times
    after: Times


@dataclass(frozen=True)
class Calibration:
    comparisons: list[Comparison]
    fitted: dict[str, float]
    """The figures that the data determine, whether or not they moved."""
    undetermined: dict[str, Undetermined]


def adjustable(chip: Chip) -> list[str]:
    """The rates and delays of a chip: every figure but the counts and the capacities."""
    keys = [key for key, value in chip.figures().items() if isinstance(value, float) and not key.endswith(_CAPACITIES)]
    return [key for key in keys if not (key.startswith(_UNITS) and chip.source(key).startswith("documented"))]


def measured_clock(matches: Sequence[Match], chip: Chip) -> tuple[float, str] | None:
    """The clock in MHz at which the launches were measured, and how it is known, if the files tell."""
    rows = [row for match in matches for row in match.measurements]
    clocks = [(row.clock_mhz, row) for row in rows if row.clock_mhz]
    how = "Current Freq"
    if not clocks:
        cores = {"aic": chip.cube_cores, "aiv": chip.vector_cores}
        how = "total cycles over core time"
        for row in rows:  # with more blocks than cores, the answer would rest on the number of cores
            clocks += [
                (round(rate, -1), row) for kind, rate in row.cycles_per_us.items() if row.block_dim <= cores[kind]
            ]
    if not clocks:
        return None
    (low, slowest), (high, fastest) = (pick(clocks, key=lambda pair: pair[0]) for pick in (min, max))
    if high > 1.03 * low:
        raise UsageError(
            f"the clock was {low:g} MHz at {slowest.place} and {high:g} MHz at {fastest.place}; "
            f"keep the rows of one clock, or give it with --set {CLOCK}=MHZ"
        )
    clock, usual = median(clock for clock, _ in clocks), chip.figures()[CLOCK]
    if not 0.7 < clock / usual < 1.4:
        raise UsageError(
            f"{slowest.place} gives a clock of {clock:g} MHz ({how}), far from the {usual:g} of {chip.name}; "
            f"check --chip, or give the clock with --set {CLOCK}=MHZ"
        )
    return clock, f"{how} in {slowest.file.name}"


def calibrate(
    recording: Recording,
    matches: Sequence[Match],
    chip: Chip,
    free: Collection[str],
    on_progress: Callable[[str], None] = lambda _: None,
) -> Calibration:
    """Fit those of the figures `free` that the measurements determine, starting from `chip`."""
    replays = _Replays(recording, [match.number for match in matches], chip)
    on_progress("replaying the launches")
    began = time.monotonic()
    _check_replay(recording, matches)
    workers = min(os.cpu_count() or 1, _MAX_WORKERS) if time.monotonic() - began > _SLOW_SECONDS else 1

    before, measured = replays.times({}), {match.number: match.measured(chip) for match in matches}
    observed = [(n, name) for n, times in measured.items() for name in times if times[name] and before[n][name]]
    observations = [  # a pipe that is busy for under a fifth of the launch counts for less
        Observation(measured[n][name], min(1, 5 * measured[n][name] / measured[n][DURATION])) for n, name in observed
    ]

    def predict(figures: Mapping[str, float]) -> list[float]:
        times = replays.times(figures) if replays.allows(figures) else None
        return [times[number][name] if times else math.nan for number, name in observed]

    start = {key: value for key, value in chip.figures().items() if key in free}
    at_limit = [key for key in start if not replays.allows({key: start[key] * (1 + _STEP)})]
    names = {name for match in matches for name in match.launch.instructions}

    def matters(keys: Sequence[str]) -> bool:
        on_progress("finding the figures that matter")
        return predict({key: start[key] * (1 + _STEP) for key in keys}) != predict({})

    sifted = set(_sift([key for key in start if key not in at_limit], names, matters))
    tried = {key: value for key, value in start.items() if key in sifted or not value}
    done = iter(range(1, len(tried) + 1))
    sensitivity = measure_sensitivity(
        predict,
        tried,
        step=_STEP,
        workers=workers,
        on_figure=lambda _: on_progress(f"trying figures: {next(done)} of {len(tried)}"),
    )
    widths = {key: WIDTH / 2 for key in tried if chip.source(key).startswith(("documented", "measured"))}
    result = fit(observations, predict, sensitivity, widths=widths, steps=8, on_step=lambda: on_progress("fitting"))

    after = replays.times(result.figures)
    undetermined = {key: Undetermined("no effect") for key in start if key not in tried} | result.undetermined
    return Calibration(
        [Comparison(match, measured[match.number], before[match.number], after[match.number]) for match in matches],
        {key: value for key, value in result.figures.items() if key not in undetermined},
        undetermined | dict.fromkeys(at_limit, Undetermined("is at its upper limit")),
    )


class _Replays:
    """The times of some launches under changed figures. No set of figures is replayed twice."""

    def __init__(self, recording: Recording, numbers: Collection[int], chip: Chip) -> None:
        self._recording, self._numbers, self._chip = recording, set(numbers), chip
        self._known: dict[frozenset[tuple[str, float]], dict[int, Times]] = {}

    def allows(self, figures: Mapping[str, float]) -> bool:
        try:
            with_figures(self._chip, self._changed(figures), "")
        except UsageError:
            return False
        return True

    def times(self, figures: Mapping[str, float]) -> dict[int, Times]:
        changed = self._changed(figures)
        key = frozenset(changed.items())
        if key not in self._known:
            self._known[key] = self._recording.replay(self._numbers, with_figures(self._chip, changed, ""))
        return self._known[key]

    def _changed(self, figures: Mapping[str, float]) -> dict[str, float]:
        return dict(figures.items() - self._chip.figures().items())


def _check_replay(recording: Recording, matches: Sequence[Match]) -> None:
    """A replay may differ a little from the script's run, since its arrays can lie at other addresses."""
    again = recording.replay({match.number for match in matches}, matches[0].launch.chip)
    for match in matches:
        first, second = match.launch.times[DURATION], again[match.number][DURATION]
        if not math.isclose(first, second, rel_tol=0.02):
            raise UsageError(
                f"launch {match.number + 1}, of `{match.launch.kernel.name}`, took {first:.2f} us in the script but "
                f"{second:.2f} us when replayed; it reads a global or a Struct that the script changed afterwards, "
                "or races. Pass such values as arguments, in a new Struct for each launch"
            )


def _sift(
    keys: Sequence[str], instructions: Collection[str], matters: Callable[[Sequence[str]], bool]
) -> Iterator[str]:
    """The figures that may matter. One replay rules out a whole group whose keys begin with the same word.

    Table entries named after an instruction that ran are likely to matter, so they are kept out of the groups.
    """
    groups = defaultdict(list)
    for key in keys:
        entry = key.partition(".")[2]
        if entry and any(entry == name or entry.startswith(f"{name}_") for name in instructions):
            yield key
        else:
            groups[key.replace(".", "_").partition("_")[0]].append(key)
    pending = list(groups.values())
    while pending:
        group = pending.pop()
        if len(group) <= 2:
            yield from group
        elif matters(group):
            pending += [group[: len(group) // 2], group[len(group) // 2 :]]
