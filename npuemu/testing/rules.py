"""The vendor's rules for when a result agrees with its golden."""

from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from npuemu.errors import UsageError
from npuemu.isa.memory import Array

Rule: TypeAlias = Literal["standard", "hifloat32", "double", "exact"]

_EXPONENTS = {"float16": -10, "bfloat16": -7, "float32": -13, "float8_e4m3fn": -3, "float8_e4m3": -3, "float8_e5m2": -2}
"""The limit on the mean relative error in the precision standard for contributed operators, as a power of two."""
_HIFLOAT32 = -11
_FLOOR = 1e-7
"""What that standard adds to the golden's magnitude before dividing by it."""
_DOUBLE = {"float16": 1e-3, "float32": 1e-4}
"""The API reference's limit on both the relative error and the share of misses."""


class Verdict(NamedTuple):
    passed: bool
    misses: Array
    """Flat indices."""
    reason: str
    """The rule, and how the result stood against it."""


def is_float(array: Array) -> bool:
    return "float" in array.dtype.name


def by_rule(actual: Array, golden: Array, rule: Rule) -> Verdict:
    """Judge flat arrays by a rule for the type of `actual`. Integers must always be equal."""
    if rule not in get_args(Rule):
        raise UsageError(f"rule must be one of {', '.join(map(repr, get_args(Rule)))}, not {rule!r}")
    name = actual.dtype.name
    if rule == "exact" or not is_float(actual):
        misses, _ = _differences(actual, golden)
        return Verdict(not len(misses), misses, "they must be equal")
    if rule == "standard" and name in _EXPONENTS:
        return _by_standard(actual, golden, name, _EXPONENTS[name])
    if rule == "hifloat32" and name == "float32":
        return _by_standard(actual, golden, "HiFloat32", _HIFLOAT32)
    if rule == "double" and name in _DOUBLE:
        return by_limits(actual, golden, _DOUBLE[name], np.zeros(()), _DOUBLE[name])
    raise UsageError(
        f"the vendor's {rule!r} rule has no limit for a result in {name}; "
        "pass the kernel's own output first and the golden second, or give rtol and atol"
    )


def by_limits(actual: Array, golden: Array, rtol: float, atol: Array, share: float) -> Verdict:
    """The rule of the vendor's verify_result.py. `atol` is one number, or one for each element."""
    unequal, errors = _differences(actual, golden)
    with np.errstate(all="ignore"):
        allowed = (atol[unequal] if atol.ndim else atol) + rtol * np.abs(golden[unequal].astype(np.float64))
    misses = unequal[~(np.isfinite(errors) & (errors <= allowed))]
    limits = f"rtol {rtol:g}, atol {'by element' if atol.ndim else format(float(atol), 'g')}"
    reason = f"{limits}, and a share of {share:g} may miss" if share else limits
    return Verdict(len(misses) / max(actual.size, 1) <= share, misses, reason)


def _by_standard(actual: Array, golden: Array, name: str, exponent: int) -> Verdict:
    limit = 2.0**exponent
    unequal, errors = _differences(actual, golden)
    with np.errstate(all="ignore"):
        errors /= np.abs(golden[unequal].astype(np.float64)) + _FLOOR
        errors[np.isnan(errors)] = np.inf
        mean, most = errors.sum() / max(actual.size, 1), errors.max(initial=0)
    # Where only the mean fails, the misses are the elements that raise it.
    cut = limit if mean >= limit and most < 10 * limit else 10 * limit
    reason = (
        f"the {name} standard wants a mean relative error below {limit:.3g} and a maximum below {10 * limit:.3g}; "
        f"they are {mean:.3g} and {most:.3g}"
    )
    misses = unequal[errors >= cut]
    return Verdict(not len(misses), misses, reason)


def _differences(actual: Array, golden: Array) -> tuple[Array, Array]:
    """Where the arrays differ, and by how much. NaN equals NaN."""
    with np.errstate(all="ignore"):
        if is_float(actual) or is_float(golden):
            actual, golden = actual.astype(np.float64), golden.astype(np.float64)
            unequal = np.flatnonzero((actual != golden) & ~(np.isnan(actual) & np.isnan(golden)))
        else:
            unequal = np.flatnonzero(actual != golden)
            if max(actual.itemsize, golden.itemsize) == 8:  # which float64 would round
                return unequal, np.abs(actual[unequal].astype(object) - golden[unequal].astype(object)).astype(float)
        return unequal, np.abs(actual[unequal].astype(np.float64) - golden[unequal].astype(np.float64))
