"""The reductions of repeats, blocks and pairs."""

import numpy as np
import pytest
import reduction_model as model
from ub_image import assert_same, at, fault, launch, noise, put, run, warnings

from npuemu import asc

DST, SRC = 0x400, 0x4000
H, F = np.float16, np.float32
CALLS = {
    "whole_reduce_sum": lambda d, s, mask, n, strides, _: asc.whole_reduce_sum(d, s, mask, n, *strides),
    "whole_reduce_max": lambda d, s, mask, n, strides, order: asc.whole_reduce_max(d, s, mask, n, *strides, order),
    "whole_reduce_min": lambda d, s, mask, n, strides, order: asc.whole_reduce_min(d, s, mask, n, *strides, order),
    "repeat_reduce_sum": lambda d, s, mask, n, to, _: asc.repeat_reduce_sum(d, s, n, mask, 5, to[1], to[0], to[2]),
    "block_reduce_sum": lambda d, s, mask, n, strides, _: asc.block_reduce_sum(d, s, n, mask, *strides),
    "block_reduce_max": lambda d, s, mask, n, strides, _: asc.block_reduce_max(d, s, n, mask, *strides),
    "block_reduce_min": lambda d, s, mask, n, strides, _: asc.block_reduce_min(d, s, n, mask, *strides),
    "pair_reduce_sum": lambda d, s, mask, n, strides, _: asc.pair_reduce_sum(d, s, n, mask, *strides),
}


@pytest.mark.parametrize("seed", range(32))
@pytest.mark.parametrize("name", CALLS)
def test_agrees_with_the_model(name, seed):
    rng = np.random.default_rng([seed, *name.encode()])
    dtype, counter = (H, F)[seed % 2], rng.random() < 0.3
    size, (scope, _, kind) = np.dtype(dtype).itemsize, name.split("_")
    width = 256 // size
    order = list(asc.ReduceOrder)[seed // 2 % 4 if scope == "whole" and kind != "sum" else 2]
    repeats, strides = int(rng.integers(6)), rng.integers([4, 4, 20]).tolist()
    mask = int(rng.integers(5 * width)) if counter else model.any_mask(rng, width)
    dst = DST + int(rng.integers(4)) * {"pair": 32, "block": 8 * size}.get(scope, 2 * size)
    image = put(noise(seed), SRC, model.awkward(rng, dtype, 2048))

    def body():
        if counter:
            asc.set_mask_count()
        CALLS[name](at(dst, dtype), at(SRC, dtype), mask, repeats, strides, order)
        asc.set_mask_norm()

    group = {"pair": 2, "block": 32 // size}.get(scope, width)
    rows = model.active_lanes(width, mask, repeats, counter)
    expected = model.reduce_groups(image, kind, group, dtype, dst, SRC, rows, strides, order.name[6:])
    assert_same(run(body, image), expected, dtype)


def test_a_sum_is_a_tree_and_not_a_sequence():
    """In turn, 2048 swallows each 1. In a tree, the second pair makes 2, which survives."""
    image = put(noise(), SRC, H([2048, 1, 1, 1]))
    after = run(lambda: asc.whole_reduce_sum(at(DST, H), at(SRC, H), 4, 1, 1, 1, 8), image)
    assert after[DST:].view(H)[0] == 2050


def test_the_vendors_pairs():
    image = put(noise(), SRC, H([1, 1, 1, -1, 2, 2, -1, 2, 3, 3, 3, -1, 4, 4, -2, 4]))
    after = run(lambda: asc.pair_reduce_sum(at(DST, H), at(SRC, H), 1, 16, 1, 1, 8), image)
    assert after[DST:].view(H)[:8].tolist() == [2, 0, 4, 1, 6, 2, 8, 2]


def test_the_vendors_indices_read_as_halves():
    rows = np.repeat(H([1, 2, 3]), 128).reshape(3, 128)
    rows[[0, 1, 2], [52, 100, 19]] = 11, 12, 13
    after = run(lambda: asc.whole_reduce_max(at(DST, H), at(SRC, H), 128, 3, 1, 1, 8), put(noise(), SRC, rows))
    assert_same(after[DST : DST + 12], H([11, 3.09944e-06, 12, 5.96046e-06, 13, 1.13249e-06]))


def test_uses_the_mask_register_if_told_to():
    def body():
        asc.set_vector_mask(3, asc.float32, asc.MaskMode.NORMAL)
        asc.whole_reduce_sum(at(DST, F), at(SRC, F), 64, 1, 1, 1, 8, is_set_mask=False)

    assert run(body, put(noise(), SRC, F([1, 2, 4, 8])))[DST:].view(F)[0] == 7


def test_reduces_in_place_but_not_into_a_later_repeat():
    image = put(noise(), SRC, np.ones(256, F))
    after = run(lambda: asc.block_reduce_sum(at(SRC, F), at(SRC, F), 4, 64, 1, 1, 8), image)
    assert after[SRC:].view(F)[:33].tolist() == [8] * 32 + [1]
    assert warnings(lambda: asc.block_reduce_sum(at(SRC + 256, F), at(SRC, F), 4, 64, 1, 1, 8)) == ["overlap"]


@pytest.mark.parametrize(("call", "measured"), [(asc.whole_reduce_sum, 3), (asc.whole_reduce_max, 7)])
def test_a_repeat_of_a_whole_reduction_takes_the_measured_cycles(call, measured):
    few, many = (launch(lambda n=n: call(at(DST, F), at(SRC, F), 64, n, 1, 1, 8)) for n in (10, 110))
    assert many.cycles - few.cycles == 100 * measured


@pytest.mark.parametrize(
    ("code", "body"),
    [
        ("dtype", lambda: asc.whole_reduce_sum(at(DST, "int32"), at(SRC, "int32"), 64, 1, 1, 1, 8)),
        ("dtype", lambda: asc.block_reduce_max(at(DST, F), at(SRC, H), 1, 64, 1, 1, 8)),
        ("misaligned", lambda: asc.whole_reduce_max(at(DST + 4, F), at(SRC, F), 64, 1, 1, 1, 8)),
        ("misaligned", lambda: asc.whole_reduce_sum(at(DST, F), at(SRC + 4, F), 64, 1, 1, 1, 8)),
        ("misaligned", lambda: asc.block_reduce_sum(at(DST + 16, F), at(SRC, F), 1, 64, 1, 1, 8)),
        ("misaligned", lambda: asc.pair_reduce_sum(at(DST + 16, H), at(SRC, H), 1, 64, 1, 1, 8)),
        ("field-overflow", lambda: asc.whole_reduce_sum(at(DST, F), at(SRC, F), 64, 256, 1, 1, 8)),
        ("field-overflow", lambda: asc.whole_reduce_sum(at(DST, F), at(SRC, F), 64, 1, 65536, 1, 8)),
        ("out-of-bounds", lambda: asc.whole_reduce_min(at(DST, F), at(SRC, F), 64, 200, 1, 1, 64)),
    ],
)
def test_faults(code, body):
    assert fault(body) == code
