"""Reading a float16 matrix tile by tile into one buffer of UB or L1, with nothing to wait for."""

import numpy as np

from npuemu import asc
from npuemu.asc.runtime.config import KernelType
from npuemu.calibration.cases.plans import Effort, Plan, in_gm, line, whole
from npuemu.engine.launch import Launch


@asc.jit(auto_sync=False, kernel_type=KernelType.AIV_ONLY)
def read_to_ub(
    x: asc.GlobalAddress,
    bands: asc.ConstExpr[int],
    columns: asc.ConstExpr[int],
    height: asc.ConstExpr[int],
    width: asc.ConstExpr[int],
    stripe: asc.ConstExpr[int],
    passes: asc.ConstExpr[int],
) -> None:
    """Each core has `bands` of `height` rows. It reads a `stripe` of columns `passes` times, then the next."""
    x_gm = in_gm(x + asc.get_block_idx() * (bands * height * columns))
    buffer = asc.LocalTensor(asc.float16, asc.TPosition.VECIN, 0, height * width)
    no_padding = asc.DataCopyPadExtParams(asc.float16)
    for first in range(0, columns, stripe):
        for _ in range(passes):
            for band in range(bands):
                for left in range(first, first + stripe, width):
                    count = width if left + width <= columns else columns - left
                    bursts = asc.DataCopyExtParams(height, count * 2, (columns - count) * 2, 0)
                    asc.data_copy_pad(buffer, x_gm[band * (height * columns) + left :], bursts, no_padding)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


@asc.jit(auto_sync=False, kernel_type=KernelType.AIC_ONLY)
def read_to_l1(
    x: asc.GlobalAddress,
    bands: asc.ConstExpr[int],
    columns: asc.ConstExpr[int],
    height: asc.ConstExpr[int],
    width: asc.ConstExpr[int],
    shared: asc.ConstExpr[bool],
    rotated: asc.ConstExpr[bool],
    bypass: asc.ConstExpr[bool],
) -> None:
    """Each core reads `bands` of `height` rows: its own, or the `shared` ones, `rotated` by its number."""
    core = asc.get_block_idx()
    x_gm = in_gm(x if shared else x + core * (bands * height * columns))
    if bypass:
        x_gm.set_l2_cache_hint(asc.CacheMode.CACHE_MODE_DISABLE)
    buffer = asc.LocalTensor(asc.float16, asc.TPosition.A1, 0, height * width)
    for step in range(bands):
        top = ((step + core) % bands if rotated else step) * (height * columns)
        for left in range(0, columns, width):
            count = width if left + width <= columns else columns - left
            asc.data_copy(buffer, x_gm[top + left :], asc.Nd2NzParams(1, height, count, 0, columns, height, 1, 0))
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def plan(
    effort: Effort,
    *,
    into: str,
    rows: int,
    columns: int,
    cores: int,
    tile: list[int],
    stripes: int = 1,
    passes: int = 1,
    shared: bool = False,
    rotated: bool = False,
    bypass: bool = False,
) -> Plan:
    (height, width), owners = tile, 1 if shared else cores
    all_bands = rows // owners // height

    def launch(bands: int) -> Launch:
        x = np.empty((bands * height * owners, columns), np.float16)
        if into == "ub":
            return read_to_ub[cores](x, bands, columns, height, width, columns // stripes, passes)
        return read_to_l1[cores](x, bands, columns, height, width, shared, rotated, bypass)

    if effort == "full" or shared or passes > 1:
        return whole(lambda: launch(all_bands))
    return Plan(line(launch, 1, 2, all_bands), f"from 1 and 2 of a core's {all_bands} bands of rows")
