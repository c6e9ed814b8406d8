"""The parameter structs of fills, 3D loads, and the loads that other chips have."""

from typing import Annotated, Any

from npuemu.asc.params import U8, U15, U16, U32, U64, Bit, Params

__all__ = [
    "InitConstValueParams",
    "LoadData2DParamsV2",
    "LoadData2dTransposeParamsV2",
    "LoadData3DParamsV1",
    "LoadData3DParamsV2",
    "LoadData3DParamsV2Pro",
    "LoadDataRepeatParam",
]

U6 = Annotated[int, 63]


class InitConstValueParams(Params, frozen=True):
    """Runs of `block_num` units with `dst_gap` between them. A unit is 32 bytes of L1, or 512 of L0A or L0B."""

    repeat_times: U15 = 0
    block_num: U15 = 0
    dst_gap: U15 = 0
    init_value: Any = 0


class LoadData2DParamsV2(Params, frozen=True):
    m_start_position: U32 = 0
    k_start_position: U32 = 0
    m_step: U16 = 0
    k_step: U16 = 0
    src_stride: int = 0
    dst_stride: U16 = 0
    if_transpose: Bit = False
    sid: U8 = 0


class LoadData2dTransposeParamsV2(Params, frozen=True):
    start_index: U16 = 0
    repeat_times: U8 = 0
    src_stride: U16 = 0
    dst_gap: U16 = 0
    dst_frac_gap: U16 = 0
    src_frac_gap: U16 = 0
    addr_mode: Bit = 0


class LoadData3DParamsV1(Params, frozen=True):
    pad_list: Any = (0, 0, 0, 0)
    l1_h: U15 = 1
    l1_w: U15 = 1
    c1_index: U16 = 0
    fetch_filter_w: U8 = 0
    fetch_filter_h: U8 = 0
    left_top_w: int = 0
    left_top_h: int = 0
    stride_w: U6 = 1
    stride_h: U6 = 1
    filter_w: U8 = 1
    filter_h: U8 = 1
    dilation_filter_w: U8 = 1
    dilation_filter_h: U8 = 1
    jump_stride: U8 = 1
    repeat_mode: Bit = 0
    repeat_time: U8 = 1
    c_size: Bit = 0
    pad_value: Any = 0


class LoadData3DParamsV2(Params, frozen=True):
    """A convolution, and the rows (m) and columns (k) of its matrix to move. `pad_list` is left, right, top, bottom."""

    pad_list: Any = (0, 0, 0, 0)
    l1_h: U15 = 1
    l1_w: U15 = 1
    channel_size: U16 = 1
    k_extension: U16 = 1
    m_extension: U16 = 1
    k_start_pt: U16 = 0
    m_start_pt: U15 = 0
    stride_w: U6 = 1
    stride_h: U6 = 1
    filter_w: U8 = 1
    filter_h: U8 = 1
    dilation_filter_w: U8 = 1
    dilation_filter_h: U8 = 1
    en_transpose: Bit = False
    pad_value: Any = 0
    filter_size_w: Bit = False
    filter_size_h: Bit = False
    f_matrix_ctrl: Bit = False


class LoadData3DParamsV2Pro(Params, frozen=True):
    """LoadData3DParamsV2 packed, for the feature map and padding that the registers hold.

    From the lowest bits up, `ext_config` has k_extension, m_extension, k_start_pt and m_start_pt in 16 bits
    each, and `filter_config` has stride, filter size and dilation in 8 bits each, width before height.
    """

    channel_size: U16 = 0
    en_transpose: Bit = False
    en_small_k: Bit = False
    filter_size_w: Bit = False
    filter_size_h: Bit = False
    f_matrix_ctrl: Bit = False
    ext_config: U64 = 0
    filter_config: U64 = 0x10101010101


class LoadDataRepeatParam(Params, frozen=True):
    """Mode 0 repeats a 3D load along M, in steps of 16 rows; mode 1 along K, in steps of 32 bytes."""

    repeat_time: U8 = 1
    repeat_stride: U16 = 0
    repeat_mode: Bit = 0
