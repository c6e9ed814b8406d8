"""Votes, shuffles and reductions over the active lanes of each warp."""

from collections.abc import Callable
from typing import Any

import numpy as np

from npuemu.asc.ext.simt.calls import Intrinsic
from npuemu.asc.ext.simt.threads import NOBODY, Threads
from npuemu.asc.ext.simt.values import I32, I64, U32, Unknown, Value, converted, known, promoted, truth, typed
from npuemu.errors import Fault
from npuemu.isa.memory import Array
from npuemu.isa.simt import WARP
from npuemu.timing.simt_demand import Operation

_STAGES = 5
"""The levels of a tree over one warp."""


def _rows(threads: Threads, value: Value) -> Array:
    """A row for each warp. Lanes past the last thread hold 0."""
    rows = np.zeros(threads.demand.warps * WARP, np.asarray(value).dtype)
    rows[: threads.count] = value
    return rows.reshape(-1, WARP)


def _to_lanes(threads: Threads, per_warp: Array) -> Array:
    return per_warp.repeat(WARP)[: threads.count]


@Intrinsic
def laneid(threads: Threads) -> Value:
    return np.arange(threads.count, dtype=I32) % I32.type(WARP)


def _lane_mask(relation: np.ufunc) -> Intrinsic:
    masks = np.packbits(relation(np.arange(WARP), np.arange(WARP)[:, None]), axis=1, bitorder="little").view(U32)
    return Intrinsic(lambda threads: masks.ravel()[np.arange(threads.count) % WARP])


lanemask_eq, lanemask_lt, lanemask_le, lanemask_gt, lanemask_ge = map(
    _lane_mask, (np.equal, np.less, np.less_equal, np.greater, np.greater_equal)
)


@Intrinsic
def ballot(threads: Threads, predicate: Value) -> Value:
    """A bit for each active lane whose predicate holds."""
    threads.slots += 1
    if type(predicate) is Unknown:
        return Unknown(U32)
    votes = _rows(threads, truth(predicate) & threads.mask)
    return _to_lanes(threads, np.packbits(votes, axis=1, bitorder="little").view(U32).ravel())


@Intrinsic
def activemask(threads: Threads) -> Value:
    return ballot.run(threads, True)


def _vote(holds: Callable[[Array, Array], Array]) -> Intrinsic:
    def run(threads: Threads, predicate: Value) -> Value:
        votes, voters = ballot.run(threads, predicate), activemask.run(threads)
        return Unknown(I32) if type(votes) is Unknown else holds(votes, voters).astype(I32)

    return Intrinsic(run)


warp_all = _vote(lambda votes, voters: votes == voters)
warp_any = _vote(lambda votes, voters: votes != 0)


def _shuffle(name: str, source: Callable[[Array, Array, Array, int], Array]) -> Intrinsic:
    """`source` takes each lane, the first of its group, the operand and the width, and gives the lane to read."""

    def run(threads: Threads, value: Value, operand: Value, width: Value = WARP) -> Value:
        value = typed(value)
        value = converted(value, promoted(value.dtype))
        if threads.mask is NOBODY:
            return value
        widths = set(threads.active(known(width)).tolist())
        if len(widths) != 1 or (width := widths.pop()) not in (1, 2, 4, 8, 16, 32):
            raise Fault("bad-value", f"the width of `{name}` must be one number that divides 32", "use 32, 16, 8...")
        threads.charge(Operation.SHUFFLE, -(-value.dtype.itemsize // 4))
        operand, numbers = converted(known(operand), I64), np.arange(threads.count)
        if name != "shfl" and (thread := threads.culprit((operand < 0) | (operand >= WARP))) is not None:
            raise Fault("bad-value", f"{threads.who(thread)} gives `{name}` a distance outside 0..31", "keep it within")
        lanes = numbers % WARP
        sources = numbers - lanes + source(lanes, lanes - lanes % width, operand, width) % WARP
        if (thread := threads.culprit(~_rows(threads, np.asarray(threads.mask)).ravel()[sources])) is not None:
            threads.report(
                "warning",
                "unwritten",
                f"in `{name}`, {threads.who(thread)} reads lane {sources[thread] % WARP}, which is not active, "
                "so the value is undefined",
                "let the whole warp make the call",
            )
        return Unknown(value.dtype) if type(value) is Unknown else _rows(threads, value).ravel()[sources]

    return Intrinsic(run)


shfl = _shuffle("shfl", lambda own, first, lane, width: first + lane % width)
shfl_up = _shuffle("shfl_up", lambda own, first, by, width: np.where(own - by < first, own, own - by))
shfl_down = _shuffle("shfl_down", lambda own, first, by, width: np.where(own + by >= first + width, own, own + by))
shfl_xor = _shuffle("shfl_xor", lambda own, first, bits, width: np.where(own ^ bits >= first + width, own, own ^ bits))


def _reduction(name: str, combine: Callable[[Any, Any], Any]) -> Intrinsic:
    def run(threads: Threads, value: Value) -> Value:
        value = typed(value)
        value = converted(value, promoted(value.dtype))
        if value.dtype.name not in ("int32", "uint32", "float16", "float32"):
            raise Fault("dtype", f"`{name}` does not take {value.dtype}", "use int32, uint32, float16 or float32")
        threads.charge(Operation.SHUFFLE, _STAGES)
        if type(value) is Unknown:
            return Unknown(value.dtype)
        rows, present = _rows(threads, value), _rows(threads, np.asarray(threads.mask))
        for _ in range(_STAGES):
            left, right, has_left, has_right = rows[:, ::2], rows[:, 1::2], present[:, ::2], present[:, 1::2]
            rows = np.where(has_left & has_right, combine(left, right), np.where(has_left, left, right))
            present = has_left | has_right
        return _to_lanes(threads, rows.ravel())

    return Intrinsic(run)


reduce_add = _reduction("reduce_add", np.add)
reduce_max = _reduction("reduce_max", np.fmax)
reduce_min = _reduction("reduce_min", np.fmin)
