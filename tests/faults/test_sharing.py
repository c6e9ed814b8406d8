"""Cores that share GM, and the state that one kernel leaves to the next."""

import numpy as np
import pytest
from diagnosis import (
    F32,
    MIXED,
    MTE3,
    ONE_FRACTAL,
    VECTORS,
    WHOLE_TILE,
    Bool,
    cube_tiles,
    diagnose,
    found,
    fractals,
    load,
    ramp,
    says,
    squares,
    store,
)
from kernels import E, P, sync, tensor, ub

import npuemu
from npuemu import asc

X = ramp(64)
LOAD, STORE = "local, tensor(address)", "tensor(address), local"


@pytest.mark.parametrize("writer", [0, 1])
def test_c03_one_core_writes_workspace_and_another_reads_it(writer):
    @asc.jit(kernel_type=VECTORS)
    def kernel(x, y, shared, mended: Bool):
        tile = ub(0)
        asc.sync_all()  # too early
        if asc.get_block_idx() == writer:
            load(tile, x, 64)
            store(shared, tile, 64)
        if mended:
            asc.sync_all()
        if asc.get_block_idx() != writer:
            load(tile, shared, 64)
            store(y, tile, 64)

    findings = diagnose(kernel, X, X, 2, lambda: [npuemu.workspace(256).view(np.float32)])
    facts = ["read after write", f"on vector core {writer} has written", "elements 0-63 of `shared`", "sync_all"]
    waits = [f"the last wait of vector core {core}" for core in (0, 1)]
    says(findings, "error[race]", [STORE, LOAD, "# too early", "# too early"], *facts, *waits)


def test_c03_the_signal_comes_from_the_wrong_pipe():
    @asc.jit(kernel_type=MIXED)
    def kernel(x, y, shared, mended: Bool):
        if asc.ascend_is_aic():
            a, b, c = cube_tiles()
            asc.load_data(a, tensor(x), ONE_FRACTAL)
            asc.load_data(b, tensor(x), ONE_FRACTAL)
            sync(E.MTE2_M)
            asc.mmad(c, a, b, asc.MmadParams(16, 16, 16))
            sync(E.M_FIX)
            asc.fixpipe(tensor(shared), c, WHOLE_TILE)
            asc.cross_core_set_flag(0, 2, (MTE3, asc.PipeID.PIPE_FIX)[mended])
        else:
            asc.cross_core_wait_flag(0)
            load(ub(0, 256), shared, 256)
            store(y, ub(0, 256), 256)

    x = fractals(1)
    findings = diagnose(kernel, x, squares(x), extra=lambda: [np.zeros(256, np.float32)])
    facts = ["on cube core 0 has written", "PIPE_FIX", "this signal does not wait for FIX"]
    says(findings, "error[race]", ["fixpipe", LOAD, "wait_flag", "set_flag"], *facts)


@pytest.mark.parametrize("queued", [False, True])
def test_f18_a_rounded_up_tail_hits_a_neighbour(queued):
    @asc.jit
    def kernel(x, y, mended: Bool):
        me, tile = asc.get_block_idx(), ub(0, 16)
        if queued:
            pipe, outputs = asc.TPipe(), asc.TQue(P.VECOUT, 1)
            pipe.init_buffer(outputs, 1, 64)
            tile = outputs.alloc_tensor(F32)
        asc.duplicate(tile, me.cast(F32) + 1.0, 16)
        sync(E.V_MTE3)
        if mended:
            asc.data_copy_pad(tensor(y + me * 13), tile, asc.DataCopyExtParams(1, 52))
        else:
            asc.data_copy(tensor(y + me * 13), tile, 16)
        if queued:
            outputs.free_tensor(tile)

    race, overrun = diagnose(kernel, X[:0], np.float32([1, 2]).repeat(13), 2)
    facts = ["vector core 0", "vector core 1", "no fixed order", "elements 13-15 of `y`", "data_copy_pad"]
    says([race], "error[race]", ["tile, 16"] * 2, *facts)
    says([overrun], "warning[overrun]", ["tile, 16"], "3 elements", "past the end of `y`", "on vector core 1")


@pytest.mark.parametrize("blocks", [3, 60])
def test_every_core_stores_the_same_bytes(blocks):
    @asc.jit
    def kernel(x, y, mended: Bool):
        if not mended or asc.get_block_idx() == 0:
            load(ub(0), x, 64)
            store(y, ub(0), 64)

    says(diagnose(kernel, X, X, blocks), "warning[equal-writes]", [STORE] * 2, "equal bytes", "`y`")
    assert found(kernel[blocks], X, X * 0, False, device={"check": "strict"})[0].severity == "error"
    assert found(kernel[blocks], X, X * 0, False, device={"check": "off"}) == []


def test_atomic_stores_race_only_with_the_store_that_clears_their_range():
    @asc.jit(kernel_type=VECTORS)
    def kernel(x, y, mended: Bool):
        tile = ub(0)
        load(tile, x, 64)
        if asc.get_block_idx() == 0:
            asc.data_copy(ub(256), tensor(x), 64)
            sync(E.MTE2_MTE3)
            asc.data_copy(tensor(y), ub(256), 64)
            asc.pipe_barrier(MTE3)
        if mended:
            asc.sync_all()
        asc.set_atomic_add(F32)
        store(y, tile, 64)
        asc.set_atomic_none()

    findings = diagnose(kernel, X, X * 5, 4)
    assert [finding.code for finding in findings] == ["race"], "\n".join(map(str, findings))
    assert "atomic add" in str(findings[0]) and "sync_all" in findings[0].fix and "use atomics" not in findings[0].fix


def test_atomics_of_two_kinds_do_not_commute():
    @asc.jit
    def kernel(x, y, mended: Bool):
        load(ub(0), x, 64)
        asc.set_atomic_add(F32)
        if not mended and asc.get_block_idx() == 1:
            asc.set_atomic_max(F32)
        store(y, ub(0), 64)
        asc.set_atomic_none()

    says(diagnose(kernel, X, X * 2, 2), "error[race]", [STORE] * 2, "atomic add", "atomic max")


def test_cores_write_one_range_on_opposite_sides_of_a_barrier():
    @asc.jit(kernel_type=VECTORS)
    def kernel(y):
        for turn in range(3):
            if asc.get_block_idx() == turn:
                asc.duplicate(ub(0), turn.cast(F32), 64)
                store(y, ub(0), 64)
            asc.sync_all()

    y = X.copy()
    assert found(kernel[3], y) == []
    assert (y == 2).all()


def test_f26_scalar_stores_share_a_cache_line():
    @asc.jit
    def kernel(x, y, mended: Bool):
        me = asc.get_block_idx()
        tensor(y).set_value(me * (16 if mended else 1), me + 1)

    wanted = np.zeros((16, 16), np.int32)
    wanted[:, 0] = range(1, 17)
    facts = ["elements 0-15 of `y` (bytes 0..64)", "bytes differ", "updates can be lost", "64 bytes apart"]
    finding = says(diagnose(kernel, X[:0], wanted, 16), "warning[shared-cache-line]", ["set_value"], *facts)
    assert finding.cores == tuple(f"vector core {core}" for core in range(16))


@pytest.mark.parametrize("copier", [None, 0, 1])
def test_f26_rows_of_scalar_stores_meet_within_a_line(copier):
    """A line that is written back also undoes another core's copy into it."""

    @asc.jit
    def kernel(x, y, mended: Bool):
        me, row = asc.get_block_idx(), ub(0, 24)
        if mended or int(me) == copier:
            load(row, x + me * 24, 24)
            store(y + me * 24, row, 24)
        else:
            for i in range(me * 24, me * 24 + 24):
                tensor(y).set_value(i, tensor(x).get_value(i))

    lines = ["set_value"] if copier is None else ["set_value", STORE]
    facts = ["elements 16-31 of `y`", "vector core 0 and 1 more"]
    says(diagnose(kernel, X[:48], X[:48], 2), "warning[shared-cache-line]", lines, *facts)


def test_a_copy_reads_what_its_own_core_has_not_flushed():
    @asc.jit
    def kernel(x, y, mended: Bool):
        gm = tensor(x)
        gm.set_value(0, 9.0)
        if mended:
            asc.data_cache_clean_and_invalid(asc.CacheLine.SINGLE_CACHE_LINE, gm)
        load(ub(0), x, 64)
        store(y, ub(0), 64)

    findings = diagnose(kernel, X, np.r_[np.float32(9), X[1:]], auto_sync=True)
    says(findings, "warning[unflushed]", ["set_value", LOAD], "element 0 of `x`", "data_cache_clean_and_invalid")


def test_f10_atomic_add_left_on():
    @asc.jit
    def kernel(x, y, total, mended: Bool):
        tile = ub(0)
        load(tile, x, 64)
        sync(E.V_MTE3)
        asc.set_atomic_add(F32)
        asc.data_copy(tensor(total), tile, 64)
        if mended:
            asc.set_atomic_none()
        asc.data_copy(tensor(y), tile, 64)

    lines = ["set_atomic_add", "tensor(total)", "tensor(y)"]
    facts = ["still on when the kernel ends", "store to `y` was an atomic add", "set_atomic_none()"]
    says(diagnose(kernel, X, X, extra=lambda: [X.copy()]), "warning[atomics-left-on]", lines, *facts)
    y = X.copy()
    found(kernel[1], X, y, X.copy(), False)
    assert np.array_equal(y, X * 2)


def test_f10_a_device_function_leaves_atomic_max_on():
    @asc.jit
    def keep_greater(address, tile):
        asc.set_atomic_max(F32)
        store(address, tile, 64)

    @asc.jit
    def kernel(x, y, mended: Bool):
        asc.TPipe()
        load(ub(0), x, 64)
        keep_greater(y, ub(0))
        if mended:
            asc.set_atomic_none()

    says(diagnose(kernel, X, X, 2), "warning[atomics-left-on]", ["set_atomic_max", STORE], "atomic max", "and 1 more")


@asc.jit
def kernel_a(counter: Bool, mended: Bool):
    if counter:
        asc.set_mask_count()
    asc.set_vector_mask(20, F32, (asc.MaskMode.NORMAL, asc.MaskMode.COUNTER)[counter])
    if mended:
        asc.set_mask_norm()
        asc.reset_mask()


@asc.jit
def kernel_b(y):
    asc.duplicate(ub(0), 1.0, 64, 1, 1, 8, is_set_mask=False)
    store(y, ub(0), 64)


@pytest.mark.parametrize(
    ("counter", "line", "state"),
    [(True, "set_mask_count", "counter mode, with the value 20"), (False, "(20", "0xfffff")],
)
def test_f11_a_mask_is_left_for_the_next_kernel(counter, line, state):
    def both(mended):
        with npuemu.Device():
            launches = kernel_a[1](counter, mended), kernel_b[1](y)
        return [[finding for finding in launch.findings if finding.code != "portability"] for launch in launches]

    y = X * 0
    assert both(True) == [[], []]
    assert (y == 1).all()
    first, second = both(False)
    facts = ["mask register", "`kernel_a`", state, "normal mode with every bit set", "reset_mask()"]
    says(second, "warning[mask-left-set]", ["duplicate", line], *facts)
    assert [finding.code for finding in first] == ["mask-left-set"] * counter
