"""Random expressions over every integer type and float32, against the same expressions compiled as C++."""

import ctypes
import random
import subprocess

import numpy as np
import pytest
from simt_launches import mapped
from simt_programs import defined

from npuemu import asc
from npuemu.asc.ext import simt

pytestmark = pytest.mark.oracle

TYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
COUNT, THREADS = 400, 96


def expression(pick, depth):
    """In Python and in C++. Divisors are small and positive, so that nothing is undefined under -fwrapv."""
    if not depth:
        return (pick(["a", "b", "c", "a", "b", "c", "3", "(-5)", "1000"]),) * 2
    (x, cx), (y, cy), (z, cz) = (expression(pick, depth - 1) for _ in range(3))
    x, cx = (x, cx) if x[0] in "abc" or depth > 1 else ("a", "a")
    op, comparison, name = pick("+-*&|^"), pick(["<", "<=", "==", "!=", ">", ">="]), pick(TYPES)
    return pick(
        [
            *[(f"({x} {op} {y})", f"({cx} {op} {cy})")] * 3,
            (f"({x} {comparison} {y})", f"({cx} {comparison} {cy})"),
            (f"({x} // (({y} & 63) + 1))", f"({cx} / (({cy} & 63) + 1))"),
            (f"({x} % (({y} & 63) + 1))", f"({cx} % (({cy} & 63) + 1))"),
            (f"({x} % 8 + {x} // 7)", f"({cx} % 8 + {cx} / 7)"),
            (f"({x} >> ({y} & 31))", f"({cx} >> ({cy} & 31))"),
            (f"({x} << ({y} & 31))", f"({cx} << ({cy} & 31))"),
            (f"(-{x} ^ ~{y})", f"(-{cx} ^ ~{cy})"),
            (f"asc.{name}({x})", f"(({name}_t){cx})"),
            (f"({y} if {x} else {z})", f"({cx} ? {cy} : {cz})"),
            (f"bool({x} and not {y} or {z})", f"({cx} && !{cy} || {cz})"),
            (f"int(asc.int16({x}) * 0.37 / 3)", f"int((int16_t){cx} * 0.37f / 3)"),
        ]
    )


def test_random_expressions(tmp_path):
    pick, values = random.Random(0).choice, np.random.default_rng(0)
    cases = [([pick(TYPES) for _ in "abc"], *expression(pick, 1 + k % 3)) for k in range(COUNT)]
    source = "#include <cstdint>\n"
    for k, (types, _, in_c) in enumerate(cases):
        parameters = ", ".join(f"{name}_t* {v}s" for name, v in zip(types, "abc", strict=True))
        source += f'extern "C" void f{k}(int64_t* out, {parameters}) {{ for (int i = 0; i < {THREADS}; i++) {{\n'
        source += f"  auto a = as[i]; auto b = bs[i]; auto c = cs[i]; out[i] = {in_c}; }} }}\n"
    (tmp_path / "f.cpp").write_text(source)
    flags = "-std=c++20", "-w", "-fwrapv", "-ffp-contract=off", "-shared", "-fPIC"
    subprocess.run(["g++", *flags, "-o", tmp_path / "f.so", tmp_path / "f.cpp"], check=True)
    library = ctypes.CDLL(str(tmp_path / "f.so"))
    for k, (types, in_python, _) in enumerate(cases):
        bits = values.integers(-(2**63), 2**63, (3, THREADS)) >> values.integers(0, 64, (3, THREADS))
        columns, wanted = [row.astype(name) for row, name in zip(bits, types, strict=True)], np.zeros(THREADS, np.int64)
        library[f"f{k}"](*(ctypes.c_void_p(array.ctypes.data) for array in (wanted, *columns)))
        f = defined(f"@simt.function\ndef f(a, b, c):\n    return {in_python}\n", simt=simt, asc=asc)["f"]
        assert mapped(f, np.int64, *columns).tolist() == wanted.tolist(), (types, in_python)
