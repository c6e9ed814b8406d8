import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from memory_bench import Bench, codes, nz

import npuemu
from npuemu import asc
from npuemu.asc.ext import bfloat16

F16, F32, I32 = asc.float16, asc.float32, asc.int32
MODES = [(asc.set_atomic_add, operator.add), (asc.set_atomic_max, max), (asc.set_atomic_min, min)]
STORES = {
    "count": ("UB", [32], [(i, i) for i in range(32)]),
    "from L1": ("L1", [32], [(i, i) for i in range(32)]),
    "pad": ("UB", None, [(0, 0), (1, 1), (2, 2)]),
    "slices": ("UB", None, [(i, i + 5) for i in range(32)]),
    "nz to nd": ("UB", [asc.Nz2NdParamsFull(1, 2, 16, 1, 2, 48, 1)], [(i, i + i // 16 * 32) for i in range(32)]),
}


def numbers(bench, dtype, *memories):
    rng = np.random.default_rng(0)
    for name in memories:
        bench.before(name, dtype)[:1024] = rng.integers(-60, 60, 1024)


@settings(max_examples=60)
@given(
    mode=st.sampled_from(MODES),
    dtype=st.sampled_from([asc.int8, asc.int16, I32, F16, bfloat16, F32]),
    store=st.sampled_from(list(STORES)),
)
def test_every_kind_of_store_combines_with_gm(mode, dtype, store):
    store = "count" if (store, dtype.size) == ("nz to nd", 1) else store
    (turn_on, combine), (memory, tail, moves) = mode, STORES[store]
    bench = Bench(memory == "L1", dtype)
    numbers(bench, dtype, "GM", memory)
    for origin, place in moves:
        old, new = bench.before("GM", dtype)[place], bench.before(memory, dtype)[origin]
        bench.after("GM", dtype)[place] = combine(int(old), int(new))

    def body(at):
        turn_on(dtype)
        if store == "pad":
            asc.data_copy_pad(at("GM"), at("UB"), asc.DataCopyExtParams(1, 3 * dtype.size))
        else:
            slices = [[asc.SliceInfo(first, first + 31, 0, dtype.size)] for first in (5, 0)]
            asc.data_copy(at("GM"), at(memory), *(tail or [*slices, 1]))
        asc.set_atomic_none()

    assert codes(bench.check(body)) == []


@pytest.mark.parametrize(("turn_on", "combine"), MODES)
def test_fixpipe_converts_and_then_combines(turn_on, combine):
    bench = Bench(gm=F16)
    numbers(bench, F16, "GM")
    numbers(bench, F32, "L0C")
    for i, j in np.ndindex(3, 20):
        new = max(int(bench.before("L0C", F32)[nz(i, j, 16)]), 0)
        bench.after("GM", F16)[i * 25 + j] = combine(int(bench.before("GM", F16)[i * 25 + j]), new)

    def body(at):
        turn_on(F16)
        asc.fixpipe(
            at("GM"), at("L0C", F32), asc.FixpipeParamsV220(20, 3, 16, 25, asc.QuantModes.F322F16, relu_en=True)
        )
        asc.set_atomic_none()

    bench.check(body)


def test_a_store_takes_the_mode_and_type_at_issue_and_a_load_takes_neither():
    bench = Bench(False, I32)
    numbers(bench, I32, "GM", "UB")
    bench.after("GM", I32)[:8] += bench.before("UB", I32)[:8]
    bench.after("GM", I32)[8:16] = bench.before("UB", I32)[:8]
    bench.after("UB", I32)[64:72] = bench.before("GM", I32)[64:72]

    def body(at):
        asc.set_atomic_add(F32)
        asc.set_atomic_type(I32)
        asc.data_copy(at("GM"), at("UB"), 8)
        asc.data_copy(at("UB")[64], at("GM")[64], 8)
        asc.set_atomic_none()
        asc.set_atomic_type(F32)
        asc.data_copy(at("GM")[8], at("UB"), 8)

    assert codes(bench.check(body)) == []


def test_the_atomic_type_and_not_the_tensor_decides_the_arithmetic():
    bench = Bench(False, F32)
    numbers(bench, I32, "GM", "UB")
    bench.after("GM", I32)[:8] += bench.before("UB", I32)[:8]

    def body(at):
        asc.set_atomic_add(I32)
        asc.data_copy(at("GM"), at("UB"), 8)
        asc.set_atomic_none()

    assert codes(bench.check(body)) == ["dtype"]


def test_a_type_without_atomics_is_a_fault():
    assert Bench(False).fault(lambda at: asc.set_atomic_add(asc.int64)).code == "dtype"


@asc.jit
def sum_rows(x, total):
    x_gm, total_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + asc.get_block_idx() * 64)
    total_gm.set_global_buffer(total)
    row = asc.LocalTensor(I32, asc.TPosition.VECIN, 0, 64)
    asc.data_copy(row, x_gm, 64)
    asc.set_flag(asc.HardEvent.MTE2_MTE3)
    asc.wait_flag(asc.HardEvent.MTE2_MTE3)
    asc.set_atomic_add(I32)
    asc.data_copy(total_gm, row, 64)
    asc.set_atomic_none()


def test_many_cores_add_into_one_row():
    x, total = np.random.default_rng(0).integers(-999, 999, (60, 64), np.int32), np.ones(64, np.int32)
    with npuemu.Device("Ascend910B1"):
        assert not sum_rows[60](x, total).findings
    assert np.array_equal(total, x.sum(axis=0) + 1)


def test_the_store_config_is_a_register_of_each_core():
    seen = []

    def body(at):
        seen.append([int(value) for value in asc.get_store_atomic_config()])
        asc.set_store_atomic_config(asc.AtomicDtype.ATOMIC_S32, asc.AtomicOp.ATOMIC_SUM)
        seen.append([int(value) for value in asc.get_store_atomic_config()])

    Bench(False).check(body)
    assert seen == [[0, 0], [4, 0]] * 2
