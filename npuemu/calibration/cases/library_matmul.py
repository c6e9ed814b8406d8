"""Float16 matmuls on the Matmul object, driven from the cube cores."""

from functools import partial

import numpy as np

from npuemu import asc
from npuemu.asc import adv
from npuemu.asc.runtime.config import KernelType
from npuemu.calibration.cases.plans import Effort, Plan, Term, in_gm, whole
from npuemu.calibration.cases.sampling import Matrices, Piece, matrices, sampled
from npuemu.engine.launch import Launch


@asc.jit(kernel_type=KernelType.AIC_ONLY, matmul_cube_only=True)
def matmul(
    a: asc.GlobalAddress,
    b: asc.GlobalAddress,
    c: asc.GlobalAddress,
    bias: asc.GlobalAddress,
    workspace: asc.GlobalAddress,
    tiling: adv.TCubeTiling,
    down: int,
    passes: int,
    transposed: asc.ConstExpr[bool],
    mdl: asc.ConstExpr[bool],
    unit_flag: asc.ConstExpr[bool],
    staggered: asc.ConstExpr[bool],
) -> None:
    gm, nd, core = asc.TPosition.GM, asc.CubeFormat.ND, asc.get_block_idx()
    pipe = asc.TPipe()
    product = adv.Matmul(
        a=adv.MatmulType(gm, nd, a.dtype),
        b=adv.MatmulType(gm, nd, b.dtype, transposed),
        c=adv.MatmulType(gm, nd, c.dtype),
        bias=adv.MatmulType(gm, nd, bias.dtype),
        matmul_config=adv.MatmulConfig(do_norm=not mdl, do_multi_data_load=mdl, en_unit_flag=unit_flag),
    )
    adv.register_matmul(pipe, workspace, product, tiling)
    left = core // down * tiling.single_core_n
    columns = tiling.single_core_n if left + tiling.single_core_n < tiling.n else tiling.n - left
    for turn in range(passes):
        top = (turn * down + core % down) * tiling.single_core_m
        a_gm, b_gm = in_gm(a + top * tiling.k_a), in_gm(b + (left * tiling.k_b if transposed else left))
        c_gm = in_gm(c + (top * tiling.n + left))
        if staggered:
            for column in range(0, columns, tiling.base_n):
                staggered_tile(product, tiling, a_gm, b_gm[column:], in_gm(bias + (left + column)), c_gm[column:])
        else:
            product.set_tensor_a(a_gm)
            product.set_tensor_b(b_gm, transposed)
            if tiling.is_bias:
                product.set_bias(in_gm(bias + left))
            product.set_tail(tiling.single_core_m, columns)
            product.iterate_all(c_gm)
    product.end()


@asc.jit
def staggered_tile(
    product: adv.Matmul,
    tiling: adv.TCubeTiling,
    a: asc.GlobalTensor,
    b: asc.GlobalTensor,
    bias: asc.GlobalTensor,
    c: asc.GlobalTensor,
) -> None:
    """Core c sums from its c-th chunk of K to the end, and then the chunks before that."""
    start = asc.get_block_idx() * tiling.step_k_a * tiling.base_k % tiling.single_core_k
    product.set_tensor_a(a[start:])
    product.set_tensor_b(b[start * tiling.n :])
    product.set_bias(bias)
    product.set_tail(tiling.base_m, tiling.base_n, tiling.single_core_k - start)
    with product.iterate():  # type: ignore[attr-defined]
        pass
    if start:
        product.set_tensor_a(a)
        product.set_tensor_b(b)
        product.set_tail(tiling.base_m, tiling.base_n, start)
        with product.iterate(en_partial_sum=True):  # type: ignore[attr-defined]
            pass
    product.get_tensor_c(c, sync=False)


def plan(
    effort: Effort,
    *,
    mnk: list[int],
    cores: int,
    per_core: list[int],
    base: list[int],
    steps: list[int],
    depths: list[int],
    out: str,
    mdl: bool,
    unit_flag: bool,
    passes: int = 1,
    transposed: bool = False,
    bias: bool = False,
    staggered: bool = False,
) -> Plan:
    """`steps` are the blocks of A and of B in one copy into L1, and `depths` those that L1 has room for."""
    (m, n, k), (base_m, base_n, base_k) = mnk, base
    piece = Piece(per_core[0], per_core[1], k, m // passes // per_core[0])
    fields = {"m": m, "n": n, "k_a": k, "k_b": k, "base_m": base_m, "base_n": base_n, "base_k": base_k}
    fields |= {"step_k_a": steps[0], "step_k_b": steps[1], "depth_a1": depths[0], "depth_b1": depths[1]}
    fields |= {"db_l0a": 2, "db_l0b": 2, "db_l0c": 1, "is_bias": int(bias), "used_core_num": cores}

    def launch(given: Matrices, piece: Piece, passes: int = 1) -> Launch:
        tiling = adv.TCubeTiling(**fields, single_core_m=piece.m, single_core_n=piece.n, single_core_k=piece.k)
        rest = np.empty(n, np.float32), np.empty(1024, np.uint8), tiling, piece.down, passes
        return matmul[cores](*given, *rest, transposed, mdl, unit_flag, staggered)

    def cold(piece: Piece) -> Launch:
        return launch(matrices(m, n, k, out), piece, passes)

    def corner(down: int, across: int) -> Launch:
        return cold(Piece(down * base_m, across * base_n, k, 1))

    down, across = piece.m // base_m, piece.n // base_n
    low, high = (6, 12) if effort == "full" else (1, 2)
    if cores == 1 and min(down, across) > high:  # a tile costs more if it is the first to read its panel of A, or of B
        far_down, far_across = (down - low) / (high - low), (across - low) / (high - low)
        terms = [
            Term(partial(corner, i, j), by_row * by_column, by_row * by_column)
            for i, by_row in ((low, 1 - far_down), (high, far_down))
            for j, by_column in ((low, 1 - far_across), (high, far_across))
        ]
        return Plan(terms, f"from grids of {low} and {high} tiles a side, of {down} x {across}; A stays in L2")
    if effort == "short" and transposed:  # the cases that store B as [K, N] are short already
        return sampled(launch, mnk, out, piece, base, cores, passes)
    return whole(partial(cold, piece))
