"""The scaling that Fixpipe applies on the way out of L0C.

Each column has a 64-bit word: bits 13-31 are the top of a float32 scale, 32-35 a shift less one, 36 turns
the shift on, 37-45 are a signed offset, and 46 makes an 8-bit result signed.
"""

import numpy as np

from npuemu.isa.dtypes import DataType, float16
from npuemu.isa.memory import Array

SIGNED_BIT = 46
_HALF_MAX = 65504.0


def quantised(values: Array, words: Array, target: DataType) -> Array:
    """int32 or float32 `values` as float16, or as the bytes of an 8-bit type. `words` go along the last axis."""
    words = words.view(np.int64)
    if values.dtype.kind == "i":
        shifted = np.clip(values >> (words >> 32 & 15) + 1, -(1 << 15), (1 << 15) - 1)
        values = np.where(words >> 36 & 1, shifted, values)
    scaled = values.astype(np.float32) * (words & 0xFFFFE000).astype(np.uint32).view(np.float32)
    if target is float16:
        return np.asarray(np.clip(scaled, -_HALF_MAX, _HALF_MAX), np.float16)
    offset = (words >> 37 & 511 ^ 256) - 256
    low = -128 * (words >> SIGNED_BIT & 1)
    nine_bits = np.clip(np.rint(np.nan_to_num(scaled)), -256, 255).astype(np.int64)
    return np.asarray(np.clip(nine_bits + offset, low, low + 255).astype(np.uint8))
