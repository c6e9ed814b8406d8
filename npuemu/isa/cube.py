"""The cube's matrix product, and Fixpipe, which takes its result out of L0C."""

import numpy as np

from npuemu.isa.dtypes import float16, float32, int8, int32
from npuemu.isa.hardware import BLOCK, FRACTAL, Pipe, ceil_div
from npuemu.isa.instruction import Instruction
from npuemu.isa.memory import Array, Tensor
from npuemu.isa.rounding import convert
from npuemu.isa.span import Span
from npuemu.isa.transfer import Transfer

ACCUMULATORS = {float16: float32, float32: float32, int8: int32}
"""The type in L0C for each type of input."""

SIDE = 16
"""Rows of a fractal; in L0C, its columns too."""
C_ROW = SIDE * 4
"""Bytes in a row of an L0C fractal."""


class Mmad(Instruction):
    """C = A B, added to C if `accumulate`: A in Zz (a plain vector if m is 1), B in Zn and C in Nz.

    The padding along K is ignored. Rows and columns of padding are computed like any others. The sum is
    formed in float64 and rounded once.
    """

    name = "mmad"
    pipe = Pipe.M

    def __init__(self, c: Tensor, a: Tensor, b: Tensor, m: int, n: int, k: int, accumulate: bool) -> None:
        self.dtype = a.dtype
        self.m, self.k = m, k
        self.k0 = BLOCK // a.dtype.size
        self.m1, self.n1, self.k1 = ceil_div(m, SIDE), ceil_div(n, SIDE), ceil_div(k, self.k0)
        self.accumulate = accumulate
        self.a = Span(a, k * a.dtype.size if m == 1 else self.m1 * self.k1 * FRACTAL)
        self.b = Span(b, self.k1 * self.n1 * FRACTAL)
        self.c = Span(c, self.n1 * self.m1 * SIDE * C_ROW)
        self.reads = (self.a, self.b, self.c) if accumulate else (self.a, self.b)
        self.writes = (self.c,)
        self.nbytes = self.c.length

    def execute(self) -> None:
        m1, n1, k1, k0 = self.m1, self.n1, self.k1, self.k0
        a = self.a.read(self.dtype.numpy).astype(np.float64)
        if self.m == 1:
            a = np.vstack([a, np.zeros((SIDE - 1, self.k))])
        else:
            a = a.reshape(m1, k1, SIDE, k0).transpose(0, 2, 1, 3).reshape(m1 * SIDE, -1)[:, : self.k]
        b = self.b.read(self.dtype.numpy).astype(np.float64)
        b = b.reshape(k1, n1, SIDE, k0).transpose(1, 0, 3, 2).reshape(n1, -1, SIDE)[:, : self.k]
        total = a @ b  # a product for each column group, which is the Nz layout
        result = ACCUMULATORS[self.dtype]
        if self.accumulate:
            total += self.c.read(result.numpy).reshape(total.shape)
        self.c.write(convert(total, result) if result.is_int() else total, result.numpy)


class Fixpipe(Transfer):
    """Matrices of `m` x `n` from L0C, converted to the target's type, row-major or still in column groups."""

    def __init__(self, target: Span, source: Span, m: int, n: int, row_major: bool, relu: bool) -> None:
        super().__init__("fixpipe", target, source)
        self.m, self.n = m, n
        self.row_major = row_major
        self.relu = relu
        self.types = source.tensor.dtype, target.tensor.dtype

    def arrange(self, data: Array) -> Array:
        source, target = self.types
        values = data.view(source.numpy).reshape(-1, ceil_div(self.n, SIDE), self.m, SIDE)
        if self.row_major:
            values = values.transpose(0, 2, 1, 3).reshape(len(values), self.m, -1)[..., : self.n]
        if self.relu:
            values = np.maximum(values, source.numpy.type(0))
        return np.ascontiguousarray(values, target.numpy).view(np.uint8)
