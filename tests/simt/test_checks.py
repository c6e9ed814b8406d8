"""Faulty SIMT functions, each beside its mended twin, and what a timing-only launch makes of them."""

import numpy as np
import pytest
from diagnosis import says
from simt_launches import found, run

import npuemu
from npuemu import asc
from npuemu.asc.ext import simt

Bool = asc.ConstExpr[bool]
X = np.arange(1, 129, dtype=np.int32)


def diagnose(launching, wanted, **device):
    y = np.zeros(len(wanted), np.int32)
    assert found(launching, X.copy(), y, True, check="strict") == []
    np.testing.assert_array_equal(y, wanted)
    y = np.zeros_like(y)
    timed = found(launching, X.copy(), y, False, timing_only=True, **device)
    assert not y.any()
    faulty = found(launching, X.copy(), y, False, **device)
    assert timed == [finding for finding in faulty if "holds unwritten" not in finding.message]
    return faulty


def test_the_last_block_runs_past_an_array():
    @simt.function
    def body(x, y, mended: Bool):
        i = simt.block_idx.x * 64 + simt.thread_idx.x
        if i < 100 or not mended:
            y[i] = x[i]

    facts = "thread 36 of block 1 writes element 100 of `y`, which has 100", "28 threads"
    says(diagnose(body[2, 64], X[:100]), "warning[overrun]", ["y[i] = x[i]"], *facts)
    whole = np.zeros(128, np.int32)
    found(body[2, 64], X, whole[:100], False)
    assert not whole[100:].any()


def test_an_unsigned_index_wraps_out_of_ub():
    @simt.function
    def body(x, y, mended: Bool):
        tile, i = simt.shared(asc.int32, 64), simt.thread_idx.x + 8 * simt.thread_idx.y
        tile[i] = x[i]
        simt.syncthreads()
        y[i] = 0 if mended and i == 0 else tile[i - 1]

    facts = "thread (0, 0) of block 0 reads element 4294967295", "outside UB"
    says(diagnose(body[1, (8, 8)], X[:64] - 1), "error[out-of-bounds]", ["tile[i - 1]"], *facts)


@pytest.mark.parametrize("missing", [0, 1])
def test_a_missing_barrier(missing):
    @simt.function
    def body(x, y, mended: Bool):
        tile = simt.shared(asc.int32, 64)
        i = simt.thread_idx.x
        for first in (0, 64):
            tile[i] = x[first + i]
            if mended or missing != 0:
                simt.syncthreads()
            y[first + i] = tile[63 - i]
            if mended or missing != 1:
                simt.syncthreads()

    lines = ["tile[i] = x", "= tile[63 - i]"][:: -1 if missing else 1]
    says(diagnose(body[1, 64], X.reshape(2, 64)[:, ::-1].ravel()), "error[race]", lines, "thread 63", "of `tile`")


@pytest.mark.parametrize("launching", [(1, 24), (24, 1)], ids=["threads", "blocks"])
def test_a_sum_without_an_atomic(launching):
    @simt.function
    def body(x, y, mended: Bool):
        i = simt.block_idx.x + simt.thread_idx.x
        if mended:
            simt.atomic_add(y, x[i])
        else:
            y[0] += x[i]

    assert {(finding.severity, finding.code) for finding in diagnose(body[launching], [X[:24].sum()])} == {
        ("error", "race")
    }


@pytest.mark.parametrize("launching", [(1, 8), (8, 1)], ids=["threads", "blocks"])
@pytest.mark.parametrize(("step", "heading"), [(0, "warning[equal-writes]"), (1, "error[race]")])
def test_writes_to_one_address_are_judged_by_their_values(launching, step, heading):
    @simt.function
    def body(x, y, mended: Bool):
        i = simt.block_idx.x + simt.thread_idx.x
        if i == 0 or not mended:
            y[0] = x[i * step]

    assert [f"{f.severity}[{f.code}]" for f in diagnose(body[launching], [1])] == [heading]


def test_accesses_of_two_widths_meet():
    @simt.function
    def body(x, y, mended: Bool):
        i = simt.thread_idx.x
        y[i] = x[i]
        simt.reinterpret_cast(y, asc.uint8)[(4 * i + (1 if mended else 5)) % 32] = 1

    says(diagnose(body[1, 8], X[:8] + 256), "error[race]", ["y[i] = x[i]", "reinterpret_cast"], "thread 1 also writes")


def test_a_plain_store_races_with_another_blocks_atomic():
    @simt.function
    def body(x, y, mended: Bool):
        simt.atomic_add(y, 1)
        y[1 + simt.block_idx.x] = x[0]
        if simt.block_idx.x == 0 and not mended:
            y[0] = 1

    assert [finding.code for finding in diagnose(body[2, 1], [2, 1, 1])] == ["race"]


def test_a_race_between_blocks_names_the_lines_of_the_threads():
    @simt.function
    def body(x, y, mended: Bool):
        v = x[0] if mended else y[1 - simt.block_idx.x]
        y[simt.block_idx.x] = v + 1

    (finding,) = diagnose(body[2, 1], [2, 2])
    for words in ("error[race]", "v = x[0] if mended", "y[simt.block_idx.x] = v + 1", "launch twice"):
        assert words in str(finding)


def test_scattered_stores_race_only_where_they_meet():
    @simt.function
    def body(at, y):
        i = simt.block_idx.x * 500 + simt.thread_idx.x
        y[at[i]] = i

    at, y = np.random.default_rng(0).permutation(9000)[:2000], np.zeros(9000, np.int32)
    assert found(body[4, 500], at, y) == []
    assert y[at].tolist() == list(range(2000))
    at[1777] = at[3]
    (finding,) = found(body[4, 500], at, y)
    assert finding.code == "race"
    assert f"element {at[3]} of `y`" in str(finding)


def test_threads_that_return_miss_a_barrier():
    @simt.function
    def body(x, y, mended: Bool):
        i = simt.thread_idx.x
        if i >= 40 and not mended:
            return
        simt.syncthreads()
        y[i] = x[i]

    says(diagnose(body[1, 64], X[:64]), "error[divergent-barrier]", ["syncthreads"], "24 of the 64", "thread 40")


def test_shared_memory_starts_unwritten():
    @simt.function
    def body(x, y, mended: Bool):
        tile = simt.dynamic_shared(asc.int32)
        i = simt.thread_idx.x
        if i < 50 or mended:
            tile[i] = x[i]
        y[i] = tile[i]

    says(diagnose(body[1, 64, 256], X[:64]), "warning[unwritten]", ["y[i] = tile[i]"], "thread 50", "element 50")


@simt.function
def halved(value, by):
    return value // by


@simt.function
def fatal(x, y, mistake: asc.ConstExpr[str]):
    i = simt.thread_idx.x
    if mistake == "division-by-zero":
        y[i] = halved(x[i], i - 3)
    elif mistake == "step-limit":
        while i != 7:
            i += 2
    elif mistake == "wrapping":
        for _ in range(i, asc.uint32(2**32 - 1), asc.uint32(2**31)):
            pass
    elif mistake == "bad-value":
        if i < 5:
            some = 1
        y[i] = some
    elif mistake == "memory-full":
        y[i] = simt.shared(asc.float32, (217, 256))[0, 0]
    elif mistake == "misaligned":
        y[i] = simt.reinterpret_cast(x + 1, asc.int64)[0]
    elif mistake == "trap":
        assert x[i] < 5


@pytest.mark.parametrize(
    ("code", "line", "fact"),
    [
        ("division-by-zero", "value // by", "thread 3 of block 0"),
        ("step-limit", "while i != 7", "thread 0 of block 0 is still in this loop"),
        ("bad-value", "y[i] = some", "thread 5 of block 0 reads `some` before"),
        ("memory-full", "(217, 256)", "leaves 31 KiB for the SIMT data cache"),
        ("misaligned", "asc.int64", "multiple of 8"),
        ("trap", "assert", "thread 4"),
    ],
)
def test_fatal_mistakes_name_the_line_inside_the_function(code, line, fact):
    for timing_only in (False, True):
        findings = found(fatal[1, 8], X, np.zeros(8, np.int32), code, max_steps=200, timing_only=timing_only)
        says(findings, f"error[{code}]", [line], fact)


def test_a_counter_that_wraps_is_an_endless_loop():
    says(found(fatal[1, 8], X, X, "wrapping", max_steps=200), "error[step-limit]", ["for _ in range"])


def test_the_launch_bound():
    (finding,) = found(fatal[1, (32, 33)], X, X, "")
    assert "1056 threads, and its launch bound is 1024" in finding.message


@simt.function
def reverse(source, target, count):
    if simt.thread_idx.x < count:
        target[simt.thread_idx.x] = source[count - 1 - simt.thread_idx.x]


@asc.jit
def staged(x, y, mended: Bool, count: asc.ConstExpr[int] = 64):
    source, target = (asc.LocalTensor(asc.int32, asc.TPosition.VECCALC, at, 64) for at in (0, 256))
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    y_gm.set_global_buffer(y)
    asc.data_copy(source, x_gm, 32)
    asc.set_flag(asc.HardEvent.MTE2_V, 0)
    asc.data_copy(source[32:], x_gm[32:], 32)
    asc.wait_flag(asc.HardEvent.MTE2_V, 0)
    if mended:
        asc.set_flag(asc.HardEvent.MTE2_V, 1)
        asc.wait_flag(asc.HardEvent.MTE2_V, 1)
    simt.vf_call(reverse, 64, source, target, count)
    asc.adds(target, target, 1, count)
    simt.vf_call(reverse, 64, target, y, count)


def test_a_call_races_with_a_copy_only_in_the_bytes_that_it_touches():
    says(diagnose(staged[1], X[63::-1][::-1] + 1), "error[race]", ["source[32:]", "source, target"], "MTE2_V")
    assert found(staged[1], X, np.zeros(32, np.int32), False, 32) == []


def test_bytes_that_no_thread_wrote_are_followed_to_the_output():
    @asc.jit
    def kernel(x, y, mended: Bool):
        tile, y_gm = asc.LocalTensor(asc.int32, asc.TPosition.VECOUT, 0, 64), asc.GlobalTensor()
        y_gm.set_global_buffer(y)
        simt.vf_call(reverse, 64, x, tile, 64 if mended else 61)
        asc.set_flag(asc.HardEvent.V_MTE3, 0)
        asc.wait_flag(asc.HardEvent.V_MTE3, 0)
        asc.data_copy(y_gm, tile, 64)

    assert found(kernel[1], X, np.zeros(64, np.int32), True) == []
    (finding,) = found(kernel[1], X, np.zeros(64, np.int32), False)
    assert "unwritten bytes reach the output, at elements 61-63" in finding.message


def test_a_timing_only_launch_reruns_only_for_computed_addresses():
    @simt.function
    def body(x, y, through_ub: Bool):
        tile, i = simt.shared(asc.int32, 64), simt.thread_idx.x
        tile[i] = x[i]
        y[2 * (tile[i] if through_ub else x[i])] = x[i]

    for through_ub in (False, True):
        y = np.zeros(200, np.int32)
        timed = run(body[1, 64], X, y, through_ub, timing_only=True)
        assert not y.any()
        assert ("values-needed" in [finding.code for finding in timed.findings]) is through_ub
        assert timed.cycles == run(body[1, 64], X, y, through_ub).cycles

    with npuemu.Device("Ascend950", timing_only=True):
        body[1, 64](X, y, False)
        with pytest.raises(npuemu.UnsupportedError, match="earlier timing-only launch"):
            body[1, 64](y, np.zeros(200, np.int32), False)


@pytest.mark.parametrize("writer", [0, 5, 31])
def test_a_load_that_all_threads_share_races_with_any_ones_store(writer):
    @simt.function
    def body(x, y, mended: Bool):
        i = simt.thread_idx.x
        y[i] = x[i // 32]
        if mended:
            simt.syncthreads()
        if i == writer:
            x[0] = 7

    says(diagnose(body[1, 32], [1] * 32), "error[race]", ["x[i // 32]", "x[0] = 7"], "another thread reads")
