"""Leaving out the bytes that reach no store must never change those that do. The bench makes the rest noise."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from register_bench import first, loaded, random_lanes, result_of, stored

from npuemu import asc
from npuemu.asc.ext import reg

I8, I16, I32, U16 = asc.int8, asc.int16, asc.int32, asc.uint16
HIGHEST, MERGING = reg.HighLowPart.HIGHEST, reg.MaskMergeMode.MERGING
ODD = reg.CastTrait(reg.RegLayout.ONE, reg.SatMode.SAT)
STEPS = [
    lambda d, a, b, m: reg.add(d(I32), a(I32), b(I32), m),
    lambda d, a, b, m: reg.max(d(I16), a(I16), b(I16), m, MERGING),
    lambda d, a, b, m: reg.mul_add_dst(d(I16), a(I16), b(I16), m),
    lambda d, a, b, m: reg.select(d(I32), a(I32), b(I32), m),
    lambda d, a, b, m: reg.move(d(I8), a(I8), m),
    lambda d, a, b, m: reg.duplicate(d(I32), a(I32), m),
    lambda d, a, b, m: reg.cast(d(I32), a(I8), m, ODD),
    lambda d, a, b, m: reg.cast(d(I16), a(I32), m, ODD),
    lambda d, a, b, m: reg.pack(d(U16), a(I32), HIGHEST),
    lambda d, a, b, m: reg.unpack(d(I32), a(I16)),
    lambda d, a, b, m: reg.interleave(d(I16), reg.RegTensor(I16), a(I16), b(I16)),
    lambda d, a, b, m: reg.de_interleave(reg.RegTensor(I8), d(I8), a(I8), b(I8)),
    lambda d, a, b, m: reg.gather(d(I16), a(I16), b(U16)),
    lambda d, a, b, m: reg.squeeze(d(I16), a(I16), m),
    lambda d, a, b, m: reg.reduce(d(I16), a(I16), m, reg.ReduceType.MAX),
    lambda d, a, b, m: reg.reduce_data_block(d(I32), a(I16), m),
    lambda d, a, b, m: reg.compare(m, a(I16), b(I16), m, asc.CMPMODE.LT),
    lambda d, a, b, m: reg.not_(m, m, first(I8, 200)),
    lambda d, a, b, m: reg.unpack(m, m),
]
CHOICE = st.integers(0, 2)


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.sampled_from(STEPS), CHOICE, CHOICE, CHOICE, st.integers(0, 1)), min_size=3, max_size=8),
    st.integers(0, 255),
    st.integers(1, 40),
)
def test_a_part_of_a_result_is_the_same_when_only_that_part_is_stored(steps, start, length):
    def results(y, x):
        registers, masks = [loaded(x, number) for number in range(3)], [first(I8, 256), first(I8, 150)]
        for step, *operands, mask in steps:
            step(*(registers[number].reinterpret_cast for number in operands), masks[mask])
        return enumerate(registers)

    def whole(y, x):
        for number, register in results(y, x):
            stored(y, register, number)

    def part(y, x):
        reg.not_(mask := reg.MaskReg(), first(I8, start), first(I8, start + length))
        for number, register in results(y, x):
            reg.store_align(y + 256 * number, register, mask)

    x = random_lanes(I8, 3)
    found, wanted = (result_of(body, x, nbytes=768).reshape(3, -1)[:, start : start + length] for body in (part, whole))
    np.testing.assert_array_equal(found, wanted)
