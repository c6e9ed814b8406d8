"""Runs a register function on two buffers of UB, and holds it to the footprint that it declares."""

from unittest import mock

import numpy as np
from diagnosis import found

from npuemu import asc
from npuemu.asc.ext import reg
from npuemu.isa.register_function import RegisterFunction

ON_950 = {"chip": "Ascend950"}
UNTOUCHED = 0xEE


@asc.jit
def through_ub(x, y, function: asc.ConstExpr, x_count: asc.ConstExpr[int], y_count: asc.ConstExpr[int]):
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    y_gm.set_global_buffer(y)
    source = asc.LocalTensor(x.dtype, asc.TPosition.VECCALC, 0, x_count)
    target = asc.LocalTensor(y.dtype, asc.TPosition.VECCALC, x_count * x.dtype.sizeof(), y_count)
    asc.data_copy(source, x_gm, x_count)
    asc.data_copy(target, y_gm, y_count)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    reg.vf_call(function, target, source)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(y_gm, target, y_count)


def _within_footprint(work, execute=RegisterFunction.execute):
    """Run on a UB that is noise outside `reads`, and keep only `writes`."""
    ub = work.tensors[0].memory.bytes
    before, read = ub.copy(), [span.read().copy() for span in work.reads]
    ub[:8192] = np.random.default_rng(0).integers(0, 256, 8192, np.uint8)
    for span, data in zip(work.reads, read, strict=True):
        span.write(data)
    execute(work)
    written = [span.read().copy() for span in work.writes]
    ub[:] = before
    for span, data in zip(work.writes, written, strict=True):
        span.write(data)


def untouched(dtype, nbytes=256):
    return np.full(nbytes, UNTOUCHED, np.uint8).view(dtype)


def findings_of(function, x, y, **device):
    """Those of `function(y, x)`, but for the note on loading a `y` that is then overwritten."""
    with mock.patch.object(RegisterFunction, "execute", _within_footprint):
        findings = found(through_ub[1], x, y, function, x.size, y.size, device=ON_950 | device)
    return [finding for finding in findings if finding.code != "dead-write"]


def result_of(body, x, dtype=None, nbytes=256):
    x = np.ascontiguousarray(x).ravel()
    y = untouched(dtype or x.dtype, nbytes)
    assert findings_of(reg.simd_vf(body), x, y) == []
    return y


def loaded(pointer, number=0):
    register = reg.RegTensor(pointer.dtype)
    reg.load_align(register, pointer + number * 256 // pointer.dtype.sizeof())
    return register


def stored(pointer, register, number=0):
    at = pointer.reinterpret_cast(register.dtype) + number * 256 // register.dtype.sizeof()
    reg.store_align(at, register, reg.create_mask(register.dtype))


def first(dtype, count):
    return reg.update_mask(dtype, count)[0]


def random_lanes(dtype, registers=1, seed=0):
    """Integers over their whole range, and floats of moderate size."""
    rng, dtype = np.random.default_rng(seed), asc.DataType(str(dtype))
    if dtype.is_float():
        return rng.uniform(-8, 8, (registers, 256 // dtype.size)).astype(dtype.numpy)
    return rng.integers(0, 256, (registers, 256), np.uint8).view(dtype.numpy)
