"""C = A B + bias with the Matmul object, on all cores. Run it with `npuemu run examples/matmul_object.py`."""

import asc
import asc.lib.host as host
import numpy as np


@asc.jit
def multiply(a, b, bias, c, workspace, tiling: asc.adv.TCubeTiling):
    gm, nd = asc.TPosition.GM, asc.CubeFormat.ND
    pipe = asc.TPipe()
    product = asc.adv.Matmul(
        a=asc.adv.MatmulType(gm, nd, a.dtype),
        b=asc.adv.MatmulType(gm, nd, b.dtype),
        c=asc.adv.MatmulType(gm, nd, c.dtype),
        bias=asc.adv.MatmulType(gm, nd, bias.dtype),
    )
    asc.adv.register_matmul(pipe, workspace, product, tiling)  # from here on, each cube core serves two vector cores

    if asc.get_block_idx() < tiling.used_core_num:
        pieces_down = tiling.m.ceildiv(tiling.single_core_m)
        top = asc.get_block_idx() % pieces_down * tiling.single_core_m
        left = asc.get_block_idx() // pieces_down * tiling.single_core_n
        a_gm, b_gm, bias_gm, c_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
        a_gm.set_global_buffer(a + top * tiling.k_a)
        b_gm.set_global_buffer(b + left)
        bias_gm.set_global_buffer(bias + left)
        c_gm.set_global_buffer(c + top * tiling.n + left)
        rows = tiling.m - top if tiling.m - top < tiling.single_core_m else tiling.single_core_m
        columns = tiling.n - left if tiling.n - left < tiling.single_core_n else tiling.single_core_n
        product.set_tensor_a(a_gm)
        product.set_tensor_b(b_gm)
        product.set_bias(bias_gm)
        product.set_tail(rows, columns)
        product.iterate_all(c_gm)
        product.end()


m, n, k = 1000, 700, 500
tiler = host.MultiCoreMatmulTiling(host.get_ascendc_platform())
tiler.set_a_type(host.TPosition.GM, host.CubeFormat.ND, host.DataType.DT_FLOAT16, False)
tiler.set_b_type(host.TPosition.GM, host.CubeFormat.ND, host.DataType.DT_FLOAT16, False)
tiler.set_c_type(host.TPosition.GM, host.CubeFormat.ND, host.DataType.DT_FLOAT)
tiler.set_bias_type(host.TPosition.GM, host.CubeFormat.ND, host.DataType.DT_FLOAT)
tiler.set_dim(40)  # vector cores
tiler.set_org_shape(m, n, k)
tiler.set_shape(m, n, k)
tiler.enable_bias(True)
tiling = asc.adv.TCubeTiling()
if tiler.get_tiling(tiling) == -1:
    raise SystemExit("no tiling fits")

random = np.random.default_rng(0)
a, b = random.integers(-4, 5, (m, k)).astype(np.float16), random.integers(-4, 5, (k, n)).astype(np.float16)
bias, c = random.integers(-4, 5, n).astype(np.float32), np.zeros((m, n), np.float32)
multiply[(tiling.used_core_num + 1) // 2](a, b, bias, c, np.zeros(16 << 20, np.uint8), tiling)
assert np.array_equal(c, a.astype(np.float64) @ b.astype(np.float64) + bias)  # small integers add up exactly
