"""The host's tiler: the size of a slice, each block's share of both passes, and the workspace."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from numpy.typing import DTypeLike

from ..arguments import ChipLike, switch, target_chip, whole_number
from .problem import Problem, checked_problem, checked_type, refuse_knobs
from .products import SIDE, Product, product, whole_fractals
from .simt_tiles import SimtTiling, simt_tiling

PerCore: TypeAlias = tuple[int, ...]

MAX_CORES = 50
"""The length of upstream's lists."""
MAX_SLICE = 128
GM_ALIGNMENT = 512
RESERVE = 32 << 20
"""Upstream's addition to the workspace. It holds the Matmul object's own area, and the slots' alignment."""
_SLICES = ((5, 64), (8, 48), (20, 32))
"""Upstream's rule: the largest scale for each size of slice."""
_KEYS = {"float16": 1, "float32": 2, "bfloat16": 3}
_FAMILY = "ascend910b"


@dataclass(frozen=True)
class Tiling:
    """Upstream's tiling data, then the knobs that upstream lacks. Sizes of matrices and the workspace are bytes.

    In each pass, block `c` makes the outputs from `slice_start_list[c]` to `slice_end_list[c]` for all rows or
    planes, and then those from `tail_slice_start_list[c]` to `tail_slice_end_list[c]` for some of them.
    """

    tiling_key: int
    block_dim: int
    workspace: int
    input_shapes: tuple[int, int, int, int]
    output_shapes: tuple[int, int, int, int]
    slice_size: int
    intermediate_matrix_size: int

    scale_w: float
    invscale_w: float
    support_w: float
    max_interp_size_w: int
    radio_matrix_w_size: int
    need_core_num_w: int
    slice_start_list_w: PerCore
    slice_end_list_w: PerCore
    tail_slice_start_list_w: PerCore
    tail_slice_end_list_w: PerCore
    tail_row_start_list_w: PerCore
    tail_row_end_list_w: PerCore
    matmul_w: Product

    scale_h: float
    invscale_h: float
    support_h: float
    max_interp_size_h: int
    radio_matrix_h_size: int
    need_core_num_h: int
    slice_start_list_h: PerCore
    slice_end_list_h: PerCore
    tail_slice_start_list_h: PerCore
    tail_slice_end_list_h: PerCore
    tail_batch_start_list_h: PerCore
    tail_batch_end_list_h: PerCore
    matmul_h: Product

    buffers: int
    vector_cores: int
    vector_windows: bool


class _Split(NamedTuple):
    cores: int
    starts: PerCore
    ends: PerCore
    tail_starts: PerCore
    tail_ends: PerCore
    unit_starts: PerCore
    unit_ends: PerCore


def tiling(
    *,
    shape: Sequence[int],
    output_size: Sequence[int],
    dtype: DTypeLike,
    align_corners: bool = False,
    scales_h: float | None = None,
    scales_w: float | None = None,
    chip: ChipLike = None,
    cores: int | None = None,
    slice_size: int | None = None,
    min_chunk: int | None = None,
    buffers: int = 1,
    vector_cores: int = 1,
    vector_windows: bool = False,
    base_m: int | None = None,
    base_n: int | None = None,
    base_k: int | None = None,
    threads: int | None = None,
    ub_bytes: int | None = None,
) -> Tiling | SimtTiling:
    """How a kernel of `dtype` resizes `shape`. `run` describes the knobs, whose defaults give upstream's tiling.

    As in upstream's tiler, `scales_h` and `scales_w` are input over output: the reciprocals of `run`'s. `cores` may
    be anything from 0 to 50, whatever the chip has, and the family name "ascend910b" stands for Ascend910B1.

    An Ascend 950 gets a `SimtTiling`, from `cores` vector cores with `ub_bytes` each. The scales mean the same there.
    """
    target = target_chip("Ascend910B1" if isinstance(chip, str) and chip.lower() == _FAMILY else chip)
    problem = checked_problem("shape", shape, output_size, align_corners, scales_h, scales_w, bool(target.simt))
    element, height, width = checked_type(dtype), problem.height, problem.width
    bases = {"base_m": base_m, "base_n": base_n, "base_k": base_k}
    if target.simt:
        sizes = {
            name: size is not None for name, size in {"slice_size": slice_size, "min_chunk": min_chunk, **bases}.items()
        }
        refuse_knobs(
            target, **sizes, buffers=buffers != 1, vector_cores=vector_cores != 1, vector_windows=vector_windows
        )
        cores, ub_bytes = (
            target.vector_cores if cores is None else cores,
            target.ub_bytes if ub_bytes is None else ub_bytes,
        )
        return simt_tiling(problem, align_corners, element.itemsize, cores, ub_bytes, threads)
    refuse_knobs(target, threads=threads is not None, ub_bytes=ub_bytes is not None)
    why = "the tiling has a list entry for each"
    cores = whole_number("cores", target.cube_cores if cores is None else cores, MAX_CORES, least=0, why=why)
    size = _slice_size(problem) if slice_size is None else whole_fractals("slice_size", slice_size, MAX_SLICE)
    min_chunk = 2 * size // element.itemsize if min_chunk is None else whole_number("min_chunk", min_chunk)

    rows = problem.planes * height.inputs
    across = _split(width.outputs, rows, min_chunk, size, cores)
    down = _split(height.outputs, problem.planes, 1, size, cores)
    band_w, band_h = width.band(size), height.band(size)
    tile_w, tile_h = (size * band * element.itemsize for band in (band_w, band_h))
    middle = round_up(rows * width.outputs * element.itemsize, GM_ALIGNMENT)
    blocks = max(across.cores, down.cores)
    return Tiling(
        _KEYS[element.name],
        blocks,
        middle + 2 * blocks * max(tile_w, tile_h) + RESERVE,
        problem.input_shape,
        problem.output_shape,
        size,
        middle,
        *(width.scale, width.invscale, width.support, width.max_taps, tile_w, *across),
        product(target, element, (rows, size, band_w), False, bases),
        *(height.scale, height.invscale, height.support, height.max_taps, tile_h, *down),
        product(target, element, (size, width.outputs, band_h), True, bases),
        whole_number("buffers", buffers, 2, why="a block has room for two slots"),
        whole_number("vector_cores", vector_cores, 2, why="a block has two"),
        switch("vector_windows", vector_windows),
    )


def round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def _slice_size(problem: Problem) -> int:
    scale = max(problem.height.scale, problem.width.scale)
    size = next((size for most, size in _SLICES if scale <= most), SIDE)
    return size if size <= min(problem.height.outputs, problem.width.outputs) else SIDE


def _split(outputs: int, units: int, min_chunk: int, size: int, cores: int) -> _Split:
    """Whole slices go round the cores evenly. Each that is left over is shared by a group, a chunk of units each."""
    lists = starts, ends, tail_starts, tail_ends, unit_starts, unit_ends = [[0] * MAX_CORES for _ in range(6)]
    each, left = divmod(-(-outputs // size), cores) if cores else (0, 0)
    for core in range(cores):
        starts[core], ends[core] = core * each * size, (core + 1) * each * size
    chunk = max(-(-units // (cores // left)), min_chunk) if left else 1
    group = -(-units // chunk)
    for core in range(group * left):
        tail_starts[core] = (each * cores + core // group) * size
        tail_ends[core] = min(tail_starts[core] + size, outputs)
        unit_starts[core] = core % group * chunk
        unit_ends[core] = min(unit_starts[core] + chunk, units)
    return _Split(cores if each else group * left, *map(tuple, lists))
