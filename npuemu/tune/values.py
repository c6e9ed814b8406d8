"""Comparing what a tiling computed with what it should have."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from npuemu.engine.launch import Launch
from npuemu.errors import UsageError
from npuemu.isa.memory import Array
from npuemu.testing.comparison import Comparison, as_array
from npuemu.testing.rules import is_float

TOLERANCES = {"float16": 2.0**-8, "bfloat16": 2.0**-5, "float32": 2.0**-13, "float64": 2.0**-13}
"""Shares of an element's size plus the median size: another tiling may sum in another order, and sums may cancel."""


def arrays(result: Any) -> list[Array]:
    """Copies of the arrays in a result: one, or a tuple, list or dict of them."""
    if result is None or isinstance(result, Launch):
        return []
    if isinstance(result, Mapping):
        result = [result[name] for name in sorted(result)]
    if isinstance(result, tuple | list):
        return [array for item in result for array in arrays(item)]
    if (torch := sys.modules.get("torch")) and isinstance(result, torch.Tensor):
        result = as_array("result", result)
    array = np.array(result)
    if array.dtype.kind in "OSU":
        raise UsageError(f"a result must be an array, or a tuple, list or dict of arrays, not {type(result).__name__}")
    return [array]


def objection(verdict: Any) -> str:
    """What a check's answer has against an output, or "". A number is refused: an error of 0.5 would count as true."""
    if verdict is None:
        return ""
    if isinstance(verdict, Comparison):
        return "" if verdict else verdict.headline
    answers = np.asarray(verdict, None if hasattr(verdict, "dtype") else object)
    if not answers.size or not (answers.dtype == bool or all(isinstance(a, bool | np.bool_) for a in answers.flat)):
        raise UsageError(f"the check must raise, or return True, False or None, and it returned {verdict!r:.60}")
    return "" if answers.all() else "the check returned False"


def mismatch(actual: list[Array], expected: list[Array], tolerance: float | None) -> str:
    """What is wrong, or "" if no element is."""
    if len(actual) != len(expected):
        return f"there are {len(actual)} results, and should be {len(expected)}"
    for number, pair in enumerate(zip(actual, expected, strict=True), 1):
        if problem := _mismatch(*pair, tolerance):
            return f"result {number}: {problem}" if len(actual) > 1 else problem
    return ""


def _mismatch(actual: Array, expected: Array, tolerance: float | None) -> str:
    if actual.shape != expected.shape:
        return f"the shape is {actual.shape}, and should be {expected.shape}"
    share = TOLERANCES.get(actual.dtype.name, 0) if tolerance is None else tolerance
    with np.errstate(all="ignore"):
        wrong = np.flatnonzero((actual != expected) & ~((actual != actual) & (expected != expected)))
        if len(wrong) and share and is_float(actual):
            sizes = np.abs(expected.astype(np.float64)).ravel()
            usual = sizes[np.isfinite(sizes) & (sizes > 0)]
            allowed = share * (sizes[wrong] + (np.median(usual) if len(usual) else 0))
            errors = np.abs(actual.flat[wrong].astype(np.float64) - expected.flat[wrong].astype(np.float64))
            wrong = wrong[~((errors <= allowed) & np.isfinite(errors))]
    if not len(wrong):
        return ""
    first = wrong[0]
    return (
        f"{len(wrong):,} of {actual.size:,} elements are wrong, from "
        f"{[int(i) for i in np.unravel_index(first, actual.shape)]}, "
        f"which is {actual.flat[first]!s} and should be {expected.flat[first]!s}"
    )
