"""The Ascend 950's kernels: a copy through UB, and threads that each sum one output's window at a time."""

import functools
import math
from typing import Any, NamedTuple

from npuemu import asc
from npuemu.asc.ext import simt
from npuemu.asc.ext.simt import Pointer, Value
from npuemu.asc.language.core.struct import Field, Struct

from ..arguments import Array
from .geometry import Axis
from .problem import Problem
from .simt_tiles import COPY, SIMT_64, SimtTiling
from .weights import Filter


class Shares(Struct):
    """Every core has `each` outputs, and the first `longer` have one more."""

    each, longer = Field(asc.int64), Field(asc.int64)


class Window(NamedTuple):
    """Of one output, along one axis."""

    first: Value
    taps: Value
    offset: Value
    """From the centre to the first tap."""
    total: Value
    """Of the raw weights. It is infinite if they should all be zero."""


def launch_simt(x: Array, y: Array, problem: Problem, plan: SimtTiling) -> None:
    shared = x, y, Shares(each=plan.blk_process_num, longer=plan.tail_block_num)
    if plan.tiling_key == COPY:
        bicubic_aa_copy[plan.block_dim](*shared, plan.ub_factor)
    else:
        filters = _filter(problem.height), _filter(problem.width)
        bicubic_aa_simt[plan.block_dim](*shared, *filters, plan.threads, plan.tiling_key == SIMT_64)


def _filter(axis: Axis) -> Filter:
    return Filter(
        inputs=axis.inputs,
        outputs=axis.outputs,
        scale=axis.scale,
        invscale=axis.invscale,
        support=axis.support,
        max_taps=min(axis.max_taps, axis.inputs),
        depth=0,
    )


@asc.jit
def own_share(shares: Shares) -> Any:
    """This core's first output, and how many it has."""
    core = asc.get_block_idx()
    before = core if core < shares.longer else shares.longer
    return shares.each * core + before, shares.each + (1 if core < shares.longer else 0)


@asc.jit(auto_sync=False)
def bicubic_aa_copy(x: asc.GlobalAddress, y: asc.GlobalAddress, shares: Shares, tile: asc.ConstExpr[int]) -> None:
    first, length = own_share(shares)
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + first)
    y_gm.set_global_buffer(y + first)
    pipe, queue = asc.TPipe(), asc.TQueBind(asc.TPosition.VECIN, asc.TPosition.VECOUT, 2)
    pipe.init_buffer(queue, 2, tile * x.dtype.sizeof())
    for step in range((length - 1) // tile + 1):
        at = step * tile
        count = (length - at).cast(asc.int32) if length - at < tile else tile
        burst = asc.DataCopyExtParams(1, count * x.dtype.sizeof(), 0, 0, 0)
        piece = queue.alloc_tensor(x.dtype)
        asc.data_copy_pad(piece, x_gm[at:], burst, asc.DataCopyPadExtParams(x.dtype, False, 0, 0, 0))
        queue.enque(piece)
        piece = queue.deque(x.dtype)
        asc.data_copy_pad(y_gm[at:], piece, burst)
        queue.free_tensor(piece)


@asc.jit
def bicubic_aa_simt(
    x: asc.GlobalAddress,
    y: asc.GlobalAddress,
    shares: Shares,
    height: Filter,
    width: Filter,
    threads: asc.ConstExpr[int],
    is_wide: asc.ConstExpr[bool],
) -> None:
    signed, unsigned = (asc.int64, asc.uint64) if is_wide else (asc.int32, asc.uint32)
    first, length = own_share(shares)
    divisors = [simt.get_uint_div_magic_and_shift(axis.outputs, unsigned) for axis in (height, width)]
    share = first.cast(unsigned), (first + length).cast(unsigned)
    simt.vf_call(_bounded(threads), threads, x, y, share, height, width, divisors, signed)


def resize_outputs(
    x: Pointer,
    y: Pointer,
    share: tuple[Value, Value],
    height: Filter,
    width: Filter,
    divisors: Any,
    signed: asc.DataType,
) -> None:
    """Nothing is kept from one output to the next, or from one row of a window to the next."""
    for index in range(share[0] + simt.thread_idx.x, share[1], simt.block_dim.x):
        line = simt.uint_div(index, *divisors[1])
        plane = simt.uint_div(line, *divisors[0])
        down = window(simt.cast(line - plane * height.outputs, asc.float32), height)
        across = window(simt.cast(index - line * width.outputs, asc.float32), width)
        top = simt.cast(plane, signed) * height.inputs + down.first
        value = 0.0
        for i in range(down.taps):
            row, part = x + ((top + i) * width.inputs + across.first), 0.0
            for j in range(across.taps):
                part += simt.cast(row[j], asc.float32) * (keys(j, across.offset, width.invscale) / across.total)
            value += part * (keys(i, down.offset, height.invscale) / down.total)
        y[index] = value


@simt.function
def window(output: Value, axis: Filter) -> Window:
    centre = (output + 0.5) * axis.scale
    first = min(max(simt.cast(simt.floorf(centre + (0.5 - axis.support)), asc.int32), 0), axis.inputs)
    end = min(simt.cast(simt.floorf(centre + (0.5 + axis.support)), asc.int32), axis.inputs)
    taps, offset, total = min(end - first, axis.max_taps), simt.cast(first, asc.float32) - centre + 0.5, 0.0
    for tap in range(taps):
        total += keys(tap, offset, axis.invscale)
    return Window(first, taps, offset, total if total > 0 else math.inf)


@simt.function
def keys(tap: Value, offset: Value, invscale: Value) -> Value:
    """A tap's raw weight: Keys' cubic, with the coefficient -0.5."""
    t = simt.fabsf((simt.cast(tap, asc.float32) + offset) * invscale)
    return (1.5 * t - 2.5) * t * t + 1 if t < 1 else ((-0.5 * t + 2.5) * t - 4) * t + 2 if t < 2 else 0.0


@functools.cache
def _bounded(threads: int) -> Any:
    return simt.function(launch_bound=threads)(resize_outputs)
