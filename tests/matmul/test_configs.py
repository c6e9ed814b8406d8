"""MatmulConfig, its builders, and tilings that are fixed at compile time."""

import numpy as np
import pytest
from matmul_kernels import ND, P, launch, load, matrices, product, tiles_of, tiling_for

from npuemu import asc


def test_builders_name_their_template_and_pass_their_arguments_on():
    mdl = asc.adv.get_mdl_config(True, do_mte2_preload=2, is_msg_reuse=False)
    assert (mdl.do_norm, mdl.do_multi_data_load, mdl.intrinsics_check) == (False, True, True)
    assert (mdl.do_mte2_preload, mdl.enable_reuse) == (2, False)
    special = asc.adv.get_special_mdl_config(do_mte2_pre_load=1, is_vec_nd2_nz=True)
    assert (special.do_special_mdl, special.do_mte2_preload, special.en_vec_nd2nz) == (True, 1, True)
    shared = asc.adv.get_ib_share_norm_config(is_double_cache=True, bmm_mode=asc.BatchMode.BATCH_LARGE_THAN_L1)
    assert (shared.do_ib_share_norm, shared.enable_double_cache, shared.batch_mode) == (True, True, 2)
    mixed = asc.adv.get_mm_config(
        asc.adv.MatmulFuncParams(intrinsics_limit=True),
        asc.MatmulConfigMode.CONFIG_MDL,
        asc.adv.MatmulQuantParams(is_per_tensor=True),
        asc.adv.MatmulBatchParams(is_b_batch=True),
    )
    assert all([mixed.do_multi_data_load, mixed.intrinsics_check, mixed.is_per_tensor, mixed.is_n_batch])
    assert not mixed.is_bias_batch


@pytest.mark.parametrize(
    "config",
    [
        asc.adv.get_basic_config(16, 48, 16),
        asc.adv.get_special_basic_config(16, 48, 16, 64, 96, 32, 1, 1),
        asc.adv.get_mm_config(asc.adv.MatmulShapeParams(basic_m=16, basic_n=48, basic_k=16)),
    ],
)
def test_sizes_in_a_config_replace_the_tilings(config):
    arrays = matrices(64, 96, 32)

    def script(mm, t):
        load(mm, t)
        mm.iterate_all(t.c, en_sequential_write=True)

    launch(script, tiling_for(64, 96, 32), arrays, config=config)
    np.testing.assert_array_equal(arrays["c"].ravel(), np.ravel(tiles_of(product(arrays["a"], arrays["b"]), 16, 48)))


def test_a_static_tiling_fits_the_l1_that_it_is_given():
    arrays, half = matrices(100, 70, 300), asc.adv.MatmulType(P.GM, ND, asc.float16)
    config = asc.adv.MatmulConfig(
        basic_m=64, basic_n=32, basic_k=32, single_core_m=100, single_core_n=70, single_core_k=300
    )

    def script(mm, t):
        static = asc.adv.get_matmul_api_tiling(config, half, half, half, half, l1_size=32768)
        assert static.depth_a1 > 2
        assert (static.depth_a1 * 64 + static.depth_b1 * 32) * 32 * 2 <= 32768
        mm.init(static)
        load(mm, t)
        mm.iterate_all(t.c)

    launch(script, tiling_for(1, 1, 1), arrays)
    np.testing.assert_array_equal(arrays["c"], product(arrays["a"], arrays["b"]))
    partial = asc.adv.get_matmul_api_tiling(asc.adv.get_basic_config(16, 48, 16), half, half, half, half)
    assert (partial.base_n, partial.single_core_n, asc.adv.MatmulApiStaticTiling().base_n) == (48, -1, -1)
