"""The resize in plain NumPy."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arguments import Array, ChipLike, switch, target_chip
from .geometry import Axis
from .problem import checked_call


def reference(
    x: Any,
    output_size: Sequence[int],
    align_corners: bool = False,
    scales_h: float | None = None,
    scales_w: float | None = None,
    *,
    native: bool = False,
    chip: ChipLike = None,
) -> Array:
    """What `run` computes, width first, with float32 weights and float64 sums.

    With `native`, the weights and the result of the first pass are rounded to the type of `x` too. `chip` defaults
    to the current device's: a 950 shrinks by any ratio, and heeds a scale even if its axis keeps its size.
    """
    image, problem, _ = checked_call(x, output_size, align_corners, scales_h, scales_w, bool(target_chip(chip).simt))
    working = image.dtype if switch("native", native) else np.dtype(np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        middle = _along_last(image.astype(working), problem.width)
        result = _along_last(middle.swapaxes(2, 3), problem.height).swapaxes(2, 3)
        return result.astype(image.dtype, order="C")


def _along_last(x: Array, axis: Axis) -> Array:
    if axis.is_identity:
        return x
    centres, first, counts = axis.windows()
    taps = np.arange(counts.max())[:, None]
    offsets = first.astype(np.float32) - centres + np.float32(0.5)
    weights = _keys(np.abs((taps.astype(np.float32) + offsets) * np.float32(axis.invscale))) * (taps < counts)
    totals = weights.sum(axis=0)
    weights = np.divide(weights, totals, out=np.zeros_like(weights), where=totals > 0).astype(x.dtype)
    result = np.zeros((*x.shape[:-1], axis.outputs))
    for tap, row in enumerate(weights.astype(np.float64)):
        live = np.flatnonzero(tap < counts)
        result[..., live] += x[..., first[live] + tap].astype(np.float64) * row[live]
    return result.astype(x.dtype)


def _keys(t: Array) -> Array:
    """Keys' cubic, with the coefficient -0.5."""
    return np.where(t < 1, (1.5 * t - 2.5) * t * t + 1, np.where(t < 2, ((-0.5 * t + 2.5) * t - 4) * t + 2, 0))
