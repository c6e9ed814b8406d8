"""Probes of the copy pipes, L2 and HBM. Each returns a figure in its source's unit."""

from collections.abc import Callable

import msgspec
import numpy as np

from npuemu import asc
from npuemu.calibration.points.bench import Body, interval, local, run, span, work
from npuemu.calibration.points.point import Point
from npuemu.chips import Chip
from npuemu.engine.launch import Launch
from npuemu.isa.hardware import FRACTAL
from npuemu.timing.l2 import LINE

_CYCLIC_COPY = 65536
_CYCLIC_SCALE = 4
"""The cyclic reads and L2 are both made this many times smaller."""
_WRITE_SCALE = 8
"""So is L2 for a stream that writes, which reaches HBM only once L2 is full."""


def _fractals(nbytes: int) -> asc.LoadData2DParams:
    return asc.LoadData2DParams(0, nbytes // FRACTAL, 1)


def _fixpipe(gm: asc.GlobalTensor, nbytes: int, row_major: bool) -> None:
    """The table does not give the types. Its sizes are taken as those in L0C, of a result narrowed to float16."""
    rows, config = nbytes // 64, asc.FixpipeConfig.cfg_row_major() if row_major else asc.FixpipeConfig.cfg_nz()
    m, n = (16, rows) if row_major else (rows, 16)
    params = asc.FixpipeParamsV220(n, m, m, n if row_major else m, asc.QuantModes.F322F16)
    asc.fixpipe(gm, local("CO1", 0, asc.float32), params, config)


_COPIES: dict[str, Callable[[asc.GlobalTensor, int], None]] = {
    "GM->UB": lambda gm, n: asc.data_copy(local("VECIN"), gm, n // 2),
    "UB->GM": lambda gm, n: asc.data_copy(gm, local("VECOUT"), n // 2),
    "UB->UB": lambda _, n: asc.data_copy(local("VECOUT"), local("VECIN", 65536), n // 2),
    "GM->L1": lambda gm, n: asc.data_copy(local("A1"), gm, n // 2),
    "GM->L1 ND2NZ": lambda gm, n: asc.data_copy(
        local("A1"), gm, asc.Nd2NzParams(1, n // 512, 256, 0, 256, n // 512, 1, 0)
    ),
    "GM->L0A": lambda gm, n: asc.load_data(local("A2"), gm, _fractals(n)),
    "GM->L0B": lambda gm, n: asc.load_data(local("B2"), gm, _fractals(n)),
    "L1->L0A": lambda _, n: asc.load_data(local("A2"), local("A1"), _fractals(n)),
    "L1->L0B": lambda _, n: asc.load_data(local("B2"), local("B1"), _fractals(n)),
    "L1->bias table": lambda _, n: asc.data_copy(
        local("C2", 0, asc.float32), local("C1", 0, asc.float32), asc.DataCopyParams(1, n // 64, 0, 0)
    ),
    "L0C->GM": lambda gm, n: _fixpipe(gm, n, False),
    "L0C->GM NZ2ND": lambda gm, n: _fixpipe(gm, n, True),
}


def _gbps(chip: Chip, nbytes: float, cycles: float) -> float:
    return nbytes / cycles * chip.cycles(1)


def lone_copy(chip: Chip, point: Point, nbytes: int) -> float:
    """One copy, for the second time, so that L2 has its lines."""
    bodies: list[Body] = [lambda gm: _COPIES[point.operation](gm, nbytes)] * 2
    return _gbps(chip, nbytes, span(run(chip, *bodies, on_cube="UB" not in point.operation))) * 1e9 / 2**30


def copy_rate(chip: Chip, point: Point, nbytes: int) -> float:
    cycles = interval(chip, lambda gm: _COPIES[point.operation](gm, nbytes), "UB" not in point.operation)
    return _gbps(chip, nbytes, cycles) * 1e9 / 2**30


def stream(chip: Chip, _: Point, nbytes: int, cores: int, offset: int = 0, reads: int = 1, writes: int = 0) -> float:
    """Each core copies its own region piece by piece, the pieces at least a line apart. A lone core finds it in L2.

    The rate is that of the middle part, in which all cores are under way.
    """
    stride = max(nbytes, LINE)
    count = 24 if writes else min(max((1 << 18) // stride, 12), 256)
    if writes:
        chip = msgspec.structs.replace(chip, l2_mib=chip.l2_mib / _WRITE_SCALE)
    region = (count + 1) * stride

    def body(gm: asc.GlobalTensor) -> None:
        first, ub = int(asc.get_block_idx()) * 2 * region + offset, local("VECIN")
        for at in range(first, first + count * stride, stride):
            if reads:
                asc.data_copy(ub, gm[at // 2 :], nbytes // 2)
            if reads and writes:
                asc.set_flag(asc.HardEvent.MTE2_MTE3)
                asc.wait_flag(asc.HardEvent.MTE2_MTE3)
            if writes:
                asc.data_copy(gm[(at + region) // 2 :], ub, nbytes // 2)

    together = msgspec.structs.replace(chip, dispatch_ns=0)
    rows = work(run(together, *[body] * (2 if cores == 1 else 1), nbytes=2 * cores * region, cores=cores))
    low, high = np.quantile(rows["end"], (0.4, 0.75))
    moved = 0.0
    for pipe in np.unique(rows[["run", "pipe"]]):
        ends = rows["end"][rows[["run", "pipe"]] == pipe]
        before, after = np.interp((low, high), ends, np.arange(len(ends)))
        moved += (after - before) * nbytes
    return _gbps(chip, moved, high - low)


def _cyclic(chip: Chip, megabytes: int) -> Launch:
    nbytes = megabytes * 10**6 // _CYCLIC_SCALE // _CYCLIC_COPY * _CYCLIC_COPY

    def body(gm: asc.GlobalTensor) -> None:
        ub = local("VECIN")
        for at in [*range(0, nbytes, _CYCLIC_COPY)] * 4:
            asc.data_copy(ub, gm[at // 2 :], _CYCLIC_COPY // 2)

    return run(msgspec.structs.replace(chip, l2_mib=chip.l2_mib / _CYCLIC_SCALE), body, nbytes=nbytes)


def cyclic_rate(chip: Chip, _: Point, megabytes: int) -> float:
    launch = _cyclic(chip, megabytes)
    return _gbps(chip, launch.instructions * _CYCLIC_COPY, span(launch))


def cyclic_hits(chip: Chip, _: Point, megabytes: int) -> float:
    """A copy hit if it was clearly quicker than those of the first pass."""
    rows = work(_cyclic(chip, megabytes))
    passes = (rows["end"] - rows["start"]).reshape(4, -1)
    return float(100 * np.mean(passes[1:] < 0.9 * passes[0].min()))


def scalar_loads(chip: Chip, _: Point, nbytes: int) -> float:
    """A set larger than the cache misses every time whatever its size, so 64 KiB stand for any more."""
    nbytes = min(nbytes, 65536)
    starts = work(run(chip, lambda gm: [gm.get_value(at // 2) for at in [*range(0, nbytes, 64)] * 2]))["start"]
    return float(np.diff(starts[len(starts) // 2 :]).mean()) / chip.cycles(1)


def empty_kernel(chip: Chip, _: Point, cores: int) -> float:
    return run(chip, lambda _: None, cores=cores).duration_us
