"""Images as arrays of height x width, or height x width x channels."""

import warnings
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from npuemu.errors import UsageError
from npuemu.isa.memory import Array

FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_ORIENTATION = 0x0112


def read(path: Path) -> tuple[Array, list[str]]:
    """The pixels as a viewer shows them, and what was done to get them. Deep grey images are float32."""
    try:
        with warnings.catch_warnings(action="ignore"):
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            with Image.open(path, formats=FORMATS) as image:
                if getattr(image, "is_animated", False) and image.format != "MPO":  # a photograph and its preview
                    raise UsageError(f"{path} has several frames; save one, or all of them as a .npy batch")
                if len(image.getbands()) > 1 and any(_is_deep(tile[0], tile[3]) for tile in image.tile):
                    raise UsageError(f"{path} has 16-bit colour, of which only 8 bits can be read; save it as .npy")
                return _pixels(image)
    except UsageError:
        raise
    except UnidentifiedImageError:
        raise UsageError(f"{path} is neither a .npy file nor an image ({', '.join(FORMATS)})") from None
    except (Image.DecompressionBombWarning, Image.DecompressionBombError):
        raise UsageError(f"{path} has more than the limit of {Image.MAX_IMAGE_PIXELS:,} pixels") from None
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, IndexError) as error:
        raise UsageError(f"{path} is cut short or damaged: {error}") from None


def write(array: Array, path: Path, stream: BinaryIO) -> None:
    """Write to `stream` in the format that the suffix of `path` names."""
    kind = Image.registered_extensions().get(path.suffix.lower())
    if kind not in FORMATS:
        raise UsageError(f"--save {path}: the name must end in .npy or an image's suffix, such as .png")
    if array.dtype != np.uint8 or array.shape[2:] not in ((), (1,), (2,), (3,), (4,)):
        raise UsageError(f"--save {path}: only one uint8 image of up to 4 channels is a picture; save this as .npy")
    try:
        Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array).save(stream, kind)
    except (OSError, ValueError) as error:
        raise UsageError(f"--save {path}: {error}; save it as .png or .npy") from None


def _is_deep(decoder: str, arguments: object) -> bool:
    """Whether the file has samples wider than the bytes to which Pillow reduces all colour."""
    if decoder.startswith("ppm") and isinstance(arguments, tuple):
        return bool(arguments[-1] > 255)
    return any(f";16{order}" in str(arguments) for order in "BLN")


def _pixels(image: Image.Image) -> tuple[Array, list[str]]:
    changes = []
    if image.getexif().get(_ORIENTATION) in range(2, 9):
        image = ImageOps.exif_transpose(image)
        changes.append("turned as its EXIF tag says")
    if image.mode.startswith(("I", "F")):
        return np.asarray(image, np.float32), [*changes, "deep grey read as float32"]
    mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * image.has_transparency_data
    if mode != image.mode:
        changes.append(f"{'palette' if image.mode == 'P' else image.mode} converted to {mode}")
    return np.asarray(image.convert(mode)), changes
