"""Where the misses of a comparison lie, and who stored them."""

import os

import numpy as np

from npuemu.isa.memory import Array
from npuemu.report.wording import counted
from npuemu.testing.rules import is_float
from npuemu.testing.stores import NOBODY, Authors, Writer, authors

MAX_RANGES = 6
MAX_LINES = 6
MAX_CORES = 4


def describe_misses(actual: Array, golden: Array, misses: Array, tile: int | None) -> list[str]:
    """Lines on `misses`, which are sorted flat indices into arrays of one shape."""
    who = authors(actual, misses)
    return [
        *_patterns(misses, golden.shape, tile),
        *_ranges(actual, golden, misses),
        *_stores(who),
        *_hints(actual.flat[misses], golden, misses, who),
    ]


def _patterns(misses: Array, shape: tuple[int, ...], tile: int | None) -> list[str]:
    """Whether all misses are in a tail. A few that fall late by chance are no pattern, unless one is the very last."""
    size, width = int(np.prod(shape)), shape[-1] if shape else 1
    lines = []
    if _is_tail(misses, size):
        lines.append(f"tail: all are in the last {counted(size - int(misses[0]), 'element')}")
    elif width < size and _is_tail(misses % width, width):
        rows = len(np.unique(misses // width))
        columns = counted(width - int((misses % width).min()), "column")
        lines.append(f"tail: all are in the last {columns}, in {rows:,} of {counted(size // width, 'row')}")
    if tile:
        for length, noun in ((size, "the array"), (width, "a row")):
            if length % tile and (misses % length).min() >= length - length % tile:
                return [*lines, f"tail: all are in the last tile of {noun}, which has {length % tile:,} of {tile:,}"]
        if len(np.unique(misses // tile)) > 1 and _is_tail(misses % tile, tile):
            lines.append(f"tail: all are in the last {counted(tile - int((misses % tile).min()), 'element')} of a tile")
    return lines


def _is_tail(places: Array, length: int) -> bool:
    return bool(places.max() == length - 1 and 2 * places.min() >= length)


def _ranges(actual: Array, golden: Array, misses: Array) -> list[str]:
    breaks = np.flatnonzero(np.diff(misses) > 1)
    firsts, lasts = misses[np.r_[0, breaks + 1]], misses[np.r_[breaks, len(misses) - 1]]

    def place(element: int) -> str:
        return str([int(index) for index in np.unravel_index(element, golden.shape)])

    def line(first: int, last: int) -> str:
        values = f"is {actual.flat[first]!s} and should be {golden.flat[first]!s}"
        if first == last:
            return f"  {place(first)} {values}"
        return f"  {place(first)} to {place(last)} ({last - first + 1:,}): the first {values}"

    lines = [f"in {counted(len(firsts), 'range')}"]
    lengths, steps = lasts - firsts + 1, np.diff(firsts)
    if len(firsts) > 2 and (lengths == lengths[0]).all() and (steps == steps[0]).all():
        lines[0] += f" of {lengths[0]:,}, one every {steps[0]:,} elements"
    if len(firsts) <= MAX_RANGES:
        return [*lines, *map(line, firsts, lasts)]
    shown = MAX_RANGES - 1
    more = f"  ... {len(firsts) - MAX_RANGES:,} more, then"
    return [*lines, *map(line, firsts[:shown], lasts[:shown]), more, line(firsts[-1], lasts[-1])]


def _stores(who: Authors | None) -> list[str]:
    if who is None:
        return [
            "stores: unknown. Pass the kernel's own array or a view of it, not a copy, "
            "and launch under npu_device, --npuemu or watch_stores()"
        ]
    if who.timing_only:
        return ["stores: none. The last launch on this array was timing-only, which computes no values"]
    by_line: dict[tuple[object, ...], list[tuple[Writer, int]]] = {}
    unwritten = 0
    for index, count in zip(*np.unique(who.indices, return_counts=True), strict=True):
        if index == NOBODY:
            unwritten = int(count)
        else:
            writer = who.writers[index]
            key = writer.site.file, writer.site.line, writer.atomic, writer.launch < who.latest
            by_line.setdefault(key, []).append((writer, int(count)))
    groups = sorted(by_line.values(), key=lambda group: -sum(count for _, count in group))
    lines = [line for group in groups[:MAX_LINES] for line in _stored_by(group, who.latest)]
    if len(groups) > MAX_LINES:
        lines.append(f"and others by {counted(len(groups) - MAX_LINES, 'more line')}")
    if unwritten:
        lines.append(f"{unwritten:,} stored by no core" + " in the stores still remembered" * (not who.is_complete))
    return lines


def _stored_by(group: list[tuple[Writer, int]], latest: int) -> list[str]:
    """A store from before the array's `latest` launch is marked, as the host may have filled the array since."""
    site, atomic = group[0][0].site, group[0][0].atomic
    cores: dict[tuple[int, str], int] = {}
    for writer, count in group:
        cores[writer.block, writer.core] = cores.get((writer.block, writer.core), 0) + count
    named = [f"{core} (block {block}): {count:,}" for (block, core), count in sorted(cores.items())]
    more = f", and {len(named) - MAX_CORES} more" if len(named) > MAX_CORES else ""
    how = f"last changed by an atomic {atomic} at" if atomic else "stored by"
    return [
        f"{sum(cores.values()):,} {how} {os.path.basename(site.file)}:{site.line}  {site.text()}".rstrip(),
        f"  {'in an earlier launch, ' * (group[0][0].launch < latest)}on {', '.join(named[:MAX_CORES])}{more}",
    ]


def _hints(wrong: Array, golden: Array, misses: Array, who: Authors | None) -> list[str]:
    if not is_float(wrong) or (who and who.timing_only):
        return []
    with np.errstate(all="ignore"):
        right, got = golden.flat[misses].astype(np.float64), wrong.astype(np.float64)
        if (right.astype(wrong.dtype) == wrong).all():
            return [f"hint: every miss is the golden rounded to {wrong.dtype.name}, so no kernel can do better"]
        if (np.ascontiguousarray(wrong).view(np.uint8) == 0xFF).all():
            return ["hint: every miss has all its bits set, as on-chip memory has until something writes it"]
        sizes = np.abs(golden.astype(np.float64))
        scale, most = sizes.max(where=np.isfinite(sizes), initial=0), np.abs(got - right).max()
        if (np.abs(right) < scale / 100).all() and most < scale / 1000:
            return [
                f"hint: the misses are at goldens near zero, and differ by at most {most:.2g} where goldens reach "
                f"{scale:.2g}; if sums cancel there, give rtol and atol"
            ]
    return []
