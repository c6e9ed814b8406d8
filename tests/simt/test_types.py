"""A value's type is the same whichever paths the data sends threads along."""

import numpy as np
import pytest
from simt_launches import found, one_thread, run
from simt_programs import Typing, defined, program

import npuemu
from npuemu import asc
from npuemu.asc.ext import simt

VALUES = np.array([0, 1, 2, 3], np.int32)
WRAPPED = 2**32 - 1


@simt.function
def each(y, x, f: asc.ConstExpr):
    i = simt.block_idx.x * simt.block_dim.x + simt.thread_idx.x
    y[i] = f(x[i], i)


def results(f, values=VALUES, findings=()):
    """With all threads in one block, and with each alone in its own, where every branch has a side left over."""
    together, apart = np.zeros((2, len(values)), np.int64)
    for y, shape in ((together, (1, len(values))), (apart, (len(values), 1))):
        assert {finding.code for finding in found(each[shape], y, values, f)} == set(findings)
    assert apart.tolist() == together.tolist()
    return apart.tolist()


@pytest.mark.parametrize(
    "body",
    [
        "if v: s = t\nelse: s = 0",
        "if v == 0: s = 0\nelif v == 1: s = t\nelse: s = v",
        "if v > 0 and 6 // v > 0: s = t\nelse: s = 0",
        "ok = bool(v and 6 // v)\nif ok: s = t\nelse: s = 0",
        "no = not (v and 6 // v)\nif no == 0: s = t\nelse: s = 0",
        "ok = 0 < v < 60 // v\nif ok == 1: s = t\nelse: s = 0",
        "if v: k = 1\nelse: k = 2\nif k == 1: s = t\nelse: s = 0",
        "if v: s = t\nif not v: s = 0",
        "if v: s: asc.uint32 = v\nelse: s = v",
        "s = same(t) if v else 0",
        "s = first(v, t)",
        "s = last(v, t)",
        "s = searched(v, t)",
        "s = unrolled(v, t)",
        "a = [0, 0]\nif v: a[1] = t\ns = a[1]",
        "a = [0, 0]\nfor k in range(v): a[1] = t\ns = a[1]",
        "a = [0, 0]\nfor k in range(2):\n    if not v: break\n    a[1] = t\ns = a[1]",
        "a = [0, 0]\nfill(a, v, t)\ns = a[1]",
        "a = 0, 0\nif v: a = t, t\ns = a[1]",
        "while True:\n    if not v:\n        s = 0\n        break\n    s = t\n    break",
    ],
)
def test_an_unsigned_path_makes_it_unsigned_for_the_other_threads(body):
    callees = """
@simt.function
def same(t): return t
@simt.function
def first(v, t):
    if v: return t
    return 0
@simt.function
def last(v, t):
    if not v: return 0
    return t
@simt.function
def searched(v, t):
    for k in range(v): return t
    return 0
@simt.function
def unrolled(v, t):
    for k in range(2):
        if v == k - 1: return 0
    return t
@simt.function
def fill(a, v, t):
    if not v: return
    a[1] = t
"""
    assert results(one_thread(body + "\nreturn s - 1", simt.function, callees)) == [WRAPPED, 0, 1, 2]


@pytest.mark.parametrize("seed", [3, 10, 17])
def test_random_programs_give_a_thread_the_same_result_alone_and_among_others(seed):
    outer = defined(program(seed, Typing), mark=simt.function, asc=asc)["outer"]

    @simt.function
    def body(y, x):
        i = asc.int32(simt.block_idx.x + simt.thread_idx.x)
        y[i] = (outer(x, i, 3, x[i]) - 200) * asc.float16(1.37)

    x, (together, apart) = np.random.default_rng(seed).integers(0, 100, 64, np.int32), np.zeros((2, 8), np.float32)
    assert found(body[1, 8], together, x) == found(body[8, 1], apart, x) == []
    np.testing.assert_array_equal(apart, together)


def test_a_path_that_no_thread_takes_does_nothing_and_costs_nothing():
    def launched(side, **device):
        source = f"""
@simt.function
def f(y, x):
    v, row, p = x[simt.thread_idx.x], [1.0, x[0] * 0.5], y
    if simt.thread_idx.x < 3:
        if simt.block_idx.x: {side}
        else: s, p = v, x
        y[simt.thread_idx.x] = s + p[3] + row[1]
"""
        y = np.zeros(3, np.int32)
        launch = run(defined(source, simt=simt, asc=asc)["f"][1, 4], y, VALUES, check="strict", **device)
        assert launch.findings == []
        return y.tolist(), launch.cycles, launch.trace.buffers

    side = "y[9] = row[5] = 1 // 0; row[1] = 7.0; tile = simt.shared(asc.int32, 10**6); simt.syncthreads(); "
    side += "simt.atomic_add(y, row[v]); assert v < 0; s, p = simt.shfl(v, v), y + v"
    assert launched(side) == launched("s, p = v, x")
    assert launched(side)[0] == [3, 4, 5]
    assert launched(side, timing_only=True)[1] == launched(side)[1]


def test_types_that_clash_are_refused_although_no_thread_takes_the_first():
    with pytest.raises(npuemu.UsageError, match=r">:4: `s` is int32, and cannot become float32"):
        results(one_thread("if v > 9: s = v\nelse: s = v * 0.5\nreturn s", simt.function))


@pytest.mark.parametrize("body", ["if v: return t\nreturn -1", "if not v: s = -1\nelse: s = t\nreturn s"])
def test_a_negative_literal_that_an_undeclared_type_wraps_is_reported(body):
    assert results(one_thread(body, simt.function), findings=["dtype"]) == [WRAPPED, 1, 2, 3]


def test_a_range_that_counts_in_different_types_in_different_blocks_is_reported():
    body = "s = 0\nfor k in range(v - 2, {}): s += k - 1 < 0\nreturn s"
    assert results(one_thread(body.format("v + 2"), simt.function)) == [3, 2, 1, 0]
    [finding] = found(each[4, 1], np.zeros(4, np.int32), VALUES, one_thread(body.format("t + 2"), simt.function))
    assert (finding.code, finding.locations[0].line) == ("dtype", 4)


@pytest.mark.parametrize(
    ("start", "wanted", "findings"),
    [
        ("s = asc.uint8(0)", [0, 50, 100, 150], []),
        ("s = asc.uint8(200)", [200, 250, 300, 350], ["dtype"]),
        ("s: asc.uint8 = asc.uint8(200)", [200, 250, 44, 94], []),
    ],
)
def test_a_variable_that_outgrows_its_cast_is_reported(start, wanted, findings):
    f = one_thread(f"{start}\nfor k in range(v): s += 50\nreturn s", simt.function)
    assert results(f, findings=findings) == wanted


def test_each_return_converts_straight_to_the_declared_type():
    @simt.function
    def f(v, t) -> asc.int64:
        if v == 0:
            return -1
        if v == 1:
            return t * 16777217
        return v * 1.25

    assert results(f) == [-1, 16777217, 2, 3]


@pytest.mark.parametrize("passes", ["4", "v * 0 + 4"])
@pytest.mark.parametrize("step", ["s + h", "s * 1.0 + h", "h - -s"])
def test_a_running_sum_of_halves_is_float32_although_only_its_loop_reads_it(step, passes):
    body = (
        f"s, h = 4096.0, asc.float16(1)\nfor k in range({passes}):\n    s = {step}\n    if k == 3: return s\nreturn 0"
    )
    assert results(one_thread(body, simt.function)) == [4100] * 4


@pytest.mark.parametrize("step", ["a[0] += h", "a[0] = simt.fmaf(h, h, a[0])", "a = [part + h for part in a]"])
@pytest.mark.parametrize("passes", ["4", "v * 0 + 4"])
def test_a_sum_of_halves_in_a_list_is_float32_like_one_in_a_variable(step, passes):
    body = f"a, h = [4096.0], asc.float16(1)\nfor k in range({passes}): {step}\nreturn a[0]"
    assert results(one_thread(body, simt.function)) == [4100] * 4
