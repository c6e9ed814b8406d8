"""What a Matmul says when it is misused, and at which line."""

import linecache

import numpy as np
import pytest
from matmul_kernels import ND, P, all_at_once, both_modes, fault, launch, load, matrices, tiling_for

import npuemu
from npuemu import asc
from npuemu.asc.runtime.config import KernelType


@both_modes
@pytest.mark.parametrize(
    ("base", "fields", "code", "text"),
    [
        ((256, 16, 256), {}, "memory-full", "L0A: base_m=256, base_k=256 and db_l0a=1"),
        ((16, 256, 128), {"db_l0b": 2}, "memory-full", "L0B: base_n=256, base_k=128 and db_l0b=2"),
        ((128, 256, 16), {"db_l0c": 2}, "memory-full", "L0C: base_m=128, base_n=256 and db_l0c=2"),
        ((16, 512, 16), {"is_bias": 1}, "memory-full", "bias table: base_n=512"),
        ((128, 256, 64), {"depth_a1": 32, "depth_b1": 2}, "memory-full", "depth_a1=32 and depth_b1=2"),
        ((32, 32, 32), {"step_k_a": 4, "depth_a1": 2}, "bad-value", "step_k_a=4, but depth_a1=2"),
        ((32, 32, 32), {"db_l0c": 3}, "bad-value", "`db_l0c`"),
        ((0, 32, 32), {}, "bad-value", "`base_m` of the Matmul tiling is 0"),
        ((32, 20, 32), {}, "misaligned", "`base_n` of the Matmul tiling is 20"),
    ],
)
def test_a_tiling_that_cannot_work(cube_only, base, fields, code, text):
    with fault(code, text):
        launch(all_at_once, tiling_for(40, 40, 40, base, **fields), matrices(40, 40, 40), cube_only=cube_only)


def ub(count=1600, dtype=asc.float32):
    return asc.LocalTensor(dtype, P.VECCALC, 0, count)


def fifth_object(mm, t):
    kind = asc.adv.MatmulType(P.GM, ND, asc.float32)
    for _ in range(4):
        asc.adv.register_matmul(t.pipe, t.workspace, asc.adv.Matmul(kind, kind, kind))


@pytest.mark.parametrize(
    ("mistake", "code", "text"),
    [
        (lambda mm, t: mm.get_tensor_c(t.c), "bad-value", "has no tile"),
        (lambda mm, t: mm.iterate_all(t.a), "dtype", "the Matmul's `c` is float32"),
        (lambda mm, t: mm.set_tensor_b(t.c), "dtype", "the Matmul's `b` is float16"),
        (lambda mm, t: mm.set_tensor_b(t.b, True), "bad-value", "is_trans=True"),
        (lambda mm, t: mm.set_tail(-5), "field-overflow", "`tail_m` is -5"),
        (lambda mm, t: mm.set_quant_scalar(1), "dtype", "does not apply"),
        (lambda mm, t: mm.wait_iterate_all(), "deadlock", "wait_iterate_all=True"),
        (lambda mm, t: mm.get_tensor_c(sync=False), "deadlock", "none is left"),
        (lambda mm, t: list(mm.iterate(True)), "bad-value", "this call computes 4"),
        (lambda mm, t: (mm.set_tail(16, 16), list(mm.iterate(True))), "bad-value", "no result of this Matmul to add"),
        (lambda mm, t: mm.iterate_all(ub(), en_atomic=1), "wrong-memory", "no atomic form"),
        (lambda mm, t: mm.iterate_all(ub()), "memory-full", "needs 6400 bytes when 0 of its 1024"),
        (lambda mm, t: (mm.set_tensor_a(ub(64, asc.float16)), mm.iterate_all(t.c)), "out-of-bounds", "UB had 64"),
        (lambda mm, t: mm.iterate_batch(t.c, 2, 3, False), "bad-value", "2 matrices of A and 3 of B"),
        (lambda mm, t: mm.iterate_n_batch(1, 1, 1, False), "bad-value", "is_n_batch=False"),
        (fifth_object, "too-many-buffers", "at most 4"),
    ],
)
def test_a_wrong_call(mistake, code, text):
    with fault(code, text):
        launch(
            lambda mm, t: (load(mm, t), mistake(mm, t)), tiling_for(40, 40, 40), matrices(40, 40, 40), workspace=1024
        )


def test_a_narrowing_of_integers_needs_a_scale():
    with fault("dtype", "call set_quant_scalar"):
        launch(all_at_once, tiling_for(8, 8, 8), matrices(8, 8, 8, "int8", "float16"))


def test_what_changes_results_and_is_not_emulated_is_refused():
    with pytest.raises(npuemu.UnsupportedError, match="is_partial_output"):
        launch(all_at_once, tiling_for(8, 8, 8), matrices(8, 8, 8), config=asc.adv.MatmulConfig(is_partial_output=True))


@asc.jit
def product_of(a, c, workspace, tiling):
    pipe, kind = asc.TPipe(), asc.adv.MatmulType(P.GM, ND, asc.float32)
    mm, a_gm, c_gm = asc.adv.Matmul(kind, kind, kind), asc.GlobalTensor(), asc.GlobalTensor()
    asc.adv.register_matmul(pipe, workspace, mm, tiling)
    a_gm.set_global_buffer(a)
    c_gm.set_global_buffer(c + asc.get_block_idx() * 400)
    mm.set_tensor_a(a_gm)
    mm.set_tensor_b(a_gm)
    mm.iterate_all(c_gm)


def test_the_cubes_work_is_reported_at_the_line_that_asked_for_it():
    arguments = np.ones(400, "float32"), np.zeros(790, "float32"), npuemu.workspace(0), tiling_for(20, 20, 20)
    with npuemu.Device():
        (finding,) = product_of[1](*arguments).findings
    assert finding.code == "overrun"
    assert "mm.iterate_all" in linecache.getline(__file__, finding.locations[0].line)


def test_kernel_types():
    c = np.zeros(800, "float32")
    arguments = np.ones(400, "float32"), c, npuemu.workspace(0), tiling_for(20, 20, 20)
    with npuemu.Device(check="strict"):
        product_of[2](*arguments, kernel_type=KernelType.MIX_AIC_1_1)
        assert (c == 20).all()
        c[:] = 0
        product_of[1](*arguments, kernel_type=KernelType.MIX_AIC_1_2, matmul_cube_only=True)
        assert (c == np.repeat([20, 0], 400)).all()
        with fault("wrong-core", "needs a cube core"):
            product_of[1](*arguments, kernel_type=KernelType.AIV_ONLY)
