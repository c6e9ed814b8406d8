"""A float16 matmul written out in copies, loads and flags, alone or with GELU on the vector cores."""

from npuemu import asc
from npuemu.asc.runtime.config import KernelType
from npuemu.calibration.cases.plans import Effort, Plan, in_gm, whole
from npuemu.calibration.cases.sampling import Matrices, Piece, matrices, sampled
from npuemu.engine.launch import Launch

M, N, K = 128, 256, 64
"""One step."""
A_STEPS, B_STEPS = 8, 4
"""The steps that one copy into L1 brings."""
CHUNK = 65536
"""Elements of each of L1's four buffers: two for A with events 0 and 1, then two for B with events 2 and 3."""
SLOT = 16384
"""Elements from the first slot of L0A or L0B to the second."""
TILE_DONE = 0


@asc.jit
def fetch(source: asc.GlobalTensor, buffer: int, rows: asc.ConstExpr[int], pitch: asc.ConstExpr[int]) -> None:
    l1 = asc.LocalTensor(asc.float16, asc.TPosition.A1, buffer * (2 * CHUNK), CHUNK)
    asc.wait_flag(asc.HardEvent.MTE1_MTE2, buffer)
    asc.data_copy(l1, source, asc.Nd2NzParams(1, rows, CHUNK // rows, 0, pitch, rows, 1, 0))
    asc.set_flag(asc.HardEvent.MTE2_MTE1, buffer)


@asc.jit
def sum_tile(a: asc.GlobalTensor, b: asc.GlobalTensor, steps: asc.ConstExpr[int], pitch: asc.ConstExpr[int]) -> None:
    event, position = asc.HardEvent, asc.TPosition
    l1, total = asc.LocalTensor(asc.float16, position.A1, 0), asc.LocalTensor(asc.float32, position.CO1, 0)
    l0a, l0b = asc.LocalTensor(asc.float16, position.A2, 0), asc.LocalTensor(asc.float16, position.B2, 0)
    fetch(a, 0, M, pitch)
    fetch(b, 2, N, pitch)
    for step in range(steps):
        slot, a_step, b_step = step % 2, step % A_STEPS, step % B_STEPS
        a_buffer, b_buffer = step // A_STEPS % 2, step // B_STEPS % 2 + 2
        is_first, ends_a, ends_b = step == 0, a_step == A_STEPS - 1, b_step == B_STEPS - 1
        asc.wait_flag(event.M_MTE1, slot)
        if a_step == 0:
            asc.wait_flag(event.MTE2_MTE1, a_buffer)
        if b_step == 0:
            asc.wait_flag(event.MTE2_MTE1, b_buffer)
        offset = slot * SLOT
        a_block, b_block, b_chunk = l0a[offset:], l0b[offset:], l1[b_buffer * CHUNK + b_step * (N * K) :]
        window = asc.LoadData3DParamsV2(
            l1_w=M, channel_size=A_STEPS * K, k_extension=K, m_extension=M, k_start_pt=a_step * K
        )
        asc.load_data(a_block, l1[a_buffer * CHUNK :], window)
        for i in asc.static_range(K // 16):
            asc.load_data(b_block[i * 16 * N :], b_chunk, asc.LoadData2DParams(i * N // 16, N // 16, 1))
        if ends_a:
            asc.set_flag(event.MTE1_MTE2, a_buffer)
        if ends_b:
            asc.set_flag(event.MTE1_MTE2, b_buffer)
        asc.set_flag(event.MTE1_M, slot)
        asc.wait_flag(event.MTE1_M, slot)
        unit_flag = 3 if step == steps - 1 else 2
        params = asc.MmadParams(M, N, K, unit_flag=unit_flag, cmatrix_source=False, cmatrix_init_val=is_first)
        asc.mmad(total, a_block, b_block, params)
        asc.set_flag(event.M_MTE1, slot)
        if is_first:
            fetch(b[B_STEPS * K :], 3, N, pitch)
            fetch(a[A_STEPS * K :], 1, M, pitch)
        if ends_b and step + B_STEPS + 1 < steps:
            fetch(b[(step + B_STEPS + 1) * K :], b_buffer, N, pitch)
        if ends_a and step + A_STEPS + 1 < steps:
            fetch(a[(step + A_STEPS + 1) * K :], a_buffer, M, pitch)


@asc.jit
def gelu_half_tile(c: asc.GlobalTensor, pitch: asc.ConstExpr[int]) -> None:
    count, gap = M // 2 * N, (pitch - N) // 8
    x = asc.LocalTensor(asc.float32, asc.TPosition.VECIN, 0, count)
    y = asc.LocalTensor(asc.float32, asc.TPosition.VECOUT, 4 * count, count)
    asc.data_copy(x, c, asc.DataCopyParams(M // 2, N // 8, gap, 0))
    asc.set_flag(asc.HardEvent.MTE2_V, 0)
    asc.wait_flag(asc.HardEvent.MTE2_V, 0)
    asc.mul(y, x, x, count)
    asc.pipe_barrier(asc.PipeID.PIPE_V)
    asc.mul(y, y, x, count)
    asc.pipe_barrier(asc.PipeID.PIPE_V)
    asc.muls(y, y, 0.044715, count)
    asc.pipe_barrier(asc.PipeID.PIPE_V)
    asc.add(y, x, y, count)
    asc.pipe_barrier(asc.PipeID.PIPE_V)
    asc.muls(y, y, -1.595769, count)
    asc.pipe_barrier(asc.PipeID.PIPE_V)
    asc.exp(y, y, count)
    asc.pipe_barrier(asc.PipeID.PIPE_V)
    asc.adds(y, y, 1.0, count)
    asc.pipe_barrier(asc.PipeID.PIPE_V)
    asc.div(y, x, y, count)
    asc.set_flag(asc.HardEvent.V_MTE3, 0)
    asc.wait_flag(asc.HardEvent.V_MTE3, 0)
    asc.data_copy(c, y, asc.DataCopyParams(M // 2, N // 8, 0, gap))


@asc.jit(auto_sync=False)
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
    narrowing: asc.ConstExpr[asc.QuantModes],
    gelu: asc.ConstExpr[bool],
) -> None:
    core, is_cube = asc.get_block_idx() // asc.get_sub_block_num(), asc.ascend_is_aic()
    first_row, first_column = core % down * piece_m, core // down * piece_n
    a_gm, b_gm, c_gm = in_gm(a), in_gm(b), in_gm(c)
    if is_cube:
        for i in asc.static_range(4):
            asc.set_flag(asc.HardEvent.MTE1_MTE2, i)
        for i in asc.static_range(2):
            asc.set_flag(asc.HardEvent.M_MTE1, i)
    for left in range(first_column, first_column + piece_n if first_column + piece_n < n else n, N):
        for top in range(first_row, first_row + piece_m, M):
            if is_cube:
                sum_tile(a_gm[top * k :], b_gm[left * k :], piece_k // K, k)
                total = asc.LocalTensor(asc.float32, asc.TPosition.CO1, 0)
                asc.fixpipe(c_gm[top * n + left :], total, asc.FixpipeParamsV220(N, M, M, n, narrowing, unit_flag=3))
                if gelu:
                    asc.cross_core_set_flag(TILE_DONE, 2, asc.PipeID.PIPE_FIX)
            else:
                asc.cross_core_wait_flag(TILE_DONE)
                gelu_half_tile(c_gm[(top + asc.get_sub_block_idx() * (M // 2)) * n + left :], n)
    if is_cube:
        for i in asc.static_range(4):
            asc.wait_flag(asc.HardEvent.MTE1_MTE2, i)
        for i in asc.static_range(2):
            asc.wait_flag(asc.HardEvent.M_MTE1, i)


def plan(effort: Effort, *, mnk: list[int], cores: int, per_core: list[int], out: str, gelu: bool = False) -> Plan:
    m, n, k = mnk
    piece = Piece(per_core[0], per_core[1], k, m // per_core[0])

    def launch(given: Matrices, piece: Piece) -> Launch:
        kind = KernelType.MIX_AIC_1_2 if gelu else KernelType.AIC_ONLY
        narrowing = asc.QuantModes.F322F16 if out == "float16" else asc.QuantModes.NoQuant
        return matmul[cores](*given, n, k, *piece, narrowing, gelu, kernel_type=kind)

    if effort == "full":
        return whole(lambda: launch(matrices(m, n, k, out), piece))
    return sampled(launch, mnk, out, piece, [M, N], cores)
