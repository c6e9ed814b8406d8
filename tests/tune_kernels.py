"""A small kernel for sweeps, with a knob for each way of going wrong."""

import signal
from pathlib import Path

import numpy as np

import npuemu
from npuemu import asc


@asc.jit
def scale(x, z, per_core: int, tile: int, factor: float, is_ordered: asc.ConstExpr[bool]):
    x_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + asc.get_block_idx() * per_core)
    z_gm.set_global_buffer(z + asc.get_block_idx() * per_core)
    pipe, buffer = asc.TPipe(), asc.TBuf(asc.TPosition.VECCALC)
    pipe.init_buffer(buffer, tile * 4)
    local = buffer.get(asc.float32)
    for number in range(per_core // tile):  # drops the tail
        asc.data_copy(local, x_gm[number * tile :], tile)
        asc.set_flag(asc.HardEvent.MTE2_V, 0)
        asc.wait_flag(asc.HardEvent.MTE2_V, 0)
        asc.muls(local, local, factor, tile)
        if is_ordered:
            asc.set_flag(asc.HardEvent.V_MTE3, 0)
            asc.wait_flag(asc.HardEvent.V_MTE3, 0)
        asc.data_copy(z_gm[number * tile :], local, tile)
        asc.set_flag(asc.HardEvent.MTE3_MTE2, 0)
        asc.wait_flag(asc.HardEvent.MTE3_MTE2, 0)


def launch(x, z, tile, cores=1, factor=2.0, is_ordered=True):
    return scale[cores](x, z, len(x) // cores, tile, factor, is_ordered, insert_sync=False)


def data(n):
    return np.arange(1, n + 1, dtype=np.float32)


def double(n=512, tile=64, cores=1, is_ordered=True):
    z = np.zeros(n, np.float32)
    launch(data(n), z, tile, cores, is_ordered=is_ordered)
    return z


def reference(n=512):
    return data(n) * 2


LONG_LIMIT = 3600
"""A `timeout` that no sound trial reaches, however slow the machine."""


def hang():
    """Never returns. It winds the trial's timer forward, if that was set to LONG_LIMIT."""
    assert LONG_LIMIT / 2 < signal.getitimer(signal.ITIMER_REAL)[0] <= LONG_LIMIT
    signal.setitimer(signal.ITIMER_REAL, 0.01)
    while True:
        signal.pause()


def statuses(result, knob="tile"):
    return {trial.tiling[knob]: trial.status for trial in result.rankings[0].trials}


def timed(function=double, chip="Ascend910B1", **knobs):
    with npuemu.Device(chip) as device:
        function(**knobs)
    return sum(each.duration_us for each in device.launches)


def write_script(folder):
    """This file as a pyasc script, whose main guard must not run."""
    source = Path(__file__).read_text(encoding="utf-8").replace("from npuemu import asc", "import asc")
    (path := folder / "mine.py").write_text(source + "\nif __name__ == '__main__':\n    raise SystemExit(9)\n")
    return path
