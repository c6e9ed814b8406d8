"""The sizes of a resize, and the two source pixels along each axis that an output pixel blends."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import npuemu

from ..arguments import MAX_ELEMENTS, Array, whole_number

DTYPES = ("uint8", "float32")
MAX_SIDE = 2**23
"""The most rows in an image, and elements in a row. Beyond it, float32 cannot hold a pixel's centre."""
WEIGHT_BITS = 11
"""The fraction bits of a weight on the fast path for uint8."""


class Sizes(NamedTuple):
    batch: int
    in_h: int
    in_w: int
    channels: int
    out_h: int
    out_w: int
    output_shape: tuple[int, ...]
    """It has as many axes as the input."""

    @property
    def fast(self) -> bool:
        """Whether the fast path applies. It rounds differently from the general one."""
        return self.channels <= 3 and min(self.in_h, self.in_w, self.out_h, self.out_w) >= 2


class Taps(NamedTuple):
    """For each output position along one axis, two source positions and the float32 weight of the second."""

    first: Array
    second: Array
    fraction: Array

    def weights(self, fixed_point: bool) -> Array:
        """The weights of the first taps and of the second, as two rows of float32 or of fixed-point int32."""
        if not fixed_point:
            return np.stack([np.float32(1) - self.fraction, self.fraction])
        second = (self.fraction * np.float32(2**WEIGHT_BITS)).astype(np.int32)
        return np.stack([2**WEIGHT_BITS - second, second])


def taps(size_in: int, size_out: int, fast: bool) -> Taps:
    """The two paths reach a position by different float32 steps, and its last bit can change a pixel."""
    half = np.float32(0.5)
    factor = np.float32(size_out) / np.float32(size_in)
    centres = np.arange(size_out, dtype=np.float32) + half
    position = (centres * (np.float32(1) / factor) if fast else centres / factor) - half
    below = np.floor(position)
    fraction = position - below
    fraction[below + 1 >= size_in] = 1
    fraction[(below < 0) | (size_in == 1)] = 0
    first = np.clip(below.astype(np.int32), 0, max(size_in - 2, 0))
    return Taps(first, first + int(size_in > 1), fraction)


def checked_sizes(name: str, shape: Sequence[int], output_size: Sequence[int]) -> Sizes:
    """The sizes for an input of `shape`, which messages call `name`."""
    sides = _sides(name, shape, (2, 3, 4), "(height, width), (height, width, channels) or that with a batch axis first")
    out_h, out_w = _sides("output_size", output_size, (2,), "(height, width)")
    batch, in_h, in_w, channels = {2: (1, *sides, 1), 3: (1, *sides), 4: sides}[len(sides)]
    for role, height, width in (("input", in_h, in_w), ("output", out_h, out_w)):
        if max(height, width * channels) > MAX_SIDE:
            raise npuemu.UsageError(
                f"the {role} has {height} rows of {width * channels} elements, and neither may exceed {MAX_SIDE}"
            )
        if (elements := math.prod((batch, height, width, channels))) > MAX_ELEMENTS:
            raise npuemu.UsageError(
                f"the {role} has {elements} elements, and a kernel's int32 offsets reach {MAX_ELEMENTS}"
            )
    output_shape = (out_h, out_w) if len(sides) == 2 else (*sides[:-3], out_h, out_w, channels)
    return Sizes(batch, in_h, in_w, channels, out_h, out_w, output_shape)


def _sides(name: str, value: Any, lengths: tuple[int, ...], form: str) -> tuple[int, ...]:
    if isinstance(value, np.ndarray) and value.ndim == 1:
        value = value.tolist()
    if not isinstance(value, tuple | list) or len(value) not in lengths:
        raise npuemu.UsageError(f"`{name}` must be {form}, not {value!r}")
    return tuple(whole_number(f"{name}[{axis}]", side) for axis, side in enumerate(value))
