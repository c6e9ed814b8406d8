"""A Matmul whose copies are the kernel's own."""

import numpy as np
import pytest
from matmul_kernels import NZ, all_at_once, both_modes, fault, integers, launch, matrices, product, tiling_for, to_nz

import npuemu
from npuemu import asc
from npuemu.asc import ext

M, N, K = 33, 80, 72
BASE = 32


def tensor_at(pointer):
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(pointer)
    return tensor


def loader(pitch, seen=None, turned=False):
    """Reads a matrix whose rows are `pitch` apart, which the tiling does not know."""

    def load(l1, gm, row, col, rows, columns, tiling_ptr, data_ptr):
        if seen is not None:
            seen.append((row, col, rows, columns))
        if turned:
            row, col, rows, columns = col, row, columns, rows
        params = asc.Nd2NzParams(1, rows, columns, 0, pitch, -(-rows // 16) * 16, 1, 0)
        asc.data_copy(l1.reinterpret_cast(gm.dtype), tensor_at(gm + (row * pitch + col) * BASE), params)

    return load


def rectify(gm, l0c, p, tiling_ptr, data_ptr):
    rows, is_nz = p.burst_len // 2, not p.ori_n_size
    params = asc.FixpipeParamsV220(
        p.ori_n_size or p.c_burst_num * 16,
        rows,
        -(-rows // 16) * 16,
        p.dst_stride,
        relu_en=True,
        unit_flag=3 * p.en_unit_flag,
    )
    config = asc.FixpipeConfig.cfg_nz() if is_nz else asc.FixpipeConfig.cfg_row_major()
    asc.fixpipe(tensor_at(gm), l0c.reinterpret_cast(asc.float32), params, config)


def with_callbacks(script=all_at_once, **functions):
    def run(mm, t):
        ext.set_matmul_callbacks(mm, **functions)
        script(mm, t)

    return run


def tile_by_tile(mm, t):
    mm.set_tensor_a(t.a)
    mm.set_tensor_b(t.b)
    for _ in mm.iterate():
        mm.get_tensor_c(t.c)


@both_modes
@pytest.mark.parametrize("script", [all_at_once, tile_by_tile])
def test_all_three_copies(cube_only, script):
    arrays = matrices(M, N, K) | {"a": integers("float16", M, K + 8), "b": integers("float16", K, N + 24)}
    script = with_callbacks(script, copy_out=rectify, copy_a1=loader(K + 8), copy_b1=loader(N + 24))
    launch(script, tiling_for(M, N, K), arrays, cube_only=cube_only)
    np.testing.assert_array_equal(arrays["c"], product(arrays["a"][:, :K], arrays["b"][:, :N]).clip(0))


def test_a_transposed_operand_and_a_result_in_nz():
    def script(mm, t):
        ext.set_matmul_callbacks(mm, rectify, copy_b1=loader(K, turned=True))
        mm.set_tensor_a(t.a)
        mm.set_tensor_b(t.b, True)
        mm.iterate_all(t.c)

    arrays = matrices(48, N, K) | {"b": integers("float16", N, K)}
    launch(script, tiling_for(48, N, K), arrays, b={"is_trans": True}, c={"format": NZ})
    np.testing.assert_array_equal(arrays["c"].ravel(), to_nz(product(arrays["a"], arrays["b"].T).clip(0), 16).ravel())


@pytest.mark.parametrize(
    ("config", "blocks"),
    [
        (asc.adv.get_normal_config(), [(0, 0, 32, 32), (0, 1, 32, 32), (0, 2, 32, 8)]),
        (asc.adv.get_mdl_config(), [(0, 0, 32, 64), (0, 2, 32, 8)]),
    ],
    ids=["Norm", "MDL"],
)
def test_only_mdl_asks_for_several_blocks_at_once(config, blocks):
    arrays, seen = matrices(32, 32, K), []
    tiling = tiling_for(32, 32, K, step_k_a=2, depth_a1=4)
    launch(with_callbacks(copy_a1=loader(K, seen)), tiling, arrays, config=config, cube_only=True)
    assert seen == blocks
    np.testing.assert_array_equal(arrays["c"], product(arrays["a"], arrays["b"]))


def test_a_callback_that_leaves_its_buffer_is_reported():
    def too_much(l1, gm, *_):
        asc.data_copy(l1.reinterpret_cast(asc.float16), tensor_at(gm), BASE * BASE + 16)

    with fault("overrun", "L1"):
        launch(with_callbacks(copy_a1=too_much), tiling_for(M, N, K), matrices(M, N, K), cube_only=True)


def test_float32_that_would_be_turned_in_l1_is_refused():
    with pytest.raises(npuemu.UnsupportedError, match="B of float32 that is not transposed from a callback"):
        launch(with_callbacks(copy_b1=loader(N)), tiling_for(M, N, K), matrices(M, N, K, "float32"))


@asc.jit
def load_b(l1, gm, row, col, use_k, use_n, tiling_ptr, data_ptr):
    matrix = asc.GlobalTensor()
    matrix.set_global_buffer(data_ptr + (row * N + col) * BASE)
    params = asc.Nd2NzParams(1, use_k, use_n, 0, N, (use_k + 15) // 16 * 16, 1, 0)
    asc.data_copy(l1.reinterpret_cast(asc.float16), matrix, params)


@both_modes
def test_a_jit_function_on_every_core_with_data_of_its_own(cube_only):
    def script(mm, t):
        ext.set_matmul_callbacks(mm, copy_b1=load_b)
        mm.set_self_define_data(t.b.get_phy_addr(t.core * K * N))
        mm.set_tensor_a(t.a)
        mm.set_tensor_b(t.b)
        mm.iterate_all(t.c[t.core * M * N :])

    arrays = matrices(M, N, K) | {"b": integers("float16", 4, K, N), "c": np.zeros((4, M, N), np.float32)}
    timed, done = (
        launch(script, tiling_for(M, N, K), arrays, cube_only=cube_only, cores=4, device={"timing_only": only})
        for only in (True, False)
    )
    assert timed.cycles == done.cycles
    np.testing.assert_array_equal(arrays["c"], product(arrays["a"], arrays["b"]))
