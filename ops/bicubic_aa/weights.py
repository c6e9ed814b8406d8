"""The vector core's part of the kernel: the weights of one slice, as a tile in UB."""

from npuemu import asc
from npuemu.asc.language.core.struct import Field, Struct


class Filter(Struct):
    """One axis. `depth` is the rows of a tile: the most inputs that a slice reaches."""

    inputs = Field(asc.int32)
    outputs = Field(asc.int32)
    scale = Field(asc.float32)
    invscale = Field(asc.float32)
    support = Field(asc.float32)
    max_taps = Field(asc.int32)
    depth = Field(asc.int32)


VECTORS = 4
"""Beside a tile, UB holds this many floats for each of its columns: its number, centre, first input and taps."""


@asc.jit
def smaller(a: int, b: int) -> int:
    return a if a < b else b


@asc.jit
def larger(a: int, b: int) -> int:
    return a if a > b else b


@asc.jit
def find_windows(vectors: asc.LocalTensor, axis: Filter, start: int, pitch: int) -> None:
    """The windows of `pitch` outputs from `start`, all at once on the vector unit."""
    centres, firsts, counts = vectors[pitch:], vectors[2 * pitch :], vectors[3 * pitch :]
    asc.adds(centres, vectors, asc.number(start, asc.float32) + 0.5, pitch)
    asc.pipe_barrier(asc.PipeID.PIPE_V)
    asc.muls(centres, centres, axis.scale, pitch)
    asc.pipe_barrier(asc.PipeID.PIPE_V)
    asc.adds(firsts, centres, 0.5 - axis.support, pitch)
    asc.adds(counts, centres, 0.5 + axis.support, pitch)
    asc.pipe_barrier(asc.PipeID.PIPE_V)
    asc.cast(firsts, firsts, asc.RoundMode.CAST_FLOOR, pitch)
    asc.cast(counts, counts, asc.RoundMode.CAST_FLOOR, pitch)
    asc.pipe_barrier(asc.PipeID.PIPE_V)
    asc.maxs(firsts, firsts, 0.0, pitch)
    asc.mins(counts, counts, axis.inputs.cast(asc.float32), pitch)
    asc.pipe_barrier(asc.PipeID.PIPE_V)
    asc.sub(counts, counts, firsts, pitch)
    asc.pipe_barrier(asc.PipeID.PIPE_V)
    asc.maxs(counts, counts, 0.0, pitch)
    asc.pipe_barrier(asc.PipeID.PIPE_V)
    asc.mins(counts, counts, axis.max_taps.cast(asc.float32), pitch)


@asc.jit
def fill_tile(
    tile: asc.LocalTensor,
    vectors: asc.LocalTensor,
    axis: Filter,
    start: int,
    length: int,
    pitch: int,
    vector_windows: asc.ConstExpr[bool],
) -> tuple[int, int]:
    """Store the weights of `length` outputs from `start` into a tile of zeros, a column each, on the scalar unit.

    Returns the input that row 0 stands for, and the live rows. A slice past the input's end has one row, of zeros.
    Windows steer loops and addresses, so a timing-only launch can do without values only if they are worked out here.
    """
    raw = vectors[VECTORS * pitch :]
    origin, live = asc.number(0, asc.int32), asc.number(1, asc.int32)
    for column in asc.range(length):
        if vector_windows:
            centre = vectors.get_value(pitch + column)
            first = vectors.get_value(2 * pitch + column).cast(asc.int32)
            count = vectors.get_value(3 * pitch + column).cast(asc.int32)
        else:
            centre = (asc.number(start + column, asc.float32) + 0.5) * axis.scale
            first = larger((centre + (0.5 - axis.support)).cast(asc.int32), 0)
            end = smaller((centre + (0.5 + axis.support)).cast(asc.int32), axis.inputs)
            count = smaller(end - first, axis.max_taps)
        if column == 0:
            origin = smaller(first, axis.inputs - 1)
        offset, invscale = first.cast(asc.float32) - centre + 0.5, axis.invscale
        total = asc.number(0.0, asc.float32)
        for tap in asc.range(count):
            t = (tap.cast(asc.float32) + offset) * invscale
            if t < 0.0:
                t = t * -1.0
            weight = asc.number(0.0, asc.float32)
            if t < 1.0:
                weight = (t * 1.5 - 2.5) * t * t + 1.0
            elif t < 2.0:
                weight = ((t * -0.5 + 2.5) * t - 4.0) * t + 2.0
            raw.set_value(tap, weight)
            total = total + weight
        if total > 0.0:
            top = (first - origin) * pitch + column
            for row in asc.range(count):
                tile.set_value(top + row * pitch, raw.get_value(row) / total)
            live = larger(live, first - origin + count)
    return origin, live
