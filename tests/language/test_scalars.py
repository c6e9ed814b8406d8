"""Runtime scalars follow C, and compile-time values Python."""

import ctypes
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kernels import codes, failure, line_of

import npuemu
from npuemu import asc

WIDTH = asc.ConstExpr(7)


def evaluate(expression, *values):
    """The result of `expression` on the runtime values of launch arguments, and the codes of the findings."""
    results = []

    @asc.jit
    def kernel(a, b):
        results.append(expression(*(a, b)[: len(values)]))

    launch = kernel[1](values[0], values[-1])
    return results[0], codes(launch)


int32s = st.integers(-(2**31), 2**31 - 1) | st.integers(-9, 9)


@given(int32s, int32s.filter(bool))
def test_int32_arithmetic_is_cs(a, b):
    quotient = math.trunc(a / b) if abs(a) < 2**26 else int(np.fix(np.longdouble(a) / b))
    exact = [a + b, a - b, a * b, quotient, quotient, int(math.fmod(a, b)), a & b, a | b, a ^ b, a >> 3, -a]
    got, found = evaluate(
        lambda a, b: [a + b, a - b, a * b, a / b, a // b, a % b, a & b, a | b, a ^ b, a >> 3, -a], a, b
    )
    assert [int(value) for value in got] == [ctypes.c_int32(value).value for value in exact]
    assert found == (["integer-overflow"] if any(not -(2**31) <= value < 2**31 for value in exact) else [])


@given(st.floats(width=32, allow_nan=False), st.floats(width=32, allow_nan=False))
def test_each_float_step_rounds_to_float32(a, b):
    got, _ = evaluate(lambda a, b: [a + b, a * b * 0.1, a / b, a // b, 3 - a], a, b)
    x, y = np.float32(a), np.float32(b)
    with np.errstate(all="ignore"):
        expected = [x + y, x * y * np.float32(0.1), x / y, x / y, np.float32(3) - x]
    np.testing.assert_array_equal([float(value) for value in got], expected)


@pytest.mark.parametrize(
    ("value", "dtype"), [(3, asc.int32), (3.0, asc.float32), (True, asc.int8), (np.uint64(3), asc.uint64)]
)
def test_launch_arguments_are_typed_by_value(value, dtype):
    assert evaluate(lambda a: a.dtype, value)[0] == dtype


def test_the_left_runtime_operand_gives_the_type():
    assert evaluate(lambda i: int(i * 0.5), 7) == (0, ["fraction-lost"])
    assert evaluate(lambda i: float(i.cast(asc.float32) * 0.5), 7) == (3.5, [])
    assert evaluate(lambda a, b: int(a * b), np.int64(2**31), 4) == (2**33, [])
    assert evaluate(lambda a: int(np.int64(7) / a), 2) == (3, [])


def test_methods_of_runtime_values():
    assert evaluate(lambda a: [int(a.ceildiv(4)), int(asc.ceildiv(a, 3))], 9)[0] == [3, 3]
    assert evaluate(lambda a: int(a.cast(asc.uint8)), 300) == (44, [])
    assert evaluate(lambda a: int(a.cast(asc.int32)), -2.75) == (-2, [])
    assert evaluate(lambda a, b: [bool(a.logical_and(b)), bool(a.logical_or(b))], 2, 0)[0] == [False, True]
    assert evaluate(lambda _: int(asc.number(-7, asc.int16) // 2), 0)[0] == -3


@pytest.mark.parametrize(
    ("expression", "value", "message"),
    [
        (lambda a: a**2, 3, r"`\*\*`"),
        (lambda a: ~a, 3, "`~`"),
        (lambda a: a % 2, 3.0, "`%`"),
        (lambda a: a.cast(asc.float16), 3, "equal width"),
    ],
)
def test_what_pyasc_cannot_compute_is_refused(expression, value, message):
    with pytest.raises(npuemu.UsageError, match=message):
        evaluate(expression, value)


def test_division_by_zero_is_a_finding():
    @asc.jit
    def divides(a):
        a = 1 // a

    finding = failure(divides[1], 0)
    assert (finding.code, finding.locations[0].line) == ("division-by-zero", line_of(divides, "//"))


def test_what_is_runtime_and_what_is_compile_time():
    seen = {}

    @asc.jit
    def half(value, constant: asc.ConstExpr[int]):
        return value / 2, constant / 2

    @asc.jit
    def kernel(flag, size: asc.ConstExpr[int]):
        seen["constexpr"], seen["global"] = size / 2, WIDTH / 2
        seen["range"] = [int(i / 2) for i in range(7, 8)] + [int((i - 8) // 2) for i in asc.range(1, 2)]
        seen["static"] = [(i - 8) // 2 for i in asc.static_range(1, 2)]
        seen["call"] = [float(value) for value in half(7, 7)]
        seen["conditional"] = (-7 if flag else 9) // 2

    kernel[1](True, 7)
    assert seen == {
        "constexpr": 3.5,
        "global": 3.5,
        "range": [3, -3],
        "static": [-4],
        "call": [3, 3.5],
        "conditional": -3,
    }
    assert half(7, 7) == (3.5, 3.5)  # on the host it is plain Python
    with pytest.raises(npuemu.UsageError, match=r"`size` is a ConstExpr\[int\]"):
        kernel[1](True, 7.0)


def test_a_descending_range_never_runs():
    passes = []

    @asc.jit
    def counts(start, stop):
        for i in range(start, stop, -1):
            passes.append(i)

    assert (codes(counts[1](3, 0)), passes) == (["descending-range"], [])
    assert failure(counts[1], 0, 3).code == "endless-loop"


def test_rewritten_kernels_keep_their_lines_and_closures():
    limit = 3

    @asc.jit
    def kernel(a):
        b = a if a < limit else limit
        b = 1 // (b - 3)

    assert failure(kernel[1], 9).locations[0].line == line_of(kernel, "1 //")


def test_kernels_without_source_run():
    scope = {"asc": asc, "seen": []}
    exec("@asc.jit\ndef kernel(n):\n    for i in range(n):\n        seen.append(int((i - 3) // 2))", scope)
    scope["kernel"][1](2)
    assert scope["seen"] == [-1, -1]


def test_wrong_jit_options_and_calls_outside_kernels_are_refused():
    with pytest.raises(RuntimeError, match="no option 'fast'"):
        asc.jit(fast=True)(lambda: None)
    with pytest.raises(RuntimeError, match="parameter `debug`"):
        asc.jit(lambda debug: None)
    with pytest.raises(npuemu.UsageError, match="only inside a kernel"):
        asc.get_block_idx()
