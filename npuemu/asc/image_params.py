"""The parameter structs of image preprocessing (AIPP)."""

from typing import Annotated, Any

from npuemu.asc.params import U8, U12, Bit, Params
from npuemu.isa.dtypes import DataType

__all__ = [
    "AippChannelPaddingParams",
    "AippColorSpaceConvParams",
    "AippDataTypeConvParams",
    "AippPaddingParams",
    "AippParams",
    "AippSingleLineParams",
    "AippSwapParams",
    "LoadImageToLocalParams",
]

Margin = Annotated[int, 32]


class AippPaddingParams(Params, frozen=True):
    """The border is these values in mode 0, the nearest pixel in 1, a block of the image in 2, and its mirror in 3."""

    padding_mode: Annotated[int, 3] = 0
    padding_value_ch0: Any = 0
    padding_value_ch1: Any = 0
    padding_value_ch2: Any = 0
    padding_value_ch3: Any = 0


class AippSwapParams(Params, frozen=True):
    """`is_swap_ax` moves the X of XRGB to the end, where it is dropped."""

    is_swap_rb: Bit = False
    is_swap_uv: Bit = False
    is_swap_ax: Bit = False


class AippSingleLineParams(Params, frozen=True):
    is_single_line_copy: Bit = False


class AippDataTypeConvParams(Params, frozen=True):
    """int8 output is x - mean, clamped; float16 output is (x - mean - min) * var. Atlas A2 has one rounding mode."""

    dtc_mean_ch0: U8 = 0
    dtc_mean_ch1: U8 = 0
    dtc_mean_ch2: U8 = 0
    dtc_min_ch0: Any = 0.0
    dtc_min_ch1: Any = 0.0
    dtc_min_ch2: Any = 0.0
    dtc_var_ch0: Any = 1.0
    dtc_var_ch1: Any = 1.0
    dtc_var_ch2: Any = 1.0
    dtc_round_mode: Bit = 0


class AippChannelPaddingParams(Params, frozen=True):
    """Mode 0 fills each pixel out to 32 bytes, and mode 1 to four channels."""

    c_padding_mode: Bit = 0
    c_padding_value: Any = 0


class AippColorSpaceConvParams(Params, frozen=True):
    is_enable_csc: Bit = False
    csc_matrix_r0_c0: int = 0
    csc_matrix_r0_c1: int = 0
    csc_matrix_r0_c2: int = 0
    csc_matrix_r1_c0: int = 0
    csc_matrix_r1_c1: int = 0
    csc_matrix_r1_c2: int = 0
    csc_matrix_r2_c0: int = 0
    csc_matrix_r2_c1: int = 0
    csc_matrix_r2_c2: int = 0
    csc_bias_in_0: U8 = 0
    csc_bias_in_1: U8 = 0
    csc_bias_in_2: U8 = 0
    csc_bias_out_0: U8 = 0
    csc_bias_out_1: U8 = 0
    csc_bias_out_2: U8 = 0


class AippParams(Params, frozen=True):
    """`dtype` is that of the output. A part that is None has its defaults."""

    dtype: DataType
    padding_params: AippPaddingParams | None = None
    swap_params: AippSwapParams | None = None
    single_line_params: AippSingleLineParams | None = None
    dtc_params: AippDataTypeConvParams | None = None
    c_padding_params: AippChannelPaddingParams | None = None
    csc_params: AippColorSpaceConvParams | None = None


class LoadImageToLocalParams(Params, frozen=True):
    """A crop of an image `src_horiz_size` wide, and the border to put around it, all in pixels."""

    horiz_size: U12 = 2
    vert_size: U12 = 2
    horiz_start_pos: U12 = 0
    vert_start_pos: U12 = 0
    src_horiz_size: U12 = 2
    top_pad_size: Margin = 0
    bot_pad_size: Margin = 0
    left_pad_size: Margin = 0
    right_pad_size: Margin = 0
