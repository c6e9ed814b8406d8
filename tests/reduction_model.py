"""The reductions, one element at a time, on an array of UB's bytes. Addresses count bytes."""

import numpy as np


def active_lanes(width, mask, repeats, counter=False):
    """For each repeat, the lanes that take part."""
    if counter:
        return [list(range(min(width, mask - start))) for start in range(0, mask, width)]
    bits = mask[0] | mask[1] << 64 if isinstance(mask, list) else (1 << mask) - 1
    return [[lane for lane in range(width) if bits >> lane & 1]] * repeats


def load(ub, dtype, src, repeat, lanes, block_stride, repeat_stride):
    """A repeat's elements by lane."""
    elements, per_block = ub.view(dtype), 32 // np.dtype(dtype).itemsize
    first = src // 32 + repeat * repeat_stride
    return {lane: elements[(first + lane // per_block * block_stride) * per_block + lane % per_block] for lane in lanes}


def store(ub, address, *values):
    for value in values:
        ub[address : address + value.nbytes] = list(value.tobytes())
        address += value.nbytes


def tree(values, dtype, start, length):
    if length == 1:
        return values.get(start, dtype(0))
    with np.errstate(all="ignore"):
        return tree(values, dtype, start, length // 2) + tree(values, dtype, start + length // 2, length // 2)


def best(values, kind):
    """The key of the first NaN, or else of the first extreme."""
    winner = None
    for key, value in values.items():
        if np.isnan(value):
            return key
        if winner is None or (value > values[winner] if kind == "max" else value < values[winner]):
            winner = key
    return winner


def reduce_groups(ub, kind, group, dtype, dst, src, rows, strides, order="ONLY_VALUE"):
    """`rows` is what `active_lanes` gives, and `strides` are in the order of the calls."""
    after, size = ub.copy(), np.dtype(dtype).itemsize
    index_type = np.uint32 if order == "ONLY_INDEX" or size == 4 else np.uint16
    groups = 256 // size // group
    for repeat, lanes in enumerate(rows):
        row = load(ub, dtype, src, repeat, lanes, *strides[1:])
        for number in range(groups):
            values = {lane: value for lane, value in row.items() if lane // group == number}
            if not values:
                continue
            if kind == "sum":
                result = [tree(values, dtype, number * group, group)]
            else:
                lane = best(values, kind)
                parts = {"VALUE": values[lane], "INDEX": index_type(lane)}
                result = [parts[word] for word in order.split("_") if word != "ONLY"]
            store(after, dst + (repeat * strides[0] * groups + number) * sum(part.nbytes for part in result), *result)
    return after


def total(ub, dtype, src, rows, repeat_stride, in_turn):
    width = 256 // np.dtype(dtype).itemsize
    sums = [tree(load(ub, dtype, src, i, lanes, 1, repeat_stride), dtype, 0, width) for i, lanes in enumerate(rows)]
    if not in_turn:
        return tree(dict(enumerate(sums)), dtype, 0, 1 << (len(sums) - 1).bit_length())
    with np.errstate(all="ignore"):
        return sum(sums[1:], sums[0])


def extreme(ub, kind, dtype, src, rows, repeat_stride):
    """The value, and its offset in elements."""
    per_block = 32 // np.dtype(dtype).itemsize
    values = {
        (repeat, lane): value
        for repeat, lanes in enumerate(rows)
        for lane, value in load(ub, dtype, src, repeat, lanes, 1, repeat_stride).items()
    }
    repeat, lane = best(values, kind)
    return values[repeat, lane], repeat * repeat_stride * per_block + lane


def awkward(rng, dtype, count):
    """Floats whose sums depend on the order, or that tie, or among which are infinities and NaN."""
    style = rng.integers(5)
    if style < 2:
        return (rng.normal(size=count) * 4.0 ** rng.integers(-3, 3, count)).astype(dtype)
    values = rng.choice([-2.0, -0.0, 0.0, 1.0, 3.0], count)
    if style == 3:
        values[rng.integers(count, size=count // 200 + 1)] = rng.choice([np.nan, np.inf, -np.inf], count // 200 + 1)
    if style == 4 and rng.integers(2):
        values[:] = rng.choice([np.inf, -np.inf])
    return values.astype(dtype)


def any_mask(rng, width):
    style = rng.integers(4)
    if style < 2:
        return int(rng.integers(1, width + 1)) if style else width
    bits = rng.random(128) < (0.05 if style == 2 else 0.6)
    bits[rng.integers(width)] = True
    return np.packbits(bits, bitorder="little").view(np.uint64).tolist()
