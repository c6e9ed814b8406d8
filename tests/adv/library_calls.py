"""Runs one call of `asc.adv` in a kernel, between copies of its tensors in and out."""

import numpy as np

import npuemu
from npuemu import asc

GUARD = 64
"""Bytes of a known pattern after each tensor, which the call must leave alone."""


def _kernel(data, call: asc.ConstExpr, layout: asc.ConstExpr, temp_bytes: asc.ConstExpr, free: asc.ConstExpr):
    total = layout[-1][1] + layout[-1][2] + GUARD
    gm = asc.GlobalTensor()
    gm.set_global_buffer(data)
    pipe = asc.TPipe()
    buffer, spare, rest = (asc.TBuf(asc.TPosition.VECCALC) for _ in range(3))
    pipe.init_buffer(buffer, total + -total % 32)
    pipe.init_buffer(spare, temp_bytes or 32)
    if free is not None:
        pipe.init_buffer(
            rest, npuemu.current_device().chip.ub_bytes - (total + -total % 32) - (temp_bytes or 32) - free
        )
    everything = buffer.get(asc.uint8)
    asc.data_copy(everything, gm, total + -total % 32)
    asc.set_flag(asc.HardEvent.MTE2_V, 0)
    asc.wait_flag(asc.HardEvent.MTE2_V, 0)
    tensors = [everything[start:].reinterpret_cast(getattr(asc, dtype)) for dtype, start, _ in layout]
    for tensor, (_, _, nbytes) in zip(tensors, layout, strict=True):
        tensor.set_buffer_len(nbytes)
    call(*tensors, temp_buffer=spare.get(asc.uint8) if temp_bytes else None)
    asc.set_flag(asc.HardEvent.V_MTE3, 0)
    asc.wait_flag(asc.HardEvent.V_MTE3, 0)
    asc.data_copy(gm, everything, total + -total % 32)


_KERNELS = {auto_sync: asc.jit(auto_sync=auto_sync)(_kernel) for auto_sync in (True, False)}


def run(call, *arrays, temp_bytes=None, free=None, auto_sync=True, timing_only=False, check="strict"):
    """The launch, and each array after `call(*tensors, temp_buffer=...)`. `free` is the UB left unallocated."""
    layout, end = [], 0
    for array in arrays:
        layout.append((array.dtype.name, end, array.nbytes))
        end += array.nbytes + GUARD + -array.nbytes % 32
    data, is_guard = np.full(end, 0xA5, np.uint8), np.ones(end, bool)
    for array, (_, start, nbytes) in zip(arrays, layout, strict=True):
        data[start : start + nbytes], is_guard[start : start + nbytes] = array.ravel().view(np.uint8), False
    with npuemu.Device("Ascend910B1", check=check, timing_only=timing_only):
        launch = _KERNELS[auto_sync][1](data, call, tuple(layout), temp_bytes, free)
    assert (data[is_guard] == 0xA5).all()
    after = (
        data[start : start + nbytes].view(dtype).reshape(array.shape)
        for array, (dtype, start, nbytes) in zip(arrays, layout, strict=True)
    )
    return launch, *after


def problems(launch):
    """The codes of its errors and warnings. The notes say only that these kernels are not portable."""
    return [finding.code for finding in launch.findings if finding.severity != "note"]
