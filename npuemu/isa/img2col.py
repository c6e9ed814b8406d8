"""The 3D load, which unfolds a feature map in L1 into the matrix of a convolution on its way to L0.

The unfolded matrix has a row for each output pixel, and a column for each channel group, filter tap and
channel of the group, in that order.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from npuemu.isa import nibbles
from npuemu.isa.cube import SIDE
from npuemu.isa.hardware import BLOCK, Space, ceil_div, round_up
from npuemu.isa.memory import Array, Tensor
from npuemu.isa.span import BYTE, Span, burst_starts
from npuemu.isa.transfer import Transfer


class Axis(NamedTuple):
    """The height or the width of a convolution, in pixels."""

    size: int
    before: int
    after: int
    filter: int
    stride: int
    dilation: int

    @property
    def outputs(self) -> int:
        return (self.before + self.size + self.after - (self.filter - 1) * self.dilation - 1) // self.stride + 1

    def sampled(self, outputs: Array) -> Array:
        """The coordinate that each tap reads for each of `outputs`."""
        return np.asarray(outputs[:, None] * self.stride + np.arange(self.filter) * self.dilation - self.before)


class Runs(NamedTuple):
    """The rows or the columns to move: `repeats` runs of `length`, `step` apart."""

    start: int
    length: int
    repeats: int = 1
    step: int = 0

    def padded(self, unit: int) -> int:
        return round_up(self.length, unit) * self.repeats

    def indices(self, unit: int, edge: int) -> tuple[Array, Array]:
        """The index at each place, with runs padded to `unit`; and which places lie in a run and before `edge`."""
        within = np.arange(round_up(self.length, unit))
        indices = self.start + np.arange(self.repeats)[:, None] * self.step + within
        return indices.ravel(), ((within < self.length) & (indices < edge)).ravel()


class Window(NamedTuple):
    """A part of the unfolded matrix. A whole channel group has `c0` channels, and the last may have fewer."""

    height: Axis
    width: Axis
    channels: int
    c0: int
    rows: Runs
    columns: Runs


class _Plan(NamedTuple):
    """Element [i, j] of a window is at `bases[j] + pixels[i, taps[j]] * pitches[j]`. Pixel -1 is padding."""

    pixels: Array
    taps: Array
    bases: Array
    pitches: Array
    real_rows: Array
    real_columns: Array
    reads: tuple[tuple[int, int, int], ...]
    """Runs of elements that bound what is read: their start, length, and count a channel group apart."""


@lru_cache(maxsize=256)
def _plan(window: Window, row_unit: int) -> _Plan:
    height, width, channels, c0 = window[:4]
    area, tap_count = height.size * width.size, height.filter * width.filter
    rows, real_rows = window.rows.indices(row_unit, height.outputs * width.outputs)
    h, w = height.sampled(rows // width.outputs)[:, :, None], width.sampled(rows % width.outputs)[:, None, :]
    inside = (h >= 0) & (h < height.size) & (w >= 0) & (w < width.size) & real_rows[:, None, None]
    pixels = np.where(inside, h * width.size + w, -1).reshape(len(rows), tap_count)

    columns, real_columns = window.columns.indices(c0, channels * tap_count)
    groups, within = np.divmod(np.where(real_columns, columns, 0), c0 * tap_count)
    pitches = np.minimum(channels - groups * c0, c0)
    taps, channel = np.divmod(within, pitches)

    reads: list[tuple[int, int, int]] = []
    for group in np.unique(groups[real_columns]).tolist():
        touched = pixels[:, np.unique(taps[real_columns & (groups == group)])]
        touched, pitch = touched[touched >= 0], min(channels - group * c0, c0)
        if touched.size:
            first, last = int(touched.min()), int(touched.max())
            start, length = group * area * c0 + first * pitch, (last - first + 1) * pitch
            if reads and reads[-1][1] == length and reads[-1][0] + reads[-1][2] * area * c0 == start:
                reads[-1] = (*reads[-1][:2], reads[-1][2] + 1)
            else:
                reads.append((start, length, 1))
    return _Plan(pixels, taps, groups * area * c0 + channel, pitches, real_rows, real_columns, tuple(reads))


class Img2col(Transfer):
    """A window into L0A as Zz or, if `a_in_nz`, as Nz, transposed if asked; or into L0B as Zn, its rows as K.

    Pixels outside the map have the bit pattern `padding`. Columns that only fill a fractal are zero, and such
    rows are poison. Addresses from a non-zero `boundary` on wrap round to the start of L1. In each channel
    group, `reads` runs from the first pixel that is read to the last.
    """

    def __init__(
        self,
        dst: Tensor,
        src: Tensor,
        window: Window,
        transpose: bool,
        padding: int,
        boundary: int,
        a_in_nz: bool = False,
    ) -> None:
        self.a_in_nz = a_in_nz
        self.bits, self.c0 = src.dtype.bitwidth, window.c0
        self.to_right = dst.memory.space is Space.L0B
        self.turned = transpose or self.to_right
        self.padding = padding & (1 << self.bits) - 1
        self.boundary = boundary
        self.src = src

        row_unit = self.c0 if self.turned else SIDE
        self.plan = _plan(window, row_unit)
        rows, columns = window.rows.padded(row_unit), window.columns.padded(self.c0)
        if self.turned:
            rows, columns = rows if self.to_right else round_up(rows, SIDE), round_up(columns, SIDE)
        self.shape = rows, columns

        group = window.height.size * window.width.size * BLOCK
        spans = [
            Span(src, ceil_div(length * self.bits, 8), ((count, group),), start * self.bits // 8)
            for start, length, count in self.plan.reads
        ]
        reads = tuple(piece for span in spans for piece in _wrapped(span, boundary))
        target = Span(dst, rows * columns * self.bits // 8)
        super().__init__("load_data", target, reads[0] if reads else Span(src, 0))
        self.reads = reads
        self.nbytes = target.length

    def execute(self) -> None:
        plan, c0, (rows, columns) = self.plan, self.c0, self.shape
        pixels = plan.pixels[:, plan.taps]
        is_read = (pixels >= 0) & plan.real_columns
        values = self._fetch(np.where(is_read, plan.bases + pixels * plan.pitches, 0))
        values[~is_read] = self.padding
        values[:, ~plan.real_columns] = 0
        matrix = np.full(self.shape, (1 << self.bits) - 1, values.dtype)
        matrix[np.flatnonzero(plan.real_rows), : values.shape[1]] = values[plan.real_rows]
        fractals: Array
        if self.to_right:
            fractals = matrix.reshape(rows // c0, c0, columns).transpose(0, 2, 1)
        elif self.turned:
            fractals = matrix.reshape(rows // c0, c0, -1, SIDE).transpose(2, 0, 3, 1)
        else:
            fractals = matrix.reshape(-1, SIDE, columns // c0, c0).transpose(0, 2, 1, 3)
        if self.a_in_nz and not self.to_right:
            fractals = fractals.swapaxes(0, 1)
        fractals = np.ascontiguousarray(fractals)
        self.target.write(nibbles.packed(fractals) if self.bits == 4 else fractals.view(BYTE))

    def _fetch(self, offsets: Array) -> Array:
        """The bit patterns of the elements at `offsets` from the start of the map."""
        places, l1 = offsets + self.src.address * 8 // self.bits, self.src.memory.bytes
        if self.boundary:
            places %= self.boundary * 8 // self.bits
        if self.bits == 4:
            return np.asarray(l1[places >> 1] >> (places & 1) * 4 & 15, np.uint8)
        return np.asarray(l1.view(f"u{self.bits // 8}")[places])


def _wrapped(span: Span, boundary: int) -> list[Span]:
    if not boundary or span.end <= boundary:
        return [span]
    l1, pieces = Tensor(span.memory, 0, span.tensor.dtype, span.memory.size), []
    for start in (burst_starts(span.start, span.dims) % boundary).tolist():
        pieces.append(Span(l1, min(span.length, boundary - start), (), start))
        if start + span.length > boundary:
            pieces.append(Span(l1, min(start + span.length - boundary, boundary)))
    return pieces
