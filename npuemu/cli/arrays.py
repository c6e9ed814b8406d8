"""The inputs and the result of `npuemu op`: generated, or in .npy files and images."""

import io
import tokenize
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from npuemu.cli import images
from npuemu.errors import UsageError
from npuemu.files import atomic_write
from npuemu.isa.dtypes import DataType
from npuemu.isa.memory import Array

MAX_ELEMENTS = 2**28


def describe(array: Array) -> str:
    return f"{'x'.join(map(str, array.shape)) or 'scalar'} {array.dtype.name}"


def generate(shape: Sequence[int], dtype: str, seed: int) -> Array:
    """Integers over their whole range, or floats from -1 to 1."""
    random = np.random.default_rng(seed)
    if DataType(dtype).is_float():
        values = random.random(shape, np.float32)
        values *= 2
        values -= 1
        return values.astype(DataType(dtype).numpy, copy=False)
    limits = np.iinfo(np.dtype(dtype))
    integers: Array = random.integers(limits.min, limits.max, shape, np.dtype(dtype), endpoint=True)
    return integers


def load(
    path: Path, dtypes: Sequence[str], dtype: str | None, may_be_image: bool, is_planar: bool, is_batched: bool
) -> tuple[Array, str]:
    """An array in C order, of `dtype` or else of one of `dtypes`, and a few words on where it came from."""
    try:
        with path.open("rb") as stream:
            magic = stream.read(6)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if magic == np.lib.format.MAGIC_PREFIX:
        array, changes = _read_npy(path), list[str]()
    elif not magic:
        raise UsageError(f"{path} is empty")
    elif magic.startswith(b"PK"):
        raise UsageError(f"{path} is an archive, such as .npz or .pt; save one array with numpy.save")
    elif may_be_image:
        array, changes = images.read(path)
        if is_planar:
            array, dtype = np.atleast_3d(array).transpose(2, 0, 1)[None], dtype or dtypes[0]
            changes.append("channels moved first")
        elif is_batched and array.shape[2:] == (2,):  # AIPP has no format for grey with alpha
            array = array[..., :1]
            changes.append("alpha dropped")
    else:
        raise UsageError(f"{path} is not a .npy file; save the array with numpy.save")

    if dtype and dtype != array.dtype.name:
        changes.append(f"converted from {array.dtype.name}")
        array = _convert(path, array, dtype)
    if array.dtype.name not in dtypes:
        raise UsageError(
            f"{path} holds {array.dtype.name}, and this operator takes {', '.join(dtypes)}; --dtype converts it"
        )
    return np.array(array, array.dtype.newbyteorder("="), order="C"), ", ".join([f"from {path}", *changes])


def check_savable(path: Path, like: Array | None, is_planar: bool = False) -> None:
    """Refuse a name under which a result with the type and channels of the image `like` could not be saved."""
    if path.suffix.lower() == ".npy":
        return
    if like is None:
        raise UsageError(f"--save {path}: the result is an array, so the name must end in .npy")
    if is_planar:
        pixels = _picture(like, path)
        if not np.array_equal(pixels.transpose(2, 0, 1), like[0]):
            raise UsageError(f"--save {path}: the input is not whole numbers from 0 to 255; save the result as .npy")
        like = pixels
    images.write(np.zeros((1, 1, *like.shape[2:]), like.dtype), path, io.BytesIO())


def save(array: Array, path: Path, is_planar: bool = False) -> None:
    with atomic_write(path) as stream:
        if path.suffix.lower() == ".npy":
            # .npy has no name for bfloat16, and float32 holds it exactly
            np.save(stream, array.astype(np.float32) if array.dtype.name == "bfloat16" else array, allow_pickle=False)
        else:
            images.write(_picture(array, path) if is_planar else array, path, stream)


def _picture(planes: Array, path: Path) -> Array:
    """Floats of [1, channels, height, width] as pixels. What a filter overshoots by is cut off."""
    if planes.ndim != 4 or len(planes) != 1:
        raise UsageError(f"--save {path}: only an array of 1xCxHxW is a picture; save this as .npy")
    pixels: Array = np.rint(np.nan_to_num(planes[0].astype(np.float32))).clip(0, 255).astype(np.uint8)
    return pixels.transpose(1, 2, 0)


def _read_npy(path: Path) -> Array:
    """Mapped, not read, so that a file that is too large or cut short is refused at once."""
    try:
        with warnings.catch_warnings(action="ignore"):
            array: Array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (OSError, ValueError, EOFError, OverflowError, SyntaxError, TypeError, tokenize.TokenError) as error:
        if "Python objects" in str(error):
            raise UsageError(f"{path} holds pickled objects, which npuemu never loads; save plain numbers") from None
        raise UsageError(f"{path} is cut short or damaged: {error}") from None
    if array.dtype.kind not in "biuf":
        raise UsageError(f"{path} holds {array.dtype}, not real numbers")
    if array.size > MAX_ELEMENTS:
        raise UsageError(f"{path} has {array.size:,} elements, and an input can have at most {MAX_ELEMENTS:,}")
    return array


def _convert(path: Path, array: Array, dtype: str) -> Array:
    """Floats may be rounded, but no value may overflow, or lose its fraction to an integer type."""
    with np.errstate(all="ignore"):
        converted = array.astype(DataType(dtype).numpy)
    lost = np.isinf(converted) != np.isinf(array) if DataType(dtype).is_float() else converted != array
    if lost.any():
        raise UsageError(f"{path} holds {array.flat[lost.argmax()]!s}, which {dtype} cannot")
    return converted
