"""The suite's kernel, in a module that its tests import."""

import asc
import asc.lib.runtime as rt

TILE = 64


@asc.jit
def double(x: asc.GlobalAddress, z: asc.GlobalAddress, tile: asc.ConstExpr[int]):
    x_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + asc.get_block_idx() * tile)
    z_gm.set_global_buffer(z + asc.get_block_idx() * tile)
    local = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, tile)
    asc.data_copy(local, x_gm, tile)
    asc.set_flag(asc.HardEvent.MTE2_V, 0)
    asc.wait_flag(asc.HardEvent.MTE2_V, 0)
    asc.add(local, local, local, tile)
    asc.set_flag(asc.HardEvent.V_MTE3, 0)
    asc.wait_flag(asc.HardEvent.V_MTE3, 0)
    asc.data_copy(z_gm, local, tile)


def launch(x, z):
    return double[-(-len(x) // TILE), rt.current_stream()](x, z, TILE)
