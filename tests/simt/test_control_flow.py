"""Control flow under masks, against the same source run by Python for one thread at a time."""

import numpy as np
import pytest
from simt_launches import found, mapped, run
from simt_programs import Aliasing, Writer, defined, program

import npuemu
from npuemu import asc
from npuemu.asc.ext import simt
from npuemu.asc.language.core.struct import Field, Struct


@pytest.mark.parametrize("seed", range(36))
def test_random_programs_agree_with_python(seed):
    source = program(seed, Writer if seed < 30 else Aliasing)
    plain, outer = (defined(source, mark=mark)["outer"] for mark in (lambda f: f, simt.function))

    @simt.function
    def body(x, y, n):
        i = asc.int32(simt.thread_idx.x)
        y[i] = outer(x, i, n, x[i % 64])

    x, y, n = np.random.default_rng(seed).integers(0, 100, 64, np.int32), np.zeros(70, np.int32), seed % 5 + 1
    launch = run(body[1, 70], x, y, n, check="strict")
    assert launch.findings == []
    assert y.tolist() == [plain(x.tolist(), i, n, int(x[i % 64])) for i in range(70)], source
    if seed % 4 == 0:
        assert run(body[1, 70], x, y, n, timing_only=True).cycles == launch.cycles


def test_indices_in_three_dimensions():
    @simt.function
    def body(out):
        t, size, b, grid = simt.thread_idx, simt.block_dim, simt.block_idx, simt.grid_dim
        block = (b.z * grid.y + b.y) * grid.x + b.x
        place = out + (((block * size.z + t.z) * size.y + t.y) * size.x + t.x) * 7
        for k, value in enumerate((b.z, b.y, b.x, t.z, t.y, t.x, simt.laneid())):
            place[k] = value

    out = np.zeros((2, 3, 2, 3, 4, 5, 7), np.uint8)
    assert found(body[(2, 3, 2), simt.Dim3(5, 4, 3)], out) == []
    np.testing.assert_array_equal(out[..., :6], np.moveaxis(np.indices(out.shape[:-1]), 0, -1))
    assert out[1, 2, 1, ..., 6].ravel().tolist() == [i % 32 for i in range(60)]


class Scale(Struct):
    factor = Field(asc.float32)
    count = Field(asc.uint32)


@simt.function
def scaled(x, y, scale, to_float: asc.ConstExpr[bool]):
    for i in range(simt.thread_idx.x, 100, 64):
        if i >= scale.count:
            return
        value, pair = x[i], [x[i], 1]
        if to_float:
            value = value * scale.factor
            pair[0] = float(pair[0]) / 4
        y[i] = value + pair[0]


@asc.jit
def calling(x, y, scale):
    simt.vf_call(scaled, 64, x + 1, y, scale, to_float=True)


def test_a_branch_on_a_constant_may_change_a_type():
    x = np.arange(101, dtype=np.uint8)
    for launching, first in ((lambda *given: scaled[1, 64](*given, True), 0), (calling[1], 1)):
        y = np.zeros(100, np.float32)
        assert found(launching, x, y, Scale(factor=0.5, count=90)) == []
        np.testing.assert_array_equal(y, np.r_[x[first:][:90] * 0.75, np.zeros(10)])


def test_a_list_that_a_callee_changes_keeps_other_threads_items():
    @simt.function
    def bump(pair):
        pair[0] += 10

    @simt.function
    def body(v):
        pair = [v, 0]
        twin = pair
        if v % 2:
            bump(pair)
        else:
            twin[1] = 100
        return pair[0] + pair[1]

    assert mapped(body, np.int32, np.arange(4, dtype=np.int32)).tolist() == [100, 11, 102, 13]


def test_a_list_that_some_threads_returned_stays_as_it_was():
    @simt.function
    def pair(v):
        both = [v, 0]
        if v % 2:
            return both
        both[1] = 100
        return both

    @simt.function
    def body(v):
        return sum(pair(v))

    assert mapped(body, np.int32, np.arange(4, dtype=np.int32)).tolist() == [100, 1, 102, 3]


def test_each_declaration_is_one_shared_array():
    @simt.function
    def exchanged(v):
        first, second = simt.shared(asc.int32, 4), simt.shared(asc.int32, 4)
        i = simt.thread_idx.x
        simt.syncthreads()
        first[i], second[i] = v, 10 * v
        simt.syncthreads()
        return first[3 - i] + second[i]

    @simt.function
    def body(y):
        i = simt.thread_idx.x
        y[i] = exchanged(exchanged(i))

    y = np.zeros(4, np.int32)
    assert sum(buffer.size for buffer in run(body[1, 4], y).trace.buffers) == 2 * 16
    assert y.tolist() == [60, 141, 222, 303]


def test_a_row_of_a_shared_array_is_a_pointer_into_it():
    @simt.function
    def body(y):
        i, tile = simt.thread_idx.x, simt.shared(asc.int32, (2, 2, 3))
        row = tile[i // 3 % 2][i // 6]
        tile[i // 6, i // 3 % 2][i % 3] = i
        simt.syncthreads()
        y[i] = row[i % 3]

    y = np.zeros(12, np.int32)
    assert found(body[1, 12], y) == []
    np.testing.assert_array_equal(y, np.arange(12).reshape(2, 2, 3).swapaxes(0, 1).ravel())


def test_recursion_and_declared_types():
    @simt.function
    def steps(n: asc.uint32):
        return 0 if n == 1 else 1 + steps(3 * n + 1 if n & 1 else n >> 1)

    @simt.function
    def body(v):
        total: asc.uint8 = 250
        parts: list[simt.Value] = [steps(v) for _ in ((1,) if v.dtype == asc.int8 else ())]
        total += sum(parts)
        return total

    assert mapped(body, np.int32, np.array([1, 2, 3, 6, 7], np.int8)).tolist() == [250, 251, 1, 2, 10]


@pytest.mark.parametrize(
    ("body", "error", "words"),
    [
        ("s = 0\nif v > 1: s = v * 0.5", npuemu.UsageError, "`s` is int32, and cannot become float32"),
        ("s = v\nwhile s < 9: s += asc.int64(1)", npuemu.UsageError, "`s` is int32, and cannot become int64"),
        ("s = v / 2", npuemu.UsageError, "write `//`"),
        ("s = math.sqrt(v)", npuemu.UsageError, "cannot call `sqrt`"),
        ("s = asc.get_block_idx()", npuemu.UsageError, "cannot call `get_block_idx`"),
        ("s = v.sum()", npuemu.UsageError, "but no `sum`"),
        ("s = TABLE[v]", npuemu.UsageError, "only as its arguments"),
        ("s = x[v * 0.5]", npuemu.UsageError, "is an integer, not a value of float32"),
        ("s = []\ns.append(v)", npuemu.UsageError, "fixed length"),
        ("s = (x if v > 1 else y)[0]", npuemu.UnsupportedError, "different arrays"),
        ("s = (lambda: v)()", npuemu.UnsupportedError, "cannot contain `lambda: v`"),
        ("for s in range(v): pass\nelse: s = 1", npuemu.UnsupportedError, "a loop with `else`"),
    ],
)
def test_refusals_name_the_line(body, error, words):
    lines = ["v = x[simt.thread_idx.x]", *body.split("\n"), "y[simt.thread_idx.x] = s"]
    source = "@simt.function\ndef f(x, y):\n" + "".join(f"    {line}\n" for line in lines)
    with pytest.raises(error, match=r">:[45]: ") as raised:
        f = defined(source, simt=simt, asc=asc, math=__import__("math"), TABLE=np.arange(4))["f"]
        run(f[1, 4], np.arange(4, dtype=np.int32), np.zeros(4, np.int32))
    assert words in str(raised.value)


def test_a_chip_without_simt_refuses_both_forms():
    arguments = np.zeros(101, np.uint8), np.zeros(100, np.float32), Scale(factor=1, count=1)
    for launching in (lambda: scaled[1, 64](*arguments, True), lambda: calling[1](*arguments)):
        with npuemu.Device("Ascend910B1"), pytest.raises(npuemu.UnsupportedError, match="910B1 has no SIMT unit"):
            launching()
    with pytest.raises(npuemu.UsageError, match="launch it as scaled"):
        scaled(*arguments)
