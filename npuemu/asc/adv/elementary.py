"""The elementary functions as float32 formulas.

A table holds the powers' coefficients, constant first, of the Chebyshev interpolant of the function above it:
`Chebyshev.interpolate(f, degree, interval).convert(kind=Polynomial)` in NumPy, with an error below 2e-8.
"""

import math

from npuemu.asc.adv.expressions import (
    Value,
    at_least,
    at_most,
    exp,
    ln,
    nonzero,
    polynomial,
    rounded,
    sqrt,
    where,
    with_sign_of,
    within,
)
from npuemu.asc.enums import RoundMode
from npuemu.isa.dtypes import float32, int32, uint32

# sin(r) / r in powers of r², for r² from 0 to 2.5
_SIN = (1.0, -0.16666658, 0.008333039, -0.00019808175, 2.6031692e-06)
# tan(r) / r in powers of r², for r² from 0 to 0.63
_TAN = (1.0, 0.3333304, 0.13340686, 0.0532865, 0.024820182, 0.0025465149, 0.009704603)
# atan(t) / t in powers of t², for t² from 0 to 1
_ATAN = (1.0, -0.33333036, 0.19991872, -0.14197798, 0.10618371, -0.07456855, 0.042137623, -0.015731249, 0.0027662835)

_PI_PIECES = (201 * 2.0**-6, 254 * 2.0**-18, -172 * 2.0**-27, 136 * 2.0**-36, 5.126688e-12)
"""Their sum is pi to 2e-19. All but the last have 8 bits, so their products with a 16-bit number are exact."""

_ASYMPTOTE = 2.0**12
"""From here on, asinh and acosh grow as ln does, to float32's precision."""

LARGEST = (2 - 2.0**-23) * 2.0**127


def _expm1(x: Value, power: Value) -> Value:
    """exp(x) - 1, given exp(x). `x - ln(power)` is the relative error with which that was rounded."""
    return (x - ln(power)) * power + (power - 1)


def _log1p(x: Value) -> Value:
    """ln(1 + x), with what the sum rounded away put back. Past 1 that is too little to matter."""
    small = at_most(x, 1)
    total = small + 1
    return (small - (total - 1)) / total + ln(x + 1)


def taylor_exp(x: Value, degree: int) -> Value:
    """exp of the whole part, times the series of the fraction up to `degree`."""
    x = within(x, 128)
    whole = rounded(x, RoundMode.CAST_FLOOR)
    return polynomial(x - whole, tuple(1 / math.factorial(n) for n in range(degree + 1))) * exp(whole)


def tanh(x: Value) -> Value:
    twice = within(x, 10) * 2
    rise = _expm1(twice, exp(twice))
    return rise / (rise + 2)


def sinh(x: Value) -> Value:
    """2 sinh(x/2) cosh(x/2), which overflows only where the result does."""
    half = within(x, 90) * 0.5
    power = exp(half)
    rise = _expm1(half, power)
    return (rise / power + rise) * (0.5 / power + power * 0.5)


def cosh(x: Value) -> Value:
    root = exp(abs(x) * 0.5)
    half = root * 0.5 * root
    return 0.25 / half + half


def _growth(x: Value) -> Value:
    return ln(at_least(x * (1 / _ASYMPTOTE), 1))


def asinh(x: Value) -> Value:
    near = at_most(abs(x), _ASYMPTOTE)
    square = near * near
    return with_sign_of(x, _log1p(square / (sqrt(square + 1) + 1) + near) + _growth(abs(x)))


def acosh(x: Value) -> Value:
    excess = at_most(x, _ASYMPTOTE) - 1
    return _log1p(sqrt(excess) * sqrt(excess + 2) + excess) + _growth(x)


def atanh(x: Value) -> Value:
    size = abs(x)
    return with_sign_of(x, _log1p(size * 2 / (1 - size)) * 0.5)


def _half_turns(x: Value) -> Value:
    """x / pi. It overflows on purpose from 65536 on, where `_less` is no longer exact, and that ends in NaN."""
    return x * 2.0**112 * (2.0**-112 / math.pi)


def _less(x: Value, half_turns: Value) -> Value:
    """x - half_turns * pi, a piece of pi at a time (Cody and Waite's reduction)."""
    for piece in _PI_PIECES:
        x = x - half_turns * piece
    return x


def _odd_bit(whole: Value) -> Value:
    """The sign bit, where a whole number is odd."""
    return whole.cast(int32, RoundMode.CAST_RINT) << 31


def small_sin(angle: Value) -> Value:
    """For angles up to pi / 2 in size."""
    return polynomial(angle * angle, _SIN) * angle


def _wave(angle: Value, flips: Value) -> Value:
    return (within(small_sin(angle), 1).view(int32) + _odd_bit(flips)).view(float32)


def sin(x: Value) -> Value:
    flips = rounded(_half_turns(x))
    return _wave(_less(x, flips), flips)


def cos(x: Value) -> Value:
    flips = rounded(_half_turns(x) + 0.5)
    return _wave(_less(x, flips - 0.5), flips)


def tan(x: Value) -> Value:
    quarters = rounded(_half_turns(x) * 2)
    angle = _less(x, quarters * 0.5)
    slope = polynomial(angle * angle, _TAN) * angle
    return where(_odd_bit(quarters) >> 31, -1 / slope, slope)


def _positive_atan(x: Value) -> Value:
    ratio = at_most(x, 1) / at_least(x, 1)
    angle = polynomial(ratio * ratio, _ATAN) * ratio
    return where(x < 1, angle, math.pi / 2 - angle)


def atan(x: Value) -> Value:
    return with_sign_of(x, _positive_atan(abs(x)))


def asin(x: Value) -> Value:
    return atan(x / sqrt((1 - x) * (x + 1)))


def acos(x: Value) -> Value:
    return _positive_atan(sqrt((1 - x) / (x + 1))) * 2


def frac(x: Value) -> Value:
    return x - rounded(x, RoundMode.CAST_TRUNC)


def sign(x: Value) -> Value:
    """The cast to an integer makes NaN 0, as on the vendor's page."""
    unit = within(x * 2.0**100 * 2.0**100, 1)
    return unit.cast(int32, RoundMode.CAST_RINT).cast(float32)


def power(base: Value, exponent: Value) -> Value:
    """exp(exponent * ln|base|), with the signs and special cases of C's `pow`."""
    logarithm = ln(abs(base))
    size = exp(logarithm * exponent & nonzero(logarithm) & nonzero(exponent))
    exponent = within(exponent, 2.0**24)  # every float from here on is even
    broken = nonzero(frac(exponent))
    signed = size | (_odd_bit(exponent) & ~broken & base)
    return signed | ((base < 0) & ~(base < -LARGEST) & broken)  # all ones is a NaN


def whole_power(base: Value, exponent: Value) -> Value:
    """By squaring, in int32, which wraps. A negative exponent gives the reciprocal rounded towards zero."""
    square = within(base, 2) * within(base, 2)
    is_not_unit = at_most((square - 1) * (square - 1), 1)
    result = (exponent >> 31) * is_not_unit + 1
    for bit in range(31):
        is_set = ((exponent << 31 - bit).view(uint32) >> 31).view(int32)
        result = ((base - 1) * is_set + 1) * result
        base = base * base
    return result
