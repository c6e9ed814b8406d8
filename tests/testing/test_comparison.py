"""The vendor's rules, and what a comparison says of its misses."""

import gc
import inspect
import weakref

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kernels import E, operands, queue_add, sync, tensor, ub

import npuemu
from npuemu import asc
from npuemu.testing import assert_close, compare, stores, watch_stores


@pytest.mark.parametrize(
    ("dtype", "rule", "limit"),
    [
        (np.float16, "standard", 2**-10),
        (ml_dtypes.bfloat16, "standard", 2**-7),
        (np.float32, "standard", 2**-13),
        (np.float32, "hifloat32", 2**-11),
        (ml_dtypes.float8_e4m3fn, "standard", 2**-3),
        (ml_dtypes.float8_e5m2, "standard", 2**-2),
    ],
)
def test_the_standard_bounds_the_mean_and_ten_times_it_the_maximum(dtype, rule, limit):
    def judge(errors):
        return compare(np.ones(100, dtype), 1 / (1 + np.array(errors) * limit), rule=rule)

    assert judge([0.99] * 100)
    assert judge([9.9] + [0] * 99)
    assert judge([10.1] + [2] + [0] * 98).misses.tolist() == [0]
    mean = judge([0] * 50 + [2.02] * 50)
    assert (mean.passed, mean.misses.tolist()) == (False, list(range(50, 100)))


def test_the_standard_divides_by_no_less_than_its_floor():
    golden = np.zeros(100)
    assert compare(np.float32([1e-10] + [0] * 99), golden)
    assert not compare(np.float32([2e-10] + [0] * 99), golden)


@pytest.mark.parametrize(("dtype", "limit"), [(np.float16, 1e-3), (np.float32, 1e-4)])
def test_the_double_rule_bounds_the_error_and_the_share(dtype, limit):
    actual, golden = np.ones(round(2 / limit), dtype), np.full(round(2 / limit), 1 + 0.9 * limit)
    golden[:2] = 1 + 1.1 * limit
    assert compare(actual, golden, rule="double")
    golden[2] = golden[0]
    assert not compare(actual, golden, rule="double")


@given(st.integers(0, 2**32), st.sampled_from([0, 1e-3, 0.1]), st.sampled_from([0, 1e-2]), st.sampled_from([0, 0.3]))
def test_limits_agree_with_isclose(seed, rtol, atol, share):
    random = np.random.default_rng(seed)
    golden = random.normal(size=40)
    actual = golden + random.normal(size=40) * random.choice([0, 0, 0, 1e-3, 0.1], 40)
    for array in (actual, golden):
        array[random.integers(4, size=2)] = random.choice([np.nan, np.inf, -np.inf], 2)
    misses = np.flatnonzero(~np.isclose(actual, golden, rtol, atol, equal_nan=True))
    comparison = compare(actual, golden, rtol=rtol, atol=atol, share=share)
    assert (comparison.passed, comparison.misses.tolist()) == (len(misses) / 40 <= share, misses.tolist())


def test_nan_and_infinity_match_only_themselves():
    special = np.float32([np.nan, np.inf, -np.inf, 1])
    assert compare(special, special.copy())
    for limits in ({}, {"rule": "exact"}, {"atol": np.inf}, {"rtol": 9}):
        assert len(compare(special, np.roll(special, 1), **limits).misses) == 4


def test_integers_must_be_equal_however_large():
    large = np.int64([2**62, -(2**62)])
    assert compare(large, large + np.int64([0, 1])).misses.tolist() == [1]
    assert compare(large, large + np.int64([1, 2]), atol=1).misses.tolist() == [1]
    assert compare(np.uint8([0, 255]), np.uint8([1, 0]), atol=1).misses.tolist() == [1]


def test_each_element_may_have_its_own_bound():
    assert compare(np.zeros((2, 2)), np.ones((2, 2)), atol=[2, 0.5]).misses.tolist() == [1, 3]


def test_shapes_must_agree_unless_one_is_flat():
    values = np.arange(6, dtype=np.int32)
    assert compare(values.reshape(2, 3), values) and compare(values, values.reshape(2, 3))
    assert "(2, 3), and the golden (3, 2)" in compare(values.reshape(2, 3), values.reshape(3, 2)).headline
    assert not compare(values[:1], values) and not compare(values[:0], values)


@pytest.mark.parametrize(
    ("limits", "words"),
    [
        ({}, "no limit for a result in float64"),
        ({"rule": "loose"}, "rule must be one of"),
        ({"rule": "exact", "rtol": 0.1}, "its own limits"),
        ({"share": 1}, "share is a fraction"),
        ({"rtol": float("nan")}, "rtol is a fraction"),
        ({"atol": -1}, "atol must be 0 or more"),
        ({"atol": [1, 2]}, "does not fit"),
        ({"atol": "1"}, "real numbers"),
        ({"tile": 0}, "tile is a positive"),
    ],
)
def test_wrong_limits_are_named(limits, words):
    with pytest.raises(npuemu.UsageError, match=words):
        compare(np.ones(3), np.ones(3), **limits)


@pytest.mark.parametrize(
    ("shape", "wrong", "tile", "words"),
    [
        (1000, np.s_[992:], None, "all are in the last 8 elements"),
        (1000, np.s_[960:970], 64, "last tile of the array, which has 40 of 64"),
        ((9, 100), np.s_[:4, 96:], None, "last 4 columns, in 4 of 9 rows"),
        ((16, 100), np.s_[:, 70], 64, "last tile of a row, which has 36 of 64"),
        (1024, np.s_[63::64], 64, "last 1 element of a tile"),
        ((9, 100), np.s_[:, 3:5], None, "in 9 ranges of 2, one every 100 elements"),
        ((9, 100), np.s_[:, 3:5], None, "3 more, then\n    [8, 3] to [8, 4] (2): the first is 7 and should be 0"),
    ],
)
def test_misses_are_placed(shape, wrong, tile, words):
    actual = np.zeros(shape, np.int8)
    actual[wrong] = 7
    assert words in str(compare(actual, np.zeros_like(actual), tile=tile))


def test_scattered_misses_are_no_tail():
    actual = np.zeros((10, 100), np.int8)
    actual.flat[[5, 777, 999]] = 1
    assert "tail" not in str(compare(actual, np.zeros_like(actual), tile=64))


def test_a_wrong_tail_that_a_share_hides_is_still_shown():
    actual, golden = np.ones((2, 100_000), np.float32)
    actual[-8:] = 0
    with pytest.warns(UserWarning, match=r"(?s)passed, with misses in 8 of.*last 8 elements"):
        assert_close(actual, golden, rtol=1e-6, atol=1e-9, share=1e-4)
    with pytest.raises(AssertionError, match="MISMATCH in 8 of"):
        assert_close(actual, golden)


def test_hints_tell_rounding_from_mistakes():
    assert "no kernel can do better" in str(compare(np.float16([1e-7]), [1e-7]))
    assert "goldens near zero" in str(compare(np.float32([10, 2e-6]), [10, 1e-6]))
    assert "all its bits set" in str(compare(np.int32([-1]).view(np.float32), [1]))
    assert "hint" not in str(compare(np.float32([10, 2]), [10, 1e-6]))


@asc.jit
def patchwork(x, z):
    """Block b fills 8 of each 16 elements of its 64, and then one of them again."""
    start, local = asc.get_block_idx() * 64, ub(0)
    asc.data_copy(local, tensor(x), 32)
    sync(E.MTE2_MTE3)
    asc.data_copy(tensor(z + start), local, asc.DataCopyParams(4, 1, 0, 1))
    sync(E.MTE3_S)
    tensor(z + start).set_value(17, 5.0)


def line_of(words):
    lines, first = inspect.getsourcelines(patchwork.fn)
    return first + next(number for number, line in enumerate(lines) if words in line)


@pytest.fixture
def patched():
    whole = np.zeros(8 + 3 * 64, np.float32)
    with watch_stores(), npuemu.Device(check="off"):
        patchwork[3](np.ones(32, np.float32), whole[8:])
    return whole


def test_every_element_is_traced_to_its_last_store(patched):
    who = stores.authors(patched, np.arange(patched.size))
    found = [None if i == stores.NOBODY else (who.writers[i].core, who.writers[i].site.line) for i in who.indices]
    expected = [None] * 8
    for block in range(3):
        own = ([(f"vector core {block}", line_of("DataCopyParams"))] * 8 + [None] * 8) * 4
        own[17] = (f"vector core {block}", line_of("set_value"))
        expected += own
    assert found == expected


def test_misses_in_a_view_name_their_core_and_line(patched):
    view = patched[8:].reshape(3, 64).T[::-1]
    golden = view.copy()
    golden[63 - 17, 2] = golden[63 - 8, 0] = golden[63, 0] = golden[62, 1] = 9
    text = str(compare(view, golden))
    assert (
        f"1 stored by test_comparison.py:{line_of('set_value')}  tensor(z + start).set_value(17, 5.0)\n"
        "    on vector core 2 (block 2): 1\n" in text
    )
    assert "on vector core 0 (block 0): 1, vector core 1 (block 1): 1\n" in text
    assert "1 stored by no core" in text
    assert "stores: unknown" in str(compare(view.copy(), golden))


def test_a_later_launch_takes_over_only_what_it_stores(patched):
    x, y, _ = operands(64)
    with watch_stores(), watch_stores():
        queue_add[1](x, y, patched[8:72], 64, 64, 1)
    text = str(compare(patched, patched + 1))
    assert "64 stored by kernels.py" in text and "62 stored by test_comparison.py" in text
    assert "in an earlier launch, on vector core 1" in text and "    on vector core 0 (block 0): 64" in text


def test_a_timing_only_launch_is_named_as_the_cause():
    x, y, z = operands(64)
    with watch_stores(), npuemu.Device(timing_only=True):
        queue_add[1](x, y, z, 64, 64, 1)
    assert "timing-only" in str(compare(z, x + y))
    for timing_only in (False, True):
        with watch_stores(), npuemu.Device(timing_only=timing_only):
            queue_add[1](x, y, z, 64, 64, 1)
    assert "64 stored by" in str(compare(z, x - y))


def test_forgotten_stores_are_not_taken_for_missing_ones(monkeypatch):
    monkeypatch.setattr(stores, "MAX_STORES", 2)
    x, y, z = operands(256)
    with watch_stores():
        queue_add[1](x, y, z, 256, 64, 1)
    assert "128 stored by no core in the stores still remembered" in str(compare(z, -z))


def test_watching_keeps_no_array_alive_and_changes_no_time():
    x, y, z = operands(256)
    with npuemu.Device() as device:
        queue_add[2](x, y, z, 128, 64, 2)
        with watch_stores():
            queue_add[2](x, y, z, 128, 64, 2)
    assert device.launches[0].cycles == device.launches[1].cycles
    reference, identity = weakref.ref(z), id(z)
    del z
    gc.collect()
    assert reference() is None
    assert identity not in [owner for owner, _, _ in stores._ledger.histories]
