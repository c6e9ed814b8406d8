"""Each lane is compared with Python's own arithmetic on that lane."""

import math
import operator
import runpy
from pathlib import Path

import numpy as np
import pytest
from register_bench import first, loaded, random_lanes, result_of, stored

from npuemu import asc
from npuemu.asc.ext import bfloat16, reg

MERGING, ROUND = reg.MaskMergeMode.MERGING, asc.RoundMode


def as_lanes(numbers, dtype):
    if dtype.is_float():
        with np.errstate(over="ignore"):
            return np.array(numbers, np.float64).astype(dtype.numpy)
    return np.array([number % 2**dtype.bitwidth for number in numbers], f"u{dtype.size}").view(dtype.numpy)


def numbers(lanes):
    return (lanes if lanes.dtype.kind in "iu" else lanes.astype(np.float64)).tolist()


def quotient(a, b):
    return a / b if isinstance(a, float) else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


F16, F32 = asc.float16, asc.float32
LANEWISE = [
    ("add", "rr", operator.add, [asc.uint8, asc.int64, F16, bfloat16]),
    ("sub", "rr", operator.sub, [asc.int8, F32]),
    ("mul", "rr", operator.mul, [asc.int16, asc.uint64, bfloat16]),
    ("div", "rr", quotient, [asc.int32, asc.uint16, F32]),
    ("max", "rr", max, [asc.uint32, bfloat16]),
    ("min", "rr", min, [asc.int8, F16]),
    ("and_", "rr", operator.and_, [asc.int32]),
    ("or_", "rr", operator.or_, [asc.uint8]),
    ("xor", "rr", operator.xor, [asc.int64]),
    ("not_", "r", operator.invert, [asc.int16]),
    ("adds", "rs", operator.add, [asc.int8, F32]),
    ("muls", "rs", operator.mul, [asc.int32, F16]),
    ("maxs", "rs", max, [asc.int16]),
    ("mins", "rs", min, [F32]),
    ("shift_lefts", "rs", operator.lshift, [asc.uint16]),
    ("shift_rights", "rs", operator.rshift, [asc.int32, asc.uint32]),
    ("leaky_relu", "rs", lambda a, s: a if a > 0 else a * s, [F32]),
    ("abs", "r", abs, [asc.int16, F32]),
    ("neg", "r", operator.neg, [asc.int64, F16]),
    ("relu", "r", lambda a: max(a, 0), [asc.int32, F16]),
    ("exp", "r", math.exp, [F16, F32]),
    ("ln", "r", lambda a: math.log(a) if a > 0 else math.nan, [F32]),
    ("log2", "r", lambda a: math.log2(a) if a > 0 else math.nan, [F16]),
    ("log10", "r", lambda a: math.log10(a) if a > 0 else math.nan, [F16]),
    ("sqrt", "r", lambda a: math.sqrt(a) if a > 0 else math.nan, [F32]),
    ("mul_add_dst", "rrd", lambda a, b, d: a * b + d, [F32, asc.int32]),
    ("mul_dst_add", "rrd", lambda a, b, d: d * a + b, [F16]),
    ("axpy", "rsd", lambda a, s, d: a * s + d, [F32]),
]


@pytest.mark.parametrize(
    ("name", "form", "model", "dtype"),
    [(*row[:3], dtype) for row in LANEWISE for dtype in row[3]],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_active_lanes_are_computed_and_the_rest_become_zero(name, form, model, dtype):
    x, active = random_lanes(dtype, 3), 27

    def body(y, x):
        dst = loaded(x, 2)
        operands = [loaded(x, i) if kind == "r" else 3 for i, kind in enumerate(form.removesuffix("d"))]
        getattr(reg, name)(dst, *operands, first(dtype, active))
        stored(y, dst)

    columns = [[3] * active if kind == "s" else numbers(x[i]) for i, kind in enumerate(form)]
    wanted = [model(*lane) for lane in zip(*columns, strict=False)][:active] + [0] * (x.shape[1] - active)
    np.testing.assert_array_equal(numbers(result_of(body, x)), numbers(as_lanes(wanted, dtype)))


def test_merging_keeps_inactive_lanes_and_select_takes_them_from_its_second_source():
    x = random_lanes(F32, 2)

    def body(y, x):
        a, b, less = loaded(x), loaded(x, 1), reg.MaskReg()
        reg.compare(less, a, b, first(F32, 50), asc.CMPMODE.LT)
        results = [loaded(x, 1) for _ in range(4)]
        reg.add(results[0], a, a, less, MERGING)
        reg.move(results[1], a, less)
        reg.duplicate(results[2], a, less, MERGING)
        reg.select(results[3], b, a, less)
        for number, result in enumerate(results):
            stored(y, result, number)

    (a, b), less = x, (x[0] < x[1]) & (np.arange(64) < 50)
    wanted = [np.where(less, *pair) for pair in ((a + a, b), (a, b), (a[0], b), (b, a))]
    np.testing.assert_array_equal(result_of(body, x, nbytes=1024).reshape(4, -1), wanted)


def test_signed_zeros_subnormals_and_ramps():
    x = np.zeros((2, 64), np.float32)
    x[0, :3], x[1, :3] = (-0.0, 0.0, 1e-40), (0.0, -0.0, 1.0)

    def body(y, x):
        a, b, out, every = loaded(x), loaded(x, 1), reg.RegTensor(F32), reg.create_mask(F32)
        for number, call in enumerate((reg.max, reg.min, reg.div)):
            call(out, a, b, every)
            stored(y, out, number)
        reg.arange(out, 5, reg.IndexOrder.DECREASE_ORDER)
        stored(y, out, 3)
        reg.duplicate(out, -0.0)
        stored(y, out, 4)

    greater, less, ratio, ramp, zeros = result_of(body, x, nbytes=1280).reshape(5, -1)
    assert np.signbit([*greater[:2], *less[:2], zeros[0]]).tolist() == [False, False, True, True, True]
    assert ratio[2] == 0
    assert ramp.tolist() == list(range(68, 4, -1))


def cast_of(values, source, target, **trait):
    """The values go into the lanes that layout ZERO uses, and the results come from them."""
    wide = max(source.size, target.size)
    x = np.zeros(256 // source.size, source.numpy)
    x[:: wide // source.size][: len(values)] = values

    def body(y, x):
        out = reg.RegTensor(target)
        reg.cast(out, loaded(x), reg.create_mask(source), reg.CastTrait(reg.RegLayout.ZERO, **trait))
        stored(y, out)

    return numbers(result_of(body, x, target.numpy)[:: wide // target.size][: len(values)])


SAT, NO_SAT, INF = reg.SatMode.SAT, reg.SatMode.NO_SAT, math.inf


@pytest.mark.parametrize(
    ("values", "source", "target", "sat", "mode", "wanted"),
    [
        ([2.5, -2.5, 3.5], F32, asc.int32, SAT, ROUND.CAST_RINT, [2, -2, 4]),
        ([2.5, -2.5, 0.1], F32, asc.int64, NO_SAT, ROUND.CAST_ROUND, [3, -3, 0]),
        ([2.5, -2.5, -0.25], F16, asc.int16, NO_SAT, ROUND.CAST_FLOOR, [2, -3, -1]),
        ([300, -3, math.nan], F16, asc.uint8, SAT, ROUND.CAST_TRUNC, [255, 0, 0]),
        ([300, -3, math.nan, INF], F16, asc.uint8, NO_SAT, ROUND.CAST_TRUNC, [44, 253, 0, 255]),
        ([2.0**63, 2.0**70, -(2.0**40)], F32, asc.int64, NO_SAT, ROUND.CAST_RINT, [-(2**63), 0, -(2**40)]),
        ([1e6, -INF, math.nan], F32, F16, SAT, ROUND.CAST_RINT, [65504, -65504, 0]),
        ([1e6, 2049], F32, F16, NO_SAT, ROUND.CAST_RINT, [INF, 2048]),
        ([2049, 2048], F32, F16, NO_SAT, ROUND.CAST_ODD, [2050, 2048]),
        ([257, -257], F32, bfloat16, NO_SAT, ROUND.CAST_CEIL, [258, -256]),
        ([2.0**20, 1.5], bfloat16, F16, SAT, ROUND.CAST_RINT, [65504, 1.5]),
        ([70000, -1], asc.int32, asc.uint16, SAT, ROUND.CAST_NONE, [65535, 0]),
        ([2**32 - 1, 258], asc.uint32, asc.uint8, NO_SAT, ROUND.CAST_NONE, [255, 2]),
        ([-128, 127], asc.int8, asc.int32, reg.SatMode.UNKNOWN, ROUND.CAST_NONE, [-128, 127]),
        ([255], asc.uint8, F16, reg.SatMode.UNKNOWN, ROUND.CAST_NONE, [255]),
    ],
)
def test_a_cast_rounds_and_saturates_as_its_trait_says(values, source, target, sat, mode, wanted):
    assert cast_of(values, source, target, sat_mode=sat, round_mode=mode) == wanted


def test_casts_leave_lanes_in_place_and_read_the_mask_at_the_source():
    x = random_lanes(F16, 2)

    def body(y, x):
        wide, narrow, odd = reg.RegTensor(F32), reg.RegTensor(F16), reg.CastTrait(reg.RegLayout.ONE, NO_SAT)
        reg.cast(wide, loaded(x), first(F16, 21), odd)
        stored(y, wide)
        reg.cast(narrow, wide, first(F32, 4), odd)
        stored(y, narrow, 1)
        reg.exp_sub(wide, loaded(x), loaded(x, 1), first(F16, 21))
        stored(y, wide, 2)

    wide, narrow, powers = result_of(body, x, np.float32, 768).reshape(3, -1)
    assert wide.tolist() == [*x[0, 1:21:2], *[0] * 54]
    assert narrow.view(np.float16).tolist() == [x[0, i] if i in (1, 3, 5, 7) else 0 for i in range(128)]
    differences = x[0, :21:2].astype(np.float32) - x[1, :21:2]
    assert powers.tolist() == [*(np.float32(math.exp(d)) for d in differences), *[0] * 53]


def test_truncate_keeps_the_type():
    x = random_lanes(F16)

    def body(y, x):
        value = loaded(x)
        reg.truncate(value, value, reg.create_mask(F16), ROUND.CAST_CEIL)
        stored(y, value)

    assert result_of(body, x).tolist() == [math.ceil(value) for value in x[0]]


def tree(values, dtype):
    while len(values) > 1:
        values = as_lanes([a + b for a, b in zip(numbers(values[::2]), numbers(values[1::2]), strict=True)], dtype)
    return values[0]


@pytest.mark.parametrize(("dtype", "total"), [(F16, F16), (F32, F32), (asc.int16, asc.int32), (asc.uint32, asc.uint32)])
def test_reductions(dtype, total):
    (x,), active, in_block = random_lanes(dtype), 45, 32 // dtype.size

    def body(y, x):
        for number, kind in enumerate(reg.ReduceType):
            for offset, call in enumerate((reg.reduce, reg.reduce_data_block)):
                out = reg.RegTensor(total if kind is reg.ReduceType.SUM else dtype)
                call(out, loaded(x), first(dtype, active), kind)
                stored(y, out, 2 * number + offset)

    results = result_of(body, x, nbytes=1536).reshape(6, -1)
    kept = np.where(np.arange(len(x)) < active, x, 0)
    assert results[0].view(total.numpy).tolist() == [tree(kept, total), *[0] * (256 // total.size - 1)]
    assert results[1].view(total.numpy)[:9].tolist() == [*(tree(block, total) for block in kept.reshape(8, -1)), 0]
    limits = (-INF, INF) if dtype.is_float() else (dtype.low, dtype.high)
    for best, idle, (whole, blocks) in zip((max, min), limits, (results[2:4], results[4:]), strict=True):
        lanes = numbers(x)[:active]
        assert (whole[0], whole.view(f"u{dtype.size}")[1]) == (best(lanes), lanes.index(best(lanes)))
        assert blocks[:8].tolist() == [best(lanes[i * in_block :][:in_block], default=idle) for i in range(8)]


@pytest.mark.parametrize(("kind", "zero"), [(reg.ReduceType.MAX, 0.0), (reg.ReduceType.MIN, -0.0)])
def test_a_reduction_points_to_the_zero_that_wins(kind, zero):
    x = np.full(64, -zero, np.float32)
    x[5] = zero

    def body(y, x):
        out = reg.RegTensor(F32)
        reg.reduce(out, loaded(x), reg.create_mask(F32), kind)
        stored(y, out)

    assert result_of(body, x).view(np.uint32)[:2].tolist() == [x.view(np.uint32)[5], 5]


def test_a_nan_wins_a_reduction_and_pairs_add_up():
    x = np.arange(64, dtype=np.float32)
    x[9] = np.nan

    def body(y, x):
        out = reg.RegTensor(F32)
        reg.reduce(out, loaded(x), reg.create_mask(F32), reg.ReduceType.MIN)
        stored(y, out)
        reg.pair_reduce_elem(out, loaded(x), first(F32, 7))
        reg.store_align(y + 64, out, first(F32, 5))

    y = result_of(body, x, nbytes=512)
    assert np.isnan(y[0]) and y.view(np.uint32)[1] == 9
    assert y[64:69].tolist() == [1, 5, 9, 6, 0]


def test_the_softmax_example_agrees_with_numpy(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "register_softmax.py"), run_name="__main__")
    assert "agrees with NumPy" in capsys.readouterr().out
