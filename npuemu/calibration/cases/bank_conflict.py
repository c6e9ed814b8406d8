"""One float32 add, issued many times over, with its operands at chosen places in UB."""

import numpy as np

from npuemu import asc
from npuemu.calibration.cases.plans import Effort, Plan, in_gm, whole

LANES, REPEATS = 64, 64
LENGTH = LANES * REPEATS


@asc.jit(auto_sync=False)
def repeated_add(
    x: asc.GlobalAddress,
    y: asc.GlobalAddress,
    calls: asc.ConstExpr[int],
    src0: asc.ConstExpr[int],
    src1: asc.ConstExpr[int],
    dst: asc.ConstExpr[int],
    src0_block_stride: asc.ConstExpr[int],
) -> None:
    x_ub = asc.LocalTensor(asc.float32, asc.TPosition.VECIN, src0, LENGTH)
    y_ub = asc.LocalTensor(asc.float32, asc.TPosition.VECIN, src1, LENGTH)
    z_ub = asc.LocalTensor(asc.float32, asc.TPosition.VECOUT, dst, LENGTH)
    asc.data_copy(x_ub, in_gm(x), LENGTH)
    asc.data_copy(y_ub, in_gm(y), LENGTH)
    strides = asc.BinaryRepeatParams(src0_blk_stride=src0_block_stride)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    for _ in range(calls):
        asc.add(z_ub, x_ub, y_ub, LANES, REPEATS, strides)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def plan(effort: Effort, *, calls: int, src0: int, src1: int, dst: int, src0_block_stride: int = 1) -> Plan:
    x, y = np.empty(LENGTH, np.float32), np.empty(LENGTH, np.float32)
    return whole(lambda: repeated_add[1](x, y, calls, src0, src1, dst, src0_block_stride))
