"""Root-mean-square normalisation along the last axis, on the vector cores. All arithmetic is in float32."""

import numbers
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


def run(
    x: Any, gamma: Any, epsilon: float = 1e-6, *, rows: int | None = None, buffers: int = 2, cores: int | None = None
) -> Array:
    """x / sqrt(mean(x²) + epsilon) * gamma along the last axis, in one launch on the current device.

    The sum of a row's squares must fit float32.
    """
    source, _, epsilon = _operands(x, gamma, epsilon)
    plan = tiling(shape=source.shape, dtype=source.dtype, rows=rows, buffers=buffers, cores=cores)
    y = np.empty(source.shape, source.dtype)
    shared = (x, gamma, y, epsilon, 1 / max(plan.width, 1), plan.height, plan.width, plan.per_core, plan.columns)
    if plan.passes == 1:
        rms_norm[plan.cores](*shared, plan.rows, plan.buffers)
    else:
        rms_norm_of_long_rows[plan.cores](*shared, plan.buffers)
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
    height, width = as_rows(shape, "rms_norm")
    buffers, cores = buffer_count(buffers), core_count(cores, target.vector_cores, "vector")

    # A column takes its place in both queues, and float32 elements: two of scratch, and one to widen float16 into.
    size, room = element.itemsize, target.ub_bytes - SPARE_BYTES
    columns, queued = padded(width, element), 2 * buffers * size
    row_bytes = columns * (queued + (8 if size == 4 else 12)) + REPEAT
    largest, passes = min((room - 4 * columns) // row_bytes, MAX_BURSTS), 1
    if largest < 1:
        columns, largest, passes = min(room // (queued + 12), width - 1) // REPEAT * REPEAT, 1, 2
    if columns < 1:
        raise npuemu.UsageError(f"{target.ub_bytes} bytes of UB are too few for rms_norm with {buffers} buffers")
    if rows is None:
        rows = default_rows(height, columns * size, cores, largest)
    why = f"{buffers} buffers each of x and y, gamma and scratch must fit the {target.ub_bytes} bytes of UB"
    rows = whole_number("rows", rows, largest, why=why)
    return Tiling(height, width, element.name, rows, columns, passes, buffers, *spread(height, rows, cores))


def reference(x: Any, gamma: Any, epsilon: float = 1e-6) -> Array:
    """The same in plain NumPy, computed in float64."""
    source, weights, epsilon = _operands(x, gamma, epsilon)
    wide = source.astype(np.float64)
    with np.errstate(all="ignore"):
        mean = np.square(wide).sum(axis=-1, keepdims=True) / wide.shape[-1]
        return np.asarray(wide / np.sqrt(mean + epsilon) * weights, source.dtype)


@asc.jit
def rms_norm(
    x: asc.GlobalAddress,
    gamma: asc.GlobalAddress,
    y: asc.GlobalAddress,
    epsilon: float,
    reciprocal: float,
    height: int,
    width: int,
    per_core: int,
    columns: int,
    rows: int,
    buffers: asc.ConstExpr[int],
) -> None:
    """float16 is widened here, because the library would round `epsilon` to float16 with it."""
    first = asc.get_block_idx() * per_core
    mine = height - first
    if mine > per_core:
        mine = per_core
    x_gm, gamma_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + first * width)
    gamma_gm.set_global_buffer(gamma)
    y_gm.set_global_buffer(y + first * width)

    # The library takes its scratch from the UB that these leave.
    size = x.dtype.sizeof()
    pipe = asc.TPipe()
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    work = asc.TBuf(asc.TPosition.VECCALC)
    pipe.init_buffer(inputs, buffers, rows * columns * size)
    pipe.init_buffer(outputs, buffers, rows * columns * size)
    pipe.init_buffer(work, columns * 4 if size == 4 else (rows + 1) * columns * 4)
    weights = work.get(asc.float32)
    load_piece(weights, inputs, gamma_gm, width, columns)

    for row in range(0, mine, rows):
        count = mine - row
        if count > rows:
            count = rows
        elements = count * columns
        bursts = asc.DataCopyExtParams(count, width * size, 0, 0, 0)
        one_group = asc.adv.RmsNormTiling(
            b_length=1,
            s_length=count,
            h_length=columns,
            original_h_length=width,
            reciprocal_of_h_length=reciprocal,
            main_bsh_length=elements,
            main_bs_length=count,
            main_bs_length_align=(count + 7) // 8 * 8,
            loop_round=1,
            input_tail_pos=elements,
            tail_bsh_length=0,
            tail_bs_length=0,
        )

        tile = inputs.alloc_tensor(x.dtype)
        asc.data_copy_pad(tile, x_gm[row * width :], bursts, asc.DataCopyPadExtParams(x.dtype, False, 0, 0, 0))
        inputs.enque(tile)

        tile, result = inputs.deque(x.dtype), outputs.alloc_tensor(x.dtype)
        if size == 4:
            asc.adv.rmsnorm(result, tile, weights, epsilon, one_group)
        else:
            wide = weights[columns:]
            asc.cast(wide, tile, asc.RoundMode.CAST_NONE, elements)
            asc.adv.rmsnorm(wide, wide, weights, epsilon, one_group)
            asc.cast(result, wide, asc.RoundMode.CAST_RINT, elements)
        inputs.free_tensor(tile)
        outputs.enque(result)

        result = outputs.deque(x.dtype)
        asc.data_copy_pad(y_gm[row * width :], result, bursts)
        outputs.free_tensor(result)


@asc.jit
def rms_norm_of_long_rows(
    x: asc.GlobalAddress,
    gamma: asc.GlobalAddress,
    y: asc.GlobalAddress,
    epsilon: float,
    reciprocal: float,
    height: int,
    width: int,
    per_core: int,
    columns: int,
    buffers: asc.ConstExpr[int],
) -> None:
    """Reads a row for its squares, which are added by column and reduced once, and then for the result."""
    first = asc.get_block_idx() * per_core
    end = first + per_core
    if end > height:
        end = height
    x_gm, gamma_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    gamma_gm.set_global_buffer(gamma)
    y_gm.set_global_buffer(y)

    size = x.dtype.sizeof()
    pipe = asc.TPipe()
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    work = asc.TBuf(asc.TPosition.VECCALC)
    pipe.init_buffer(inputs, buffers, columns * size)
    pipe.init_buffer(outputs, buffers, columns * size)
    pipe.init_buffer(work, 3 * columns * 4 + BLOCK)
    wide = work.get(asc.float32)
    weights, running, reduced = wide[columns:], wide[2 * columns :], wide[3 * columns :]

    for row in range(first, end):
        x_row, y_row = x_gm[row * width :], y_gm[row * width :]
        asc.duplicate(running, 0.0, columns)
        for start in range(0, width, columns):
            count = load_piece(wide, inputs, x_row[start:], width - start, columns)
            asc.mul_add_dst(running, wide, wide, count)
        asc.reduce_sum(reduced, running, wide, columns)

        asc.duplicate(running, reduced.get_value(0) * reciprocal + epsilon, columns)
        asc.sqrt(running, running, columns)
        for start in range(0, width, columns):
            count = load_piece(wide, inputs, x_row[start:], width - start, columns)
            load_piece(weights, inputs, gamma_gm[start:], width - start, columns)
            asc.div(wide, wide, running, count)
            result = outputs.alloc_tensor(x.dtype)
            if size == 4:
                asc.mul(result, wide, weights, count)
            else:
                asc.mul(wide, wide, weights, count)
                asc.cast(result, wide, asc.RoundMode.CAST_RINT, count)
            outputs.enque(result)

            result = outputs.deque(x.dtype)
            asc.data_copy_pad(y_row[start:], result, asc.DataCopyExtParams(1, count * size, 0, 0, 0))
            outputs.free_tensor(result)


def _operands(x: Any, gamma: Any, epsilon: Any) -> tuple[Array, Array, float]:
    source, weights = input_array("x", x, DTYPES), input_array("gamma", gamma, DTYPES)
    as_rows(source.shape, "rms_norm")
    if weights.dtype != source.dtype:
        raise npuemu.UsageError(f"`x` is {source.dtype} and `gamma` is {weights.dtype}; convert one of them")
    if weights.shape != source.shape[-1:]:
        raise npuemu.UsageError(f"`gamma` has shape {weights.shape}, and must have {source.shape[-1:]}, as a row of x")
    is_number = isinstance(epsilon, numbers.Real) and not isinstance(epsilon, bool)
    if not (is_number and 0 <= float(epsilon) <= float(np.finfo(np.float32).max)):
        raise npuemu.UsageError(f"`epsilon` must be a number of at least 0 that float32 can hold, not {epsilon!r}")
    return source, weights, float(epsilon)
