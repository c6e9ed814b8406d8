"""What is to be padded and by how much: the checks, the merging of axes, and the result in plain NumPy."""

import operator
import re
import sys
from typing import Any, NamedTuple

import numpy as np

import npuemu

from ..arguments import Array, input_array, switch

MAX_RANK = 8
ELEMENT_BYTES = (1, 2, 4, 8)


class Axis(NamedTuple):
    size: int
    left: int
    right: int

    @property
    def padded(self) -> int:
        return self.size + self.left + self.right

    @property
    def has_pads(self) -> bool:
        return bool(self.left or self.right)


def checked_axes(shape: Any, pads: Any, paddings_contiguous: bool = True) -> list[Axis]:
    sizes, paddings_contiguous = _integers("shape", shape), switch("paddings_contiguous", paddings_contiguous)
    if len(sizes) > MAX_RANK:
        raise npuemu.UsageError(f"the input has {len(sizes)} axes, and can have at most {MAX_RANK}")
    if min(sizes, default=0) < 0:
        raise npuemu.UsageError(f"`shape` cannot have a negative size, as {tuple(sizes)} has")
    axes = [Axis(size, *pair) for size, pair in zip(sizes, _pairs(pads, len(sizes), paddings_contiguous), strict=True)]
    for number, axis in enumerate(axes):
        what = f"axis {number} has {axis.size} elements and `pads` of ({axis.left}, {axis.right})"
        if axis.has_pads and not axis.size:
            raise npuemu.UsageError(f"{what}: an empty axis has no edge to repeat")
        if min(axis.size + axis.left, axis.size + axis.right, axis.padded) < 0:
            raise npuemu.UsageError(f"{what}, which crop more than it has")
    return axes


def _pairs(pads: Any, rank: int, paddings_contiguous: bool) -> list[tuple[int, int]]:
    items = pads.tolist() if hasattr(pads, "tolist") else pads
    if not isinstance(items, list | tuple):
        raise npuemu.UsageError(f"`pads` must be [[before, after], ...] with a pair for each axis, not {pads!r}")
    if any(hasattr(item, "__len__") for item in items):
        rows = [_integers("pads", item) for item in items]
        if any(len(row) != 2 for row in rows):
            raise npuemu.UsageError(f"each item of `pads` must be a pair [before, after], unlike in {items!r}")
        if len(rows) != rank:
            raise npuemu.UsageError(f"`pads` has {len(rows)} pairs, and the input has {rank} axes; give one for each")
        return [(row[0], row[1]) for row in rows]
    flat = _integers("pads", items)
    if len(flat) != 2 * rank:
        raise npuemu.UsageError(f"`pads` has {len(flat)} numbers, and the input's {rank} axes need {2 * rank}")
    return list(zip(*((flat[::2], flat[1::2]) if paddings_contiguous else (flat[:rank], flat[rank:])), strict=True))


def _integers(name: str, values: Any) -> list[int]:
    try:
        if not any(isinstance(value, bool | np.bool_) for value in values):
            return [operator.index(value) for value in values]
    except TypeError:
        pass
    raise npuemu.UsageError(f"`{name}` must hold whole numbers, not {values!r}")


def merged(axes: list[Axis]) -> list[Axis]:
    """Without the axes that are 1 long before and after, and with unpadded neighbours as one."""
    kept: list[Axis] = []
    joins = False
    for axis in axes:
        if axis.size == axis.padded == 1:
            joins &= not axis.has_pads
        elif joins and not axis.has_pads:
            kept[-1] = Axis(kept[-1].size * axis.size, 0, 0)
        else:
            kept.append(axis)
            joins = not axis.has_pads
    return kept or [Axis(1, 0, 0)]


def element_bytes(name: str, dtype: Any) -> int:
    """The size of a type that is given by name, as a NumPy type or as a torch type."""
    if type(dtype).__module__ == "torch" or isinstance(dtype, str):
        dtype = str(dtype).strip().lower().removeprefix("torch.")
        if dtype not in np.sctypeDict:
            __import__("ml_dtypes")  # which teaches NumPy bfloat16 and the 8-bit floats
    try:
        found = np.dtype(dtype)
    except (TypeError, ValueError, SyntaxError):
        raise npuemu.UsageError(f"`{name}` must be an element type, not {dtype!r}") from None
    is_sub_byte = re.fullmatch(r"(u?int|float)[1-7](_.*)?", found.name)
    if found.itemsize not in ELEMENT_BYTES or found.hasobject or is_sub_byte:
        raise npuemu.UsageError(f"`{name}` has elements of type {found}; pad_edge moves those of 1, 2, 4 or 8 bytes")
    return int(found.itemsize)


def checked_input(x: Any) -> Array:
    """Any contiguous array or CPU tensor whose elements are 1, 2, 4 or 8 bytes."""
    torch = sys.modules.get("torch")
    name = str(getattr(x, "dtype", "")).removeprefix("torch.")
    if torch and isinstance(x, torch.Tensor) and name.startswith(("bfloat", "float8")):
        raw = f"int{8 * element_bytes('x', name)}"
        return input_array("x", x.detach().view(getattr(torch, raw)), [raw]).view(name)
    array = input_array("x", x, [x.dtype.name if isinstance(x, np.ndarray) else name])
    element_bytes("x", array.dtype)
    return array


def reference(x: Any, pads: Any, *, paddings_contiguous: bool = True) -> Array:
    """On every axis, `y[i] = x[clamp(i - before, 0, size - 1)]`."""
    y = checked_input(x)
    for number, axis in enumerate(checked_axes(y.shape, pads, paddings_contiguous)):
        y = y.take((np.arange(axis.padded) - axis.left).clip(0, max(axis.size - 1, 0)), number)
    return y if y.ndim else y.copy()
