"""Unwritten bytes and stray offsets that a comparison, a gather or another finding could hide."""

import numpy as np
import pytest
from diagnosis import (
    CUBE,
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
from kernels import E, sync, tensor, ub

from npuemu import asc

X = ramp(64)
STORE = "tensor(address), local"


@pytest.mark.parametrize(("mode", "kept"), [("EQ", X == 3), ("LT", X < 3), ("GT", X > 3)])
def test_unwritten_bytes_pass_through_a_comparison(mode, kept):
    test = asc.CMPMODE[mode]

    @asc.jit
    def kernel(x, y, mended: Bool):
        tile, bits, result = ub(0), ub(512, 32, asc.uint8), ub(1024)
        bound = ub(256)
        load(tile, x, 64)
        if mended:
            asc.duplicate(bound, -3.0, 64)
        asc.muls(result, tile, -1.0, 64)
        asc.compare(bits, bound, result, test, 64)
        asc.select(result, bits, tile, 0.0, asc.SelMode.VSEL_TENSOR_SCALAR_MODE, 64)
        store(y, result, 64)

    findings = diagnose(kernel, X, X * kept, auto_sync=True)
    says(findings, "warning[unwritten]", [STORE, "asc.compare", "bound = "], "elements 0-63 of `y`", "of `bound`")


@pytest.mark.parametrize(("call", "last", "wanted"), [("gather", 252, [64] * 64), ("gatherb", 224, [*X[56:]] * 8)])
def test_an_offset_leads_past_the_source_of_a_gather(call, last, wanted):
    @asc.jit
    def kernel(x, y, offset):
        table = ub(0, 64, asc.uint32)
        offsets, result = ub(1024, 64, asc.uint32), ub(2048, 64, asc.uint32)
        load(table, x, 64)
        asc.duplicate(offsets.reinterpret_cast(I32), last, 64)
        offsets.reinterpret_cast(I32).set_value(5, offset)
        if call == "gather":
            asc.gather(result, table, offsets, 0, 64)
        else:
            asc.gatherb(result, table, offsets, 1, asc.GatherRepeatParams(1, 8))
        store(y, result, 64)

    x, y = X.astype(np.uint32), np.zeros(64, np.uint32)
    assert found(kernel[1], x, y, last, auto_sync=True) == []
    assert y.tolist() == wanted
    facts = [f"offset 5 of `{call}` is 256", "past the end of `table`", "has 256 bytes"]
    says(found(kernel[1], x, y, 256, auto_sync=True), "warning[overrun]", [f"asc.{call}("], *facts)


def test_an_overrun_in_gm_does_not_hide_unrelated_unwritten_bytes():
    @asc.jit
    def kernel(x, y, mended: Bool):
        tile = ub(0)
        total = ub(256)
        load(tile, x, (64, 56)[mended])
        if mended:
            asc.duplicate(total, 0.0, 56)
        asc.add(total, total, tile, 56)
        store(y, total, 56)

    overrun, *rest = diagnose(kernel, X[:56], X[:56], auto_sync=True)
    says([overrun], "warning[overrun]", ["local, tensor(address)"], "past the end of `x`")
    says(rest, "warning[unwritten]", [STORE, "asc.add", "total = "], "of `total`")


def test_padding_is_named_by_the_tensor_that_was_loaded():
    @asc.jit
    def kernel(x, y, mended: Bool):
        row = ub(0, 60)
        padding = asc.DataCopyPadExtParams(F32, mended, 0, 4 * mended, 0.0)
        asc.data_copy_pad(row, tensor(x), asc.DataCopyExtParams(1, 240), padding)
        sync(E.MTE2_V)
        store(y, row, 64)

    findings = diagnose(kernel, X[:60], np.pad(X[:60], (0, 4)))
    says(findings, "warning[unwritten]", [STORE, "asc.data_copy_pad"], "elements 60-63 of `row` are not data")


def test_an_unwritten_cube_operand_gets_a_mend_that_can_reach_it():
    @asc.jit(kernel_type=CUBE)
    def kernel(x, y, mended: Bool):
        a, b, c = cube_tiles()
        asc.load_data(a, tensor(x), ONE_FRACTAL)
        if mended:
            asc.load_data(b, tensor(x), ONE_FRACTAL)
        sync(E.MTE2_M)
        asc.mmad(c, a, b, asc.MmadParams(16, 16, 16))
        sync(E.M_FIX)
        asc.fixpipe(tensor(y), c, WHOLE_TILE)

    x = fractals(1)
    lines = ["asc.fixpipe", "asc.mmad", "cube_tiles()"]
    finding = says(diagnose(kernel, x, squares(x)), "warning[unwritten]", lines, "L0B 0x0..0x200", "init_const_value")
    assert "duplicate" not in finding.fix
