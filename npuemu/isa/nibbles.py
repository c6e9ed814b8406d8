"""4-bit elements, which lie two to a byte with the earlier one in the low half."""

import numpy as np

from npuemu.isa.memory import Array


def unpacked(data: Array) -> Array:
    """Bytes as twice as many bit patterns, one to a byte."""
    return np.stack([data & 15, data >> 4], axis=-1).reshape(-1)


def signed(data: Array) -> Array:
    """Bytes as twice as many numbers from -8 to 7."""
    return (unpacked(data) << 4).view(np.int8) >> 4


def packed(patterns: Array) -> Array:
    pairs = patterns.reshape(-1, 2)
    return pairs[:, 0] & 15 | pairs[:, 1] << 4
