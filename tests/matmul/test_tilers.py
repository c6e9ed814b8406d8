"""The host's tilers: their tilings fit the chip, cover the matrix, follow what was asked, and run."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matmul_kernels import integers, launch, load, matrices, product

import npuemu
from npuemu import asc
from npuemu.asc.lib import host

GM, ND, DT = host.TPosition.GM, host.CubeFormat.ND, host.DataType
TYPES = {"float16": (DT.DT_FLOAT16, DT.DT_FLOAT), "float32": (DT.DT_FLOAT,) * 2, "int8": (DT.DT_INT8, DT.DT_INT32)}


def tiler_for(m, n, k, dtype="float16", dim=None, turned=(False, False), kind=host.MultiCoreMatmulTiling):
    tiler, (operands, sums) = kind(host.get_ascendc_platform()), TYPES[dtype]
    statuses = [
        tiler.set_a_type(GM, ND, operands, turned[0]),
        tiler.set_b_type(GM, ND, operands, turned[1]),
        tiler.set_c_type(GM, ND, sums),
        tiler.set_bias_type(GM, ND, sums),
        tiler.set_org_shape(m, n, k),
        tiler.set_shape(m, n, k),
        tiler.set_dim(dim) if dim else 0,
    ]
    assert not any(statuses)
    return tiler


def solved(tiler):
    tiling = asc.adv.TCubeTiling()
    assert tiler.get_tiling(tiling) == 0
    return tiling


def ceil(a, b):
    return -(-a // b)


def cases(longest):
    side = st.integers(1, longest)
    return given(
        side, side, side, st.sampled_from(list(TYPES)), st.integers(1, 48), st.tuples(st.booleans(), st.booleans())
    )


@settings(max_examples=80)
@cases(9000)
def test_tilings_meet_the_documented_limits(m, n, k, dtype, dim, turned):
    tiler = tiler_for(m, n, k, dtype, dim, turned)
    tiler.enable_bias(True)
    t, size = solved(tiler), np.dtype(dtype).itemsize
    assert (t.m, t.n, t.k_a, t.k_b, t.single_core_k, t.is_bias) == (m, n, k, k, k, 1)
    assert t.used_core_num == ceil(m, t.single_core_m) * ceil(n, t.single_core_n) <= dim
    assert not (t.base_m % 16 or t.base_n % 16 or t.base_k % max(16, 32 // size))
    assert t.base_m * t.base_k * size * t.db_l0a <= 65536 >= t.base_n * t.base_k * size * t.db_l0b
    assert t.base_m * t.base_n * 4 * t.db_l0c <= 131072 and t.base_n * 4 <= 1024
    assert (t.base_m * t.depth_a1 + t.base_n * t.depth_b1) * t.base_k * size + t.base_n * 4 <= 512 * 1024
    assert t.depth_a1 / (t.step_m * t.step_k_a) in (1, 2) and t.depth_b1 / (t.step_n * t.step_k_b) in (1, 2)
    assert (tiler.get_base_m(), tiler.get_base_n(), tiler.get_base_k()) == (t.base_m, t.base_n, t.base_k)
    assert tiler.get_single_shape() == (t.single_core_m, t.single_core_n, k)
    assert tiler.get_core_num() == (t.used_core_num, ceil(m, t.single_core_m), ceil(n, t.single_core_n))


def run_pieces(t, dtype, turned=(False, False), cube_only=False):
    m, n, k = t.m, t.n, t.k_a
    arrays = matrices(m, n, k, dtype)
    arrays["c"][:] = 0
    expected = product(arrays["a"], arrays["b"])
    arrays |= {name: arrays[name].T.copy() for name, is_turned in zip("ab", turned, strict=True) if is_turned}
    sides = t.single_core_m, t.single_core_n, t.single_core_k
    corners = [(i, j, h) for i in range(0, m, sides[0]) for j in range(0, n, sides[1]) for h in range(0, k, sides[2])]
    assert len(corners) == t.used_core_num

    def script(mm, on):
        top, left, deep = corners[on.core]
        mm.set_tensor_a(on.a[deep * m + top if turned[0] else top * k + deep :], turned[0])
        mm.set_tensor_b(on.b[left * k + deep if turned[1] else deep * n + left :], turned[1])
        mm.set_tail(min(m - top, sides[0]), min(n - left, sides[1]), min(k - deep, sides[2]))
        mm.iterate_all(on.c[top * n + left :], en_atomic=int(sides[2] < k))

    a, b = ({"is_trans": is_turned} for is_turned in turned)
    launch(script, t, arrays, cores=t.used_core_num, cube_only=cube_only, a=a, b=b)
    np.testing.assert_array_equal(arrays["c"], expected)


@cases(600)
def test_tilings_run(m, n, k, dtype, dim, turned):
    run_pieces(solved(tiler_for(m, n, k, dtype, ceil(dim, 4), turned)), dtype, turned, cube_only=dim % 2 == 1)


@pytest.mark.parametrize(
    ("m", "n", "dim"), [(512, 1024, 48), (1024, 640, 2), (768, 3072, 40), (32, 16, 8), (96, 80, 5)]
)
def test_kernels_without_tails_get_whole_tiles_and_an_even_count(m, n, dim):
    t = solved(tiler_for(m, n, 256, dim=dim))
    assert not (m % t.single_core_m or n % t.single_core_n or t.single_core_m % t.base_m or t.single_core_n % t.base_n)
    assert t.used_core_num % 2 == 0


def test_a_large_product_uses_every_core_and_fills_l0c():
    t = solved(tiler_for(6144, 8192, 8192, dim=24))
    assert (t.used_core_num, t.base_m, t.base_n, t.base_k, t.db_l0a, t.db_l0b) == (24, 128, 256, 64, 2, 2)


def test_a_fixed_split_and_an_order_are_kept():
    tiler = tiler_for(1024, 640, 256, dim=2)
    assert tiler.set_fix_split(256, 128, -1) == tiler.set_traverse(host.MatrixTraverse.FIRSTN) == 0
    assert tiler.set_double_buffer(True, True, True, True) == tiler.set_mad_type(host.MatrixMadType.HF32) == 0
    t = solved(tiler)
    assert (t.base_m, t.base_n, t.single_core_m, t.single_core_n, t.iterate_order) == (256, 128, 512, 640, 1)
    tiler.set_matmul_config_params(host.MatmulConfigParams(0, traverse=host.MatrixTraverse.FIRSTM))
    assert solved(tiler).iterate_order == 0
    tiler.set_matmul_config_params(1, False, host.ScheduleType.INNER_PRODUCT, host.MatrixTraverse.FIRSTN)
    assert solved(tiler).iterate_order == 1


def test_ranges_alignments_and_spaces_are_kept():
    tiler = tiler_for(1000, 1000, 1000, dim=24)
    tiler.set_split_range(max_base_m=64, max_base_k=32, min_base_n=96)
    tiler.set_single_range(max_m=200, min_n=400)
    tiler.set_align_split(48, 80, -1)
    tiler.set_c_type(host.TPosition.VECIN, ND, DT.DT_FLOAT)
    tiler.set_buffer_space(l1_size=40000, ub_size=30000)
    t = solved(tiler)
    assert t.base_m <= 64 and t.base_k <= 32 and t.base_n >= 96 and t.base_m * t.base_n * 4 <= 30000
    assert t.single_core_m <= 200 and t.single_core_m % 48 == 0
    assert t.single_core_n >= 400 and t.single_core_n % 80 == 0
    assert (t.base_m * t.depth_a1 + t.base_n * t.depth_b1) * t.base_k * 2 <= 40000


def test_a_given_piece_and_separate_pitches_are_kept():
    tiler = tiler_for(100, 90, 80, dim=6)
    assert tiler.set_single_shape(40, 50) == tiler.set_org_shape(100, 90, 85, 95) == 0
    t = solved(tiler)
    assert (t.single_core_m, t.single_core_n, t.single_core_k, t.used_core_num, t.k_a, t.k_b) == (40, 50, 80, 6, 85, 95)


def test_scales_and_sparse_weights_are_allowed_for():
    tiler = tiler_for(16, 32, 32, "int8", turned=(False, True), kind=host.MatmulApiTiling)
    tiler.set_fix_split(16, 32)
    tiler.set_buffer_space(l1_size=(16 + 32) * 32)
    assert solved(tiler).base_k == 32
    tiler.set_dequant_type(host.DequantType.TENSOR)
    assert tiler.get_tiling(asc.adv.TCubeTiling()) == -1
    tiler.set_buffer_space()
    tiler.set_sparse(True)
    assert solved(tiler).base_k == 64


def test_k_is_split_only_on_request():
    tiler = tiler_for(16, 16, 2000, dim=8)
    assert solved(tiler).used_core_num == 1
    tiler.enable_multi_core_split_k(True)
    assert solved(tiler).used_core_num > 1
    run_pieces(solved(tiler), "float16")


@pytest.mark.parametrize("kind", [host.BatchMatmulTiling, host.MultiCoreMatmulTiling])
def test_a_batch_is_not_cut_and_runs(kind):
    tiler = tiler_for(40, 50, 30, kind=kind)
    assert tiler.set_batch_info_for_normal(3, 1, 40, 50, 30) == 0
    t = solved(tiler)
    assert (t.single_core_m, t.single_core_n, t.batch_num, tiler.get_core_num()[:3]) == (40, 50, 3, (1, 1, 1))
    arrays = {
        "a": integers("float16", 3, 40, 30),
        "b": integers("float16", 30, 50),
        "c": np.zeros((3, 40, 50), "float32"),
    }
    kinds = {name: {"layout": asc.LayoutMode.NORMAL} for name in "abc"}
    launch(lambda mm, on: (load(mm, on), mm.iterate_batch(on.c, 3, 1, False)), t, arrays, **kinds)
    np.testing.assert_array_equal(arrays["c"], product(arrays["a"], arrays["b"]))
    assert tiler.set_a_layout(2, 40, 3, 4, 30) == tiler.set_b_layout(2, 50, 3, 1, 30) == 0
    assert tiler.set_c_layout(2, 40, 3, 4, 50) == tiler.set_batch_num(12) == 0
    t = solved(tiler)
    assert (t.a_layout_info_g, t.b_layout_info_s, t.c_layout_info_s1, t.c_layout_info_s2, t.batch_num) == (
        4,
        50,
        40,
        50,
        12,
    )


def test_failures_return_minus_one_and_leave_the_tiling_alone():
    tiler, tiling = tiler_for(512, 512, 512), asc.adv.TCubeTiling()
    refused = [
        tiler.set_shape(0, 1, 1),
        tiler.set_org_shape(1, -3, 1),
        tiler.set_dim(0),
        tiler.set_fix_split(20, 16),
        tiler.set_fix_split(256, 256),
        tiler.set_batch_info_for_normal(2, 3, 1, 1, 1),
        tiler.set_mad_type(host.MatrixMadType.MXMODE),
        host.MatmulApiTiling(host.get_ascendc_platform()).get_tiling(tiling),
    ]
    assert refused == [-1] * 8
    assert tiler.set_fix_split(128, 256, 256) == 0
    assert (tiler.get_tiling(tiling), tiling.m, tiler.get_core_num(), tiler.get_base_m()) == (-1, 0, None, -1)
    assert tiler.set_a_type(GM, ND, DT.DT_DOUBLE, False) == -1
    with pytest.raises(npuemu.UsageError, match=r"asc\.lib\.host\.TPosition"):
        tiler.set_a_type(asc.TPosition.GM, ND, DT.DT_FLOAT, False)


def test_the_platform_is_the_current_chip():
    def cores(platform):
        tiler = host.MultiCoreMatmulTiling(platform)
        assert isinstance(platform, host.PlatformAscendC) and tiler.set_shape(120 * 128, 16, 16) == 0
        return solved(tiler).used_core_num

    with npuemu.Device("Ascend910B4"):
        assert cores(host.get_ascendc_platform()) == 20
        assert cores(host.PlatformAscendCManager.get_instance("Ascend910B1")) == 24


def test_a_tile_bound_for_ub_can_be_double_buffered_there():
    tiler = tiler_for(1024, 512, 256, "float32", dim=16)
    tiler.set_c_type(host.TPosition.VECCALC, host.CubeFormat.ND, host.DataType.DT_FLOAT)
    t = solved(tiler)
    assert 2 * t.base_m * t.base_n * 4 <= 192 * 1024
