"""C = A B as one tile on one cube core. Run it with `npuemu run examples/matmul_tile.py`.

The cube works on fractals of 16 x 16 float16 elements, and each memory wants them in an order of its own:

    GM, row-major --MTE2--> L1 --MTE1--> L0A and L0B --M--> L0C --FIX--> GM, row-major

The compiler orders nothing on a cube core, so a flag stands between each pipe and the next.
"""

import asc
import asc.lib.runtime as rt
import asc.runtime.config as config
import numpy as np

M, N, K = 32, 64, 48  # multiples of 16
FRACTAL = 16 * 16  # elements


@asc.jit(kernel_type=config.KernelType.AIC_ONLY)
def matmul_tile(a: asc.GlobalAddress, b: asc.GlobalAddress, c: asc.GlobalAddress):
    a_gm, b_gm, c_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    a_gm.set_global_buffer(a)
    b_gm.set_global_buffer(b)
    c_gm.set_global_buffer(c)

    # A1 and B1 are both in L1, so B starts where A ends. A2, B2 and CO1 are L0A, L0B and L0C.
    a_l1 = asc.LocalTensor(asc.float16, asc.TPosition.A1, 0, M * K)
    b_l1 = asc.LocalTensor(asc.float16, asc.TPosition.B1, M * K * asc.float16.sizeof(), K * N)
    a_l0 = asc.LocalTensor(asc.float16, asc.TPosition.A2, 0, M * K)
    b_l0 = asc.LocalTensor(asc.float16, asc.TPosition.B2, 0, K * N)
    c_l0 = asc.LocalTensor(asc.float32, asc.TPosition.CO1, 0, M * N)

    # Into L1, where fractals run down each column. The fields are: one matrix, its rows and its columns; the
    # strides of matrices and rows in GM; and the strides of fractal columns, rows and matrices in L1.
    asc.data_copy(a_l1, a_gm, asc.Nd2NzParams(1, M, K, 0, K, M, 1, 0))
    asc.data_copy(b_l1, b_gm, asc.Nd2NzParams(1, K, N, 0, N, K, 1, 0))
    asc.set_flag(asc.HardEvent.MTE2_MTE1, 0)
    asc.wait_flag(asc.HardEvent.MTE2_MTE1, 0)

    # Into L0, where fractals run along each row: one call picks a row out of L1. Those of B are transposed too.
    for i in range(M // 16):
        row = asc.LoadData2DParams(start_index=i, repeat_times=K // 16, src_stride=M // 16)
        asc.load_data(a_l0[i * (K // 16) * FRACTAL :], a_l1, row)
    for i in range(K // 16):
        row = asc.LoadData2DParams(start_index=i, repeat_times=N // 16, src_stride=K // 16, if_transpose=True)
        asc.load_data(b_l0[i * (N // 16) * FRACTAL :], b_l1, row)
    asc.set_flag(asc.HardEvent.MTE1_M, 0)
    asc.wait_flag(asc.HardEvent.MTE1_M, 0)

    # `cmatrix_init_val` starts the sum from zero. pyasc needs all three of these keywords.
    asc.mmad(c_l0, a_l0, b_l0, asc.MmadParams(M, N, K, unit_flag=0, cmatrix_source=False, cmatrix_init_val=True))
    asc.set_flag(asc.HardEvent.M_FIX, 0)
    asc.wait_flag(asc.HardEvent.M_FIX, 0)

    asc.fixpipe(c_gm, c_l0, asc.FixpipeParamsV220(n_size=N, m_size=M, src_stride=M, dst_stride=N))


config.set_platform(config.Backend.Model, config.Platform.Ascend910B1)
# Small whole numbers, so that the product is exact in whatever order it is summed.
rng = np.random.default_rng(0)
a, b = rng.integers(-8, 9, (M, K)), rng.integers(-8, 9, (K, N))
c = np.zeros((M, N), np.float32)
matmul_tile[1, rt.current_stream()](a.astype(np.float16), b.astype(np.float16), c)
assert np.array_equal(c, a @ b)
