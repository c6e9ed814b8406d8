"""Operands that share bytes: the forms that the hardware defines are silent and exact, and the rest are warned of."""

import operator
import random

import pytest
from lane_bench import REGION, binary_params, case, check, image, launched, local, unary_params, warnings
from lane_model import Operand, counted, masked, stored, to_float

from npuemu import asc

F = "float32"


@pytest.mark.parametrize("form", ["count", "int mask", "bit mask", "counter"])
@pytest.mark.parametrize("shared", [(0,), (1,), (0, 1)])
def test_in_place(form, shared):
    rng = random.Random(f"{form}{shared}")
    (dst, *sources), repeats, tail = case(rng, form, [F] * 3)
    a, b = (dst if i in shared else source for i, source in enumerate(sources))
    check(
        image(rng, F, F, F),
        lambda: asc.sub(local(dst), local(a), local(b), *tail(binary_params(dst, a, b))),
        lambda memory: memory.apply(repeats, lambda x, y: stored(x - y, F), dst, a, b),
    )


@pytest.mark.parametrize("name", ["add", "sub", "mul"])
@pytest.mark.parametrize(("dtype", "width"), [("float16", 128), (F, 64), ("int32", 64)])
@pytest.mark.parametrize("form", ["mask", "counter"])
def test_accumulation_runs_repeat_by_repeat(name, dtype, width, form):
    total, rows = Operand(dtype, 0, 1, 0), Operand(dtype, REGION)
    mask = width - 3 if form == "mask" else 4 * width + 5
    repeats = masked(mask, 5, width) if form == "mask" else counted(mask, width)

    def body():
        if form == "counter":
            asc.set_mask_count()
        getattr(asc, name)(local(total), local(rows), local(total), mask, 5, *binary_params(total, rows, total))

    def formula(a, b):
        return stored(getattr(operator, name)(a, b), dtype)

    before = image(random.Random(name), dtype, dtype)
    check(before, body, lambda memory: memory.apply(repeats, formula, total, rows, total))


def test_narrowing_in_place():
    dst, src = Operand("float16", 0, 1, 4), Operand(F, 0)
    check(
        image(random.Random(1), F),
        lambda: asc.cast(local(dst), local(src), asc.RoundMode.CAST_NONE, 300),
        lambda memory: memory.apply(counted(300, 64), lambda x: to_float(x, "float16"), dst, src),
    )


@pytest.mark.parametrize(
    ("dst", "src"),
    [
        (Operand(F, 0), Operand(F, 256)),
        (Operand(F, 0, 2, 16), Operand(F, 32, 2, 16)),
        (Operand(F, 0, 1, 0), Operand(F, REGION)),
    ],
    ids=["a whole repeat back", "interleaved blocks", "the last repeat wins"],
)
def test_harmless_sharing(dst, src):
    check(
        image(random.Random(2), F, F),
        lambda: asc.abs(local(dst), local(src), 64, 4, *unary_params(dst, src)),
        lambda memory: memory.apply(masked(64, 4, 64), abs, dst, src),
    )


STILL, APART = Operand(F, 0, 1, 0), Operand(F, REGION)
UNDEFINED = {
    "a block ahead": ("add", Operand(F, 32), Operand(F, 0), APART),
    "a block behind": ("add", Operand(F, 0), APART, Operand(F, 32)),
    "a repeat ahead": ("add", Operand(F, 256), Operand(F, 0), APART),
    "one start and two block strides": ("add", Operand(F, 0, 1, 16), Operand(F, 0, 2, 16), APART),
    "accumulating in the first source": ("add", STILL, STILL, APART),
    "accumulating a quotient": ("div", STILL, APART, STILL),
    "accumulating int16": ("add", *(o._replace(dtype="int16") for o in (STILL, APART, STILL))),
    "a destination block stride of 0": ("add", Operand(F, 0, 0, 8), APART, APART),
}


@pytest.mark.parametrize("row", UNDEFINED)
def test_undefined_overlap_is_warned_of(row):
    name, *operands = UNDEFINED[row]
    _, launch = launched(
        image(random.Random(3)), lambda: getattr(asc, name)(*map(local, operands), 64, 3, *binary_params(*operands))
    )
    assert warnings(launch) == ["overlap"]


def test_widening_in_place_is_warned_of():
    dst, src = Operand(F, 0), Operand("float16", 0)
    _, launch = launched(
        image(random.Random(4)), lambda: asc.cast(local(dst), local(src), asc.RoundMode.CAST_NONE, 128)
    )
    assert warnings(launch) == ["overlap"]
