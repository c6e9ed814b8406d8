"""The course of a sweep for one shape: time the tilings, then verify the fastest until enough have passed."""

from collections.abc import Generator
from contextlib import suppress
from typing import TypeAlias

from npuemu.errors import UsageError
from npuemu.report.wording import counted
from npuemu.tune.ranking import Ranking, fastest_first
from npuemu.tune.search import Search
from npuemu.tune.space import Space
from npuemu.tune.trial import ACCIDENTS, Task, Tiling, Trial, identity, spelled

Contest: TypeAlias = Generator[list[Task], list[Trial], Ranking]
"""It yields batches of tasks, and is sent their trials in the same order, so workers cannot affect its course."""


def contest(
    space: Space, search: Search, default: Tiling | None, judge: str, leaders: int, asked: int | None
) -> Contest:
    shape, outsider = space.shape, None if default is None or space.admits(default) else identity(default)
    trials: dict[str, Trial] = {}
    notes = []
    times: dict[str, float] = {}

    def fetch(tasks: list[Task]) -> Generator[list[Task], list[Trial], None]:
        for trial in (yield tasks):
            trials[identity(trial.tiling)] = trial

    def get(tiling: Tiling | None) -> Trial | None:
        return trials.get(identity(tiling))

    def entrants() -> list[Trial]:
        return [trial for key, trial in trials.items() if key != outsider]

    tilings, searched = next(search, []), 0
    if not tilings:
        raise UsageError(f"no tiling meets the constraints{'' if shape is None else ' for ' + spelled(shape)}")
    first = [] if default is None else [Task(shape, default, with_values=True)]
    with suppress(StopIteration):
        while True:
            new = [Task(shape, tiling) for tiling in tilings if identity(tiling) != identity(default)]
            yield from fetch(first + new)
            first, searched = [], searched + len(tilings)
            timed = [trials[identity(tiling)] for tiling in tilings]
            times |= {identity(trial.tiling): trial.duration_us for trial in timed if trial.ok}
            tilings = search.send([trial.duration_us if trial.ok else None for trial in timed])
    if asked and searched < asked:
        notes.append(f"only {searched:,} tilings that meet the constraints were found, of {asked:,} asked for")

    standard = None
    if judge == "agreement":
        for key in list(trials):  # the default, if there is one, is first
            if trials[key].ok and not trials[key].with_values:
                yield from fetch([Task(shape, trials[key].tiling, with_values=True)])
            if trials[key].verified:
                standard = trials[key].tiling
                break

    spare = 0
    while True:
        ranked = fastest_first(entrants(), get(default))
        if all(trial.verified for trial in ranked[:leaders]):
            break
        unverified = [trial for trial in ranked[: leaders + spare] if not trial.verified]
        yield from fetch([Task(shape, trial.tiling, True, standard) for trial in unverified])
        spare = min(2 * spare + 2, 64)  # where leaders have failed, their neighbours may too

    if any(trial.verified and trial.duration_us != times.get(key, trial.duration_us) for key, trial in trials.items()):
        notes.append(
            "some tilings took another time with values than without, so the ranks of unverified ones may be wrong: "
            "the function's launches depend on its results, or an assert ends it before its last launch"
        )
    if accidents := sum(trial.status in ACCIDENTS for trial in entrants()):
        notes.append(f"{counted(accidents, 'tiling')} timed out, crashed or got lost, and may be faster than the best")
    return Ranking(shape, entrants(), get(default), judge, standard, notes)
