"""The host's tiler: the key, the number of blocks, and a static configuration as the kernel gets it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

from numpy.typing import DTypeLike

import npuemu

from ..arguments import ChipLike, chip_950, element_type, switch, whole_number
from .config import ConfigLike
from .job import Job, checked_job
from .settings import Frame, Key, Numbers, Source

WORKSPACE = 16 << 20
"""Upstream asks for it, and no kernel uses it."""
THREADS, LEAST_THREADS, MOST_THREADS = 256, 128, 2048
_BYTES_PER_BLOCK = 512


@dataclass(frozen=True)
class Tiling:
    """Upstream's tiling data, and the knobs that upstream lacks. With key 100, the fields with defaults keep them."""

    tiling_key: int
    block_dim: int
    workspace: int
    output_format: int
    batch_num: int
    channel_num: int
    input_size_h: int
    input_size_w: int
    output_size_h: int
    output_size_w: int

    threads: int
    item_side: int | None
    """None if the kernel chooses it with the key."""
    contiguous: bool

    image_format: int = 0
    src_channel_offset: int = 0
    csc_switch: int = 0
    rbuv_swap_switch: int = 0
    ax_swap_switch: int = 0
    csc_matrix: tuple[Numbers, ...] = ((0, 0, 0),) * 3
    in_bias: Numbers = (0,) * 3
    out_bias: Numbers = (0,) * 3
    crop_switch: int = 0
    crop_start_pos_h: int = 0
    crop_start_pos_w: int = 0
    crop_size_h: int = 0
    crop_size_w: int = 0
    dtc_pixel_mean_chn: Numbers = (0,) * 4
    dtc_pixel_min_chn: tuple[float, ...] = (0.0,) * 4
    dtc_pixel_var_reci_chn: tuple[float, ...] = (0.0,) * 4
    padding_switch: int = 0
    left_padding_size: int = 0
    right_padding_size: int = 0
    top_padding_size: int = 0
    bottom_padding_size: int = 0
    pad_value: float = 0.0


def tiling(
    *,
    images_shape: Sequence[int],
    config: ConfigLike,
    output_shape: Sequence[int] | None = None,
    output_dtype: DTypeLike = "float16",
    output_layout: str = "NCHW",
    params: Any = None,
    images_dtype: DTypeLike = "uint8",
    images_layout: str = "NHWC",
    rank: int | None = None,
    chip: ChipLike = None,
    cores: int | None = None,
    threads: int = THREADS,
    item_side: int | None = None,
    contiguous: bool = False,
    dynamic: bool = False,
) -> Tiling:
    """`run` describes the arguments. `cores` may be more than the chip has, and a dynamic job needs no `params`.

    Like upstream's tiler, it compares the output with the crop only if there is padding.
    """
    element_type("images_dtype", images_dtype, ("uint8",))
    if str(images_layout).strip().upper() != "NHWC":
        raise npuemu.UsageError(f"`images_layout` must be NHWC, not {images_layout!r}")
    job = checked_job("images_shape", images_shape, config, output_shape, output_dtype, output_layout, params, rank)
    cores = whole_number("cores", chip_950(chip).vector_cores if cores is None else cores, 65535)
    return tiling_of(job, cores, threads, item_side, contiguous, dynamic)


def usual_side(key: Key) -> int:
    """Where four pixels share their chroma, a thread makes all four."""
    return 2 if key in (Key.YUV, Key.YUV_CONVERTED) else 1


def tiling_of(job: Job, cores: int, threads: int, item_side: int | None, contiguous: bool, dynamic: bool) -> Tiling:
    batch, height, width, channels = job.images_shape
    if job.source and not job.is_dynamic:
        height, width = job.source.height, job.source.width
    plan = Tiling(
        tiling_key=int(Key.DYNAMIC),
        block_dim=min(cores, -(-prod((batch, height, width, channels)) // _BYTES_PER_BLOCK)),
        workspace=WORKSPACE,
        output_format=1 if job.is_planar else 2,
        batch_num=batch,
        channel_num=channels,
        input_size_h=height,
        input_size_w=width,
        output_size_h=job.size[0],
        output_size_w=job.size[1],
        threads=whole_number("threads", threads, MOST_THREADS, least=LEAST_THREADS),
        item_side=None if item_side is None else whole_number("item_side", item_side, 2),
        contiguous=switch("contiguous", contiguous),
    )
    if switch("dynamic", dynamic) or job.is_dynamic or not job.source:
        return plan
    return _static(plan, job.source, job.frames[0])


def _static(plan: Tiling, source: Source, frame: Frame) -> Tiling:
    return replace(
        plan,
        tiling_key=int(source.key),
        item_side=plan.item_side or usual_side(source.key),
        image_format=int(source.format),
        src_channel_offset=int(source.skips_alpha),
        csc_switch=int(source.converts),
        rbuv_swap_switch=int(source.swaps),
        ax_swap_switch=int(source.skips_alpha),
        csc_matrix=source.swapped_matrix,
        in_bias=source.in_bias,
        out_bias=source.out_bias,
        crop_switch=int(frame.crops),
        crop_start_pos_h=frame.rows.start,
        crop_start_pos_w=frame.columns.start,
        crop_size_h=frame.rows.size,
        crop_size_w=frame.columns.size,
        dtc_pixel_mean_chn=frame.mean,
        dtc_pixel_min_chn=frame.minimum,
        dtc_pixel_var_reci_chn=frame.scale,
        padding_switch=int(frame.pads),
        left_padding_size=frame.columns.before,
        right_padding_size=frame.columns.after,
        top_padding_size=frame.rows.before,
        bottom_padding_size=frame.rows.after,
        pad_value=frame.fill,
    )
