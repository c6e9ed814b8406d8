"""Sorts and merges."""

import numpy as np
import pytest
import rearrangement_model as model
from reduction_model import awkward
from ub_image import assert_same, at, fault, launch, noise, put, run, warnings

import npuemu
from npuemu import asc

DST, SRC, INDEX, TMP, OUT = 0x400, 0x8000, 0xC000, 0x10000, 0x18000
H, F, U32 = np.float16, np.float32, np.uint32


def records(rng, dtype, count):
    return list(zip(awkward(rng, dtype, count + 1), rng.integers(2**32, size=count, dtype=U32), strict=False))


def unsorted(seed, runs):
    dtype = (H, F)[seed % 2]
    given = records(np.random.default_rng(seed), dtype, 32 * runs)
    image = put(noise(seed), SRC, np.array([score for score, _ in given], dtype))
    return dtype, given, put(image, INDEX, np.array([index for _, index in given], U32))


def lists_at(dtype, *addresses):
    return asc.MrgSortSrcList(at(0, dtype).dtype, *[at(address, dtype) for address in addresses])


@pytest.mark.parametrize("seed", range(24))
def test_runs_agree_with_the_model(seed):
    runs = seed % 5
    dtype, given, image = unsorted(seed, runs)

    def body():
        if seed % 3:
            asc.sort32(at(DST, dtype), at(SRC, dtype), at(INDEX, U32), runs)
        else:
            asc.sort(at(DST, dtype), at(SRC, dtype), at(INDEX, U32), at(TMP, dtype), runs)

    expected = [record for i in range(runs) for record in model.ranked(given[32 * i : 32 * i + 32])]
    assert_same(run(body, image), put(image, DST, model.packed(expected)))


@pytest.mark.parametrize("runs", [1, 2, 3, 4, 5, 6, 7, 8, 13, 15, 16, 17, 21, 34])
def test_a_full_sort_from_concat_to_extract(runs):
    dtype, given, image = unsorted(runs, runs)
    room = 256 * runs // np.dtype(dtype).itemsize

    def body():
        scores = asc.LocalTensor(at(0, dtype).dtype)
        asc.adv.concat(scores, at(SRC, dtype), at(TMP, dtype), runs)
        asc.sort(at(DST, dtype, room), scores, at(INDEX, U32), at(TMP, dtype, room), runs, is_full_sort=True)
        asc.pipe_barrier(asc.PipeID.PIPE_V)
        asc.adv.extract(at(OUT, dtype), at(INDEX, U32), at(DST, dtype, room), runs)

    after, expected = run(body, image), model.ranked(given)
    put(image, DST, model.packed(expected))
    put(image, OUT, np.array([score for score, _ in expected], dtype))
    put(image, INDEX, np.array([index for _, index in expected], U32))
    assert_same(np.delete(after, np.s_[TMP : TMP + 256 * runs]), np.delete(image, np.s_[TMP : TMP + 256 * runs]))


@pytest.mark.parametrize("seed", range(48))
@pytest.mark.parametrize("suspends", [False, True])
def test_a_merge_agrees_with_the_model(suspends, seed):
    rng, dtype, image = np.random.default_rng(seed), (H, F)[seed % 2], noise(seed)
    count, lengths = 2 + seed % 3, rng.integers(40, size=4).tolist()
    addresses = [SRC + 0x400 * i + 8 * int(rng.integers(4)) for i in range(count)]
    lists = [records(rng, dtype, length) for length in lengths[:count]]
    if seed % 8:  # and otherwise the lists are not sorted, which the hardware does not notice
        lists = [model.ranked(one) for one in lists]
    for address, one in zip(addresses, lists, strict=True):
        put(image, address, model.packed(one))
    sorted_num, result = [0] * 4, []

    def body():
        sources, valid = lists_at(dtype, *addresses), (1 << count) - 1
        if seed < 24:
            asc.mrg_sort(at(DST, dtype), sources, asc.MrgSort4Info(lengths, suspends, valid, 1))
        else:
            asc.mrg_sort(at(DST, dtype), sources, lengths, sorted_num, valid, 1, suspends)
        result[:] = [taken.value for taken in asc.get_mrg_sort_result()]

    after, (expected, taken) = run(body, image), model.merged(lists, suspends)
    assert_same(after, put(image, DST, model.packed(expected)))
    assert result == taken + [0] * (4 - count)
    assert sorted_num == (result if suspends and seed >= 24 else [0] * 4)


def test_each_repeat_merges_the_next_four_lists():
    rng = np.random.default_rng(1)
    lists = [model.ranked(records(rng, F, 32)) for _ in range(8)]
    image = put(noise(), SRC, model.packed([record for one in lists for record in one]))

    def body():
        asc.mrg_sort(at(DST, F), lists_at(F, *range(SRC, SRC + 1024, 256)), asc.MrgSort4Info([32] * 4, repeat_times=2))

    expected = model.merged(lists[:4])[0] + model.merged(lists[4:])[0]
    assert_same(run(body, image), put(image, DST, model.packed(expected)))


def test_a_merge_takes_longer_with_longer_lists():
    def cycles(length):
        info = asc.MrgSort4Info([length] * 2, valid_bit=3)
        return launch(lambda: asc.mrg_sort(at(DST, F), lists_at(F, SRC, INDEX), info)).cycles

    assert cycles(1024) - cycles(512) == 2 * (cycles(512) - cycles(256)) > 0


def test_lengths_and_offsets_count_elements():
    found = []
    launch(
        lambda: found.extend([asc.get_sort_len(100), asc.get_sort_offset(10), asc.get_sort_len(3, dtype=asc.float16)])
    )
    assert [number.value for number in found] == [200, 20, 12]


def test_warnings():
    two = asc.MrgSort4Info([8, 8], valid_bit=3, repeat_times=2)
    assert warnings(lambda: asc.mrg_sort(at(DST, F), lists_at(F, SRC, SRC + 64), two)) == ["bad-value"]
    one = asc.MrgSort4Info([8, 8], valid_bit=3)
    assert warnings(lambda: asc.mrg_sort(at(SRC, F), lists_at(F, SRC, SRC + 64), one)) == ["overlap"]
    assert warnings(lambda: asc.sort32(at(DST, F, 32), at(SRC, F), at(INDEX, U32), 1)) == ["overrun"]


@pytest.mark.parametrize(
    "body",
    [
        lambda: asc.mrg_sort4(at(DST, F), lists_at(F, SRC, SRC), asc.MrgSort4Info([1, 1])),
        lambda: asc.rp_sort16(at(DST, F), at(SRC, F), 1),
        lambda: asc.proposal_concat(at(DST, F), at(SRC, F), 1, 4),
        lambda: asc.proposal_extract(at(DST, F), at(SRC, F), 1, 4),
    ],
)
def test_region_proposals_are_refused(body):
    with pytest.raises(npuemu.UnsupportedError, match="Atlas A2 does not have"):
        launch(body)


@pytest.mark.parametrize(
    ("code", "body"),
    [
        ("dtype", lambda: asc.sort32(at(DST, U32), at(SRC, U32), at(INDEX, U32), 1)),
        ("dtype", lambda: asc.sort32(at(DST, F), at(SRC, F), at(INDEX, "int32"), 1)),
        ("dtype", lambda: asc.adv.extract(at(OUT, F), at(INDEX, F), at(DST, F), 1)),
        ("field-overflow", lambda: asc.sort(at(DST, F), at(SRC, F), at(INDEX, U32), at(TMP, F), 256)),
        ("field-overflow", lambda: asc.MrgSort4Info([4096, 1, 1, 1])),
        ("bad-value", lambda: asc.mrg_sort(at(DST, F), lists_at(F, SRC, SRC), asc.MrgSort4Info([1, 1], False, 5))),
        ("misaligned", lambda: asc.mrg_sort(at(DST, F), lists_at(F, SRC, SRC + 4), asc.MrgSort4Info([1, 1], False, 3))),
    ],
)
def test_faults(code, body):
    assert fault(body) == code
