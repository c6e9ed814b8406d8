"""Comparisons, selection and the compare register."""

import random

import numpy as np
import pytest
from lane_bench import (
    REGION,
    at,
    binary_params,
    case,
    check,
    draw,
    edges,
    fault,
    holding,
    image,
    launched,
    local,
    on_image,
    unary_params,
    warnings,
)
from lane_model import Operand, bits_of, counted, masked

import npuemu
from npuemu import asc

TESTS = {
    "LT": lambda a, b: a < b,
    "GT": lambda a, b: a > b,
    "EQ": lambda a, b: a == b,
    "LE": lambda a, b: a <= b,
    "GE": lambda a, b: a >= b,
    "NE": lambda a, b: a == a and b == b and a != b,  # the vendor's table has 0 for every comparison with NaN
}
FLOATS = ["float16", "float32"]
ROWS = [(dtype, mode) for dtype in FLOATS for mode in TESTS] + [("int32", "EQ")]
REUSED, BY_SCALAR, BY_TENSOR = asc.SelMode
BITS = Operand("uint1", 3 * REGION)
F = "float32"


def write_bits(memory, repeats, width, test, *sources):
    for repeat, lanes in enumerate(repeats):
        for lane in lanes:
            memory.put(BITS, 0, repeat * width + lane, int(test(*(memory.get(s, repeat, lane) for s in sources))))


@pytest.mark.parametrize(("dtype", "mode"), ROWS)
def test_every_pair_of_edge_values(dtype, mode):
    pairs = [(a, b) for a in edges(dtype) for b in edges(dtype)]
    a, b, width = Operand(dtype, 0), Operand(dtype, REGION), 2048 // bits_of(dtype)
    check(
        holding(*((dtype, column) for column in zip(*pairs, strict=True))),
        lambda: asc.compare(at("uint8", 3), local(a), local(b), asc.CMPMODE[mode], 512),
        lambda memory: write_bits(memory, counted(512, width), width, TESTS[mode], a, b),
    )


@pytest.mark.parametrize(("dtype", "mode"), ROWS)
@pytest.mark.parametrize("form", ["count", "int mask", "bit mask", "preset mask"])
@pytest.mark.parametrize("with_scalar", [False, True])
def test_repeats_are_whole_whatever_the_mask(dtype, mode, form, with_scalar):
    rng, width = random.Random(f"{dtype}{mode}{form}{with_scalar}"), 2048 // bits_of(dtype)
    (unused, a, b), repeats, tail = case(rng, form, [dtype] * 3)
    is_ragged = form == "count" and len(repeats[-1]) < width
    whole, scalar = masked(width, len(repeats) - is_ragged, width), draw(rng, dtype)

    def body():
        if with_scalar:
            asc.compare_scalar(at("uint8", 3), local(a), scalar, asc.CMPMODE[mode], *tail(unary_params(unused, a)))
        else:
            asc.compare(at("uint8", 3), local(a), local(b), asc.CMPMODE[mode], *tail(binary_params(unused, a, b)))

    def model(memory):
        write_bits(memory, whole, width, lambda x, y: TESTS[mode](x, scalar if with_scalar else y), a, b)

    check(image(rng, dtype, dtype, dtype), body, model, ["rounded-down"] * is_ragged)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("mask", [128, 37, [0xF0F0_0000_1234_5678, 0xFF]])
def test_compare_into_the_register(dtype, mask):
    a, b, width = Operand(dtype, 0, 2), Operand(dtype, REGION, 0), 2048 // bits_of(dtype)

    def body():
        asc.compare(local(a), local(b), asc.CMPMODE.LE, mask, *binary_params(a, a, b))
        asc.pipe_barrier(asc.PipeID.PIPE_V)
        asc.get_cmp_mask(at("uint8", 3))

    def model(memory):
        memory.data[BITS.address : BITS.address + 16] = bytes(16)
        write_bits(memory, masked(mask, 1, width), width, TESTS["LE"], a, b)

    check(image(random.Random(dtype), dtype, dtype), body, model)


def test_the_register_keeps_what_it_was_given():
    def body():
        asc.set_cmp_mask(at("uint8", 0, 16))
        asc.duplicate(at("int32", 0), 0, 8)
        asc.get_cmp_mask(at("uint8", 1, 48))

    def model(memory):
        memory.data[REGION + 48 : REGION + 64] = memory.data[16:32]
        memory.data[:32] = bytes(32)

    check(image(random.Random(0)), body, model)


def selected(repeats, mode, dst, a, b, scalar):
    def model(memory):
        width = 2048 // bits_of(dst.dtype)
        for repeat, lanes in enumerate(repeats):
            for lane in lanes:
                if memory.get(BITS, 0, lane if mode is REUSED else repeat * width + lane):
                    memory.put(dst.raw(), repeat, lane, memory.get(a.raw(), repeat, lane))
                elif mode is BY_SCALAR:
                    memory.put(dst, repeat, lane, scalar)
                else:
                    memory.put(dst.raw(), repeat, lane, memory.get(b.raw(), repeat, lane))

    return model


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("mode", asc.SelMode)
@pytest.mark.parametrize("form", ["count", "int mask", "bit mask", "counter"])
@pytest.mark.parametrize("in_place", [False, True])
def test_select(dtype, mode, form, in_place):
    rng = random.Random(f"{dtype}{mode}{form}{in_place}")
    (dst, a, b), repeats, tail = case(rng, form, [dtype] * 3)
    a, scalar, holder = dst if in_place else a, draw(rng, dtype), rng.choice(["uint8", "uint16", "uint32", "uint64"])

    def body():
        other = scalar if mode is BY_SCALAR else local(b)
        asc.select(local(dst), at(holder, 3), local(a), other, mode, *tail(binary_params(dst, a, b)))

    check(image(rng), body, selected(repeats, mode, dst, a, b, scalar))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("mode", asc.SelMode)
@pytest.mark.parametrize("form", ["preset mask", "preset counter"])
def test_select_with_the_registers_preset(dtype, mode, form):
    rng = random.Random(f"{dtype}{mode}{form}")
    (dst, a, b), repeats, tail = case(rng, form, [dtype] * 3)
    before = image(rng)
    staged = Operand(dtype if mode is BY_SCALAR else "uint64", 4 * REGION)
    before.put(staged, 0, 0, 2.5 if mode is BY_SCALAR else BITS.address)

    def body():
        asc.set_cmp_mask(at("uint8", 3 if mode is REUSED else 4))
        asc.pipe_barrier(asc.PipeID.PIPE_V)
        _, times, params, _ = tail(binary_params(dst, a, b))
        if mode is BY_SCALAR:
            asc.select(local(dst), at("uint8", 3), local(a), times, params)
        else:
            asc.select(local(dst), local(a), local(b), repeat_times=times, repeat_params=params, sel_mode=mode)

    check(before, body, selected(repeats, mode, dst, a, b, 2.5))


def select_preset(mode):
    asc.select(at(F, 0), at(F, 1), at(F, 2), repeat_times=1, repeat_params=asc.BinaryRepeatParams(), sel_mode=mode)


def test_an_unset_register_is_warned_of():
    assert warnings(launched(holding(), lambda: select_preset(REUSED))[1]) == ["unset-register"]


def test_bits_where_their_address_belongs_are_a_fault():
    def body():
        asc.duplicate(at("int32", 3), -32, 8)
        asc.set_cmp_mask(at("uint8", 3))
        select_preset(BY_TENSOR)

    assert fault(body) == "out-of-bounds"


def test_select_takes_its_own_mask_even_when_told_not_to():
    dst, a, b = (Operand(F, region * REGION) for region in range(3))

    def body():
        asc.select(local(dst), at("uint8", 3), local(a), local(b), REUSED, 9, 1, asc.BinaryRepeatParams(), False)

    check(image(random.Random(0)), body, selected([range(9)], REUSED, dst, a, b, None), ["mask-ignored"])


@pytest.mark.parametrize("mode", asc.SelMode)
@pytest.mark.parametrize("end", [184 * 1024, 184 * 1024 + 32])
def test_two_modes_need_the_last_8_kib(mode, end):
    def body():
        dst = asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, end - 256, 64)
        asc.select(dst, at("uint8", 3), at(F, 0), 0.0 if mode is BY_SCALAR else at(F, 1), mode, 64)

    clashes = mode is not REUSED and end > 184 * 1024
    assert warnings(launched(holding(), body)[1]) == ["reserved-memory"] * clashes


def clamp():
    asc.compare_scalar(at("uint8", 3), at(F, 1), 0.0, asc.CMPMODE.GT, 256)
    asc.select(at(F, 0), at("uint8", 3), at(F, 1), 0.0, BY_SCALAR, 256)


def test_timing_only_takes_the_same_cycles():
    cycles = {launched(holding(), clamp, timing_only=timing_only)[1].cycles for timing_only in (False, True)}
    assert len(cycles) == 1


@asc.jit
def branches_on_the_register(unknown):
    gm = asc.GlobalTensor()
    gm.set_global_buffer(unknown)
    asc.data_copy(at("uint8", 0), gm, 32)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.set_cmp_mask(at("uint8", 0))
    asc.get_cmp_mask(at("uint8", 1))
    if at("uint8", 1).get_value(0) == 0:
        asc.duplicate(at(F, 2), 0.0, 8)


def test_bytes_that_a_timing_only_launch_skipped_stay_unknown_through_the_register():
    data = np.zeros(32, np.uint8)
    with npuemu.Device(timing_only=True):
        on_image[1](data, 32, lambda: None)
        with pytest.raises(npuemu.UnsupportedError):
            branches_on_the_register[1](data)
