"""What the operators that work along the last axis share: their tiling, and loading a piece of a row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import npuemu
from npuemu import asc

from .arguments import MAX_ELEMENTS, whole_number

DTYPES = ("float16", "float32")
BLOCK, REPEAT = 32, 256
MAX_BUFFERS = 8
MAX_BURSTS = 4095
MAX_SIZE = MAX_ELEMENTS - 2**21
"""A loop's counter steps one tile past the end, and must still be an int32."""
SMALL_TILE_BYTES, LARGE_TILE_BYTES = 2048, 32768
"""The range of default tiles."""
SPARE_BYTES = 1024
"""UB that is kept free, besides what grows with the tile."""


@dataclass(frozen=True)
class Tiling:
    """Each of `cores` takes `per_core` of the `height` rows, in tiles of `rows` by `columns`.

    `columns` includes the padding to whole blocks. If it is less than `width`, each row is read in several `passes`.
    """

    height: int
    width: int
    dtype: str
    rows: int
    columns: int
    passes: int
    buffers: int
    cores: int
    per_core: int


def as_rows(shape: Sequence[int], operator: str) -> tuple[int, int]:
    """The height and width. An empty array has no rows."""
    if not isinstance(shape, Sequence) or not shape:
        raise npuemu.UsageError(f"{operator} needs a shape with at least one axis, not {shape!r}")
    sides = [whole_number(f"shape[{axis}]", side, least=0) for axis, side in enumerate(shape)]
    size = whole_number("x.size", math.prod(sides), MAX_SIZE, least=0, why="a kernel's offsets are int32")
    return (size // sides[-1], sides[-1]) if size else (0, 0)


def buffer_count(buffers: int) -> int:
    return whole_number("buffers", buffers, MAX_BUFFERS, why="each takes one of the eight ids of an event")


def padded(width: int, element: np.dtype[Any]) -> int:
    """The columns of a row that is filled out to whole blocks."""
    per_block = BLOCK // element.itemsize
    return -(-max(width, 1) // per_block) * per_block


def default_rows(height: int, row_bytes: int, cores: int, largest: int) -> int:
    share = max(-(-height // cores), SMALL_TILE_BYTES // row_bytes)
    return max(min(share, LARGE_TILE_BYTES // row_bytes, largest, height), 1)


def spread(height: int, rows: int, cores: int) -> tuple[int, int]:
    """The cores to use, which are no more than the tiles, and the rows of each."""
    per_core = -(-height // min(cores, max(-(-height // rows), 1)))
    return -(-height // per_core) if height else 1, per_core


@asc.jit
def load_piece(wide: asc.LocalTensor, inputs: asc.TQue, source: asc.GlobalTensor, left: int, columns: int) -> int:
    """Bring up to `columns` of the `left` elements into `wide` as float32, and return how many."""
    count, size = left, source.dtype.sizeof()
    if count > columns:
        count = columns
    piece = inputs.alloc_tensor(source.dtype)
    burst = asc.DataCopyExtParams(1, count * size, 0, 0, 0)
    asc.data_copy_pad(piece, source, burst, asc.DataCopyPadExtParams(source.dtype, False, 0, 0, 0))
    inputs.enque(piece)

    piece = inputs.deque(source.dtype)
    if size == 4:
        asc.muls(wide, piece, 1.0, count)
    else:
        asc.cast(wide, piece, asc.RoundMode.CAST_NONE, count)
    inputs.free_tensor(piece)
    return count
