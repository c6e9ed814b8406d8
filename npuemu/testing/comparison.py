"""Comparing a kernel's output with its golden."""

import math
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from numbers import Integral, Real
from typing import Any

import numpy as np

from npuemu.errors import UsageError
from npuemu.isa.memory import Array
from npuemu.testing.misses import describe_misses
from npuemu.testing.rules import Rule, Verdict, by_limits, by_rule, is_float

_listeners: list[Callable[[str], None]] = []


@dataclass(frozen=True, eq=False)
class Comparison:
    """True if it passed. `headline` stands alone; `str` adds where the misses are and who stored them."""

    passed: bool
    headline: str
    misses: Array
    """Flat indices of the elements outside the limits. A pass that allows a share may have some."""
    details: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return "\n  ".join([self.headline, *self.details])

    def __repr__(self) -> str:
        return f"<Comparison: {self.headline}>"


def compare(
    actual: Any,
    expected: Any,
    *,
    rule: Rule = "standard",
    rtol: float | None = None,
    atol: Any = None,
    share: float | None = None,
    tile: int | None = None,
) -> Comparison:
    """Judge `actual`, an array or CPU torch tensor, by the vendor's `rule` for its type. NaN matches only NaN.

    With any of `rtol`, `atol` and `share`, an element misses if it is off by more than `atol + rtol * |expected|`,
    and up to `share` of them may. `atol` may be an array. `tile`, in elements, helps to place the misses.
    The shapes must be equal, unless one is flat, as a .bin file's is.
    """
    if tile is not None and not (isinstance(tile, Integral) and tile > 0):
        raise UsageError(f"tile is a positive number of elements, not {tile!r}")
    result, golden = as_array("actual", actual), as_array("expected", expected)
    if result.shape != golden.shape:
        if result.size != golden.size or min(result.ndim, golden.ndim) > 1:
            headline = f"MISMATCH: the result has shape {result.shape}, and the golden {golden.shape}"
            return Comparison(False, headline, np.zeros(0, np.intp))
        golden = golden.reshape(result.shape) if golden.ndim <= 1 else golden
    if rtol is None and atol is None and share is None:
        verdict = by_rule(result.ravel(), golden.ravel(), rule)
    elif rule == "standard":
        verdict = _within(result, golden, rtol, atol, share)
    else:
        raise UsageError(f"rule={rule!r} has its own limits; give either it, or rtol, atol and share")

    passed, misses, reason = verdict
    elements = f"{result.size:,} {result.dtype.name} elements"
    if not len(misses):
        return Comparison(passed, f"all {elements} agree: {reason}", misses)
    headline = f"{'passed, with misses' if passed else 'MISMATCH'} in {len(misses):,} of {elements}: {reason}"
    return Comparison(passed, headline, misses, tuple(describe_misses(result, golden, misses, tile)))


def assert_close(
    actual: Any,
    expected: Any,
    *,
    rule: Rule = "standard",
    rtol: float | None = None,
    atol: Any = None,
    share: float | None = None,
    tile: int | None = None,
) -> None:
    """Raise AssertionError unless `compare` passes. Misses that `share` allows go to pytest's summary, or a warning."""
    __tracebackhide__ = True
    comparison = compare(actual, expected, rule=rule, rtol=rtol, atol=atol, share=share, tile=tile)
    if not comparison:
        raise AssertionError(str(comparison))
    if comparison.details and _listeners:
        _listeners[-1](str(comparison))
    elif comparison.details:
        warnings.warn(str(comparison), stacklevel=2)


@contextmanager
def telling(listener: Callable[[str], None]) -> Iterator[None]:
    """Within the block, `listener` hears of misses that passed, and no warning is given."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def as_array(name: str, value: Any) -> Array:
    """An array of real numbers, on the same memory as `value` where it has any."""
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        tensor, dtype = value.detach().cpu().resolve_neg(), str(value.dtype).removeprefix("torch.")
        if dtype.startswith(("bfloat", "float8")):
            import_module("ml_dtypes")
            value = tensor.view(getattr(torch, f"int{8 * tensor.element_size()}")).numpy().view(dtype)
        else:
            value = tensor.numpy()
    array = np.asarray(value)
    if not (array.dtype.kind in "biu" or is_float(array) or array.dtype.name in ("int4", "uint4")):
        raise UsageError(f"`{name}` must be an array of real numbers, not a {type(value).__name__} of {array.dtype}")
    return array


def _within(result: Array, golden: Array, rtol: float | None, atol: Any, share: float | None) -> Verdict:
    for name, value, most in (("rtol", rtol, math.inf), ("share", share, 1)):
        if value is not None and not (isinstance(value, Real) and 0 <= value < most):
            raise UsageError(f"{name} is a fraction from 0 {'to below 1' if most == 1 else 'up'}, not {value!r}")
    bounds = as_array("atol", 0 if atol is None else atol).astype(np.float64)
    if (bounds < 0).any() or (not bounds.ndim and np.isnan(bounds)):
        raise UsageError("atol must be 0 or more")
    if bounds.ndim:
        try:
            bounds = np.broadcast_to(bounds, golden.shape).ravel()
        except ValueError:
            raise UsageError(f"atol has shape {bounds.shape}, which does not fit {golden.shape}") from None
    return by_limits(result.ravel(), golden.ravel(), rtol or 0, bounds, share or 0)
