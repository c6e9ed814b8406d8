"""Conversions that scale integers, and the 64-bit word that holds their parameters.

For a half result, bits 0 to 15 are a half scale. For an 8-bit result, bits 0 to 31 are a float scale of which
10 mantissa bits count, bits 37 to 45 a signed offset, and bit 46 says that the result is signed.
"""

from collections.abc import Sequence

import numpy as np

from npuemu.isa.hardware import BLOCK
from npuemu.isa.lanes import Lanes, Scattered, Strides
from npuemu.isa.memory import Array, Tensor
from npuemu.isa.span import Span
from npuemu.isa.vector import Elementwise

TABLE_WORDS = 16
"""A table has a word for each element of a source block."""
OFFSETS = range(-256, 256)
SIGNED = 1 << 46

_OFFSET_AT = 37
_SCALE_BITS = 0xFFFFE000


def half_word(scale: float) -> int:
    return int(np.array(scale, np.float16).view(np.uint16))


def byte_word(scale: float, offset: int, signed: bool) -> int:
    return int(np.array(scale, np.float32).view(np.uint32)) | offset % len(OFFSETS) << _OFFSET_AT | SIGNED * signed


def to_half(word: int, values: Array) -> Array:
    """The product is exact in float64, so it is rounded once."""
    scale = np.array(word & 0xFFFF, np.uint16).view(np.float16)
    return (values * scale.astype(np.float64)).astype(np.float16)


def _to_bytes(words: Array, values: Array) -> Array:
    scale = (words & _SCALE_BITS).astype(np.uint32).view(np.float32).astype(np.float64)
    offset = ((words >> _OFFSET_AT & 0x1FF).astype(np.int64) ^ 0x100) - 0x100
    low = np.where(words & SIGNED, -128, 0)
    result: Array = np.clip(np.nan_to_num(np.rint(values * scale + offset)), low, low + 255).astype(np.int16)
    return result.astype(np.uint8)


class DequantiseToBytes(Elementwise):
    """Each source block of 16 int16 fills one half of a destination block. `words` is one word, or a table."""

    def __init__(
        self,
        lanes: Lanes,
        dst: Tensor,
        src: Tensor,
        strides: Sequence[Strides] | None,
        words: int | Tensor,
        second_half: bool,
    ) -> None:
        half = Tensor(dst.memory, dst.address + second_half * BLOCK // 2, dst.dtype, dst.limit)
        super().__init__("cast_deq", _to_bytes, lanes, [half, src], strides or [(1, 8), (1, 8)])
        self.words = words if isinstance(words, int) else Span(words, TABLE_WORDS * 8)
        if isinstance(self.words, Span):
            self.reads += (self.words,)

    def _place(self, lanes: Lanes, operand: int) -> Span | Scattered:
        assert self.strides is not None
        return lanes.strided(self.operands[operand], self.strides[operand], BLOCK if operand else BLOCK // 2)

    def _apply(self, lanes: Lanes, places: list[Span | Scattered]) -> None:
        if isinstance(self.words, Span):
            words = self.words.read(np.dtype(np.uint64))[lanes.positions() % TABLE_WORDS]
        else:
            words = np.array([self.words], np.uint64)
        places[0].write(self.formula(words, places[1].read(np.dtype(np.int16))), np.dtype(np.uint8))
