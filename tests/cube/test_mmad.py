import math
from itertools import product

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from memory_bench import Bench, Patterns, codes, nz, zn, zz

from npuemu import asc
from npuemu.asc.ext import bfloat16, int4
from npuemu.isa.cube import Mmad
from npuemu.isa.hardware import Space
from npuemu.isa.memory import Memory, Tensor
from npuemu.isa.span import burst_starts

F16, F32, I8, I32 = asc.float16, asc.float32, asc.int8, asc.int32
SUMS = {F16: F32, bfloat16: F32, F32: F32, I8: I32, int4: I32}


def params(m, n, k, zero=True, table=False):
    return asc.MmadParams(m, n, k, unit_flag=0, cmatrix_source=table, cmatrix_init_val=zero)


def lay_out(bench, a, b, dtype, vector=True):
    """Put A and B into L0A and L0B, and leave the noise in their padding."""
    k0, (m, k), n = 256 // dtype.bitwidth, a.shape, b.shape[1]
    left, right = (
        Patterns(bench.before(name), dtype) if dtype is int4 else bench.before(name, dtype) for name in ("L0A", "L0B")
    )
    for (i, j), value in np.ndenumerate(a):
        left[j if m == 1 and vector else zz(i, j, k, k0)] = value.item()
    for (i, j), value in np.ndenumerate(b):
        right[zn(i, j, n, k0)] = value.item()


def result_of(bench, m, n, dtype, address=0):
    """C, once it is certain that nothing but its fractals has changed."""
    rows, c = -(-m // 16) * 16, bench.result["L0C"][address:].view(dtype.numpy)
    size = rows * -(-n // 16) * 16
    bench.after("L0C", dtype, address)[:size] = c[:size]
    assert all(np.array_equal(data, bench.after(name)) for name, data in bench.result.items())
    return np.array([[c[nz(i, j, rows)] for j in range(n)] for i in range(m)])


def multiply(a, b, dtype, before=lambda: None):
    bench, (m, k), n = Bench(), a.shape, b.shape[1]
    lay_out(bench, a, b, dtype)

    def body(at):
        before()
        asc.mmad(at("L0C", SUMS[dtype]), at("L0A", dtype), at("L0B", dtype), params(m, n, k))

    launch = bench.run(body)
    return result_of(bench, m, n, SUMS[dtype]), launch.cycles


@settings(max_examples=60)
@example(dtype=int4, m=1, n=17, k=65, start="bias")
@given(
    dtype=st.sampled_from(list(SUMS)),
    m=st.integers(1, 35),
    n=st.integers(1, 35),
    k=st.integers(1, 70),
    start=st.sampled_from(["zero", "accumulate", "is_bias", "bias", "table", "bias in L0C"]),
)
def test_mmad_is_the_product_plus_what_it_starts_from(dtype, m, n, k, start):
    rng, bench, total = np.random.default_rng(m * n + k), Bench(), SUMS[dtype]
    a, b = rng.integers(-8, 8, (m, k)), rng.integers(-8, 8, (k, n))
    lay_out(bench, a, b, dtype)
    old, table = bench.before("L0C", total, 1024), bench.before("BT", total)
    old[:], table[:] = rng.integers(-99, 99, old.size), rng.integers(-99, 99, table.size)
    held = np.array([[old[nz(i, j, -(-m // 16) * 16)] for j in range(n)] for i in range(m)])
    base = {"zero": 0, "bias": table[32:][:n], "table": table[:n]}.get(start, held)

    def body(at):
        c = at("L0C", total, 1024)
        tail = {
            "zero": [params(m, n, k, table=True)],
            "accumulate": [params(m, n, k, False)],
            "is_bias": [asc.MmadParams(m, n, k, True, 0, False, False, False)],
            "bias": [at("BT", total, 128), params(m, n, k, False)],
            "table": [params(m, n, k, False, True)],
            "bias in L0C": [c, params(m, n, k, False, True)],
        }[start]
        asc.mmad(c, at("L0A", dtype), at("L0B", dtype), *tail)

    cycles = bench.run(body, timing_only=True).cycles
    launch = bench.run(body)
    assert np.array_equal(result_of(bench, m, n, total, 1024), a @ b + base)
    assert (launch.cycles, codes(launch)) == (cycles, [])


@given(dtype=st.sampled_from([F16, F32, I8]), m=st.integers(2, 40), n=st.integers(1, 40), k=st.integers(1, 70))
def test_mmad_reads_its_elements_and_none_of_their_padding(dtype, m, n, k):
    c, a, b = (Tensor(Memory(space, 65536), 0, dtype, 65536) for space in (Space.L0C, Space.L0A, Space.L0B))
    work, k0 = Mmad(c, a, b, m, n, k, False), 32 // dtype.size
    read = {
        (span.memory.space, byte // dtype.size)
        for span in work.reads
        for start in burst_starts(span.start, span.dims).tolist()
        for byte in range(start, start + span.length, dtype.size)
    }
    left = {(Space.L0A, zz(i, j, k, k0)) for i, j in product(range(m), range(k))}
    assert read == left | {(Space.L0B, zn(i, j, n, k0)) for i, j in product(range(k), range(n))}


@pytest.mark.parametrize(("m", "n", "ordered"), [(32, 80, True), (48, 48, False), (31, 144, False), (160, 16, True)])
def test_the_hardware_orders_tiles_of_ten_whole_fractals(m, n, ordered):
    c, a, b = (Tensor(Memory(space, 65536), 0, F16, 65536) for space in (Space.L0C, Space.L0A, Space.L0B))
    assert Mmad(c, a, b, m, n, 16, True).ordered_by_hardware is ordered


def test_a_row_major_operand_gives_a_wrong_answer():
    bench, rng = Bench(), np.random.default_rng(1)
    a, b = rng.integers(-8, 8, (2, 32, 32))
    lay_out(bench, a, b, F16)
    bench.before("L0A", F16)[: a.size] = a.ravel()
    bench.run(lambda at: asc.mmad(at("L0C", F32), at("L0A", F16), at("L0B", F16), params(32, 32, 32)))
    as_read = np.array([[a.flat[zz(i, j, 32, 16)] for j in range(32)] for i in range(32)])
    assert np.array_equal(result_of(bench, 32, 32, F32), as_read @ b)
    assert not np.array_equal(as_read @ b, a @ b)


def test_integer_sums_saturate():
    bench = Bench()
    lay_out(bench, np.full((2, 4), 127), np.array([[127, -128]] * 4), I8)
    bench.before("BT", I32)[:2] = [2**31 - 5, -(2**31) + 5]
    bench.run(lambda at: asc.mmad(at("L0C", I32), at("L0A", I8), at("L0B", I8), at("BT", I32), params(2, 2, 4, False)))
    assert result_of(bench, 2, 2, I32).tolist() == [[2**31 - 1, -(2**31)]] * 2


def test_infinities_and_nans_reach_only_their_own_rows():
    c, _ = multiply(np.array([[np.inf, 1], [np.nan, 1], [65504, 65504]]), np.array([[2.0, 0], [2, 1]]), F16)
    np.testing.assert_array_equal(c, [[np.inf, np.nan], [np.nan, np.nan], [262016, 65504]])


@pytest.mark.parametrize("away", [False, True])
def test_hf32_rounds_each_input_to_eleven_mantissa_bits(away):
    ties = [1 + 2**-12, 1 + 3 * 2**-12, -1 - 2**-12, 2 - 2**-12]
    values = np.array([*ties, *np.random.default_rng(2).normal(size=40)], np.float32)

    def rounded(value):
        fraction, exponent = math.frexp(value)
        steps = math.copysign(math.floor(abs(fraction) * 4096 + 0.5), value) if away else round(fraction * 4096)
        return math.ldexp(steps / 4096, exponent)

    def modes():
        asc.set_hf32_mode(True)
        asc.set_hf32_trans_mode(away)

    wanted = [rounded(float(value)) for value in values]
    assert multiply(values[:, None], np.ones((1, 1)), F32, modes)[0].ravel().tolist() == wanted
    assert multiply(np.ones((1, 1)), values[None], F32, modes)[0].ravel().tolist() == wanted
    assert np.array_equal(multiply(values[:, None], np.ones((1, 1)), F32)[0].ravel(), values)


def test_each_type_has_the_documented_rate():
    def cycles(dtype, hf32=False):
        def launch(k):
            def body(at):
                asc.set_hf32_mode(hf32)
                asc.mmad(at("L0C", SUMS[dtype]), at("L0A", dtype), at("L0B", dtype), params(64, 64, k))

            return Bench().run(body, timing_only=True).cycles

        return launch(192) - launch(64)

    per_cycle = [16 * 128 / cycles(*mode) for mode in [(int4,), (I8,), (F16, True), (bfloat16,), (F32, True), (F32,)]]
    assert per_cycle == [64, 32, 16, 16, 8, 4]


@pytest.mark.parametrize("along_n", [False, True])
def test_the_order_of_fractals_leaves_the_layout_alone(along_n):
    a, b = np.random.default_rng(3).integers(-8, 8, (2, 32, 32))
    assert np.array_equal(multiply(a, b, F16, lambda: asc.set_mm_layout_transform(along_n))[0], a @ b)


@given(m=st.integers(1, 20), n=st.integers(1, 35), fours=st.integers(1, 35), first=st.integers(0, 2))
def test_sparse_weights_multiply_like_the_matrix_that_they_stand_for(m, n, fours, first):
    rng, bench, k = np.random.default_rng(m + n), Bench(), 4 * fours
    a, dense = rng.integers(-128, 128, (m, k)), np.zeros((k, n), int)
    lay_out(bench, a, dense[:0], I8, vector=False)
    weights, indices = bench.before("L1", I8, first * 512), bench.before("L1", asc.uint8, 32768 + first * 128)
    indices[:2048] = 0
    for group, column in product(range(fours), range(n)):
        for which, row in enumerate(sorted(rng.choice(4, 2, replace=False))):
            place = zn(2 * group + which, column, n, 32)
            dense[4 * group + row, column] = weights[place]
            indices[place // 4] |= int(row - which) << place % 4 * 2
    fractals = -(-k // 64) * -(-n // 16)
    bench.after("L0B", I8, 1024)[: fractals * 512] = weights[: fractals * 512]

    def body(at):
        b = at("L0B", I8, 1024)
        asc.load_data_with_sparse(b, at("L1", I8), at("L1", asc.uint8, 32768), asc.LoadData2DParams(first, fractals))
        asc.set_flag(asc.HardEvent.MTE1_M)
        asc.wait_flag(asc.HardEvent.MTE1_M)
        asc.mmad_with_sparse(at("L0C", I32), at("L0A", I8), b, params(m, n, k))

    cycles = bench.run(body, timing_only=True).cycles
    assert bench.run(body).cycles == cycles
    assert np.array_equal(result_of(bench, m, n, I32), a @ dense)


def test_a_zero_size_does_nothing():
    Bench().check(lambda at: asc.mmad(at("L0C", F32), at("L0A", F16), at("L0B", F16), params(16, 16, 0)))


@pytest.mark.parametrize(("bias", "zero"), [(("BT", F32), True), (("L0C", F32, 4096), False)])
def test_a_bias_that_a_chip_would_not_add_is_reported(bias, zero):
    def body(at):
        asc.mmad(at("L0C", F32), at("L0A", F16), at("L0B", F16), at(*bias), params(16, 16, 16, zero))

    assert codes(Bench().run(body)) == ["no-effect"]


@pytest.mark.parametrize(
    ("tensors", "code"),
    [
        ([("L0C", F32, 512), ("L0A", F16), ("L0B", F16)], "misaligned"),
        ([("L0C", F32), ("L0B", F16), ("L0A", F16)], "wrong-memory"),
        ([("L0C", F16), ("L0A", F16), ("L0B", F16)], "dtype"),
        ([("L0C", F32), ("L0A", F16), ("L0B", bfloat16)], "dtype"),
        ([("L0C", F32), ("L0A", F16), ("L0B", F16), ("L1", F32)], "wrong-memory"),
        ([("L0C", F32), ("L0A", F16), ("L0B", F16), ("BT", I32)], "dtype"),
        ([("L0C", F32), ("L0A", F16), ("L0B", F16), ("BT", F32, 960)], "out-of-bounds"),
    ],
)
def test_wrong_operands_are_faults(tensors, code):
    assert Bench().fault(lambda at: asc.mmad(*(at(*t) for t in tensors), params(16, 32, 16, False))).code == code
