"""The Ascend 950's float16 matmul, written out in copies, loads and flags. A is [M, K] and B is [N, K]."""

from npuemu import asc
from npuemu.asc.runtime.config import KernelType
from npuemu.calibration.cases.plans import Effort, Plan, in_gm, whole
from npuemu.calibration.cases.sampling import Matrices, Piece, matrices, sampled
from npuemu.engine.launch import Launch

TILE, K, STEPS = 256, 64, 4
"""The side of a tile of C, the depth of a step, and the steps that one copy into L1 brings."""
CHUNK = TILE * K * STEPS
"""Elements of each of L1's four buffers: two for A with events 0 and 1, then two for B with events 2 and 3."""


@asc.jit
def fetch(source: asc.GlobalTensor, buffer: int, pitch: asc.ConstExpr[int]) -> None:
    l1 = asc.LocalTensor(asc.float16, asc.TPosition.A1, buffer * (2 * CHUNK), CHUNK)
    asc.wait_flag(asc.HardEvent.MTE1_MTE2, buffer)
    asc.data_copy(l1, source, asc.Nd2NzParams(1, TILE, K * STEPS, 0, pitch, TILE, 1, 0))
    asc.set_flag(asc.HardEvent.MTE2_MTE1, buffer)


@asc.jit
def sum_tile(a: asc.GlobalTensor, b: asc.GlobalTensor, steps: asc.ConstExpr[int], pitch: asc.ConstExpr[int]) -> None:
    event, position = asc.HardEvent, asc.TPosition
    l1, total = asc.LocalTensor(asc.float16, position.A1, 0), asc.LocalTensor(asc.float32, position.CO1, 0)
    l0a, l0b = asc.LocalTensor(asc.float16, position.A2, 0), asc.LocalTensor(asc.float16, position.B2, 0)
    fetch(a, 0, pitch)
    fetch(b, 2, pitch)
    for step in range(steps):
        slot, within, buffer, is_first = step % 2, step % STEPS, step // STEPS % 2, step == 0
        asc.wait_flag(event.M_MTE1, slot)
        if within == 0:
            asc.wait_flag(event.MTE2_MTE1, buffer)
            asc.wait_flag(event.MTE2_MTE1, buffer + 2)
        a_block, b_block = l0a[slot * (TILE * K) :], l0b[slot * (TILE * K) :]
        window = asc.LoadData2DParamsV2(0, within * (K // 16), TILE // 16, K // 16, TILE // 16, TILE // 16)
        asc.load_data(a_block, l1[buffer * CHUNK :], window)
        asc.load_data(b_block, l1[(buffer + 2) * CHUNK :], window)
        if within == STEPS - 1:
            asc.set_flag(event.MTE1_MTE2, buffer)
            asc.set_flag(event.MTE1_MTE2, buffer + 2)
        asc.set_flag(event.MTE1_M, slot)
        asc.wait_flag(event.MTE1_M, slot)
        unit_flag = 3 if step == steps - 1 else 2
        params = asc.MmadParams(TILE, TILE, K, unit_flag=unit_flag, cmatrix_source=False, cmatrix_init_val=is_first)
        asc.mmad(total, a_block, b_block, params)
        asc.set_flag(event.M_MTE1, slot)
        if is_first:
            fetch(b[STEPS * K :], 3, pitch)
            fetch(a[STEPS * K :], 1, pitch)
        if within == STEPS - 1 and step + STEPS + 1 < steps:
            fetch(b[(step + STEPS + 1) * K :], buffer + 2, pitch)
            fetch(a[(step + STEPS + 1) * K :], buffer, pitch)


@asc.jit(auto_sync=False, kernel_type=KernelType.AIC_ONLY)
def matmul(
    a: asc.GlobalAddress,
    b: asc.GlobalAddress,
    c: asc.GlobalAddress,
    n: asc.ConstExpr[int],
    k: asc.ConstExpr[int],
    piece_m: asc.ConstExpr[int],
    piece_n: asc.ConstExpr[int],
    piece_k: asc.ConstExpr[int],
    down: asc.ConstExpr[int],
    passes: asc.ConstExpr[int],
) -> None:
    core, a_gm, b_gm, c_gm = asc.get_block_idx(), in_gm(a), in_gm(b), in_gm(c)
    total, first_column = asc.LocalTensor(asc.float32, asc.TPosition.CO1, 0), core // down * piece_n
    by_rows = asc.FixpipeParamsV220(TILE, TILE, TILE, n, asc.QuantModes.F322F16, unit_flag=3)
    for i in asc.static_range(4):
        asc.set_flag(asc.HardEvent.MTE1_MTE2, i)
    for i in asc.static_range(2):
        asc.set_flag(asc.HardEvent.M_MTE1, i)
    for turn in range(passes):
        first_row = (turn * down + core % down) * piece_m
        for left in range(first_column, first_column + piece_n, TILE):
            for top in range(first_row, first_row + piece_m, TILE):
                sum_tile(a_gm[top * k :], b_gm[left * k :], piece_k // K, k)
                asc.fixpipe(c_gm[top * n + left :], total, by_rows)
    for i in asc.static_range(4):
        asc.wait_flag(asc.HardEvent.MTE1_MTE2, i)
    for i in asc.static_range(2):
        asc.wait_flag(asc.HardEvent.M_MTE1, i)


def plan(effort: Effort, *, mnk: list[int], cores: int, per_core: list[int], passes: int = 1) -> Plan:
    m, n, k = mnk
    piece = Piece(per_core[0], per_core[1], k, m // passes // per_core[0])

    def launch(given: Matrices, piece: Piece, passes: int = 1) -> Launch:
        return matmul[cores](*given, n, k, *piece, passes)

    if effort == "full":
        return whole(lambda: launch(matrices(m, n, k, "float16"), piece, passes))
    return sampled(launch, mnk, "float16", piece, [TILE, TILE], cores, passes)
