"""Where an instruction's bytes depend on data, only those that it really touches can race."""

import numpy as np
import pytest

import npuemu
from npuemu import asc


@asc.jit
def racing_with_a_load(x, y, call: asc.ConstExpr[str], reach: int):
    """The call touches bytes 0..`reach` of a buffer, into whose bytes 128..160 an unordered load goes."""
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    y_gm.set_global_buffer(y)
    shared, control, other = (asc.LocalTensor(asc.uint32, asc.TPosition.VECCALC, 1024 * i, 64) for i in (0, 1, 2))
    asc.duplicate(shared, 1, 64)
    asc.duplicate(other, 2, 64)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(shared[32:], x_gm, 8)
    if call == "gather":
        asc.duplicate(control, reach - 4, 64)
        asc.gather(other, shared, control, 0, 64)
    elif call == "gatherb":
        asc.duplicate(control, reach - 32, 64)
        asc.gatherb(other, shared, control, 1, asc.GatherRepeatParams())
    else:
        asc.duplicate(control, 0xFF if reach > 128 else 0, 64)
        asc.duplicate(control, 0xFFFFFFFF, 1)
        asc.gather_mask(shared, other, control, True, 64, asc.GatherMaskParams())
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(y_gm, other, 64)


def errors(call, reach, timing_only):
    with npuemu.Device(timing_only=timing_only):
        try:
            launch = racing_with_a_load[1](np.zeros(8, np.uint32), np.zeros(64, np.uint32), call, reach)
        except npuemu.KernelError as error:
            launch = error.launch
    return [finding.code for finding in launch.errors]


@pytest.mark.parametrize("timing_only", [False, True])
@pytest.mark.parametrize("call", ["gather", "gatherb", "gather_mask"])
def test_only_reached_bytes_race(call, timing_only):
    assert errors(call, 128, timing_only) == []
    assert errors(call, 160, timing_only) == ["race"]
