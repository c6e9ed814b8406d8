"""What is to be convolved: the checks on the arguments, and the sizes that follow from them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import npuemu

from ..arguments import MAX_ELEMENTS, Array, element_type, input_array, whole_number

DTYPES = ("float32", "float16")
ACTIVATIONS = ("relu", "relu6")
TAPS = 5
"""The side of a filter."""
SIDE = 16
"""Rows of a fractal. Channels and filters are padded to a multiple of it."""
BLOCK = 32
MAX_CHANNELS = 2048


@dataclass(frozen=True)
class Problem:
    images: int
    channels: int
    height: int
    width: int
    filters: int
    pad_y: int
    pad_x: int
    dtype: str

    @property
    def out_height(self) -> int:
        return self.height + 2 * self.pad_y - (TAPS - 1)

    @property
    def out_width(self) -> int:
        return self.width + 2 * self.pad_x - (TAPS - 1)

    @property
    def padded_channels(self) -> int:
        return round_up(self.channels, SIDE)

    @property
    def padded_filters(self) -> int:
        return round_up(self.filters, SIDE)

    @property
    def element_bytes(self) -> int:
        return np.dtype(self.dtype).itemsize


def problem(shape: Any, filters: int, padding: Any, dtype: DTypeLike) -> Problem:
    """For an input of `shape` [N, C, H, W]."""
    if not isinstance(shape, tuple | list) or len(shape) != 4:
        raise npuemu.UsageError(f"`x` must have the four dimensions [N, C, H, W], and has shape {shape!r}")
    images, channels, height, width = (whole_number(name, side) for name, side in zip("NCHW", shape, strict=True))
    why = "the cube's loads are laid out for no more"
    whole_number("C", channels, MAX_CHANNELS, why=why)
    filters = whole_number("K", filters, MAX_CHANNELS, why=why)
    pad_y, pad_x = _pair("padding", padding, least=0)
    sizes = Problem(images, channels, height, width, filters, pad_y, pad_x, element_type("dtype", dtype, DTYPES).name)
    if min(sizes.out_height, sizes.out_width) < 1:
        raise npuemu.UsageError(
            f"an image of {height} x {width} with padding ({pad_y}, {pad_x}) is smaller than the 5 x 5 filter, "
            "so there is no output; use more `padding`"
        )
    require_addressable("the input", images * height * width * sizes.padded_channels)
    require_addressable("the output", images * sizes.out_height * sizes.out_width * sizes.padded_filters)
    return sizes


def operands(
    x: Any, w: Any, bias: Any, padding: Any, stride: Any, dilation: Any, groups: Any
) -> tuple[Problem, Array, Array, Array | None]:
    """The problem, and `x`, `w` and `bias` as NumPy arrays."""
    for name, value in (("stride", stride), ("dilation", dilation)):
        if _pair(name, value, least=1) != (1, 1):
            raise npuemu.UsageError(f"`{name}` is {value!r}, and F(2x2, 5x5) has a {name} of 1 only")
    if whole_number("groups", groups) != 1:
        raise npuemu.UsageError(f"`groups` is {groups}, and only 1 is offered; convolve each group on its own")
    image, weights = input_array("x", x, DTYPES), input_array("w", w, DTYPES)
    if weights.ndim != 4 or weights.shape[2:] != (TAPS, TAPS):
        raise npuemu.UsageError(f"`w` must be 5 x 5 filters, of shape [K, C, 5, 5], and has shape {weights.shape}")
    if image.dtype != weights.dtype:
        raise npuemu.UsageError(f"`x` is {image.dtype} and `w` is {weights.dtype}; convert one to the other's type")
    sizes = problem(image.shape, len(weights), padding, image.dtype)
    if weights.shape[1] != sizes.channels:
        raise npuemu.UsageError(
            f"`x` has {sizes.channels} channels and `w` has {weights.shape[1]}; "
            "their shapes are [N, C, H, W] and [K, C, 5, 5]"
        )
    row = None if bias is None else input_array("bias", bias, DTYPES)
    if row is not None and row.shape != (sizes.filters,):
        raise npuemu.UsageError(
            f"`bias` must have one element for each of the {sizes.filters} filters, and has shape {row.shape}"
        )
    return sizes, image, weights, row


def activation_name(activation: object) -> str | None:
    return None if activation is None else choice("activation", activation, ACTIVATIONS)


def choice(name: str, value: object, options: Collection[str]) -> str:
    """One of `options`, in any letter case."""
    if not isinstance(value, str) or value.strip().lower() not in options:
        raise npuemu.UsageError(f"`{name}` must be {' or '.join(map(repr, options))}, not {value!r}")
    return value.strip().lower()


def fractal_multiple(name: str, value: Any, limit: int, why: str) -> int:
    side = whole_number(name, value, limit, why=why)
    if side % SIDE:
        raise npuemu.UsageError(f"`{name}` must be a multiple of {SIDE}, not {side}")
    return side


def require_addressable(what: str, elements: int) -> None:
    if elements > MAX_ELEMENTS:
        raise npuemu.UsageError(
            f"{what} has {elements} elements once its channels are padded, and can have at most {MAX_ELEMENTS}: "
            "a kernel's offsets are int32; convolve fewer or smaller images"
        )


def ceil_div(value: int, unit: int) -> int:
    return -(-value // unit)


def round_up(value: int, unit: int) -> int:
    return ceil_div(value, unit) * unit


def _pair(name: str, value: Any, least: int) -> tuple[int, int]:
    """Vertical and horizontal, from two numbers or one for both."""
    sides = tuple(value) if isinstance(value, tuple | list) else (value,)
    if len(sides) not in (1, 2):
        raise npuemu.UsageError(f"`{name}` must be one number, or two for the height and the width, not {value!r}")
    return whole_number(name, sides[0], least=least), whole_number(name, sides[-1], least=least)
