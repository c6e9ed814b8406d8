"""The mathematics: the transforms for the points 0, 1, -1, 2, -2 and infinity, and the convolution itself."""

from typing import Any

import numpy as np

from ..arguments import Array
from .problem import TAPS, activation_name, operands

PATCH = 6
"""The side of the patch of input that gives a tile of 2 x 2 outputs."""
COMPONENTS = PATCH * PATCH
RELU6_CAP = 6.0

BT = (
    (1, 0, -5 / 4, 0, 1 / 4, 0),
    (0, 2 / 3, 2 / 3, -1 / 6, -1 / 6, 0),
    (0, -2 / 3, 2 / 3, 1 / 6, -1 / 6, 0),
    (0, -1 / 12, -1 / 24, 1 / 12, 1 / 24, 0),
    (0, 1 / 12, -1 / 24, -1 / 12, 1 / 24, 0),
    (0, 4, 0, -5, 0, 1),
)
"""The source transform. It holds the divisions, which most published tables put in G."""
G = ((1, 0, 0, 0, 0), (1, 1, 1, 1, 1), (1, -1, 1, -1, 1), (1, 2, 4, 8, 16), (1, -2, 4, -8, 16), (0, 0, 0, 0, 1))
"""The weight transform."""


def reference(
    x: Any,
    w: Any,
    bias: Any = None,
    padding: int | tuple[int, int] = (0, 0),
    activation: str | None = None,
    *,
    stride: int | tuple[int, int] = 1,
    dilation: int | tuple[int, int] = 1,
    groups: int = 1,
) -> Array:
    """The convolution by its definition, in plain NumPy: summed in float64 and rounded once."""
    sizes, image, weights, row = operands(x, w, bias, padding, stride, dilation, groups)
    activation = activation_name(activation)
    margins = (0, 0), (sizes.pad_y, sizes.pad_y), (sizes.pad_x, sizes.pad_x), (0, 0)
    padded = np.pad(image.transpose(0, 2, 3, 1).astype(np.float64), margins)
    total = np.zeros((sizes.images, sizes.out_height, sizes.out_width, sizes.filters))
    with np.errstate(over="ignore", invalid="ignore"):
        for i, j in np.ndindex(TAPS, TAPS):
            total += padded[:, i : i + sizes.out_height, j : j + sizes.out_width] @ weights[:, :, i, j].T.astype(float)
        if row is not None:
            total += row
        if activation:
            total = total.clip(0, RELU6_CAP if activation == "relu6" else None)
        return np.ascontiguousarray(total.transpose(0, 3, 1, 2), image.dtype)
