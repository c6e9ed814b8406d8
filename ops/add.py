"""z = x + y on the vector cores: the plainest kernel that overlaps copying with computing."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import npuemu
from npuemu import asc

from .arguments import MAX_ELEMENTS, Array, ChipLike, core_count, element_type, input_array, target_chip, whole_number

__all__ = ["DTYPES", "Tiling", "reference", "run", "tiling"]

DTYPES = ("float16", "float32", "int16", "int32")
BLOCK = 32
MAX_BUFFERS = 8
"""Each buffer of a queue holds one id of its event, and an event has eight."""
MAX_COPY_BYTES = 2**21 - BLOCK
MAX_LENGTH = MAX_ELEMENTS - MAX_COPY_BYTES
"""The loop's counter steps one tile past the end, and must still be an int32."""
SMALL_TILE_BYTES, LARGE_TILE_BYTES = 2048, 16384
"""The range of default tiles."""


@dataclass(frozen=True)
class Tiling:
    """Each of `cores` takes `per_core` elements, the last one what is left, in tiles of `tile` elements."""

    length: int
    dtype: str
    tile: int
    buffers: int
    cores: int
    per_core: int


def run(x: Any, y: Any, *, tile: int | None = None, buffers: int = 2, cores: int | None = None) -> Array:
    """The sum of two arrays of one shape and type, in one launch on the current device. Integers wrap."""
    first, _ = _operands(x, y)
    plan = tiling(length=first.size, dtype=first.dtype, tile=tile, buffers=buffers, cores=cores)
    z = np.empty(first.shape, first.dtype)
    add[plan.cores](x, y, z, plan.length, plan.per_core, plan.tile, plan.buffers)
    return z


def tiling(
    *,
    length: int,
    dtype: DTypeLike,
    chip: ChipLike = None,
    tile: int | None = None,
    buffers: int = 2,
    cores: int | None = None,
) -> Tiling:
    """How `run` splits `length` elements. It uses at most `cores`, and no more of them than there are tiles."""
    target, element = target_chip(chip), element_type("dtype", dtype, DTYPES)
    length = whole_number("length", length, MAX_LENGTH, least=0, why="a kernel's offsets are int32")
    buffers = whole_number("buffers", buffers, MAX_BUFFERS, why="each takes one of the eight ids of an event")
    cores = core_count(cores, target.vector_cores, "vector")

    size, per_block = element.itemsize, BLOCK // element.itemsize
    largest = min(target.ub_bytes // (3 * buffers), MAX_COPY_BYTES) // BLOCK * per_block
    if tile is None:
        share = _round_up(-(-length // cores), per_block)
        tile = max(min(max(share, SMALL_TILE_BYTES // size), LARGE_TILE_BYTES // size, largest), 1)
    why = f"{buffers} buffers each of x, y and z in {element.name} must fit the {target.ub_bytes} bytes of UB"
    tile = whole_number("tile", tile, largest, why=why)

    if not length:
        return Tiling(length, element.name, tile, buffers, cores=1, per_core=0)
    cores = min(cores, -(-length // tile))
    per_core = min(_round_up(-(-length // cores), per_block), length)
    return Tiling(length, element.name, tile, buffers, -(-length // per_core), per_core)


def reference(x: Any, y: Any) -> Array:
    """The same sum in plain NumPy."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(np.add(*_operands(x, y)))


@asc.jit
def add(
    x: asc.GlobalAddress,
    y: asc.GlobalAddress,
    z: asc.GlobalAddress,
    length: int,
    per_core: int,
    tile: int,
    buffers: asc.ConstExpr[int],
) -> None:
    first = asc.get_block_idx() * per_core
    mine = length - first
    if mine > per_core:
        mine = per_core
    x_gm, y_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + first)
    y_gm.set_global_buffer(y + first)
    z_gm.set_global_buffer(z + first)

    # x and y share a queue: two queues would share the event's ids, and could have only four buffers each.
    size = x.dtype.sizeof()
    room = (tile * size + BLOCK - 1) // BLOCK * BLOCK // size
    pipe = asc.TPipe()
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(inputs, buffers, 2 * room * size)
    pipe.init_buffer(outputs, buffers, room * size)
    no_padding = asc.DataCopyPadExtParams(x.dtype, False, 0, 0, 0)

    for start in range(0, mine, tile):
        count = mine - start
        if count > tile:
            count = tile
        burst = asc.DataCopyExtParams(1, count * size, 0, 0, 0)

        xy = inputs.alloc_tensor(x.dtype)
        asc.data_copy_pad(xy, x_gm[start:], burst, no_padding)
        asc.data_copy_pad(xy[room:], y_gm[start:], burst, no_padding)
        inputs.enque(xy)

        xy, total = inputs.deque(x.dtype), outputs.alloc_tensor(x.dtype)
        asc.add(total, xy, xy[room:], count)
        inputs.free_tensor(xy)
        outputs.enque(total)

        total = outputs.deque(x.dtype)
        asc.data_copy_pad(z_gm[start:], total, burst)
        outputs.free_tensor(total)


def _operands(x: Any, y: Any) -> tuple[Array, Array]:
    first, second = input_array("x", x, DTYPES), input_array("y", y, DTYPES)
    if first.dtype != second.dtype:
        raise npuemu.UsageError(f"`x` is {first.dtype} and `y` is {second.dtype}; convert one to the other's type")
    if first.shape != second.shape:
        raise npuemu.UsageError(f"`x` has shape {first.shape} and `y` has {second.shape}; add does not broadcast")
    return first, second


def _round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit
