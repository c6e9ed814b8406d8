"""Consecutive numbers in UB, which C++ offers and pyasc does not."""

from typing import Any

import numpy as np

from npuemu.asc.arguments import field, operand, overloaded, require_types
from npuemu.asc.elementwise import issue_elementwise
from npuemu.asc.flags import order
from npuemu.asc.masks import MAX_REPEATS, Mask, masked, register_value
from npuemu.asc.program import Program, running
from npuemu.asc.scalars import converted
from npuemu.asc.tensors import LocalTensor
from npuemu.isa.dtypes import float16, float32, int16, int32
from npuemu.isa.hardware import BLOCK, REPEAT, CoreKind, Pipe
from npuemu.isa.lanes import Lanes
from npuemu.isa.memory import Tensor
from npuemu.isa.scalar import ScalarStore

_TYPES = frozenset({(int16,), (int32,), (float16,), (float32,)})


def create_vec_index(dst: LocalTensor, first_value: float, *args: Any, **kwargs: Any) -> None:
    """dst[i] = first_value + i, over `count` elements or `mask, repeat_times, dst_blk_stride, dst_rep_stride`.

    The scalar unit stores the first block or, under a bit mask, the first repeat. Each further block of that repeat,
    and each further repeat, is one `adds` on the one before, and is rounded as that is.
    """
    program, name = running.get(), "create_vec_index"
    if not program.skips(name, CoreKind.VECTOR):
        require_types(name, (operand(dst, name, "dst").dtype,), _TYPES)
        overloaded(name, (_by_count, _by_mask), (program, dst, converted(first_value, dst.dtype)), args, kwargs)


def _by_count(program: Program, dst: Tensor, first: float | None, count: int) -> None:
    total, width = field(count, "`count`", 2**32 - 1), REPEAT // dst.dtype.size
    if total:
        _leading_lanes(program, dst, first, min(total, width), 1)
    for done in range(width, total, width):
        _advance(program, dst, (done - width) * dst.dtype.size, REPEAT, width, min(total - done, width), 1)


def _by_mask(
    program: Program,
    dst: Tensor,
    first: float | None,
    mask: Mask,
    repeat_times: int,
    dst_blk_stride: int,
    dst_rep_stride: int,
) -> None:
    width, repeats = REPEAT // dst.dtype.size, field(repeat_times, "the repeat count", MAX_REPEATS)
    block_stride = field(dst_blk_stride, "`dst_blk_stride`", 65535)
    step = field(dst_rep_stride, "`dst_rep_stride`", 255) * BLOCK
    bits = register_value(mask, width, False) & (1 << width) - 1
    if not (bits and repeats):
        return
    if isinstance(mask, list | tuple):
        _store(program, dst, first, Lanes(width, bits, 1).positions().tolist(), block_stride)
    else:
        _leading_lanes(program, dst, first, bits.bit_length(), block_stride)
    for repeat in range(repeats - 1):
        _advance(program, dst, repeat * step, step, width, mask, block_stride)


def _leading_lanes(program: Program, dst: Tensor, first: float | None, lanes: int, block_stride: int) -> None:
    per_block, step = BLOCK // dst.dtype.size, block_stride * BLOCK
    _store(program, dst, first, list(range(min(lanes, per_block))), block_stride)
    for block, done in enumerate(range(per_block, lanes, per_block)):
        _advance(program, dst, block * step, step, per_block, min(lanes - done, per_block), 1)


def _store(program: Program, dst: Tensor, first: float | None, lanes: list[int], block_stride: int) -> None:
    per_block, wide = BLOCK // dst.dtype.size, np.float32 if dst.dtype.is_float() else np.int64
    with np.errstate(over="ignore"):
        values = np.add(lanes, first or 0, dtype=wide).astype(dst.dtype.numpy)
    for lane, value in zip(lanes, values.tolist(), strict=True):
        program.has_unknown_operand = first is None
        program.issue(ScalarStore(dst, lane // per_block * block_stride * per_block + lane % per_block, value))
    order(program, Pipe.S, Pipe.V)


def _advance(program: Program, dst: Tensor, at: int, step: int, amount: int, mask: Mask, block_stride: int) -> None:
    """Add `amount` to the lanes that start `at` bytes into `dst`, and put the sums `step` bytes further on."""
    tensors = [Tensor(dst.memory, dst.address + offset, dst.dtype, dst.limit) for offset in (at + step, at)]
    tail = masked(program, REPEAT // dst.dtype.size, mask, 1), [(block_stride, REPEAT // BLOCK)] * 2
    issue_elementwise(program, "adds", lambda values: values + amount, tensors, tail)
    order(program, Pipe.V, Pipe.V)
