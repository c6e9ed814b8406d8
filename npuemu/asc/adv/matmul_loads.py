"""The copies that take an operand from GM into L1, as Nz, and from there into L0A or L0B.

A chunk lies in L1 the way it lies in GM: `height` rows, in column groups one block wide. Turned float32 is the
exception: its squares are two fractals side by side, which must be neighbours, so each 16 rows are one matrix.
"""

from typing import NamedTuple

from npuemu.asc.adv.matmul_job import Matrix
from npuemu.asc.adv.matmul_plan import Feed
from npuemu.asc.copies import data_copy
from npuemu.asc.cube_loads import load_data, load_data_with_sparse, load_data_with_transpose
from npuemu.asc.enums import TPosition
from npuemu.asc.flags import send_barrier
from npuemu.asc.load_params import LoadData2DParamsV2
from npuemu.asc.params import DataCopyParams, LoadData2DParams, LoadData2dTransposeParams, Nd2NzParams
from npuemu.asc.program import running
from npuemu.asc.tensors import LocalTensor
from npuemu.errors import Fault
from npuemu.isa.cube import SIDE
from npuemu.isa.dtypes import uint8
from npuemu.isa.hardware import BLOCK, FRACTAL, Pipe, Space, ceil_div, round_up

MAX_STRIDE = 2**16 - 1
SPARSE_K = 64
"""The part of K that one fractal of sparse weights stands for."""
_MAX_REPEATS = 255
_MAX_BURSTS = 2**12 - 1


class Block(NamedTuple):
    """A part of an operand: where it starts and how long it is, along the outer axis and along K."""

    start: int
    length: int
    k_start: int
    k_length: int


def load_chunk(dst: LocalTensor, matrix: Matrix, feed: Feed, chunk: Block) -> None:
    k0 = BLOCK // feed.size
    if not feed.turned:
        height = round_up(chunk.length, SIDE)
        _load_rows(dst, matrix, *chunk, height)
        if dst.position is TPosition.A1 and (chunk.length - 1) % feed.base == 0:  # a lone row is multiplied twice
            last = chunk._replace(start=chunk.start + chunk.length - 1, length=1)
            _load_rows(dst[chunk.length * k0 :], matrix, *last, height)
        return
    left, columns, top, rows = chunk
    if feed.size < 4:
        _load_rows(dst, matrix, top, rows, left, columns, round_up(rows, feed.units[1]))
        return
    strip, done = SIDE * round_up(columns, 2 * k0), 0
    if not matrix.group and max(SIDE * matrix.pitch, strip) <= MAX_STRIDE and rows >= SIDE:
        strips = Nd2NzParams(rows // SIDE, SIDE, columns, SIDE * matrix.pitch, matrix.pitch, SIDE, 1, strip)
        data_copy(dst, matrix.at(top, left), strips)
        done = rows - rows % SIDE
    for row in range(done, rows, SIDE):
        _load_rows(dst[row // SIDE * strip :], matrix, top + row, min(SIDE, rows - row), left, columns, SIDE)


def _load_rows(dst: LocalTensor, matrix: Matrix, top: int, rows: int, left: int, columns: int, height: int) -> None:
    k0, pitch = BLOCK // dst.dtype.size, matrix.pitch
    if matrix.group:
        if left % k0:
            raise Fault(
                "misaligned",
                f"a base block of an NZ operand starts at column {left}, within a group of {k0} columns",
                f"make the sides of the base block multiples of {k0}",
            )
        groups, gap = ceil_div(columns, k0), pitch - rows
        at_once = _MAX_BURSTS if 0 <= gap <= MAX_STRIDE else 1
        for group in range(0, groups, at_once):
            bursts = DataCopyParams(min(at_once, groups - group), rows, gap if at_once > 1 else 0, height - rows)
            data_copy(dst[group * height * k0 :], matrix.at(top, left + group * k0), bursts)
    elif pitch <= MAX_STRIDE:
        data_copy(dst, matrix.at(top, left), Nd2NzParams(1, rows, columns, 0, pitch, height, 1, 0))
    else:
        one_row = Nd2NzParams(1, 1, columns, 0, columns, height, 1, 0)
        for row in range(rows):
            data_copy(dst[row * k0 :], matrix.at(top + row, left), one_row)


class _Axis(NamedTuple):
    """`units` fractals or squares, `source` of them apart in L1 and `target` fractals apart in L0."""

    units: int
    source: int
    target: int


def load_block(dst: LocalTensor, src: LocalTensor, feed: Feed, chunk: Block, block: Block) -> None:
    """Lay `block` of the `chunk` at `src` out as Zz in L0A, or as Zn in L0B."""
    if "load_window" in running.get().chip.features:
        _load_window(dst, src, feed, chunk, block)
        return
    unit, k_unit = feed.units
    k0, is_a = BLOCK // feed.size, dst.memory.space is Space.L0A
    count, k_count = ceil_div(block.length, unit), ceil_div(block.k_length, k_unit)
    wide, deep = unit // SIDE, k_unit // k0  # the fractals of a square along each axis
    n1, k1 = ceil_div(block.length, SIDE), ceil_div(block.k_length, k0)
    target, k_target = (k1, 1) if is_a else (1, n1)
    if feed.turned and feed.size < 4:
        source, k_source = ceil_div(chunk.k_length, k_unit), 1
    else:
        source, k_source = 1, ceil_div(chunk.length, unit)
    first = (block.start - chunk.start) // unit * source + (block.k_start - chunk.k_start) // k_unit * k_source
    outer, inner = _Axis(count, source, target * wide), _Axis(k_count, k_source, k_target * deep)

    # If L0 has an odd number of fractals in a row, its last square spills onto the next row, which must come after it.
    spills = k_count * deep > k1 if is_a else count * wide > n1
    if spills:
        outer, inner = (outer, inner) if is_a else (inner, outer)
    elif inner.source == outer.units * outer.source and inner.target == outer.units * outer.target:
        outer, inner = _Axis(1, 0, 0), outer._replace(units=outer.units * inner.units)
    elif outer.units > inner.units:
        outer, inner = inner, outer
    per_fractal, gap = FRACTAL // feed.size, inner.target - 1
    for i in range(outer.units):
        for j in range(0, inner.units, _MAX_REPEATS):
            to = dst[(i * outer.target + j * inner.target) * per_fractal :]
            index, repeats = first + i * outer.source + j * inner.source, min(_MAX_REPEATS, inner.units - j)
            if wide == deep:
                load_data(to, src, LoadData2DParams(index, repeats, inner.source, 0, gap, feed.turned))
            else:
                between = (target if wide > deep else k_target) - 1
                load_data_with_transpose(to, src, LoadData2dTransposeParams(index, repeats, inner.source, gap, between))
        if spills:
            send_barrier(running.get(), Pipe.MTE1)


def _load_window(dst: LocalTensor, src: LocalTensor, feed: Feed, chunk: Block, block: Block) -> None:
    """On the Ascend 950 both operands lie in L0 as Nz of [outer axis, K], and one load can move a whole block."""
    k0, n1 = BLOCK // feed.size, ceil_div(block.length, SIDE)
    start, k_start = block.start - chunk.start, block.k_start - chunk.k_start
    if not feed.turned:
        k1, height = ceil_div(block.k_length, k0), ceil_div(chunk.length, SIDE)
        load_data(dst, src, LoadData2DParamsV2(start // SIDE, k_start // k0, n1, k1, height, n1))
        return
    unit, k_unit = feed.units
    squares, across, deep = ceil_div(block.k_length, k_unit), round_up(block.length, unit) // k0, k_unit // SIDE
    spills = feed.size == 1 and n1 % 2  # onto the next row of squares, which must come after it
    at_once = 1 if spills or feed.size == 4 else squares
    for i in range(0, squares, at_once):
        row = k_start // k_unit + i
        if feed.size == 4:
            first, height = (0, row * round_up(chunk.length, unit) // k0 + start // k0), 1
        else:
            first, height = (row * deep, start // k0), ceil_div(chunk.k_length, k_unit) * deep
        load_data(
            dst[i * n1 * SIDE * k_unit :], src, LoadData2DParamsV2(*first, at_once * deep, across, height, n1, True)
        )
        if spills:
            send_barrier(running.get(), Pipe.MTE1)


def load_sparse_chunk(dst: LocalTensor, matrix: Matrix, index: Matrix, feed: Feed, chunk: Block) -> None:
    """The weights that were kept, half as many along K, and in the other half of the buffer two bits for each."""
    load_chunk(dst, matrix, feed, chunk._replace(k_start=chunk.k_start // 2, k_length=ceil_div(chunk.k_length, 2)))
    height, codes = round_up(chunk.length, SIDE), _codes(dst, feed)
    for group in range(ceil_div(chunk.k_length, SPARSE_K)):
        source = index.at(chunk.start, (chunk.k_start // SPARSE_K + group) * index.group)
        data_copy(codes[group * height * index.group :], source, height * index.group)


def load_sparse_block(dst: LocalTensor, src: LocalTensor, feed: Feed, chunk: Block, block: Block) -> None:
    height, n1 = ceil_div(chunk.length, SIDE), ceil_div(block.length, SIDE)
    first = (block.k_start - chunk.k_start) // SPARSE_K * height + (block.start - chunk.start) // SIDE
    for i in range(ceil_div(block.k_length, SPARSE_K)):
        load_data_with_sparse(dst[i * n1 * FRACTAL :], src, _codes(src, feed), LoadData2DParams(first + i * height, n1))


def _codes(chunk: LocalTensor, feed: Feed) -> LocalTensor:
    return chunk[feed.chunk_bytes // 2 :].reinterpret_cast(uint8)
