"""Operands that the kernel itself keeps in L1."""

import numpy as np
import pytest
from matmul_kernels import ND, NZ, P, both_modes, fault, integers, launch, matrices, product, tiling_for, to_nz

import npuemu
from npuemu import asc
from npuemu.asc.ext import Position

M, N, K = 65, 80, 104
IN_L1 = {"position": Position.TSCM, "format": NZ}


def queue_of(t, nbytes, source=P.GM):
    queue = asc.TQueBind(source, Position.TSCM, 1)
    t.pipe.init_buffer(queue, 1, nbytes)
    return queue


def filled(queue, source, extent):
    tensor = queue.alloc_tensor(source.dtype)
    asc.data_copy(tensor, source, extent)
    queue.enque(tensor)
    return queue.deque(source.dtype)


@both_modes
@pytest.mark.parametrize(
    ("dtype", "name", "transposed"),
    [(dtype, name, turn) for dtype in ("float16", "int8") for name in "ab" for turn in (False, True)]
    + [("float32", "a", False), ("float32", "b", True)],
)
def test_an_operand_in_nz(cube_only, dtype, name, transposed):
    arrays = matrices(M, N, K, dtype)
    expected, group = product(arrays["a"], arrays["b"]), 32 // arrays[name].itemsize
    rows_run_along_k = transposed == (name == "a")
    stored = arrays[name].T if transposed else arrays[name]
    arrays[name] = stored = to_nz(stored, group, max(16, group) if rows_run_along_k else 16)

    def script(mm, t):
        queue = queue_of(t, stored.nbytes)
        tensor = filled(queue, getattr(t, name), stored.size)
        mm.set_tensor_a(*((tensor, transposed) if name == "a" else (t.a,)))
        mm.set_tensor_b(*((tensor, transposed) if name == "b" else (t.b,)))
        mm.iterate_all(t.c)
        queue.free_tensor(tensor)

    launch(script, tiling_for(M, N, K), arrays, cube_only=cube_only, **{name: IN_L1 | {"is_trans": transposed}})
    np.testing.assert_array_equal(arrays["c"], expected)


@pytest.mark.parametrize("source", [P.GM, P.VECOUT])
def test_each_vector_core_refills_a_buffer_of_its_own_without_waiting(source):
    arrays = matrices(M, N, K) | {"a": integers("float16", 4, M, K), "c": np.zeros((4, M, N), np.float32)}

    def script(mm, t):
        queue, ub = queue_of(t, 80 * 112 * 2, source), asc.LocalTensor(asc.float16, P.VECOUT, 0, M * K)
        for i in (t.core, t.core + 2):
            left = t.a[i * M * K :]
            if source is P.VECOUT:
                asc.data_copy_pad(ub, left, asc.DataCopyExtParams(1, M * K * 2), asc.DataCopyPadExtParams(asc.float16))
            tensor = filled(queue, left if source is P.GM else ub, asc.Nd2NzParams(1, M, K, 0, K, 80, 1, 0))
            mm.set_tensor_a(tensor)
            mm.set_tensor_b(t.b)
            mm.iterate_all(t.c[i * M * N :], sync=False)
            queue.free_tensor(tensor)

    launch(script, tiling_for(M, N, K), arrays, cores=2, a=IN_L1)
    np.testing.assert_array_equal(arrays["c"], product(arrays["a"], arrays["b"]))


def test_scales_stay_clear_of_tscm():
    arrays = matrices(64, 64, 32, "int8", "float16")
    factors = np.float32(2.0) ** (np.arange(64) % 3)
    expected = product(arrays["a"], arrays["b"]) * factors.astype(np.float32)
    arrays |= {"a": to_nz(arrays["a"], 32), "scales": factors.astype(np.float32).view(np.uint32).astype(np.uint64)}

    def script(mm, t):
        queue = queue_of(t, 64 * 32)
        mm.set_tensor_a(tensor := filled(queue, t.a, 64 * 32))
        mm.set_tensor_b(t.b)
        mm.set_quant_vector(t.scales)
        mm.iterate_all(t.c)
        queue.free_tensor(tensor)

    launch(script, tiling_for(64, 64, 32), arrays, cube_only=True, a=IN_L1)
    np.testing.assert_array_equal(arrays["c"], expected)


def test_both_vector_cores_shares_must_fit():
    with fault("memory-full", "2 x 307200 bytes"):
        launch(lambda mm, t: queue_of(t, 300 << 10), tiling_for(M, N, K), matrices(M, N, K))


def test_a_matrix_in_nd_is_refused():
    with pytest.raises(npuemu.UnsupportedError, match="ND in TSCM"):
        launch(lambda mm, t: None, tiling_for(M, N, K), matrices(M, N, K), a=IN_L1 | {"format": ND})
