"""The error and gamma functions as float32 formulas. The tables are made as those of `elementary.py` are."""

import math

from npuemu.asc.adv.elementary import small_sin
from npuemu.asc.adv.expressions import (
    Value,
    at_least,
    at_most,
    exp,
    ln,
    polynomial,
    rounded,
    where,
    with_sign_of,
    within,
)
from npuemu.asc.enums import RoundMode

# fmt: off
# erf(x) / x in powers of x², for x² from 0 to 1
_ERF = (1.1283791, -0.37612626, 0.11283594, -0.026854211, 0.0051890872, -0.00080168643, 7.875875e-05)
# ln(erfc(1 + t)), for t from 0 to 3
_LN_ERFC = (
    -1.8496056, -2.6389678, -0.8431047, -0.04157574, 0.010077808, -0.0020543009, 0.00032023957, -3.296083e-05,
    1.6371514e-06,
)
# (1 + x) exp(x²) erfc(x) in powers of t = (x - 2) / (x + 2), for t from -1 to 0.7
_SCALED_ERFC = (
    0.766187, -0.25997487, 0.03781336, 0.042537116, -0.025235727, -0.00052187406, 0.0038962036, 0.00014155859,
    -0.00061225105, -9.824899e-05, 3.506676e-05,
)
# lgamma(x) / ((x - 1) (x - 2)) in powers of t = ln(x) - 1, for t from -1 to 1.08
_LGAMMA = (
    0.3641694, -0.18147194, 0.030884374, -0.0007956793, -0.00016044086, -5.6199187e-05, 4.3292343e-06, 4.945839e-06,
    -8.8322486e-07,
)
# pi r cot(pi r) in powers of r², for r² from 0 to 0.25
_COT = (1.0, -3.2898695, -2.1645265, -2.038453, -1.950842, -2.465889, -0.00047697895, -6.065134)
# fmt: on


def erf(x: Value) -> Value:
    size = at_most(abs(x), 4)
    near = polynomial(size * size, _ERF) * size
    far = 1 - exp(polynomial(size - 1, _LN_ERFC))
    return with_sign_of(x, where(size < 1, near, far))


def erfc(x: Value) -> Value:
    """x² is split into an exact square and a small rest, because exp would magnify its rounding."""
    size = at_most(abs(x), 11)
    scaled = polynomial((size - 2) / (size + 2), _SCALED_ERFC) / (size + 1)
    coarse = rounded(size * 256) * (1 / 256)
    tail = exp((coarse - size) * (coarse + size)) * scaled * exp(-coarse * coarse)
    return where(x < 0, 2 - tail, tail)


def _from_pole(x: Value) -> Value:
    """The signed distance from the nearest whole number."""
    x = within(x, 2.0**24)
    return x - rounded(x)


def _reflected(x: Value) -> Value:
    """x, or 1 - x if that is negative."""
    return where(x < 0, at_most(1 - x, 2.0**24), abs(x))


def _positive_lgamma(x: Value) -> Value:
    """Below 8 the zeros at 1 and 2 are factors, after a step up from below 1. From 8 on it is Stirling's series."""
    unit = at_most(x, 1)
    unstepped = rounded(unit, RoundMode.CAST_FLOOR)
    past_one = x - unstepped
    near = polynomial(ln(past_one + 1) - 1, _LGAMMA) * past_one * (x - (unstepped + 1)) - ln(unit)
    inverse = 1 / x
    series = polynomial(inverse * inverse, (1 / 12, -1 / 360)) * inverse + (math.log(2 * math.pi) - 1) / 2
    return where(x < 8, near, (ln(x) - 1) * (x - 0.5) + series)


def lgamma(x: Value) -> Value:
    """Negative arguments use gamma(x) gamma(1 - x) = pi / sin(pi x)."""
    positive = _positive_lgamma(_reflected(x))
    distance = abs(_from_pole(x))
    angle = at_least(distance, 2.0**-24) * math.pi  # sin(angle) / angle is 1 below this, and must not be 0 / 0
    return where(x < 0, -(ln(small_sin(angle) / angle * distance) + positive), positive)


def digamma(x: Value) -> Value:
    """The asymptotic series four steps up, and digamma(x) = digamma(1 - x) - pi cot(pi x) for negative arguments."""
    start = _reflected(x)
    inverse = 1 / (start + 4)
    square = inverse * inverse
    total = ln(start + 4) + (polynomial(square, (-1 / 12, 1 / 120, -1 / 252, 1 / 240)) * square - inverse * 0.5)
    for step in (3, 2, 1, 0):
        total = total - 1 / (start + step)
    offset = _from_pole(x)
    cotangent = polynomial(offset * offset, _COT) / offset * (offset / offset)  # NaN at a pole, which has no sign
    return where(x < 0, total - cotangent, total)
