from itertools import product

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from memory_bench import Bench, Patterns

import npuemu
from npuemu import asc
from npuemu.asc.ext import bfloat16, int4

F16, F32, I8 = asc.float16, asc.float32, asc.int8
PATHS = [("L1", "L0A"), ("L1", "L0B"), ("GM", "L1"), ("GM", "L0A"), ("GM", "L0B")]
small = st.integers(0, 3)


@example(path=PATHS[1], dtype=int4, count=2, stride=1, gap=0, turn=False, down=False)
@example(path=PATHS[1], dtype=bfloat16, count=3, stride=2, gap=1, turn=True, down=True)
@given(
    path=st.sampled_from(PATHS),
    dtype=st.sampled_from([I8, F16, bfloat16, F32]),
    count=small,
    stride=small,
    gap=small,
    turn=st.booleans(),
    down=st.booleans(),
)
def test_load_data_moves_fractals(path, dtype, count, stride, gap, turn, down):
    bench, size = Bench(gm=I8 if dtype is int4 else dtype), 4096 // dtype.bitwidth
    turn = turn and dtype.size == 2 and path[0] == "L1"
    src, dst = Patterns(bench.before(path[0], address=32), dtype), Patterns(bench.after(path[1], address=512), dtype)
    for i, element in product(range(count), range(size)):
        origin = element % 16 * 16 + element // 16 if turn else element
        dst[i * (1 + gap) * size + element] = src[(9 + (-i if down else i) * stride) * size + origin]
    params = asc.LoadData2DParams(9, count, stride, 0, gap, turn, down)
    bench.check(lambda at: asc.load_data(at(path[1], dtype, 512), at(path[0], dtype, 32), params))


@given(
    dtype=st.sampled_from([int4, I8, F16, bfloat16, F32]),
    count=small,
    stride=small,
    gap=small,
    interleaved=st.booleans(),
    down=st.booleans(),
)
def test_load_data_with_transpose_turns_squares(dtype, count, stride, gap, interleaved, down):
    bench, k0 = Bench(), 256 // dtype.bitwidth
    side, target = max(k0, 16), "L0B" if dtype is int4 or gap % 2 else "L0A"
    dst_gap, frac_gap = (0, count + gap) if interleaved else (side * side // (16 * k0) - 1 + gap, 0)
    src, dst = Patterns(bench.before("L1"), dtype), Patterns(bench.after(target), dtype)

    def fractal_and_place(row, column):
        return row // 16 + column // k0, row % 16 * k0 + column % k0

    for i, row, column in product(range(count), range(side), range(side)):
        fractal, place = fractal_and_place(row, column)
        value = src[(7 + (-i if down else i) * stride) * side * side + fractal * 16 * k0 + place]
        fractal, place = fractal_and_place(column, row)
        dst[(i * (1 + dst_gap) + fractal * (1 + frac_gap)) * 16 * k0 + place] = value
    params = asc.LoadData2dTransposeParams(7, count, stride, dst_gap, frac_gap, down)
    bench.check(lambda at: asc.load_data_with_transpose(at(target, dtype), at("L1", dtype), params))


@given(
    target=st.sampled_from(["L1", "L0A", "L0B"]),
    filling=st.sampled_from([(F16, -1.5), (bfloat16, 3.0), (F32, float("inf")), (asc.int16, -2), (asc.uint32, 7)]),
    count=small,
    length=small,
    gap=small,
)
def test_init_const_value_fills_runs(target, filling, count, length, gap):
    bench, (dtype, value) = Bench(), filling
    unit = (32 if target == "L1" else 512) // dtype.size
    for run, element in product(range(count), range(length * unit)):
        bench.after(target, dtype, 512)[run * (length + gap) * unit + element] = value
    params = asc.InitConstValueParams(count, length, gap, value)
    bench.check(lambda at: asc.init_const_value(at(target, dtype, 512), params))


@pytest.mark.parametrize(("target", "done"), [("L1", asc.HardEvent.MTE2_MTE1), ("L0A", asc.HardEvent.MTE1_MTE2)])
def test_a_fill_of_l1_is_on_mte2_and_one_of_l0_on_mte1(target, done):
    def cycles(waits):
        def body(at):
            asc.init_const_value(at(target, F16), asc.InitConstValueParams(1, 1024 if target == "L1" else 64))
            if waits:
                asc.set_flag(done)
                asc.wait_flag(done)
            asc.init_const_value(at("L0B" if target == "L1" else "L1", F16), asc.InitConstValueParams(1, 1))

        return Bench().run(body).cycles

    assert cycles(True) > cycles(False) + 20


@pytest.mark.parametrize(
    ("call", "dst", "src", "params", "code"),
    [
        (asc.load_data, ("L0A", F32), ("L1", F32), asc.LoadData2DParams(if_transpose=True), "dtype"),
        (asc.load_data, ("L0A", F16), ("GM", F16), asc.LoadData2DParams(if_transpose=True), "wrong-memory"),
        (asc.load_data, ("L0A", F16, 32), ("L1", F16), asc.LoadData2DParams(), "misaligned"),
        (asc.load_data, ("L0A", F16), ("L1", F16), asc.LoadData2DParams(0, 129, 1), "out-of-bounds"),
        (asc.load_data, ("L0A", F16), ("L1", F16), asc.LoadData2DParams(0, 2, 1, addr_mode=1), "out-of-bounds"),
        (asc.load_data_with_transpose, ("L0A", int4), ("L1", int4), asc.LoadData2dTransposeParams(), "dtype"),
        (asc.init_const_value, ("L1", I8), None, asc.InitConstValueParams(1, 1), "dtype"),
        (asc.init_const_value, ("L0C", F32), None, asc.InitConstValueParams(1, 1), "wrong-memory"),
    ],
)
def test_wrong_loads_are_faults(call, dst, src, params, code):
    assert Bench(gm=F16).fault(lambda at: call(*(at(*t) for t in (dst, src) if t), params)).code == code


@pytest.mark.parametrize(
    ("call", "params"),
    [
        (asc.load_data, asc.LoadData2DParamsV2(m_step=1, k_step=1)),
        (asc.load_data, asc.LoadData3DParamsV1()),
        (asc.load_data_with_transpose, asc.LoadData2dTransposeParamsV2(repeat_times=1)),
    ],
)
def test_the_loads_of_other_chips_are_refused(call, params):
    with pytest.raises(npuemu.UnsupportedError, match=f"(Atlas A2|Ascend910B1) has no .* {type(params).__name__}"):
        Bench().run(lambda at: call(at("L0B", F16), at("L1", F16), params))
