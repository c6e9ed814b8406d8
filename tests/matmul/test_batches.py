"""Batches in every layout, against NumPy's broadcasting."""

import numpy as np
import pytest
from matmul_kernels import NZ, P, both_modes, integers, launch, load, product, store, tiling_for, to_nz

import npuemu
from npuemu import asc

L = asc.LayoutMode
M, N, K = 35, 21, 40
ORDERS = {L.BSNGD: (0, 3, 1, 2, 4), L.SBNGD: (3, 0, 1, 2, 4), L.BNGS1S2: (0, 1, 2, 3, 4)}
"""From [B, N, G, rows, columns] to each layout."""
NORMAL = dict.fromkeys("abc", {"layout": L.NORMAL})  # noqa: RUF024


def laid_out(stack, layout):
    return np.ascontiguousarray(stack.transpose(ORDERS[layout]))


def layout_fields(**stacks):
    fields = {}
    for name, (b, n, g, rows, columns) in stacks.items():
        axes = ("b", "s1", "n", "g", "s2") if name == "c" else "bsngd"
        fields |= {
            f"{name}_layout_info_{axis}": size for axis, size in zip(axes, (b, rows, n, g, columns), strict=True)
        }
    return fields


@both_modes
@pytest.mark.parametrize(("count_a", "count_b"), [(4, 4), (1, 4), (4, 2)])
@pytest.mark.parametrize("is_bias_batch", [False, True])
def test_normal_batches_broadcast_the_smaller(cube_only, count_a, count_b, is_bias_batch):
    a, b = integers("float16", count_a, M, K), integers("float16", count_b, K, N)
    arrays = {
        "a": a,
        "b": b,
        "c": np.zeros((4, M, N), "float32"),
        "bias": integers("float32", 4 if is_bias_batch else 1, 1, N),
    }

    def script(mm, t):
        load(mm, t)
        if cube_only:
            mm.set_batch_num(count_a, count_b)
            mm.iterate_batch(t.c, False, 0, False)
        else:
            mm.iterate_batch(t.c, count_a, count_b, False, sync=False, wait_iterate_batch=True)
            mm.wait_iterate_batch()

    config = asc.adv.MatmulConfig(is_bias_batch=is_bias_batch)
    launch(script, tiling_for(M, N, K, is_bias=1), arrays, cube_only=cube_only, config=config, **NORMAL)
    np.testing.assert_array_equal(
        arrays["c"], product(a.repeat(4 // count_a, 0), b.repeat(4 // count_b, 0)) + arrays["bias"]
    )


def test_strides_nz_operands_and_atomics():
    a, b = integers("float16", 3, M + 5, K), integers("float16", 3, K, N)
    arrays = {"a": a, "b": np.stack([to_nz(matrix, 16) for matrix in b]), "c": np.ones((3, M, N), "float32")}

    def script(mm, t):
        load(mm, t)
        mm.iterate_batch(t.c, batch_a=3, batch_b=3, en_sequential_write=False, matrix_stride_a=(M + 5) * K, en_atomic=1)

    launch(script, tiling_for(M, N, K), arrays, **NORMAL | {"b": {"layout": L.NORMAL, "format": NZ}})
    np.testing.assert_array_equal(arrays["c"], product(a[:, :M], b) + 1)


@both_modes
@pytest.mark.parametrize("inputs", ORDERS)
@pytest.mark.parametrize("output", ORDERS)
@pytest.mark.parametrize(("g_b", "g_c"), [(2, 2), (1, 2), (2, 1)], ids=["plain", "broadcast", "summed"])
def test_layouts_of_heads(cube_only, inputs, output, g_b, g_c):
    m, n, k = 19, 21, 24
    a, b = integers("float16", 2, 3, 2, m, k), integers("float16", 2, 3, g_b, n, k)
    expected = product(a, b.swapaxes(-1, -2))
    expected = expected if g_c == 2 else expected.sum(2, keepdims=True)
    arrays = {"a": laid_out(a, inputs), "b": laid_out(b, inputs), "c": np.zeros(expected.size, "float32")}

    def script(mm, t):
        mm.set_tensor_a(t.a)
        mm.set_tensor_b(t.b, True)
        mm.set_workspace(t.c)
        mm.iterate_n_batch(2, 3 * 2, 3 * g_b, False)

    tiling = tiling_for(m, n, k, **layout_fields(a=a.shape, b=b.shape, c=expected.shape))
    kinds = {"a": {"layout": inputs}, "b": {"layout": inputs, "is_trans": True}, "c": {"layout": output}}
    launch(script, tiling, arrays, cube_only=cube_only, config=asc.adv.get_normal_config(batch_loop=True), **kinds)
    np.testing.assert_array_equal(arrays["c"], laid_out(expected, output).ravel())


@pytest.mark.parametrize("how", ["at once", "copied from the workspace", "left in the workspace"])
def test_batches_into_ub(how):
    a, b, size = integers("float16", 6, M, K), integers("float16", 6, K, N), 2 * M * N
    parking = npuemu.workspace(3 * size * 4).view(np.float32)
    arrays = {"a": a, "b": b, "c": np.zeros((6, M, N), "float32"), "parking": parking}

    def script(mm, t):
        local = asc.LocalTensor(asc.float32, P.VECCALC, 0, size)
        load(mm, t)
        mm.set_workspace(t.parking)
        if how != "at once":
            mm.iterate_n_batch(3, 2, 2, False, sync=False)
        for i in range(3):
            if how == "at once":
                mm.set_tensor_a(t.a[i * 2 * M * K :])
                mm.set_tensor_b(t.b[i * 2 * K * N :])
                mm.iterate_batch(local, 2, 2, True)
            elif how == "copied from the workspace":
                mm.get_batch_tensor_c(local, 2, 2, sync=False)
            else:
                parked = mm.get_batch_tensor_c(2, 2, sync=False)
                asc.pipe_barrier(asc.PipeID.PIPE_ALL)
                asc.data_copy_pad(
                    local, parked, asc.DataCopyExtParams(1, size * 4), asc.DataCopyPadExtParams(asc.float32)
                )
                asc.pipe_barrier(asc.PipeID.PIPE_ALL)
            store(t.c[i * size :], local, size)

    kinds = NORMAL | {"c": {"layout": L.NORMAL, "position": P.VECIN}}
    launch(script, tiling_for(M, N, K), arrays, config=asc.adv.MatmulConfig(is_n_batch=True), **kinds)
    np.testing.assert_array_equal(arrays["c"], product(a, b))


@both_modes
def test_a_batch_adds_to_the_partial_sum(cube_only):
    arrays = {"a": integers("float16", 20, K), "b": integers("float16", K, N), "c": np.zeros((20, N), "float32")}

    def script(mm, t):
        load(mm, t)
        mm.iterate_batch(t.c, 1, 1, False)
        mm.iterate_batch(t.c, 1, 1, False, en_partial_sum=True)

    launch(script, tiling_for(20, N, K), arrays, cube_only=cube_only, **NORMAL)
    np.testing.assert_array_equal(arrays["c"], 2 * product(arrays["a"], arrays["b"]))
