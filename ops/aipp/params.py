"""The binary block of dynamic parameters: a header, and then a record for each frame."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

import npuemu

from ..arguments import Array, input_array
from .config import MAX_BYTES, file_bytes
from .fields import Entry, Fields
from .settings import Format, Frame, Source

MAX_FRAMES = 127

_HEADER = (
    ("inputFormat", "u1", 0, "input_format"),
    ("cscSwitch", "i1", 1, "csc_switch"),
    ("rbuvSwapSwitch", "i1", 2, "rbuv_swap_switch"),
    ("axSwapSwitch", "i1", 3, "ax_swap_switch"),
    ("batchNum", "i1", 4, "batch_num"),
    ("srcImageSizeW", "<i4", 8, "src_image_size_w"),
    ("srcImageSizeH", "<i4", 12, "src_image_size_h"),
    *((f"cscMatrixR{r}C{c}", "<i2", 16 + 6 * r + 2 * c, f"matrix_r{r}c{c}") for r in range(3) for c in range(3)),
    *((f"cscOutputBiasR{c}", "u1", 40 + c, f"output_bias_{c}") for c in range(3)),
    *((f"cscInputBiasR{c}", "u1", 43 + c, f"input_bias_{c}") for c in range(3)),
)
"""Each field's name, type and offset, and its name in ATC's files."""
_RECORD = (
    ("cropSwitch", "i1", 0, "crop"),
    ("scfSwitch", "i1", 1, "resize"),
    ("paddingSwitch", "i1", 2, "padding"),
    ("rotateSwitch", "i1", 3, "support_rotation"),
    ("cropStartPosW", "<i4", 8, "load_start_pos_w"),
    ("cropStartPosH", "<i4", 12, "load_start_pos_h"),
    ("cropSizeW", "<i4", 16, "crop_size_w"),
    ("cropSizeH", "<i4", 20, "crop_size_h"),
    ("paddingSizeTop", "<i4", 40, "top_padding_size"),
    ("paddingSizeBottom", "<i4", 44, "bottom_padding_size"),
    ("paddingSizeLeft", "<i4", 48, "left_padding_size"),
    ("paddingSizeRight", "<i4", 52, "right_padding_size"),
    *((f"dtcPixelMeanChn{c}", "<i2", 56 + 2 * c, f"mean_chn_{c}") for c in range(4)),
    *((f"dtcPixelMinChn{c}", "<f2", 64 + 2 * c, f"min_chn_{c}") for c in range(4)),
    *((f"dtcPixelVarReciChn{c}", "<f2", 72 + 2 * c, f"var_reci_chn_{c}") for c in range(4)),
)
HEADER_BYTES, RECORD_BYTES = 64, 96
OFFSETS = {name: offset for name, _, offset, _ in (*_HEADER, *_RECORD)}
"""In bytes, from the start of the header or of a record."""


def read_params(params: Any) -> bytes:
    """The block's bytes, from bytes, a uint8 array, or the path of a file that holds just them."""
    if isinstance(params, str | os.PathLike):
        params = file_bytes(params, "the parameters in")
    elif not isinstance(params, bytes | bytearray | memoryview):
        params = input_array("params", params, ("uint8",))
    if memoryview(params).nbytes > MAX_BYTES:
        raise npuemu.UsageError(f"`params` is larger than the limit of {MAX_BYTES >> 10} KiB")
    return bytes(memoryview(params))


def unpacked(block: bytes, batch: int) -> tuple[Fields, list[Fields]]:
    """The header and the records, as the fields of a static configuration."""
    if len(block) < HEADER_BYTES:
        raise npuemu.UsageError(f"`params` has {len(block)} bytes, and its header alone takes {HEADER_BYTES}")
    header = _entries(block, _HEADER, HEADER_BYTES, 0, "the header of `params`")
    fields, code = Fields(header, "the header of `params`"), header["input_format"]
    if int(code.value) not in list(Format):
        codes = ", ".join(f"{kind.value} ({kind.name})" for kind in Format)
        raise fields.error("input_format", f"is {code.value}, and must be one of {codes}")
    header["input_format"] = code._replace(value=Format(int(code.value)).name)
    if (count := fields.integer("batch_num", 1, MAX_FRAMES)) != batch:
        raise fields.error("batch_num", f"is {count}, but the batch of images has {batch}")
    if len(block) < (needed := HEADER_BYTES + batch * RECORD_BYTES):
        raise npuemu.UsageError(
            f"`params` is cut short: it has {len(block)} bytes, and a batch of {batch} takes {needed}"
        )
    places = {HEADER_BYTES + frame * RECORD_BYTES: f"frame {frame} of `params`" for frame in range(batch)}
    return fields, [Fields(_entries(block, _RECORD, RECORD_BYTES, at, place), place) for at, place in places.items()]


def packed(source: Source, frames: Sequence[Frame]) -> bytes:
    if len(frames) > MAX_FRAMES or any(frame.fill for frame in frames):
        raise npuemu.UsageError(f"`dynamic` parameters hold at most {MAX_FRAMES} frames, and pad only with 0")
    switches, matrix = (source.converts, source.swaps, source.skips_alpha), sum(source.matrix, ())
    header = source.format, *switches, len(frames), source.width, source.height, *matrix
    block = _filled(_HEADER, HEADER_BYTES, (*header, *source.out_bias, *source.in_bias))
    for crops, pads, rows, columns, mean, minimum, scale, _ in frames:
        window = (
            columns.start,
            rows.start,
            columns.size,
            rows.size,
            rows.before,
            rows.after,
            columns.before,
            columns.after,
        )
        block += _filled(_RECORD, RECORD_BYTES, (crops, 0, pads, 0, *window, *mean, *minimum, *scale))
    return block


def _layout(table: Sequence[tuple[str, str, int, str]], size: int) -> np.dtype[Any]:
    names, formats, offsets, _ = zip(*table, strict=True)
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})


def _entries(
    block: bytes, table: Sequence[tuple[str, str, int, str]], size: int, at: int, place: str
) -> dict[str, Entry]:
    values = np.frombuffer(block, _layout(table, size), 1, at)[0].item()
    return {key: Entry(name, repr(value), place) for (name, _, _, key), value in zip(table, values, strict=True)}


def _filled(table: Sequence[tuple[str, str, int, str]], size: int, values: tuple[float, ...]) -> bytes:
    data = bytearray(size)
    record: Array = np.frombuffer(data, _layout(table, size))
    record[0] = values
    return bytes(data)
