"""Repeating a row or a column of a dense matrix in UB."""

from collections.abc import Sequence

from npuemu.asc.adv.scratch import Scratch, expansion, extent, meet
from npuemu.asc.arguments import field, operand, require_types, same_type
from npuemu.asc.elementwise import cast
from npuemu.asc.enums import RoundMode
from npuemu.asc.masks import MAX_REPEATS
from npuemu.asc.program import running
from npuemu.asc.rearrange import BrcbRepeatParams, GatherMaskParams, brcb, gather_mask
from npuemu.asc.tensors import LocalTensor
from npuemu.asc.vector_copy import CopyRepeatParams, copy
from npuemu.errors import Fault
from npuemu.isa.dtypes import float16, float32, int8, uint8, uint16
from npuemu.isa.hardware import BLOCK, REPEAT, CoreKind, ceil_div, round_up

_TYPES = frozenset({(int8,), (uint8,), (float16,), (float32,)})
GROUP = 32
"""So many rows start on a block, whatever their length and type."""
_KEEP_ALL = 7
_SPREAD = REPEAT // BLOCK
"""The elements that one repeat of `brcb` spreads."""


def broadcast(
    dst: LocalTensor,
    src: LocalTensor,
    dst_shape: Sequence[int],
    src_shape: Sequence[int],
    temp_buffer: LocalTensor | None = None,
) -> None:
    """Repeat `src` along its side of length 1. Shapes have one or two sides, and rows have no padding.

    A row that is repeated must be whole blocks. A column may be repeated any number of times.
    """
    program, call = running.get(), "broadcast"
    if program.skips(call, CoreKind.VECTOR):
        return
    same_type(call, operand(dst, call, "dst"), operand(src, call, "src"))
    require_types(call, (src.dtype,), _TYPES)
    target, source = (tuple(field(side, "a side of a shape") for side in shape) for shape in (dst_shape, src_shape))
    fix = "give one or two sides, of which the source has one of length 1 and the other as in the destination"
    if len(target) not in (1, 2) or len(source) != len(target):
        raise Fault("bad-value", f"`{call}` cannot turn the shape {source} into {target}", fix)
    (height, width), (rows, columns) = (1, *target)[-2:], (1, *source)[-2:]
    if (rows, columns) not in ((height, width), (1, width), (height, 1)):
        raise Fault("bad-value", f"`{call}` cannot turn the shape {source} into {target}", fix)
    extents = {"dst": extent(dst, height * width), "src": extent(src, rows * columns)}
    if meet(*extents.values()):
        program.warn("overlap", f"`dst` of `{call}` overlaps `src`", "write to a separate tensor")
    if not height * width:
        return
    if source == target:
        height, width = 1, height * width
    elif columns == 1:
        scratch = Scratch(program, call, temp_buffer, least_scratch(height, width, src.dtype.size), extents)
        with expansion(program):
            (_spread_bytes if src.dtype.size == 1 else _spread_column)(dst, src, height, width, scratch)
        return
    elif width * src.dtype.size % BLOCK:
        message = f"`{call}` repeats a row of {width * src.dtype.size} bytes"
        raise Fault("misaligned", message, f"pad the row to a multiple of {BLOCK} bytes")
    with expansion(program):
        words = ceil_div(width * src.dtype.size, 2)
        _copy_rows(dst.reinterpret_cast(uint16), src.reinterpret_cast(uint16), height, words, is_spread=False)


def least_scratch(height: int, width: int, size: int) -> int:
    """In bytes, for repeating a column of elements of `size` bytes."""
    rows = min(height, GROUP)
    return round_up(rows, _SPREAD) * BLOCK + (round_up(rows * width * 2, BLOCK) + GROUP * 2 if size == 1 else 0)


def _spread_column(dst: LocalTensor, src: LocalTensor, height: int, width: int, scratch: Scratch) -> None:
    most = min(scratch.nbytes // BLOCK, MAX_REPEATS) // GROUP * GROUP or height
    blocks = scratch.take(src.dtype, round_up(min(height, most), _SPREAD) * BLOCK // src.dtype.size)
    for row in range(0, height, most):
        _spread_group(dst[row * width :], src[row:], min(most, height - row), width, blocks)


def _spread_bytes(dst: LocalTensor, src: LocalTensor, height: int, width: int, scratch: Scratch) -> None:
    """No instruction spreads 8-bit elements, so they go through float16, which holds them exactly."""
    most = min(height, GROUP)
    column, matrix = scratch.take(float16, GROUP), scratch.take(float16, most * width)
    blocks = scratch.take(float16, round_up(most, _SPREAD) * BLOCK // 2)
    for row in range(0, height, most):
        rows = min(most, height - row)
        cast(column, src[row:], RoundMode.CAST_NONE, rows)
        _spread_group(matrix, column, rows, width, blocks)
        cast(dst[row * width :], matrix, RoundMode.CAST_NONE, rows * width)


def _spread_group(dst: LocalTensor, src: LocalTensor, rows: int, width: int, blocks: LocalTensor) -> None:
    """Each element fills a block, which is then read over and over."""
    brcb(blocks, src, ceil_div(rows, _SPREAD), BrcbRepeatParams())
    if width * dst.dtype.size % BLOCK and rows > 1:
        gather_mask(dst, blocks, _KEEP_ALL, True, width, GatherMaskParams(0, rows, 1, 0))
    else:
        _copy_rows(dst, blocks, rows, width, is_spread=True)


def _copy_rows(dst: LocalTensor, src: LocalTensor, height: int, width: int, is_spread: bool) -> None:
    """`src` is one row for all, or with `is_spread` one block for each."""
    size = dst.dtype.size
    params = CopyRepeatParams(1, int(not is_spread), width * size // BLOCK if height > 1 else 0, int(is_spread))
    for row in range(0, height, MAX_REPEATS):
        for column in range(0, width, REPEAT // size):
            source = src[row * BLOCK // size if is_spread else column :]
            lanes, repeats = min(REPEAT // size, width - column), min(MAX_REPEATS, height - row)
            copy(dst[row * width + column :], source, lanes, repeats, params)
