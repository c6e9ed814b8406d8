"""Which bytes two strided footprints share."""

from functools import lru_cache

import numpy as np

from npuemu.isa.memory import Array
from npuemu.isa.span import Dims, Span, burst_starts

_NOTHING = np.zeros((0, 2), np.int64)


def address(span: Span) -> int:
    """Where a span starts on the device."""
    return span.memory.address + span.start


def meet(a: Span, b: Span) -> bool:
    """Whether two spans of GM, or of one on-chip memory, share a byte."""
    offset = address(b) - address(a)
    if not b.start - b.end < offset < a.end - a.start:
        return False
    return not (a.dims or b.dims) or len(_shared(a.length, a.dims, offset, b.length, b.dims)) > 0


def shared(a: Span, b: Span) -> Array:
    """Rows of a start and an end, within the memory of `a`."""
    ranges: Array = _shared(a.length, a.dims, address(b) - address(a), b.length, b.dims) + a.start
    return ranges


@lru_cache(maxsize=1 << 14)
def _shared(length: int, dims: Dims, offset: int, other_length: int, other_dims: Dims) -> Array:
    ours, theirs = covered(length, dims), covered(other_length, other_dims) + offset
    first = np.searchsorted(theirs[:, 1], ours[:, 0], "right")
    counts = np.maximum(np.searchsorted(theirs[:, 0], ours[:, 1], "left") - first, 0)
    if not counts.any():
        return _NOTHING
    ours, theirs = ours.repeat(counts, axis=0), theirs[_ramps(first, counts)]
    return np.column_stack([np.maximum(ours[:, 0], theirs[:, 0]), np.minimum(ours[:, 1], theirs[:, 1])])


@lru_cache(maxsize=1024)
def covered(length: int, dims: Dims) -> Array:
    """A footprint that starts at 0 as sorted, disjoint ranges."""
    starts = burst_starts(0, dims)
    return merged(starts, starts + length)


def merged(starts: Array, ends: Array) -> Array:
    order = np.argsort(starts, kind="stable")
    starts, ends = starts[order], np.maximum.accumulate(ends[order])
    begins = np.flatnonzero(np.r_[True, starts[1:] > ends[:-1]])
    return np.column_stack([starts[begins], ends[np.r_[begins[1:] - 1, -1]]])


def every_byte(ranges: Array) -> Array:
    return _ramps(ranges[:, 0], ranges[:, 1] - ranges[:, 0])


def _ramps(firsts: Array, counts: Array) -> Array:
    ramps: Array = np.arange(counts.sum()) + (firsts - (np.cumsum(counts) - counts)).repeat(counts)
    return ramps
