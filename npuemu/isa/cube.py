"""The cube's matrix product, and Fixpipe, which takes its result out of L0C."""

from enum import Enum

import numpy as np

from npuemu.isa import nibbles
from npuemu.isa.dtypes import bfloat16, float16, float32, int4, int8, int32
from npuemu.isa.hardware import BLOCK, FRACTAL, Pipe, Space, ceil_div, round_up
from npuemu.isa.instruction import Instruction
from npuemu.isa.memory import Array, Tensor
from npuemu.isa.quantisation import quantised
from npuemu.isa.rounding import convert
from npuemu.isa.span import Span
from npuemu.isa.transfer import Transfer

ACCUMULATORS = {float16: float32, bfloat16: float32, float32: float32, int8: int32, int4: int32}
"""The type in L0C for each type of input."""

SIDE = 16
"""Rows of a fractal; in L0C, its columns too."""
C_ROW = SIDE * 4
"""Bytes in a row of an L0C fractal."""

HF32_MANTISSA = 11
_SELF_ORDERING_FRACTALS = 10


class Hf32(Enum):
    """Which way a float32 input goes when it lies midway between two HF32 numbers."""

    TO_EVEN = 0
    AWAY_FROM_ZERO = 1


class Mmad(Instruction):
    """C = A B, with A in Zz or, if `a_in_nz`, in Nz (a plain vector if m is 1), B in Zn and C in Nz.

    The product is added to the row `bias` if there is one, or else to C if `accumulate`. The padding along
    K is ignored. Rows and columns of padding are computed like any others, but are no part of `reads`, since
    no result depends on them. The sum is formed in float64 and rounded once.
    """

    name = "mmad"
    pipe = Pipe.M
    has_vector_form = True

    def __init__(
        self,
        c: Tensor,
        a: Tensor,
        b: Tensor,
        m: int,
        n: int,
        k: int,
        accumulate: bool,
        bias: Tensor | None = None,
        hf32: Hf32 | None = None,
        a_in_nz: bool = False,
    ) -> None:
        self.a_in_nz = a_in_nz
        self.dtype = a.dtype
        self.hf32 = hf32 if a.dtype is float32 else None
        self.m, self.n, self.k = m, n, k
        self.b_rows = self._stored_rows(k)
        self.k0 = BLOCK * 8 // a.dtype.bitwidth
        self.m1, self.n1, self.k1 = ceil_div(m, SIDE), ceil_div(n, SIDE), ceil_div(self.b_rows, self.k0)
        self.accumulate = accumulate and bias is None
        self.ordered_by_hardware = (m // SIDE) * (n // SIDE) >= _SELF_ORDERING_FRACTALS
        """Whether a later `mmad` on the same tile waits for this one without a barrier."""

        a_bytes, b_bytes = (ceil_div(length * a.dtype.bitwidth, 8) for length in (k, self.b_rows))
        a_fractals = ceil_div(k, self.k0)
        self.is_vector = m == 1 and self.has_vector_form
        self.a = Span(a, a_bytes if self.is_vector else self.m1 * a_fractals * FRACTAL)
        self.b = Span(b, self.k1 * self.n1 * FRACTAL)
        self.c = Span(c, self.n1 * self.m1 * SIDE * C_ROW)
        self.bias = None if bias is None else Span(bias, n * 4)
        steps = (FRACTAL, self.m1 * FRACTAL) if a_in_nz else (a_fractals * FRACTAL, FRACTAL)
        self.reads = (
            *((self.a,) if self.is_vector else _used(self.a, m, a_bytes, *steps)),
            *_used(self.b, n, b_bytes, FRACTAL, self.n1 * FRACTAL),
            *((self.c,) if self.accumulate else ()),
            *((self.bias,) if self.bias else ()),
        )
        self.writes = (self.c,)
        self.nbytes = self.c.length

    @property
    def mode(self) -> str:
        """What sets the cube's rate."""
        return "hf32" if self.hf32 else self.dtype.name

    def execute(self) -> None:
        a = self._numbers(self.a)
        if self.is_vector:
            a = np.vstack([a[: self.k], np.zeros((SIDE - 1, self.k))])
        elif self.a_in_nz:
            a = a.reshape(-1, self.m1 * SIDE, self.k0).transpose(1, 0, 2).reshape(self.m1 * SIDE, -1)[:, : self.k]
        else:
            a = a.reshape(self.m1, -1, SIDE, self.k0).transpose(0, 2, 1, 3).reshape(self.m1 * SIDE, -1)[:, : self.k]
        total = a @ self._right()  # a product for each column group, which is the Nz layout
        result = ACCUMULATORS[self.dtype]
        if self.bias:
            total += np.pad(self.bias.read(result.numpy), (0, -self.n % SIDE)).reshape(self.n1, 1, SIDE)
        elif self.accumulate:
            total += self.c.read(result.numpy).reshape(total.shape)
        self.c.write(convert(total, result) if result is int32 else total, result.numpy)

    def _stored_rows(self, k: int) -> int:
        return k

    def _right(self) -> Array:
        return self._column_groups(self._numbers(self.b))

    def _column_groups(self, zn: Array) -> Array:
        groups = zn.reshape(self.k1, self.n1, SIDE, self.k0).transpose(1, 0, 3, 2)
        return groups.reshape(self.n1, -1, SIDE)[:, : self.b_rows]

    def _numbers(self, span: Span) -> Array:
        values = nibbles.signed(span.read()) if self.dtype is int4 else span.read(self.dtype.numpy)
        return (_as_hf32(values, self.hf32) if self.hf32 else values).astype(np.float64)


def _used(whole: Span, rows: int, row_bytes: int, down: int, across: int) -> tuple[Span, ...]:
    """The bytes of a matrix in fractals, less their padding. Its fractals lie `down` and `across` bytes apart."""
    (tall, last_rows), (wide, last_bytes) = divmod(rows, SIDE), divmod(row_bytes, BLOCK)
    if not (last_rows or last_bytes):
        return (whole,)
    spans = []
    for top, high, height in ((0, tall, SIDE), (tall, 1, last_rows)):
        for left, many, width in ((0, wide, BLOCK), (wide, 1, last_bytes)):
            if high and height and many and width:
                fractals = sorted([(high, down), (many, across)], key=lambda dim: -dim[1])
                spans.append(Span(whole.tensor, width, (*fractals, (height, BLOCK)), top * down + left * across))
    return tuple(spans)


def _as_hf32(values: Array, ties: Hf32) -> Array:
    bits, dropped = values.view(np.uint32), 23 - HF32_MANTISSA
    tie_goes_up = 1 if ties is Hf32.AWAY_FROM_ZERO else bits >> dropped & 1
    rounded = bits + ((1 << dropped - 1) - 1) + tie_goes_up >> dropped << dropped
    return np.where(np.isfinite(values), rounded.view(np.float32), values)


class SparseMmad(Mmad):
    """A product whose B keeps two of every four rows, in each column.

    `indices` is the cube's own buffer, which has two bits for each byte of L0B. Of a pair of weights, the
    first belongs to row `index` of its four and the second to row `1 + index`.
    """

    name = "mmad_with_sparse"
    has_vector_form = False
    indices: Array

    def _stored_rows(self, k: int) -> int:
        return 2 * ceil_div(k, 4)

    def _right(self) -> Array:
        weights = super()._right()
        codes = self.indices[self.b.start // 4 : self.b.end // 4, None] >> np.array([0, 2, 4, 6]) & 3
        rows = self._column_groups(codes).reshape(self.n1, -1, 2, 1, SIDE) + np.arange(2)[:, None, None]
        spread = weights.reshape(rows.shape) * (rows == np.arange(4)[:, None])
        return np.asarray(spread.sum(axis=2).reshape(self.n1, -1, SIDE)[:, : self.k])


class SparseLoad(Transfer):
    """Fractals of weights into L0B, and their `codes` into the matching part of the cube's `indices`."""

    def __init__(self, target: Span, source: Span, codes: Span, indices: Array) -> None:
        super().__init__("load_data_with_sparse", target, source)
        self.codes = codes
        self.indices = indices
        self.reads = (source, codes)
        self.nbytes += codes.nbytes

    def execute(self) -> None:
        super().execute()
        self.indices[self.target.start // 4 : self.target.end // 4] = self.codes.read()


class Fixpipe(Transfer):
    """Matrices of `m` x `n` from L0C, converted to the target's type.

    They come out row-major, or else in column groups `width` wide. `scales` is one quantisation word for all
    columns, or the place of one for each.
    """

    def __init__(
        self,
        target: Span,
        source: Span,
        m: int,
        n: int,
        row_major: bool,
        relu: bool,
        scales: int | Span | None = None,
        width: int = SIDE,
        name: str = "fixpipe",
    ) -> None:
        super().__init__(name, target, source)
        self.m, self.n = m, n
        self.width = n if row_major else width
        self.relu = relu
        self.scales = scales
        self.types = source.tensor.dtype, target.tensor.dtype
        if isinstance(scales, Span):
            self.reads = (source, scales)
            self.nbytes += scales.nbytes * (scales.memory.space is Space.L1)  # else they have been moved already

    def arrange(self, data: Array) -> Array:
        source, target = self.types
        columns = round_up(self.n, self.width)
        values = data.view(source.numpy).reshape(-1, ceil_div(self.n, SIDE), self.m, SIDE)
        values = values.transpose(0, 2, 1, 3).reshape(len(values), self.m, -1)[..., :columns]
        if self.relu:
            values = np.maximum(values, source.numpy.type(0))
        if isinstance(self.scales, Span):
            values = quantised(values, np.pad(self.scales.read(np.dtype(np.uint64)), (0, columns - self.n)), target)
        elif self.scales is not None:
            values = quantised(values, np.array([self.scales], np.uint64), target)
        else:
            values = values.astype(target.numpy, copy=False)
        groups = values.reshape(len(values), self.m, -1, self.width).transpose(0, 2, 1, 3)
        return np.ascontiguousarray(groups).view(np.uint8)
