"""The host's part of a resize: the last checks, the kernel's arguments, and the launches."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

import npuemu
from npuemu import asc

from ..arguments import MAX_ELEMENTS, Array, core_count, switch
from .casts import launch_conversion
from .geometry import Axis
from .kernel import Layout, bicubic_aa
from .problem import Problem, checked_call, refuse_knobs
from .products import Product
from .simt_tiles import SimtTiling
from .tiles import GM_ALIGNMENT, RESERVE, Tiling, round_up, tiling
from .weights import VECTORS, Filter

SYSTEM_WORKSPACE = 16 << 20
"""The bytes at the start of the workspace that a chip wants for the Matmul object."""
_FLOAT, _BLOCK = 4, 32


def run(
    x: Any,
    output_size: Sequence[int],
    align_corners: bool = False,
    scales_h: float | None = None,
    scales_w: float | None = None,
    *,
    native: bool = False,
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
) -> Array:
    """Resize `x`, [N, C, H, W], to `output_size`, (height, width), on the current device.

    The scales are PyTorch's: output over input, and not given if None or not above 0. A 16-bit `x` takes three
    launches: to float32, the resize, and back. With `native` it takes one, which rounds the weights and the result of
    the first pass too. The other knobs change only the time, and the order of sums:

    - `cores`: the most blocks, each a cube core and two vector cores.
    - `slice_size`: outputs that share a tile of weights, from 16 to 128 in 16s.
    - `min_chunk`: the fewest rows of a leftover slice that a block takes in the width pass.
    - `buffers`: slots for tiles. With 2, the next tile is built while the cube multiplies by this one.
    - `vector_cores`: with 2, each vector core of a block builds and multiplies half of every slice.
    - `vector_windows`: find the windows on the vector unit, as upstream does. Timing then needs values.
    - `base_m`, `base_n`, `base_k`: the Matmul's base tile, in both passes.

    An Ascend 950 runs a SIMT kernel instead, in one launch for every type. Its only knobs are `cores`, the most vector
    cores, and `threads` on each.
    """
    chip = npuemu.current_device().chip
    image, problem, (ratio_h, ratio_w) = checked_call(
        x, output_size, align_corners, scales_h, scales_w, bool(chip.simt)
    )
    working = image.dtype if switch("native", native) or chip.simt else np.dtype(np.float32)
    if chip.simt:
        refuse_knobs(chip, native=native)
        cores = core_count(cores, chip.vector_cores, "vector")
    else:
        cores = core_count(cores, min(chip.cube_cores, chip.vector_cores // 2), "cube")
    plan = tiling(
        shape=image.shape,
        output_size=output_size,
        dtype=working,
        align_corners=align_corners,
        scales_h=ratio_h,
        scales_w=ratio_w,
        cores=cores,
        slice_size=slice_size,
        min_chunk=min_chunk,
        buffers=buffers,
        vector_cores=vector_cores,
        vector_windows=vector_windows,
        base_m=base_m,
        base_n=base_n,
        base_k=base_k,
        threads=threads,
    )
    if not image.size:
        return np.empty(problem.output_shape, image.dtype)
    if isinstance(plan, SimtTiling):
        return _run_simt(image, problem, plan, chip)
    arguments = _arguments(problem, plan, working, chip)
    y = np.empty(problem.output_shape, image.dtype)
    if working == image.dtype:
        bicubic_aa[plan.block_dim](image, y, **arguments)
        return y
    wide_x, wide_y = np.empty(image.shape, working), np.empty(y.shape, working)
    launch_conversion(image, wide_x, cores)
    bicubic_aa[plan.block_dim](wide_x, wide_y, **arguments)
    launch_conversion(wide_y, y, cores)
    return y


def _run_simt(image: Array, problem: Problem, plan: SimtTiling, chip: "npuemu.Chip") -> Array:
    from .simt_kernels import launch_simt  # pyasc, which compiles the A2 kernel as it is, has no SIMT to import

    if (needed := (image.size + math.prod(problem.output_shape)) * image.itemsize) > chip.hbm_gib * 2**30:
        raise npuemu.UsageError(
            f"`x` and its result take {needed >> 30} GiB, and {chip.name} has {chip.hbm_gib:g}; check `output_size`"
        )
    y = np.zeros(problem.output_shape, image.dtype)
    launch_simt(image, y, problem, plan)
    return y


def _arguments(problem: Problem, plan: Tiling, dtype: np.dtype[Any], chip: "npuemu.Chip") -> dict[str, Any]:
    """All the kernel's arguments but `x` and `y`, or a refusal of what it could not hold."""
    for name, elements in (
        ("`x`", math.prod(problem.input_shape)),
        ("the result", math.prod(problem.output_shape)),
        ("the workspace", (plan.workspace - RESERVE) // dtype.itemsize + RESERVE // 2),
    ):
        if elements > MAX_ELEMENTS:
            raise npuemu.UsageError(
                f"{name} needs {elements} elements, and a kernel's offsets are int32; resize fewer planes at a time"
            )
    pitch = plan.slice_size // plan.vector_cores
    width, height = _filter(problem.width, pitch), _filter(problem.height, pitch)
    tile_bytes = round_up(max(width.depth, height.depth) * pitch * _FLOAT, 2 * _BLOCK)
    taps = max(min(axis.max_taps, axis.inputs) for axis in (problem.width, problem.height))
    vector_bytes = round_up((VECTORS * pitch + taps) * _FLOAT, _BLOCK)
    if tile_bytes + vector_bytes > chip.ub_bytes:
        raise npuemu.UsageError(
            f"with slice_size={plan.slice_size} and a scale of {max(plan.scale_h, plan.scale_w):.4g}, the weights need "
            f"{tile_bytes + vector_bytes} bytes of UB, and {chip.name} has {chip.ub_bytes}; "
            "use smaller slices or vector_cores=2, or resize in two steps"
        )

    does_width, does_height = not problem.width.is_identity, not problem.height.is_identity
    if not (does_width or does_height):
        does_width = plan.need_core_num_w > plan.need_core_num_h
        does_height = not does_width
    layout = Layout(
        planes=problem.planes,
        slice_size=plan.slice_size,
        pitch=pitch,
        vector_cores=plan.vector_cores,
        buffers=plan.buffers,
        first_slot=plan.intermediate_matrix_size // dtype.itemsize,
        slot_size=round_up(tile_bytes // _FLOAT * dtype.itemsize, GM_ALIGNMENT) // dtype.itemsize,
    )
    workspace = npuemu.workspace(plan.workspace)
    return {
        "scratch": workspace[SYSTEM_WORKSPACE:].view(dtype),
        "workspace": workspace[:SYSTEM_WORKSPACE],
        "shares": _shares(plan),
        "layout": layout,
        "width": width,
        "height": height,
        "cut_w": _cut(plan.matmul_w),
        "cut_h": _cut(plan.matmul_h),
        "tile_bytes": tile_bytes,
        "vector_bytes": vector_bytes,
        "does_width": does_width,
        "does_height": does_height,
        "vector_windows": plan.vector_windows,
    }


def _filter(axis: Axis, pitch: int) -> Filter:
    """A tile has the rows of the deepest band. Upstream's bound on that ignores the input's ends, and rounding."""
    _, first, counts = axis.windows()
    starts = np.arange(0, axis.outputs, pitch)
    reach = np.maximum.reduceat(np.where(counts > 0, first + counts, 0), starts)
    return Filter(
        inputs=axis.inputs,
        outputs=axis.outputs,
        scale=axis.scale,
        invscale=axis.invscale,
        support=axis.support,
        max_taps=min(axis.max_taps, axis.inputs),
        depth=max(int((reach - first[starts]).max()), 1),
    )


def _shares(plan: Tiling) -> Array:
    lists = (
        *(plan.slice_start_list_w, plan.slice_end_list_w, plan.tail_slice_start_list_w, plan.tail_slice_end_list_w),
        *(plan.tail_row_start_list_w, plan.tail_row_end_list_w),
        *(plan.slice_start_list_h, plan.slice_end_list_h, plan.tail_slice_start_list_h, plan.tail_slice_end_list_h),
        *(plan.tail_batch_start_list_h, plan.tail_batch_end_list_h),
    )
    return np.array(lists, np.int32).T[: plan.block_dim].copy()


def _cut(product: Product) -> asc.adv.TCubeTiling:
    m, n, k = product.single_core_m, product.single_core_n, product.single_core_k
    return asc.adv.TCubeTiling(used_core_num=1, m=m, n=n, k_a=k, k_b=k, step_m=1, step_n=1, **asdict(product))
