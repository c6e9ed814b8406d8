"""Comparing an operator's result with its reference."""

import numpy as np

from npuemu.cli.arrays import describe
from npuemu.isa.memory import Array


def compare(actual: Array, expected: Array, allowed: Array | None) -> tuple[bool, str]:
    """Whether every element is equal, or within `allowed`, and a line that says so. NaN matches only NaN."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return False, f"MISMATCH: the result is {describe(actual)}, and should be {describe(expected)}"
    unequal = np.flatnonzero((actual != expected) & ~(np.isnan(actual) & np.isnan(expected)))
    if not len(unequal):
        return True, f"all {actual.size:,} elements are equal"
    wrong = unequal
    if allowed is not None:
        with np.errstate(all="ignore"):
            errors = np.abs(actual.flat[unequal].astype(np.float64) - expected.flat[unequal])
            shares = errors / allowed.flat[unequal]
        wrong = unequal[~(shares <= 1)]
        if not len(wrong):
            return True, (
                f"all {actual.size:,} elements are within the bound on rounding "
                f"(errors up to {errors.max():.2g}, and up to {shares.max():.2%} of the bound)"
            )
    first = wrong[0]
    index = [int(i) for i in np.unravel_index(first, actual.shape)]
    return False, (
        f"MISMATCH in {len(wrong):,} of {actual.size:,} elements; "
        f"the first, at {index}, is {actual.flat[first]!s} and should be {expected.flat[first]!s}"
    )
