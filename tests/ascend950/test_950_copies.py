"""Loop mode, compact mode, gaps and NDDMA, against models that move one byte or one element at a time."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from memory_bench import Bench, codes

import npuemu
from npuemu import asc
from npuemu.asc import ext

IN, OUT = ext.DataCopyMVType.OUT_TO_UB, ext.DataCopyMVType.UB_TO_OUT
U8 = asc.uint8
NO_PADDING = asc.DataCopyPadExtParams(U8)
ONE_BURST_TWICE = ext.DataCopyExtParams(2, 8, -8)
sizes = st.tuples(st.integers(0, 3), st.integers(1, 3))


def vector_bench(dtype=U8):
    return Bench(False, dtype, "Ascend950")


@settings(max_examples=40)
@given(loops=sizes, count=st.integers(1, 3), length=st.integers(1, 40), gap=st.integers(-40, 5), compact=st.booleans())
def test_a_load_repeats_in_loop_mode(loops, count, length, gap, compact):
    bench, gap, width = vector_bench(), max(gap, -length), -(-length // 32) * 32
    bench.after("UB")
    for i, j in product(*map(range, loops)):
        source, target = bench.before("GM")[3 + 7 * i + 1001 * j :], bench.after("UB")[1024 * i + 320 * j :]
        bursts = [source[burst * (length + gap) :][:length] for burst in range(count)]
        for place, data in enumerate([np.concatenate(bursts)] if compact else bursts):
            filled = np.r_[data, [data[0]] * (-len(data) % 32)]
            target[place * (width + 32) :][: len(filled)] = filled

    def body(at):
        ext.set_loop_mode_para(ext.LoopModeParams(*loops, 7, 1024, 1001, 320), IN)
        mode = ext.PaddingMode.Compact if compact else ext.PaddingMode.Normal
        ext.data_copy_pad(at("UB"), at("GM")[3], ext.DataCopyExtParams(count, length, gap, 1), NO_PADDING, mode)
        ext.reset_loop_mode_para(IN)

    assert not codes(bench.check(body))


@given(loops=sizes, count=st.integers(1, 3), length=st.integers(1, 40), compact=st.booleans())
def test_a_store_repeats_in_loop_mode(loops, count, length, compact):
    bench, step = vector_bench(), length if compact else -(-length // 32) * 32 + 32
    bench.after("GM")
    for i, j, burst in product(*map(range, loops), range(count)):
        data = bench.before("UB")[64 * j + burst * step :][:length]
        bench.after("GM")[1 + 201 * i + 999 * j + burst * (length + 2) :][:length] = data

    def body(at):
        ext.set_loop_mode_para(ext.LoopModeParams(*loops, 0, 201, 64, 999), OUT)
        mode = ext.PaddingMode.Compact if compact else ext.PaddingMode.Normal
        ext.data_copy_pad(at("GM")[1], at("UB"), asc.DataCopyExtParams(count, length, 1, 2), mode=mode)
        ext.reset_loop_mode_para(OUT)

    assert not codes(bench.check(body))


def test_loop_mode_has_one_direction_and_ends_with_init_soc_state():
    bench = vector_bench()
    bench.after("UB")[:64] = np.r_[bench.before("GM")[:32], bench.before("GM")[100:132]]
    bench.after("GM")[512:544] = bench.before("UB")[256:288]
    bench.after("UB")[128:160] = bench.before("GM")[:32]

    def body(at):
        ext.set_loop_mode_para(ext.LoopModeParams(2, 1, 100, 32), IN)
        asc.data_copy(at("UB"), at("GM"), 32)
        asc.data_copy(at("GM")[512], at("UB")[256], 32)
        asc.init_soc_state()
        asc.data_copy(at("UB")[128], at("GM"), 32)

    assert not codes(bench.check(body))


def test_overlapping_passes_and_a_mode_left_on_are_reported():
    def body(at):
        ext.set_loop_mode_para(ext.LoopModeParams(2, 1, 64, 32), IN)
        asc.data_copy(at("UB"), at("GM"), 64)

    assert sorted(codes(vector_bench().run(body))) == ["loop-mode-left-on", "overlap"]


@pytest.mark.parametrize(
    ("loops", "wanted"),
    [((2, 0, 64, 64), ["no-effect"]), ((0, 2, 0, 0, 64, 64), ["no-effect"]), ((0, 1, 64, 64), []), ((), [])],
)
def test_a_loop_that_is_left_at_its_defaults_is_reported(loops, wanted):
    def body(at):
        ext.set_loop_mode_para(ext.LoopModeParams(*loops), IN)
        asc.data_copy(at("UB"), at("GM"), 64)
        ext.reset_loop_mode_para(IN)

    assert codes(vector_bench().check(body)) == wanted


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (lambda at: ext.set_loop_mode_para(ext.LoopModeParams(2, 1, 32, 40), IN), "misaligned"),
        (lambda at: ext.set_loop_mode_para(ext.LoopModeParams(2, 1, 1 << 21, 32), OUT), "field-overflow"),
        (lambda at: ext.DataCopyExtParams(2, 8, -9), "field-overflow"),
        (lambda at: asc.data_copy_pad(at("GM"), at("UB"), ext.DataCopyExtParams(2, 8, -8)), "field-overflow"),
    ],
)
def test_wrong_strides_are_faults(body, code):
    assert vector_bench().fault(body).code == code


@settings(max_examples=40)
@given(
    dtype=st.sampled_from([U8, asc.int16, asc.int32]),
    axes=st.lists(st.tuples(st.integers(1, 3), st.integers(0, 9), *[st.integers(0, 1)] * 2), min_size=1, max_size=4),
    nearest=st.booleans(),
)
def test_nd_dma_strides_and_pads_each_dimension(dtype, axes, nearest):
    bench, (lengths, strides, before, after) = vector_bench(dtype), zip(*axes, strict=True)
    padded = np.sum([lengths, before, after], axis=0)
    pitches = [int(pitch) for pitch in np.cumprod([1, *padded[:-1] + 1])]
    for place in product(*map(range, padded)):
        inner = np.subtract(place, before)
        edge = inner.clip(0, np.subtract(lengths, 1))
        value = bench.before("GM", dtype)[edge @ strides] if nearest or (edge == inner).all() else 5
        bench.after("UB", dtype)[np.dot(place, pitches)] = value
    params = ext.NdDmaParams(strides, pitches, lengths, before, after, 5, nearest)
    assert not codes(bench.check(lambda at: ext.nd_dma_copy(at("UB"), at("GM"), params)))


@pytest.mark.parametrize(
    "body",
    [
        lambda at: ext.set_loop_mode_para(ext.LoopModeParams(), IN),
        lambda at: asc.data_copy_pad(at("UB"), at("GM"), ONE_BURST_TWICE, NO_PADDING),
        lambda at: asc.data_copy_pad(at("GM"), at("UB"), ext.DataCopyExtParams(1, 8, 0, 1 << 32)),
        lambda at: ext.data_copy_pad(at("GM"), at("UB"), asc.DataCopyExtParams(1, 8), mode=ext.PaddingMode.Compact),
        lambda at: ext.nd_dma_copy(at("UB"), at("GM"), ext.NdDmaParams([1], [1], [8])),
        lambda at: ext.mutex_lock(asc.PipeID.PIPE_V, 0),
        lambda at: ext.data_copy_l1_to_ub(at("UB"), at("L1"), 32),
        lambda at: ext.fixpipe_to_ub(at("UB"), at("L0C"), asc.FixpipeParamsV220(16, 16, 16, 16)),
        lambda at: asc.cross_core_set_flag(0, 4, asc.PipeID.PIPE_V),
    ],
)
def test_atlas_a2_refuses_what_only_the_950_has(body):
    with pytest.raises(npuemu.UnsupportedError, match=r"Ascend910B1 has no .*--chip Ascend950"):
        Bench(False).run(body)
