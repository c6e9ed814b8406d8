"""What the host prepares, outside any launch's time. Both methods see the same input and output layouts."""

import numpy as np

import npuemu

from ..arguments import Array
from .formula import COMPONENTS, G
from .problem import BLOCK, TAPS, Problem


def channels_last(sizes: Problem, x: Array) -> Array:
    """[N, H, W, padded channels], filled out with zeros."""
    moved = np.zeros((sizes.images, sizes.height, sizes.width, sizes.padded_channels), sizes.dtype)
    moved[..., : sizes.channels] = x.transpose(0, 2, 3, 1)
    return moved


def empty_output(sizes: Problem) -> Array:
    return np.empty((sizes.images, sizes.out_height, sizes.out_width, sizes.padded_filters), sizes.dtype)


def channels_first(sizes: Problem, y: Array) -> Array:
    return np.ascontiguousarray(y[..., : sizes.filters].transpose(0, 3, 1, 2))


def padded_bias(sizes: Problem, bias: Array | None) -> Array:
    """In float32. Without a bias, the kernel gets an address that it does not read."""
    if bias is None:
        return npuemu.workspace(BLOCK).view(np.float32)
    return np.pad(bias.astype(np.float32), (0, sizes.padded_filters - sizes.filters))


def transformed_weights(sizes: Problem, w: Array) -> Array:
    """U = G w G^T, worked out in float64 and rounded once. Each component is a matrix in L0B's order."""
    with np.errstate(over="ignore", invalid="ignore"):
        exact = w.reshape(-1, TAPS * TAPS).astype(np.float64) @ np.kron(G, G).T.astype(np.float64)
        u = exact.astype(sizes.dtype)
    if (overflows := np.isinf(u) & np.isfinite(exact)).any():
        raise npuemu.UsageError(
            f"`w` is too large for {sizes.dtype}: a transformed weight, which can be 961 times the largest weight, "
            f"is {np.abs(exact[overflows]).max():.6g}, and the type ends at {np.finfo(u.dtype).max:.6g}; "
            f"scale the weights down{', or use float32' * (sizes.dtype != 'float32')}"
        )
    return np.ascontiguousarray(_in_groups(sizes, u.reshape(*w.shape[:2], COMPONENTS)).transpose(3, 1, 0, 2))


def unfolded_weights(sizes: Problem, w: Array) -> Array:
    """One matrix in L0B's order, with a row for each column that the 3D load makes: by group, tap and channel."""
    return np.ascontiguousarray(_in_groups(sizes, w.reshape(*w.shape[:2], TAPS * TAPS)).transpose(1, 3, 0, 2))


def _in_groups(sizes: Problem, weights: Array) -> Array:
    """From [K, C, places] to [padded filters, groups, the channels of one block, places]."""
    margins = (0, sizes.padded_filters - sizes.filters), (0, sizes.padded_channels - sizes.channels), (0, 0)
    return np.pad(weights, margins).reshape(sizes.padded_filters, -1, BLOCK // sizes.element_bytes, weights.shape[2])
