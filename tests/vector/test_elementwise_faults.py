"""Mistakes in vector calls stop the launch, at the line that made them."""

import inspect

import pytest
from lane_bench import at

import npuemu
from npuemu import asc

LT, NONE, BY_TENSOR = asc.CMPMODE.LT, asc.RoundMode.CAST_NONE, asc.SelMode.VSEL_TENSOR_TENSOR_MODE


@asc.jit
def mistaken(which: asc.ConstExpr[int]):
    x, y, half = at("float32", 0), at("float32", 1), at("float16", 2)
    bits, ints, offsets, nibbles = at("uint8", 3), at("int32", 4), at("uint32", 5), at("int4", 6)
    dense, in_l1 = asc.UnaryRepeatParams(), asc.LocalTensor(asc.float32, asc.TPosition.A1, 0, 64)
    if which == 0:
        asc.abs(x, y, 64, 256, dense)  # field-overflow
    if which == 1:
        asc.abs(x, y, 64, 1, asc.UnaryRepeatParams(1, 1, 256, 8))  # field-overflow
    if which == 2:
        asc.add(x, y, y, -1)  # field-overflow
    if which == 3:
        asc.shift_left(ints, ints, 33, 64)  # field-overflow
    if which == 4:
        asc.duplicate(x, 0.0, 64, 1, 1, 256)  # field-overflow
    if which == 5:
        asc.abs(x, y, [2**64, 0], 1, dense)  # field-overflow
    if which == 6:
        asc.gather(x, y, offsets, 0, 256 * 64)  # field-overflow
    if which == 7:
        asc.copy(x, y, 64, 1, asc.CopyRepeatParams(1, 1, 4096, 8))  # field-overflow
    if which == 8:
        asc.set_deq_scale(1.0, 256, True)  # field-overflow
    if which == 9:
        asc.add(x, y, half, 64)  # dtype
    if which == 10:
        asc.exp(ints, ints, 64)  # dtype
    if which == 11:
        asc.cast(ints, x, NONE, 64)  # dtype
    if which == 12:
        asc.compare(bits, ints, ints, LT, 64)  # dtype
    if which == 13:
        asc.compare_scalar(x, y, 0.0, LT, 64)  # dtype
    if which == 14:
        asc.select(ints, bits, ints, ints, BY_TENSOR, 64)  # dtype
    if which == 15:
        asc.select(x, half, y, y, BY_TENSOR, 64)  # dtype
    if which == 16:
        asc.gather(x, y, ints, 0, 64)  # dtype
    if which == 17:
        asc.duplicate(nibbles, 0, 64)  # dtype
    if which == 18:
        asc.copy(bits, bits, 64, 1, asc.CopyRepeatParams(1, 1, 8, 8))  # dtype
    if which == 19:
        asc.add(x[1:], y, y, 8)  # misaligned
    if which == 20:
        asc.muls(x, y[4:], 2.0, 8)  # misaligned
    if which == 21:
        asc.select(x, bits[8:], y, y, BY_TENSOR, 64)  # misaligned
    if which == 22:
        asc.get_cmp_mask(bits[8:])  # misaligned
    if which == 23:
        asc.cast(nibbles, half, NONE, 63)  # misaligned
    if which == 24:
        asc.cast(half, nibbles, NONE, [0b0110, 0], 1, dense)  # misaligned
    if which == 25:
        asc.select(x, bits, y, 0.0, BY_TENSOR, 64)  # bad-value
    if which == 26:
        asc.select(x, bits, y, y, asc.SelMode.VSEL_TENSOR_SCALAR_MODE, 64)  # bad-value
    if which == 27:
        asc.relu(x, in_l1, 64)  # wrong-memory
    if which == 28:
        asc.duplicate(x, 0.0, 50_000)  # out-of-bounds
    if which == 29:
        asc.cast_deq(bits, at("int16", 0), 16, is_vec_deq=True)  # unset-register


LINES, FIRST = inspect.getsourcelines(inspect.unwrap(mistaken))
MARKED = [(FIRST + i, line.split("# ")[1].strip()) for i, line in enumerate(LINES) if "  # " in line]


@pytest.mark.parametrize(("which", "line", "code"), [(which, *row) for which, row in enumerate(MARKED)])
def test_fault_at_the_line(which, line, code):
    with npuemu.Device(), pytest.raises(npuemu.KernelError) as raised:
        mistaken[1](which)
    (error,) = raised.value.launch.errors
    assert (error.code, error.locations[0].file, error.locations[0].line) == (code, __file__, line)
