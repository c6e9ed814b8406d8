"""The tilings of one shape, in order."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from npuemu.tune.trial import Tiling, Trial


@dataclass(frozen=True, repr=False)
class Ranking:
    shape: Any
    trials: list[Trial]
    """One for each tiling, in the order tried: its run with values if it had one."""
    default: Trial | None
    """It is among `trials` only if it is known to meet the constraints."""
    judge: str
    """How values were judged: by "reference", by "check", or by "agreement" with the output of `standard`."""
    standard: Tiling | None
    notes: list[str]
    """What a reader must know before trusting it."""

    @cached_property
    def ranked(self) -> list[Trial]:
        """Those that were not rejected, fastest first."""
        return fastest_first(self.trials, self.default)

    @property
    def rejected(self) -> list[Trial]:
        return [trial for trial in self.trials if not trial.ok]

    @property
    def best(self) -> Trial | None:
        """The fastest tiling that passed with values, if any did."""
        return next((trial for trial in self.ranked if trial.verified), None)

    @property
    def ties(self) -> list[Trial]:
        """The others that are within the model's error of the best. Not all need be `verified`."""
        best = self.best
        return [trial for trial in self.ranked if best and trial is not best and is_tie(best, trial)]

    @property
    def gain(self) -> float | None:
        """The default's time over the best, unless there is no default or it was rejected."""
        if self.best and self.default and self.default.ok:
            return self.default.duration_us / self.best.duration_us
        return None

    def __repr__(self) -> str:
        return f"<Ranking of {len(self.trials)} tilings: the best is {self.best.tiling if self.best else None}>"


def is_tie(faster: Trial, slower: Trial) -> bool:
    return slower.duration_us <= faster.duration_us * (1 + faster.margin)


def fastest_first(trials: Iterable[Trial], default: Trial | None) -> list[Trial]:
    """Of equal times: one that sets every knob, then the default, then the least memory, then the order given."""
    return sorted(
        (trial for trial in trials if trial.ok),
        key=lambda t: (t.duration_us, -len(t.tiling), t is not default, sum(used for used, _ in t.memories.values())),
    )
