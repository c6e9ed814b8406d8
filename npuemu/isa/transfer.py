"""Instructions that move bytes from one memory to another."""

import numpy as np

from npuemu.isa import nibbles
from npuemu.isa.dtypes import DataType, float16, float32
from npuemu.isa.hardware import BLOCK, FRACTAL, Pipe, Space, ceil_div, round_up
from npuemu.isa.instruction import Instruction
from npuemu.isa.memory import POISON, Array, Tensor
from npuemu.isa.span import BYTE, Dims, Span

PATHS = {
    (Space.GM, Space.UB): Pipe.MTE2,
    (Space.GM, Space.L1): Pipe.MTE2,
    (Space.GM, Space.L0A): Pipe.MTE2,
    (Space.GM, Space.L0B): Pipe.MTE2,
    (Space.UB, Space.GM): Pipe.MTE3,
    (Space.L1, Space.GM): Pipe.MTE3,
    (Space.UB, Space.UB): Pipe.V,
    (Space.UB, Space.L1): Pipe.MTE3,
    (Space.L1, Space.UB): Pipe.MTE1,
    (Space.L1, Space.L0A): Pipe.MTE1,
    (Space.L1, Space.L0B): Pipe.MTE1,
    (Space.L1, Space.BIAS_TABLE): Pipe.MTE1,
    (Space.L1, Space.FIXPIPE_BUFFER): Pipe.FIX,
    (Space.L0C, Space.GM): Pipe.FIX,
    (Space.L0C, Space.L1): Pipe.FIX,
    (Space.L0C, Space.UB): Pipe.FIX,
}
"""The pipe that serves each pair of source and target, on the chips that have that path."""
PATH_NAMES = {(source, target): f"{source.name}_to_{target.name}".lower() for source, target in PATHS}
"""Each path's entry in a chip's `bytes_per_cycle`. A chip without the entry lacks the path."""

_GM = Space.GM
_WHOLE_BLOCK = np.dtype((np.void, BLOCK))
_HALFWORD = np.dtype(np.uint16)
_ATOMICS = {"add": np.add, "max": np.maximum, "min": np.minimum}


class Transfer(Instruction):
    """A copy of `source` into `target`. Subclasses change the bytes on the way, in `arrange`."""

    rows = 0
    """Rows that each need a request to GM of their own, even where they touch."""
    atomic_type: DataType = float32
    """The type in which an atomic store combines. GM is not in its `reads`."""

    def __init__(self, name: str, target: Span, source: Span) -> None:
        self.name = name
        self.path = path = source.memory.space, target.memory.space
        self.pipe = PATHS[path]
        self.source = source
        self.target = target
        self.reads = (source,)
        self.writes = (target,)
        self.nbytes = source.nbytes
        self.gm = source if path[0] is _GM else target if path[1] is _GM else None

    def execute(self) -> None:
        data = self.arrange(self.source.read())
        if self.atomic:
            dtype = self.atomic_type.numpy
            incoming = np.ascontiguousarray(data).reshape(-1).view(dtype)
            data = _ATOMICS[self.atomic](self.target.read().view(dtype), incoming).view(BYTE)
        self.target.write(data)

    def arrange(self, data: Array) -> Array:
        """The bytes of the target, in order, from those of the source."""
        return data


class Widening(Transfer):
    """float16 into float32, as the bias table takes it."""

    def arrange(self, data: Array) -> Array:
        return data.view(float16.numpy).astype(float32.numpy).view(BYTE)


class Fill(Instruction):
    """One value into every element of `target`, in L1, L0A or L0B."""

    name = "init_const_value"

    def __init__(self, target: Span, value: float) -> None:
        self.pipe = Pipe.MTE2 if target.memory.space is Space.L1 else Pipe.MTE1
        self.target = target
        self.value = value
        self.writes = (target,)
        self.nbytes = target.nbytes

    def execute(self) -> None:
        dtype = self.target.tensor.dtype
        self.target.write(np.full(self.nbytes // dtype.size, self.value, dtype.numpy).view(BYTE))


class PaddedLoad(Transfer):
    """Bursts of any byte length from GM, each filled out to whole blocks.

    A burst becomes `left` bytes of padding, its data, `right` bytes of padding, and filler. Without padding
    the filler repeats the first element; otherwise all is the low bytes of `value`, or poison without one.
    `loops` are outer dimensions of the target, which `source` must have too.
    """

    def __init__(
        self,
        dst: Tensor,
        source: Span,
        bursts: int,
        gap: int,
        left: int,
        right: int,
        value: bytes | None,
        loops: Dims = (),
    ) -> None:
        own = bursts
        for count, _ in loops:
            bursts *= count
        self.burst = source.nbytes // bursts
        self.padded = round_up(left + self.burst + right, BLOCK)
        rows = (*loops, (own, self.padded + gap))
        super().__init__("data_copy_pad", Span(dst, self.padded, rows), source)
        self.rows = 0 if self.padded == self.burst else bursts
        self.size = dst.dtype.size
        self.lead = left
        self.is_padded = bool(left or right)
        self.value = value
        if not self.is_padded or value is None:
            parts = (0, left), (left + self.burst, self.padded - left - self.burst)
            self.filler = tuple(Span(dst, length, rows, offset) for offset, length in parts if length)

    def arrange(self, data: Array) -> Array:
        if self.padded == self.burst:
            return data
        data = data.reshape(-1, self.burst)
        rows = np.full((len(data), self.padded), POISON, np.uint8)
        elements = rows.reshape(len(data), -1, self.size)
        if not self.is_padded:
            elements[:, self.burst // self.size :] = data[:, None, : self.size]
        elif self.value is not None:
            elements[...] = np.frombuffer(self.value, np.uint8, self.size)
        rows[:, self.lead : self.lead + self.burst] = data
        return rows


class NdToNz(Transfer):
    """Row-major matrices, cut into column groups one block wide. A row's last block is filled with zeros.

    `source` and `target` give the count and stride of matrices and of rows; column groups lie
    `group_stride` bytes apart.
    """

    def __init__(self, dst: Tensor, src: Tensor, row_bytes: int, source: Dims, target: Dims, group_stride: int) -> None:
        matrices, rows = target
        groups = (ceil_div(row_bytes, BLOCK), group_stride)
        super().__init__("data_copy", Span(dst, BLOCK, (matrices, groups, rows)), Span(src, row_bytes, source))
        self.shape = (matrices[0], rows[0], row_bytes)
        self.rows = matrices[0] * rows[0]

    def execute(self) -> None:
        matrices, rows, row_bytes = self.shape
        if short := -row_bytes % BLOCK:
            parts = self.source.read().reshape(self.shape), np.zeros((matrices, rows, short), np.uint8)
            blocks = np.concatenate(parts, axis=2).view(_WHOLE_BLOCK)
        else:
            blocks = self.source.view(_WHOLE_BLOCK).reshape(matrices, rows, -1)
        self.target.write(blocks.swapaxes(1, 2), _WHOLE_BLOCK)


class FractalLoad(Transfer):
    """Fractals on their way to the cube, last first if `descending`, and transposed if asked.

    Transposition works on squares: one fractal of 16-bit elements, two of 8-bit or four of 4-bit elements
    one above the other, or two of 32-bit elements side by side.
    """

    def __init__(self, name: str, target: Span, source: Span, transpose: bool, descending: bool) -> None:
        Transfer.__init__(self, name, target, source)
        self.size = source.tensor.dtype.size
        self.transpose = transpose
        self.descending = descending

    def execute(self) -> None:
        """The two usual loads need only one pass over their bytes."""
        if self.descending or (self.transpose and self.size != 2):
            super().execute()
        elif self.transpose:
            self.target.write(self.source.view(_HALFWORD).reshape(-1, 16, 16).swapaxes(1, 2), _HALFWORD)
        else:
            self.target.write(self.source.view(BYTE))

    def arrange(self, data: Array) -> Array:
        if self.descending:
            data = data.reshape(-1, square_bytes(self.size) if self.transpose else FRACTAL)[::-1].ravel()
        if not self.transpose:
            return data
        if not self.size:
            return nibbles.packed(nibbles.unpacked(data).reshape(-1, 2 * BLOCK, 2 * BLOCK).transpose(0, 2, 1))
        elements = np.ascontiguousarray(data).view(f"u{self.size}")
        if self.size == 4:  # [square, column half, row half, row, column]
            turned = elements.reshape(-1, 2, 2, 8, 8).transpose(0, 2, 1, 4, 3)
        else:
            side = BLOCK // self.size
            turned = elements.reshape(-1, side, side).transpose(0, 2, 1)
        return np.ascontiguousarray(turned).view(BYTE)


class TurnedWindow(Transfer):
    """A matrix in Nz of `groups` column groups, transposed and again in Nz."""

    def __init__(self, target: Span, source: Span, groups: int) -> None:
        super().__init__("load_data", target, source)
        self.groups = groups

    def arrange(self, data: Array) -> Array:
        size = self.source.tensor.dtype.size
        width = BLOCK // size
        squares = np.ascontiguousarray(data).view(f"u{size}").reshape(self.groups, -1, width, width)
        return np.ascontiguousarray(squares.transpose(1, 0, 3, 2)).view(BYTE)


def square_bytes(element_size: int) -> int:
    """The size of int4 is 0."""
    return {0: 4, 1: 2, 2: 1, 4: 2}[element_size] * FRACTAL
