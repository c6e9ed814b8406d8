"""Cycles against the documented rates, as the difference that more registers' worth of work makes."""

import numpy as np
import pytest
from register_bench import loaded, stored, through_ub

import npuemu
from npuemu import asc
from npuemu.asc.ext import reg

FIGURES = npuemu.load_chip("Ascend950").register_vector
CALL = FIGURES["call_cycles"]


def cycles(body, dtype=np.float32, chip="Ascend950"):
    """Of the function alone. A timing-only launch must agree, and leave the output as it was."""
    x, times = np.zeros(4096, dtype), []
    for timing_only in (False, True):
        y = np.ones_like(x)
        with npuemu.Device(chip, timing_only):
            trace = through_ub[1](x, y, reg.simd_vf(body), x.size, y.size).trace
        (row,) = trace.rows[trace.rows["name"] == trace.names.index(body.__name__)]
        times.append(row["end"] - row["start"])
    assert times[0] == times[1] and (y == 1).all()
    return pytest.approx(times[0], abs=0.01)


def test_a_float16_add_takes_the_measured_2_cycles_a_register_and_33_a_call():
    def add(y, x):
        every = reg.create_mask(x.dtype)
        for number in range(16):
            a = loaded(x, number)
            reg.add(a, a, loaded(x, 16 + number), every)
            reg.store_align(y + 128 * number, a, every)

    assert cycles(add, np.float16) == 33 + 2 * 16 + 0.5  # the mask takes one of two slots


@pytest.mark.parametrize(
    ("name", "dtype", "per_cycle"),
    [
        ("add", np.float16, 128),
        ("mul", np.float32, 64),
        ("add", np.int32, 32),
        ("div", np.float32, 16),
        ("div", np.float16, 16),
    ],
)
def test_a_chain_runs_at_one_instructions_rate_and_independent_chains_at_twice_that(name, dtype, per_cycle):
    def chains(count, length):
        def body(y, x):
            registers, every = [loaded(x) for _ in range(count)], reg.create_mask(x.dtype)
            for register in registers * length:
                getattr(reg, name)(register, register, register, every)
            stored(y, registers[0])

        return cycles(body, dtype).expected

    each = 256 // np.dtype(dtype).itemsize / per_cycle
    assert chains(1, 20) - chains(1, 10) == pytest.approx(10 * each)
    assert chains(4, 20) - chains(4, 10) == pytest.approx(40 * each / 2)


def test_stores_go_singly_and_loads_in_pairs():
    def stores(y, x):
        value, every = loaded(x), reg.create_mask(x.dtype)
        for number in range(40):
            reg.store_align(y + 64 * number, value, every)

    def loads(y, x):
        for number in range(40):
            loaded(x, number)

    assert cycles(stores) == CALL + 40
    assert cycles(loads) == CALL + 20
    assert cycles(loads, chip=npuemu.load_chip("Ascend950", **{"register_vector.issue_width": 1})) == CALL + 40


def test_a_barrier_stops_the_overlap():
    def body(y, x):
        stored(y, loaded(x))
        reg.local_mem_bar(reg.MemType.VEC_ALL, reg.MemType.VEC_ALL)
        stored(y, loaded(y), 1)

    assert cycles(body) == CALL + 2 + FIGURES["barrier_cycles"] + 2


@pytest.mark.parametrize(("stride", "turns"), [(1, 1), (2, 1), (8, 4), (16, 8), (17, 1)])
def test_blocks_in_one_bank_are_read_in_turn(stride, turns):
    def body(y, x):
        reg.load_align(reg.RegTensor(x.dtype), x, block_stride=stride, mask=reg.create_mask(x.dtype))

    assert cycles(body) == CALL + 1 + turns


def test_results_beyond_the_registers_are_spilled():
    def holding(count):
        def body(y, x):
            every = reg.create_mask(x.dtype)
            for number, value in enumerate([loaded(x, number) for number in range(count)]):
                reg.store_align(y + 64 * number, value, every)

        return cycles(body).expected

    assert holding(32) - holding(30) == pytest.approx(2)
    assert holding(36) - holding(34) == pytest.approx(4)


def test_unaligned_stores_cost_one_each_and_one_to_flush():
    def body(y, x):
        value, stream = reg.RegTensor(asc.float32), reg.UnalignRegForStore()
        reg.duplicate(value, 1)
        for _ in range(30):
            y = reg.store_unalign(y, value, stream, 5)
        reg.store_unalign_post(y, stream)

    assert cycles(body) == CALL + 31
