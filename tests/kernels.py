"""Kernels and short cuts that several test modules share."""

import inspect

import numpy as np
import pytest

import npuemu
from npuemu import asc

E = asc.HardEvent
P = asc.TPosition


@asc.jit
def tensor(address):
    gm = asc.GlobalTensor()
    gm.set_global_buffer(address)
    return gm


def ub(address, size=64, dtype=asc.float32):
    return asc.LocalTensor(dtype, P.VECCALC, address, size)


def sync(event, event_id=0):
    asc.set_flag(event, event_id)
    asc.wait_flag(event, event_id)


@asc.jit
def queue_add(x, y, z, per_core, tile: asc.ConstExpr[int], buffers: asc.ConstExpr[int]):
    start = asc.get_block_idx() * per_core
    x_gm, y_gm, z_gm = tensor(x + start), tensor(y + start), tensor(z + start)
    pipe = asc.TPipe()
    xs, ys, zs = asc.TQue(P.VECIN, 1), asc.TQue(P.VECIN, 1), asc.TQue(P.VECOUT, 1)
    pipe.init_buffer(xs, buffers, tile * 4)
    pipe.init_buffer(ys, buffers, tile * 4)
    pipe.init_buffer(zs, buffers, tile * 4)
    for at in range(0, per_core, tile):
        a, b = xs.alloc_tensor(asc.float32), ys.alloc_tensor(asc.float32)
        asc.data_copy(a, x_gm[at:], tile)
        asc.data_copy(b, y_gm[at:], tile)
        xs.enque(a)
        ys.enque(b)
        a, b, c = xs.deque(asc.float32), ys.deque(asc.float32), zs.alloc_tensor(asc.float32)
        asc.add(c, a, b, tile)
        zs.enque(c)
        xs.free_tensor(a)
        ys.free_tensor(b)
        c = zs.deque(asc.float32)
        asc.data_copy(z_gm[at:], c, tile)
        zs.free_tensor(c)


def operands(length):
    x, y = np.random.default_rng(length).random((2, length), np.float32)
    return x.copy(), y.copy(), np.zeros(length, np.float32)


def timed_add(length, cores=1, tile=4096, buffers=2, chip="Ascend910B1"):
    x, y, z = (np.empty(length, np.float32) for _ in range(3))
    with npuemu.Device(chip, timing_only=True, check="off"):
        return queue_add[cores](x, y, z, length // cores, tile, buffers)


def failure(launching, *args, **kwargs):
    """The first error finding of a launch that must fail."""
    with pytest.raises(npuemu.KernelError) as raised:
        launching(*args, **kwargs)
    return raised.value.launch.errors[0]


def line_of(function, text, nth=0):
    """The number of the `nth` line of a function that contains `text`."""
    lines, first = inspect.getsourcelines(inspect.unwrap(function))
    return [first + i for i, line in enumerate(lines) if text in line][nth]


def codes(launch):
    return [finding.code for finding in launch.findings if finding.code != "portability"]


def ran(launch):
    """The names of the instructions, in order of issue."""
    rows = np.sort(launch.trace.rows, order=["run", "issued"])
    return [launch.trace.names[name] for name in rows["name"]]
