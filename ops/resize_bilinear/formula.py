"""What the kernel must compute, in plain NumPy."""

from collections.abc import Sequence

import numpy as np

from ..arguments import Array, input_array
from .geometry import DTYPES, WEIGHT_BITS, checked_sizes, taps


def reference(x: Array, output_size: Sequence[int]) -> Array:
    """The array that `run` returns, bit for bit. A tap of weight zero still passes on an infinity, as NaN."""
    x = input_array("x", x, DTYPES)
    sizes = checked_sizes("x.shape", x.shape, output_size)
    images = x.reshape(sizes.batch, sizes.in_h, sizes.in_w, sizes.channels)
    fixed_point = sizes.fast and x.dtype == np.uint8
    rows, columns = taps(sizes.in_h, sizes.out_h, sizes.fast), taps(sizes.in_w, sizes.out_w, sizes.fast)
    top, bottom = rows.weights(fixed_point)[:, :, None, None]
    left, right = columns.weights(fixed_point)[:, :, None]
    top_left, top_right, bottom_left, bottom_right = (
        images[:, row[:, None], column].astype(top.dtype)
        for row in (rows.first, rows.second)
        for column in (columns.first, columns.second)
    )
    y: Array
    with np.errstate(all="ignore"):
        if sizes.fast:
            y = (top_left * left + top_right * right) * top + (bottom_left * left + bottom_right * right) * bottom
        else:
            y = top_left * top * left + top_right * top * right
            y = y + bottom_left * bottom * left + bottom_right * bottom * right
    if fixed_point:
        y = y >> 2 * WEIGHT_BITS
    elif x.dtype == np.uint8:
        y = np.floor(np.clip(y, 0, 255).astype(np.float64) + 0.5)
    return np.ascontiguousarray(y, x.dtype).reshape(sizes.output_shape)
