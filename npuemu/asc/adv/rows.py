"""Matrices in UB whose rows start on blocks, and the instructions that work along those rows."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import NamedTuple

from npuemu.asc import arithmetic
from npuemu.asc.adv.scratch import Scratch
from npuemu.asc.elementwise import cast, duplicate
from npuemu.asc.enums import ReduceOrder, RoundMode
from npuemu.asc.masks import MAX_REPEATS, set_mask_count, set_mask_norm
from npuemu.asc.params import BinaryRepeatParams, UnaryRepeatParams
from npuemu.asc.rearrange import BrcbRepeatParams, brcb
from npuemu.asc.reductions import whole_reduce_max, whole_reduce_sum
from npuemu.asc.tensors import LocalTensor
from npuemu.isa.dtypes import float32
from npuemu.isa.hardware import BLOCK, REPEAT, ceil_div, round_up

LANES = REPEAT // 4
PER_BLOCK = BLOCK // 4
"""Of float32 elements."""
NARROWEST = 16
"""The fewest columns that are whole blocks in both float16 and float32."""
_MAX_STRIDE = 255


class Rows(NamedTuple):
    """`height` rows of `width` elements, `stride` elements apart. With a stride of 0 they are all one row."""

    tensor: LocalTensor
    height: int
    width: int
    stride: int
    is_spread: bool = False
    """Whether each row is stored as one block, which stands for all of its blocks."""

    def at(self, row: int, column: int) -> LocalTensor:
        return self.tensor[row * self.stride + (0 if self.is_spread else column) :]

    def columns(self, start: int, end: int) -> "Rows":
        return self._replace(tensor=self.at(0, start), width=end - start)


def apply(call: Callable[..., None], dst: Rows, *sources: Rows, constant: float | RoundMode | None = None) -> None:
    """An elementwise call over `dst`: a row at a time, or down strips one repeat wide if those are fewer."""
    operands, constants = (dst, *sources), () if constant is None else (constant,)
    if all((rows.stride == dst.width or dst.height == 1) and not rows.is_spread for rows in operands):
        call(*(rows.tensor for rows in operands), *constants, dst.height * dst.width)
        return
    sizes = [rows.tensor.dtype.size for rows in operands]
    lanes = REPEAT // max(sizes)
    params = BinaryRepeatParams if len(sources) == 2 else UnaryRepeatParams
    block_strides = [int(not rows.is_spread) for rows in operands]
    down = [rows.stride * size // BLOCK for rows, size in zip(operands, sizes, strict=True)]
    if ceil_div(dst.width, lanes) <= dst.height and max(down) <= _MAX_STRIDE:
        strides = params(*block_strides, *down)
        for column in range(0, dst.width, lanes):
            mask = min(lanes, dst.width - column)
            call(*(rows.at(0, column) for rows in operands), *constants, mask, dst.height, strides)
        return
    along = [step * lanes * size // BLOCK for step, size in zip(block_strides, sizes, strict=True)]
    strides = params(*block_strides, *along)
    set_mask_count()
    for row in range(dst.height):
        call(*(rows.at(row, 0) for rows in operands), *constants, dst.width, 1, strides)
    set_mask_norm()


def convert(dst: Rows, src: Rows) -> None:
    """Copy, into the same type or the other float."""
    if dst.tensor.dtype is src.tensor.dtype:
        apply(arithmetic.muls, dst, src, constant=1)
    else:
        apply(cast, dst, src, constant=RoundMode.CAST_NONE)


class Workspace:
    """Scratch for reducing and scaling as many rows at a time as fit, in pieces if a whole row does not.

    `matrices` is how many float32 copies of a piece the call needs, and `vectors` how many of one row of it.
    """

    def __init__(self, scratch: Scratch, height: int, width: int, matrices: int, vectors: int = 0) -> None:
        def fits(rows: int, columns: int) -> bool:
            return self.bytes_for(rows, columns, matrices, vectors) <= scratch.nbytes

        self.width = _most(ceil_div(width, NARROWEST), lambda units: fits(1, units * NARROWEST)) * NARROWEST
        self.height = _most(min(height, MAX_REPEATS), lambda rows: fits(rows, self.width))
        self._matrix = scratch.take(float32, matrices * self.height * self.width)
        self._vector = scratch.take(float32, vectors * self.width)
        self._folded = scratch.take(float32, self.height * _folded_width(self.width))
        padded = round_up(self.height, PER_BLOCK)
        self.totals, self._partials = (scratch.take(float32, padded) for _ in range(2))
        self._spreads = [scratch.take(float32, padded * PER_BLOCK) for _ in range(2)]
        if padded != self.height:  # `brcb` reads whole blocks
            duplicate(self.totals, 0, padded)

    @staticmethod
    def bytes_for(height: int, width: int, matrices: int, vectors: int = 0) -> int:
        floats = (matrices * height + vectors) * width + height * _folded_width(width)
        return 4 * (floats + round_up(height, PER_BLOCK) * 2 * (1 + PER_BLOCK))

    def groups(self, height: int) -> Iterator[tuple[int, int]]:
        """The first row and the height of each group of rows."""
        return ((row, min(self.height, height - row)) for row in range(0, height, self.height))

    def pieces(self, rows: Rows) -> list[Rows]:
        return [rows.columns(start, min(start + self.width, rows.width)) for start in range(0, rows.width, self.width)]

    def matrix(self, like: Rows) -> Rows:
        return Rows(self._matrix, like.height, like.width, self.width)

    def widened(self, rows: Rows) -> Rows:
        """`rows` itself if it is float32, and otherwise a copy in the matrix, or in the vector for a shared row."""
        if rows.tensor.dtype is float32:
            return rows
        if rows.stride:
            convert(self.matrix(rows), rows)
            return self.matrix(rows)
        cast(self._vector, rows.tensor, RoundMode.CAST_NONE, rows.width)
        return rows._replace(tensor=self._vector)

    def reduce(self, combine: Callable[..., None], rows: Rows, is_first: bool) -> None:
        """Make `totals` the sum or the maximum of each row, and of the earlier pieces unless this is the first.

        A row is folded in half until it fits a repeat, so the rounding of a sum grows as the log of its length.
        """
        while rows.width > LANES:
            half = _folded_width(rows.width)
            folded = Rows(self._folded, rows.height, half, _folded_width(self.width))
            left, right = rows.columns(0, half), rows.columns(half, rows.width)
            if right.width < half and rows.tensor.address != self._folded.address:
                convert(folded, left)
                left = folded
            apply(combine, folded.columns(0, right.width), left, right)
            rows = folded
        target, stride = self.totals if is_first else self._partials, rows.stride // PER_BLOCK
        if combine is arithmetic.add:
            whole_reduce_sum(target, rows.tensor, rows.width, rows.height, 1, 1, stride)
        else:
            whole_reduce_max(target, rows.tensor, rows.width, rows.height, 1, 1, stride, ReduceOrder.ORDER_ONLY_VALUE)
        if not is_first:
            combine(self.totals, self.totals, self._partials, rows.height)

    def spread_totals(self, height: int) -> Rows:
        """`totals` as rows of any width, valid until the next such call but one."""
        self._spreads.reverse()
        brcb(self._spreads[0], self.totals, ceil_div(height, PER_BLOCK), BrcbRepeatParams())
        return Rows(self._spreads[0], height, PER_BLOCK, PER_BLOCK, is_spread=True)


def _folded_width(width: int) -> int:
    return round_up(ceil_div(width, 2), LANES) if width > LANES else 0


def _most(limit: int, fits: Callable[[int], bool]) -> int:
    """The greatest number from 1 to `limit` that fits."""
    return max(bisect_left(range(1, limit + 1), True, key=lambda number: not fits(number)), 1)
