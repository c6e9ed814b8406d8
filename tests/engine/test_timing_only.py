"""Timing-only launches whose control depends on data."""

import numpy as np
import pytest
from kernels import E, codes, line_of, sync, tensor, ub

import npuemu
from npuemu import asc


@asc.jit
def as_often_as(counts, out, through_ub: asc.ConstExpr[bool]):
    source = tensor(counts)
    if through_ub:
        source = ub(0, 8, asc.int32)
        asc.data_copy(source, tensor(counts), 8)
    filled = ub(256, 8, asc.int32)
    asc.duplicate(filled, 0, 8)
    for _ in range(source.get_value(0)):
        asc.adds(filled, filled, 1, 8)
    sync(E.V_MTE3)
    asc.data_copy(tensor(out), filled, 8)


def arrays():
    return np.full(8, 50, np.int32), np.zeros(8, np.int32)


@pytest.mark.parametrize("through_ub", [False, True])
def test_control_that_depends_on_data_takes_the_cycles_of_a_full_run(through_ub):
    with npuemu.Device():
        full = as_often_as[1](*arrays(), through_ub)
    counts, out = arrays()
    with npuemu.Device(timing_only=True) as device:
        timed = as_often_as[1](counts, out, through_ub)
    assert device.launches == [timed]
    assert timed.cycles == full.cycles
    assert not out.any()
    assert codes(timed) == (["values-needed"] if through_ub else [])
    if through_ub:
        assert timed.findings[0].locations[0].line == line_of(as_often_as, "get_value")


def test_a_value_that_is_only_an_operand_needs_no_second_run():
    @asc.jit
    def scales(x):
        local = ub(0, 8)
        asc.data_copy(local, tensor(x), 8)
        asc.muls(local, local, 1.0 / (local.get_value(0) + 1), 8)

    with npuemu.Device(timing_only=True):
        assert "values-needed" not in codes(scales[1](np.ones(8, np.float32)))


@pytest.mark.parametrize("through_ub", [False, True])
def test_bytes_that_an_earlier_launch_skipped_cannot_steer_a_later_one(through_ub):
    counts, middle = arrays()
    with npuemu.Device(timing_only=True):
        as_often_as[1](counts, middle, False)
        as_often_as[1](counts, middle, through_ub)  # being stored to again is no obstacle
        with pytest.raises(npuemu.UnsupportedError, match="earlier timing-only launch"):
            as_often_as[1](middle, arrays()[1], through_ub)
