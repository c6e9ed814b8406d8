"""z = x + y in float16, with flags placed by hand."""

import numpy as np

from npuemu import asc
from npuemu.calibration.cases.plans import Effort, Plan, in_gm, line, whole
from npuemu.engine.launch import Launch
from npuemu.isa.hardware import ceil_div

AREA = 32768
"""Bytes of UB for each of x, y and z, unless a case has a `pitch` of its own. A second set follows the first."""


@asc.jit(auto_sync=False)
def add(
    x: asc.GlobalAddress,
    y: asc.GlobalAddress,
    z: asc.GlobalAddress,
    rows: int,
    columns: int,
    tile: asc.ConstExpr[int],
    buffers: asc.ConstExpr[int],
    bypass: asc.ConstExpr[bool],
    on_scalar: asc.ConstExpr[bool],
    pitch: asc.ConstExpr[int] = AREA,
) -> None:
    event, core = asc.HardEvent, asc.get_block_idx()
    share, longer = rows // asc.get_block_num(), rows % asc.get_block_num()
    first = (core * share + (core if core < longer else longer)) * columns
    length = (share + 1 if core < longer else share) * columns
    x_gm, y_gm, z_gm = in_gm(x + first), in_gm(y + first), in_gm(z + first)
    if bypass:
        x_gm.set_l2_cache_hint(asc.CacheMode.CACHE_MODE_DISABLE)
        y_gm.set_l2_cache_hint(asc.CacheMode.CACHE_MODE_DISABLE)
    for i in asc.static_range(buffers):  # the first tile of a buffer has nothing to wait for
        asc.set_flag(event.V_MTE2, i)
        asc.set_flag(event.MTE3_V, i)
    for start in range(0, length, tile):
        slot = start // tile % buffers if buffers > 1 else 0
        count, base = tile if start + tile <= length else length - start, slot * (3 * pitch)
        x_ub = asc.LocalTensor(asc.float16, asc.TPosition.VECIN, base, tile)
        y_ub = asc.LocalTensor(asc.float16, asc.TPosition.VECIN, base + pitch, tile)
        z_ub = asc.LocalTensor(asc.float16, asc.TPosition.VECOUT, base + 2 * pitch, tile)
        asc.wait_flag(event.V_MTE2, slot)
        asc.data_copy(x_ub, x_gm[start:], count)
        asc.data_copy(y_ub, y_gm[start:], count)
        asc.set_flag(event.MTE2_V, slot)
        asc.wait_flag(event.MTE2_V, slot)
        asc.wait_flag(event.MTE3_V, slot)
        if on_scalar:  # as measured, no flag orders the scalar unit
            for j in range(count):
                total = x_ub.get_value(j).cast(asc.float32) + y_ub.get_value(j).cast(asc.float32)
                z_ub.set_value(j, total.cast(asc.float16))
        else:
            asc.add(z_ub, x_ub, y_ub, count)
        asc.set_flag(event.V_MTE2, slot)
        asc.set_flag(event.V_MTE3, slot)
        asc.wait_flag(event.V_MTE3, slot)
        asc.data_copy(z_gm[start:], z_ub, count)
        asc.set_flag(event.MTE3_V, slot)
    for i in asc.static_range(buffers):
        asc.wait_flag(event.V_MTE2, i)
        asc.wait_flag(event.MTE3_V, i)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def plan(
    effort: Effort,
    *,
    rows: int,
    columns: int,
    cores: int,
    tile: int,
    buffers: int = 1,
    bypass: bool = False,
    on_scalar: bool = False,
    pitch: int = AREA,
) -> Plan:
    def launch(rows: int, columns: int = columns) -> Launch:
        x, y, z = (np.empty((rows, columns), np.float16) for _ in range(3))
        return add[cores](x, y, z, rows, columns, tile, buffers, bypass, on_scalar, pitch)

    (low, high), tiles = (8, 16) if effort == "full" else (1, 2), rows * columns // tile
    if on_scalar and tiles > high:
        return Plan(line(lambda n: launch(n, tile), low, high, tiles), f"from {low} and {high} of {tiles:,} tiles")
    if effort == "full":
        return whole(lambda: launch(rows))
    each = rows // cores // (32 if cores == 1 else 4)
    terms = line(lambda n: launch(n * cores), 1, each, ceil_div(rows, cores), rows / cores)
    return Plan(terms, f"from 1 and {each} rows a core, with L2 cut to match", each * cores / rows)
