"""z = x + y on eight vector cores, double-buffered. Run it with `npuemu run examples/add.py`."""

import asc
import numpy as np


@asc.jit
def add(x, y, z, per_core: int, tile: asc.ConstExpr[int]):
    x_gm, y_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + asc.get_block_idx() * per_core)
    y_gm.set_global_buffer(y + asc.get_block_idx() * per_core)
    z_gm.set_global_buffer(z + asc.get_block_idx() * per_core)
    pipe = asc.TPipe()
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(inputs, 2, 2 * tile * x.dtype.sizeof())  # two buffers: double buffering
    pipe.init_buffer(outputs, 2, tile * x.dtype.sizeof())
    for start in range(0, per_core, tile):
        xy = inputs.alloc_tensor(x.dtype)
        asc.data_copy(xy, x_gm[start:], tile)
        asc.data_copy(xy[tile:], y_gm[start:], tile)
        inputs.enque(xy)
        xy, total = inputs.deque(x.dtype), outputs.alloc_tensor(x.dtype)
        asc.add(total, xy, xy[tile:], tile)
        inputs.free_tensor(xy)
        outputs.enque(total)
        total = outputs.deque(x.dtype)
        asc.data_copy(z_gm[start:], total, tile)
        outputs.free_tensor(total)


x, y = np.random.default_rng(0).random((2, 8 * 32768), np.float32)
z = np.zeros_like(x)
add[8](x, y, z, 32768, 4096)
assert np.array_equal(z, x + y)
