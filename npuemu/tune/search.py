"""Choosing which tilings to time. A search yields batches, and is sent the time of each tiling, or None."""

import math
import random
from collections.abc import Generator, Iterator
from itertools import islice
from typing import TypeAlias

from npuemu.errors import UsageError
from npuemu.tune.space import Space
from npuemu.tune.trial import Tiling

Search: TypeAlias = Generator[list[Tiling], list[float | None], None]

MAX_TRIALS = 100_000
MAX_GRID = 1_000_000
"""Points that a grid may have before its constraints."""
MAX_MISSES = 200_000
"""Draws in a row that may break a constraint before a space counts as used up."""
BATCH = 8
"""Optuna's suggestions between results. It does not follow the number of workers, or the search would."""


def grid(space: Space) -> Search:
    advice = "give a number of trials, to search it at random or with Optuna"
    if space.size > MAX_GRID:
        raise UsageError(f"the space has {space.size:,} tilings, too many for a grid; {advice}")
    tilings = list(islice(filter(space.allows, map(space.at, range(space.size))), MAX_TRIALS + 1))
    if len(tilings) > MAX_TRIALS:
        raise UsageError(f"more than {MAX_TRIALS:,} tilings meet the constraints, too many for a grid; {advice}")
    yield tilings


def at_random(space: Space, trials: int, seed: int) -> Search:
    """A longer search with the same seed starts with the same tilings."""
    yield [space.at(number) for number in islice(_drawn(space, seed), trials)]


def with_optuna(space: Space, trials: int, seed: int) -> Search:
    try:
        import optuna
    except ImportError:
        raise UsageError("this search needs Optuna: pip install 'npuemu[search]'") from None

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed % 2**32))
    finally:
        optuna.logging.set_verbosity(verbosity)
    # Numbers are searched by their rank, which suits powers of two as well as even steps.
    ranked = {
        name: values if isinstance(values, range) else sorted(range(len(values)), key=values.__getitem__)
        for name, values in space.knobs.items()
        if isinstance(values, range) or all(type(value) in (int, float) for value in values)
    }
    axes = {
        name: optuna.distributions.IntDistribution(0, len(values) - 1)
        if name in ranked
        else optuna.distributions.CategoricalDistribution(range(len(values)))
        for name, values in space.knobs.items()
    }

    def place(name: str, rank: int) -> int:
        return order[rank] if isinstance(order := ranked.get(name), list) else rank

    def ranks(number: int) -> dict[str, int]:
        found = {}
        for name, values in reversed(list(space.knobs.items())):
            number, at = divmod(number, len(values))
            found[name] = order.index(at) if isinstance(order := ranked.get(name), list) else at
        return found

    seen: set[int] = set()
    spares = (number for number in _drawn(space, seed) if number not in seen)

    def suggested() -> Iterator[int]:
        """New tilings that meet the constraints: Optuna's if it has one within a few tries, else a random one."""
        while True:
            for _ in range(4):
                asked = study.ask(axes)
                study.tell(asked, state=optuna.trial.TrialState.FAIL)  # the result is added when it is known
                number = space.number(place(name, asked.params[name]) for name in axes)
                if number not in seen and space.allows(space.at(number)):
                    break
            else:
                if (number := next(spares, -1)) < 0:
                    return
            seen.add(number)
            yield number

    numbers = islice(suggested(), trials)
    while batch := list(islice(numbers, BATCH)):
        times = yield [space.at(number) for number in batch]
        for number, time in zip(batch, times, strict=True):
            value = math.inf if time is None else time
            study.add_trial(optuna.trial.create_trial(params=ranks(number), distributions=axes, value=value))


def _drawn(space: Space, seed: int) -> Iterator[int]:
    """The numbers of allowed tilings, shuffled as they are needed (Fisher and Yates, with the moves in a dict)."""
    generator, misses = random.Random(seed), 0
    moved: dict[int, int] = {}
    for first in range(space.size):
        other = generator.randrange(first, space.size)
        number, moved[other] = moved.get(other, other), moved.pop(first, first)
        if space.allows(space.at(number)):
            misses = 0
            yield number
        elif (misses := misses + 1) == MAX_MISSES:
            return
