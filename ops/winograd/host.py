"""The three operators: check the arguments, tile, prepare the layouts, and launch on the current device."""

from typing import Any

import numpy as np

import npuemu

from ..arguments import Array, input_array, target_chip
from . import layouts
from .baseline import CAP_TILE, cap_at_six, direct_convolution
from .baseline_tiles import direct_tiling
from .cut import cut_of
from .formula import COMPONENTS
from .kernels import winograd, winograd_source
from .problem import DTYPES, SIDE, ceil_div, operands, problem
from .tiles import source_tiling, tiling


def run(
    x: Any,
    w: Any,
    bias: Any = None,
    padding: int | tuple[int, int] = (0, 0),
    activation: str | None = None,
    *,
    stride: int | tuple[int, int] = 1,
    dilation: int | tuple[int, int] = 1,
    groups: int = 1,
    tile_block: int | None = None,
    channel_block: int | None = None,
    m_block: int | None = None,
    base_m: int | None = None,
    base_n: int | None = None,
    base_k: int | None = None,
    buffers: int = 2,
    cores: int | None = None,
    schedule: str = "barriers",
    chunk: int | None = None,
) -> Array:
    """Convolve `x` [N, C, H, W] with `w` [K, C, 5, 5], without flipping it, in one launch.

    `padding` is vertical and horizontal; `activation` is "relu" or "relu6". In float16 a transformed input can be
    100 times the largest element of `x`, so elements above about 650 may overflow.
    """
    sizes, image, weights, row = operands(x, w, bias, padding, stride, dilation, groups)
    plan = tiling(
        shape=image.shape,
        filters=sizes.filters,
        dtype=image.dtype,
        padding=padding,
        activation=activation,
        tile_block=tile_block,
        channel_block=channel_block,
        m_block=m_block,
        base_m=base_m,
        base_n=base_n,
        base_k=base_k,
        buffers=buffers,
        cores=cores,
        schedule=schedule,
        chunk=chunk,
    )
    u, y = layouts.transformed_weights(plan, weights), layouts.empty_output(plan)
    v, m = npuemu.workspace(plan.v_bytes).view(plan.dtype), npuemu.workspace(plan.m_bytes).view(np.float32)
    arrays = layouts.channels_last(plan, image), u, layouts.padded_bias(plan, row), y, v, m
    winograd[plan.cores](*arrays, cut_of(plan, row is not None), plan.schedule == "pipeline")
    return layouts.channels_first(plan, y)


def source_transform(
    x: Any,
    padding: int | tuple[int, int] = (0, 0),
    *,
    tile_block: int | None = None,
    channel_block: int | None = None,
    buffers: int = 2,
    cores: int | None = None,
) -> Array:
    """V [36, tiles, channels] of `x` [N, C, H, W], in its type, on at most `cores` vector cores.

    Component 6 i + j is element [i, j] of Bt d Bt^T. Tiles are numbered by image, row and column. Channels are
    padded with zeros to a multiple of 16.
    """
    image = input_array("x", x, DTYPES)
    plan = source_tiling(problem(image.shape, 1, padding, image.dtype), tile_block, channel_block, buffers, cores)
    v = np.empty((COMPONENTS, plan.tiles, plan.padded_channels), plan.dtype)
    winograd_source[plan.cores](layouts.channels_last(plan, image), v, cut_of(plan))
    return v


def direct(
    x: Any,
    w: Any,
    bias: Any = None,
    padding: int | tuple[int, int] = (0, 0),
    activation: str | None = None,
    *,
    stride: int | tuple[int, int] = 1,
    dilation: int | tuple[int, int] = 1,
    groups: int = 1,
    tile_h: int | None = None,
    tile_w: int | None = None,
    base_n: int | None = None,
    base_k: int | None = None,
    buffers: int = 2,
    cores: int | None = None,
) -> Array:
    """The same convolution as `run`, with all 25 taps on the cube. It is one launch, and a second for ReLU6."""
    sizes, image, weights, row = operands(x, w, bias, padding, stride, dilation, groups)
    plan = direct_tiling(
        shape=image.shape,
        filters=sizes.filters,
        dtype=image.dtype,
        padding=padding,
        activation=activation,
        tile_h=tile_h,
        tile_w=tile_w,
        base_n=base_n,
        base_k=base_k,
        buffers=buffers,
        cores=cores,
    )
    y = layouts.empty_output(plan)
    inputs = layouts.channels_last(plan, image), layouts.unfolded_weights(plan, weights), layouts.padded_bias(plan, row)
    direct_convolution[plan.cores](*inputs, y, cut_of(plan, row is not None))
    if plan.activation == "relu6":
        vector_cores = min(target_chip(None).vector_cores, 2 * plan.cores, ceil_div(y.size, CAP_TILE))
        cap_at_six[vector_cores](y, y.size // SIDE)
    return layouts.channels_first(plan, y)
