"""brcb, gatherb, gather_mask and bilinear_interpolation."""

import numpy as np
import pytest
import rearrangement_model as model
from kernels import ran
from ml_dtypes import bfloat16
from reduction_model import active_lanes, any_mask
from ub_image import assert_same, at, fault, launch, noise, put, run, warnings

from npuemu import asc

DST, SRC, AUX, WEIGHTS, TMP = 0x400, 0x4000, 0x8000, 0x9000, 0xA000
H, F, U16, U32 = np.float16, np.float32, np.uint16, np.uint32
TYPES = [np.int16, U16, H, bfloat16, np.int32, U32, F]


@pytest.mark.parametrize("seed", range(21))
def test_brcb_agrees_with_the_model(seed):
    dtype, image = TYPES[seed % 7], noise(seed)
    repeats, *strides = np.random.default_rng(seed).integers([0, 1, 0], [6, 4, 20]).tolist()
    after = run(lambda: asc.brcb(at(DST, dtype), at(SRC, dtype), repeats, asc.BrcbRepeatParams(*strides)), image)
    assert_same(after, model.brcb(image, np.dtype(dtype).itemsize, DST, SRC, repeats, *strides))


@pytest.mark.parametrize("seed", range(20))
def test_gatherb_agrees_with_the_model(seed):
    rng, dtype = np.random.default_rng(seed), (U16, U32)[seed % 2]
    repeats, *strides = rng.integers([6, 4, 20]).tolist()
    offsets = rng.integers(100, size=8 * repeats, dtype=U32) * 32
    image = put(noise(seed), AUX, offsets)

    def body():
        asc.gatherb(at(DST, dtype), at(SRC, dtype, 1600), at(AUX, U32), repeats, asc.GatherRepeatParams(*strides))

    assert_same(run(body, image), model.gatherb(image, DST, SRC, offsets, *strides))


@pytest.mark.parametrize("seed", range(7))
@pytest.mark.parametrize("reduce_mode", [False, True])
@pytest.mark.parametrize("pattern", range(8))
def test_gather_mask_agrees_with_the_model(pattern, reduce_mode, seed):
    rng, dtype, image = np.random.default_rng([seed, pattern]), TYPES[seed], noise(seed)
    size, mask, counts = np.dtype(dtype).itemsize, int(rng.integers(300)), []
    fields = rng.integers([3, 5, 12, 3]).tolist()

    def body():
        chooser = pattern or at(AUX, f"u{size}")
        kept = asc.gather_mask(
            at(DST, dtype), at(SRC, dtype), chooser, reduce_mode, mask, asc.GatherMaskParams(*fields)
        )
        counts[:] = kept.value, asc.get_gather_mask_remain_count().value

    after = run(body, image)
    expected, kept = model.gather_mask(
        image, size, DST, SRC, pattern, AUX, mask if reduce_mode else 256 // size, *fields
    )
    assert_same(after, expected)
    assert counts == [kept, kept]


def test_the_vendors_gather_mask_in_place():
    def body():
        assert asc.gather_mask(at(SRC, U32), at(SRC, U32), 2, False, 0, asc.GatherMaskParams(1, 4, 8, 0)) == 128

    after = run(body, put(noise(), SRC, np.arange(1, 257, dtype=U32)))
    assert after[SRC:].view(U32)[:128].tolist() == list(range(2, 257, 2))


def test_a_count_can_steer_the_kernel_in_a_timing_only_launch():
    def body():
        kept = asc.gather_mask(at(DST, F), at(SRC, F), at(AUX, U32), True, 1000, asc.GatherMaskParams())
        asc.duplicate(at(TMP, F), 5.0, kept)

    image = put(noise(), AUX, np.full(125, 0b111, np.uint8))
    expected = put(image.copy(), TMP, np.full(375, 5, F))
    assert_same(run(body, image)[TMP:], expected[TMP:])


def test_gather_mask_leaves_normal_mode():
    def body():
        asc.set_mask_count()
        asc.gather_mask(at(DST, F), at(SRC, F), 7, True, 8, asc.GatherMaskParams())
        asc.duplicate(at(TMP, F), 5.0, 2, 2, 1, 8)

    assert np.flatnonzero(run(body, noise())[TMP:].view(F) == 5).tolist() == [0, 1, 64, 65]


@pytest.mark.parametrize(("bits", "expected"), [(0b1, []), (0b11, ["overrun"])])
def test_gather_mask_overruns_only_by_what_it_keeps(bits, expected):
    def body():
        asc.gather_mask(at(DST, F, 8), at(SRC, F), at(AUX, U32), False, 0, asc.GatherMaskParams())

    assert warnings(body, put(noise(), AUX, np.full(8, bits, np.uint8))) == expected


def interpolate(mask=128, terms=2, per_block=False, block_stride=1, offset=128, results=2, dtype=H):
    tensors = at(DST, dtype), at(SRC, dtype, 4096), at(AUX, U32), at(WEIGHTS, dtype)
    asc.bilinear_interpolation(*tensors, mask, terms, per_block, block_stride, offset, results, at(TMP, np.uint8))


@pytest.mark.parametrize("seed", range(24))
def test_bilinear_interpolation_agrees_with_the_model(seed):
    rng, image = np.random.default_rng(seed), noise(seed)
    terms, results, block_stride = rng.integers(1, [6, 5, 3]).tolist()
    mask, offset = any_mask(rng, 128), 128 * block_stride + 16 * int(rng.integers(3))
    offsets, weights = rng.integers(256, size=160, dtype=U32) * 32, rng.normal(size=160).astype(H)
    for address, values in ((SRC, rng.normal(size=4096).astype(H)), (AUX, offsets), (WEIGHTS, weights)):
        put(image, address, values)
    shape = terms, bool(seed % 2), block_stride, offset, results
    after = run(lambda: interpolate(mask, *shape), image)
    expected = model.bilinear(image, DST, (SRC + offsets).tolist(), weights, active_lanes(128, mask, 1)[0], *shape)
    assert_same(after[:TMP], expected[:TMP])


def test_the_vendors_bilinear_interpolation():
    image = put(put(noise(), SRC, np.arange(1, 513, dtype=H)), WEIGHTS, np.arange(2, 18, dtype=H))
    result = run(interpolate, put(image, AUX, np.arange(32, dtype=U32) * 32))[DST:].view(H)
    assert [*result[:4], result[255]] == [389, 394, 399, 404, 4096]
    names = [name for name in ran(launch(interpolate, image)) if "barrier" not in name]
    assert names[1:-1] == ["gatherb", "brcb", "mul", "add", "add", "adds"]


@pytest.mark.parametrize(
    "body",
    [
        lambda: asc.brcb(at(SRC, F), at(SRC, F), 1, asc.BrcbRepeatParams()),
        lambda: asc.brcb(at(DST, F), at(SRC, F), 1, asc.BrcbRepeatParams(0, 8)),
        lambda: asc.gatherb(at(SRC, U32), at(SRC, U32), at(AUX, U32), 1, asc.GatherRepeatParams()),
        lambda: asc.gather_mask(at(SRC + 256, F), at(SRC, F), 1, False, 0, asc.GatherMaskParams(1, 2, 8)),
        lambda: asc.gather_mask(at(SRC, F), at(SRC, F), 1, False, 0, asc.GatherMaskParams(1, 2, 0)),
    ],
)
def test_undefined_overlap_is_a_warning(body):
    assert warnings(body, put(noise(), AUX, np.zeros(8, U32))) == ["overlap"]


@pytest.mark.parametrize(("offset", "code"), [(16, "misaligned"), (192 * 1024 - SRC, "out-of-bounds")])
def test_a_bad_block_offset(offset, code):
    def body():
        asc.gatherb(at(DST, U32), at(SRC, U32), at(AUX, U32), 1, asc.GatherRepeatParams())

    assert fault(body, put(noise(), AUX, U32([0] * 7 + [offset]))) == code


@pytest.mark.parametrize(
    ("code", "body"),
    [
        ("dtype", lambda: asc.brcb(at(DST, "int8"), at(SRC, "int8"), 1, asc.BrcbRepeatParams())),
        ("misaligned", lambda: asc.brcb(at(DST, H), at(SRC + 16, H), 1, asc.BrcbRepeatParams())),
        ("field-overflow", lambda: asc.brcb(at(DST, H), at(SRC, H), 256, asc.BrcbRepeatParams())),
        ("dtype", lambda: asc.gatherb(at(DST, F), at(SRC, F), at(AUX, U32), 1, asc.GatherRepeatParams())),
        ("dtype", lambda: asc.gatherb(at(DST, U32), at(SRC, U32), at(AUX, "int32"), 1, asc.GatherRepeatParams())),
        ("dtype", lambda: asc.gather_mask(at(DST, F), at(SRC, F), at(AUX, U16), False, 0, asc.GatherMaskParams())),
        ("bad-value", lambda: asc.gather_mask(at(DST, F), at(SRC, F), 8, False, 0, asc.GatherMaskParams())),
        ("field-overflow", lambda: asc.GatherMaskParams(src1_repeat_stride=256)),
        ("dtype", lambda: interpolate(dtype=F)),
        ("bad-value", lambda: interpolate(offset=136)),
        ("bad-value", lambda: interpolate(terms=0)),
        ("field-overflow", lambda: interpolate(terms=16, results=16)),
    ],
)
def test_faults(code, body):
    assert fault(body) == code
