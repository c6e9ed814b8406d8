"""Overlong launches, interrupts, totals, and what a launch leaves in memory."""

import gc
import weakref

import numpy as np
import pytest
from kernels import line_of

import npuemu
from npuemu import asc
from npuemu.asc.program import Program
from npuemu.engine.device import Overrides, overriding


@asc.jit
def barriers(outer: int, inner: int):
    for _ in range(outer):
        for _ in range(inner):
            asc.pipe_barrier(asc.PipeID.PIPE_V)


@asc.jit
def copies(x, tiles: int):
    x_gm, local = asc.GlobalTensor(), asc.LocalTensor(asc.float32, asc.TPosition.VECIN, 0, 8)
    x_gm.set_global_buffer(x)
    for _ in range(tiles):
        asc.data_copy(local, x_gm, 8)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)


@pytest.mark.parametrize(("blocks", "outer", "inner"), [(1, 1, 10**9), (1, 10**5, 10**4), (65535, 100, 100)])
def test_a_launch_far_past_the_limit_is_refused_after_few_instructions(blocks, outer, inner):
    with npuemu.Device(max_instructions=10**6) as device, pytest.raises(npuemu.UsageError, match="on course"):
        barriers[blocks](outer, inner)
    assert device.launches[0].instructions < 20_000


def test_the_usual_limit_points_to_totals():
    with npuemu.Device(check="off") as device, pytest.raises(npuemu.UsageError, match=r"50,000,000.*totals"):
        barriers[1](1, 10**9)
    assert device.launches[0].instructions < 220_000


def test_setting_up_in_the_first_pass_is_not_taken_for_every_pass():
    @asc.jit
    def sets_up(passes: int):
        for i in range(passes):
            if i == 0:
                barriers(1, 17_000)

    assert sets_up[1](20_000).instructions == 17_000


def test_a_long_loop_that_issues_nothing_is_refused_at_its_line():
    @asc.jit
    def idle(passes: int):
        for _ in range(passes):
            pass

    with pytest.raises(npuemu.UsageError, match=r"test_limits.py:\d+: this launch has a loop of 2,147,483,647 passes"):
        idle[1](2**31 - 1)


def test_a_long_loop_that_may_be_left_is_not_forecast():
    @asc.jit
    def search(passes: int):
        for i in range(passes):
            asc.pipe_barrier(asc.PipeID.PIPE_V)
            if i == 17_000:
                break

    assert search[1](2**31 - 1).instructions == 17_001


def test_the_limit_can_be_set():
    with npuemu.Device(max_instructions=10_000):
        assert barriers[1](90, 100).instructions == 9_000
        with pytest.raises(npuemu.UsageError, match="has issued more than the limit of 10,000"):
            barriers[1](200, 100)


def test_an_interrupt_says_where_each_core_was():
    def press(measure):
        if measure().instructions > 1500:
            raise KeyboardInterrupt

    with overriding(Overrides(on_progress=press)), pytest.raises(KeyboardInterrupt) as caught:
        barriers[4](1000, 10)
    headline, where = caught.value.__notes__[0].splitlines()
    assert "interrupted `barriers`" in headline and "0 of 4 blocks done" in headline
    line = line_of(barriers, "pipe_barrier")
    assert f"test_limits.py:{line}  asc.pipe_barrier(asc.PipeID.PIPE_V)  vector cores 0-3, in loop pass" in where


def test_totals_are_those_of_a_full_trace():
    x, launches = np.zeros(8, np.float32), []
    for trace in ("full", "totals"):
        with npuemu.Device(trace=trace):
            launches.append(copies[3](x, 20))
    full, totals = launches
    assert (totals.cycles, totals.instructions, totals.pipes) == (full.cycles, 3 * 20 * 2, full.pipes)
    assert not len(totals.trace.rows)


@pytest.mark.parametrize("settings", [{}, {"timing_only": True}])
def test_launches_leave_nothing_behind(settings):
    def survivors(launches):
        for _ in range(launches):
            x = np.zeros(8, np.float32)
            copies[2](x, 2)
            device.launches.clear()
        array = weakref.ref(x)
        del x
        gc.collect()
        assert array() is None
        return sum(type(alive) is not tuple for alive in gc.get_objects())  # bounded caches fill with tuples

    with npuemu.Device(**settings) as device:
        before = survivors(5)
        assert survivors(100) - before < 100, "an object for each launch"


def test_a_block_that_has_ended_does_not_keep_its_program():
    def count(progress):
        if progress().blocks_done == 300:
            gc.collect()
            alive.append(sum(type(thing) is Program for thing in gc.get_objects()))

    alive = []
    with overriding(Overrides(on_progress=count)), npuemu.Device(trace="totals", check="off"):
        copies[300](np.zeros(8, np.float32), 1)
    assert alive[0] < 100  # the last block of each core may still be held
