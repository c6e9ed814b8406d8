"""Bytes that nobody wrote, and writes that nobody reads."""

import numpy as np
import pytest
from diagnosis import (
    ALL,
    CUBE,
    F16,
    F32,
    I32,
    ONE_FRACTAL,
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


@pytest.mark.parametrize(
    ("dtype", "width", "facts"),
    [
        (F16, 9, ["elements 9-15 of `rows`", "row 1 starts at element 16", "elements 9-15 of `y`"]),
        (F32, 5, ["elements 5-7 of `rows`", "row 1 starts at element 8", "elements 5-7 of `y`"]),
    ],
)
def test_f20_narrow_rows_are_taken_as_packed(dtype, width, facts):
    @asc.jit
    def kernel(x, y, mended: Bool):
        rows = ub(0, 64, dtype)
        size, bursts = 2 * width * dtype.sizeof(), 1 if mended else 2
        params = asc.DataCopyExtParams(bursts, size // bursts)
        asc.data_copy_pad(rows, tensor(x), params, asc.DataCopyPadExtParams(dtype))
        sync(E.MTE2_V)
        asc.adds(rows, rows, 1.0, 2 * width)
        sync(E.V_MTE3)
        asc.data_copy_pad(tensor(y), rows, asc.DataCopyExtParams(1, size))

    x = ramp(2 * width, dtype.numpy)
    says(diagnose(kernel, x, x + 1), "warning[unwritten]", ["tensor(y)", "tensor(x)"], "padding", *facts)


@pytest.mark.parametrize("reduced", [8, 5])
def test_padding_is_reported_only_if_it_is_reduced_or_stored(reduced):
    @asc.jit
    def kernel(x, y):
        row, total = ub(0, 8), ub(32, 8)
        asc.data_copy_pad(row, tensor(x), asc.DataCopyExtParams(1, 20), asc.DataCopyPadExtParams(F32))
        sync(E.MTE2_V)
        asc.mul(row, row, row, 8)
        asc.whole_reduce_sum(total, row, reduced, 1, 1, 1, 8)
        sync(E.V_MTE3)
        asc.data_copy_pad(tensor(y), total, asc.DataCopyExtParams(1, 4))

    y = np.zeros(1, np.float32)
    findings = found(kernel[1], X[:5], y, auto_sync=True)
    assert ([finding.code for finding in findings], y[0] == 55) == (["unwritten"] * (reduced == 8), reduced == 5)


@pytest.mark.parametrize("queued", [False, True])
def test_c07_four_slots_are_summed_after_three_were_written(queued):
    @asc.jit
    def kernel(x, y, mended: Bool):
        if queued:
            pipe, history = asc.TPipe(), asc.TBuf(P.VECCALC)
            pipe.init_buffer(history, 256)
            history = history.get(F32)
        else:
            history = ub(0)
        load(history, x, 48)
        if mended:
            asc.duplicate(history[48:], 0.0, 16)
        for slot in range(1, 4):
            asc.add(history, history, history[slot * 16 :], 16)
        store(y, history, 16)

    lines = [STORE, "asc.add", "init_buffer" if queued else "ub(0)"]
    facts = ["elements 0-15 of `y`", "UB 0xc0..0x100 of `history`", "allocated here"]
    says(diagnose(kernel, X, X[:48].reshape(3, 16).sum(0), auto_sync=True), "warning[unwritten]", lines, *facts)


@pytest.mark.parametrize("atomic", [False, True])
def test_c08_workspace_is_read_before_anybody_wrote_it(atomic):
    @asc.jit
    def kernel(x, y, scratch, mended: Bool):
        tile = ub(0)
        load(tile, x, 64)
        store(scratch, tile, 64 if mended else 32)
        asc.pipe_barrier(ALL)
        if atomic:
            asc.set_atomic_add(F32)
            asc.data_copy(tensor(scratch), tile, 64)
            asc.set_atomic_none()
            asc.pipe_barrier(ALL)
        load(tile, scratch, 64)
        store(y, tile, 64)

    findings = diagnose(kernel, X, X * (1 + atomic), extra=lambda: [npuemu.workspace(256).view(np.float32)])
    facts = ["elements 32-63 of `y`", "elements 32-63 of `scratch`", "workspace"]
    says(findings, "warning[unwritten]", [STORE, "tensor(scratch)" if atomic else LOAD], *facts)


@pytest.mark.parametrize("steps", [1, 3])
def test_c09_the_first_product_accumulates_into_fresh_l0c(steps):
    @asc.jit(kernel_type=CUBE)
    def kernel(x, y, mended: Bool):
        a, b, _ = cube_tiles()
        c = asc.LocalTensor(F32, P.CO1, 0, 256)
        for step in range(steps):
            asc.load_data(a, tensor(x + step * 256), ONE_FRACTAL)
            asc.load_data(b, tensor(x + step * 256), ONE_FRACTAL)
            sync(E.MTE2_M)
            asc.mmad(c, a, b, asc.MmadParams(16, 16, 16, cmatrix_source=False, cmatrix_init_val=mended and step == 0))
            asc.pipe_barrier(ALL)
        asc.fixpipe(tensor(y), c, WHOLE_TILE)

    x = fractals(steps)
    facts = ["L0C 0x0..0x400 of `c`", "cmatrix_init_val=True", "elements 0-255 of `y`"]
    says(diagnose(kernel, x, squares(x)), "warning[unwritten]", ["fixpipe", "mmad", "c = asc"], *facts)


@pytest.mark.parametrize("use", ["if count", "range(count", "x + count"])
def test_unwritten_bytes_decide_a_branch_a_count_or_an_address(use):
    @asc.jit
    def kernel(x, y, mended: Bool):
        counts = ub(0, 8, I32)
        counts.set_value(int(not mended), 0)
        count = counts.get_value(0) + 1
        if use[0] == "i":
            if count > 5:
                asc.trap()
        elif use[0] == "r":
            for _ in range(count):
                pass
        else:
            tensor(x + count * 0)
        tensor(y).set_value(0, tensor(x).get_value(0))

    line = {"i": "count > 5", "r": "range(count)", "x": "count * 0"}[use[0]]
    facts = ["control flow or an address", "UB 0x0..0x4 of `counts`"]
    says(diagnose(kernel, X, X[:1]), "warning[unwritten]", [line, "counts.get_value", "counts = "], *facts)


def test_an_unwritten_scalar_operand_reaches_the_output():
    @asc.jit
    def kernel(x, y, mended: Bool):
        values = ub(0)
        factor = ub(256, 8)
        factor.set_value(int(not mended), 2.0)
        load(values, x, 64)
        asc.muls(values, values, factor.get_value(0), 64)
        store(y, values, 64)

    says(diagnose(kernel, X, X * 2), "warning[unwritten]", [STORE, "muls", "factor = "], "`factor`")


@pytest.mark.parametrize("second", ["data_copy(tile", "duplicate"])
def test_c16_a_load_is_overwritten_before_it_is_read(second):
    @asc.jit
    def kernel(x, y, mended: Bool):
        tile = ub(0)
        if not mended:
            load(tile, x, 64)
            sync(E.V_MTE2)
        if second[1] == "u":
            asc.duplicate(tile, 1.0, 64)
        else:
            asc.data_copy(tile, tensor(x), 64)
            sync(E.MTE2_V)
        store(y, tile, 64)
        tensor(x).get_value(0)

    says(diagnose(kernel, X * 0 + 1, X * 0 + 1), "note[dead-write]", [LOAD, second], "`tile`", "UB 0x0..0x100")


def test_c17_an_argument_is_never_touched():
    @asc.jit
    def kernel(x, y, bias, mended: Bool):
        load(ub(0), x, 64)
        load(ub(256), bias if mended else x, 64)
        asc.add(ub(0), ub(0), ub(256), 64)
        store(y, ub(0), 64)

    says(diagnose(kernel, X, X * 2, extra=lambda: [X]), "note[unused-tensor]", ["@asc.jit"], "`bias` (bytes 0..256)")


@pytest.mark.parametrize(("blocks", "gap"), [(1, "elements 48-63 of `y`"), (2, "elements 24-31 of `y`")])
def test_c17_an_output_is_left_partly_unwritten(blocks, gap):
    @asc.jit
    def kernel(x, y, mended: Bool):
        at = asc.get_block_idx() * 64 // blocks
        load(ub(0), x + at, 64 // blocks)
        store(y + at, ub(0), (64 if mended else 48) // blocks)

    says(diagnose(kernel, X, X, blocks), "note[partial-output]", [STORE], gap)
