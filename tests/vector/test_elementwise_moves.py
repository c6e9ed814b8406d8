"""`copy` and `create_vec_index`."""

import random

import pytest
from lane_bench import FORMS, REGION, at, case, check, fault, image, local
from lane_model import Operand, bits_of, stored

from npuemu import asc
from npuemu.asc.vector_index import create_vec_index


def copy_params(dst, src):
    return [asc.CopyRepeatParams(dst.block_stride, src.block_stride, dst.repeat_stride, src.repeat_stride)]


@pytest.mark.parametrize("dtype", ["int16", "uint16", "float16", "bfloat16", "int32", "uint32", "float32"])
@pytest.mark.parametrize("form", ["int mask", "bit mask", "preset mask"])
def test_copy_keeps_every_bit(dtype, form):
    rng = random.Random(dtype + form)
    (dst, src), repeats, tail = case(rng, form, [dtype, dtype])
    check(
        image(rng),
        lambda: asc.copy(local(dst), local(src), *tail(copy_params(dst, src))),
        lambda memory: memory.apply(repeats, int, dst.raw(), src.raw()),
    )


@pytest.mark.parametrize(
    ("count", "repeats", "dst", "src"),
    [
        (144, 1, Operand("int32", 0), Operand("int32", REGION, 8, 8)),
        (75, 3, Operand("int32", 0, 1, 10), Operand("int32", REGION, 2, 1)),
        (80, 3, Operand("int32", 0, 1, 10), Operand("int32", REGION, 1, 10)),
        (5, 4, Operand("uint16", 0, 1, 1), Operand("uint16", REGION, 1, 0)),
    ],
)
def test_copy_in_counter_mode_counts_the_elements_of_each_repeat(count, repeats, dst, src):
    def body():
        asc.set_mask_count()
        asc.copy(local(dst), local(src), count, repeats, *copy_params(dst, src))

    check(image(random.Random(count)), body, lambda memory: memory.apply([range(count)] * repeats, int, dst, src))


def test_copy_of_a_count_beyond_ub_is_refused():
    def body():
        asc.set_mask_count()
        asc.copy(at("int32", 0), at("int32", 1), 2**31, 1, asc.CopyRepeatParams(1, 1, 8, 8))

    assert fault(body) == "out-of-bounds"


@pytest.mark.parametrize(("dtype", "first"), [("int16", 32700), ("int32", -7), ("float16", -9.5), ("float32", 0.25)])
@pytest.mark.parametrize("form", FORMS[:3])
@pytest.mark.parametrize("seed", range(3))
def test_create_vec_index(dtype, first, form, seed):
    rng = random.Random(f"{dtype}{form}{seed}")
    (dst,), repeats, tail = case(rng, form, [dtype])

    def model(memory):
        for repeat, lanes in enumerate(repeats):
            for lane in lanes:
                memory.put(dst, repeat, lane, stored(first + repeat * 2048 // bits_of(dtype) + lane, dtype))

    check(image(rng), lambda: create_vec_index(local(dst), first, *tail([dst.block_stride, dst.repeat_stride])), model)
