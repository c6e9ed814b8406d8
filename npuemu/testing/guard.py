"""Holding the launches of one test to their baselines."""

import math
from collections.abc import Callable, Iterable
from numbers import Real
from pathlib import Path

from npuemu.engine.launch import Launch
from npuemu.errors import UsageError
from npuemu.testing.baselines import Cost, cost_of, describe_change, read_baselines, total


class Guard:
    """What the fixture `npu_baseline` gives. If a test never calls it, it is called once as the test ends."""

    def __init__(self, path: Path, test: str, tolerance: float, updates: bool, remark: Callable[[str], None]) -> None:
        self.path = path
        self.measured: dict[str, Cost] = {}
        self.was_called = False
        self._test = test
        self._tolerance = _fraction(tolerance)
        self._updates = updates
        self._remark = remark
        self._unchecked: list[tuple[str, Cost | None]] = []

    def note(self, launch: Launch) -> None:
        self._unchecked.append(_summary(launch))

    def __call__(
        self, launch: Launch | Iterable[Launch] | None = None, *, name: str = "", tolerance: float | None = None
    ) -> None:
        """Check the cycles of a launch, the sum of several, or by default the sum of all since the last call.

        `name` tells apart the baselines of one test. `tolerance` is the fraction by which they may be exceeded.
        """
        __tracebackhide__ = True
        self.was_called = True
        tolerance = self._tolerance if tolerance is None else _fraction(tolerance)
        launches, self._unchecked = self._unchecked if launch is None else _summaries(launch), []
        if not launches:
            raise AssertionError(
                "there is no launch to hold to a baseline: no kernel ran, or none since the last check"
            )
        if not all(cost for _, cost in launches):
            raise AssertionError("a launch that failed has no baseline; pass npu_baseline the launches that count")
        chips = " and ".join(sorted({chip for chip, _ in launches}))
        key = f"{self._test}{f' ({name})' if name else ''} on {chips}"
        if key in self.measured:
            raise UsageError(f"this test already has the baseline {key!r}; give each call its own name=")
        now = self.measured[key] = total(cost for _, cost in launches if cost)

        old = read_baselines(self.path).get(key)
        if self._updates:
            if old and old.cycles != now.cycles:
                self._remark(f"{key}: {_against(old, now)}")
        elif old is None:
            raise AssertionError(
                f"{self.path.name} has no baseline for {key!r}, which took {now.cycles:,} cycles; "
                "run pytest with --npuemu-update to record it, and commit the file"
            )
        elif now.cycles > old.cycles * (1 + tolerance):
            raise AssertionError(
                f"slower: {key} took {_against(old, now)}, and the tolerance is {tolerance * 100:g}%\n"
                f"{describe_change(old, now)}\n"
                "if this is intended, run pytest with --npuemu-update"
            )
        elif now.cycles < old.cycles * (1 - tolerance):
            self._remark(f"faster: {key} took {_against(old, now)}; --npuemu-update keeps the gain")


def _against(old: Cost, now: Cost) -> str:
    return f"{now.cycles:,} cycles against {old.cycles:,} ({now.cycles / old.cycles - 1:+.2%})"


def _summary(launch: Launch) -> tuple[str, Cost | None]:
    return launch.chip.name, None if launch.errors else cost_of(launch)


def _summaries(given: object) -> list[tuple[str, Cost | None]]:
    summaries = []
    for launch in given if isinstance(given, Iterable) else [given]:
        if not isinstance(launch, Launch):
            raise UsageError(
                f"npu_baseline takes a launch or a list of them, not a {type(given).__name__}; "
                "with no argument, it takes all that the test has made"
            )
        summaries.append(_summary(launch))
    return summaries


def _fraction(tolerance: object) -> float:
    if not (isinstance(tolerance, Real) and math.isfinite(tolerance) and 0 <= float(tolerance) < 1):
        raise UsageError(f"a tolerance is a fraction from 0 to below 1, such as 0.02 for 2%, not {tolerance!r}")
    return float(tolerance)
