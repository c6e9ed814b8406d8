"""Every elementwise instruction, in every type and form, against the element-by-element model."""

import math
import random

import pytest
from lane_bench import (
    FORMS,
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
    local,
    unary_params,
)
from lane_model import FLOATS, Operand, bits_of, converted, stored, to_float

from npuemu import asc


def same(*dtypes):
    return [(dtype, dtype) for dtype in dtypes]


FLOAT = same("float16", "float32")
ARITHMETIC = FLOAT + same("int16", "int32")
WIDENING = [*FLOAT, ("float16", "float32")]
NARROWING = [("float16", "int8"), ("int16", "int8"), ("float32", "float16")]
BITS = same("int16", "uint16")
SHIFTS = BITS + same("int32", "uint32")
MOVABLE = FLOAT + SHIFTS + same("bfloat16")
EVERY_TYPE = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", *FLOATS]


def sign(x):
    return math.copysign(1, x)


def relu(x):
    return x if x > 0 or math.isnan(x) else 0


def extreme(choose, a, b):
    return math.nan if math.isnan(a) or math.isnan(b) else choose(a, b, key=lambda x: (x, sign(x)))


def divide(a, b):
    if b:
        return a / b
    return math.nan if a == 0 or math.isnan(a) else math.inf * sign(a) * sign(b)


def root(x):
    return math.nan if x < 0 else math.sqrt(x)


def logarithm(x):
    return math.nan if x < 0 else -math.inf if x == 0 else math.log(x)


def multiply_add(a, b, addend, dtype):
    narrow = to_float(a * b, dtype)
    return (narrow if math.isinf(narrow) else a * b) + addend


def relu_cast(total, source, target):
    total = stored(total, source) if source in FLOATS else total
    return converted(total if total > 0 else 0, target)


# Each formula takes the two sources (the second may be the scalar, or absent), the old destination and the two types.
BINARY = {
    "add": (ARITHMETIC, lambda a, b, d, s, t: a + b),
    "sub": (ARITHMETIC, lambda a, b, d, s, t: a - b),
    "mul": (ARITHMETIC, lambda a, b, d, s, t: a * b),
    "div": (FLOAT, lambda a, b, d, s, t: divide(a, b)),
    "max": (ARITHMETIC, lambda a, b, d, s, t: extreme(max, a, b)),
    "min": (ARITHMETIC, lambda a, b, d, s, t: extreme(min, a, b)),
    "bitwise_and": (BITS, lambda a, b, d, s, t: a & b),
    "bitwise_or": (BITS, lambda a, b, d, s, t: a | b),
    "add_relu": (FLOAT + same("int16"), lambda a, b, d, s, t: relu(stored(a + b, t))),
    "sub_relu": (FLOAT + same("int16"), lambda a, b, d, s, t: relu(stored(a - b, t))),
    "add_relu_cast": (NARROWING, lambda a, b, d, s, t: relu_cast(a + b, s, t)),
    "sub_relu_cast": (NARROWING, lambda a, b, d, s, t: relu_cast(a - b, s, t)),
    "mul_cast": ([("float16", "int8"), ("float16", "uint8")], lambda a, b, d, s, t: converted(stored(a * b, s), t)),
    "mul_add_dst": (WIDENING, lambda a, b, d, s, t: multiply_add(a, b, d, t)),
    "fused_mul_add": (FLOAT, lambda a, b, d, s, t: multiply_add(a, d, b, t)),
    "fused_mul_add_relu": (FLOAT, lambda a, b, d, s, t: relu(multiply_add(a, d, b, t))),
}
WITH_SCALAR = {
    "adds": BINARY["add"],
    "muls": BINARY["mul"],
    "maxs": BINARY["max"],
    "mins": BINARY["min"],
    "axpy": BINARY["mul_add_dst"],
    "leaky_relu": (FLOAT, lambda a, b, d, s, t: a * b if sign(a) < 0 else a),
    "shift_left": (SHIFTS, lambda a, b, d, s, t: a * 2**b),
    "shift_right": (SHIFTS, lambda a, b, d, s, t: a // 2**b),
}
UNARY = {
    "abs": (FLOAT, abs),
    "relu": (FLOAT + same("int32"), relu),
    "bitwise_not": (BITS, lambda a: -1 - a),
    "reciprocal": (FLOAT, lambda a: divide(1, a)),
    "sqrt": (FLOAT, root),
    "rsqrt": (FLOAT, lambda a: divide(1, root(a))),
    "exp": (FLOAT, lambda a: math.inf if a > 700 else math.exp(a)),
    "ln": (FLOAT, logarithm),
}


def rows(table):
    return [(name, *pair) for name, (pairs, _) in table.items() for pair in pairs]


@pytest.fixture(params=FORMS)
def form(request):
    return request.param


@pytest.fixture
def rng(request):
    return random.Random(request.node.name)


@pytest.mark.parametrize(("name", "source", "target"), rows(BINARY))
def test_two_sources(name, source, target, form, rng):
    (dst, a, b), repeats, tail = case(rng, form, [target, source, source])

    def formula(*values):
        return stored(BINARY[name][1](*values, source, target), target)

    check(
        image(rng, target, source, source),
        lambda: getattr(asc, name)(local(dst), local(a), local(b), *tail(binary_params(dst, a, b))),
        lambda memory: memory.apply(repeats, formula, dst, a, b, dst),
    )


@pytest.mark.parametrize(("name", "source", "target"), rows(BINARY))
def test_every_pair_of_edge_values(name, source, target, rng):
    first, second = zip(*((a, b) for a in edges(source) for b in edges(source)), strict=True)
    dst, a, b = Operand(target, 0), Operand(source, REGION), Operand(source, 2 * REGION)

    def formula(*values):
        return stored(BINARY[name][1](*values, source, target), target)

    check(
        holding((target, rng.choices(edges(target), k=len(first))), (source, first), (source, second)),
        lambda: getattr(asc, name)(local(dst), local(a), local(b), len(first)),
        lambda memory: memory.apply([range(len(first))], formula, dst, a, b, dst),
    )


@pytest.mark.parametrize(("name", "source", "target"), rows(WITH_SCALAR))
def test_a_source_and_a_scalar(name, source, target, form, rng):
    (dst, src), repeats, tail = case(rng, form, [target, source])
    bits = bits_of(source)
    scalar = rng.choice([0, bits, *rng.sample(range(bits), 4)]) if "shift" in name else draw(rng, source)

    def formula(value, old):
        return stored(WITH_SCALAR[name][1](value, scalar, old, source, target), target)

    check(
        image(rng, target, source),
        lambda: getattr(asc, name)(local(dst), local(src), scalar, *tail(unary_params(dst, src))),
        lambda memory: memory.apply(repeats, formula, dst, src, dst),
    )


@pytest.mark.parametrize(("name", "source", "target"), rows(UNARY))
def test_one_source(name, source, target, form, rng):
    (dst, src), repeats, tail = case(rng, form, [target, source])
    check(
        image(rng, target, source),
        lambda: getattr(asc, name)(local(dst), local(src), *tail(unary_params(dst, src))),
        lambda memory: memory.apply(repeats, lambda value: stored(UNARY[name][1](value), target), dst, src),
    )


@pytest.mark.parametrize("dtype", [dtype for dtype, _ in MOVABLE])
def test_duplicate(dtype, form, rng):
    (dst,), repeats, tail = case(rng, form, [dtype])
    scalar = draw(rng, dtype)
    check(
        image(rng),
        lambda: asc.duplicate(local(dst), scalar, *tail([dst.block_stride, dst.repeat_stride])),
        lambda memory: memory.apply(repeats, lambda: scalar, dst),
    )


@pytest.mark.parametrize("name", [*BINARY, *WITH_SCALAR, *UNARY])
def test_other_types_are_refused(name):
    pairs = (BINARY | WITH_SCALAR | UNARY)[name][0]

    def call(source, target):
        second = [at(source, 2)] if name in BINARY else [1] if name in WITH_SCALAR else []
        getattr(asc, name)(at(target, 0), at(source, 1), *second, 16)

    for pair in {*same(*EVERY_TYPE), ("float16", "float32"), ("float32", "float16")} - set(pairs):
        assert fault(lambda pair=pair: call(*pair)) == "dtype", pair
