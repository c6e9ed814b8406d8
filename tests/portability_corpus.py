"""Small kernels that the portability lint flags, each with a mended twin that it must leave alone.

`# <-` marks the flagged line. pyasc's verdict is a pattern: in its error, or, for a kernel that it
miscompiles, in the Ascend C. A case has both patterns if pyasc does one in some runs and the other in the rest.
"""

import textwrap
from typing import NamedTuple

SCRIPT = """\
import math
import numpy as np
import npuemu
from npuemu import asc
try:
    from npuemu.asc.language.core.struct import Field, Struct
except ImportError:
    from npuemu.asc.structs import Field, Struct

WIDTH = 8
SIZES = (8, 16)

class Tiling(Struct):
    rows = Field(asc.int32, 3)

{above}

@asc.jit
def kernel(x, n, scale, tiling, size: asc.ConstExpr[int], mode: asc.ConstExpr, spare=1):
    gm = asc.GlobalTensor()
    gm.set_global_buffer(x)
    out = n + 1
{body}
    gm.set_value(0, out)

GIVEN = dict(x=np.zeros(64, np.int32), n=4, scale=0.5, tiling=Tiling(), size=8, mode=None)

def launch():
    return kernel[1](**GIVEN)
"""


class Case(NamedTuple):
    rule: str
    flagged: str
    twin: str
    refusal: str = ""
    wrong_code: str = ""
    when_run: bool = False
    """Whether the note is made as the line runs, and not from the source."""


def script(text):
    """A whole module. In `text`, what stands before a line of dashes goes above the kernel."""
    above, _, body = textwrap.dedent(text).strip("\n").rpartition("---\n")
    return SCRIPT.format(above=above, body=textwrap.indent(body, "    "))


def jit(signature, *lines):
    return f"@asc.jit\ndef {signature}\n" + "".join(f"    {line}\n" for line in lines)


def syntax(flagged, twin, refusal, rule="syntax"):
    return Case(rule, f"{flagged}  # <-" if "# <-" not in flagged else flagged, twin, refusal)


def rejected(rule, flagged, twin, refusal):
    return syntax(flagged, twin, refusal, rule)


def unsigned(flagged, twin):
    return Case("unsigned", f"{UNSIGNED}{flagged}  # <-", UNSIGNED + twin, "Failed to run passes", when_run=True)


def respelled(rule, line, wrong, right, refusal="No viable candidates"):
    return rejected(rule, BUFFER + line.format(wrong), BUFFER + line.format(right), refusal)


UNSIGNED = "class Sizes(Struct):\n    total = Field(asc.uint32)\n---\nt = Sizes(total=n)\n"
BUFFER = """\
EIGHT = np.int64(8)
---
pipe, buf = asc.TPipe(), asc.TBuf(asc.TPosition.VECCALC)
pipe.init_buffer(buf, 256)
a, bits, ints = buf.get(asc.float32), buf.get(asc.uint8), buf.get(asc.int32)
"""
KEPT = """\
a = asc.LocalTensor(asc.float32, asc.TPosition.VECIN, 0, 64)
asc.duplicate(a, 1.0, 64)
kept = asc.gather_mask(a, a, 1, False, 0, asc.GatherMaskParams())
"""
BY_TYPE = "if {}:{}\n    gm.set_value(1, 77)"
NO_77 = r"\A(?!.*77)"
IS_TYPE = jit("extra(dtype: asc.ConstExpr):", "if dtype is asc.int32:{}", "    return 77", "return 0")
SUM = "for i in range(n):\n    out += i"
GUARDED_SUM = "for i in range(n):\n    if i < 2:\n        out += i"
TWICE = jit("twice(a):", "return 2 * a")
OUTER = TWICE + jit("outer(a):", "return twice(a) + 1")
TIMES = jit("times(a, k: asc.ConstExpr[int]):", "return a * k")
SIZED = "return a + dtype.sizeof()"
MATMUL = """\
half = asc.adv.MatmulType(asc.TPosition.GM, asc.CubeFormat.ND, asc.float16)
pipe, mm = asc.TPipe(), asc.adv.Matmul(half, half, half)
asc.adv.register_matmul(pipe, x, mm)
"""
LOAD_3D = """\
l1, l0 = asc.LocalTensor(asc.half, asc.TPosition.A1, 0, 65536), asc.LocalTensor(asc.half, asc.TPosition.A2, 0, 256)
asc.load_data(l0, l1, asc.LoadData3DParamsV2([0, 0, 0, 0], 4, 4, {}, 16, 16, 0, 0, 1, 1, 1, 1, 1, 1))"""

CASES = {
    "break": rejected("jump", "for i in range(n):\n    if i == 2:\n        break", GUARDED_SUM, "Break syntax"),
    "unrolled-break": rejected(
        "jump", "for i in asc.static_range(4):\n    if i == 2:\n        break", "pass", "Break syntax"
    ),
    "continue": rejected("jump", "for i in asc.static_range(2):\n    continue", SUM, "Continue syntax"),
    "return-under-if": rejected(
        "nested-return", "if n > 9:\n    return", "if size > 9:\n    return", "not allowed in nested"
    ),
    "return-under-api-result": rejected(
        "nested-return",
        "if asc.get_block_idx() >= tiling.rows:\n    return",
        "if x.dtype.sizeof() == 2:\n    return",
        "not allowed in nested",
    ),
    "return-in-loop": rejected(
        "nested-return",
        "for i in range(2):\n    return",
        "for i in asc.static_range(2):\n    if i == 5:\n        return",
        "not allowed in nested",
    ),
    "kernel-result": rejected("kernel-result", "return out", "gm.set_value(0, out)\nreturn", "cannot return"),
    "for-over-tuple": rejected(
        "iterable",
        "for k in SIZES:  # <-\n    out += k",
        "for i in asc.static_range(len(SIZES)):\n    out += SIZES[i]",
        "no attribute 'func'",
    ),
    "for-over-list-call": rejected(
        "iterable",
        "for k in list(SIZES):  # <-\n    out += k",
        "for k in asc.range(8):\n    out += k",
        "Only for-loops",
    ),
    "for-else": rejected("loop-else", "for i in range(n):  # <-\n    out += i\nelse:\n    out += 1", SUM, "else state"),
    "comprehension": syntax("a = [k for k in SIZES]", "a = [SIZES[0], SIZES[1]]", "ListComp"),
    "lambda": syntax("f = lambda a: a", TWICE + "---\nout = twice(n)", "Lambda"),
    "nested-function": syntax("def f():  # <-\n    pass", "pass", "Nested functions"),
    "try": syntax("try:  # <-\n    out += 1\nfinally:\n    pass", "out += 1", "Try syntax"),
    "dict": syntax("d = {'a': 1}", "d = dict(a=1)\nout += d['a']", "Dict syntax"),
    "star": syntax("out += asc.ceildiv(*SIZES)", "out += asc.ceildiv(SIZES[0], SIZES[1])", "Starred"),
    "double-star": syntax("d = dict(x=1, y=2)\nout += asc.ceildiv(**d)", "out += asc.ceildiv(x=1, y=2)", "keywords"),
    "walrus": syntax("out += (k := 2)", "k = 2\nout += k", "NamedExpr"),
    "del": syntax("k = 2\ndel k", "k: int = 2\nassert k == 2, f'{k} is odd'", "Delete"),
    "in": rejected("membership", "a = size in SIZES", "a = (size == 8) | (size == 16)", "In is not"),
    "chained-comparison": rejected("chained-comparison", "a = 0 < n < 9", "a = 0 < n and n < 9", "simple comparison"),
    "chained-assignment": rejected("assignment", "a = b = n", "a, b = n, n", "multiple assignment"),
    "nested-targets": rejected("assignment", "a, (b, c) = n, SIZES", "a = n\nb, c = SIZES", "unhashable"),
    "three-operands": rejected(
        "long-logic", "a = n > 0 and n < 9 and n != 3", "a = (n > 0 and n < 9) and n != 3", "Chained boolean"
    ),
    "compile-time-and": rejected(
        "compile-time-logic", "a = size > 0 and WIDTH > 0", "a = size > 0 and n > 0", "logical_and"
    ),
    "compile-time-not": rejected("compile-time-not", "a = not size > 4", "a = not n > 4", "__not__"),
    "unlike-comparison": rejected("unlike-comparison", "a = mode == 'fast'", "a = mode is None", "__req__"),
    "int-below-float": rejected("unlike-comparison", "a = size < 8.5", "a = 8.5 > size", "__rlt__"),
    "tuple-condition": rejected(
        "condition",
        "if SIZES:  # <-\n    out += 1",
        "if len(SIZES):\n    out += 1\nif mode:\n    out += 1",
        "Condition",
    ),
    "float-condition": rejected(
        "condition", "if scale:  # <-\n    out += 1", "if scale != 0:\n    out += 1", "cast from float32"
    ),
    "augmented-attribute": rejected(
        "augmented-attribute", "tiling.rows += 1", "tiling.rows = tiling.rows + 1", "left operand of AugAssign"
    ),
    "runtime-assert": rejected("runtime-assert", "assert n > 0", "assert size > 0", "test a runtime value"),
    "min": rejected("builtin", "out = min(n, 3)", "out = n if n < 3 else 3", "min is not defined"),
    "print": rejected("builtin", "print(end='')", "if size > 9:\n    print(end='')", "print is not defined"),
    "int": rejected("conversion", "out += int(scale)", "out += scale.cast(asc.int32) + int(2.5)", r"int\(\) argument"),
    "runtime-index": rejected("runtime-index", "out += SIZES[n - 4]", "out += SIZES[size - 8]", "indices must be"),
    "negated-float": rejected("negated-float", "a = -scale * 2", "a = (0 - scale) * -n", "__mul__"),
    "conditional-dtype": rejected(
        "conditional-object",
        "t = asc.half if size > 4 else asc.float32",
        "t = asc.float32\nif size > 4:\n    t = asc.half",
        "materialization: DataType",
    ),
    "conditional-tensor": rejected(
        "conditional-object",
        "t = gm[8:] if n > 4 else gm[16:]",
        "t = gm[(8 if n > 4 else 16) :]",
        "scf.if.*should match",
    ),
    "conditional-types": rejected(
        "conditional-types", "a = scale if n > 4 else 0", "a = scale if n > 4 else 0.0", "inconsistent result"
    ),
    "closure": rejected(
        "closure",
        "def make(k):\n    @asc.jit\n    def add(a):\n        return a + k  # <-\n    return add\n"
        "add = make(2)\n---\nout = add(n)",
        "def make():\n    @asc.jit\n    def add(a):\n        return a + WIDTH\n    return add\n"
        "add = make()\n---\nout = add(n)",
        "k is not defined",
    ),
    "plain-function": rejected(
        "plain-function",
        "def twice(a):\n    return 2 * a\n---\nout = twice(n)",
        "class Pair:\n    def __init__(self, a):\n        self.a = min(a, 3)\n    def get(self):\n"
        "        return [k for k in SIZES][0]\n---\npair = Pair(size)\nout += pair.get()",
        "Unsupported function",
    ),
    "math": rejected("plain-function", "a = math.sqrt(size)", "a = size**0.5 * math.pi", "Unsupported function"),
    "ext": rejected("extension", "t = asc.ext.bfloat16", "t = asc.float16", "no attribute 'ext'"),
    "npuemu": rejected("extension", "w = npuemu.workspace", "w = np.float32", "Unsupported function"),
    "string-annotation": rejected(
        "string-annotation",
        jit("same(a: 'int'):  # <-", "return a") + "---\nout = same(n)",
        jit("same(a: int) -> 'int':", "return a") + "---\nout = same(n)",
        "issubclass",
    ),
    "variadic": rejected(
        "variadic",
        jit("add(*a):  # <-", "return a[0]") + "---\nout = add(n)",
        jit("add(a, /, b=1, *, c, k: asc.ConstExpr = None):", "return a + b + c") + "---\nout = add(n, c=2)",
        "materialization: tuple",
    ),
    "kernel-default": rejected("omitted-argument", "out += spare", "out += size", "spare is not defined"),
    "default-none": rejected(
        "argument",
        jit("same(a, b=None):", "return a") + "---\nout = same(n)",
        jit("same(a, b=0):", "return a") + "---\nout = same(n)",
        "materialization: NoneType",
    ),
    "dtype-argument": rejected(
        "argument",
        jit("grow(a, dtype):", SIZED) + "---\nout = grow(n, asc.half)",
        jit("grow(a, dtype: asc.ConstExpr):", SIZED) + "---\nout = grow(n, asc.half)",
        "materialization: DataType",
    ),
    "dtype-result": rejected(
        "result",
        jit("kind(t):", "return t.dtype  # <-") + "---\nt = kind(gm)",
        jit("kind(t):", "return t[8:], t.dtype.sizeof()") + "---\nt, k = kind(gm)",
        "materialization: DataType",
    ),
    "other-constants": Case(
        "compiled-once",
        TIMES + "---\nout = times(n, 77)\nout += times(out, 99)  # <-",
        TIMES + "---\nout = times(n, 77)\nout += times(out, 77)",
        wrong_code=r"\A(?!.*99).*77",
    ),
    "same-name": Case(
        "compiled-once",
        jit("f(a):", "return a * 77")
        + "g = f\n"
        + jit("f(a):", "return a * 99")
        + "---\nout = g(n)\nout = f(out)  # <-",
        jit("g(a):", "return a * 77") + jit("f(a):", "return a * 99") + "---\nout = g(n)\nout = f(out)",
        wrong_code=f"= {77 * 77};",
    ),
    "other-types": rejected(
        "compiled-once",
        TWICE + "---\nout = twice(n)\na = twice(scale)",
        TWICE + "---\nout = twice(n)\na = twice(3)",
        "operand type mismatch",
    ),
    "first-callee": rejected(
        "first-callee",
        OUTER + "---\nout = outer(n)\nout = twice(out)",
        OUTER + jit("idle():", "pass") + "---\nidle()\nout = outer(n)\nout = twice(out)",
        "KeyError",
    ),
    "recursion": rejected(
        "recursion",
        jit("down(a):", "if a > 0:", "    down(a - 1)  # <-") + "---\ndown(n)",
        jit("down(a):", "pass") + "---\ndown(n)\ndown(n)",
        "KeyError",
    ),
    "bound-under-if": rejected(
        "out-of-scope",
        "if n > 2:\n    k = n\nelse:\n    k = n + 1\nout += k",
        "if size > 2:\n    k = n\nelse:\n    k = n + 1\nout += k",
        "k is not defined",
    ),
    "after-loop": rejected(
        "out-of-scope", SUM + "\nout += i", "for i in asc.static_range(2):\n    pass\nout += i", "i is not defined"
    ),
    "constant-parameter-rebound": Case(
        "lost-binding",
        "if n > 2:\n    size = 77\nout += size  # <-",
        "if size > 2:\n    size = 77\nout += size",
        wrong_code=r"\A(?!.*77)",
    ),
    "rebound-in-with": Case(
        "lost-binding",
        MATMUL + "with mm.iterate() as count:\n    out = count * 77\ngm.set_value(1, out)  # <-\nout = n",
        MATMUL + "with mm.iterate() as count:\n    out = count * 77\n    gm.set_value(1, out)\nout = n",
        wrong_code=r"\A(?!.*77)",
    ),
    "advanced-in-with": Case(
        "lost-binding",
        MATMUL + "k = 70\nwith mm.iterate():\n    gm.set_value(1, k)  # <-\n    k += 7",
        MATMUL + "with mm.iterate() as count:\n    k = 70 + 7 * count\n    gm.set_value(1, k)",
        wrong_code=r"SetValue\(\w+, c70_i32\)",
    ),
    "accumulator": rejected(
        "rebound-kind",
        "k = 0\nfor i in range(n):\n    k += i",
        "k = asc.number(0, asc.int32)\nfor i in range(n):\n    k += i\nout = k",
        "different type",
    ),
    "runtime-to-literal": rejected(
        "rebound-kind", "if n > 2:\n    out = 0", "if n > 2:\n    out = asc.number(0, asc.int32)", "different type"
    ),
    "other-dtype": rejected(
        "rebound-kind", "if n > 2:\n    out = scale", "if n > 2:\n    out = scale.cast(asc.int32)", "should match"
    ),
    "counter": rejected(
        "rebound-constant",
        "k = 0\nfor i in range(n):\n    gm.set_value(k, i)\n    k += 1",
        "k = 0\nfor i in asc.static_range(4):\n    gm.set_value(k, i)\n    k += 1",
        "dominate",
    ),
    "constant-in-one-branch": rejected(
        "rebound-constant",
        "k = 1\nif n > 2:\n    k = 2  # <-\nout += k",
        "k = 1\nif n > 2:\n    k = 2\nelse:\n    k = 3\nout += k",
        "dominate",
    ),
    "unused-constant": rejected(
        "rebound-constant",
        "k = 1\nfor i in range(n):\n    k = 2",
        "for i in range(n):\n    k = 1\n    k = 2",
        "dominate",
    ),
    "dtype-under-if": rejected(
        "rebound-object",
        "t = asc.half\nif n > 2:\n    t = asc.int8",
        "t = gm[8:]\nif n > 2:\n    t = gm[16:]",
        "materialization: DataType",
    ),
    "nested-loop-variable": Case(
        "loop-variable",
        "for i in range(n):\n    for i in range(3):  # <-\n        pass\n    out += i",
        "for _ in range(n):\n    for _j in range(3):\n        out += 1\nfor _ in range(3):\n    out += 2",
        # pyasc uses a value that it has freed. What it emits varies, and has neither the inner loop's 3 nor its last 2.
        refusal="crashed|rror",
        wrong_code=r"\A(?!.*\bc[23]_i32).*__aicore__",
    ),
    "unrolled-loop-variable": rejected(
        "loop-variable",
        "for i in asc.static_range(2):\n    pass\nfor i in range(3):  # <-\n    out += i",
        SUM + "\nfor i in asc.static_range(2):\n    out += i",
        "different type",
    ),
    "while": Case(
        "stale-while",
        "while out < 77:  # <-\n    out += 9",
        "while tiling.rows < 77:\n    tiling.rows = tiling.rows + 9",
        wrong_code=r"bool (\w+) = \w+ < c77_i32;.*while \(true\) {\s+if \(!\1\)",
    ),
    "alias": Case(
        "aliased-start",
        "k = n\nfor i in range(9):\n    k = k * n  # <-\nout = k",
        "k = n + 0\nfor i in range(9):\n    k = k * n\nout = k",
        wrong_code=r"(\w+) \* \1;",
    ),
    "channel-size": Case("channel-size", LOAD_3D.format(272) + "  # <-", LOAD_3D.format(16), "get_ui8"),
    "dtype-is": Case(
        "dtype-identity",
        BY_TYPE.format("x.dtype is asc.int32", "  # <-"),
        BY_TYPE.format("x.dtype == asc.int32", "") + "\na = gm.dtype is None",
        wrong_code=NO_77,
    ),
    "dtype-is-not": Case(
        "dtype-identity",
        BUFFER + BY_TYPE.format("a.dtype is not asc.float32", "  # <-"),
        BUFFER + BY_TYPE.format("a.dtype != asc.float32", ""),
        wrong_code="77",
    ),
    "passed-dtype-is": Case(
        "dtype-identity",
        IS_TYPE.format("  # <-") + "---\ngm.set_value(1, extra(x.dtype))",
        IS_TYPE.format("") + "---\ngm.set_value(1, extra(asc.int32))",
        wrong_code=NO_77,
    ),
    "unsigned-arithmetic": unsigned(
        "gm.set_value(1, t.total // 8 + 1)", "gm.set_value(1, t.total.cast(asc.int32) // 8)"
    ),
    "unsigned-on-the-left": unsigned("gm.set_value(1, t.total + n)", "gm.set_value(1, n + t.total)"),
    "unsigned-ceildiv": unsigned("a = asc.ceildiv(t.total, 8)", "for i in range(t.total):\n    out += i"),
    "unsigned-not": unsigned("a = not t.total", "if t.total:\n    out += 1"),
    "unsigned-slice": unsigned("gm[t.total :].set_value(0, n)", "gm[t.total.cast(asc.int32) :].set_value(0, n)"),
    "unsigned-load": unsigned("out = gm.get_value(t.total)", "out = gm.get_value(t.total.cast(asc.int64))"),
    "unsigned-store": unsigned("gm.set_value(t.total, n)", "gm.set_global_buffer(x + t.total)"),
    "unsigned-cast": unsigned("a = t.total.cast(asc.float32)", "a = t.total.cast(asc.int32).cast(asc.float32)"),
    "unsigned-result": unsigned(KEPT + "b = kept > 0", KEPT + "b = kept.cast(asc.int32) > 0"),
    "unsigned-length": unsigned(
        KEPT + "b = a.get_length() - 100", KEPT + "b = a.get_size() - 100\nasc.abs(a, a, t.total)"
    ),
    "float-count": respelled("float-count", "asc.adds(a, a, 2.0, count={})", "128 / 2", "128 // 2"),
    "float-copy": respelled("float-count", "asc.data_copy(ints, gm, {})", "size / 1", "int(size / 1)"),
    "float-slice": respelled("float-count", "gm[{}:].set_value(4 / 2, n)", "16 / 2", "16 // 2", "Failed to run passes"),
    "float-length": respelled("float-count", "pipe.init_buffer(asc.TBuf(asc.TPosition.VECIN), {})", "128 / 2", "64"),
    "float-size": respelled("float-count", "gm.set_global_buffer(x, {})", "128 / 2", "64", "Failed to run passes"),
    "numpy-count": respelled("numpy-number", "asc.add(a, a, a, {})", "EIGHT", "int(EIGHT)"),
    "numpy-operand": respelled("numpy-number", "out += {}", "EIGHT", "int(EIGHT)", "materialization: int64"),
    "numpy-on-the-left": respelled("numpy-number", "out = {} + n", "EIGHT", "int(EIGHT)", "materialization: int64"),
    "numpy-bound": respelled(
        "numpy-number", "for i in {}(EIGHT): out += i", "range", "asc.static_range", "materialization: int64"
    ),
    "tuple-mask": respelled("tuple-mask", "asc.add(a, a, a, {}, 1, asc.BinaryRepeatParams())", "(255, 0)", "[255, 0]"),
    "select-int": respelled(
        "call-form", "asc.select(a, bits, a, {}, asc.SelMode.VSEL_TENSOR_SCALAR_MODE, 64)", "0", "0.0"
    ),
    "select-keywords": respelled(
        "call-form",
        "asc.select(a, bits, {}a, src1=a, sel_mode=asc.SelMode.VSEL_TENSOR_TENSOR_MODE, count=64)",
        "src0=",
        "",
        "invalid arguments",
    ),
    "bound-queue": respelled(
        "call-form",
        "pipe.init_buffer(asc.{}, 1), 1, 256)",
        "TQueBind(asc.TPosition.VECIN, asc.TPosition.VECOUT",
        "TQue(asc.TPosition.VECIN",
    ),
    "length-keyword": respelled("call-form", "pipe.init_buffer(asc.TBuf(asc.TPosition.VECIN), {}256)", "len=", ""),
    "narrow-padding": respelled(
        "call-form",
        "asc.data_copy_pad(ints, gm, asc.DataCopyExtParams(1, 20, 0, 0, 0), asc.{})",
        "DataCopyPadParams()",
        "DataCopyPadExtParams(asc.int32, True, 0, 3, 0)",
    ),
    "wide-padding": respelled(
        "call-form",
        "asc.data_copy_pad(ints, gm, asc.{}(1, 20), asc.DataCopyPadExtParams(asc.int32, True, 0, 3, 0))",
        "DataCopyParams",
        "DataCopyExtParams",
    ),
    "parameter-read": rejected(
        "parameter-read",
        "p = asc.DataCopyParams(1, size)\nout += p.block_len",
        "p = asc.DataCopyParams(1, size)\nout += size",
        "no attribute 'block_len'",
    ),
    "tensor-call": rejected(
        "tensor-call", "gm.set_value(1, gm(2))", "gm.set_value(1, gm.get_value(2))", "not PlainValue"
    ),
}
