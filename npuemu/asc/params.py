"""The parameter structs of copies, vector and cube instructions."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, get_args, get_type_hints

import msgspec
from msgspec.structs import force_setattr

from npuemu.asc.arguments import field
from npuemu.asc.enums import BlockMode, CO2Layout, DeqScale, QuantModes, pad_t
from npuemu.asc.scalars import PlainValue
from npuemu.isa.dtypes import DataType

__all__ = ["DataCopyCO12DstParams", "DataCopyEnhancedParams", "Nz2NdParamsFull", "SliceInfo"]

# A field's annotation carries the largest value that the hardware takes for it.
Bit = Annotated[int, 1]
U8 = Annotated[int, 2**8 - 1]
U12 = Annotated[int, 2**12 - 1]
U15 = Annotated[int, 2**15 - 1]
U16 = Annotated[int, 2**16 - 1]
U32 = Annotated[int, 2**32 - 1]
U64 = Annotated[int, 2**64 - 1]


class Params(msgspec.Struct, frozen=True):
    """Fixed at construction, as in pyasc, when each limited field is checked and becomes a plain int."""

    def __post_init__(self) -> None:
        _checker(type(self))(self)


_CHECK = """
    if type(value := params.{name}) is not int or value < 0 or value > {limit}:
        if type(value) is PlainValue and (known := value.plain) is not None and known >= 0 and known <= {limit}:
            force_setattr(params, {name!r}, known)
        elif type(value) is bool:
            force_setattr(params, {name!r}, +value)
        elif value is not None:
            force_setattr(params, {name!r}, field(value, {what!r}, {limit}))
"""


@cache
def _checker(struct: type) -> Callable[[Params], None]:
    """A function with the check of each field written out. Kernels make a struct for most instructions."""
    checks = (_CHECK.format(name=name, limit=limit, what=what) for name, limit, what in _limits(struct))
    scope: dict[str, Any] = {"PlainValue": PlainValue, "field": field, "force_setattr": force_setattr}
    exec("def check(params):\n    pass" + "".join(checks), scope)
    return scope["check"]  # type: ignore[no-any-return]


@cache
def _limits(struct: type) -> list[tuple[str, int, str]]:
    limits = []
    for name, hint in get_type_hints(struct, include_extras=True).items():
        for option in (hint, *get_args(hint)):
            if hasattr(option, "__metadata__"):
                limits.append((name, option.__metadata__[0], f"{struct.__name__}.{name}"))
    return limits


class DataCopyParams(Params, frozen=True):
    """Bursts, with the gaps between them. `data_copy` counts 32-byte blocks; `data_copy_pad` counts bytes."""

    block_count: U12 = 1
    block_len: U16 = 0
    src_stride: U16 = 0
    dst_stride: U16 = 0


class DataCopyExtParams(Params, frozen=True):
    """Bursts of `block_len` bytes. The gap is in bytes on the GM side, and in blocks on the UB side."""

    block_count: U12 = 1
    block_len: Annotated[int, 2**21 - 1] = 0
    src_stride: U32 = 0
    dst_stride: U32 = 0
    rsv: U32 = 0


class DataCopyPadParams(Params, frozen=True):
    """Elements of padding around each burst. `padding_value` is a bit pattern."""

    is_pad: Bit = False
    left_padding: U8 = 0
    right_padding: U8 = 0
    padding_value: U64 = 0


class DataCopyPadExtParams(Params, frozen=True):
    dtype: DataType
    is_pad: Bit = False
    left_padding: U8 = 0
    right_padding: U8 = 0
    padding_value: Any = 0


class Nd2NzParams(Params, frozen=True):
    """Matrices of `n_value` rows and `d_value` columns. The C0 and N strides count blocks; the others, elements."""

    nd_num: U12
    n_value: Annotated[int, 16384]
    d_value: U16
    src_nd_matrix_stride: U16
    src_d_value: U16
    dst_nz_c0_stride: Annotated[int, 16384]
    dst_nz_n_stride: Annotated[int, 16384]
    dst_nz_matrix_stride: U16


class Nz2NdParamsFull(Params, frozen=True):
    """Matrices in column groups of 16. The source's strides count 256 and 16 elements; the target's, elements."""

    nd_num: U12
    n_value: Annotated[int, 8192]
    d_value: Annotated[int, 8192]
    src_nd_matrix_stride: Annotated[int, 512]
    src_n_stride: Annotated[int, 4096]
    dst_d_stride: U16
    dst_nd_matrix_stride: U16


class DataCopyCO12DstParams(Params, frozen=True):
    """A copy out of L0C, with the units of FixpipeParamsV220."""

    n_size: U12
    m_size: U16
    dst_stride: U32
    src_stride: U16
    quant_pre: QuantModes = QuantModes.NoQuant
    relu_pre: Bit = 0
    channel_split: Bit = False
    nz2nd_en: Bit = False


class DataCopyEnhancedParams(Params, frozen=True):
    block_mode: BlockMode = BlockMode.BLOCK_MODE_NORMAL
    deq_scale: DeqScale = DeqScale.DEQ_NONE
    deq_value_in: U64 = 0
    sid_store_mode_in: U8 = 0
    is_relu_in: Bit = False
    pad_mode_in: pad_t = pad_t.PAD_NONE
    pad_value_in: U64 = 0


class SliceInfo(Params, frozen=True):
    """Pieces of one dimension, `stride` elements apart, up to and including `end_index`.

    Along the first dimension a piece is `burst_len` blocks; along the others it is one element.
    """

    start_index: U32 = 0
    end_index: U32 | None = None
    stride: U32 = 0
    burst_len: U32 | None = None
    shape_value: U32 = 0


class BinaryRepeatParams(Params, frozen=True):
    """Blocks from the start of one block of an operand to the next, and from one repeat to the next."""

    dst_blk_stride: U8 = 1
    src0_blk_stride: U8 = 1
    src1_blk_stride: U8 = 1
    dst_rep_stride: U8 = 8
    src0_rep_stride: U8 = 8
    src1_rep_stride: U8 = 8


class UnaryRepeatParams(Params, frozen=True):
    dst_blk_stride: U16 = 1
    src_blk_stride: U16 = 1
    dst_rep_stride: U8 = 8
    src_rep_stride: U8 = 8


class LoadData2DParams(Params, frozen=True):
    """Fractal `start_index + i * src_stride` goes to place `i * (1 + dst_gap)`."""

    start_index: U16 = 0
    repeat_times: U8 = 1
    src_stride: U16 = 0
    sid: U8 = 0
    dst_gap: U16 = 0
    if_transpose: Bit = False
    addr_mode: Bit = 0


class LoadData2dTransposeParams(Params, frozen=True):
    """`start_index` and `src_stride` count squares; the gaps count fractals."""

    start_index: U16 = 0
    repeat_times: U8 = 1
    src_stride: U16 = 0
    dst_gap: U16 = 0
    dst_frac_gap: U16 = 0
    addr_mode: Bit = 0


class MmadParams(Params, frozen=True):
    """pyasc keeps the arguments only if the last three are all given, or else the five before them."""

    m: U12 = 0
    n: U12 = 0
    k: U12 = 0
    is_bias: Bit | None = None
    fm_offset: int | None = None
    en_ssparse: Bit | None = None
    en_winograd_a: Bit | None = None
    en_winograd_b: Bit | None = None
    unit_flag: Annotated[int, 3] | None = None
    cmatrix_source: Bit | None = None
    cmatrix_init_val: Bit | None = None


class FixpipeParamsV220(Params, frozen=True):
    """`src_stride` counts rows of L0C. `dst_stride` counts elements, or blocks for NZ output."""

    n_size: U12
    m_size: U16
    src_stride: U16
    dst_stride: U32
    quant_pre: QuantModes = QuantModes.NoQuant
    deq_scalar: U64 = 0
    nd_num: U16 = 1
    src_nd_stride: Annotated[int, 512] = 0
    dst_nd_stride: U16 = 0
    relu_en: Bit = False
    unit_flag: Annotated[int, 3] = 0
    is_channel_split: Bit = False


class FixpipeConfig(Params, frozen=True):
    layout: CO2Layout

    @classmethod
    def cfg_nz(cls) -> "FixpipeConfig":
        return cls(CO2Layout.NZ)

    @classmethod
    def cfg_row_major(cls) -> "FixpipeConfig":
        return cls(CO2Layout.ROW_MAJOR)
