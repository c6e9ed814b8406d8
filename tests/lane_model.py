"""A slow model of the vector unit: one element at a time, in Python numbers, with nothing taken from npuemu."""

import math
import struct
from fractions import Fraction
from typing import NamedTuple

FLOATS = {"float16": (11, -14, 15), "bfloat16": (8, -126, 127), "float32": (24, -126, 127)}
"""Significant bits, and the least and greatest exponent of a normal number."""
HALF = Fraction(1, 2)


def bits_of(dtype):
    return int(dtype.lstrip("abcdefghijklmnopqrstuvwxyz"))


def limits(dtype):
    low = 0 if dtype.startswith("u") else -(2 ** (bits_of(dtype) - 1))
    return low, low + 2 ** bits_of(dtype) - 1


def largest(dtype):
    precision, _, top = FLOATS[dtype]
    return (2 - 2.0 ** (1 - precision)) * 2.0**top


def to_whole(value, mode):
    exact = Fraction(value)
    below = math.floor(exact)
    if exact == below:
        return below
    rest = exact - below
    up = {
        "FLOOR": False,
        "CEIL": True,
        "TRUNC": exact < 0,
        "ODD": below % 2 == 0,
        "ROUND": exact > 0 if rest == HALF else rest > HALF,
    }.get(mode, below % 2 == 1 if rest == HALF else rest > HALF)
    return below + up


def to_float(value, dtype, mode="RINT"):
    if value == 0 or not math.isfinite(value):
        return float(value)
    precision, bottom, _ = FLOATS[dtype]
    exponent = abs(value).bit_length() - 1 if isinstance(value, int) else math.frexp(value)[1] - 1
    step = max(exponent, bottom) - precision + 1
    size = abs(math.ldexp(to_whole(Fraction(value) / Fraction(2) ** step, mode), min(step, 500)))
    if size > largest(dtype):
        inwards = mode in ("TRUNC", "ODD", "FLOOR" if value > 0 else "CEIL")
        size = largest(dtype) if inwards else math.inf
    return math.copysign(size, value)


def converted(value, dtype, mode="RINT"):
    """Integers saturate, and take NaN as 0."""
    if dtype in FLOATS:
        return to_float(value, dtype, mode)
    low, high = limits(dtype)
    return 0 if math.isnan(value) else to_whole(min(max(value, low), high), mode)


def stored(value, dtype):
    """The result of arithmetic: floats round to nearest, and integers wrap."""
    if dtype in FLOATS:
        return to_float(value, dtype)
    return (value - limits(dtype)[0]) % 2 ** bits_of(dtype) + limits(dtype)[0]


class Operand(NamedTuple):
    dtype: str
    address: int
    block_stride: int = 1
    repeat_stride: int = 8

    def bit(self, repeat, lane):
        """Where a lane starts, in bits from the start of UB."""
        block, within = divmod(lane * bits_of(self.dtype), 256)
        return self.address * 8 + (repeat * self.repeat_stride + block * self.block_stride) * 256 + within

    def raw(self):
        return self._replace(dtype=f"uint{bits_of(self.dtype)}")


class Memory:
    """UB. `nans` has the places where a NaN was computed, whose sign and payload nobody promises."""

    def __init__(self, data):
        self.data = bytearray(data)
        self.nans = {}

    def get(self, operand, repeat, lane):
        dtype, bits = operand.dtype, bits_of(operand.dtype)
        byte, shift = divmod(operand.bit(repeat, lane), 8)
        raw = bytes(self.data[byte : byte + (bits + 7) // 8])
        if dtype in FLOATS:
            return struct.unpack("<e", raw)[0] if dtype == "float16" else struct.unpack("<f", raw.rjust(4, b"\0"))[0]
        return stored(int.from_bytes(raw, "little") >> shift, dtype)

    def put(self, operand, repeat, lane, value):
        dtype, bits = operand.dtype, bits_of(operand.dtype)
        byte, shift = divmod(operand.bit(repeat, lane), 8)
        self.nans.pop(byte, None)
        if bits < 8:
            self.data[byte] = self.data[byte] & ~(2**bits - 1 << shift) | value % 2**bits << shift
        elif dtype in FLOATS:
            self.data[byte : byte + bits // 8] = struct.pack("<e" if dtype == "float16" else "<f", value)[-bits // 8 :]
            if math.isnan(value):
                self.nans[byte] = dtype
        else:
            self.data[byte : byte + bits // 8] = (value % 2**bits).to_bytes(bits // 8, "little")

    def apply(self, repeats, formula, dst, *sources):
        """`repeats` lists the active lanes of each repeat. A repeat reads all its lanes before it writes any."""
        for repeat, lanes in enumerate(repeats):
            results = [formula(*(self.get(source, repeat, lane) for source in sources)) for lane in lanes]
            for lane, result in zip(lanes, results, strict=True):
                self.put(dst, repeat, lane, result)


def counted(count, width):
    return [list(range(min(width, count - done))) for done in range(0, count, width)]


def masked(mask, repeats, width):
    if isinstance(mask, int):
        return [[lane for lane in range(width) if lane < mask]] * repeats
    return [[lane for lane in range(width) if mask[lane // 64] >> lane % 64 & 1]] * repeats
