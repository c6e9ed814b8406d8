"""Single values worked out by hand. The special ones are from the vendor's table of boundary values for Atlas A2."""

from math import inf, nan

import pytest
from lane_bench import at, holding, launched, spelled

from npuemu import asc

MAX = 65504.0
H, F, I8, I16 = "float16", "float32", "int8", "int16"

# The call, the source and destination types, and rows of (old destination, first source, second source, result).
WORKED = [
    (lambda d, a, b, n: asc.add(d, a, b, n), H, H, [(0, MAX, MAX, inf), (0, -0.0, -0.0, -0.0), (0, inf, -inf, nan)]),
    (lambda d, a, b, n: asc.add(d, a, b, n), I16, I16, [(0, 32767, 32767, -2), (1, -32768, -32768, 0)]),
    (lambda d, a, b, n: asc.sub(d, a, b, n), H, H, [(0, -0.0, 0.0, -0.0), (0, -MAX, MAX, -inf), (0, 5, 2, 3.0)]),
    (lambda d, a, b, n: asc.mul(d, a, b, n), I16, I16, [(0, 32767, 32767, 1), (0, -32768, 32767, -32768)]),
    (lambda d, a, b, n: asc.div(d, a, b, n), H, H, [(0, -MAX, -0.0, inf), (0, -MAX, inf, -0.0), (0, 3, 2, 1.5)]),
    (lambda d, a, b, n: asc.max(d, a, b, n), F, F, [(1, 0.0, -0.0, 0.0), (1, -0.0, 0.0, 0.0), (0, 1, nan, nan)]),
    (lambda d, a, b, n: asc.min(d, a, b, n), H, H, [(0, 0.0, -0.0, -0.0), (0, -0.0, 0.0, -0.0), (0, nan, -inf, nan)]),
    (lambda d, a, b, n: asc.bitwise_and(d, a, b, n), I16, I16, [(0, 12, 10, 8)]),
    (lambda d, a, b, n: asc.bitwise_or(d, a, b, n), I16, I16, [(0, 12, 10, 14)]),
    (lambda d, a, b, n: asc.add_relu(d, a, b, n), H, H, [(1, -0.0, -0.0, 0.0), (0, inf, -inf, nan), (0, 1, 2, 3.0)]),
    (lambda d, a, b, n: asc.sub_relu(d, a, b, n), H, H, [(1, 1, 2, 0.0), (0, MAX, -MAX, inf)]),
    (lambda d, a, b, n: asc.add_relu_cast(d, a, b, n), H, I8, [(0, 1, 0.5, 2), (1, 3, -4, 0), (0, MAX, MAX, 127)]),
    (lambda d, a, b, n: asc.add_relu_cast(d, a, b, n), F, H, [(1, inf, -inf, 0.0), (0, inf, 0, inf)]),
    (lambda d, a, b, n: asc.sub_relu_cast(d, a, b, n), I16, I8, [(0, 32767, -32768, 127), (1, -32768, 32767, 0)]),
    (lambda d, a, b, n: asc.mul_cast(d, a, b, n), H, I8, [(0, -2, 3, -6), (0, MAX, -MAX, -128), (1, 0, inf, 0)]),
    (lambda d, a, b, n: asc.mul_add_dst(d, a, b, n), H, H, [(1, 2, 3, 7.0), (-inf, MAX, MAX, nan)]),
    (lambda d, a, b, n: asc.mul_add_dst(d, a, b, n), H, F, [(-inf, MAX, MAX, -inf), (0, MAX, MAX, MAX * MAX)]),
    (lambda d, a, b, n: asc.fused_mul_add(d, a, b, n), H, H, [(5, 2, 3, 13.0), (MAX, MAX, -inf, nan)]),
    (lambda d, a, b, n: asc.fused_mul_add_relu(d, a, b, n), H, H, [(5, 2, 3, 13.0), (0.0, -0.0, -0.0, 0.0)]),
    (lambda d, a, b, n: asc.adds(d, a, MAX, n), H, H, [(0, MAX, 0, inf), (1, -MAX, 0, 0.0)]),
    (lambda d, a, b, n: asc.muls(d, a, -0.0, n), H, H, [(0, MAX, 0, -0.0), (0, inf, 0, nan)]),
    (lambda d, a, b, n: asc.maxs(d, a, -0.0, n), H, H, [(1, 0.0, 0, 0.0), (0, -MAX, 0, -0.0)]),
    (lambda d, a, b, n: asc.mins(d, a, -0.0, n), F, F, [(0, 0.0, 0, -0.0), (0, nan, 0, nan)]),
    (lambda d, a, b, n: asc.axpy(d, a, 3.0, n), H, H, [(1, 2, 0, 7.0)]),
    (lambda d, a, b, n: asc.leaky_relu(d, a, inf, n), H, H, [(0, -0.0, 0, nan), (1, 0.0, 0, 0.0), (0, -1, 0, -inf)]),
    (lambda d, a, b, n: asc.shift_left(d, a, 1, n), I16, I16, [(0, 0xAAAA - 2**16, 0, 0x5554)]),
    (lambda d, a, b, n: asc.shift_right(d, a, 2, n), I16, I16, [(0, -7, 0, -2), (0, 7, 0, 1)]),
    (lambda d, a, b, n: asc.abs(d, a, n), H, H, [(1, -0.0, 0, 0.0), (0, -inf, 0, inf)]),
    (lambda d, a, b, n: asc.relu(d, a, n), F, F, [(1, -0.0, 0, 0.0), (0, nan, 0, nan), (1, -inf, 0, 0.0)]),
    (lambda d, a, b, n: asc.bitwise_not(d, a, n), I16, I16, [(0, 5, 0, -6)]),
    (lambda d, a, b, n: asc.reciprocal(d, a, n), H, H, [(0, -0.0, 0, -inf), (0, -inf, 0, -0.0), (0, 4, 0, 0.25)]),
    (lambda d, a, b, n: asc.sqrt(d, a, n), H, H, [(0, -0.0, 0, -0.0), (0, -MAX, 0, nan), (0, 9, 0, 3.0)]),
    (lambda d, a, b, n: asc.rsqrt(d, a, n), F, F, [(0, -0.0, 0, -inf), (1, inf, 0, 0.0), (0, 4, 0, 0.5)]),
    (lambda d, a, b, n: asc.exp(d, a, n), H, H, [(0, MAX, 0, inf), (1, -inf, 0, 0.0), (0, -0.0, 0, 1.0)]),
    (lambda d, a, b, n: asc.ln(d, a, n), F, F, [(0, -0.0, 0, -inf), (0, -inf, 0, nan), (1, 1, 0, 0.0)]),
]


@pytest.mark.parametrize("row", WORKED, ids=lambda row: f"{row[0].__code__.co_names[1]}-{row[1]}-{row[2]}")
def test_worked_values(row):
    call, source, target, values = row
    old, first, second, results = zip(*values, strict=True)
    before = holding((target, old), (source, first), (source, second))
    after, _ = launched(before, lambda: call(at(target, 0), at(source, 1), at(source, 2), len(values)))
    assert spelled(after, target, 0, len(values)) == list(map(repr, results))
