"""Instructions that sort 8-byte records: a score in the low bytes and a uint32 index in the high four.

The order is descending and ties keep their order. NaN counts as greater than any number.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from npuemu.isa.hardware import REPEAT, ceil_div
from npuemu.isa.memory import Array, Tensor
from npuemu.isa.span import Span
from npuemu.isa.vector import Vector

RECORD = 8
RUN = REPEAT // RECORD
"""Records in a repeat."""

_WHOLE_RECORD = np.dtype(np.uint64)


def _ranks(scores: Array) -> Array:
    """Keys that ascend as scores descend."""
    largest = np.finfo(np.float64).max
    return -np.nan_to_num(scores.astype(np.float64), nan=largest, posinf=largest / 2, neginf=-largest)


class RunSort(Vector):
    """Each repeat makes records of 32 scores and their indices, and sorts them. Spare bytes become zero."""

    name = "sort32"

    def __init__(self, dst: Tensor, scores: Tensor, indices: Tensor, repeats: int) -> None:
        self.repeats = repeats
        self.element_size = size = scores.dtype.size
        self.dtype = scores.dtype.numpy
        self.reads = (Span(scores, repeats * RUN * size), Span(indices, repeats * RUN * 4))
        self.nbytes = repeats * REPEAT
        self.writes = (Span(dst, self.nbytes),)

    def execute(self) -> None:
        scores = self.reads[0].read(self.dtype).reshape(-1, RUN)
        indices = self.reads[1].read(np.dtype(np.uint32)).reshape(-1, RUN)
        records = indices.astype(_WHOLE_RECORD) << 32 | scores.view(f"u{self.element_size}")
        self.writes[0].write(np.take_along_axis(records, _ranks(scores).argsort(kind="stable"), 1), _WHOLE_RECORD)


class Merge(Vector):
    """Merges lists of records by taking the best of their heads, `rounds` times, each past all the lists.

    If `suspends`, it stops once a list is used up. Where that is depends on data, so its cost and its
    footprint are those of the whole merge. Its repeats are the 256-byte pieces of its output.
    """

    name = "mrg_sort"
    taken: list[int] | None = None
    """The records that the last round took from each list. It stays None where a timing-only launch does not know."""

    def __init__(self, dst: Tensor, lists: Sequence[tuple[Tensor, int]], rounds: int, suspends: bool) -> None:
        self.lengths = [length for _, length in lists]
        total = sum(self.lengths) * RECORD
        self.repeats = rounds * ceil_div(total, REPEAT)
        self.element_size = dst.dtype.size
        self.dtype: np.dtype[Any] = dst.dtype.numpy
        self.dst, self.rounds, self.suspends = dst, rounds, suspends
        self.reads = tuple(Span(tensor, length * RECORD, ((rounds, total),)) for tensor, length in lists if length)
        self.nbytes = rounds * total
        self.writes = (Span(dst, self.nbytes),)
        if not suspends:
            self.taken = self.lengths

    def execute(self) -> None:
        lists = [np.ascontiguousarray(span.read(_WHOLE_RECORD)).reshape(self.rounds, -1) for span in self.reads]
        # In a list that is not sorted, a record waits behind the worst one before it.
        ranks = [
            np.maximum.accumulate(_ranks(one.view(self.dtype)[:, :: RECORD // self.element_size]), 1) for one in lists
        ]
        order = np.hstack(ranks).argsort(kind="stable")
        if self.suspends:
            ends = np.cumsum(self.lengths)
            stop = np.flatnonzero(np.isin(order[0], ends - 1))[0] + 1 if all(self.lengths) else 0
            order = order[:, :stop]
            self.taken = np.bincount(np.searchsorted(ends, order[0], "right"), minlength=len(ends)).tolist()
        merged = np.take_along_axis(np.hstack(lists), order, 1)
        Span(self.dst, merged.nbytes).write(merged, _WHOLE_RECORD)
