"""Image preprocessing (AIPP): `set_aipp_functions`, and the load that applies it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from npuemu.asc.arguments import member, operand, overloaded, require_types, typed
from npuemu.asc.enums import AippInputFormat
from npuemu.asc.features import require
from npuemu.asc.image_params import (
    AippChannelPaddingParams,
    AippDataTypeConvParams,
    AippPaddingParams,
    AippParams,
    AippSwapParams,
    LoadImageToLocalParams,
)
from npuemu.asc.program import running
from npuemu.asc.scalars import PlainValue, converted
from npuemu.asc.tensors import GlobalTensor, LocalTensor
from npuemu.errors import Fault, UnsupportedError, UsageError
from npuemu.isa.dtypes import DataType, float16, int8, uint8
from npuemu.isa.hardware import BLOCK, CoreKind, Space, ceil_div, round_up
from npuemu.isa.image import ImageLoad, Preprocessing
from npuemu.isa.memory import Tensor
from npuemu.isa.span import Span

__all__ = ["load_image_to_local", "set_aipp_functions"]

_SET, _LOAD = "set_aipp_functions", "load_image_to_local"
_PIXEL_BYTES = {
    AippInputFormat.YUV420SP_U8: 1,
    AippInputFormat.XRGB8888_U8: 4,
    AippInputFormat.RGB888_U8: 3,
    AippInputFormat.YUV400_U8: 1,
}


class _Image(NamedTuple):
    plane: Tensor
    chroma: Tensor | None
    format: AippInputFormat
    config: AippParams


@dataclass
class _Registers:
    image: _Image | None = None


def set_aipp_functions(*args: Any, **kwargs: Any) -> None:
    """Name the image of later loads, and their preprocessing: `src0, [src1,] input_format, config`.

    `src1` is the UV plane of a YUV420SP image.
    """
    require(running.get(), "image_load", "AIPP instructions", "npuemu.ops.aipp does their work on the vector cores")
    running.get().state(_Registers).image = overloaded(_SET, (_one_plane, _two_planes), (), args, kwargs)


def _one_plane(src0: GlobalTensor, input_format: AippInputFormat, config: AippParams) -> _Image:
    if member(input_format, AippInputFormat, "`input_format`") is AippInputFormat.YUV420SP_U8:
        raise UsageError(f"`{_SET}` takes a YUV420SP image as two tensors: its Y plane and its UV plane")
    alignment = 4 if input_format is AippInputFormat.XRGB8888_U8 else 1
    return _Image(_plane(src0, "src0", alignment), None, input_format, config)


def _two_planes(src0: GlobalTensor, src1: GlobalTensor, input_format: AippInputFormat, config: AippParams) -> _Image:
    if input_format is not AippInputFormat.YUV420SP_U8:
        return _one_plane(src0, input_format, config)
    return _Image(_plane(src0, "src0", 2), _plane(src1, "src1", 2), input_format, config)


def _plane(tensor: GlobalTensor, role: str, alignment: int) -> Tensor:
    """The image's bytes, which a later set_global_buffer does not move."""
    require_types(_SET, (operand(tensor, _SET, role, Space.GM, alignment).dtype,), {(uint8,), (int8,), (float16,)})
    plane = tensor[0]
    plane.dtype = uint8
    return plane


def load_image_to_local(dst: LocalTensor, load_data_params: LoadImageToLocalParams) -> None:
    """Load a crop of the image into L1, pixel after pixel, each filled out to its channels."""
    program, p = running.get(), typed(load_data_params, LoadImageToLocalParams, f"`load_data_params` of {_LOAD}")
    require(program, "image_load", "AIPP instructions", "npuemu.ops.aipp does their work on the vector cores")
    if program.skips(_LOAD, CoreKind.CUBE):
        return
    image = program.state(_Registers).image
    if image is None:
        raise Fault("bad-value", f"`{_LOAD}` has no image yet", f"call {_SET} first")
    dtype = operand(dst, _LOAD, "dst", Space.L1).dtype
    require_types(_LOAD, (image.config.dtype, dtype), {(int8, int8), (float16, float16)})
    steps, single = _preprocessing(image, p), image.config.single_line_params
    height, width = 1 if single and single.is_single_line_copy else p.vert_size, p.horiz_size
    _check_crop(image, p)

    pixel, pitch = _PIXEL_BYTES[image.format], p.src_horiz_size
    start = p.vert_start_pos * pitch + p.horiz_start_pos
    source, chroma = Span(image.plane, width * pixel, ((height, pitch * pixel),), start * pixel), None
    if image.chroma:
        start = p.vert_start_pos // 2 * pitch + p.horiz_start_pos
        chroma = Span(image.chroma, round_up(width, 2), ((ceil_div(height, 2), pitch),), start)
    margins = (p.top_pad_size, p.bot_pad_size), (p.left_pad_size, p.right_pad_size)
    target = Span(dst, (height + sum(margins[0])) * (width + sum(margins[1])) * steps.channels * dtype.size)
    program.issue(ImageLoad(target, source, chroma, (height, width), margins, steps))


def _check_crop(image: _Image, p: LoadImageToLocalParams) -> None:
    for name in ("horiz_size", "vert_size", "src_horiz_size"):
        if getattr(p, name) < 2:
            raise Fault("bad-value", f"`{name}` is {getattr(p, name)}", "use 2 to 4095 pixels")
    for name in ("horiz_start_pos", *(("vert_start_pos", "src_horiz_size") if image.chroma else ())):
        if getattr(p, name) % 2:
            raise Fault("misaligned", f"`{name}` is {getattr(p, name)}, which is odd", "use an even number of pixels")


def _preprocessing(image: _Image, p: LoadImageToLocalParams) -> Preprocessing:
    config, dtype = image.config, image.config.dtype
    if config.csc_params and config.csc_params.is_enable_csc:
        raise UnsupportedError(
            f"npuemu does not emulate colour conversion in `{_LOAD}`: "
            "its rounding and biases are not documented well enough"
        )
    picks, dtc = (
        _picks(image.format, config.swap_params or AippSwapParams()),
        config.dtc_params or AippDataTypeConvParams(),
    )

    def of_channels(name: str, kind: DataType) -> list[float]:
        return [_number(getattr(dtc, f"dtc_{name}_ch{channel}"), kind) for channel in range(len(picks))]

    offsets, scales = of_channels("mean", uint8), [1.0] * len(picks)
    if dtype is float16:
        offsets = [mean + least for mean, least in zip(offsets, of_channels("min", float16), strict=True)]
        scales = of_channels("var", float16)
    fill = config.c_padding_params or AippChannelPaddingParams()
    channels = 4 if fill.c_padding_mode else BLOCK // dtype.size
    border = _border(config.padding_params or AippPaddingParams(), p, dtype)
    return Preprocessing(picks, tuple(offsets), tuple(scales), channels, _number(fill.c_padding_value, dtype), border)


def _picks(format: AippInputFormat, swaps: AippSwapParams) -> tuple[int, ...]:
    if format is AippInputFormat.YUV400_U8:
        return (0,)
    if format is AippInputFormat.YUV420SP_U8:
        return (0, 2, 1) if swaps.is_swap_uv else (0, 1, 2)
    rgb = (1, 2, 3) if format is AippInputFormat.XRGB8888_U8 and swaps.is_swap_ax else (0, 1, 2)
    return rgb[::-1] if swaps.is_swap_rb else rgb


def _border(padding: AippPaddingParams, p: LoadImageToLocalParams, dtype: DataType) -> tuple[float, ...] | None:
    has_rows = p.top_pad_size or p.bot_pad_size
    if padding.padding_mode > 1 and (has_rows or p.left_pad_size or p.right_pad_size):
        raise UnsupportedError(
            f"npuemu does not emulate block or mirror padding in `{_LOAD}`: "
            "the vendor's page gives no formula for them; use padding_mode 0 or 1"
        )
    if padding.padding_mode:
        return None
    if has_rows:
        raise Fault("bad-value", "constant padding goes only left and right of an image", "use padding_mode=1")
    return tuple(_number(getattr(padding, f"padding_value_ch{channel}"), dtype) for channel in range(4))


def _number(value: Any, dtype: DataType) -> Any:
    return converted(value.known() if isinstance(value, PlainValue) else value, dtype)
