"""What a Matmul object asks of a cube core: matrices in GM, a product of them, and its tiles."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from npuemu.asc.adv.matmul_plan import Plan
from npuemu.asc.enums import QuantModes
from npuemu.asc.tensors import GlobalAddress, GlobalTensor
from npuemu.isa.cube import SIDE
from npuemu.isa.dtypes import DataType, bfloat16, float16, float32, int8, int32, uint8
from npuemu.isa.hardware import BLOCK, ceil_div
from npuemu.isa.memory import Tensor

_Q = QuantModes
CONVERSIONS = {
    (float32, float32): (_Q.NoQuant,),
    (int32, int32): (_Q.NoQuant,),
    (float32, float16): (_Q.F322F16,),
    (float32, bfloat16): (_Q.F322BF16,),
    (int32, float16): (_Q.DEQF16, _Q.VDEQF16),
    (int32, int8): (_Q.REQ8, _Q.VREQ8),
    (int32, uint8): (_Q.REQ8, _Q.VREQ8),
    (float32, int8): (_Q.QF322B8_PRE, _Q.VQF322B8_PRE),
    (float32, uint8): (_Q.QF322B8_PRE, _Q.VQF322B8_PRE),
}
"""From the type of the sums to that of C: one mode, or the modes for one scale and for a scale in each column."""


def global_view(tensor: Tensor, dtype: DataType | None = None, offset: int = 0) -> GlobalTensor:
    """A tensor of its own, `offset` bytes into one in GM. The kernel may point the original elsewhere afterwards."""
    view = GlobalTensor()
    view.set_global_buffer(GlobalAddress(tensor.memory, tensor.address + offset, dtype or tensor.dtype))
    return view


@dataclass(frozen=True)
class Matrix:
    """A matrix as it lies in GM.

    In ND, rows are `pitch` elements apart. In NZ, it is cut into groups of `group` columns, each `pitch` rows tall.
    """

    tensor: GlobalTensor
    pitch: int
    group: int = 0

    def offset(self, row: int, column: int) -> int:
        if self.group:
            return (column // self.group * self.pitch + row) * self.group + column % self.group
        return row * self.pitch + column

    def at(self, row: int, column: int) -> GlobalTensor:
        return self.tensor[self.offset(row, column) :]

    def moved(self, elements: int) -> "Matrix":
        return replace(self, tensor=self.tensor[elements:])


def result_group(dtype: DataType, is_channel_split: bool) -> int:
    """The columns in a group of a result in NZ."""
    return BLOCK // dtype.size if dtype.size == 1 or (is_channel_split and dtype.size == 4) else SIDE


class Resident(NamedTuple):
    """A whole piece of A or B, which the kernel has put in L1 as NZ. Its buffer ends before byte `limit`."""

    address: int
    limit: int


class Tile(NamedTuple):
    top: int
    left: int
    rows: int
    columns: int


class Conversion(NamedTuple):
    """What Fixpipe does to the sums."""

    mode: QuantModes
    scalar: int = 0
    scales: GlobalTensor | None = None


class Callbacks(NamedTuple):
    """The kernel's own functions in place of the library's copies, and the two values that each is handed."""

    copy_out: Callable[..., None] | None = None
    copy_a1: Callable[..., None] | None = None
    copy_b1: Callable[..., None] | None = None
    tiling_ptr: Any = 0
    data_ptr: Any = 0


@dataclass(frozen=True)
class Job:
    """One piece of C, of `m` x `n`. An operand that is a number stands for a matrix full of it."""

    plan: Plan
    dtype: DataType
    a: Matrix | Resident | float
    b: Matrix | Resident | float
    bias: GlobalTensor | None
    m: int
    n: int
    k: int
    n_first: bool
    l1_start: int
    l0c_start: int
    """The first bytes that the kernel's own buffers leave free."""
    l1_end: int
    hf32: bool = False
    hf32_rounding: int = 0
    sparse_index: Matrix | None = None
    unit_flag: bool = False
    callbacks: Callbacks = field(default_factory=Callbacks)
    epoch: object = field(default_factory=object)
    """Jobs of one epoch may reuse what each other left in L1."""

    @property
    def tile_count(self) -> int:
        return ceil_div(self.m, self.plan.a.base) * ceil_div(self.n, self.plan.b.base)

    def tile(self, index: int) -> Tile:
        base_m, base_n = self.plan.a.base, self.plan.b.base
        if self.n_first:
            down, across = divmod(index, ceil_div(self.n, base_n))
        else:
            across, down = divmod(index, ceil_div(self.m, base_m))
        top, left = down * base_m, across * base_n
        return Tile(top, left, min(base_m, self.m - top), min(base_n, self.n - left))


class Output(NamedTuple):
    """Where a tile goes: `matrix` starts at its first element."""

    matrix: Matrix
    conversion: Conversion
    atomic: str | None = None


class Task(NamedTuple):
    """A tile to compute, onto the previous result if `accumulates`, and to write out if it has an `output`."""

    job: Job
    tile: Tile
    accumulates: bool = False
    output: Output | None = None
