"""Every pair of types in every rounding mode, against rounding done in fractions."""

import math
import random

import pytest
from lane_bench import (
    FORMS,
    REGION,
    at,
    case,
    check,
    edges,
    fault,
    holding,
    image,
    launched,
    local,
    spelled,
    unary_params,
)
from lane_model import FLOATS, Operand, bits_of, converted, counted, largest, limits, to_float, to_whole

from npuemu import asc

R = ["RINT", "FLOOR", "CEIL", "ROUND", "TRUNC"]
MODES = {
    ("float32", "float16"): [*R, "ODD", "NONE"],
    **{("float32", target): R for target in ("float32", "bfloat16", "int16", "int32", "int64")},
    **{("float16", target): [*R, "NONE"] for target in ("int4", "int8", "uint8")},
    **{("float16", target): R for target in ("int16", "int32")},
    **{(source, "float32"): ["NONE"] for source in ("float16", "bfloat16", "int16")},
    **{(source, "float16"): ["NONE"] for source in ("int4", "int8", "uint8")},
    ("bfloat16", "int32"): R,
    ("int16", "float16"): [*R, "NONE"],
    ("int32", "float32"): [*R, "NONE"],
    ("int32", "int16"): ["NONE"],
    ("int32", "int64"): ["NONE"],
    ("int64", "float32"): R,
    ("int64", "int32"): ["NONE"],
}


def round_mode(mode):
    return asc.RoundMode[f"CAST_{mode}"]


def formula(source, target, mode):
    if source == target:
        return lambda value: float(to_whole(value, mode)) if math.isfinite(value) else value
    return lambda value: converted(value, target, mode)


def hard_values(rng, source, target):
    """The target's limits and ties, each with its nearest neighbours in the source."""
    if target in FLOATS and source != target:
        precision, bottom, top = FLOATS[target]
        exponents = range(bottom, top + 1) if source in FLOATS else range(precision, max(bits_of(source) - 1, 25))
        ties = [
            (rng.randrange(2 ** (precision - 1), 2**precision) + 0.5) * 2.0 ** (rng.choice(exponents) - precision + 1)
            for _ in range(16)
        ]
        ties += [largest(target), largest(target) + 2.0 ** (top - precision)]
        ties += [halves * 2.0 ** (bottom - precision) for halves in (1, 3)]
    else:
        ties = [whole + 0.5 for whole in (0, 1, 2, 6, 7, 8, 126, 254, 1022)]
        ties += [] if source == target else [abs(limit) + step for limit in limits(target) for step in (0, 0.5, 1)]
    if source in FLOATS:
        unit = 2.0 ** -FLOATS[source][0]
        values = [to_float(tie * (1 + step * unit), source) for tie in ties for step in (-1.2, 0, 1.2)]
    else:
        values = [int(tie) + step for tie in ties for step in (-1, 0, 1)]
    return edges(source) + [converted(sign * value, source) for value in values for sign in (1, -1)]


@pytest.mark.parametrize(("source", "target", "mode"), [(*pair, mode) for pair in MODES for mode in MODES[pair]])
def test_ties_and_limits(source, target, mode):
    rng = random.Random(source + target + mode)
    values = hard_values(rng, source, target)
    count = len(values) + len(values) % 2
    dst, src = Operand(target, 0), Operand(source, REGION)
    check(
        holding((target, [1] * count), (source, values)),
        lambda: asc.cast(local(dst), local(src), round_mode(mode), count),
        lambda memory: memory.apply(counted(count, count), formula(source, target, mode), dst, src),
    )


@pytest.mark.parametrize(("source", "target"), MODES)
@pytest.mark.parametrize("form", FORMS)
def test_masks_and_strides(source, target, form):
    rng = random.Random(source + target + form)
    mode = rng.choice(MODES[source, target])
    (dst, src), repeats, tail = case(rng, form, [target, source], group=2 if "int4" in (source, target) else 1)
    check(
        image(rng, target, source),
        lambda: asc.cast(local(dst), local(src), round_mode(mode), *tail(unary_params(dst, src))),
        lambda memory: memory.apply(repeats, formula(source, target, mode), dst, src),
    )


@pytest.mark.parametrize(
    ("source", "target", "mode", "value", "result"),
    [
        ("int16", "float16", "RINT", 32767, 32768.0),
        ("int16", "float16", "TRUNC", 32767, 32752.0),
        ("int32", "float32", "FLOOR", 2**31 - 1, 2147483520.0),
        ("int64", "float32", "TRUNC", 2**63 - 1, 9223371487098961920.0),
        ("float32", "bfloat16", "ROUND", largest("float32"), math.inf),
        ("float32", "bfloat16", "FLOOR", largest("float32"), largest("bfloat16")),
        ("float32", "float32", "RINT", -0.0, 0.0),
        ("float32", "int64", "RINT", math.inf, 2**63 - 1),
        ("float16", "int4", "NONE", -65504.0, -8),
    ],
)
def test_the_vendors_boundary_values(source, target, mode, value, result):
    before = holding((target, [1]), (source, [value]))
    after, _ = launched(before, lambda: asc.cast(at(target, 0), at(source, 1), round_mode(mode), 2))
    assert spelled(after, target, 0, 1) == [repr(result)]


def test_other_pairs_and_modes_are_refused():
    types = sorted({dtype for pair in MODES for dtype in pair} | {"uint16"})
    wrong = [(s, t, "RINT") for s in types for t in types if (s, t) not in {*MODES, ("int32", "float16")}]
    wrong += [(*pair, mode) for pair in MODES for mode in ("NONE", "RINT", "ODD") if mode not in MODES[pair]]
    for row in wrong:
        assert fault(lambda row=row: asc.cast(at(row[1], 0), at(row[0], 1), round_mode(row[2]), 16)) == "dtype", row
