"""The transpose of a 1024 x 1024 float32 matrix: straight from GM to GM, or by tiles through UB."""

import numpy as np

from npuemu import asc
from npuemu.asc.ext import simt
from npuemu.asc.ext.simt import Pointer, Value
from npuemu.calibration.cases.plans import Effort, Plan, whole

_SIDE, _TILE = 1024, 32


@simt.function(launch_bound=2048)
def direct(x: Pointer, y: Pointer, width: Value, height: Value) -> None:
    first = simt.block_idx.x * simt.block_dim.x + simt.thread_idx.x
    for i in range(first, width * height, simt.grid_dim.x * simt.block_dim.x):
        row, column = divmod(i, width)
        y[column * height + row] = x[i]


@asc.jit
def calling(x: asc.GlobalAddress, y: asc.GlobalAddress, width: int, height: int) -> None:
    simt.vf_call(direct, 2048, x, y, width, height)


def tiled(
    x: Pointer,
    y: Pointer,
    width: Value,
    height: Value,
    at_once: asc.ConstExpr[int],
    pitch: asc.ConstExpr[int],
    buffers: asc.ConstExpr[int],
    second_barrier: asc.ConstExpr[bool],
) -> None:
    """A block takes `at_once` tiles in each round, each into one of its `buffers`."""
    tiles = simt.shared(asc.float32, (at_once * buffers, _TILE, pitch))
    across, down, own = simt.thread_idx.x, simt.thread_idx.y % _TILE, simt.thread_idx.y // _TILE
    per_row = width // _TILE
    count, buffer = per_row * (height // _TILE), own
    for first in range(simt.block_idx.x * at_once, count, simt.grid_dim.x * at_once):
        top, left = divmod(first + own, per_row)
        is_inside = at_once == 1 or first + own < count
        if is_inside:
            tiles[buffer, down, across] = x[(top * _TILE + down) * width + left * _TILE + across]
        simt.syncthreads()
        if is_inside:
            y[(left * _TILE + down) * height + top * _TILE + across] = tiles[buffer, across, down]
        if second_barrier:
            simt.syncthreads()
        if buffers > 1:
            buffer ^= 1


def plan(
    effort: Effort,
    blocks: int,
    form: str = "tiled",
    at_once: int = 1,
    pitch: int = _TILE,
    buffers: int = 1,
    second_barrier: bool = True,
    registers: int | None = None,
) -> Plan:
    x, y = (np.empty((_SIDE, _SIDE), np.float32) for _ in range(2))
    arguments = x, y, np.uint32(_SIDE), np.uint32(_SIDE)
    if form != "tiled":
        return whole(lambda: calling[blocks](*arguments) if form == "called" else direct[blocks, 2048](*arguments))
    kernel = simt.function(launch_bound=at_once * _TILE**2, registers=registers)(tiled)
    return whole(lambda: kernel[blocks, (_TILE, at_once * _TILE)](*arguments, at_once, pitch, buffers, second_barrier))
