"""Where the matrices of a batch lie, and which of A and B make each of C."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from npuemu.asc.adv.matmul_job import Job, Matrix
from npuemu.asc.enums import LayoutMode
from npuemu.errors import Fault
from npuemu.isa.cube import SIDE
from npuemu.isa.hardware import round_up

_INTERLEAVED = (LayoutMode.BSNGD, LayoutMode.SBNGD)


@dataclass(frozen=True)
class Stack:
    """Matrices that start `stride` elements apart. In BSNGD, each run of `run` is `leap` elements after the last."""

    first: Matrix
    stride: int
    run: int = 0
    leap: int = 0

    def __getitem__(self, index: int) -> Matrix:
        runs, within = divmod(index, self.run) if self.run else (0, index)
        return self.first.moved(runs * self.leap + within * self.stride)


def stack_of(
    matrix: Matrix, name: str, layout: LayoutMode, tiling: Mapping[str, int], rows: int, columns: int, stride: int = 0
) -> Stack:
    """`name` is a, b or c, and its matrices are stored as `rows` x `columns`. A `stride` replaces the layout's."""
    if layout not in _INTERLEAVED:
        if not matrix.group:
            return Stack(replace(matrix, pitch=columns), stride or rows * columns)
        height = rows if name == "c" else round_up(rows, SIDE)
        return Stack(replace(matrix, pitch=height), stride or height * round_up(columns, matrix.group))
    axes = ("b", "s1", "n", "g", "s2") if name == "c" else "bsngd"
    b, s, n, g, d = (tiling[f"{name}_layout_info_{axis}"] for axis in axes)
    if matrix.group or min(b, s, n, g, d) <= 0:
        raise Fault(
            "bad-value",
            f"{name.upper()} has the layout {layout.name}, which needs the format ND and all five of its sizes",
            f"use CubeFormat.ND, and call set_{name}_layout on the tiler",
        )
    if layout is LayoutMode.SBNGD:
        return Stack(replace(matrix, pitch=b * n * g * d), stride or d)
    return Stack(replace(matrix, pitch=n * g * d), stride or d, 0 if stride else n * g, s * n * g * d)


@dataclass(frozen=True)
class Batch:
    """`count_a` matrices of A times `count_b` of B. The smaller count is broadcast."""

    job: Job
    a: Stack
    b: Stack
    count_a: int
    count_b: int
    groups: int
    """The G axis that A and B have in common, or 1."""
    summed: int
    """Successive products that add up to one result: the G axis of the operands, if C has none."""
    bias_stride: int

    def __post_init__(self) -> None:
        counts = self.count_a, self.count_b
        if min(counts) <= 0 or max(counts) % min(counts) or max(counts) % self.summed:
            raise Fault(
                "bad-value",
                f"a batch cannot have {self.count_a} matrices of A and {self.count_b} of B",
                "make both positive, and the larger a multiple of the smaller and of any G axis that is summed",
            )

    @property
    def results(self) -> int:
        return max(self.count_a, self.count_b) // self.summed

    def terms(self, loop: int = 0) -> Iterator[list[Job]]:
        """For each result of batch number `loop`, the products that it is the sum of."""
        job = self.job
        for result in range(self.results):
            bias = job.bias and job.bias[(loop * self.results + result) * self.bias_stride :]
            yield [
                replace(
                    job,
                    a=self.a[loop * self.count_a + self._source(product, self.count_a)],
                    b=self.b[loop * self.count_b + self._source(product, self.count_b)],
                    bias=bias,
                )
                for product in range(result * self.summed, (result + 1) * self.summed)
            ]

    def _source(self, product: int, count: int) -> int:
        groups = self.groups if count % self.groups == 0 else 1
        repeats = max(self.count_a, self.count_b) // count
        return product // (groups * repeats) * groups + product % groups


def g_axes(layouts: tuple[LayoutMode, ...], tiling: Mapping[str, int]) -> tuple[int, int]:
    """`groups` and `summed` of a Batch."""
    if layouts[0] in (LayoutMode.NONE, LayoutMode.NORMAL):
        return 1, 1
    a, b = max(tiling["a_layout_info_g"], 1), max(tiling["b_layout_info_g"], 1)
    return a if a == b else 1, max(a, b) if tiling["c_layout_info_g"] == 1 else 1
