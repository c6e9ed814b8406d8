"""A vector kernel that loads a tile, divides it by a run-time number in a SIMT call, and stores it."""

import numpy as np

from npuemu import asc
from npuemu.asc.ext import simt
from npuemu.calibration.cases.plans import Effort, Plan, in_gm, line
from npuemu.engine.launch import Launch

_TILE, _CORES = 2048, 64


@simt.function(launch_bound=_TILE)
def divide(x: simt.Pointer, y: simt.Pointer, length: simt.Value, *constants: simt.Value) -> None:
    """`constants` are the divisor, or its magic number and shift."""
    own = simt.thread_idx.x
    if simt.block_idx.x * _TILE + own < length:
        y[own] = x[own] // constants[0] if len(constants) == 1 else simt.uint_div(x[own], *constants)


@asc.jit
def kernel(x: asc.GlobalAddress, y: asc.GlobalAddress, length: int, divisor: int, fast: asc.ConstExpr[bool]) -> None:
    constants = simt.get_uint_div_magic_and_shift(divisor) if fast else (divisor,)
    source = asc.LocalTensor(asc.uint32, asc.TPosition.VECIN, 0, _TILE)
    result = asc.LocalTensor(asc.uint32, asc.TPosition.VECOUT, 4 * _TILE, _TILE)
    first = asc.get_block_idx() * _TILE
    asc.data_copy(source, in_gm(x)[first:], _TILE)
    asc.set_flag(asc.HardEvent.MTE2_V, 0)
    asc.wait_flag(asc.HardEvent.MTE2_V, 0)
    simt.vf_call(divide, _TILE, source, result, length, *constants)
    asc.set_flag(asc.HardEvent.V_MTE3, 0)
    asc.wait_flag(asc.HardEvent.V_MTE3, 0)
    asc.data_copy(in_gm(y)[first:], result, _TILE)


def plan(effort: Effort, blocks: int, fast: bool) -> Plan:
    def launch(rounds: int) -> Launch:
        x, y = (np.empty(rounds * _CORES * _TILE, np.uint32) for _ in range(2))
        return kernel[rounds * _CORES](x, y, np.uint32(x.size), np.uint32(7), fast)

    low, rounds = 2 if effort == "short" else 8, blocks // _CORES
    return Plan(line(launch, low, 2 * low, rounds), f"from {low} and {2 * low} of each core's {rounds} blocks")
