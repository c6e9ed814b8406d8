"""The host's part of padding: the last checks, and the launch of the strategy's kernel."""

import math
from typing import Any

import numpy as np

import npuemu

from ..arguments import Array, core_count, device_950
from .gather import SMALL_PLANE_BYTES, pad_gather
from .geometry import plan_of
from .huge_width import pad_huge_width
from .normal_width import pad_normal_width
from .problem import checked_axes, checked_input
from .threads import pad_simt
from .tiles import Tiling, tiling


def run(
    x: Any,
    pads: Any,
    *,
    paddings_contiguous: bool = True,
    strategy: str | None = None,
    cores: int | None = None,
    simt_elements: int = 4096,
    gather_row_bytes: int = 128,
    cap: int | None = None,
    ub_axis: int | None = None,
    ub_factor: int | None = None,
    min_core_share: float = 0.8,
    min_tile_bytes: int = 4096,
    buffers: int = 2,
    threads: int | None = None,
) -> Array:
    """Pad `x` by `pads`, [[before, after], ...], on the current device or else on an Ascend950.

    Flat pads are [l0, r0, l1, r1, ...], or without `paddings_contiguous` [l0, l1, ..., r0, r1, ...]. A timing-only
    device returns zeros. The knobs change only the time:

    - `strategy`: one of `STRATEGIES`, instead of the tiler's choice.
    - `cores`: the most vector cores.
    - `simt_elements`: the most output elements that go to SIMT whatever their shape.
    - `gather_row_bytes`: the longest output row that goes to gather.
    - `cap`: the most bytes in a tile, a multiple of 256.
    - `ub_axis`, `ub_factor`: the merged axis that tiles cut, and the steps of it in a tile.
    - `min_core_share`, `min_tile_bytes`: tiles shrink until this share of the cores has work, or to this size.
    - `buffers`: tiles in UB at once, in the strategies that have tiles.
    - `threads`: threads on a core, in the two SIMT strategies.

    A strategy with tiles ignores `threads`, and a SIMT one ignores `buffers`, so that one set of knobs serves every
    shape and every point of a sweep. `tiling` gives 0 for the one that is not used.
    """
    array = checked_input(x)
    shape = tuple(axis.padded for axis in checked_axes(array.shape, pads, paddings_contiguous))
    with device_950() as device:
        chip = device.chip
        if not (chip.simt and chip.register_vector):
            raise npuemu.UsageError(
                f"pad_edge needs SIMT and register vectors, which {chip.name} does not have; run it on an Ascend950"
            )
        if (needed := (array.size + math.prod(shape)) * array.itemsize) > chip.hbm_gib * 2**30:
            raise npuemu.UsageError(
                f"`x` and its result take {needed >> 30} GiB, and {chip.name} has {chip.hbm_gib:g}; check `pads`"
            )
        plan = tiling(
            shape=array.shape,
            pads=pads,
            elem_bytes=array.itemsize,
            paddings_contiguous=paddings_contiguous,
            cores=core_count(cores, chip.vector_cores, "vector"),
            ub_bytes=chip.ub_bytes,
            strategy=strategy,
            simt_elements=simt_elements,
            gather_row_bytes=gather_row_bytes,
            cap=cap,
            ub_axis=ub_axis,
            ub_factor=ub_factor,
            min_core_share=min_core_share,
            min_tile_bytes=min_tile_bytes,
            buffers=buffers,
            threads=threads,
        )
        if plan.ub_needed > chip.ub_bytes:
            raise npuemu.UsageError(
                f"the tiles of {plan.strategy} need {plan.ub_needed} bytes of UB, and {chip.name} has {chip.ub_bytes}; "
                "lower `cap`, `ub_factor` or `buffers`"
            )
        y, bits = np.zeros(shape, array.dtype), f"i{array.itemsize}"
        _launch(plan, np.require(array.view(bits), requirements="A"), y.view(bits))
    return y


def _launch(plan: Tiling, x: Array, y: Array) -> None:
    """The kernels see every type as integers of its width."""
    blocks, shared = plan.block_dim, (x, y, plan_of(plan), plan.dim_num)
    if plan.strategy == "huge_width":
        pad_huge_width[blocks](*shared, plan.buffers)
    elif plan.strategy == "normal_width":
        pad_normal_width[blocks](*shared, plan.ub_axis, plan.buffers)
    elif plan.strategy == "gather":
        by_planes = plan.dim_num - plan.ub_axis > 2 and plan.out_stride[-3] * x.itemsize <= SMALL_PLANE_BYTES
        pad_gather[blocks](*shared, plan.ub_axis, 1 + by_planes, plan.buffers)
    else:
        pad_simt[blocks](*shared, plan.threads, 64 if plan.strategy == "simt_huge" else 32)
