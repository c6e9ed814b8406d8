"""The pre-processing in plain NumPy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..arguments import Array
from .config import ConfigLike
from .job import checked_call
from .settings import PIXEL_BYTES, Format, Source


def reference(
    images: Any,
    config: ConfigLike,
    output_shape: Sequence[int] | None = None,
    output_dtype: DTypeLike = "float16",
    output_layout: str = "NCHW",
    params: Any = None,
    *,
    rank: int | None = None,
) -> Array:
    """What `run` computes, bit for bit."""
    array, job, source = checked_call(images, config, output_shape, output_dtype, output_layout, params, rank)
    result = np.empty(job.output_shape, job.dtype)
    for number, picture in enumerate(result.transpose(0, 2, 3, 1) if job.is_planar else result):
        _, _, rows, columns, mean, minimum, scale, fill = job.frames[number if job.is_dynamic else 0]
        pixels = _pixels(array, number, source)[rows.start :, columns.start :][: rows.size, : columns.size]
        sums = (pixels - np.array(source.in_bias, np.int32)) @ np.array(source.swapped_matrix, np.int32).T
        values = np.clip((sums + 128 >> 8) + np.array(source.out_bias, np.int32), 0, 255)
        if job.dtype == np.float16:
            with np.errstate(over="ignore", invalid="ignore"):
                centred = (values - np.array(mean[:3], np.int32)).astype(np.float16)
                values = (centred - np.array(minimum[:3], np.float16)) * np.array(scale[:3], np.float16)
        picture[:] = fill if job.dtype == np.float16 else int(fill)
        picture[rows.before :, columns.before :][: rows.size, : columns.size] = values[..., : job.channels]
    return result


def _pixels(images: Array, number: int, source: Source) -> Array:
    """One frame, as [H, W, 3]."""
    height, width = source.height, source.width
    if source.format is Format.YUV400_U8:
        return np.pad(images[number], ((0, 0), (0, 0), (0, 2)))
    if source.format in PIXEL_BYTES:
        return images[number, ..., int(source.skips_alpha) :][..., :3]
    frame = images.ravel()[number * height * width * 3 // 2 :][: height * width * 3 // 2].reshape(-1, width)
    chroma = frame[height:].reshape(height // 2, width // 2, 2).repeat(2, 0).repeat(2, 1)
    return np.dstack((frame[:height], chroma))
