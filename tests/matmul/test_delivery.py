"""The ways in which a Matmul takes operands and delivers results: loops, UB, partial sums, asynchrony."""

import numpy as np
import pytest
from matmul_kernels import (
    ND,
    NZ,
    P,
    all_at_once,
    both_modes,
    integers,
    launch,
    load,
    matrices,
    product,
    store,
    tiles_of,
    tiling_for,
    to_nz,
)

import npuemu
from npuemu import asc

IN_UB = {"position": P.VECIN}
M, N, K = 70, 45, 50


def ub(count, dtype=asc.float32, address=0):
    return asc.LocalTensor(dtype, P.VECCALC, address, count)


def assert_packed(got, expected, n_first=False):
    """Each tile starts a row of `got`."""
    tiles = tiles_of(expected, 32, 32, n_first)
    assert len(got) == len(tiles)
    for row, tile in zip(got, tiles, strict=True):
        np.testing.assert_array_equal(row[: tile.size], tile.ravel())
        assert not row[tile.size :].any()


def tile_sizes():
    return [tile.size for tile in tiles_of(np.empty((M, N)), 32, 32)]


@both_modes
@pytest.mark.parametrize("order", [0, 1])
def test_the_body_of_iterate_runs_for_each_tile_in_order(cube_only, order):
    arrays, places = matrices(M, N, K) | {"c": np.zeros((6, 1024), "float32")}, []

    @asc.jit
    def loop(mm: asc.ConstExpr, c):
        with mm.iterate() as count:
            assert count.dtype == asc.int32
            mm.get_tensor_c(c[count * 1024 :], en_sequential_write=True)
            places.append(tuple(map(int, mm.get_offset_c())))

    def script(mm, t):
        load(mm, t)
        loop(mm, t.c)

    launch(script, tiling_for(M, N, K, iterate_order=order), arrays, cube_only=cube_only)
    assert_packed(arrays["c"], product(arrays["a"], arrays["b"]), n_first=order)
    assert places[1] == ((32, 0, 1, 32, 13) if order else (32 * N, 1, 0, 32, 32))


@both_modes
def test_iterate_all_can_pack_its_tiles(cube_only):
    arrays = matrices(M, N, K)

    def script(mm, t):
        load(mm, t)
        mm.iterate_all(t.c, en_sequential_write=True)

    launch(script, tiling_for(M, N, K), arrays, cube_only=cube_only)
    tiles = tiles_of(product(arrays["a"], arrays["b"]), 32, 32)
    np.testing.assert_array_equal(arrays["c"].ravel(), np.concatenate([tile.ravel() for tile in tiles]))


def test_packed_tiles_in_ub_are_ordered_with_the_vector_work_around_them():
    arrays = matrices(M, N, K) | {"c": np.zeros((2, 6, 1024), "float32")}

    def script(mm, t):
        queue = asc.TQue(P.VECOUT, 1)
        t.pipe.init_buffer(queue, 1, 4096)
        load(mm, t)
        for count, size in zip(mm.iterate(), tile_sizes(), strict=True):
            tile = queue.alloc_tensor(asc.float32)
            mm.get_tensor_c(tile, en_sequential_write=True)
            asc.muls(tile, tile, 2.0 + t.core, size)
            queue.enque(tile)
            store(t.c[(t.core * 6 + count) * 1024 :], queue.deque(asc.float32), size)
            queue.free_tensor(tile)

    launch(script, tiling_for(M, N, K), arrays, cores=2, workspace=2 * 4096, c=IN_UB)
    for core in range(2):
        assert_packed(arrays["c"][core], (2 + core) * product(arrays["a"], arrays["b"]))


@pytest.mark.parametrize("how", ["loop", "all", "both"])
@pytest.mark.parametrize(("n", "format"), [(45, ND), (56, ND), (48, NZ)])
def test_a_piece_in_place_in_ub(how, n, format):
    arrays = matrices(M, n, K) | {"copy": np.zeros((M, n), "float32")}

    def script(mm, t):
        piece = ub(M * n)
        load(mm, t)
        if how == "all":
            mm.iterate_all(piece)
        else:
            for _ in mm.iterate():
                mm.get_tensor_c(piece) if how == "loop" else mm.get_tensor_c(t.copy, optional_tensor=piece)
        store(t.c, piece, M * n)

    launch(script, tiling_for(M, n, K), arrays, c=IN_UB | {"format": format})
    expected = product(arrays["a"], arrays["b"])
    np.testing.assert_array_equal(arrays["c"].ravel(), (to_nz(expected, 16, 1) if format is NZ else expected).ravel())
    np.testing.assert_array_equal(arrays["copy"], arrays["c"] * (how == "both"))


def test_operands_in_ub_may_be_overwritten_as_soon_as_they_are_set():
    arrays = matrices(M, N, K) | {"bias": integers("float32", N), "c": np.zeros((2, M, N), "float32")}

    def script(mm, t):
        for scale in (1, 2):
            for name, count, give in (
                ("a", M * K, mm.set_tensor_a),
                ("b", K * N, mm.set_tensor_b),
                ("bias", N, mm.set_bias),
            ):
                source = getattr(t, name)
                local, size = ub(count, source.dtype), source.dtype.sizeof()
                asc.data_copy_pad(
                    local, source, asc.DataCopyExtParams(1, count * size), asc.DataCopyPadExtParams(source.dtype)
                )
                asc.set_flag(asc.HardEvent.MTE2_V, 0)
                asc.wait_flag(asc.HardEvent.MTE2_V, 0)
                asc.muls(local, local, scale, count)
                give(local)
            mm.iterate_all(t.c[(scale - 1) * M * N :], sync=False)

    out = {"position": P.VECOUT}
    launch(script, tiling_for(M, N, K, is_bias=1), arrays, a=out, b=out, bias=out)
    for scale in (1, 2):
        expected = scale**2 * product(arrays["a"], arrays["b"]) + scale * arrays["bias"]
        np.testing.assert_array_equal(arrays["c"][scale - 1], expected)


@both_modes
@pytest.mark.parametrize("base", [(32, 48, 16), (128, 256, 32)], ids=["small", "fills L0C"])
def test_partial_sums_of_two_cores(cube_only, base):
    arrays = matrices(2 * 27, 45, 100) | {"bias": integers("float32", 45)}

    def script(mm, t):
        mm.set_bias(t.bias)
        for start, depth in ((0, 40), (40, 37), (77, 23)):
            mm.set_tensor_a(t.a[t.core * 27 * 100 + start :])
            mm.set_tensor_b(t.b[start * 45 :])
            mm.set_tail(27, -1, depth)
            for _ in mm.iterate(en_partial_sum=start > 0):
                pass
        mm.get_tensor_c(t.c[t.core * 27 * 45 :])

    launch(script, tiling_for(54, 45, 100, base, is_bias=1), arrays, cube_only=cube_only, cores=2)
    np.testing.assert_array_equal(arrays["c"], product(arrays["a"], arrays["b"]) + arrays["bias"])


def test_iterate_into_the_kernels_own_l0c():
    arrays = matrices(27, 30, 100)

    def script(mm, t):
        queue = asc.TQue(P.CO1, 1)
        t.pipe.init_buffer(queue, 1, 32 * 32 * 4)
        total = queue.alloc_tensor(asc.float32)
        for accumulates in (False, True):
            load(mm, t)
            for _ in mm.iterate(accumulates, local_c_matrix=total):
                pass
        queue.enque(total)
        asc.fixpipe(t.c, queue.deque(asc.float32), asc.FixpipeParamsV220(30, 27, 32, 30))
        queue.free_tensor(total)

    launch(script, tiling_for(27, 30, 100), arrays, cube_only=True, c={"position": P.CO1, "format": NZ})
    np.testing.assert_array_equal(arrays["c"], 2 * product(arrays["a"], arrays["b"]))


@pytest.mark.parametrize("how", ["copied", "started and awaited", "left in place"])
def test_asynchronous_tiles_wait_in_the_workspace(how):
    parking = npuemu.workspace(6 * 4096).view(np.float32)
    arrays = matrices(M, N, K) | {"c": np.zeros((6, 1024), "float32"), "parking": parking}

    def script(mm, t):
        load(mm, t)
        mm.set_workspace(t.parking) if how == "copied" else mm.set_workspace(t.parking.get_phy_addr(), 6 * 4096)
        assert len(list(mm.iterate(sync=False))) == 6
        for count, size in enumerate(tile_sizes()):
            tile = ub(1024, address=count * 4096)
            if how == "copied":
                mm.get_tensor_c(tile, en_sequential_write=True, sync=False)
            elif how == "started and awaited":
                mm.async_get_tensor_c(tile)
                mm.wait_get_tensor_c()
            else:
                asc.data_copy_pad(
                    tile,
                    mm.get_tensor_c(sync=False),
                    asc.DataCopyExtParams(1, 4 * size),
                    asc.DataCopyPadExtParams(asc.float32),
                )
                asc.pipe_barrier(asc.PipeID.PIPE_ALL)
            store(t.c[count * 1024 :], tile, size)

    launch(script, tiling_for(M, N, K), arrays, workspace=0, c=IN_UB)
    assert_packed(arrays["c"], product(arrays["a"], arrays["b"]))


@both_modes
def test_asynchronous_tiles_bound_for_gm(cube_only):
    arrays = matrices(M, N, K)

    def script(mm, t):
        load(mm, t)
        for _ in list(mm.iterate(sync=False)):
            mm.get_tensor_c(t.c, sync=False)

    launch(script, tiling_for(M, N, K), arrays, cube_only=cube_only)
    np.testing.assert_array_equal(arrays["c"], product(arrays["a"], arrays["b"]))


def test_vector_work_overlaps_an_asynchronous_iterate_all():
    def cycles(sync):
        arrays = matrices(M, N, 400) | {"copy": np.zeros((M, N), "float32")}

        def script(mm, t):
            load(mm, t)
            mm.iterate_all(t.c, sync=sync, wait_iterate_all=not sync)
            for _ in range(20):
                asc.duplicate(ub(8192), 1.0, 8192)
            if not sync:
                mm.wait_iterate_all()
            result = ub(M * N, address=32768)
            asc.data_copy_pad(result, t.c, asc.DataCopyExtParams(1, M * N * 4), asc.DataCopyPadExtParams(asc.float32))
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)
            store(t.copy, result, M * N)

        done = launch(script, tiling_for(M, N, 400), arrays)
        np.testing.assert_array_equal(arrays["copy"], product(arrays["a"], arrays["b"]))
        return done.cycles

    assert cycles(False) < cycles(True) - 20 * 128


def test_a_fake_message_and_data_for_callbacks_compute_nothing():
    arrays = matrices(M, N, K)

    def script(mm, t):
        load(mm, t)
        mm.set_user_def_info(t.workspace)
        mm.set_self_define_data(t.workspace)
        mm.iterate_all(t.c, fake_msg=True)

    launch(script, tiling_for(M, N, K), arrays, config=asc.adv.get_ib_share_norm_config())
    assert (arrays["c"] == 77).all()


@both_modes
def test_four_objects_in_a_chain_share_the_cube(cube_only):
    n = 40
    steps = np.zeros((5, n, n), "float16")
    steps[0] = integers("float16", n, n)
    mixer = (np.roll(np.eye(n), 3, 1) - np.roll(np.eye(n), 7, 1)).astype("float16")

    def script(first, t):
        kind = asc.adv.MatmulType(P.GM, ND, asc.float16)
        objects = [first]
        for base in ((16, 48, 16), (48, 16, 32), (128, 256, 64)):
            objects.append(asc.adv.Matmul(kind, kind, kind))
            asc.adv.register_matmul(t.pipe, t.workspace, objects[-1])
            objects[-1].init(tiling_for(n, n, n, base))
        for i, mm in enumerate(objects):
            mm.set_tensor_a(t.c[i * n * n :])
            mm.set_tensor_b(t.b)
            for _ in mm.iterate():
                mm.get_tensor_c(t.c[(i + 1) * n * n :])

    launch(script, tiling_for(n, n, n), {"a": mixer, "b": mixer, "c": steps}, cube_only=cube_only)
    np.testing.assert_array_equal(steps[4], product(steps[0], np.linalg.matrix_power(mixer.astype(np.float64), 4)))


@both_modes
def test_two_objects_hold_tiles_at_once(cube_only):
    arrays = matrices(M, N, K) | {"other": np.zeros((M, N), "float32")}

    def script(first, t):
        half, full = (asc.adv.MatmulType(P.GM, ND, dtype) for dtype in (asc.float16, asc.float32))
        second = asc.adv.Matmul(half, half, full)
        asc.adv.register_matmul(t.pipe, t.workspace, second, t.tiling)
        load(first, t)
        load(second, t)
        second.set_tail(tail_k=20)
        for _ in zip(first.iterate(), second.iterate(), strict=True):
            first.get_tensor_c(t.c)
            second.get_tensor_c(t.other)

    launch(script, tiling_for(M, N, K, db_l0c=1), arrays, cube_only=cube_only)
    np.testing.assert_array_equal(arrays["c"], product(arrays["a"], arrays["b"]))
    np.testing.assert_array_equal(arrays["other"], product(arrays["a"][:, :20], arrays["b"][:20]))


def test_the_kernels_own_l1_buffers_are_left_alone():
    arrays = matrices(M, N, K) | {"kept": np.zeros(512, "float16")}

    def script(mm, t):
        buffer = asc.TBuf(P.A1)
        t.pipe.init_buffer(buffer, 1024)
        asc.data_copy(buffer.get(asc.float16), t.b, 512)
        all_at_once(mm, t)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.data_copy(t.kept, buffer.get(asc.float16), 512)

    launch(script, tiling_for(M, N, K), arrays, cube_only=True)
    np.testing.assert_array_equal(arrays["kept"], arrays["b"].ravel()[:512])
    np.testing.assert_array_equal(arrays["c"], product(arrays["a"], arrays["b"]))


def test_more_blocks_than_cores_each_take_a_little_of_the_workspace():
    cores = 60
    arrays = matrices(cores * 3, 8, 5)

    def script(mm, t):
        load(mm, t)
        mm.set_tensor_a(t.a[t.core * 15 :])
        mm.iterate_all(ub(24))
        store(t.c[t.core * 24 :], ub(24), 24)

    launch(script, tiling_for(3, 8, 5), arrays, cores=cores, workspace=cores * 512, c=IN_UB)
    np.testing.assert_array_equal(arrays["c"], product(arrays["a"], arrays["b"]))
