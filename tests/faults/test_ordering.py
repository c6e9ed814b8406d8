"""Races within one core."""

import numpy as np
import pytest
from diagnosis import (
    CUBE,
    F16,
    F32,
    MTE3,
    ONE_FRACTAL,
    WHOLE_TILE,
    Bool,
    V,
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
from kernels import E, P, line_of, sync, tensor, ub

from npuemu import asc

X = ramp(64)


def test_f01_scalar_reads_a_vector_result():
    @asc.jit
    def kernel(x, y, mended: Bool):
        values = ub(0)
        peak = ub(256, 8)
        load(values, x, 64)
        asc.whole_reduce_max(peak, values, 64, 1, 1, 1, 8)
        asc.pipe_barrier(V)
        if mended:
            sync(E.V_S)
        asc.muls(values, values, peak.get_value(0), 64)
        store(y, values, 64)

    lines = ["whole_reduce_max", "get_value", "pipe_barrier(V)"]
    facts = ["read after write", "`peak`", "V writes", "S reads", "UB 0x100..0x104", "vector core 0", "HardEvent.V_S"]
    says(diagnose(kernel, X, X * 64), "error[race]", lines, *facts, "orders only the work of V", "auto_sync=False")
    assert found(kernel[1], X, X.copy(), False, auto_sync=True) == []


def test_f01_scalar_reads_a_load_in_a_device_function():
    @asc.jit
    def first_of(tile):
        return tile.get_value(0)

    @asc.jit
    def kernel(x, y, mended: Bool):
        pipe, scratch = asc.TPipe(), asc.TBuf(P.VECCALC)
        pipe.init_buffer(scratch, 256)
        asc.data_copy(scratch.get(F32), tensor(x), 64)
        if mended:
            sync(E.MTE2_S)
        tensor(y).set_value(0, first_of(scratch.get(F32)))

    says(diagnose(kernel, X, X[:1]), "error[race]", ["data_copy", "get_value"], "`tile`", "HardEvent.MTE2_S")


@asc.jit
def one_output_buffer(x, y, tiles, mended: Bool):
    whole = ub(0, 256)
    result = ub(1024)
    load(whole, x, tiles * 64)
    for i in range(tiles):
        asc.adds(result, whole[i * 64 :], 1.0, 64)
        sync(E.V_MTE3)
        asc.data_copy(tensor(y + i * 64), result, 64)
        if mended:
            sync(E.MTE3_V)


def test_f02_result_overwritten_while_it_is_stored():
    x = ramp(256)
    facts = ["write after read", "`result`", "MTE3 reads UB 0x400..0x500, in loop pass 1", "in loop pass 2", "MTE3_V"]
    race = says(diagnose(one_output_buffer, x, x + 1, extra=lambda: [4]), "error[race]", ["data_copy", "adds"], *facts)
    store_line, add_line = (line_of(one_output_buffer, text) for text in ("data_copy", "adds"))
    assert f"between line {store_line} and line {add_line} of a later pass" in race.fix
    assert race.count == 3
    assert found(one_output_buffer[1], X, X.copy(), 1, False) == []
    assert len(found(one_output_buffer[1], x, x.copy(), 4, False, auto_sync=True)) == 1


def test_f02_a_tbuf_stands_in_for_the_output_queue():
    @asc.jit
    def kernel(x, y, mended: Bool):
        pipe, inputs, out = asc.TPipe(), asc.TQue(P.VECIN, 1), asc.TBuf(P.VECOUT)
        pipe.init_buffer(inputs, 2, 256)
        pipe.init_buffer(out, 256)
        for at in range(asc.get_block_idx() * 256, asc.get_block_idx() * 256 + 256, 64):
            a = inputs.alloc_tensor(F32)
            asc.data_copy(a, tensor(x + at), 64)
            inputs.enque(a)
            a, b = inputs.deque(F32), out.get(F32)
            asc.adds(b, a, 1.0, 64)
            inputs.free_tensor(a)
            store(y + at, b, 64)
            if mended:
                sync(E.MTE3_V)

    x = ramp(768)
    facts = ["write after read", "`b`", "MTE3_V", "on vector core 0 and 2 more, 9 times"]
    says(diagnose(kernel, x, x + 1, 3, auto_sync=True), "error[race]", ["data_copy", "adds"], *facts)


def test_f03_fill_then_store():
    @asc.jit
    def kernel(x, y, mended: Bool):
        ones = ub(0)
        asc.duplicate(ones, 1.0, 64)
        if mended:
            sync(E.V_MTE3)
        asc.data_copy(tensor(y), ones, 64)

    facts = ["read after write", "`ones`", "UB 0x0..0x100", "HardEvent.V_MTE3"]
    says(diagnose(kernel, X[:0], X * 0 + 1), "error[race]", ["duplicate", "data_copy"], *facts)


def test_f03_the_flag_comes_before_the_fill():
    @asc.jit
    def kernel(x, y, mended: Bool):
        ones = ub(0)
        if not mended:
            asc.set_flag(E.V_MTE3)
        asc.duplicate(ones, 1.0, 64)
        if mended:
            asc.set_flag(E.V_MTE3)
        asc.wait_flag(E.V_MTE3)
        asc.data_copy_pad(tensor(y), ones[8:], asc.DataCopyExtParams(1, 20))

    facts = ["read after write", "they share UB 0x20..0x34", "HardEvent.V_MTE3"]
    says(diagnose(kernel, X[:0], np.ones(5, np.float32)), "error[race]", ["duplicate", "data_copy_pad"], *facts)


def test_f04_dependent_vector_instructions():
    @asc.jit
    def kernel(x, y, mended: Bool):
        narrow = ub(0, 64, F16)
        wide = ub(256)
        total = ub(512)
        asc.duplicate(total, 1.0, 64)
        asc.pipe_barrier(V)
        load(narrow, x, 64)
        asc.cast(wide, narrow, asc.RoundMode.CAST_NONE, 64)
        if mended:
            asc.pipe_barrier(V)
        asc.axpy(total, wide, 2.0, 64)
        store(y, total, 64)

    x = X.astype(np.float16)
    facts = ["`wide`", "need not finish them in order", "PIPE_V", "auto_sync=False"]
    says(diagnose(kernel, x, X * 2 + 1), "error[race]", ["asc.cast", "axpy"], *facts)
    assert found(kernel[1], x, X.copy(), False, auto_sync=True) == []


def test_f04_two_stores_to_one_place():
    @asc.jit
    def kernel(x, y, mended: Bool):
        values = ub(0)
        asc.data_copy(values, tensor(x), 64)
        sync(E.MTE2_MTE3)
        asc.data_copy(tensor(y), values, 32)
        if mended:
            asc.pipe_barrier(MTE3)
        asc.data_copy(tensor(y), values[32:], 16)

    facts = ["write after write", "elements 0-15 of `y`", "need not finish them in order", "PIPE_MTE3"]
    says(diagnose(kernel, X, np.r_[X[32:48], X[16:32]], auto_sync=True), "error[race]", ["32)", "16)"], *facts)


@asc.jit(kernel_type=CUBE)
def k_steps(x, y, left_out: asc.ConstExpr[object], mended: Bool):
    slots = asc.LocalTensor(F16, P.A1, 0, 512)
    a, b, c = cube_tiles()
    for step in range(4):
        slot = slots[step % 2 * 256 :]
        if step >= 2 and (mended or left_out != E.MTE1_MTE2):
            asc.wait_flag(E.MTE1_MTE2, step % 2)
        asc.data_copy(slot, tensor(x + step * 256), 256)
        sync(E.MTE2_MTE1)
        if mended or left_out != E.M_MTE1:
            sync(E.M_MTE1)
        asc.load_data(a, slot, ONE_FRACTAL)
        asc.load_data(b, slot, ONE_FRACTAL)
        if step < 2 and (mended or left_out != E.MTE1_MTE2):
            asc.set_flag(E.MTE1_MTE2, step % 2)
        sync(E.MTE1_M)
        asc.mmad(c, a, b, asc.MmadParams(16, 16, 16, cmatrix_source=False, cmatrix_init_val=step == 0))
        asc.pipe_barrier(asc.PipeID.PIPE_M)
    if mended or left_out != E.M_FIX:
        sync(E.M_FIX)
    asc.fixpipe(tensor(y), c, WHOLE_TILE)


@pytest.mark.parametrize(
    ("event", "lines", "facts"),
    [
        (E.MTE1_MTE2, ["(b, slot", "data_copy"], ["write after read", "`slot`", "L1 0x0..0x200", "pass 3"]),
        (E.M_MTE1, ["mmad", "(a, slot", "PIPE_M"], ["write after read", "`a`", "L0A 0x0..0x200", "pass 2"]),
        (E.M_FIX, ["mmad", "fixpipe", "PIPE_M"], ["read after write", "`c`", "L0C 0x0..0x400"]),
    ],
    ids=["L1", "L0A", "L0C"],
)
def test_f05_a_cube_buffer_is_reused_too_soon(event, lines, facts):
    x = fractals(4)
    findings = diagnose(k_steps, x, squares(x), extra=lambda: [event], auto_sync=True)
    says(findings, "error[race]", lines, *facts, f"HardEvent.{event.name}", "cube core 0")


@pytest.mark.parametrize("flags", [(3, 0), (0, 3)])
def test_the_unit_flag_orders_mmad_and_fixpipe_only_if_both_use_it(flags):
    @asc.jit(kernel_type=CUBE)
    def kernel(x, y, mended: Bool):
        a, b, c = cube_tiles()
        asc.load_data(a, tensor(x), ONE_FRACTAL)
        asc.load_data(b, tensor(x), ONE_FRACTAL)
        sync(E.MTE2_M)
        asc.mmad(c, a, b, asc.MmadParams(16, 16, 16, unit_flag=3 if mended else flags[0]))
        asc.fixpipe(tensor(y), c, asc.FixpipeParamsV220(16, 16, 16, 16, unit_flag=3 if mended else flags[1]))

    x = fractals(1)
    codes = [finding.code for finding in diagnose(kernel, x, squares(x))]
    assert codes == (["race", "flag-left-set"] if flags[0] else ["deadlock"])


@pytest.mark.parametrize("wrong", [None, E.V_MTE2, E.MTE2_MTE3])
def test_c01_load_then_add_without_the_right_flag(wrong):
    @asc.jit
    def kernel(x, y, mended: Bool):
        a = ub(0)
        b = ub(256)
        asc.data_copy(a, tensor(x), 32)
        asc.data_copy(b, tensor(x + 32), 32)
        if mended:
            sync(E.MTE2_V)
        elif wrong is not None:
            sync(wrong)
        asc.add(a, a, b, 32)
        store(y, a, 32)

    facts = ["read after write", "MTE2 writes", "V reads", "HardEvent.MTE2_V", "does not order these pipes"]
    says(diagnose(kernel, X, X[:32] + X[32:], auto_sync=True), "error[race]", ["(a, t", "(b, t", "add"], *facts)


@pytest.mark.parametrize(
    ("bursts", "shared"), [((1, 2, 0, 0), "UB 0x20..0x60"), ((2, 1, 0, 3), "64 bytes within UB 0x20..0xc0")]
)
def test_c02_zero_then_load_a_part(bursts, shared):
    @asc.jit
    def kernel(x, y, mended: Bool):
        row = ub(0)
        asc.duplicate(row, 0.0, 64)
        if mended:
            sync(E.V_MTE2)
        asc.data_copy(row[8:], tensor(x), asc.DataCopyParams(*bursts))
        sync(E.MTE2_V)
        store(y, row, 64)

    wanted, second = np.zeros_like(X), 16 + bursts[3] * 8
    wanted[8:16], wanted[second : second + 8] = X[:8], X[8:16]
    facts = ["write after write", "`row`", f"they share {shared}", "HardEvent.V_MTE2"]
    says(diagnose(kernel, X, wanted), "error[race]", ["duplicate", "data_copy"], *facts)


def test_a_load_of_what_the_core_has_just_stored():
    @asc.jit
    def kernel(x, y, spill, mended: Bool):
        a, b = ub(0), ub(256)
        load(a, x, 64)
        store(spill, a, 64)
        if mended:
            sync(E.MTE3_MTE2)
        load(b, spill, 64)
        store(y, b, 64)

    findings = diagnose(kernel, X, X, extra=lambda: [X * 0])
    says(findings, "error[race]", ["tensor(address), local", "local, tensor"], "`spill`", "HardEvent.MTE3_MTE2")


def test_ordering_through_a_chain_and_disjoint_parts_are_silent():
    @asc.jit
    def kernel(x, y):
        rows = ub(0, 128)
        asc.duplicate(rows[8:], 5.0, 64, 1, 2, 16)
        asc.data_copy(rows, tensor(x), asc.DataCopyParams(8, 1, 0, 1))
        asc.set_flag(E.MTE2_V)
        asc.wait_flag(E.MTE2_V)
        store(y, rows, 128)

    y = np.zeros((8, 2, 8), np.float32)
    assert found(kernel[1], X, y) == []
    assert np.array_equal(y[:, 0].ravel(), X) and (y[:, 1] == 5).all()
