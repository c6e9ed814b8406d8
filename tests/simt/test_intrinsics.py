"""Arithmetic, maths, warp calls and atomics, against plain Python on one thread at a time."""

import math
from fractions import Fraction

import numpy as np
import pytest
from simt_launches import found, mapped
from simt_programs import defined

from npuemu import asc
from npuemu.asc.ext import simt

RANDOM = np.random.default_rng(0)


def of(expression, dtype, *columns, guard="True"):
    names = ", ".join("abc"[: len(columns)])
    source = f"@simt.function\ndef f({names}):\n    return {expression} if {guard} else 0\n"
    return mapped(defined(source, simt=simt, asc=asc)["f"], dtype, *columns).tolist()


def integers(dtype, count=100):
    limits = np.iinfo(dtype)
    values = RANDOM.integers(limits.min, limits.max, count, dtype, endpoint=True)
    values >>= RANDOM.integers(0, limits.bits, count).astype(dtype) * (np.arange(count) % 2).astype(dtype)
    values[:4] = 0, 1, limits.max, limits.min
    return values


@pytest.mark.parametrize(
    ("expression", "a", "b", "wanted"),
    [
        ("a + b", np.uint8(200), np.uint8(100), 300),
        ("a * b", np.int32(2**30), np.int32(6), -(2**31)),
        ("a - b", np.uint32(1), np.int32(2), 2**32 - 1),
        ("a - b", np.uint32(1), np.int64(2), -1),
        ("a < b", np.int32(-1), np.uint32(1), 0),
        ("a // b", np.int32(-7), np.int32(2), -3),
        ("a % b", np.int32(-7), np.int32(2), -1),
        ("a % 4 + -7 // 2", np.int32(-7), np.int32(0), -6),
        ("a >> b", np.int8(-8), np.uint32(1), -4),
        ("(a if a < 0 else b // 2) - 0", np.int32(-1), np.uint32(0), 2**32 - 1),
        ("~a", np.uint8(1), np.int32(0), -2),
        ("(a > 0) + (b > 0)", np.int32(1), np.int32(1), 2),
        ("a + b", np.float16(2048), np.float16(1), 2048),
        ("a + b", np.float16(2048), np.float32(1), 2049),
        ("asc.uint8(a) + b.cast(asc.int32)", np.int32(257), np.float32(-2.9), -1),
        ("simt.cast(a, asc.uint8, saturate=True)", np.int32(257), np.int32(0), 255),
        ("simt.cast(a, asc.int32, asc.RoundMode.CAST_RINT)", np.float32(2.5), np.int32(0), 2),
        ("simt.cast(a, asc.float16, asc.RoundMode.CAST_CEIL)", np.float32(2049), np.int32(0), 2050),
        ("simt.cast(a, asc.float16, saturate=True)", np.float32(1e9), np.int32(0), 65504),
        ("simt.reinterpret_cast(a, asc.uint32)", np.float32(1), np.int32(0), 0x3F800000),
        ("simt.roundf(a) * 10 + simt.rintf(b)", np.float32(-2.5), np.float32(2.5), -28),
        ("simt.fmaxf(a, b) + simt.saturatef(b)", np.float32("nan"), np.float32(3), 4),
    ],
)
def test_c_rules(expression, a, b, wanted):
    assert of(expression, np.int64, np.array([a]), np.array([b])) == [wanted]


@pytest.mark.parametrize(("name", "dtype"), [("mulhi", "i4"), ("umulhi", "u4"), ("mul64hi", "i8"), ("umul64hi", "u8")])
def test_high_words(name, dtype):
    a, b = integers(dtype), integers(dtype)[::-1].copy()
    wanted = [x * y >> 8 * a.itemsize for x, y in zip(a.tolist(), b.tolist(), strict=True)]
    assert of(f"simt.{name}(a, b)", dtype, a, b) == wanted


@pytest.mark.parametrize("dtype", [asc.uint32, asc.uint64])
def test_fast_division_and_bit_counts(dtype):
    one, bits = dtype.numpy.type(1), dtype.bitwidth
    x, d = integers(dtype.numpy) >> one, np.maximum(integers(dtype.numpy)[::-1] >> one, one)
    magic, shift = np.array([simt.get_uint_div_magic_and_shift(each, dtype) for each in d]).T.copy()
    assert of("simt.uint_div(a, b, c)", dtype.numpy, x, magic, shift) == (x // d).tolist()
    for name, model in {
        "popc": int.bit_count,
        "clz": lambda v: bits - v.bit_length(),
        "ffs": lambda v: (v & -v).bit_length(),
        "brev": lambda v: int(f"{v:0{bits}b}"[::-1], 2),
    }.items():
        assert of(f"simt.{name}(a)", dtype.numpy, x) == list(map(model, x.tolist()))


def test_maths_is_rounded_once():
    a, b = RANDOM.uniform(0.01, 0.99, (2, 40)).astype(np.float32)
    for name in "sqrt exp log log2 log1p expm1 sin cos tan tanh asin atan erf erfc cbrt floor ceil".split():  # noqa: SIM905
        assert of(f"simt.{name}f(a)", np.float32, a) == [np.float32(getattr(math, name)(x)) for x in a.tolist()]
    for name in ("pow", "fmod", "atan2", "hypot"):
        wanted = map(getattr(math, name), a.tolist(), b.tolist())
        assert of(f"simt.{name}f(a, b)", np.float32, a, b) == list(map(np.float32, wanted))
    x, y, z = np.float32([[1 + 2**-12], [1 + 2**-12], [2**-80]])  # the product alone is a tie
    exact = Fraction(float(x[0])) * Fraction(float(y[0])) + Fraction(float(z[0]))
    assert abs(Fraction(of("simt.fmaf(a, b, c)", np.float32, x, y, z)[0]) - exact) < Fraction(1, 2**24)


def test_votes_and_reductions_cover_the_active_lanes():
    a = RANDOM.integers(-50, 50, 80, np.int32)
    active = [[lane for lane in range(first, min(first + 32, 80)) if a[lane] % 3] for first in (0, 32, 64)]
    for expression, model in {
        "simt.ballot(a > 0)": lambda lanes, own: sum(1 << lane % 32 for lane in lanes if a[lane] > 0),
        "simt.activemask() & simt.lanemask_lt()": lambda lanes, own: sum(1 << i % 32 for i in lanes if i < own),
        "simt.warp_all(a > -45)": lambda lanes, own: all(a[lanes] > -45),
        "simt.warp_any(a > 45)": lambda lanes, own: any(a[lanes] > 45),
        "simt.reduce_add(a)": lambda lanes, own: sum(a[lanes]),
        "simt.reduce_max(a - 100)": lambda lanes, own: max(a[lanes]) - 100,
        "simt.reduce_min(a + 100)": lambda lanes, own: min(a[lanes]) + 100,
    }.items():
        wanted = [model(active[i // 32], i) if a[i] % 3 else 0 for i in range(80)]
        assert of(expression, np.int64, a, guard="a % 3") == wanted, expression


@pytest.mark.parametrize(
    ("call", "first_lanes"),
    [
        ("shfl(a, 5, 4)", [1, 1, 1, 1, 5, 5, 5, 5]),
        ("shfl_up(a, 1, 4)", [0, 0, 1, 2, 4, 4, 5, 6]),
        ("shfl_down(a, 2, 4)", [2, 3, 2, 3, 6, 7, 6, 7]),
        ("shfl_xor(a, 5, 4)", [0, 1, 2, 3, 1, 0, 3, 2]),
        ("shfl_xor(a, 1)", [1, 0, 3, 2, 5, 4, 7, 6]),
    ],
)
def test_shuffles(call, first_lanes):
    got = of(f"simt.{call}", np.int32, np.arange(64, dtype=np.int32))
    assert got[:8] == first_lanes
    assert got[32:40] == [32 + lane for lane in first_lanes]


ATOMICS = {
    "add": lambda old, v: old + v,
    "sub": lambda old, v: (old - v) % 2**32,
    "max": max,
    "min": min,
    "and": lambda old, v: old & v,
    "or": lambda old, v: old | v,
    "xor": lambda old, v: old ^ v,
    "exch": lambda old, v: v,
    "cas": lambda old, v: v + 1 if old == v else old,
    "inc": lambda old, v: 0 if old >= v else old + 1,
    "dec": lambda old, v: v if old == 0 or old > v else old - 1,
}


@pytest.mark.parametrize("name", ATOMICS)
def test_atomics_take_turns(name):
    call = f"simt.atomic_{name}(%s + at[i], v[i]{', v[i] + 1' * (name == 'cas')})"
    source = "@simt.function\ndef f(used, unused, at, v, old):\n    i = simt.block_idx.x * 40 + simt.thread_idx.x\n"
    source += f"    old[i] = {call % 'used'}\n    {call % 'unused'}\n"
    at, v = RANDOM.integers(0, 5, 80, np.uint32), RANDOM.integers(0, 9, 80, np.uint32)
    used, unused, old = np.full(5, 4, np.uint32), np.full(5, 4, np.uint32), np.zeros(80, np.uint32)
    assert found(defined(source, simt=simt)["f"][2, 40], used, unused, at, v, old) == []
    model, seen = [4] * 5, []
    for place, operand in zip(at.tolist(), v.tolist(), strict=True):
        seen.append(model[place])
        model[place] = ATOMICS[name](model[place], operand)
    assert (used.tolist(), unused.tolist(), old.tolist()) == (model, model, seen)
