"""The Ascend 950's reads of a float16 matrix, tile by tile into one buffer of UB or L1, with nothing to wait for."""

import numpy as np

from npuemu import asc
from npuemu.asc.runtime.config import KernelType
from npuemu.calibration.cases.plans import Effort, Plan, in_gm, line, whole
from npuemu.engine.launch import Launch

_MOST_COPIES = 100_000
"""A case with more copies than this is scaled up even at full effort."""


@asc.jit(auto_sync=False)
def read(
    x: asc.GlobalAddress,
    bands: asc.ConstExpr[int],
    columns: asc.ConstExpr[int],
    height: asc.ConstExpr[int],
    width: asc.ConstExpr[int],
    stripe: asc.ConstExpr[int],
    passes: asc.ConstExpr[int],
    position: asc.ConstExpr[asc.TPosition],
    shared: asc.ConstExpr[bool],
    rotated: asc.ConstExpr[bool],
) -> None:
    """Each core reads `bands` of `height` rows: its own, or past L2 the `shared` ones, `rotated` by its number.

    It reads a `stripe` of columns `passes` times, waits for all of that, and goes on to the next.
    """
    core = asc.get_block_idx()
    x_gm = in_gm(x if shared else x + core * (bands * height * columns))
    if shared:
        x_gm.set_l2_cache_hint(asc.CacheMode.CACHE_MODE_DISABLE)
    buffer = asc.LocalTensor(asc.float16, position, 0, height * width)
    no_padding = asc.DataCopyPadExtParams(asc.float16)
    for first in range(0, columns, stripe):
        for step in range(passes * bands):
            top = (step + core if rotated else step) % bands * (height * columns)
            for left in range(first, first + stripe, width):
                count, tile = width if left + width <= columns else columns - left, x_gm[top + left :]
                if position == asc.TPosition.VECIN:
                    bursts = asc.DataCopyExtParams(height, count * 2, (columns - count) * 2, 0)
                    asc.data_copy_pad(buffer, tile, bursts, no_padding)
                else:
                    asc.data_copy(buffer, tile, asc.Nd2NzParams(1, height, count, 0, columns, height, 1, 0))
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
) -> Plan:
    (height, width), owners = tile, 1 if shared else cores
    all_bands, kind = rows // owners // height, KernelType.AIV_ONLY if into == "ub" else KernelType.AIC_ONLY
    position = asc.TPosition.VECIN if into == "ub" else asc.TPosition.A1

    def launch(bands: int) -> Launch:
        x, walk = np.empty((bands * height * owners, columns), np.float16), (columns // stripes, passes)
        return read[cores](x, bands, columns, height, width, *walk, position, shared, rotated, kernel_type=kind)

    if shared or passes > 1 or (effort == "full" and rows // height * (columns // width) <= _MOST_COPIES):
        return whole(lambda: launch(all_bands))
    low, high = (4, 8) if effort == "full" else (1, 2)
    return Plan(line(launch, low, high, all_bands), f"from {low} and {high} of a core's {all_bands} bands of rows")
