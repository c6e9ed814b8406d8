"""Instructions that reduce each group of neighbouring lanes to one result."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from npuemu.isa.hardware import BLOCK
from npuemu.isa.lanes import Lanes, Scattered, Strides
from npuemu.isa.memory import Array, Tensor
from npuemu.isa.span import BYTE, Span
from npuemu.isa.vector import Streams, Vector


class Rule(NamedTuple):
    """How a group becomes a result."""

    combine: Callable[[Array, Array], Array]
    """Takes groups along the last axis, and which lanes of them are active. Gives each group's result."""
    group: int
    """Lanes in a group."""
    result_size: int
    """Bytes in a result."""


def tree_sum(groups: Array, active: Array) -> Array:
    """Neighbours are added level by level, and each sum is rounded. An inactive lane counts as zero."""
    while groups.shape[-1] > 1:
        groups = groups[..., 0::2] + groups[..., 1::2]
    return groups


def extreme(kind: str, layout: tuple[str, ...]) -> Callable[[Array, Array], Array]:
    """The first "max" or "min" of a group, where NaN beats any number. `layout` orders "value" and "index"."""
    return partial(_extreme, kind == "max", layout)


def _extreme(greatest: bool, layout: tuple[str, ...], groups: Array, active: Array) -> Array:
    keys = groups.astype(np.float64)
    keys = np.where(active, np.maximum(keys if greatest else -keys, np.finfo(np.float64).min), -np.inf)
    index = keys.argmax(-1)[..., None]
    bits = np.dtype(np.uint32 if layout == ("index",) else f"u{groups.itemsize}")
    parts = [
        index.astype(bits) if part == "index" else np.take_along_axis(groups, index, -1).view(bits) for part in layout
    ]
    return np.concatenate(parts, -1)


class _Reducing(Vector):
    reduces = True

    def __init__(self, name: str, rule: Rule, lanes: Lanes, src: Tensor, strides: Strides | None) -> None:
        self.name = name
        self.rule = rule
        self.lanes = lanes
        self.repeats = lanes.total_repeats
        self.element_size = src.dtype.size
        self.src = src
        self.source = lanes.of(src, strides)
        self.reads = self.source.spans
        self._stream = src.address, src.dtype.size, strides

    def streams(self) -> Streams:
        return self.lanes, None, (self._stream,)

    def results(self) -> Iterator[Array]:
        """For the full repeats and then the short one, the result of each group that has an active lane."""
        width, rule = self.lanes.width, self.rule
        values = self.source.read(self.src.dtype.numpy)
        for _, repeats, mask in _parts(self.lanes):
            active, taken = _active(mask, width), repeats * mask.bit_count()
            rows = np.zeros((repeats, width), values.dtype)
            rows[:, active], values = values[:taken].reshape(repeats, -1), values[taken:]
            active = active.reshape(-1, rule.group)
            yield rule.combine(rows.reshape(repeats, -1, rule.group), active)[:, active.any(1)]


class Reduction(_Reducing):
    """Each repeat writes its results side by side, `dst_stride` such rows after those of the one before.

    A group with no active lane leaves its result unwritten.
    """

    def __init__(
        self, name: str, rule: Rule, lanes: Lanes, dst: Tensor, dst_stride: int, src: Tensor, strides: Strides
    ) -> None:
        super().__init__(name, rule, lanes, src, strides)
        size = rule.result_size
        self.dst = dst
        self.strides = strides
        self.step = step = dst_stride * size * lanes.width // rule.group
        groups = []
        for first, repeats, mask in _parts(lanes):
            runs = _live_runs(mask, lanes.width, rule.group)
            spans = [Span(dst, n * size, ((repeats, step),), first * step + start * size) for start, n in runs]
            groups.append((repeats, spans))
        self.target = Scattered(groups)
        self.writes = self.target.spans
        self.nbytes = sum(span.nbytes for span in self.writes)

    def execute(self) -> None:
        self.target.write(np.concatenate([part.ravel().view(BYTE) for part in self.results()]), BYTE)

    def reads_own_results(self) -> bool:
        """Whether a repeat reads an element that an earlier repeat wrote."""
        if self.repeats == 1 or max(span.end for span in self.writes) <= self.src.address:
            return False
        if min(span.start for span in self.writes) >= max(span.end for span in self.reads):
            return False
        rule, size, width = self.rule, self.element_size, self.lanes.width
        block, within = np.divmod(np.arange(width) * size, BLOCK)
        lane_offsets = block * self.strides[0] * BLOCK + within
        result_offsets = np.arange(0, width // rule.group * rule.result_size, size).reshape(width // rule.group, -1)
        last_reader = np.full(self.src.memory.size // size, -1)
        written: list[tuple[Array, Array]] = []
        for first, repeats, mask in _parts(self.lanes):
            repeat, active = np.arange(first, first + repeats)[:, None], _active(mask, width)
            read = self.src.address + repeat * self.strides[1] * BLOCK + lane_offsets[active]
            np.maximum.at(last_reader, read // size, repeat)
            live = result_offsets[active.reshape(-1, rule.group).any(1)].ravel()
            written.append((repeat, self.dst.address + repeat * self.step + live))
        return any((last_reader[places // size] > repeat).any() for repeat, places in written)


class RunningSum(_Reducing):
    """Adds the sum of each repeat in turn to a register, from which the scalar unit can fetch the total."""

    total: int | None = None
    """The bits of the total. They stay None where a timing-only launch does not know them."""

    def __init__(self, lanes: Lanes, src: Tensor) -> None:
        super().__init__("whole_reduce_sum", Rule(tree_sum, lanes.width, src.dtype.size), lanes, src, None)

    def execute(self) -> None:
        sums = np.concatenate([part.ravel() for part in self.results()])
        self.total = int(np.add.accumulate(sums).view(f"u{sums.itemsize}")[-1])


def _parts(lanes: Lanes) -> list[tuple[int, int, int]]:
    """The first repeat, the number of repeats and the mask, of the full repeats and of the short one."""
    parts = [(lanes.first, lanes.repeats, lanes.mask), (lanes.first + lanes.repeats, 1, (1 << lanes.tail) - 1)]
    return [part for part in parts if part[1] and part[2]]


@lru_cache(maxsize=1024)
def _active(mask: int, width: int) -> np.ndarray[Any, np.dtype[np.bool_]]:
    return np.array([mask >> lane & 1 for lane in range(width)], bool)


@lru_cache(maxsize=1024)
def _live_runs(mask: int, width: int, group: int) -> list[tuple[int, int]]:
    """The first group and the length of each run of groups that have an active lane."""
    live = [bool(mask >> lane & (1 << group) - 1) for lane in range(0, width, group)]
    runs = [list(run) for is_live, run in groupby(range(len(live)), live.__getitem__) if is_live]
    return [(run[0], len(run)) for run in runs]
