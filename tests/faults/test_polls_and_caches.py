"""Loops that look like polls and are not, and the scalar cache under polls and copies."""

import numpy as np
import pytest
from diagnosis import ALL, I32, VECTORS, Bool, diagnose, load, ramp, says, store
from kernels import E, sync, tensor, ub

from npuemu import asc

X = ramp(64)


@asc.jit
def advance(at, step):
    return at + step


def flush(gm):
    asc.data_cache_clean_and_invalid(entire_type=asc.CacheLine.ENTIRE_DATA_CACHE, dst=gm)


def test_a_loop_that_steps_through_a_function_is_not_a_poll():
    @asc.jit
    def kernel(x, y, spare, mended: Bool):
        first, second, at = ub(0), ub(256), asc.get_block_idx()
        load(first, x, 64)
        store(spare, first, 64)
        if mended:
            sync(E.MTE3_MTE2)
        while at < 64:
            asc.data_copy(second[at:], tensor(spare)[at:], 32)
            at = advance(at, 32)
        sync(E.MTE2_V)
        store(y, second, 64)

    findings = diagnose(kernel, X, X, extra=lambda: [np.zeros_like(X)])
    says(findings, "error[race]", ["tensor(address), local", "second[at:]"], "read after write", "MTE3_MTE2")


def test_a_loop_that_exchanges_data_until_it_converges_is_not_a_poll():
    @asc.jit(kernel_type=VECTORS)
    def kernel(x, y, shared, mended: Bool):
        tile, me = ub(0), asc.get_block_idx()
        load(tile, x, 64)
        error = tile.get_value(3)
        while error > 1.0:
            asc.pipe_barrier(ALL)
            asc.data_copy(tensor(shared)[me * 64 :], tile, 64)
            asc.pipe_barrier(ALL)
            if mended:
                asc.sync_all()
            asc.data_copy(tile, tensor(shared)[(1 - me) * 64 :], 64)
            asc.pipe_barrier(ALL)
            if mended:
                asc.sync_all()
            asc.muls(tile, tile, 0.5, 64)
            error = tile.get_value(3)
        store(y + me * 64, tile, 64)

    findings = diagnose(kernel, X, np.tile(X / 4, 2), 2, lambda: [np.zeros(128, np.float32)], auto_sync=True)
    says(findings, "error[race]", ["[me * 64 :]", "[(1 - me) * 64 :]"], "read after write", "sync_all")


def test_a_poll_never_invalidates_its_cache():
    @asc.jit
    def kernel(x, y, ready, mended: Bool):
        tile, one = ub(0), ub(256, 8, I32)
        if asc.get_block_idx() == 0:
            load(tile, x, 64)
            asc.duplicate(one, 1, 8)
            store(ready, one, 8)
        else:
            flag, seen = tensor(ready), asc.get_block_idx() * 0
            while seen == 0:
                if mended:
                    flush(flag)
                seen = flag.get_value(0)
            load(tile, x, 64)
            store(y, tile, 64)

    findings = diagnose(kernel, X, X, 2, lambda: [np.zeros(8, np.int32)])
    says(findings, "warning[stale-cache]", ["tensor(address), local", "flag.get_value"], "element 0 of `ready`")


@pytest.mark.parametrize("slot", [0, 11], ids=["beside the copy", "under the copy"])
def test_a_copy_stores_into_a_line_that_set_value_left_dirty(slot):
    @asc.jit
    def kernel(x, y, mended: Bool):
        tile, out = ub(0), tensor(y)
        load(tile, x, 56)
        out.set_value(slot, 0.0)
        if mended:
            flush(out)
        asc.pipe_barrier(ALL)
        asc.data_copy(out[8:], tile, 56)

    findings = diagnose(kernel, X[:56], np.pad(X[:56], (8, 0)))
    says(findings, "warning[unflushed]", ["out.set_value", "out[8:]"], "elements 8-63 of `y`", "can undo the store")
