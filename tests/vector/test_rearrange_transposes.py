"""transpose and trans_data_to_5hd."""

import numpy as np
import pytest
import rearrangement_model as model
from ub_image import assert_same, at, fault, launch, noise, put, run, warnings

import npuemu
from npuemu import asc

DST, SRC, TMP = 0x400, 0x4000, 0x8000
H, F, U8, U16 = np.float16, np.float32, np.uint8, np.uint16
TYPES = [np.int8, U8, np.int16, U16, H, np.int32, np.uint32, F]
T = asc.TransposeType


def extended(dtype, *fields, dst=DST, scratch=0):
    asc.transpose(at(dst, dtype), at(SRC, dtype), at(TMP, U8, scratch), asc.TransposeParamsExt(*fields))


def blocks(address, dtype):
    return [at(address + 32 * i, dtype) for i in range(16)]


@pytest.mark.parametrize("dst", [DST, SRC])
@pytest.mark.parametrize("with_params", [False, True])
def test_one_tile(with_params, dst):
    image = noise()
    tile = image[SRC : SRC + 512].view(U16).reshape(16, 16)
    if with_params:
        after = run(lambda: extended(U16, 0, 0, 16, 16, dst=dst), image)
    else:
        after = run(lambda: asc.transpose(at(dst, H), at(SRC, H)), image)
    assert_same(after, put(image, dst, tile.T.copy()))


def check_layout(to_nhwc, dtype, n, c, h):
    size, image = np.dtype(dtype).itemsize, noise(c)
    w, kind = 32 // size, T.TRANSPOSE_NCHW2NHWC if to_nhwc else T.TRANSPOSE_NHWC2NCHW
    scratch = (c + 2 if to_nhwc else 2 * c + 1) * (1024 if size == 1 else 512)  # as the vendor's page asks
    after = run(lambda: extended(dtype, n, c, h, w, kind, scratch=scratch), image)
    source = image[SRC:].view(f"u{size}")[: n * c * h * w]
    shape, axes = ((n, c, h, w), (0, 2, 3, 1)) if to_nhwc else ((n, h, w, c), (0, 3, 1, 2))
    assert_same(after[:TMP], put(image, DST, source.reshape(shape).transpose(axes).copy())[:TMP])


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize("to_nhwc", [True, False])
def test_layouts_agree_with_numpy(to_nhwc, seed):
    check_layout(to_nhwc, TYPES[seed % 8], *np.random.default_rng(seed).integers(1, [3, 36, 4]).tolist())


def test_more_channels_than_an_instruction_has_repeats():
    check_layout(True, H, 1, 260, 1)


def test_an_empty_shape_or_no_type_does_nothing():
    def body():
        extended(H, 1, 0, 4, 4, T.TRANSPOSE_NCHW2NHWC)
        extended(H, 1, 3, 4, 4, T.TRANSPOSE_TYPE_NONE)

    assert_same(run(body, noise()), noise())


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("form", ["tensors", "addresses", "tables"])
def test_5hd_agrees_with_the_model(form, seed):
    rng, dtype, image = np.random.default_rng(seed), TYPES[seed % 8], noise(seed)
    fields = rng.integers([2, 2, 4, 3, 20]).tolist()
    fields[3] *= 40
    targets = (DST + 32 * (rng.permutation(40)[:16] if seed % 3 else 2 * np.arange(16))).tolist()
    sources = (SRC + 32 * (rng.integers(60, size=16) if seed % 3 else 3 * np.arange(16))).tolist()
    put(image, TMP, np.array(targets + sources, np.uint64))

    def body():
        params, element = asc.TransDataTo5HDParams(*fields), at(0, dtype).dtype
        if form == "tensors":
            asc.trans_data_to_5hd([at(a, dtype) for a in targets], [at(a, dtype) for a in sources], params)
        elif form == "addresses":
            asc.trans_data_to_5hd(targets, sources, params, dtype=element)
        else:
            asc.trans_data_to_5hd(at(TMP, np.uint64), at(TMP + 128, np.uint64), params, dtype=element)

    assert_same(run(body, image), model.trans_data_to_5hd(image, np.dtype(dtype).itemsize, targets, sources, *fields))


@pytest.mark.parametrize("dtype", [U8, H, F])
@pytest.mark.parametrize("in_tables", [False, True])
def test_addresses_have_the_type_of_the_tensors_that_gave_them(in_tables, dtype):
    def body():
        sides = [[tensor.get_phy_addr() for tensor in blocks(start, dtype)] for start in (DST, SRC)]
        if in_tables:
            for i, address in enumerate(sides[0] + sides[1]):
                at(TMP, np.uint64).set_value(i, address)
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)
            sides = at(TMP, np.uint64), at(TMP + 128, np.uint64)
        asc.trans_data_to_5hd(*sides, asc.TransDataTo5HDParams())

    places = [range(start, start + 512, 32) for start in (DST, SRC)]
    expected = model.trans_data_to_5hd(noise(), np.dtype(dtype).itemsize, *places, False, False, 1, 0, 0)
    assert_same(run(body, noise())[:TMP], expected[:TMP])


def test_the_vendors_high_halves():
    image = put(np.zeros_like(noise()), SRC, np.tile(np.arange(128, dtype=U8), 4))
    after = run(
        lambda: asc.trans_data_to_5hd(blocks(DST, U8), blocks(SRC, U8), asc.TransDataTo5HDParams(True, True)), image
    )
    assert after[DST : DST + 64].tolist() == [0] * 16 + [16, 48, 80, 112] * 4 + [0] * 16 + [17, 49, 81, 113] * 4


def test_warnings():
    stepping = asc.TransDataTo5HDParams(False, False, 2, 16, 16)
    assert warnings(lambda: asc.trans_data_to_5hd(blocks(SRC, H), blocks(SRC, H), stepping)) == []
    assert warnings(lambda: asc.trans_data_to_5hd(blocks(SRC + 512, H), blocks(SRC, H), stepping)) == ["overlap"]
    assert warnings(lambda: extended(H, 1, 3, 4, 4, T.TRANSPOSE_NCHW2NHWC, dst=SRC)) == ["overlap"]
    assert warnings(lambda: extended(H, 1, 3, 4, 4, T.TRANSPOSE_NCHW2NHWC, scratch=4 * 512)) == ["overrun"]


@pytest.mark.parametrize(
    ("sides", "message"),
    [
        (lambda: (blocks(DST, H)[:8], blocks(SRC, H)[:8]), "two lists of 16"),
        (lambda: (blocks(DST, H), [SRC] * 16), "two lists of 16"),
        (lambda: ([DST] * 16, [SRC] * 16), "cannot tell the element type"),
    ],
)
def test_wrong_lists(sides, message):
    with pytest.raises(npuemu.UsageError, match=message):
        launch(lambda: asc.trans_data_to_5hd(*sides(), asc.TransDataTo5HDParams()))


@pytest.mark.parametrize(
    ("code", "body"),
    [
        ("dtype", lambda: asc.transpose(at(DST, F), at(SRC, F))),
        ("dtype", lambda: extended(H, 0, 0, 16, 16)),
        ("bad-value", lambda: extended(U16, 0, 0, 16, 32)),
        ("bad-value", lambda: extended(H, 1, 3, 4, 4, T.TRANSPOSE_NZ2ND_0213)),
        ("misaligned", lambda: extended(H, 1, 3, 3, 4, T.TRANSPOSE_NCHW2NHWC)),
        ("field-overflow", lambda: extended(H, 1, 1, 64, 64, T.TRANSPOSE_NCHW2NHWC)),
        ("dtype", lambda: asc.trans_data_to_5hd(blocks(DST, H), blocks(SRC, F), asc.TransDataTo5HDParams())),
        ("misaligned", lambda: asc.trans_data_to_5hd(blocks(DST + 2, H), blocks(SRC, H), asc.TransDataTo5HDParams())),
        ("field-overflow", lambda: asc.TransDataTo5HDParams(repeat_times=256)),
    ],
)
def test_faults(code, body):
    assert fault(body) == code
