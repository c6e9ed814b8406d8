"""Simulating a launch again sees what the launch saw, and leaves no mark."""

import gc
import sys
import weakref
from unittest.mock import patch

import numpy as np
import pytest

import npuemu
from npuemu import asc
from npuemu.advice import trials
from npuemu.engine.device import Overrides, overriding
from npuemu.engine.simulation import Simulation

TILE = 2048


@asc.jit
def doubles_in_place(x, count, through_ub: asc.ConstExpr[bool], barrier: asc.ConstExpr[bool]):
    """It prints, and then clears the count that steers it. Through UB, the count is a computed value."""
    x_gm, count_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    count_gm.set_global_buffer(count)
    ub = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, 8 * TILE)
    counts = asc.LocalTensor(count.dtype, asc.TPosition.VECIN, 65536, 8)
    if through_ub:
        asc.data_copy(counts, count_gm, 8)
        tiles = counts.get_value(0)
    else:
        tiles = count_gm.get_value(0)
    asc.printf("%d tiles\n", tiles)
    for i in range(tiles):
        asc.data_copy(ub[i * TILE :], x_gm[i * TILE :], TILE)
        asc.set_flag(asc.HardEvent.MTE2_V, 0)
        asc.wait_flag(asc.HardEvent.MTE2_V, 0)
        asc.muls(ub[i * TILE :], ub[i * TILE :], 2.0, TILE)
        asc.set_flag(asc.HardEvent.V_MTE3, 0)
        asc.wait_flag(asc.HardEvent.V_MTE3, 0)
        asc.data_copy(x_gm[i * TILE :], ub[i * TILE :], TILE)
        if barrier:
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    count_gm.set_value(0, 0)


def arrays():
    return np.ones(8 * TILE, np.float32), np.full(8, 8, np.int32)


def twice(through_ub, barrier, **options):
    x, count = arrays()
    with npuemu.Device(l2="keep", **options) as device:
        for _ in range(2):
            count[0] = 8
            doubles_in_place[1](x, count, through_ub, barrier)
    return device, x


@pytest.mark.parametrize("through_ub", [False, True])
def test_it_sees_the_inputs_and_l2_as_they_were_and_changes_nothing(through_ub, capsys):
    advised, x = twice(through_ub, True, advise=True)
    assert capsys.readouterr().out == "8 tiles\n" * 2
    assert (x == 4).all()
    plain, mended = twice(through_ub, True)[0], twice(through_ub, False)[0]
    assert [launch.cycles for launch in advised.launches] == [launch.cycles for launch in plain.launches]
    assert advised.cycles == plain.cycles
    savings = [a.cycles - b.cycles for a, b in zip(plain.launches, mended.launches, strict=True)]
    assert savings[0] != savings[1]
    assert [launch.advice[1].saving for launch in advised.launches] == savings


def test_a_timing_only_launch_that_needs_values_prints_once(capsys):
    x, count = arrays()
    with npuemu.Device(timing_only=True, advise=True):
        launch = doubles_in_place[1](x, count, True, True)
    assert launch.advice[1].kind == "needless-sync"
    assert capsys.readouterr().out.count("tiles") == 1
    assert (x == 1).all()
    assert (count == 8).all()


def test_a_trial_neither_stops_at_a_breakpoint_nor_writes_to_standard_error(capsys, monkeypatch):
    stops = []
    monkeypatch.setattr(sys, "breakpointhook", lambda: stops.append(1))

    @asc.jit
    def debugged(x, count):
        print("here", file=sys.stderr)
        breakpoint()
        doubles_in_place(x, count, False, True)

    with npuemu.Device(advise=True):
        assert debugged[1](*arrays()).advice[1].saving
    assert (stops, capsys.readouterr().err) == ([1], "here\n")
    breakpoint()
    assert stops == [1, 1]


def test_trials_show_their_progress_under_a_name_of_their_own():
    names = []
    count, _ = simulations(Overrides(advise=True, on_progress=lambda measure: names.append(measure().kernel)))
    trials = [f"doubles_in_place, trial {n + 1} for advice" for n in range(count)]
    assert list(dict.fromkeys(names)) == ["doubles_in_place", *trials]


def test_ctrl_c_in_a_trial_keeps_the_launch():
    def on_progress(measure):
        if "trial 2" in measure().kernel:
            raise KeyboardInterrupt

    x, count = arrays()
    overrides = Overrides(advise=True, on_progress=on_progress)
    with overriding(overrides), npuemu.Device() as device, pytest.raises(KeyboardInterrupt) as raised:
        doubles_in_place[1](x, count, False, True)
    assert raised.value.__notes__ == ["interrupted `doubles_in_place` in trial 2 for advice, after it ran"]
    assert [launch.stopped for launch in device.launches] == [False]
    assert (x == 2).all()


def test_a_launch_keeps_no_array_alive():
    x, count = arrays()
    with npuemu.Device(advise=True):
        launch = doubles_in_place[1](x, count, False, True)
    alive = weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None
    assert launch.advice[1].saving


def simulations(overrides, **options):
    with (
        overriding(overrides),
        npuemu.Device(**options),
        patch.object(Simulation, "run", autospec=True, side_effect=Simulation.run) as run,
    ):
        launch = doubles_in_place[1](*arrays(), False, True)
        _ = launch.advice
    return run.call_count - 1, launch


def test_it_is_opt_in_and_bounded(monkeypatch):
    assert simulations(Overrides())[0] == simulations(Overrides(advise=lambda: False))[0] == 0
    assert simulations(Overrides(advise=True))[0] == simulations(Overrides(), advise=True)[0] > 2
    monkeypatch.setattr(trials, "MAX_TRIALS", 4)
    count, launch = simulations(Overrides(advise=lambda: True))
    assert count <= 4
    assert [advice.kind for advice in launch.advice if advice.saving] == ["needless-sync"]
    assert "not" in launch.advice[-1].message
    assert launch.advice[-1].kind == "skipped"


def test_a_long_launch_is_not_simulated_again(monkeypatch):
    monkeypatch.setattr(trials, "MAX_INSTRUCTIONS", 50)
    count, launch = simulations(Overrides(advise=True))
    assert count == 0
    assert f"it has {launch.instructions} instructions, and the limit is 50" in launch.advice[-1].message
