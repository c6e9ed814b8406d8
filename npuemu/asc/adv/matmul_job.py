"""What a Matmul object asks of a cube core: matrices in GM, a product of them, and its tiles."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from npuemu.asc.adv.matmul_plan import Plan
from npuemu.asc.enums import QuantModes
from npuemu.asc.tensors import GlobalAddress, GlobalTensor
from npuemu.isa.cube import SIDE
from npuemu.isa.dtypes import DataType
from npuemu.isa.hardware import BLOCK, ceil_div
from npuemu.isa.memory import Tensor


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


@dataclass(frozen=True)
class Job:
    """One piece of C, of `m` x `n`. An operand that is a number stands for a matrix full of it."""

    plan: Plan
    dtype: DataType
    a: Matrix | float
    b: Matrix | float
    bias: GlobalTensor | None
    m: int
    n: int
    k: int
    n_first: bool
    l1_start: int
    l0c_start: int
    """The first bytes that the kernel's own buffers leave free."""
    hf32: bool = False
    hf32_rounding: int = 0
    sparse_index: Matrix | None = None
    unit_flag: bool = False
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
