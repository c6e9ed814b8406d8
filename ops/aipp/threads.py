"""What one thread does: it loads single bytes from GM, and stores single elements to it."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from npuemu import asc
from npuemu.asc.ext import simt
from npuemu.asc.ext.simt import Pointer, Value

from .params import HEADER_BYTES, OFFSETS, RECORD_BYTES
from .settings import Key

_RECORD_WORDS = RECORD_BYTES // 8
_SWITCHES, _STARTS, _ROW_PADS, _COLUMN_PADS, _MEANS, _MINIMA, _SCALES = (
    (HEADER_BYTES + OFFSETS[name]) // 8
    for name in (
        *("cropSwitch", "cropStartPosW", "paddingSizeTop", "paddingSizeLeft"),
        *("dtcPixelMeanChn0", "dtcPixelMinChn0", "dtcPixelVarReciChn0"),
    )
)
"""The words of `params` that hold the first frame's fields."""
_CROPS, _PADS = (0xFF << 8 * OFFSETS[name] for name in ("cropSwitch", "paddingSwitch"))


class Variant(NamedTuple):
    """What is settled when the kernel is compiled."""

    key: Key
    side: int
    """Of the square of pixels that is an item."""
    is_planar: bool
    channels: int


class Walk(NamedTuple):
    """The items of this core, in a grid of `down` x `across` for each frame. The divisors are `uint_div`'s."""

    first: Value
    end: Value
    step: Value
    down: Value
    across: Value
    by_down: tuple[Value, Value]
    by_across: tuple[Value, Value]


class Input(NamedTuple):
    """`matrix` is after the swap. `order` holds the offsets of a pixel's three channels, or of its U and V."""

    height: Value
    width: Value
    frame_bytes: Value
    pixel_bytes: Value
    order: tuple[Value, ...]
    matrix: tuple[tuple[Value, ...], ...]
    in_bias: tuple[Value, ...]
    out_bias: tuple[Value, ...]


class Window(NamedTuple):
    """The outputs from `top` to before `bottom` and from `left` to before `right` come from the crop."""

    top: Value
    bottom: Value
    left: Value
    right: Value
    shift_h: Value
    shift_w: Value
    """From an output to its source pixel."""
    mean: Sequence[Value]
    minimum: Sequence[Value]
    scale: Sequence[Value]
    fill: Value


def make_items(
    images: Pointer,
    y: Pointer,
    params: Pointer | None,
    variant: Variant,
    walk: Walk,
    source: Input,
    size: tuple[Value, Value],
    static: Window | None,
) -> None:
    """A job has either `params` or a `static` window."""
    (height, width), side, channels = size, variant.side, variant.channels
    plane = height * width
    other_planes = (channels - 1) * plane
    if static is not None:
        window = narrowed(static, y.dtype)
    else:
        words = simt.reinterpret_cast(params, asc.int64)
    for item in range(walk.first + simt.thread_idx.x, walk.end, walk.step):
        frame, top, left = located(item, walk, side)
        if static is None:
            window = recorded(words, frame, size, channels, y.dtype)
        picture, chroma = images + frame * source.frame_bytes, (-1, 0, 0)
        for below, beside in ((0, 0), (0, 1), (1, 0), (1, 1))[: side * side]:
            h, w = top + below if below else top, left + beside if beside else left
            if (below and h >= height) or (beside and w >= width):
                continue
            values = [window.fill] * channels
            if window.top <= h < window.bottom and window.left <= w < window.right:
                pixel, chroma = loaded(picture, h + window.shift_h, w + window.shift_w, source, variant, chroma)
                values = normalised(converted(pixel, source, variant.key)[:channels], window, y.dtype)
            index = item if side == 1 else frame * plane + h * width + w
            target = index + frame * other_planes if variant.is_planar else index * channels
            for channel, value in enumerate(values):
                if channel:
                    target += plane if variant.is_planar else 1
                y[target] = value


@simt.function
def located(item: Value, walk: Walk, side: int) -> tuple[Value, ...]:
    """An item's frame, and its first row and column."""
    line = simt.uint_div(item, *walk.by_across)
    frame = simt.uint_div(line, *walk.by_down)
    top, left = line - frame * walk.down, item - line * walk.across
    if side > 1:
        top, left = top * side, left * side
    return simt.cast(frame, asc.int32), simt.cast(top, asc.int32), simt.cast(left, asc.int32)


@simt.function
def loaded(picture: Pointer, row: Value, column: Value, source: Input, variant: Variant, chroma: Any) -> Any:
    """A pixel's channels, and `chroma` brought up to date: the place of the last U and V loaded, and their values."""
    at = row * source.width + column
    if variant.key is Key.YUV_GRAY:
        return [picture[at]], chroma
    if variant.key not in (Key.YUV, Key.YUV_CONVERTED):
        at *= source.pixel_bytes
        return [picture[at + offset] for offset in source.order], chroma
    held, u, v = chroma
    pair = (source.height + (row >> 1)) * source.width + (column & -2)
    if variant.side == 1 or pair != held:  # an item straddles pairs only if the padding is odd
        u, v = [picture[pair + offset] for offset in source.order[1:]]
    return [picture[at], u, v], (pair, u, v)


@simt.function
def converted(pixel: list[Value], source: Input, key: Key) -> list[Value]:
    """Each key leaves out the terms that it knows to be zero."""
    if key in (Key.RGB, Key.YUV):
        return pixel
    if key is Key.YUV_CONVERTED:
        pixel = [value - bias for value, bias in zip(pixel, source.in_bias, strict=True)]
    levels = [0] * 3
    for channel in range(1 if key in (Key.RGB_GRAY, Key.YUV_GRAY) else 3):
        level = sum([source.matrix[channel][j] * value for j, value in enumerate(pixel)], 128) >> 8
        if key is Key.RGB_CONVERTED:
            level += source.out_bias[channel]
        levels[channel] = min(max(level, 0), 255)
    return levels


@simt.function
def normalised(levels: list[Value], window: Window, dtype: asc.DataType) -> list[Value]:
    """In float16, rounded after each operation."""
    if dtype is not asc.float16:
        return levels
    return [
        (simt.cast(level - window.mean[c], asc.float16) - window.minimum[c]) * window.scale[c]
        for c, level in enumerate(levels)
    ]


@simt.function
def narrowed(window: Window, dtype: asc.DataType) -> Window:
    """The tiling's reals are float32. A uint8 output's fill stays as wide as its levels."""
    if dtype is not asc.float16:
        return Window(*window[:-1], simt.cast(window.fill, asc.int32))
    minimum, scale = [
        tuple([simt.cast(real, asc.float16) for real in reals]) for reals in (window.minimum, window.scale)
    ]
    return Window(*window[:-3], minimum, scale, simt.cast(window.fill, asc.float16))


@simt.function
def recorded(words: Pointer, frame: Value, size: tuple[Value, Value], channels: int, dtype: asc.DataType) -> Window:
    """A frame's record, 8 bytes at a time. The host has checked that its crop and its padding make up the output."""
    record = words + frame * _RECORD_WORDS
    switches = record[_SWITCHES]
    top, bottom, left, right, shift_h, shift_w = 0, size[0], 0, size[1], 0, 0
    if switches & _CROPS:
        shift_w, shift_h = parts(record[_STARTS], asc.int32, 2)
    if switches & _PADS:
        (top, below), (left, beside) = parts(record[_ROW_PADS], asc.int32, 2), parts(record[_COLUMN_PADS], asc.int32, 2)
        bottom, right, shift_h, shift_w = bottom - below, right - beside, shift_h - top, shift_w - left
    if dtype is not asc.float16:
        return Window(top, bottom, left, right, shift_h, shift_w, (), (), (), 0)
    mean = parts(record[_MEANS], asc.int16, channels)
    minimum = [simt.reinterpret_cast(bits, dtype) for bits in parts(record[_MINIMA], asc.int16, channels)]
    scale = [simt.reinterpret_cast(bits, dtype) for bits in parts(record[_SCALES], asc.int16, channels)]
    return Window(top, bottom, left, right, shift_h, shift_w, mean, minimum, scale, simt.cast(0, dtype))


@simt.function
def parts(word: Value, dtype: asc.DataType, count: int) -> list[Value]:
    """The first `count` fields of a 64-bit word."""
    return [simt.cast(word >> i * dtype.bitwidth if i else word, dtype) for i in range(count)]


@functools.cache
def bounded(threads: int) -> Any:
    """`make_items` with a launch bound, which decides how many registers a thread has."""
    return simt.function(launch_bound=threads)(make_items)
