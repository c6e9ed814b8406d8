from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from memory_bench import Bench, codes

import npuemu
from npuemu import asc
from npuemu.asc.ext import bfloat16, int4

F16, F32, I8, I32 = asc.float16, asc.float32, asc.int8, asc.int32
paths = st.sampled_from([("GM", "UB"), ("UB", "GM"), ("UB", "UB"), ("GM", "L1"), ("L1", "GM")])
dtypes = st.sampled_from([I8, F16, bfloat16, F32, asc.int64])
small = st.integers(0, 3)


def start_of(memory, dtype, base):
    """GM needs only the alignment of an element."""
    return base + 3 * dtype.size * (memory == "GM")


def bits(bench_view, memory, dtype, address=0):
    return bench_view(memory, asc.DataType(f"uint{dtype.bitwidth}"), address)


@given(path=paths, dtype=dtypes, count=st.integers(0, 100))
def test_a_count_is_rounded_down_to_blocks(path, dtype, count):
    bench, source, target = Bench("L1" in path, dtype), start_of(path[0], dtype, 32), start_of(path[1], dtype, 8192)
    for byte in range(count * dtype.size // 32 * 32):
        bench.after(path[1])[target + byte] = bench.before(path[0])[source + byte]
    launch = bench.check(lambda at: asc.data_copy(at(path[1], dtype, target), at(path[0], dtype, source), count))
    assert codes(launch) == ["rounded-down"] * bool(count * dtype.size % 32)


def test_a_count_of_int4_is_in_half_bytes():
    bench = Bench(cube=False)
    bench.after("UB")[1024:1088] = bench.before("UB")[:64]
    assert codes(bench.check(lambda at: asc.data_copy(at("UB", int4, 1024), at("UB", int4), 130))) == ["rounded-down"]


@given(path=paths, dtype=dtypes, count=small, length=small, gaps=st.tuples(small, small), enhanced=st.booleans())
def test_bursts_are_separated_by_gaps(path, dtype, count, length, gaps, enhanced):
    bench, source, target = Bench("L1" in path, dtype), start_of(path[0], dtype, 32), start_of(path[1], dtype, 8192)
    for burst, byte in product(range(count), range(length * 32)):
        value = bench.before(path[0])[source + burst * (length + gaps[0]) * 32 + byte]
        bench.after(path[1])[target + burst * (length + gaps[1]) * 32 + byte] = value
    tail = [asc.DataCopyParams(count, length, *gaps), *[asc.DataCopyEnhancedParams()] * enhanced]
    launch = bench.check(lambda at: asc.data_copy(at(path[1], dtype, target), at(path[0], dtype, source), *tail))
    assert codes(launch) == []


def test_enhanced_options_change_nothing_and_say_so():
    bench, tail = Bench(False, F16), (asc.DataCopyParams(1, 2), asc.DataCopyEnhancedParams(is_relu_in=True))
    bench.after("UB")[:64] = bench.before("GM")[:64]
    assert codes(bench.check(lambda at: asc.data_copy(at("UB"), at("GM"), *tail))) == ["no-effect"]


@given(types=st.sampled_from([(F32, F32), (I32, I32), (F16, F32)]), sizes=st.tuples(*[st.integers(0, 2)] * 4))
def test_the_bias_table_counts_64_bytes_and_widens_float16(types, sizes):
    bench, (source, target), (count, length, src_gap, dst_gap) = Bench(), types, sizes
    values = bench.before("L1", source, 32)
    values[:512] = np.random.default_rng(0).normal(size=512) * 1000
    elements = length * 64 // source.size
    for burst, i in product(range(count), range(elements)):
        value = values[burst * (elements + src_gap * 32 // source.size) + i]
        bench.after("BT", target, 64)[burst * (elements + dst_gap * 16) + i] = value
    bench.check(lambda at: asc.data_copy(at("BT", target, 64), at("L1", source, 32), asc.DataCopyParams(*sizes)))


def test_a_count_for_the_bias_table_is_rounded_down_to_64_bytes():
    bench = Bench()
    bench.after("BT")[:128] = bench.before("L1")[:128]
    assert codes(bench.check(lambda at: asc.data_copy(at("BT", F32), at("L1", F32), 40))) == ["rounded-down"]


@settings(max_examples=50)
@given(
    target=st.sampled_from(["L1", "UB"]),
    dtype=st.sampled_from([I8, F16, bfloat16, F32]),
    shape=st.tuples(st.integers(0, 2), st.integers(1, 9), st.integers(1, 70)),
    gap=small,
    by_rows=st.booleans(),
)
def test_nd_to_nz_fills_the_last_block_of_a_row_with_zeros(target, dtype, shape, gap, by_rows):
    bench, (count, rows, columns), c0 = Bench(target == "L1", dtype), shape, 32 // dtype.size
    groups, pitch = -(-columns // c0), columns + gap
    c0_stride, n_stride = (1, groups + gap) if by_rows else (rows + gap, 1)
    src, dst = bits(bench.before, "GM", dtype)[1:], bits(bench.after, target, dtype, 32)
    for i, r, c in product(range(count), range(rows), range(groups * c0)):
        value = src[i * 1001 + r * pitch + c] if c < columns else 0
        dst[i * 4096 + (c // c0 * c0_stride + r * n_stride) * c0 + c % c0] = value
    params = asc.Nd2NzParams(count, rows, columns, 1001, pitch, c0_stride, n_stride, 4096)
    bench.check(lambda at: asc.data_copy(at(target, dtype, 32), at("GM")[1], params))


@given(dtype=st.sampled_from([F16, F32]), count=small, rows=st.integers(1, 9), groups=st.integers(1, 3), gap=small)
def test_nz_to_nd_reads_groups_of_16_columns(dtype, count, rows, groups, gap):
    bench, pitch = Bench(False, dtype), 16 * (groups + gap)
    src, dst = bits(bench.before, "UB", dtype), bits(bench.after, "GM", dtype)
    for i, r, c in product(range(count), range(rows), range(16 * groups)):
        dst[i * 1008 + r * pitch + c] = src[i * 3 * 256 + (c // 16 * (rows + gap) + r) * 16 + c % 16]
    params = asc.Nz2NdParamsFull(count, rows, 16 * groups, 3, rows + gap, pitch, 1008)
    bench.check(lambda at: asc.data_copy(at("GM"), at("UB"), params))


@given(
    dtype=st.sampled_from([I8, F16, F32]),
    inward=st.booleans(),
    counts=st.lists(st.integers(1, 3), min_size=1, max_size=3),
    blocks=st.integers(1, 2),
    start=small,
    gap=small,
)
def test_slices_gather_pieces_of_each_dimension(dtype, inward, counts, blocks, start, gap):
    bench, length = Bench(False, dtype), blocks * 32 // dtype.size
    scattered, dense, picked = [], [], []
    for axis, count in enumerate(counts):
        piece, burst = (1, 1) if axis else (length, blocks)
        picked.append([start + i * (piece + gap) + j for i in range(count) for j in range(piece)])
        scattered.append(asc.SliceInfo(start, picked[-1][-1], gap, burst, picked[-1][-1] + 2))
        dense.append(asc.SliceInfo(0, count * piece - 1, 0, burst, count * piece))
    shape = [info.shape_value for info in reversed(scattered)]
    bench.bytes["GM"] = np.tile(bench.bytes["GM"], 2)
    for place, index in enumerate(product(*reversed(picked))):
        in_gm = np.ravel_multi_index(index, shape)
        if inward:
            bits(bench.after, "UB", dtype)[place] = bits(bench.before, "GM", dtype)[in_gm]
        else:
            bits(bench.after, "GM", dtype)[in_gm] = bits(bench.before, "UB", dtype)[place]
    if inward:
        bench.check(lambda at: asc.data_copy(at("UB"), at("GM"), dense, scattered, len(counts)))
    else:
        bench.check(lambda at: asc.data_copy(at("GM"), at("UB"), scattered, dense, len(counts)))


ROW = [asc.SliceInfo(0, 15, 0, 1, 16)]


@pytest.mark.parametrize(
    ("dst", "src", "tail", "code"),
    [
        (("UB", F16, 16), ("GM",), [16], "misaligned"),
        (("UB", F32), ("GM",), [16], "dtype"),
        (("UB",), ("GM",), [-16], "field-overflow"),
        (("GM",), ("GM",), [16], "wrong-memory"),
        (("UB",), ("L1",), [16], "wrong-memory"),
        (("UB", F16, 196576), ("GM",), [32], "out-of-bounds"),
        (("BT", F16), ("L1", F16), [32], "dtype"),
        (("BT", F32), ("L1", bfloat16), [asc.DataCopyParams(1, 1)], "dtype"),
        (("BT", F32, 32), ("L1", F32), [16], "misaligned"),
        (("BT", F32), ("L1", F16), [asc.DataCopyParams(1, 9)], "out-of-bounds"),
        (("GM",), ("UB",), [asc.Nz2NdParamsFull(1, 4, 24, 1, 4, 32, 1)], "bad-value"),
        (("UB",), ("GM",), [ROW, [asc.SliceInfo(0, 20, 0, 1, 32)], 1], "bad-value"),
        (("UB",), ("GM",), [ROW, [asc.SliceInfo(0, 31, 0, 1, 32)], 1], "bad-value"),
        (("UB",), ("GM",), [[asc.SliceInfo(1, 16, 0, 1, 32)], ROW, 1], "misaligned"),
    ],
)
def test_wrong_copies_are_faults(dst, src, tail, code):
    assert Bench(src[0] == "L1", F16).fault(lambda at: asc.data_copy(at(*dst), at(*src), *tail)).code == code


@pytest.mark.parametrize(
    ("call", "tail"),
    [(asc.data_copy, [16]), (asc.data_copy_pad, [asc.DataCopyExtParams(), asc.Nd2NzParams(1, 1, 1, 0, 1, 1, 1, 0)])],
)
def test_ub_to_l1_is_refused_with_the_reason(call, tail):
    with pytest.raises(npuemu.UnsupportedError, match="through GM"):
        Bench(False, F16).run(lambda at: call(at("L1"), at("UB"), *tail))
