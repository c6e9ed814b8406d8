"""The Ascend 950's loads and L0A, its paths between cube and vector cores, and what it lacks."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matmul_kernels import integers, product
from memory_bench import Bench, codes

import npuemu
from npuemu import asc
from npuemu.asc import ext
from npuemu.asc.runtime.config import KernelType
from npuemu.calibration.cases.plans import in_gm

F16, F32, P, E, PIPE = asc.float16, asc.float32, asc.TPosition, asc.HardEvent, asc.PipeID
M, N, K = 32, 64, 48
SQUARES_DOWNWARDS = asc.LoadData2dTransposeParams(start_index=1, repeat_times=2, src_stride=1, addr_mode=1)


def cube_bench():
    return Bench(True, F16, "Ascend950")


@given(
    dtype=st.sampled_from([asc.int8, asc.int16, asc.int32]),
    start=st.tuples(st.integers(0, 2), st.integers(0, 2)),
    steps=st.tuples(st.sampled_from([2, 4]), st.sampled_from([2, 4])),
    turn=st.booleans(),
    into=st.sampled_from(["L0A", "L0B"]),
)
def test_a_window_keeps_nz_whether_or_not_it_is_transposed(dtype, start, steps, turn, into):
    bench, k0 = cube_bench(), 32 // dtype.size
    rows, columns = np.indices((16 * steps[0], k0 * steps[1]))

    def nz(row, column, fractals):
        return (column // k0 * fractals * 16 + row) * k0 + column % k0

    places = nz(columns, rows, 9) if turn else nz(rows, columns, 9)
    bench.after(into, dtype)[places] = bench.before("L1", dtype)[nz(rows + 16 * start[0], columns + k0 * start[1], 7)]
    params = asc.LoadData2DParamsV2(*start, *steps, 7, 9, turn)
    assert not codes(bench.check(lambda at: asc.load_data(at(into, dtype), at("L1", dtype), params)))


@asc.jit
def flag(event: asc.ConstExpr):
    asc.set_flag(event, 0)
    asc.wait_flag(event, 0)


@asc.jit(kernel_type=KernelType.MIX_AIC_1_2)
def doubled_product(a_nz, b, c, dual: asc.ConstExpr[int], unfold: asc.ConstExpr[bool], fault: asc.ConstExpr[str]):
    """Vector core 1 hands A to the cube core, which gives each vector core half of C, or one of them all."""
    a1, b1 = asc.LocalTensor(F16, P.A1, 0, M * K), asc.LocalTensor(F16, P.B1, 8192, N * K)
    a_ub, c_ub = asc.LocalTensor(F16, P.VECIN, 0, M * K), asc.LocalTensor(F32, P.VECIN, 8192, M * N)
    rows, columns = M // 2 if dual == 1 else M, N // 2 if dual == 2 else N
    if asc.ascend_is_aic():
        a2, b2, total = asc.LocalTensor(F16, P.A2, 0), asc.LocalTensor(F16, P.B2, 0), asc.LocalTensor(F32, P.CO1, 0)
        asc.data_copy(b1, in_gm(b), asc.Nd2NzParams(1, K, N, 0, N, K, 1, 0))
        flag(E.MTE2_MTE1)
        if fault != "cube does not wait":
            asc.cross_core_wait_flag(16 + 3, 4)
        if unfold:
            asc.load_data(a2, a1, asc.LoadData3DParamsV2(l1_w=M, channel_size=K, k_extension=K, m_extension=M))
        else:
            asc.load_data(a2, a1, asc.LoadData2DParamsV2(0, 0, M // 16, K // 16, M // 16, M // 16))
        asc.load_data(b2, b1, asc.LoadData2DParamsV2(0, 0, K // 16, N // 16, K // 16, N // 16, True))
        flag(E.MTE1_M)
        asc.mmad(total, a2, b2, asc.MmadParams(M, N, K, unit_flag=0, cmatrix_source=False, cmatrix_init_val=True))
        flag(E.M_FIX)
        ext.fixpipe_to_ub(c_ub, total, asc.FixpipeParamsV220(N, M, M, columns), sub_block_id=1, dual_dst_ctrl=dual)
        if fault == "wrong pipe":
            asc.cross_core_set_flag(16 + 5, 4, PIPE.PIPE_MTE1)
        else:
            asc.cross_core_set_flag(16 + 5, 4, PIPE.PIPE_FIX)
        if dual:
            asc.cross_core_set_flag(5, 4, PIPE.PIPE_FIX)
    else:
        half = asc.get_sub_block_idx()
        if half == 1:
            asc.data_copy(a_ub, in_gm(a_nz), M * K)
            flag(E.MTE2_MTE3)
            asc.data_copy(a1, a_ub, M * K)
            asc.cross_core_set_flag(3, 4, PIPE.PIPE_MTE3)
        if half == 1 or dual != 0:
            asc.cross_core_wait_flag(5, 4)
            asc.muls(c_ub, c_ub, 2.0, rows * columns)
            flag(E.V_MTE3)
            first = half * ((M - rows) * N + N - columns)
            asc.data_copy(in_gm(c)[first:], c_ub, asc.DataCopyParams(rows, columns // 8, 0, (N - columns) // 8))


def doubled(dual=0, unfold=False, fault=""):
    a, b, c = integers("float16", M, K), integers("float16", K, N), np.zeros((M, N), np.float32)
    with npuemu.Device("Ascend950", check="strict"):
        doubled_product[1](a.reshape(M, -1, 16).transpose(1, 0, 2).copy(), b, c, dual, unfold, fault)
    return c, 2 * product(a, b)


@pytest.mark.parametrize(("dual", "unfold"), [(0, False), (1, True), (2, False)])
def test_operands_and_results_pass_between_cores_without_gm(dual, unfold):
    np.testing.assert_array_equal(*doubled(dual, unfold))


@pytest.mark.parametrize("fault", ["cube does not wait", "wrong pipe"])
def test_a_race_on_another_cores_memory_is_found(fault):
    with pytest.raises(npuemu.KernelError) as raised:
        doubled(fault=fault)
    assert "race" in [finding.code for finding in raised.value.launch.findings]


@asc.jit(kernel_type=KernelType.MIX_AIC_1_2)
def through_l1(x, y):
    l1, ub = asc.LocalTensor(F16, P.A1, 0, 128), asc.LocalTensor(F16, P.VECIN, 0, 64)
    if asc.ascend_is_aic():
        asc.data_copy(l1, in_gm(x), 128)
        flag(E.MTE2_MTE1)
        ext.data_copy_l1_to_ub(ub, l1[64:], 64)
        ext.data_copy_l1_to_ub(ub, l1, asc.DataCopyParams(2, 2), sub_block_id=1)
        asc.cross_core_set_flag(0, 2, PIPE.PIPE_MTE1)
    else:
        asc.cross_core_wait_flag(0, 2, PIPE.PIPE_MTE3)
        asc.data_copy(in_gm(y)[asc.get_sub_block_idx() * 64 :], ub, 64)


def test_l1_reaches_either_vector_core():
    x, y = np.arange(128, dtype=np.float16), np.zeros(128, np.float16)
    with npuemu.Device("Ascend950", check="strict"):
        launch = through_l1[1](x, y)
    np.testing.assert_array_equal(y, np.roll(x, 64))
    assert "approximated" in [finding.code for finding in launch.findings]


def test_a_path_to_a_core_that_the_launch_lacks_is_a_fault():
    finding = cube_bench().fault(lambda at: ext.data_copy_l1_to_ub(at("UB"), at("L1"), 32))
    assert (finding.code, "MIX_AIC_1_2" in finding.fix) == ("wrong-memory", True)


def zz_product(at):
    asc.load_data(at("L0A"), at("L1"), asc.LoadData2DParams(0, 4, 1))
    asc.mmad(at("L0C", F32), at("L0A"), at("L0B"), asc.MmadParams(32, 16, 32))


def int_product(call, dtype):
    return lambda at: call(at("L0C", asc.int32), at("L0A", dtype), at("L0B", dtype), asc.MmadParams(16, 16, 64))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (zz_product, "reads L0A as Nz"),
        (lambda at: asc.load_data(at("L0B"), at("L1"), asc.LoadData2DParams(1, 2, 2)), "does not pick the fractals"),
        (lambda at: asc.load_data(at("L0A"), at("GM"), asc.LoadData2DParams()), "no path from GM to L0A; copy to L1"),
        (lambda at: asc.data_copy(at("GM"), at("L1"), 16), "no path from L1 to GM"),
        (int_product(asc.mmad, ext.int4), "no `mmad` of int4"),
        (int_product(asc.mmad_with_sparse, asc.int8), "no `mmad_with_sparse`"),
        (lambda at: asc.init_const_value(at("L0B"), asc.InitConstValueParams(1, 1)), "into L0B; fill L1"),
        (lambda at: asc.load_data_with_transpose(at("L0A"), at("L1"), asc.LoadData2dTransposeParams()), "into L0A"),
        (lambda at: asc.load_data_with_transpose(at("L0B"), at("L1"), SQUARES_DOWNWARDS), "with `addr_mode`"),
        (lambda at: asc.set_load_data_boundary(1024), "no boundary"),
        (lambda at: asc.set_aipp_functions(), "no AIPP instructions"),
    ],
)
def test_the_950_refuses_what_only_atlas_a2_has(body, cause):
    with pytest.raises(npuemu.UnsupportedError, match=cause):
        cube_bench().run(body)


@pytest.mark.parametrize(("dtype", "total"), [(F16, F32), (asc.int8, asc.int32), (F32, F32)])
def test_the_loads_that_a_refusal_offers_give_the_product(dtype, total):
    m, n, k = 32, 64, 96
    bench, rng, c0 = Bench(True, dtype, "Ascend950"), np.random.default_rng(0), 32 // dtype.size
    a, b = rng.integers(-4, 5, (m, k)), rng.integers(-4, 5, (k, n))
    for matrix, address in ((a, 0), (b, 16384)):
        bench.before("L1", dtype, address)[: matrix.size] = matrix.reshape(len(matrix), -1, c0).swapaxes(0, 1).ravel()

    def offered(into):
        with pytest.raises(npuemu.UnsupportedError) as refusal:
            bench.run(lambda at: asc.load_data(at(into), at("L1"), asc.LoadData2DParams(1, 2, 2)))
        return eval(re.search(r"LoadData2DParamsV2\(.*\)", str(refusal.value))[0], vars(asc) | {"m": m, "n": n, "k": k})

    left, right = offered("L0A"), offered("L0B")

    def body(at):
        asc.load_data(at("L0A"), at("L1"), left)
        asc.load_data(at("L0B"), at("L1", dtype, 16384), right)
        asc.pipe_barrier(PIPE.PIPE_ALL)
        asc.mmad(at("L0C", total), at("L0A"), at("L0B"), asc.MmadParams(m, n, k, cmatrix_init_val=True))

    bench.run(body)
    in_nz = bench.result["L0C"].view(total.numpy)[: m * n].reshape(-1, m, 16)
    np.testing.assert_array_equal(in_nz.swapaxes(0, 1).reshape(m, n), a @ b)
