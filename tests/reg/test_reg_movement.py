"""Loads, stores, masks and rearrangements, against the index formulas of the vendor's reference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from register_bench import UNTOUCHED, first, loaded, random_lanes, result_of, stored, untouched

from npuemu import asc
from npuemu.asc.ext import reg

U8, U16, U32 = asc.uint8, asc.uint16, asc.uint32
BYTES = random_lanes(U8, 8).ravel()
PATTERN, HIGHEST = reg.MaskPattern, reg.HighLowPart.HIGHEST


def of_bits(bits):
    return np.dtype(f"u{bits // 8}")


@pytest.mark.parametrize(
    ("dist", "bits", "lane_bits", "element"),
    [
        *((f"BRC_B{bits}", bits, bits, lambda i: 0) for bits in (8, 16, 32)),
        *((f"US_B{bits}", bits, bits, lambda i: i // 2) for bits in (8, 16)),
        *((f"DS_B{bits}", bits, bits, lambda i: 2 * i) for bits in (8, 16)),
        *((f"UNPACK_B{bits}", bits, 2 * bits, lambda i: i) for bits in (8, 16, 32)),
        ("UNPACK4_B8", 8, 32, lambda i: i),
        ("BLK", 16, 16, lambda i: i % 16),
        ("E2B_B16", 16, 16, lambda i: i // 16),
        ("E2B_B32", 32, 32, lambda i: i // 8),
    ],
)
def test_a_load_distributes_elements(dist, bits, lane_bits, element):
    x, start = BYTES.view(of_bits(bits)), 3 if "BRC" in dist else 32

    def body(y, x):
        register = reg.RegTensor(y.dtype)
        reg.load_align(register, x + start, reg.LoadDist[f"DIST_{dist}"])
        stored(y, register)

    assert result_of(body, x, of_bits(lane_bits)).tolist() == [x[start + element(i)] for i in range(2048 // lane_bits)]


@pytest.mark.parametrize(
    ("dist", "bits", "element_bits", "count"),
    [
        ("NORM", 64, 64, 11),
        ("NORM_B16", 16, 16, 11),
        ("FIRST_ELEMENT_B32", 32, 32, 1),
        *((f"PACK_B{bits}", bits, bits // 2, 11) for bits in (16, 32, 64)),
        ("PACK4_B32", 32, 8, 11),
    ],
)
def test_a_store_writes_active_lanes_alone(dist, bits, element_bits, count):
    x, wanted = BYTES.view(of_bits(bits)), untouched(of_bits(element_bits))

    def body(y, x):
        reg.store_align(y, loaded(x), first(x.dtype, 11), reg.StoreDist[f"DIST_{dist}"])

    wanted[:count] = [int(value) % 2**element_bits for value in x[:count]]
    assert result_of(body, x, wanted.dtype).tolist() == wanted.tolist()


def test_pairs_of_registers_are_split_and_woven():
    x = BYTES.view(np.uint16)

    def body(y, x):
        even, odd = reg.RegTensor(U16), reg.RegTensor(U16)
        reg.load_align((even, odd), x + reg.create_addr_reg(U16, 1, 16, 2, 8), reg.LoadDist.DIST_DINTLV_B16)
        reg.store_align(y, (odd, even), first(U16, 1), reg.StoreDist.DIST_INTLV_B16)

    assert result_of(body, x, nbytes=512).tolist() == [x[32 + (i ^ 1)] for i in range(256)]


def test_blocks_go_by_their_stride():
    x, wanted = BYTES.view(np.uint32), untouched(np.uint32, 1024)

    def body(y, x):
        register = reg.RegTensor(U32)
        reg.load_align(register, x, block_stride=3, mask=first(U32, 17))
        reg.store_align(y, register, first(U32, 28), block_stride=2)

    for lane in range(28):
        wanted[lane // 8 * 16 + lane % 8] = x[lane // 8 * 24 + lane % 8] if lane < 24 else 0
    assert result_of(body, x, nbytes=1024).tolist() == wanted.tolist()


@given(
    st.sampled_from([8, 16, 32, 64]), st.integers(0, 31), st.integers(0, 31), st.lists(st.integers(0, 32), max_size=6)
)
def test_unaligned_runs_copy_exactly_their_elements(bits, source, target, counts):
    x, wanted = BYTES.view(of_bits(bits)), untouched(of_bits(bits), 2048)

    def body(y, x):
        register, loads, stores = reg.RegTensor(x.dtype), reg.UnalignRegForLoad(), reg.UnalignRegForStore()
        x, y = x + source, y[target:]
        reg.load_unalign_pre(loads, x)
        for count in counts:
            x = reg.load_unalign(register, loads, x, count)
            y = reg.store_unalign(y, register, stores, count)
        reg.store_unalign_post(y, stores)

    wanted[target:][: sum(counts)] = x[source:][: sum(counts)]
    assert result_of(body, x, nbytes=2048).tolist() == wanted.tolist()


@pytest.mark.parametrize("indices_in_ub", [False, True])
@pytest.mark.parametrize(("bits", "index_bits"), [(8, 16), (16, 16), (32, 32), (64, 32), (64, 64)])
def test_gather_and_scatter_count_elements(bits, index_bits, indices_in_ub):
    x, index_type, active = BYTES.view(of_bits(bits)).copy(), asc.DataType(f"uint{index_bits}"), 20
    x.view(index_type.numpy)[: 2048 // index_bits] = 3 * np.arange(2048 // index_bits) + 6

    def body(y, x):
        index, data = reg.RegTensor(index_type), reg.RegTensor(U16 if bits == 8 else x.dtype)
        if indices_in_ub:
            index = loaded(x.reinterpret_cast(index_type))
        else:
            reg.arange(index.reinterpret_cast(asc.DataType(f"int{index_bits}")), 2)
            reg.muls(index, index, 3, reg.create_mask(index_type))
        reg.gather(data, x + 2048 // bits, index, first(data.dtype, active))
        stored(y, data)
        reg.scatter(y + 2048 // bits, data.reinterpret_cast(y.dtype), index, first(data.dtype, active - 1))

    y, picked = result_of(body, x, nbytes=1024), x[2048 // bits + 6 :: 3][:active]
    gathered, wanted = y[: 2048 // bits].view(of_bits(max(bits, 16))), untouched(x.dtype, 768)
    assert gathered.tolist() == [*picked, *[0] * (len(gathered) - active)]
    wanted[6::3][: active - 1] = picked[:-1]
    assert y[2048 // bits :].tolist() == wanted.tolist()


def test_a_store_under_a_computed_mask_writes_only_where_it_holds():
    (x,) = random_lanes(asc.int16)

    def body(y, x):
        values, positive = loaded(x), reg.MaskReg()
        reg.compares(positive, values, 0, first(x.dtype, 100), asc.CMPMODE.GT)
        reg.store_align(y, values, positive)
        reg.squeeze(values, values, positive)
        stored(y, values, 1)

    y, chosen = result_of(body, x, nbytes=512), (x > 0) & (np.arange(128) < 100)
    assert y[:128].tolist() == np.where(chosen, x, untouched(np.int16)).tolist()
    assert y[128:].tolist() == [*x[chosen], *[0] * (128 - chosen.sum())]


def test_lanes_move_within_and_between_registers():
    x = random_lanes(asc.int16, 2)
    a, b = x.tolist()

    def body(y, x):
        a, b, low, high = loaded(x), loaded(x, 1), reg.RegTensor(x.dtype), reg.RegTensor(x.dtype)
        for number, call in enumerate((reg.interleave, reg.de_interleave)):
            call(low, high, a, b)
            stored(y, low, 2 * number)
            stored(y, high, 2 * number + 1)
        reg.gather(low, a, b.reinterpret_cast(U16))
        stored(y, low, 4)
        reg.pack(low.reinterpret_cast(U8), a, HIGHEST)
        stored(y, low, 5)
        reg.unpack(low.reinterpret_cast(asc.int32), a, HIGHEST)
        stored(y, low, 6)
        reg.unpack(low.reinterpret_cast(U32), a.reinterpret_cast(U16))
        stored(y, low, 7)

    y = result_of(body, x, nbytes=2048).reshape(8, -1)
    assert y[:2].ravel().tolist() == [lane for pair in zip(a, b, strict=True) for lane in pair]
    assert y[2:4].tolist() == [(a + b)[::2], (a + b)[1::2]]
    assert y[4].tolist() == [a[index % 128] for index in b]
    assert y[5].view(np.uint8).tolist() == [0] * 128 + [lane % 256 for lane in a]
    assert y[6].view(np.int32).tolist() == a[64:]
    assert y[7].view(np.uint32).tolist() == [lane % 65536 for lane in a[:64]]


def bits_of(make):
    """The 256 bits of the mask that `make` builds from three masks in UB."""

    def body(y, x):
        masks = [reg.MaskReg() for _ in range(3)]
        for number, mask in enumerate(masks):
            reg.load_align(mask, x + 32 * number)
        reg.store_align(y, make(x, *masks))

    y = result_of(body, BYTES)
    assert set(y[32:]) == {UNTOUCHED}
    return np.unpackbits(y[:32], bitorder="little").tolist()


def into_new(call, *arguments, **keywords):
    call(mask := reg.MaskReg(), *arguments, **keywords)
    return mask


BITS = np.unpackbits(BYTES, bitorder="little").tolist()
A, B, M = BITS[:256], BITS[256:512], BITS[512:768]


@pytest.mark.parametrize(
    ("make", "bit"),
    [
        (lambda *_: reg.create_mask(U16), lambda i: i % 2 == 0),
        (lambda *_: reg.create_mask(U16, PATTERN.ALLF), lambda i: False),
        (lambda *_: reg.create_mask(U32, PATTERN.VL3), lambda i: i in (0, 4, 8)),
        (lambda *_: reg.create_mask(U8, PATTERN.H), lambda i: i < 128),
        (lambda *_: reg.create_mask(U8, PATTERN.Q), lambda i: i < 64),
        (lambda *_: reg.create_mask(U32, PATTERN.M3), lambda i: i % 12 == 0),
        (lambda *_: reg.update_mask(U32, reg.update_mask(U32, 66)[1])[0], lambda i: i in (0, 4)),
        (lambda x, a, b, m: into_new(reg.not_, a, m), lambda i: M[i] and not A[i]),
        (lambda x, a, b, m: into_new(reg.and_, a, b, m), lambda i: M[i] and A[i] and B[i]),
        (lambda x, a, b, m: into_new(reg.or_, a, b, m), lambda i: M[i] and (A[i] or B[i])),
        (lambda x, a, b, m: into_new(reg.xor, a, b, m), lambda i: M[i] and A[i] != B[i]),
        (lambda x, a, b, m: into_new(reg.select, a, b, m), lambda i: A[i] if M[i] else B[i]),
        (lambda x, a, b, m: into_new(reg.move, a), lambda i: A[i]),
        (lambda x, a, b, m: into_new(reg.move, a, m), lambda i: A[i] and M[i]),
        (lambda x, a, b, m: into_new(reg.pack, a, HIGHEST), lambda i: i >= 128 and A[2 * (i - 128)]),
        (lambda x, a, b, m: into_new(reg.unpack, a), lambda i: i % 2 == 0 and A[i // 2]),
        (lambda x, a, b, m: into_new(reg.interleave, m, a, b, U16), lambda i: (A, B)[i // 2 % 2][i // 4 * 2 + i % 2]),
        (lambda x, *_: into_new(reg.load_align, x, reg.MaskDist.DIST_US), lambda i: BITS[i // 2]),
        (lambda x, *_: into_new(reg.load_align, x, reg.MaskDist.DIST_DS), lambda i: BITS[2 * i]),
    ],
)
def test_masks_have_a_bit_for_each_byte(make, bit):
    assert bits_of(make) == [int(bool(bit(i))) for i in range(256)]


def test_pointers_compare_by_address():
    def body(y, x):
        at, end = x, x + 512
        while at != end:
            assert x <= at < end
            stored(y, loaded(at))
            at, y = at + 256, y + 256

    np.testing.assert_array_equal(result_of(body, BYTES, nbytes=768), np.r_[BYTES[:512], untouched(np.uint8)])
