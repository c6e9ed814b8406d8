"""Softmax along the last axis, on the vector cores. float16 is widened, and all arithmetic is in float32."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import npuemu
from npuemu import asc

from .arguments import Array, ChipLike, core_count, element_type, input_array, target_chip, whole_number
from .rows import (
    BLOCK,
    DTYPES,
    MAX_BURSTS,
    REPEAT,
    SPARE_BYTES,
    Tiling,
    as_rows,
    buffer_count,
    default_rows,
    load_piece,
    padded,
    spread,
)

__all__ = ["DTYPES", "Tiling", "reference", "run", "tiling"]


def run(x: Any, *, rows: int | None = None, buffers: int = 2, cores: int | None = None) -> Array:
    """exp(x) / sum(exp(x)) along the last axis, in one launch on the current device."""
    source = input_array("x", x, DTYPES)
    plan = tiling(shape=source.shape, dtype=source.dtype, rows=rows, buffers=buffers, cores=cores)
    y = np.empty(source.shape, source.dtype)
    shared = (x, y, plan.height, plan.width, plan.per_core, plan.columns)
    if plan.passes == 1:
        softmax[plan.cores](*shared, plan.rows, plan.buffers)
    else:
        softmax_of_long_rows[plan.cores](*shared, plan.buffers)
    return y


def tiling(
    *,
    shape: Sequence[int],
    dtype: DTypeLike,
    chip: ChipLike = None,
    rows: int | None = None,
    buffers: int = 2,
    cores: int | None = None,
) -> Tiling:
    """How `run` splits an array of `shape`. It uses at most `cores`, and no more of them than there are tiles."""
    target, element = target_chip(chip), element_type("dtype", dtype, DTYPES)
    height, width = as_rows(shape, "softmax")
    buffers, cores = buffer_count(buffers), core_count(cores, target.vector_cores, "vector")

    # A column takes its place in both queues, and two float32 elements of scratch. A row adds its totals.
    size, room = element.itemsize, target.ub_bytes - SPARE_BYTES
    columns, column_bytes = padded(width, element), 2 * buffers * size + 8
    largest, passes = min(room // (columns * column_bytes + 2 * BLOCK + REPEAT), MAX_BURSTS), 1
    if largest < 1:
        columns, largest, passes = min(room // column_bytes, width - 1) // REPEAT * REPEAT, 1, 3
    if columns < 1:
        raise npuemu.UsageError(f"{target.ub_bytes} bytes of UB are too few for softmax with {buffers} buffers")
    if rows is None:
        rows = default_rows(height, columns * size, cores, largest)
    why = f"{buffers} buffers each of x and y, and scratch, must fit the {target.ub_bytes} bytes of UB"
    rows = whole_number("rows", rows, largest, why=why)
    return Tiling(height, width, element.name, rows, columns, passes, buffers, *spread(height, rows, cores))


def reference(x: Any) -> Array:
    """The same in plain NumPy, computed in float64."""
    source = input_array("x", x, DTYPES)
    as_rows(source.shape, "softmax")
    wide = source.astype(np.float64)
    with np.errstate(invalid="ignore"):
        powers = np.exp(wide - wide.max(axis=-1, keepdims=True, initial=-np.inf))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True), source.dtype)


@asc.jit
def softmax(
    x: asc.GlobalAddress,
    y: asc.GlobalAddress,
    height: int,
    width: int,
    per_core: int,
    columns: int,
    rows: int,
    buffers: asc.ConstExpr[int],
) -> None:
    first = asc.get_block_idx() * per_core
    mine = height - first
    if mine > per_core:
        mine = per_core
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + first * width)
    y_gm.set_global_buffer(y + first * width)

    # The library takes its scratch from the UB that these leave.
    size = x.dtype.sizeof()
    pipe = asc.TPipe()
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    sums, maxima = asc.TBuf(asc.TPosition.VECCALC), asc.TBuf(asc.TPosition.VECCALC)
    pipe.init_buffer(inputs, buffers, rows * columns * size)
    pipe.init_buffer(outputs, buffers, rows * columns * size)
    pipe.init_buffer(sums, rows * BLOCK)
    pipe.init_buffer(maxima, rows * BLOCK)

    for row in range(0, mine, rows):
        count = mine - row
        if count > rows:
            count = rows
        bursts = asc.DataCopyExtParams(count, width * size, 0, 0, 0)

        tile = inputs.alloc_tensor(x.dtype)
        asc.data_copy_pad(tile, x_gm[row * width :], bursts, asc.DataCopyPadExtParams(x.dtype, False, 0, 0, 0))
        inputs.enque(tile)

        tile, result = inputs.deque(x.dtype), outputs.alloc_tensor(x.dtype)
        tile.set_shape_info(asc.ShapeInfo(asc.array(asc.int32, [count, columns]), asc.array(asc.int32, [count, width])))
        asc.adv.softmax(result, sums.get(asc.float32), maxima.get(asc.float32), tile, asc.adv.SoftmaxTiling())
        inputs.free_tensor(tile)
        outputs.enque(result)

        result = outputs.deque(x.dtype)
        asc.data_copy_pad(y_gm[row * width :], result, bursts)
        outputs.free_tensor(result)


@asc.jit
def softmax_of_long_rows(
    x: asc.GlobalAddress,
    y: asc.GlobalAddress,
    height: int,
    width: int,
    per_core: int,
    columns: int,
    buffers: asc.ConstExpr[int],
) -> None:
    """Reads a row for its maximum, for its sum, and for the result. Each is gathered by column, and reduced once."""
    first = asc.get_block_idx() * per_core
    end = first + per_core
    if end > height:
        end = height
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    y_gm.set_global_buffer(y)

    size = x.dtype.sizeof()
    pipe = asc.TPipe()
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    work = asc.TBuf(asc.TPosition.VECCALC)
    pipe.init_buffer(inputs, buffers, columns * size)
    pipe.init_buffer(outputs, buffers, columns * size)
    pipe.init_buffer(work, 2 * columns * 4 + BLOCK)
    wide = work.get(asc.float32)
    running, reduced = wide[columns:], wide[2 * columns :]

    for row in range(first, end):
        x_row, y_row = x_gm[row * width :], y_gm[row * width :]
        load_piece(running, inputs, x_row, columns, columns)
        for start in range(columns, width, columns):
            count = load_piece(wide, inputs, x_row[start:], width - start, columns)
            asc.max(running, running, wide, count)
        asc.reduce_max(reduced, running, wide, columns)
        shift = reduced.get_value(0) * -1.0

        asc.duplicate(running, 0.0, columns)
        for start in range(0, width, columns):
            count = load_piece(wide, inputs, x_row[start:], width - start, columns)
            asc.adds(wide, wide, shift, count)
            asc.exp(wide, wide, count)
            asc.add(running, running, wide, count)
        asc.reduce_sum(reduced, running, wide, columns)

        asc.duplicate(running, reduced.get_value(0), columns)
        for start in range(0, width, columns):
            count = load_piece(wide, inputs, x_row[start:], width - start, columns)
            asc.adds(wide, wide, shift, count)
            asc.exp(wide, wide, count)
            result = outputs.alloc_tensor(x.dtype)
            if size == 4:
                asc.div(result, wide, running, count)
            else:
                asc.div(wide, wide, running, count)
                asc.cast(result, wide, asc.RoundMode.CAST_RINT, count)
            outputs.enque(result)

            result = outputs.deque(x.dtype)
            asc.data_copy_pad(y_row[start:], result, asc.DataCopyExtParams(1, count * size, 0, 0, 0))
            outputs.free_tensor(result)
