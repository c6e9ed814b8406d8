"""What the register-vector instructions compute, lane by lane and across lanes."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from npuemu.isa.dtypes import (
    DataType,
    bfloat16,
    float16,
    float32,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)
from npuemu.isa.formulas import FORMULAS
from npuemu.isa.hardware import REPEAT
from npuemu.isa.memory import Array
from npuemu.isa.reduction import tree_sum
from npuemu.isa.register_tape import Shuffle, lane_bytes
from npuemu.isa.rounding import RoundMode, convert

FLOATS = frozenset({float16, float32})
SIGNED = frozenset({int8, int16, int32, int64})
INTEGERS = SIGNED | {uint8, uint16, uint32, uint64}
NUMBERS = INTEGERS | FLOATS | {bfloat16}
WIDE = NUMBERS - {int8, uint8, bfloat16}

CASTS = {
    (source, target)
    for source, targets in {
        float32: (float16, bfloat16, int16, int32, int64),
        float16: (float32, bfloat16, int8, uint8, int16, int32),
        bfloat16: (float32, float16, int32),
        int8: (float16, int16, int32),
        uint8: (float16, uint16, uint32),
        int16: (float16, float32, uint8, int32, uint32),
        uint16: (uint8, uint32),
        int32: (float32, uint8, int16, uint16, int64),
        uint32: (uint8, int16, uint16),
        int64: (float32, int32),
    }.items()
    for target in targets
}
_LARGEST = {float16: 65504.0, bfloat16: 255 * 2.0**120, float32: (2**24 - 1) * 2.0**104}


class Formula(NamedTuple):
    types: frozenset[DataType]
    compute: Callable[..., Array]
    """Takes the sources, then the scalar if there is one, then the destination if `reads_dst`."""
    unit: str = "arithmetic"
    """Or "integer", which is slower on 32-bit integers; or "special"."""
    reads_dst: bool = False


def _flushed(values: Array) -> Array:
    return np.where(np.abs(values) < np.finfo(values.dtype).tiny, values * 0, values)


def _special(function: Callable[..., Array], *sources: Array) -> Array:
    """Rounded once from float64, with subnormal operands and results taken as zero."""
    return _flushed(function(*(_flushed(source).astype(np.float64) for source in sources)).astype(sources[0].dtype))


def _divide(a: Array, b: Array) -> Array:
    """An integer quotient is cut towards zero, and one by zero has every bit set."""
    if a.dtype.kind == "f":
        return _special(np.divide, a, b)
    return np.where(b == 0, ~b, (a - np.fmod(a, b)) // b)


def _fused(a: Array, b: Array, addend: Array) -> Array:
    result: Array = a.astype(np.float64) * b + addend if a.dtype.kind == "f" else a * b + addend
    return result


def _transcendental(function: np.ufunc) -> Formula:
    return Formula(FLOATS, partial(_special, function), "special")


LANEWISE = {
    "add": Formula(NUMBERS, np.add, "integer"),
    "sub": Formula(NUMBERS, np.subtract, "integer"),
    "mul": Formula(WIDE | {bfloat16}, np.multiply, "integer"),
    "div": Formula(WIDE, _divide, "special"),
    "max": Formula(NUMBERS, FORMULAS["max"].compute),
    "min": Formula(NUMBERS, FORMULAS["min"].compute),
    "adds": Formula(NUMBERS, np.add, "integer"),
    "muls": Formula(WIDE, np.multiply, "integer"),
    "maxs": Formula(NUMBERS, FORMULAS["max"].compute),
    "mins": Formula(NUMBERS, FORMULAS["min"].compute),
    "exp": _transcendental(np.exp),
    "ln": _transcendental(np.log),
    "log": _transcendental(np.log),
    "log2": _transcendental(np.log2),
    "log10": _transcendental(np.log10),
    "sqrt": _transcendental(np.sqrt),
    "leaky_relu": Formula(FLOATS, FORMULAS["leaky_relu"].compute),
    "abs": Formula(FLOATS | SIGNED, np.abs),
    "neg": Formula(FLOATS | SIGNED, np.negative),
    "relu": Formula(FLOATS | {int32, int64}, FORMULAS["relu"].compute),
    "and_": Formula(INTEGERS, np.bitwise_and),
    "or_": Formula(INTEGERS, np.bitwise_or),
    "xor": Formula(INTEGERS, np.bitwise_xor),
    "not_": Formula(INTEGERS, np.invert),
    "shift_left": Formula(INTEGERS, np.left_shift),
    "shift_right": Formula(INTEGERS, np.right_shift),
    "shift_lefts": Formula(INTEGERS, np.left_shift),
    "shift_rights": Formula(INTEGERS, np.right_shift),
    "mul_add_dst": Formula(WIDE | {bfloat16}, _fused, "integer", reads_dst=True),
    "mul_dst_add": Formula(FLOATS | {bfloat16}, lambda a, b, dst: _fused(dst, a, b), reads_dst=True),
    "axpy": Formula(FLOATS | {int64, uint64}, _fused, reads_dst=True),
}


def lanes_of(data: Array, dtype: DataType) -> Array:
    """A register's bytes as numbers to compute with. bfloat16 becomes float32, which changes no rounded result."""
    lanes = data.view(dtype.numpy)
    return lanes.astype(np.float32) if dtype is bfloat16 else lanes


def bytes_of(lanes: Array, dtype: DataType) -> Array:
    return lanes.astype(dtype.numpy, copy=False).view(np.uint8)


def exp_of_difference(a: Array, b: Array) -> Array:
    return _special(np.exp, a.astype(np.float32) - b.astype(np.float32))


def can_overflow(source: DataType, target: DataType) -> bool:
    if target.is_float():
        return _LARGEST.get(source, source.high) > _LARGEST[target]
    return source.is_float() or source.low < target.low or source.high > target.high


def cast(lanes: Array, target: DataType, mode: RoundMode, saturates: bool) -> Array:
    """Unless it `saturates`, an integer keeps its low bits, though an infinity is still clamped and NaN is 0."""
    if target.is_float():
        if saturates:
            lanes = np.where(np.isnan(lanes), 0, lanes.clip(-_LARGEST[target], _LARGEST[target])).astype(lanes.dtype)
        return convert(lanes, target, mode)
    if saturates:
        return convert(lanes, target, mode)
    if lanes.dtype.kind != "f":
        return lanes.astype(target.numpy)
    low_bits = np.fmod(lanes.astype(np.float64), 2.0**64)
    low_bits -= np.where(np.abs(low_bits) > 2.0**62, np.floor(low_bits / 2.0**64 + 0.5) * 2.0**64, 0)
    wrapped = convert(low_bits, int64, mode).astype(target.numpy)
    return np.where(np.isinf(lanes), convert(lanes, target, mode), wrapped)


def reduce(kind: str, groups: Array, active: Array, dtype: DataType) -> tuple[Array, Array]:
    """The "sum", "max" or "min" of the active lanes of each row as `dtype`, and the first lane that holds it."""
    if kind == "sum":
        sums = tree_sum(np.where(active, groups, 0).astype(dtype.numpy), active)[:, 0]
        return sums, np.zeros(len(groups), int)
    low, high = (-np.inf, np.inf) if dtype.is_float() else (dtype.low, dtype.high)
    groups = np.where(active, groups, np.array(low if kind == "max" else high, groups.dtype))
    best = groups
    while best.shape[1] > 1:
        best = LANEWISE[kind].compute(best[:, 0::2], best[:, 1::2])
    holds = (groups == best) & (np.signbit(groups) == np.signbit(best)) | (groups != groups)  # a NaN wins
    return best[:, 0], holds.argmax(1)


@lru_cache(maxsize=256)
def shuffle(kind: str, size: int, part: int = 0) -> Shuffle:
    """A fixed rearrangement of lanes of `size` bytes.

    "pack" takes the even lanes into half number `part`, and "unpack" is its reverse. "first" repeats lane 0.
    "interleave" and "de_interleave" take two inputs, and give result number `part`.
    """
    count = REPEAT // size
    lanes, few = np.arange(count), np.arange(count // 2)
    table = np.full(count, -1)
    if kind == "pack":
        table[few + part * len(few)] = few * 2
    elif kind == "unpack":
        table[few * 2] = few + part * len(few)
    elif kind == "first":
        table[:] = 0
    elif kind == "interleave":
        table = lanes // 2 + part * count // 2 + lanes % 2 * count
    else:
        table = 2 * lanes + part
    return Shuffle(lane_bytes(table, size), 2 if kind.endswith("interleave") else 1)
