"""The Ascend 950's tiler: equal shares of the outputs for the vector cores, to copy or to compute."""

from dataclasses import dataclass
from math import prod

from ..arguments import MAX_ELEMENTS, whole_number
from .problem import Problem

COPY, SIMT_64, SIMT_32 = 0, 1, 257
"""The tiling keys. The numbers in their names are the bits of an index."""
THREADS = 512
WORKSPACE = 16 << 20
"""Upstream asks for it, and no kernel uses it."""
_BLOCK, _LINE = 32, 128


@dataclass(frozen=True)
class SimtTiling:
    """Upstream's tiling data. A core makes `blk_process_num` outputs, and the first `tail_block_num` one more."""

    tiling_key: int
    block_dim: int
    workspace: int
    blk_process_num: int
    tail_block_num: int
    ub_factor: int
    """The elements in each of a copy's two buffers."""
    len_n: int
    len_c: int
    in_h: int
    in_w: int
    out_h: int
    out_w: int
    align_corners: int
    scale_h: float
    scale_w: float
    inv_scale_h: float
    inv_scale_w: float
    support_h: float
    support_w: float
    threads: int


def simt_tiling(
    problem: Problem, align_corners: bool, element_bytes: int, cores: int, ub_bytes: int, threads: int | None
) -> SimtTiling:
    height, width = problem.height, problem.width
    total, cores = prod(problem.output_shape), whole_number("cores", cores, 65535)
    room = whole_number("ub_bytes", ub_bytes, least=3 * _BLOCK) - _BLOCK
    if all(axis.inputs == axis.outputs and abs(axis.scale - 1) <= 1e-6 for axis in (height, width)):
        key, used = COPY, min(total // (_LINE // element_bytes), cores)
    else:
        key, used = SIMT_64 if max(total, prod(problem.input_shape)) > MAX_ELEMENTS else SIMT_32, min(total, cores)
    return SimtTiling(
        key,
        max(used, 1),
        WORKSPACE,
        *divmod(total, max(used, 1)),
        room // (2 * _BLOCK) * _BLOCK // element_bytes if key == COPY else 0,
        *problem.input_shape,
        *(height.outputs, width.outputs, int(align_corners)),
        *(height.scale, width.scale, height.invscale, width.invscale, height.support, width.support),
        THREADS if threads is None else whole_number("threads", threads, 2048, why="a block has no more"),
    )
