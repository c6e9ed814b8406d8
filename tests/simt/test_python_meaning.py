"""Python that is easy to misread under masks. It means what Python means for one thread, or it is refused."""

import numpy as np
import pytest
from simt_launches import found, mapped, one_thread
from simt_programs import defined

import npuemu
from npuemu.asc.ext import simt

VALUES = np.array([-3, 0, 1, 2, 3, 5, 0, 7], np.int32)
GRID = "m = [[0, 1], [2, 3]]\n"
DIGITS = "\nreturn m[0][0] + 10 * m[0][1] + 100 * m[1][0] + 1000 * m[1][1]"


def emulated(body):
    return mapped(one_thread(body, simt.function), np.int64, VALUES, np.arange(8, dtype=np.uint32)).tolist()


@pytest.mark.parametrize(
    "body",
    [
        GRID + "m[t % 2][t // 2 % 2] = 9" + DIGITS,
        GRID + "if v > 0: m[t % 2][0] += 5" + DIGITS,
        GRID + "for k in range(t): m[k % 2][1] += 1" + DIGITS,
        GRID + "for k in range(40): m[k % 2][k // 20] += v" + DIGITS,
        GRID + "row = m[0] if v > 1 else m[1]\nrow[1] = 9\nrow[0] = row[1] - 1" + DIGITS,
        "c = [[[0, 1], [2, 3]], [[4, 5], [6, 7]]]\nc[t % 2][t // 4][v & 1] = 9\nm = c[t // 2 % 2]" + DIGITS,
        "m = [TABLE[t % 2].copy(), list(TABLE[0])]\nm[0][t // 4] = m[1][0] = v" + DIGITS,
        "s = 0\nfor k in range(t, v): s += 1\nreturn s",
        "s, step = 0, v * 0 - 2\nfor k in range(t, v - 4, step): s += 1\nreturn s",
        GRID + "a, b = m\nfor k in range(t):\n    b[0] = a[0] + v\n    a, b = b, a\nreturn 100 * a[0] + b[0]",
        GRID + "row = m[t % 2]\nm[1][0] = m[0][1] = v\nreturn 10 * row[0] + row[1]",
        GRID + "row = m[t % 2]\nm[v & 1][1] = 7\nreturn sum(row + [1]) + 10 * sum([1] + row * 2) + 1000 * row[1:][0]",
        GRID + "row = m[t % 2]\nm[1][1] = 7\na, b = reversed(row)\nreturn a + 10 * row.copy()[1] + 100 * (7 in row)",
        GRID + "if v > 1: row = m[0]\nelse: row = m[1]\nrow[0] = 4" + DIGITS,
        GRID + "row = m[0]\nif v > 1: row = [5, 6]\nrow[0] = 4" + DIGITS,
        GRID + "if v > 1: m[0] = m[1]\nm[1][0] = 8" + DIGITS,
        GRID + "a, b = m\nfor k in range(3 * t):\n    b[0] = a[0] + 1\n    a, b = b, a" + DIGITS,
        GRID + "if v > 1: m[0][:] = m[1]\nm[1][0] = 8" + DIGITS,
        "row = TABLE[0]\nif v > 1:\n    row = [v, v]\n    row[0] = 4\nreturn sum(row)",
        "ok = v and t > 2\nreturn ok",
        "return (1 if v or t & 2 else 0) + 2 * (not (v and t)) + 4 * bool(v & 2 or t)",
    ],
)
def test_it_agrees_with_python(body):
    plain = one_thread(body, lambda function: function)
    assert emulated(body) == [plain(int(v), t) for t, v in enumerate(VALUES)]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return v or 5", "give 0 or 1"),
        ("return v > 0 and t", "give 0 or 1"),
        ("return 0 or 3", "give 0 or 1"),
        ("return (v > 2) is True", "write `==`"),
        ("return max(v)", "not a value of int32"),
        ("return len([*v])", "not a value of int32"),
        ("return 5 in range(100)", "a long or run-time range"),
        ("return max(range(100))", "a long or run-time range"),
        ("return (v, 1) == (2, 1)", "item by item"),
        ("row = [v, 1]\nif v > 2: v = row.pop()\nreturn v", "fixed length"),
        ("row = [v, 1]\nrow[1:] = 2, 3\nreturn v", "1 items cannot take 2"),
        ("row = TABLE[0]\nif v > 1: row = [v, v]\nrow[0] = 4\nreturn v", "is constant"),
        ("TABLE[t % 2][0] = v\nreturn v", "is constant"),
    ],
)
def test_what_would_mean_something_else_is_refused(body, words):
    with pytest.raises(npuemu.UsageError, match=words):
        emulated(body)


@pytest.mark.parametrize("bounds", ["20, 0, -simt.block_dim.x", "3 - simt.thread_idx.x, -1, -1"])
def test_a_range_does_not_take_a_wrapped_index_for_a_huge_number(bounds):
    source = f"@simt.function\ndef f():\n    for k in range({bounds}): pass\n"
    [finding] = found(defined(source, simt=simt)["f"][1, 8])
    assert finding.code == "bad-value"
    assert "has wrapped" in finding.message


@pytest.mark.parametrize("step", ["total + h", "simt.fmaf(h, h, total)"])
@pytest.mark.parametrize("passes", [32, 33])
def test_a_sum_of_halves_is_float32_whether_or_not_its_loop_is_unrolled(step, passes):
    body = f"total, h = 4096.0, asc.float16(1)\nfor k in range({passes}): total = {step}\nreturn total"
    assert emulated(body) == [4096 + passes] * 8
