"""Spaces, constraints and searches."""

import argparse
import itertools
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tune_kernels import double

from npuemu import UsageError, load_chip, tune
from npuemu.cli import knobs
from npuemu.tune import search
from npuemu.tune.constraints import constraint
from npuemu.tune.space import Space

CHIP = load_chip("Ascend910B1")
SIGNS = ["+", "-", "*", "<", "<=", "==", "!=", ">", "&", "|"]
expressions = st.recursive(
    st.sampled_from(["a", "b", "0", "3", "s[1]", "a // 2", "b % 3", "2 ** 3", "(a in (1, 2))"]),
    lambda inner: (
        st.builds("({} {} {} {} {})".format, inner, st.sampled_from(SIGNS), inner, st.sampled_from(SIGNS), inner)
        | st.builds("min({}, -{})".format, inner, inner)
    ),
    max_leaves=6,
)


@given(expressions, st.sampled_from(["and", "or", "and not"]), expressions, st.integers(-3, 3), st.integers(-3, 3))
def test_a_constraint_means_what_it_would_in_python(left, word, right, a, b):
    text, values = f"{left} {word} {right}", {"a": a, "b": b, "s": (4, 5)}
    assert bool(constraint(text, values)(values)) == bool(eval(text, dict(values)))


@pytest.mark.parametrize(
    "text", ["open('f')", "a.real", "[a for a in (1,)]", "lambda: 1", "a = 1", "", "c", "a+" * 999]
)
def test_other_python_is_refused(text):
    with pytest.raises(UsageError):
        constraint(text, ["a"])


@pytest.mark.parametrize("text", ["9 ** 9 ** 9", "1 << 10 ** 12", "'a' * 10 ** 12", "(a,) * 10 ** 12"])
def test_huge_results_are_refused_at_once(text):
    with pytest.raises(UsageError, match="fails for a=1"):
        Space({"a": [1]}, [text], None, CHIP).allows({"a": 1})


@given(st.lists(st.integers(1, 4), min_size=2, max_size=4), st.integers(0, 99))
def test_searches_cover_the_space_once(sizes, seed):
    values = {f"k{number}": range(size) for number, size in enumerate(sizes)}
    space = Space(values, ["k0 <= k1"], None, CHIP)
    allowed = [dict(zip(values, at, strict=True)) for at in itertools.product(*values.values()) if at[0] <= at[1]]
    assert next(search.grid(space)) == allowed
    drawn = next(search.at_random(space, 999, seed))
    assert sorted(drawn, key=lambda tiling: list(tiling.values())) == allowed
    assert next(search.at_random(space, 2, seed)) == drawn[:2]


def test_a_space_too_large_to_list_is_sampled():
    values = dict.fromkeys("abcd", range(10**9))
    drawn = next(search.at_random(Space(values, [lambda a, n, ub_bytes: a % n == ub_bytes % 2], {"n": 7}, CHIP), 50, 0))
    assert len({tiling["a"] for tiling in drawn}) == 50 and all(tiling["a"] % 7 == 0 for tiling in drawn)


@pytest.mark.parametrize(
    ("module", "options", "extra"),
    [("optuna", {"search": "optuna", "trials": 1}, "search"), ("distributed", {"cluster": "127.0.0.1:1"}, "cluster")],
)
def test_a_missing_extra_is_named(monkeypatch, module, options, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UsageError, match=rf"npuemu\[{extra}\]"):
        tune.sweep(double, {"tile": [64]}, **options)


@pytest.mark.parametrize(
    ("text", "name", "values"),
    [
        ("base-m=1, 2,4", "base_m", [1, 2, 4]),
        ("t=1..3,8", "t", [1, 2, 3, 8]),
        ("t=32..100:32", "t", [32, 64, 96]),
        ("t=32..128:X2", "t", [32, 64, 128]),
        ("t=True,none,0.5,8x16,pipeline,nan", "t", [True, None, 0.5, (8, 16), "pipeline", "nan"]),
    ],
)
def test_knobs_as_typed(text, name, values):
    found = knobs.knob(text)
    assert (found[0], list(found[1])) == (name, values)


@pytest.mark.parametrize(
    "text", ["t", "=1", "t=", "t=1,,2", "t=8..1", "t=1..8:0", "t=0..8:x2", "t=1..", "t=0,1..9999999"]
)
def test_knobs_mistyped(text):
    with pytest.raises(argparse.ArgumentTypeError):
        knobs.knob(text)
