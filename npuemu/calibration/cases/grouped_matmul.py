"""An int8 matmul in groups of rows, whose tiles pass through GM to one vector core for scaling and GELU."""

import numpy as np

from npuemu import asc
from npuemu.asc import adv
from npuemu.asc.runtime.config import KernelType
from npuemu.calibration.cases.plans import Effort, Plan, in_gm, line, whole
from npuemu.engine.launch import Launch
from npuemu.isa.hardware import ceil_div

M, N, K = 128, 256, 128
"""One step."""
TILES_A_BLOCK = 4
ROWS = 24
"""The rows of a tile that a vector core takes at a time."""
LANES = 64
TILE_DONE, SLOT_FREE = 0, 1


@asc.jit
def multiply(
    x: asc.GlobalAddress,
    weights: asc.GlobalAddress,
    slot: asc.GlobalTensor,
    workspace: asc.GlobalAddress,
    tiling: adv.TCubeTiling,
    blocks: int,
    limit: int,
) -> None:
    gm, nd, across = asc.TPosition.GM, asc.CubeFormat.ND, tiling.n // (TILES_A_BLOCK * N)
    pipe = asc.TPipe()
    product = adv.Matmul(
        a=adv.MatmulType(gm, nd, asc.int8),
        b=adv.MatmulType(gm, asc.CubeFormat.NZ, asc.int8),
        c=adv.MatmulType(gm, nd, asc.int32),
        matmul_config=adv.get_mdl_config(en_unit_flag=True),
    )
    adv.register_matmul(pipe, workspace, product, tiling)
    done = 0
    for block in range(asc.get_block_idx(), blocks, asc.get_block_num()):
        if done < limit:
            top, left = block // across * M, block % across * (TILES_A_BLOCK * N)
            product.set_tensor_a(in_gm(x + top * tiling.k_a))
            product.set_tensor_b(in_gm(weights + (top // tiling.m * tiling.n + left) * tiling.k_a))
            product.set_tail(M, (TILES_A_BLOCK if done + TILES_A_BLOCK < limit else limit - done) * N)
            with product.iterate():  # type: ignore[attr-defined]
                if done:
                    asc.cross_core_wait_flag(SLOT_FREE)
                product.get_tensor_c(slot, 0, True)
                asc.cross_core_set_flag(TILE_DONE, 2, asc.PipeID.PIPE_FIX)
                done += 1
    product.end()


@asc.jit
def scale_and_gelu(
    out: asc.LocalTensor,
    sums: asc.LocalTensor,
    by_column: asc.LocalTensor,
    by_row: asc.LocalTensor,
    scratch: asc.LocalTensor,
    rows: int,
) -> None:
    count, v, row_blocks = rows * N, asc.PipeID.PIPE_V, N // 8
    scaled, spread = scratch, scratch[ROWS * N :]
    product, result = scratch[2 * ROWS * N :], scratch[3 * ROWS * N :]
    asc.brcb(result, by_row, rows // 8, asc.BrcbRepeatParams(1, 8))
    asc.pipe_barrier(v)
    for left in asc.static_range(0, N, LANES):
        asc.copy(spread[left:], result, LANES, rows, asc.CopyRepeatParams(1, 0, row_blocks, 1))
    asc.pipe_barrier(v)
    asc.cast(product, sums, asc.RoundMode.CAST_RINT, count)
    asc.pipe_barrier(v)
    strides = asc.BinaryRepeatParams(1, 1, 1, row_blocks, row_blocks, 0)
    for left in asc.static_range(0, N, LANES):
        asc.mul(product[left:], product[left:], by_column[left:], LANES, rows, strides)
    asc.pipe_barrier(v)
    asc.adds(scaled, product, 0.0, count)
    asc.pipe_barrier(v)
    asc.mul(product, scaled, spread, count)
    asc.pipe_barrier(v)
    asc.muls(result, product, -1.702, count)
    asc.pipe_barrier(v)
    asc.exp(result, result, count)
    asc.pipe_barrier(v)
    asc.adds(result, result, 1.0, count)
    asc.pipe_barrier(v)
    asc.div(result, product, result, count)
    asc.pipe_barrier(v)
    asc.cast(out, result, asc.RoundMode.CAST_NONE, count)
    asc.pipe_barrier(v)


@asc.jit
def finish(
    slot: asc.GlobalTensor,
    column_scales: asc.GlobalTensor,
    row_scales: asc.GlobalTensor,
    y: asc.GlobalTensor,
    tiling: adv.TCubeTiling,
    blocks: int,
    limit: int,
) -> None:
    pipe, n, across = asc.TPipe(), tiling.n, tiling.n // (TILES_A_BLOCK * N)
    columns_in, rows_in = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECIN, 1)
    sums_in, out = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    scratch = asc.TBuf(asc.TPosition.VECCALC)
    pipe.init_buffer(columns_in, 2, N * 4)
    pipe.init_buffer(rows_in, 2, M * 4)
    pipe.init_buffer(sums_in, 2, ROWS * N * 4)
    pipe.init_buffer(out, 2, ROWS * N * 2)
    pipe.init_buffer(scratch, 4 * ROWS * N * 4)
    done = 0
    for block in range(asc.get_block_idx(), blocks, asc.get_block_num()):
        top, first = block // across * M, block % across * (TILES_A_BLOCK * N)
        for tile in range(TILES_A_BLOCK if done + TILES_A_BLOCK < limit else limit - done):
            left, by_column = first + tile * N, columns_in.alloc_tensor(asc.float32)
            asc.data_copy(by_column, column_scales[top // tiling.m * n + left :], N)
            columns_in.enque(by_column)
            by_column = columns_in.deque(asc.float32)
            asc.cross_core_wait_flag(TILE_DONE)
            for row in range(0, M, ROWS):
                rows = ROWS if row + ROWS <= M else M - row
                sums, by_row = sums_in.alloc_tensor(asc.int32), rows_in.alloc_tensor(asc.float32)
                asc.data_copy(sums, slot[row * N :], asc.DataCopyParams(rows, N // 8, 0, 0))
                sums_in.enque(sums)
                asc.data_copy(by_row, row_scales[top + row :], rows)
                rows_in.enque(by_row)
                sums, by_row = sums_in.deque(asc.int32), rows_in.deque(asc.float32)
                result = out.alloc_tensor(asc.float16)
                scale_and_gelu(result, sums, by_column, by_row, scratch.get(asc.float32), rows)
                sums_in.free_tensor(sums)
                rows_in.free_tensor(by_row)
                out.enque(result)
                result = out.deque(asc.float16)
                asc.data_copy(y[(top + row) * n + left :], result, asc.DataCopyParams(rows, N // 16, 0, (n - N) // 16))
                out.free_tensor(result)
            columns_in.free_tensor(by_column)
            asc.cross_core_set_flag(SLOT_FREE, 2, asc.PipeID.PIPE_MTE2)
            done += 1


@asc.jit(auto_sync=False, kernel_type=KernelType.MIX_AIC_1_1, matmul_cube_only=True)
def grouped_matmul(
    x: asc.GlobalAddress,
    weights: asc.GlobalAddress,
    column_scales: asc.GlobalAddress,
    row_scales: asc.GlobalAddress,
    y: asc.GlobalAddress,
    slots: asc.GlobalAddress,
    workspace: asc.GlobalAddress,
    tiling: adv.TCubeTiling,
    blocks: int,
    limit: int,
) -> None:
    """The tiling is that of one group. A core stops after `limit` tiles."""
    slot = in_gm(slots + asc.get_block_idx() * (M * N))
    if asc.ascend_is_aic():
        multiply(x, weights, slot, workspace, tiling, blocks, limit)
    else:
        finish(slot, in_gm(column_scales), in_gm(row_scales), in_gm(y), tiling, blocks, limit)


def tiling_of(rows: int, n: int, k: int) -> adv.TCubeTiling:
    fields = {"m": rows, "n": n, "k_a": k, "k_b": k, "single_core_m": M, "single_core_n": TILES_A_BLOCK * N}
    fields |= {"base_m": M, "base_n": N, "base_k": K, "step_k_a": 8, "step_k_b": 4, "depth_a1": 16, "depth_b1": 8}
    return adv.TCubeTiling(**fields, db_l0a=2, db_l0b=2, db_l0c=1)


def plan(effort: Effort, *, mnk: list[int], groups: int, cores: int) -> Plan:
    m, n, k = mnk
    blocks = m // M * (n // (TILES_A_BLOCK * N))
    most, mean = ceil_div(blocks, cores) * TILES_A_BLOCK, blocks / cores * TILES_A_BLOCK

    def launch(limit: int) -> Launch:
        x, weights = np.empty((m, k), np.int8), np.empty((groups, k * n), np.int8)
        scales = np.empty((groups, n), np.float32), np.empty(m, np.float32)
        rest = np.empty((m, n), np.float16), np.empty((cores, M, N), np.int32), np.empty(1024, np.uint8)
        return grouped_matmul[cores](x, weights, *scales, *rest, tiling_of(m // groups, n, k), blocks, limit)

    if effort == "full":
        return whole(lambda: launch(most))
    return Plan(line(launch, 1, TILES_A_BLOCK + 1, most, mean), f"from 1 and 5 of a core's {most} tiles")
