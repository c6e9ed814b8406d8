"""Small launches of every shape that a report has to show."""

import numpy as np

import npuemu
from npuemu import asc
from npuemu.asc.runtime.config import KernelType


@asc.jit
def double(x, z, tiles: asc.ConstExpr[int], tile: asc.ConstExpr[int], buffers: asc.ConstExpr[int]):
    x_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + asc.get_block_idx() * tiles * tile)
    z_gm.set_global_buffer(z + asc.get_block_idx() * tiles * tile)
    pipe = asc.TPipe()
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(inputs, buffers, tile * 4)
    pipe.init_buffer(outputs, buffers, tile * 4)
    for i in range(tiles):
        loaded = inputs.alloc_tensor(x.dtype)
        asc.data_copy(loaded, x_gm[i * tile :], tile)
        inputs.enque(loaded)
        loaded, result = inputs.deque(x.dtype), outputs.alloc_tensor(x.dtype)
        asc.adds(result, loaded, 0.0, tile)
        asc.add(result, result, loaded, tile)
        inputs.free_tensor(loaded)
        outputs.enque(result)
        result = outputs.deque(x.dtype)
        asc.data_copy(z_gm[i * tile :], result, tile)
        outputs.free_tensor(result)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


@asc.jit
def hang(x):
    x_gm = asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    local = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, 256)
    asc.data_copy(local, x_gm, 256)
    asc.wait_flag(asc.HardEvent.MTE2_V, 0)  # [bold]never[/nothing] set :smile: $\frac$


@asc.jit(kernel_type=KernelType.MIX_AIC_1_2)
def both_kinds(x, copies: asc.ConstExpr[int]):
    x_gm = asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    ub = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, 256)
    l1 = asc.LocalTensor(x.dtype, asc.TPosition.A1, 0, 256)
    for _ in range(copies):
        asc.data_copy(ub, x_gm, 256)
        asc.data_copy(l1, x_gm, 256)
        asc.set_flag(asc.HardEvent.MTE2_V, 0)
        asc.wait_flag(asc.HardEvent.MTE2_V, 0)
        asc.adds(ub, ub, 1.0, 256)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)


@asc.jit(kernel_type=KernelType.MIX_AIV_1_0)
def meeting(x):
    x_gm = asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    local = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, 256)
    for _ in range(2):
        asc.data_copy(local, x_gm, 256)
        local.set_value(0, local.get_value(1))
        asc.cross_core_set_flag(1, 0, asc.PipeID.PIPE_MTE2)
        asc.cross_core_wait_flag(1)


@asc.jit
def nothing():
    pass


def doubling(blocks=2, tiles=4, tile=1024, buffers=2, **device):
    x = np.ones(blocks * tiles * tile, np.float32)
    with npuemu.Device(**device):
        return double[blocks](x, np.empty_like(x), tiles, tile, buffers)


def hanging(blocks=2):
    with npuemu.Device():
        try:
            hang[blocks](np.ones(256, np.float32))
        except npuemu.KernelError as error:
            return error.launch
    raise AssertionError("the kernel did not hang")


def mixed(blocks=24, copies=4):
    with npuemu.Device():
        return both_kinds[blocks](np.ones(256, np.float16), copies)


def signalling(blocks=3):
    with npuemu.Device():
        return meeting[blocks](np.ones(256, np.float32))


def empty(blocks=1):
    with npuemu.Device():
        return nothing[blocks]()
