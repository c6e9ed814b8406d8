"""SIMT and SIMT huge: each thread finds the input element of one output at a time, and copies it from GM to GM."""

import functools
from typing import Any

from npuemu import asc
from npuemu.asc.ext import simt

from .geometry import Plan, axes_of


@asc.jit
def pad_simt(
    x: asc.GlobalAddress,
    y: asc.GlobalAddress,
    plan: Plan,
    dims: asc.ConstExpr[int],
    threads: asc.ConstExpr[int],
    bits: asc.ConstExpr[int],
) -> None:
    """`bits` is the width of the indices."""
    signed, unsigned = (asc.int32, asc.uint32) if bits == 32 else (asc.int64, asc.uint64)
    outputs = plan.axis0.outputs * plan.axis0.out_stride
    if outputs > 0:
        axes = [
            (
                *simt.get_uint_div_magic_and_shift(axis.out_stride, unsigned),
                axis.out_stride.cast(unsigned),
                axis.left.cast(signed),
                (axis.inputs - 1).cast(signed),
                axis.in_stride.cast(signed),
            )
            for axis in axes_of(plan, dims)
        ]
        simt.vf_call(_bounded(threads), threads, x, y, outputs.cast(unsigned), tuple(axes), signed, unsigned)


def copy_elements(x: Any, y: Any, outputs: Any, axes: Any, signed: Any, unsigned: Any) -> None:
    target = simt.volatile(y)
    first = unsigned(simt.block_idx.x) * simt.block_dim.x + simt.thread_idx.x
    for index in range(first, outputs, unsigned(simt.grid_dim.x) * simt.block_dim.x):
        rest, source = index, signed(0)
        for magic, shift, out_stride, left, last, in_stride in axes[:-1]:
            place = simt.uint_div(rest, magic, shift)
            rest -= place * out_stride
            source += min(max(signed(place) - left, 0), last) * in_stride
        _, _, _, left, last, _ = axes[-1]
        target[index] = x[source + min(max(signed(rest) - left, 0), last)]


@functools.cache
def _bounded(threads: int) -> Any:
    """The launch bound decides how many registers a thread has."""
    return simt.function(launch_bound=threads)(copy_elements)
