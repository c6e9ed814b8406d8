"""The host's part of a resize: the tables of taps and weights, and the launch."""

from collections.abc import Sequence

import numpy as np

from ..arguments import Array, input_array
from .geometry import DTYPES, Sizes, checked_sizes, taps
from .kernel import resize_bilinear
from .tiles import Tiling, aligned, tiling


def run(
    x: Array,
    output_size: Sequence[int],
    *,
    tile_h: int | None = None,
    tile_w: int | None = None,
    cores: int | None = None,
    buffers: int = 2,
    row_cache: bool = True,
) -> Array:
    """Resize `x` to `output_size`, (height, width), on the current device.

    `x` is (height, width), (height, width, channels) or (batch, height, width, channels). The knobs, which
    `tiling` describes, change the time and never the values. A timing-only device returns zeros.
    """
    x = input_array("x", x, DTYPES)
    sizes = checked_sizes("x.shape", x.shape, output_size)
    plan = tiling(
        shape=x.shape,
        output_size=output_size,
        dtype=x.dtype,
        tile_h=tile_h,
        tile_w=tile_w,
        cores=cores,
        buffers=buffers,
        row_cache=row_cache,
    )
    fixed_point = sizes.fast and x.dtype == np.uint8
    rows = taps(sizes.in_h, sizes.out_h, sizes.fast)
    y = np.zeros(sizes.output_shape, x.dtype)
    resize_bilinear[plan.block_dim](
        x,
        y,
        rows.first,
        np.ascontiguousarray(rows.weights(fixed_point).T),
        *_column_tables(sizes, plan, fixed_point),
        in_h=sizes.in_h,
        in_row=sizes.in_w * sizes.channels,
        out_h=sizes.out_h,
        out_row=sizes.out_w * sizes.channels,
        tile_h=plan.tile_h,
        tile_row=plan.tile_w * sizes.channels,
        items=plan.items,
        span=plan.span,
        span_pitch=aligned(plan.span),
        pitch=aligned(plan.tile_w * sizes.channels),
        buffers=plan.buffers,
        fast=sizes.fast,
        row_cache=plan.row_cache,
    )
    return y


def _column_tables(sizes: Sizes, plan: Tiling, fixed_point: bool) -> tuple[Array, Array, Array]:
    """Where each column tile's source segment starts, and both taps and weights of every element of an output row.

    A tap is a byte offset into the segment, widened to 32 bits. Every segment has `span` elements, so one near
    the right edge starts early enough to stay within its row.
    """
    columns, channels = taps(sizes.in_w, sizes.out_w, sizes.fast), sizes.channels
    starts = np.minimum(columns.first[:: plan.tile_w] * channels, sizes.in_w * channels - plan.span)
    pixels = np.stack([columns.first, columns.second]) * channels - starts.repeat(plan.tile_w)[: sizes.out_w]
    offsets = 4 * (pixels[:, :, None] + np.arange(channels))
    return starts.astype(np.int32), offsets.astype(np.uint32), columns.weights(fixed_point).repeat(channels, axis=1)
