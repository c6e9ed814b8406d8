"""The cube's inner loop, which both methods share: a feature map in L1 times weights that stream in from GM.

To Winograd's products, the rows of V are a feature map one pixel tall, under a filter of 1 x 1. The host has
put the weights in L0B's order, [groups of terms, filters, the terms of one block], so they are only copied.
"""

from npuemu import asc
from npuemu.asc.language.core.struct import Field, Struct

from .cut import Cut, smaller
from .problem import BLOCK, SIDE

FRACTAL = 512
ORDERED_FRACTALS = 10
"""The cube itself orders successive `mmad`s on a tile of sums that has this many fractals."""
FROM_SUMS, FROM_ZERO, FROM_BIAS = 0, 1, 2


class Window(Struct):
    """A feature map in L1, its margins of zeros, and which of its output pixels are wanted."""

    height = Field(dtype=asc.int32, default=0)
    width = Field(dtype=asc.int32, default=0)
    left = Field(dtype=asc.int32, default=0)
    right = Field(dtype=asc.int32, default=0)
    top = Field(dtype=asc.int32, default=0)
    bottom = Field(dtype=asc.int32, default=0)
    taps = Field(dtype=asc.int32, default=0)
    first_pixel = Field(dtype=asc.int32, default=0)
    pixels = Field(dtype=asc.int32, default=0)


@asc.jit
def init_cube(
    pipe: asc.TPipe, cut: Cut, a_l1: asc.TQue, b_l1: asc.TQue, a_l0: asc.TQue, b_l0: asc.TQue, c_l0: asc.TQue
) -> None:
    pipe.init_buffer(a_l1, cut.buffers, cut.a1_bytes)
    pipe.init_buffer(b_l1, cut.buffers, cut.b1_bytes)
    pipe.init_buffer(a_l0, cut.l0_buffers, cut.a2_bytes)
    pipe.init_buffer(b_l0, cut.l0_buffers, cut.b2_bytes)
    pipe.init_buffer(c_l0, cut.l0c_buffers, cut.c_bytes)


@asc.jit
def accumulate(
    cut: Cut,
    total: asc.LocalTensor,
    a1: asc.LocalTensor,
    window: Window,
    channels: int,
    weights: asc.GlobalTensor,
    filters: int,
    origin: int,
    b_l1: asc.TQue,
    a_l0: asc.TQue,
    b_l0: asc.TQue,
) -> None:
    """Add [pixels, filters] to what `origin` names: the sums in `total`, zero, or the bias table's first row."""
    size, taps, pixels = a1.dtype.sizeof(), window.taps, window.pixels
    group, terms = BLOCK // size, channels * taps * taps
    rows = pixels if pixels > 1 else 2  # `mmad` would read a single row as a plain vector
    is_small = (rows // SIDE) * (filters // SIDE) < ORDERED_FRACTALS
    for first in range(0, terms, cut.load_k):
        loaded, b1 = smaller(terms - first, cut.load_k), b_l1.alloc_tensor(a1.dtype)
        each_group = asc.DataCopyParams(loaded // group, filters, cut.padded_filters - filters, 0)
        asc.data_copy(b1, weights[first * cut.padded_filters :], each_group)
        b_l1.enque(b1)
        b1 = b_l1.deque(a1.dtype)
        for offset in range(0, loaded, cut.base_k):
            term, depth = first + offset, smaller(loaded - offset, cut.base_k)
            a2 = a_l0.alloc_tensor(a1.dtype)
            unfolding = asc.LoadData3DParamsV2(
                pad_list=(window.left, window.right, window.top, window.bottom),
                l1_h=window.height,
                l1_w=window.width,
                channel_size=channels,
                k_extension=depth,
                m_extension=pixels,
                k_start_pt=term,
                m_start_pt=window.first_pixel,
                filter_w=taps,
                filter_h=taps,
            )
            asc.load_data(a2, a1, unfolding)
            a_l0.enque(a2)
            b2, fractals = b_l0.alloc_tensor(a1.dtype), depth * filters // (FRACTAL // size)
            asc.load_data(b2, b1[offset * filters :], asc.LoadData2DParams(0, fractals, 1, 0, 0, False, 0))
            b_l0.enque(b2)

            a2, b2, start = a_l0.deque(a1.dtype), b_l0.deque(a1.dtype), origin if term == 0 else FROM_SUMS
            product = asc.MmadParams(
                rows,
                filters,
                depth,
                unit_flag=0,
                cmatrix_source=start == FROM_BIAS,
                cmatrix_init_val=start == FROM_ZERO,
            )
            asc.mmad(total, a2, b2, product)
            if is_small:
                asc.pipe_barrier(asc.PipeID.PIPE_M)
            a_l0.free_tensor(a2)
            b_l0.free_tensor(b2)
        b_l1.free_tensor(b1)
