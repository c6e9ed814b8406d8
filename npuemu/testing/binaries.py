"""The vendor's .bin inputs and goldens: an array's bare bytes, with neither its type nor its shape."""

import math
import os
from collections.abc import Sequence
from importlib import import_module
from numbers import Integral
from typing import Any

import numpy as np

from npuemu.errors import UsageError
from npuemu.files import atomic_write
from npuemu.isa.memory import Array
from npuemu.testing.comparison import as_array

_TEXT_POINTER = b"version https://git-lfs"


def load_bin(path: str | os.PathLike[str], dtype: Any, shape: int | Sequence[int] | None = None) -> Array:
    """A file as `numpy.ndarray.tofile` wrote it: flat, or of `shape`, in which one length may be -1."""
    element = element_type(dtype)
    try:
        with open(path, "rb") as stream:
            size, start = os.fstat(stream.fileno()).st_size, stream.read(len(_TEXT_POINTER))
            if start.startswith(np.lib.format.MAGIC_PREFIX):
                raise UsageError(f"{path} is a .npy file, not bare bytes; read it with numpy.load")
            if start == _TEXT_POINTER:
                raise UsageError(f"{path} is a Git LFS pointer, not the data; run `git lfs pull`")
            lengths = _fitted(path, size, element, shape)
            stream.seek(0)
            return np.fromfile(stream, np.uint8, size).view(element).reshape(lengths)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def save_bin(array: Any, path: str | os.PathLike[str]) -> None:
    """Write an array or CPU torch tensor in C order, as the vendor's verify_result.py reads it."""
    values = as_array("array", array)
    values = np.ascontiguousarray(values, element_type(values.dtype).newbyteorder("="))
    with atomic_write(path) as stream:
        stream.write(values.reshape(-1).view(np.uint8).data)


def element_type(dtype: Any) -> np.dtype[Any]:
    """The NumPy type of a name, or of a type from NumPy, torch or asc."""
    is_numpy = isinstance(dtype, type | np.dtype)
    name = dtype if is_numpy else str(dtype).removeprefix("torch.").lower()
    if name == "float" or name is float:
        raise UsageError("`float` is 4 bytes in a kernel and 8 in NumPy; say float32 or float64")
    if not is_numpy and name.startswith(("bfloat", "float8", "int4", "uint4")):
        import_module("ml_dtypes")
    try:
        element: np.dtype[Any] = np.dtype(name)
    except TypeError:
        raise UsageError(f"there is no data type {dtype!r}") from None
    if element.name in ("int4", "uint4"):
        raise UsageError(f"{element.name} is packed two to a byte; use uint8")
    if not (element.kind in "biu" or "float" in element.name):
        raise UsageError(f"{dtype!r} is not a type of real numbers")
    return element


def _fitted(path: object, size: int, element: np.dtype[Any], shape: Any) -> tuple[int, ...]:
    lengths = (-1,) if shape is None else tuple(shape) if np.iterable(shape) else (shape,)
    if not all(isinstance(length, Integral) and int(length) >= -1 for length in lengths) or lengths.count(-1) > 1:
        raise UsageError(f"a shape is whole numbers, of which one may be -1, not {shape!r}")
    if not size and 0 not in lengths:
        raise UsageError(f"{path} is empty")
    known = math.prod(int(length) for length in lengths if length != -1)
    needed = known * element.itemsize
    if -1 in lengths:
        if not needed or size % needed:
            unit = f"{element.name} elements" if known == 1 else f"slices of {known:,} {element.name} elements"
            raise UsageError(f"{path} has {size:,} bytes, which is no whole number of {unit}, at {needed:,} bytes each")
    elif size != needed:
        fits = known and size % known == 0 and size // known in (1, 2, 4, 8)
        other = f"; that shape would fit {size // known}-byte elements" if fits else ""
        raise UsageError(f"{path} has {size:,} bytes, and {element.name} of shape {lengths} takes {needed:,}{other}")
    return lengths
