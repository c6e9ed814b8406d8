import random

import pytest
from lane_bench import REGION, at, case, check, fault, holding, image, launched, local, warnings
from lane_model import Operand, bits_of

import npuemu
from npuemu import asc

F = "float32"


@pytest.mark.parametrize("dtype", ["int16", "uint16", "float16", "bfloat16", "int32", "uint32", F])
@pytest.mark.parametrize("form", ["count", "int mask", "bit mask", "counter"])
def test_gather(dtype, form):
    rng, size = random.Random(dtype + form), bits_of(dtype) // 8
    (dst,), repeats, tail = case(rng, form, [dtype])
    dst, base, before = dst._replace(block_stride=1), size * rng.randrange(20), image(rng)
    offsets = Operand("uint32", 2 * REGION, 1, 32 // size)
    before.apply(repeats, lambda: size * rng.randrange(900), offsets)  # inactive lanes keep wild offsets

    def model(memory):
        def fetched(offset):
            return memory.get(Operand(dtype, REGION + base + offset).raw(), 0, 0)

        memory.apply(repeats, fetched, dst.raw(), offsets)

    check(before, lambda: asc.gather(local(dst), at(dtype, 1), local(offsets), base, *tail([dst.repeat_stride])), model)


@pytest.mark.parametrize(("count", "left"), [(128, 64), (70, 6), (0, 3)])
def test_a_count_leaves_the_mask_of_its_last_repeat(count, left):
    def body():
        asc.set_vector_mask(3, dtype=asc.float32, mode=asc.MaskMode.NORMAL)
        asc.gather(at(F, 0), at(F, 1), at("uint32", 2), 0, count)
        asc.duplicate(at(F, 3), 1.0, 0, 1, 1, 8, False)

    check(holding(), body, lambda memory: memory.apply([range(left)], lambda: 1.0, Operand(F, 3 * REGION)))


def test_a_count_in_counter_mode_is_cut_short_with_a_warning():
    def body():
        asc.set_mask_count()
        asc.gather(at(F, 0), at(F, 1), at("uint32", 2), 0, 130)

    before = holding((F, []), (F, [7.0]))
    check(before, body, lambda memory: memory.apply([range(64), [], [0, 1]], lambda: 7.0, Operand(F, 0)), ["mask-mode"])


@pytest.mark.parametrize(("offset", "code"), [(2, "misaligned"), (192 * 1024, "out-of-bounds")])
def test_a_bad_offset_is_a_fault(offset, code):
    def body():
        asc.duplicate(at("uint32", 2), offset, 8)
        asc.gather(at(F, 0), at(F, 1), at("uint32", 2), 0, 8)

    assert fault(body) == code


@pytest.mark.parametrize(("region", "warned"), [(0, ["overlap"]), (1, [])])
def test_gathering_onto_the_source_is_warned_of(region, warned):
    _, launch = launched(holding(), lambda: asc.gather(at(F, region), at(F, 0), at("uint32", 2), 0, 64))
    assert warnings(launch) == warned


def test_scatter_is_refused():
    with pytest.raises(npuemu.UnsupportedError, match="`scatter` is not an instruction of Atlas A2"):
        launched(holding(), lambda: asc.scatter(at(F, 0), at(F, 1), at("uint32", 2), 0, 64))
