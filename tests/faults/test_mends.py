"""Races and hangs whose usual mend would not work, or would go in the wrong place."""

import numpy as np
from diagnosis import (
    F16,
    F32,
    MIXED,
    MTE3,
    ONE_FRACTAL,
    WHOLE_TILE,
    Bool,
    cube_tiles,
    diagnose,
    fractals,
    load,
    ramp,
    says,
    squares,
    store,
)
from kernels import E, P, line_of, sync, tensor, ub
from matmul_kernels import tiling_for

import npuemu
from npuemu import asc
from npuemu.asc.runtime.config import KernelType

X = ramp(64)
FIX, MTE2 = asc.PipeID.PIPE_FIX, asc.PipeID.PIPE_MTE2


@asc.jit
def fetch(tile, address):
    asc.data_copy(tile, tensor(address), 32)


@asc.jit
def double(tile):
    asc.muls(tile, tile, 2.0, 32)


def test_under_insert_sync_no_barrier_can_order_two_stores():
    @asc.jit(insert_sync=True)
    def kernel(x, y, mended: Bool):
        tile, zeros = ub(0), ub(256)
        asc.duplicate(zeros, 0.0, 64)
        asc.data_copy(tile, tensor(x), 32)
        asc.data_copy(tensor(y)[32 * mended :], zeros, 64 - 32 * mended)
        asc.pipe_barrier(MTE3)
        asc.data_copy(tensor(y), tile, 32)

    findings = diagnose(kernel, X[:32], np.pad(X[:32], (0, 32)))
    finding = says(findings, "error[race]", ["zeros, 64 -", "(y), tile"], "write after write", "store each byte once")
    assert "pipe_barrier" not in finding.fix


def test_a_race_between_two_functions_is_mended_in_their_caller():
    @asc.jit
    def kernel(x, y, mended: Bool):
        tile = ub(0)
        fetch(tile, x)
        if mended:
            sync(E.MTE2_V)
        double(tile)
        fetch(tile[32:], x + 32)
        if mended:
            sync(E.MTE2_V)
        double(tile[32:])
        store(y, tile, 64)

    findings = diagnose(kernel, X, 2 * X)
    assert len(findings) == 2
    for nth, finding in enumerate(findings):
        a, b = line_of(kernel, "fetch(", nth), line_of(kernel, "double(", nth)
        facts = [f"called from line {a}", f"called from line {b}", f"between line {a} and line {b}"]
        says([finding], "error[race]", ["asc.data_copy", "asc.muls"], *facts)


def test_a_race_within_one_function_is_one_finding_whoever_calls_it():
    @asc.jit
    def half(tile, address, mended: Bool):
        asc.data_copy(tile, tensor(address), 32)
        if mended:
            sync(E.MTE2_V)
        asc.muls(tile, tile, 2.0, 32)

    @asc.jit
    def kernel(x, y, mended: Bool):
        tile = ub(0)
        half(tile, x, mended)
        half(tile[32:], x + 32, mended)
        store(y, tile, 64)

    mend = f"between line {line_of(half, 'asc.data_copy')} and line {line_of(half, 'asc.muls')}"
    says(diagnose(kernel, X, 2 * X), "error[race]", ["asc.data_copy", "asc.muls"], mend, "2 times")


def test_a_flag_beside_queues_takes_its_id_from_the_pipe():
    @asc.jit
    def kernel(x, y, mended: Bool):
        pipe, results = asc.TPipe(), asc.TQue(P.VECOUT, 1)
        pipe.init_buffer(results, 1, 256)
        tile = results.alloc_tensor(F32)
        asc.data_copy(tile, tensor(x), 64)
        if mended:
            sync(E.MTE2_V, pipe.fetch_event_id(E.MTE2_V))
        asc.muls(tile, tile, 2.0, 64)
        results.enque(tile)
        tile = results.deque(F32)
        asc.data_copy(tensor(y), tile, 64)
        results.free_tensor(tile)

    says(
        diagnose(kernel, X, 2 * X), "error[race]", ["tensor(x)", "asc.muls"], "MTE2_V, and an id from", "fetch_event_id"
    )


def test_one_flag_missing_between_two_writes_is_one_finding():
    @asc.jit
    def kernel(x, y, mended: Bool):
        tile = ub(0)
        asc.duplicate(tile, 0.0, 64)
        if mended:
            sync(E.V_MTE2)
        asc.data_copy(tile, tensor(x), 32)
        sync(E.MTE2_MTE3)
        asc.data_copy(tensor(y), tile, 64)

    findings = diagnose(kernel, X[:32], np.pad(X[:32], (0, 32)))
    says(findings, "error[race]", ["asc.duplicate", "tensor(x)"], "write after write", "HardEvent.V_MTE2")


def test_a_race_that_the_first_mend_would_leave_is_still_reported():
    @asc.jit
    def kernel(x, y, mended: Bool):
        tile = ub(0)
        asc.duplicate(tile, 0.0, 64)
        if mended:
            sync(E.V_MTE2)
            sync(E.V_MTE3)
        asc.data_copy(tile, tensor(x), 32)
        asc.data_copy(tensor(y), tile[32:], 32)

    first, second = diagnose(kernel, X[:32], np.zeros(32, np.float32))
    assert "HardEvent.V_MTE2" in first.fix and "HardEvent.V_MTE3" in second.fix


@asc.jit
def square_of(x):
    a, b, c = cube_tiles()
    asc.load_data(a, tensor(x), ONE_FRACTAL)
    asc.load_data(b, tensor(x), ONE_FRACTAL)
    sync(E.MTE2_M)
    asc.mmad(c, a, b, asc.MmadParams(16, 16, 16))
    sync(E.M_FIX)
    return c


def test_a_producer_refills_workspace_that_its_consumer_still_reads():
    @asc.jit(kernel_type=MIXED)
    def kernel(x, y, shared, mended: Bool):
        if asc.ascend_is_aic():
            c = square_of(x)
            for _ in range(2):
                asc.fixpipe(tensor(shared), c, WHOLE_TILE)
                asc.pipe_barrier(FIX)
                asc.cross_core_set_flag(0, 2, FIX)
                if mended:
                    asc.cross_core_wait_flag(1)
        else:
            tiles = ub(0, 512)
            for i in range(2):
                asc.cross_core_wait_flag(0)
                asc.data_copy(tiles[i * 256 :], tensor(shared), 256)
                if mended:
                    asc.cross_core_set_flag(1, 2, MTE2)
            sync(E.MTE2_V)
            store(y, tiles, 512)

    x = fractals(1)
    findings = diagnose(kernel, x, np.stack([squares(x)] * 2), extra=lambda: [npuemu.workspace(1024).view(np.float32)])
    lines = ["tiles[i * 256 :]", "asc.fixpipe", "cross_core_wait_flag(0)"]
    says(findings, "error[race]", lines, "write after read", "set from PIPE_MTE2")


def test_the_vector_core_that_omits_its_half_of_a_signal_is_named():
    @asc.jit(kernel_type=KernelType.MIX_AIC_1_2)
    def kernel(x, y, mended: Bool):
        if asc.ascend_is_aic():
            asc.cross_core_wait_flag(1)
            asc.fixpipe(tensor(y), square_of(x), WHOLE_TILE)
            asc.cross_core_set_flag(0, 2, FIX)
        else:
            if mended or asc.get_sub_block_idx() == 0:
                asc.cross_core_set_flag(1, 2, MTE2)
            asc.cross_core_wait_flag(0)

    x = fractals(1)
    (finding,) = diagnose(kernel, x, squares(x))
    assert finding.code == "deadlock" and "both vector cores" in finding.fix
    assert "vector core 1 waits without having raised cross-core flag 1" in str(finding)


def test_a_matmul_result_is_read_without_waiting_for_it():
    @asc.jit
    def kernel(x, y, c, workspace, tiling: asc.adv.TCubeTiling, mended: Bool):
        pipe = asc.TPipe()
        half, single = (
            asc.adv.MatmulType(P.GM, asc.CubeFormat.ND, F16),
            asc.adv.MatmulType(P.GM, asc.CubeFormat.ND, F32),
        )
        mm = asc.adv.Matmul(a=half, b=half, c=single)
        asc.adv.register_matmul(pipe, workspace, mm, tiling)
        if asc.get_block_idx() == 0:
            mm.set_tensor_a(tensor(x))
            mm.set_tensor_b(tensor(x))
            mm.iterate_all(tensor(c), sync=False, wait_iterate_all=True)
            if mended:
                mm.wait_iterate_all()
            load(ub(0, 256), c, 256)
            store(y, ub(0, 256), 256)
            mm.end()

    def extra():
        return np.zeros(256, np.float32), npuemu.workspace(1 << 20), tiling_for(16, 16, 16, (16, 16, 16))

    (x,) = fractals(1)
    findings = diagnose(kernel, x, x.astype(np.float32) @ x, extra=extra)
    lines = ["mm.iterate_all", "local, tensor(address)", "register_matmul"]
    says(findings, "error[race]", lines, "read after write", "call wait_iterate_all()")
