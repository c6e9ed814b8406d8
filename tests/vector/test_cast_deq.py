"""The conversions that `set_deq_scale` scales."""

import random

import pytest
from lane_bench import (
    FORMS,
    REGION,
    at,
    binary_params,
    case,
    check,
    holding,
    image,
    launched,
    local,
    spelled,
    unary_params,
    warnings,
)
from lane_model import Memory, Operand, converted, counted, stored, to_float

import npuemu
from npuemu import asc

H = "float16"


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("mode", [None, *asc.RoundMode])
def test_int32_to_half_is_scaled_and_ignores_the_mode(form, mode):
    rng = random.Random(f"{form}{mode}")
    (dst, src), repeats, tail = case(rng, form, [H, "int32"])
    scale = rng.choice([1.0, -0.1, 3e-5, 7.5])

    def body():
        asc.set_deq_scale(scale)
        if mode is None:
            asc.cast_deq(local(dst), local(src), *tail(unary_params(dst, src)))
        else:
            asc.cast(local(dst), local(src), mode, *tail(unary_params(dst, src)))
        asc.set_deq_scale(0.0)  # too late to matter

    def formula(value):
        return to_float(value * to_float(scale, H), H)

    check(image(rng, H, "int32"), body, lambda memory: memory.apply(repeats, formula, dst, src))


def rectified(scale):
    return lambda a, b: max(0.0, to_float(stored(a + b, "int32") * to_float(scale, H), H))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("scale", [0.1, -2.0])
def test_add_deq_relu(form, scale):
    rng = random.Random(f"{form}{scale}")
    (dst, a, b), repeats, tail = case(rng, form, [H, "int32", "int32"])

    def body():
        asc.set_deq_scale(scale)
        asc.add_deq_relu(local(dst), local(a), local(b), *tail(binary_params(dst, a, b)))

    check(image(rng, H, "int32", "int32"), body, lambda memory: memory.apply(repeats, rectified(scale), dst, a, b))


@pytest.mark.parametrize("count", [2048, 2049, 2200])
def test_add_deq_relu_beyond_its_scratch(count):
    dst, a, b = Operand(H, 0, 1, 4), Operand("int32", 2 * REGION), Operand("int32", 5 * REGION)

    def body():
        asc.set_deq_scale(1e-5)
        asc.add_deq_relu(local(dst), local(a), local(b), count)

    before = Memory(random.Random(count).randbytes(8 * REGION))
    check(before, body, lambda memory: memory.apply(counted(count, 64), rectified(1e-5), dst, a, b))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("target", ["int8", "uint8"])
@pytest.mark.parametrize("options", [{}, {"half_block": True}, {"is_vec_deq": True}], ids=str)
def test_int16_to_bytes_fills_half_blocks(form, target, options):
    rng = random.Random(f"{form}{target}{options}")
    (blocks, src), repeats, tail = case(rng, form, ["int16", "int16"])
    dst, by_table = blocks._replace(dtype=target), "is_vec_deq" in options
    scales = [rng.choice([0.5, to_float(rng.uniform(-0.3, 0.3), "float32")]) for _ in range(16)]
    offsets = [rng.randint(-256, 255) // rng.choice([1, 8]) for _ in range(16)]

    def body():
        if by_table:
            asc.set_deq_scale(at("uint64", 40), asc.VdeqInfo(scales, offsets, [target == "int8"] * 16))
        else:
            asc.set_deq_scale(scales[0], offsets[0], target == "int8")
        asc.cast_deq(local(dst), local(src), *tail(unary_params(dst, src)), **options)

    def model(memory):
        for repeat, lanes in enumerate(repeats):
            for lane in lanes:
                block, within = divmod(lane, 16)
                row = within if by_table else 0
                scale = to_float(scales[row] * 2**10, H, "TRUNC") / 2**10  # half has as many mantissa bits
                value = converted(memory.get(src, repeat, lane) * scale + offsets[row], target)
                memory.put(dst, repeat, 32 * block + 16 * ("half_block" in options) + within, value)

    check(image(rng, "int16", "int16"), body, model)


def test_the_table_in_ub_has_the_documented_layout():
    info = asc.VdeqInfo([1.0] * 16, [-1] * 16, [True] + [False] * 15)
    after, _ = launched(holding(), lambda: asc.set_deq_scale(at("uint64", 0), info))
    word = 0x3F800000 + (0x1FF << 37)
    assert spelled(after, "uint64", 0, 17) == list(map(repr, [word + 2**46, *[word] * 15, 0]))


@pytest.mark.parametrize("arguments", [None, (1.0, 0, True)])
def test_a_scale_that_is_unset_or_of_the_other_form_is_warned_of(arguments):
    def body():
        if arguments:
            asc.set_deq_scale(*arguments)
        asc.cast(at(H, 0), at("int32", 1), asc.RoundMode.CAST_NONE, 64)

    assert warnings(launched(holding(), body)[1]) == ["unset-register"]


def test_vdeq_info_needs_16_of_each():
    with pytest.raises(npuemu.UsageError, match="`offset` of VdeqInfo must be a list of 16"):
        asc.VdeqInfo([1.0] * 16, [0] * 15, [True] * 16)
