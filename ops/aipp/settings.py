"""What a configuration's fields mean for given tensors, checked. Static and dynamic jobs share these rules."""

from enum import IntEnum
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np

from .fields import Fields

Shape: TypeAlias = tuple[int, ...]
Numbers: TypeAlias = tuple[int, ...]

MAX_SIDE, MAX_PADDING, MAX_PADDED_WIDTH, MAX_HALF = 4096, 32, 1080, 65504
_COEFFICIENTS = -32677, 32676
"""Upstream's limits, which are not quite those of int16."""
_USUAL_MATRIX = (298, 516, 0), (298, -100, -208), (298, 0, 409)
_USUAL_BIASES = 16, 128, 128
_IDENTITY = (256, 0, 0), (0, 256, 0), (0, 0, 256)
_AXES = {"h": ("top", "bottom"), "w": ("left", "right")}


class Format(IntEnum):
    YUV420SP_U8 = 1
    XRGB8888_U8 = 2
    RGB888_U8 = 5
    YUV400_U8 = 10


class Key(IntEnum):
    """Upstream's tiling keys."""

    RGB = 1
    YUV = 2
    RGB_CONVERTED = 3
    RGB_GRAY = 4
    YUV_CONVERTED = 5
    YUV_GRAY = 6
    DYNAMIC = 100


PIXEL_BYTES = {Format.XRGB8888_U8: 4, Format.RGB888_U8: 3, Format.YUV400_U8: 1}
_SWAPPED_COLUMNS = {Format.YUV420SP_U8: (0, 2, 1), Format.YUV400_U8: (0, 1, 2)}


class Source(NamedTuple):
    """What all the frames of a batch share. `matrix` is before the swap."""

    format: Format
    height: int
    width: int
    converts: bool
    swaps: bool
    skips_alpha: bool
    matrix: tuple[Numbers, ...]
    in_bias: Numbers
    out_bias: Numbers

    @property
    def swapped_matrix(self) -> tuple[Numbers, ...]:
        columns = _SWAPPED_COLUMNS.get(self.format, (2, 1, 0)) if self.swaps else (0, 1, 2)
        return tuple(tuple(row[column] for column in columns) for row in self.matrix)

    @property
    def key(self) -> Key:
        first, second, third = self.swapped_matrix
        is_gray = not any((*second, *third, *self.in_bias, *self.out_bias))
        if self.format in (Format.RGB888_U8, Format.XRGB8888_U8):
            return Key.RGB_GRAY if is_gray else Key.RGB_CONVERTED if self.converts else Key.RGB
        if self.format is Format.YUV400_U8 or (is_gray and not any(first[1:])):
            return Key.YUV_GRAY
        return Key.YUV_CONVERTED if self.converts else Key.YUV


class Extent(NamedTuple):
    """One axis of a frame: `size` pixels from `start`, with padding `before` and `after` them."""

    start: int
    size: int
    before: int
    after: int

    @property
    def padded(self) -> int:
        return self.before + self.size + self.after


class Frame(NamedTuple):
    """What may differ from frame to frame. The reals are float32."""

    crops: bool
    pads: bool
    rows: Extent
    columns: Extent
    mean: Numbers
    minimum: tuple[float, ...]
    scale: tuple[float, ...]
    fill: float


def source_of(fields: Fields, shape: Shape) -> Source:
    """`shape` is that of the images."""
    kind = Format[fields.choice("input_format", Format.__members__)]
    height, width = _side(fields, "h", 2, shape[1], kind), _side(fields, "w", 1, shape[2], kind)
    if kind in PIXEL_BYTES and shape[3] != PIXEL_BYTES[kind]:
        raise fields.error(
            "input_format", f"is {kind.name}, so the images must be [N, H, W, {PIXEL_BYTES[kind]}], not {list(shape)}"
        )
    if kind is Format.YUV420SP_U8 and prod(shape) < (needed := shape[0] * height * width * 3 // 2):
        raise fields.error(
            "input_format",
            f"is {kind.name}, so {shape[0]} of {height}x{width} take {needed} bytes, and images of {list(shape)} have "
            f"{prod(shape)}; if their rows include the chroma, set src_image_size_h",
        )
    converts, skips_alpha = fields.switch("csc_switch"), fields.switch("ax_swap_switch")
    if converts and kind is Format.YUV400_U8:
        raise fields.error("csc_switch", "must be false for YUV400_U8, which has no colour")
    if skips_alpha and kind is not Format.XRGB8888_U8:
        raise fields.error("ax_swap_switch", f"is for XRGB8888_U8 alone, not {kind.name}")
    matrix: tuple[Numbers, ...] = _IDENTITY
    biases: dict[str, Numbers] = {"input": (0, 0, 0), "output": (0, 0, 0)}
    if converts:
        matrix = tuple(
            tuple(fields.integer(f"matrix_r{r}c{c}", *_COEFFICIENTS, usual) for c, usual in enumerate(row))
            for r, row in enumerate(_USUAL_MATRIX)
        )
        for side in biases:
            given = tuple(fields.integer(f"{side}_bias_{c}", 0, 255, usual) for c, usual in enumerate(_USUAL_BIASES))
            if (side == "input") == (kind is Format.YUV420SP_U8):
                biases[side] = given
    return Source(
        kind, height, width, converts, fields.switch("rbuv_swap_switch"), skips_alpha, matrix, *biases.values()
    )


def frame_of(fields: Fields, source: Source, size: Shape | None, is_half: bool) -> Frame:
    """`size` is the output's height and width, if known. Without padding, the launch compares it with the crop."""
    crops, pads = fields.switch("crop"), fields.switch("padding")
    fill = fields.real("padding_value", *((-MAX_HALF, MAX_HALF) if is_half else (0, 255))) if pads else 0.0
    top, left = (_start(fields, axis, source.format) if crops else 0 for axis in "hw")
    rows = _extent(fields, "h", top, source.height, size[0] if size else None)
    columns = _extent(fields, "w", left, source.width, size[1] if size else None)
    if pads and size and size != (rows.padded, columns.padded):
        raise fields.error(
            "padding",
            f"turns {rows.size}x{columns.size} into {rows.padded}x{columns.padded}, "
            f"and the output is {size[0]}x{size[1]}",
        )
    if pads and columns.padded > MAX_PADDED_WIDTH:
        raise fields.error("padding", f"allows an output at most {MAX_PADDED_WIDTH} wide, not {columns.padded}")
    mean = tuple(fields.integer(f"mean_chn_{c}", 0, 255) for c in range(4))
    minimum, scale = (
        tuple(float(np.float32(fields.real(f"{name}_chn_{c}", -MAX_HALF, MAX_HALF, usual))) for c in range(4))
        for name, usual in (("min", 0), ("var_reci", 1))
    )
    return Frame(crops, pads, rows, columns, mean, minimum, scale, float(np.float32(fill)))


def refuse_unsupported(fields: Fields) -> None:
    for name, step in (("resize", "resizing"), ("support_rotation", "rotation")):
        if fields.switch(name):
            raise fields.error(name, f"asks for {step}, which is unsupported, as it is in upstream's operator")


def _side(fields: Fields, axis: str, least: int, of_tensor: int, kind: Format) -> int:
    name = f"src_image_size_{axis}"
    side = fields.integer(name, 0, MAX_SIDE) or of_tensor
    stated = f"is {side}" if side != of_tensor or name in fields.entries else f"is the images' {side}"
    if not least <= side <= MAX_SIDE:
        raise fields.error(name, f"{stated}, and must be from {least} to {MAX_SIDE}")
    if kind is Format.YUV420SP_U8 and side % 2:
        raise fields.error(name, f"{stated}, and must be even for {kind.name}")
    if kind is not Format.YUV420SP_U8 and side != of_tensor:
        raise fields.error(name, f"{stated}, but the images, read as [N, H, W, C], have {axis.upper()} = {of_tensor}")
    return side


def _start(fields: Fields, axis: str, kind: Format) -> int:
    start = fields.integer(name := f"load_start_pos_{axis}", 0, MAX_SIDE - 1)
    if kind is Format.YUV420SP_U8 and start % 2:
        raise fields.error(name, f"is {start}, and must be even for {kind.name}")
    return start


def _extent(fields: Fields, axis: str, start: int, side: int, output: int | None) -> Extent:
    pads = fields.switch("padding")
    before, after = (fields.integer(f"{end}_padding_size", 0, MAX_PADDING) if pads else 0 for end in _AXES[axis])
    if not fields.switch("crop"):
        return Extent(0, side, before, after)
    size = fields.integer(name := f"crop_size_{axis}", 0, MAX_SIDE)
    stated = f"is {size}"
    if not size:
        if output is None:
            raise fields.error(name, "is not set, so the crop takes its size from `output_shape`; give either")
        size = output - before - after
        stated = f"is not set, so it is the output's {output} less the padding"
    if size < 1:
        raise fields.error(name, f"{stated}, which leaves nothing")
    if start + size > side:
        raise fields.error(name, f"{stated}, and from load_start_pos_{axis} = {start} that passes the source's {side}")
    return Extent(start, size, before, after)
