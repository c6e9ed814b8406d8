"""Waiting for another core by reading GM in a `while` loop."""

import numpy as np
import pytest
from kernels import E, codes, sync, tensor, ub

import npuemu
from npuemu import asc


@asc.jit
def fresh(gm):
    asc.data_cache_clean_and_invalid(asc.CacheLine.SINGLE_CACHE_LINE, gm)
    return gm.get_value(0)


@asc.jit
def by_scalar_reads(gm):
    while gm.get_value(0) == 0:
        asc.data_cache_clean_and_invalid(asc.CacheLine.SINGLE_CACHE_LINE, gm)


@asc.jit
def by_copies(gm):
    local = ub(1024, 8, asc.int32)
    while True:
        asc.data_copy(local, gm, 8)
        if local.get_value(0) != 0:
            break


@asc.jit
def with_a_priming_read(gm):
    seen = gm.get_value(0)
    while seen == 0:
        asc.data_cache_clean_and_invalid(asc.CacheLine.SINGLE_CACHE_LINE, gm)
        seen = gm.get_value(0)


@asc.jit
def with_a_priming_copy(gm):
    local = ub(1024, 8, asc.int32)
    asc.data_copy(local, gm, 8)
    while local.get_value(0) == 0:
        asc.data_copy(local, gm, 8)


@asc.jit
def through_a_device_function(gm):
    while fresh(gm) == 0:
        pass


@asc.jit
def counting_its_tries(gm):
    tries = asc.number(0, asc.int32)
    while fresh(gm) == 0:
        tries += 1


@asc.jit
def with_a_timeout(gm):
    tries = asc.number(0, asc.int32)
    while not fresh(gm) and tries < 100_000:
        tries += 1


@asc.jit
def one_flag_after_another(gm):
    i = asc.number(0, asc.int32)
    while i < 8:
        if fresh(gm[i:]) != 0:
            i += 1


WAYS = [
    by_scalar_reads,
    by_copies,
    with_a_priming_read,
    with_a_priming_copy,
    through_a_device_function,
    counting_its_tries,
]


@asc.jit
def dawdle(steps):
    scratch = ub(4096, 8192)
    for _ in range(steps):
        asc.duplicate(scratch, 0.0, 8192)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


@asc.jit
def handover(x, shared, y, flag, delay, wait: asc.ConstExpr[object], order: asc.ConstExpr[str]):
    data, one = ub(0), ub(512, 8, asc.int32)
    if asc.get_block_idx() == 1:
        dawdle(delay)
        asc.data_copy(data, tensor(x), 64)
        asc.duplicate(one, 1, 8)
        sync(E.MTE2_MTE3)
        sync(E.V_MTE3)
        if order == "flag first":
            asc.data_copy(tensor(flag), one, 8)
        asc.data_copy(tensor(shared), data, 64)
        if order == "data first":
            asc.pipe_barrier(asc.PipeID.PIPE_MTE3)
        if order in ("data first", "no barrier"):
            asc.data_copy(tensor(flag), one, 8)
    else:
        dawdle(-delay)
        wait(tensor(flag))
        asc.data_copy(data, tensor(shared), 64)
        sync(E.MTE2_MTE3)
        asc.data_copy(tensor(y), data, 64)


def handed_over(wait, delay, order="data first", **settings):
    x, y = np.arange(1, 65, dtype=np.float32), np.zeros(64, np.float32)
    with npuemu.Device(**settings):
        launch = handover[2](x, np.zeros_like(x), y, np.zeros(8, np.int32), delay, wait, order)
    return launch, np.array_equal(x, y)


@pytest.mark.parametrize("delay", [30, -60], ids=["flag is late", "flag is early"])
@pytest.mark.parametrize("wait", [*WAYS, with_a_timeout, one_flag_after_another], ids=lambda wait: wait.__name__)
def test_a_poll_orders_what_was_stored_before_the_flag(wait, delay):
    launch, right = handed_over(wait, delay)
    assert (codes(launch), right) == ([], True)


@pytest.mark.parametrize("order", ["flag first", "no barrier"])
def test_a_poll_does_not_order_data_that_the_flag_may_overtake(order):
    with pytest.raises(npuemu.KernelError, match="`shared`") as raised:
        handed_over(by_copies, 10, order)
    assert codes(raised.value.launch) == ["race"]


@pytest.mark.parametrize("wait", WAYS, ids=lambda wait: wait.__name__)
def test_a_poll_for_a_store_that_never_comes_is_a_deadlock(wait):
    with pytest.raises(npuemu.KernelError, match="polls for ever") as raised:
        handed_over(wait, 0, "no flag")
    assert codes(raised.value.launch) == ["deadlock"]
    assert "vector core 1: left the kernel" in str(raised.value)


def test_a_long_wait_for_a_busy_core_is_not_held_against_the_step_limit():
    launch, right = handed_over(through_a_device_function, 1000, max_steps=100)
    assert (codes(launch), right) == ([], True)
    assert launch.instructions > 2000 + 2 * 128


def test_a_timing_only_launch_polls_for_as_long():
    timed, touched = handed_over(by_copies, 30, timing_only=True)
    assert (timed.cycles, touched) == (handed_over(by_copies, 30)[0].cycles, False)


def test_a_counted_loop_is_no_poll_though_it_reads_its_bound():
    @asc.jit
    def kernel(x, count):
        i = asc.number(0, asc.int32)
        if asc.get_block_idx() == 1:
            tensor(x).set_value(2, 1.0)
        else:
            while i < tensor(count).get_value(0):
                tensor(x).get_value(i)
                i += 1

    with pytest.raises(npuemu.KernelError, match="element 2 of `x`"):
        kernel[2](np.zeros(4, np.float32), np.int32([4]))


@asc.jit
def never_dropping_the_line(gm):
    while gm.get_value(0) == 0:
        pass


def test_a_poll_that_keeps_its_cache_line_would_never_see_the_store():
    assert codes(handed_over(never_dropping_the_line, 30)[0]) == ["stale-cache"]
