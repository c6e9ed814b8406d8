import numpy as np

from npuemu import asc


@asc.jit
def axpy(x, y, z, a: float, n: int, per_core: int, tile: int, buffers: asc.ConstExpr[int]):
    first = asc.get_block_idx() * per_core
    x_gm, y_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + first)
    y_gm.set_global_buffer(y + first)
    z_gm.set_global_buffer(z + first)
    pipe = asc.TPipe()
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(inputs, buffers, 2 * tile * 4)
    pipe.init_buffer(outputs, buffers, tile * 4)
    mine = n - first
    if mine > per_core:
        mine = per_core
    no_padding = asc.DataCopyPadExtParams(asc.float32, False, 0, 0, 0)
    for start in range(0, mine, tile):
        count = mine - start
        if count > tile:
            count = tile
        burst = asc.DataCopyExtParams(1, count * 4, 0, 0, 0)
        xy = inputs.alloc_tensor(asc.float32)
        asc.data_copy_pad(xy, x_gm[start:], burst, no_padding)
        asc.data_copy_pad(xy[tile:], y_gm[start:], burst, no_padding)
        inputs.enque(xy)
        xy, total = inputs.deque(asc.float32), outputs.alloc_tensor(asc.float32)
        asc.muls(total, xy, a, count)
        asc.add(total, total, xy[tile:], count)
        inputs.free_tensor(xy)
        outputs.enque(total)
        total = outputs.deque(asc.float32)
        asc.data_copy_pad(z_gm[start:], total, burst)
        outputs.free_tensor(total)


def run(x, y, tile=1024, buffers=1, cores=1):
    z = np.zeros_like(x)
    per_core = -(-x.size // (8 * cores)) * 8  # rounded up to whole blocks of 32 bytes
    axpy[-(-x.size // per_core)](x, y, z, 3.0, x.size, per_core, tile, buffers)
    return z
