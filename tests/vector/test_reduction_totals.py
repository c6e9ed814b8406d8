"""The reductions of a whole tensor."""

import numpy as np
import pytest
import reduction_model as model
from kernels import ran
from ub_image import assert_same, at, fault, launch, noise, put, run, warnings

from npuemu import asc

DST, TMP, SRC = 0x28, 0x100, 0x6000
H, F = np.float16, np.float32
REPEATS = [1, 2, 5, 32, 33, 65, 130, 300]


def scratch_elements(dtype, repeats, indexed):
    """What the vendor's page asks for."""
    per_block = 32 // np.dtype(dtype).itemsize
    outputs = [2 * max(repeats, 1)]
    while indexed and (len(outputs) == 1 or outputs[-1] > 2):
        outputs.append(-(-outputs[-1] // (8 * per_block)) * 2)
    return sum(-(-count // per_block) * per_block for count in outputs)


def outside_scratch(image, tmp_bytes):
    return np.delete(image, np.s_[TMP : TMP + tmp_bytes])


def case(seed, by_count):
    """A type, an image, the end of the call, each repeat's lanes and the stride between repeats."""
    rng = np.random.default_rng([seed, by_count])
    dtype, repeats = (H, F)[seed % 2], REPEATS[seed // 2 % len(REPEATS)]
    width = 256 // np.dtype(dtype).itemsize
    image = put(noise(seed), SRC, model.awkward(rng, dtype, 400 * width))
    if by_count:
        count = repeats * width - int(rng.integers(width) if rng.random() < 0.8 else 0)
        return dtype, image, (count,), model.active_lanes(width, count, 0, True), 8
    mask, stride = model.any_mask(rng, width), int(rng.integers(11))
    return dtype, image, (mask, repeats, stride), model.active_lanes(width, mask, repeats), stride


@pytest.mark.parametrize("seed", range(32))
@pytest.mark.parametrize("by_count", [True, False])
def test_sum_agrees_with_the_model(by_count, seed):
    dtype, image, tail, rows, stride = case(seed, by_count)
    after = run(lambda: asc.reduce_sum(at(DST, dtype), at(SRC, dtype), at(TMP, dtype, len(rows)), *tail), image)
    model.store(image, DST, model.total(image, dtype, SRC, rows, stride, in_turn=by_count))
    used = 0 if by_count else len(rows) * np.dtype(dtype).itemsize
    assert_same(outside_scratch(after, used), outside_scratch(image, used), dtype)


@pytest.mark.parametrize("seed", range(32))
@pytest.mark.parametrize("by_count", [True, False])
@pytest.mark.parametrize("indexed", [True, False])
def test_max_and_min_agree_with_the_model(indexed, by_count, seed):
    dtype, image, tail, rows, stride = case(seed, by_count)
    size = np.dtype(dtype).itemsize
    kind, call = ("max", asc.reduce_max) if seed < 16 else ("min", asc.reduce_min)
    room = scratch_elements(dtype, tail[0] * size // 256 if by_count else len(rows), indexed)
    after = run(lambda: call(at(DST, dtype), at(SRC, dtype), at(TMP, dtype, room), *tail, indexed), image)
    value, index = model.extreme(image, kind, dtype, SRC, rows, stride)
    model.store(image, DST, value, *[np.array(index, f"u{size}")] * indexed)
    assert_same(outside_scratch(after, room * size), outside_scratch(image, room * size))


@pytest.mark.parametrize("place", [0, 63, 64, 2047, 2048, 6399, 6400, 6409])
def test_finds_the_index_through_every_pass_with_the_source_as_scratch(place):
    values = np.zeros(6410, F)
    values[place] = -7
    after = run(lambda: asc.reduce_min(at(DST, F), at(SRC, F), at(SRC, F), 6410, True), put(noise(), SRC, values))
    assert (after[DST:].view(F)[0], after[DST:].view(np.uint32)[1]) == (-7, place)


def test_four_passes():
    values = np.zeros(8 * 2100, F)
    values[8 * 2077 + 3] = 1
    image = put(noise(), SRC, values)
    after = run(lambda: asc.reduce_max(at(DST, F), at(SRC, F), at(TMP, F), 8, 2100, 1, cal_index=True), image)
    assert after[DST:].view(np.uint32)[1] == 8 * 2077 + 3


def test_repeats_are_added_in_turn_by_count_and_as_a_tree_by_mask():
    values = np.zeros((4, 128), H)
    values[:, 0] = 2048, 1, 1, 1

    def body():
        asc.reduce_sum(at(DST, H), at(SRC, H), at(TMP, H), count=512)
        asc.reduce_sum(at(DST + 2, H), at(SRC, H), at(TMP, H), mask=128, repeat_time=4, src_rep_stride=8)

    assert run(body, put(noise(), SRC, values))[DST:].view(H)[:2].tolist() == [2048, 2050]


@pytest.mark.parametrize("tail", [(8320,), (128, 65, 8), ([2**64 - 1] * 2, 65, 8)])
def test_the_vendors_sum(tail):
    after = run(lambda: asc.reduce_sum(at(DST, H), at(SRC, H), at(TMP, H), *tail), put(noise(), SRC, np.ones(8320, H)))
    assert after[DST:].view(H)[0] == 8320


def test_in_counter_mode_the_mask_is_a_count():
    def body():
        asc.set_mask_count()
        asc.reduce_max(at(DST, F), at(SRC, F), at(TMP, F), 150, 1, 8, True)
        asc.reduce_sum(at(DST + 8, F), at(SRC, F), at(TMP, F), 150, 1, 8)
        asc.set_mask_norm()

    after = run(body, put(noise(), SRC, np.arange(256, dtype=F)))[DST:]
    assert (after.view(F)[0], after.view(np.uint32)[1], after.view(F)[2]) == (149, 149, 149 * 75)


def test_nothing_to_reduce_writes_nothing():
    def body():
        for call in (asc.reduce_sum, asc.reduce_max):
            call(at(DST, F), at(SRC, F), at(TMP, F), 0)
            call(at(DST, F), at(SRC, F), at(TMP, F), 64, 0, 8)

    assert_same(run(body, noise()), noise())


def test_a_sum_by_count_goes_through_the_scalar_unit():
    names = ran(launch(lambda: asc.reduce_sum(at(DST, F), at(SRC, F), at(TMP, F), 1000)))
    flags = [f"{verb}_flag {pipes} (library)" for pipes in ("V_S", "S_V", "S_MTE3") for verb in ("set", "wait")]
    assert names[2:-2] == ["whole_reduce_sum", *flags[:2], "set_value", *flags[2:]]


def test_warnings():
    assert warnings(lambda: asc.reduce_max(at(DST, F), at(SRC, F), at(TMP, F, 8), 64 * 5))[0] == "overrun"
    assert warnings(lambda: asc.reduce_max(at(DST, H), at(SRC, H), at(TMP, H), 65537, True)) == ["integer-overflow"]
    notes = launch(lambda: asc.reduce_sum(at(DST, F), at(SRC, F), at(TMP, F), 64, 256, 8)).findings
    assert any("8 bits" in note.message for note in notes)


@pytest.mark.parametrize(
    ("code", "body"),
    [
        ("dtype", lambda: asc.reduce_sum(at(DST, "int32"), at(SRC, "int32"), at(TMP, "int32"), 8)),
        ("dtype", lambda: asc.reduce_min(at(DST, F), at(SRC, F), at(TMP, H), 8)),
        ("misaligned", lambda: asc.reduce_max(at(DST + 4, F), at(SRC, F), at(TMP, F), 8, True)),
        ("misaligned", lambda: asc.reduce_sum(at(DST, F), at(SRC, F), at(TMP + 4, F), 64, 2, 8)),
        ("out-of-bounds", lambda: asc.reduce_sum(at(DST, F), at(SRC, F), at(TMP, F), 50000)),
        ("out-of-bounds", lambda: asc.reduce_max(at(DST, F), at(SRC, F), at(TMP, F), 64, 2**31 - 1, 8)),
    ],
)
def test_faults(code, body):
    assert fault(body) == code
