import numpy as np

from npuemu import asc


@asc.jit
def axpy(x, y, z, a: float, per_core: int, tile: int, buffers: asc.ConstExpr[int]):
    first = asc.get_block_idx() * per_core
    x_gm, y_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + first)
    y_gm.set_global_buffer(y + first)
    z_gm.set_global_buffer(z + first)
    pipe = asc.TPipe()
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(inputs, buffers, 2 * tile * 4)
    pipe.init_buffer(outputs, buffers, tile * 4)
    for number in range(per_core // tile):
        xy = inputs.alloc_tensor(asc.float32)
        asc.data_copy(xy, x_gm[number * tile :], tile)
        asc.data_copy(xy[tile:], y_gm[number * tile :], tile)
        inputs.enque(xy)
        xy, total = inputs.deque(asc.float32), outputs.alloc_tensor(asc.float32)
        asc.muls(total, xy, a, tile)
        asc.add(total, total, xy[tile:], tile)
        inputs.free_tensor(xy)
        outputs.enque(total)
        total = outputs.deque(asc.float32)
        asc.data_copy(z_gm[number * tile :], total, tile)
        outputs.free_tensor(total)


def run(x, y, tile=1024, buffers=1, cores=1):
    z = np.zeros_like(x)
    axpy[cores](x, y, z, 3.0, x.size // cores, tile, buffers)
    return z


def inputs(n):
    return tuple(np.random.default_rng(0).random((2, n), np.float32))


def reference(x, y):
    return 3 * x + y


if __name__ == "__main__":
    x, y = inputs(102_400)
    assert np.allclose(run(x, y), reference(x, y))
