"""The mask and its mode belong to the core: each call finds what the one before left."""

import random

import pytest
from lane_bench import REGION, at, check, holding, image, launched
from lane_model import Operand, counted, masked

import npuemu
from npuemu import asc

NORMAL, COUNTER = asc.MaskMode
DENSE = asc.UnaryRepeatParams()
FULL = masked(128, 2, 128)


def aside():
    return at("float16", 40)


def count_of(count):
    asc.set_mask_count()
    asc.set_vector_mask(count, dtype=asc.half, mode=COUNTER)


def leading(lanes, dtype=asc.half):
    asc.set_vector_mask(lanes, dtype=dtype, mode=NORMAL)


# What comes first, and the lanes that two repeats of a 16-bit call with is_set_mask=False then have.
STATES = {
    "at the start": (lambda: None, FULL),
    "a length": (lambda: leading(5), masked(5, 2, 128)),
    "a length beyond a repeat": (lambda: leading(200), FULL),
    "a length for a wider type": (lambda: leading(64, asc.float32), masked(64, 2, 128)),
    "no lanes": (lambda: leading(0), []),
    "high word first": (lambda: asc.set_vector_mask(1, 6, dtype=asc.half, mode=NORMAL), [[1, 2, 64]] * 2),
    "reset": (lambda: (leading(5), asc.reset_mask()), FULL),
    "a count": (lambda: count_of(300), counted(300, 128)),
    "a count in the low word": (
        lambda: (asc.set_mask_count(), asc.set_vector_mask(0, 3, dtype=asc.half, mode=COUNTER)),
        [[0, 1, 2]],
    ),
    "a count read as bits": (lambda: (count_of(5), asc.set_mask_norm()), [[0, 2]] * 2),
    "a count without its mode": (lambda: asc.set_vector_mask(5, dtype=asc.half, mode=COUNTER), [[0, 2]] * 2),
    "init_soc_state": (lambda: (count_of(5), asc.init_soc_state()), FULL),
    "a new TPipe": (lambda: (count_of(5), asc.TPipe()), FULL),
    "after a mask call": (lambda: asc.duplicate(aside(), 0.0, [8, 2], 1, 1, 8), [[3, 65]] * 2),
    "after a mask call of no repeats": (lambda: asc.duplicate(aside(), 0.0, 7, 0, 1, 8), masked(7, 2, 128)),
    "after a count call": (lambda: (count_of(5), asc.duplicate(aside(), 0.0, 9)), FULL),
    "after a count that pyasc always sets": (lambda: (count_of(5), asc.duplicate(aside(), 0.0, 9, False)), FULL),
    "after compare": (
        lambda: (leading(5), asc.compare_scalar(at("uint8", 40), at("float16", 1), 0.0, asc.CMPMODE.EQ, 128)),
        masked(5, 2, 128),
    ),
}


@pytest.mark.parametrize("state", STATES)
def test_what_a_call_finds(state):
    prepare, repeats = STATES[state]

    def body():
        prepare()
        asc.duplicate(at("int16", 0), 77, 1, 2, 1, 8, is_set_mask=False)

    check(image(random.Random(0)), body, lambda memory: memory.apply(repeats, lambda: 77, Operand("int16", 0)))


def test_a_count_with_is_set_mask_false_is_ignored():
    def body():
        count_of(70)
        asc.adds(at("int32", 0), at("int32", 1), 0, 1, is_set_mask=False)

    dst, src = Operand("int32", 0), Operand("int32", REGION)
    check(image(random.Random(0)), body, lambda memory: memory.apply(counted(70, 64), int, dst, src))


@pytest.mark.parametrize("tail", [(0,), (0, 3, DENSE), ([0, 0], 3, DENSE), ([0, 1], 3, DENSE), (64, 0, DENSE)])
def test_no_lanes_do_nothing(tail):
    launch = check(image(random.Random(0)), lambda: asc.abs(at("float32", 0), at("float32", 1), *tail), lambda _: None)
    assert "abs" not in launch.trace.names


def test_counter_mode_goes_beyond_255_repeats():
    def body():
        asc.set_mask_count()
        asc.duplicate(at("int32", 0), 9, 300 * 64, 1, 1, 0)

    check(holding(), body, lambda memory: memory.apply([range(64)], lambda: 9, Operand("int32", 0)))


def test_a_mask_of_three_words_is_a_wrong_call():
    with pytest.raises(npuemu.UsageError, match="not 3 numbers"):
        launched(holding(), lambda: asc.abs(aside(), aside(), [1, 2, 3], 1, DENSE))
