"""When two predicted times are too close to rank. Sweeps and comparisons of runs share this rule."""

from collections.abc import Iterable

from npuemu.chips import Chip

RANKED_ABOVE = 0.10
"""`npuemu validate` checks the order of two kernels only if their times are further apart than this."""

MEDIAN_ERRORS = {2201: 0.051, 3510: 0.142}
"""By architecture, on families of kernels that were left out of the fit. The pages on timing publish them."""


def tie_margin(chips: Iterable[Chip]) -> float:
    """The share by which a time must exceed another to be called slower: the checked gap, or a larger median error."""
    return max([RANKED_ABOVE, *(MEDIAN_ERRORS.get(chip.architecture, 0) for chip in chips)])


def percent(margin: float) -> str:
    return f"{100 * margin:.3g}%"
