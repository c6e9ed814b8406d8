"""z = x + y with fixed addresses and hand-written flags. Run it with `npuemu run examples/add_flags.py`.

Three pipes work at once: MTE2 loads a tile, V adds the one before, and MTE3 stores the one before that. Only
flags order them. `HardEvent.X_Y` makes pipe Y wait for pipe X; take a set and its wait away to see what breaks.
"""

import asc
import asc.lib.runtime as rt
import asc.runtime.config as config
import numpy as np

CORES = 8
TILES = 16  # for each core
TILE = 2048  # elements


@asc.jit
def add_flags(x: asc.GlobalAddress, y: asc.GlobalAddress, z: asc.GlobalAddress):
    first = asc.get_block_idx() * TILES * TILE
    x_gm, y_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + first)
    y_gm.set_global_buffer(y + first)
    z_gm.set_global_buffer(z + first)

    # Each tensor has two halves of one tile each. Its address counts bytes, and its size elements.
    nbytes = 2 * TILE * x.dtype.sizeof()
    x_ub = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, 2 * TILE)
    y_ub = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, nbytes, 2 * TILE)
    z_ub = asc.LocalTensor(x.dtype, asc.TPosition.VECOUT, 2 * nbytes, 2 * TILE)

    # A half's number is also the id of its flags. At the start both halves are free.
    for free in asc.static_range(2):
        asc.set_flag(asc.HardEvent.V_MTE2, free)
        asc.set_flag(asc.HardEvent.MTE3_V, free)

    for i in range(TILES):
        half = i % 2
        at = half * TILE

        asc.wait_flag(asc.HardEvent.V_MTE2, half)  # V has read the inputs that were here
        asc.data_copy(x_ub[at:], x_gm[i * TILE :], TILE)
        asc.data_copy(y_ub[at:], y_gm[i * TILE :], TILE)
        asc.set_flag(asc.HardEvent.MTE2_V, half)

        asc.wait_flag(asc.HardEvent.MTE2_V, half)  # the new inputs have arrived
        asc.wait_flag(asc.HardEvent.MTE3_V, half)  # the sum that was here has left
        asc.add(z_ub[at:], x_ub[at:], y_ub[at:], TILE)
        asc.set_flag(asc.HardEvent.V_MTE2, half)
        asc.set_flag(asc.HardEvent.V_MTE3, half)

        asc.wait_flag(asc.HardEvent.V_MTE3, half)  # the new sum is complete
        asc.data_copy(z_gm[i * TILE :], z_ub[at:], TILE)
        asc.set_flag(asc.HardEvent.MTE3_V, half)

    # A flag that is left set would release a wait of the next kernel.
    for free in asc.static_range(2):
        asc.wait_flag(asc.HardEvent.V_MTE2, free)
        asc.wait_flag(asc.HardEvent.MTE3_V, free)


config.set_platform(config.Backend.Model, config.Platform.Ascend910B1)
x, y = np.random.default_rng(0).random((2, CORES * TILES * TILE), np.float32)
z = np.zeros_like(x)
add_flags[CORES, rt.current_stream()](x, y, z)
assert np.array_equal(z, x + y)
