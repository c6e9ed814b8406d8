"""The host's part of a job: the last checks, the kernel's arguments, and the launch."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import npuemu

from ..arguments import MAX_ELEMENTS, Array, core_count, device_950
from .config import ConfigLike
from .job import checked_call
from .kernels import Channel, Sizes, Static, aipp, aipp_dynamic
from .params import packed
from .settings import Key
from .tiles import THREADS, Tiling, tiling_of


def run(
    images: Any,
    config: ConfigLike,
    output_shape: Sequence[int] | None = None,
    output_dtype: DTypeLike = "float16",
    output_layout: str = "NCHW",
    params: Any = None,
    *,
    rank: int | None = None,
    cores: int | None = None,
    threads: int = THREADS,
    item_side: int | None = None,
    contiguous: bool = False,
    dynamic: bool = False,
) -> Array:
    """Pre-process `images`, uint8 of [N, H, W, C], on the current device or else on an Ascend950.

    `config` is ATC text or JSON, or the path of either, and `rank` picks among its blocks. A dynamic one needs
    `params`: bytes, a uint8 array or a path. Without an `output_shape`, the result has three channels of the crop and
    its padding. A timing-only device returns zeros. The knobs change only the time:

    - `cores`: the most vector cores.
    - `threads`: threads on a core, from 128 to 2048.
    - `item_side`: a thread makes 1 pixel at a time, or a square of 2 x 2.
    - `contiguous`: each core takes one range of the items, instead of `threads` of them in turn.
    - `dynamic`: hand a static configuration to the kernel as dynamic parameters.
    """
    array, job, source = checked_call(images, config, output_shape, output_dtype, output_layout, params, rank)
    if max(array.size, prod(job.output_shape)) > MAX_ELEMENTS:
        raise npuemu.UsageError(
            "a kernel's offsets are int32, and the images or the result are larger; split the batch"
        )
    with device_950() as device:
        if not device.chip.simt:
            raise npuemu.UsageError(f"aipp needs SIMT, which {device.chip.name} does not have; run it on an Ascend950")
        cores = core_count(cores, device.chip.vector_cores, "vector")
        plan = tiling_of(job, cores, threads, item_side, contiguous, dynamic)
        y = np.zeros(job.output_shape, job.dtype)
        sizes = Sizes(
            batch=plan.batch_num, in_h=plan.input_size_h, in_w=plan.input_size_w, out_h=job.size[0], out_w=job.size[1]
        )
        options = job.is_planar, job.channels, plan.threads, plan.item_side or 0, plan.contiguous
        if plan.tiling_key == Key.DYNAMIC:
            block = np.frombuffer(bytearray(job.params or packed(source, job.frames * plan.batch_num)), np.uint8)
            aipp_dynamic[plan.block_dim](array, block, y, sizes, *options)
        else:
            aipp[plan.block_dim](array, y, sizes, _static(plan), plan.tiling_key, *options)
    return y


def _static(plan: Tiling) -> Static:
    columns = plan.in_bias, plan.out_bias, plan.dtc_pixel_mean_chn, plan.dtc_pixel_min_chn, plan.dtc_pixel_var_reci_chn
    first, second, third = (
        Channel(**dict(zip(Channel.struct_fields, (*row, *rest), strict=True)))
        for row, *rest in zip(plan.csc_matrix, *columns, strict=False)
    )
    return Static(
        format=plan.image_format,
        swaps=plan.rbuv_swap_switch,
        skips_alpha=plan.src_channel_offset,
        start_h=plan.crop_start_pos_h,
        start_w=plan.crop_start_pos_w,
        rows=plan.crop_size_h,
        columns=plan.crop_size_w,
        top=plan.top_padding_size,
        left=plan.left_padding_size,
        fill=plan.pad_value,
        first=first,
        second=second,
        third=third,
    )
