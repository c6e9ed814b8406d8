"""The wording of the portability lint: for each rule, what pyasc 1.1.1 does, and the mend."""

from typing import NamedTuple

from npuemu.trace.source import Site

_RUNTIME_NUMBER = "asc.number(value, asc.int32)"

RULES: dict[str, tuple[str, str]] = {
    "syntax": ("pyasc does not compile {0}", "{1}"),
    "jump": ("pyasc does not compile `{0}`", "put the rest of the body under an `if`, or shorten the range"),
    "nested-return": (
        "pyasc does not compile `return` under a runtime `if` or in a runtime loop",
        "put the rest of the function under the opposite condition; for a result, write `return a if test else b`",
    ),
    "kernel-result": ("pyasc refuses a kernel that returns a value", "store the value to a GlobalTensor"),
    "iterable": (
        "pyasc loops only over a call of `range`, `asc.range` or `asc.static_range`",
        "write `for i in asc.static_range(len(items))`, and use `items[i]`",
    ),
    "loop-else": ("pyasc does not compile the `else` of a loop", "put its statements after the loop"),
    "membership": ("pyasc does not compile `in`", "compare with each value: `(x == a) | (x == b)`"),
    "chained-comparison": ("pyasc does not compile a chained comparison", "write `(a < b) & (b < c)`"),
    "assignment": (
        "pyasc assigns only to one target, or to a flat tuple of names",
        "give each target an assignment of its own",
    ),
    "long-logic": ("pyasc takes only two operands for `{0}`", "group them in pairs: `(a {0} b) {0} c`"),
    "compile-time-logic": (
        "pyasc refuses `{0}` between two compile-time values",
        "write `(a) {1} (b)` for two comparisons, or use one `if` for each",
    ),
    "compile-time-not": (
        "pyasc refuses `not` on a compile-time value",
        "write `x == 0`, invert the comparison, or swap the branches",
    ),
    "unlike-comparison": (
        "pyasc cannot compare a compile-time {0} on the left with a {1}",
        "give both sides one type, and test for None with `is`",
    ),
    "condition": ("pyasc does not take {0} as a condition", "compare it: `x != 0`, `len(x) > 0` or `x is not None`"),
    "augmented-attribute": ("pyasc does not compile an augmented assignment to an attribute", "write `{0} = {1}`"),
    "runtime-assert": (
        "pyasc refuses `assert` on a runtime value",
        "check it on the host before the launch, or make it a ConstExpr parameter",
    ),
    "builtin": ("pyasc has no builtin `{0}`", "{1}"),
    "conversion": ("pyasc refuses `{0}()` of a runtime value", "write `x.cast(asc.{0}32)`"),
    "runtime-index": (
        "pyasc cannot index a Python sequence with a runtime value",
        "take the index from an `asc.static_range`, or choose with `if`",
    ),
    "negated-float": ("pyasc cannot use the result of `-` on a runtime float", "write `x * -1.0`"),
    "conditional-object": (
        "in pyasc `a if test else b` is always a runtime number, so it cannot choose {0}",
        "use an `if` statement on a compile-time condition; for a slice, choose the offset instead",
    ),
    "conditional-types": (
        "pyasc refuses `a if test else b` when one side is {0} and the other is {1}",
        "give both sides one type, with `.cast`, `asc.number` or a literal such as `0.0`",
    ),
    "closure": (
        "pyasc cannot see `{0}`, which belongs to an enclosing function",
        "make it a global, or pass it as a parameter annotated asc.ConstExpr",
    ),
    "plain-function": (
        "pyasc refuses `{0}`, which is neither a jit function nor part of `asc`",
        "decorate it with @asc.jit, or call it on the host and pass in the result",
    ),
    "extension": (
        "`{0}` is npuemu's own, and pyasc has nothing like it",
        "to run on a device, write this kernel in C++, or keep to the names and types that `asc` itself has",
    ),
    "string-annotation": (
        "pyasc fails on the annotation of `{0}`, which is a string",
        "remove the quotes, or `from __future__ import annotations`",
    ),
    "variadic": ("pyasc cannot pass arguments to `{0}`", "give each argument a parameter of its own"),
    "omitted-argument": (
        "pyasc ignores the defaults of a kernel's parameters, so `{0}` is not defined",
        "pass `{0}` at the launch",
    ),
    "argument": ("pyasc cannot pass {1} as the runtime parameter `{0}`", "annotate `{0}` with asc.ConstExpr"),
    "result": ("pyasc cannot return {0} from a jit function", "work it out in the caller"),
    "compiled-once": (
        "pyasc compiles one function named `{0}`, so this call runs the first call's code, made {1}",
        "give each variant a function with a name of its own, or pass numbers as runtime parameters of one type",
    ),
    "first-callee": (
        "pyasc fails on this call with a KeyError, because it first met `{0}` within a function's first call",
        "call any other jit function, even an empty one, at the top of the kernel",
    ),
    "recursion": ("pyasc does not compile the recursive call of `{0}`", "write a loop"),
    "out-of-scope": (
        "for pyasc `{0}` is not defined here, because it is first bound inside the block at line {1}",
        f"give it a runtime value before line {{1}}, such as `{_RUNTIME_NUMBER}`",
    ),
    "lost-binding": (
        "pyasc silently uses the value that `{0}` had before the block at line {1}",
        "work the value out from the loop's count, or keep it in a Struct field",
    ),
    "rebound-kind": (
        "pyasc refuses to rebind `{0}` from {1} to {2} under a runtime `if` or loop",
        f"make both values runtime values of one type, with `{_RUNTIME_NUMBER}` or `.cast`",
    ),
    "rebound-constant": (
        "pyasc fails when the compile-time `{0}` is rebound in a runtime loop, or in one branch of a runtime `if`",
        f"make both values runtime values, with `{_RUNTIME_NUMBER}`, or unroll the loop with `asc.static_range`",
    ),
    "rebound-object": (
        "pyasc cannot rebind `{0}`, which is {1}, under a runtime `if` or loop",
        "use another name inside the block, and move the code that needs it there",
    ),
    "loop-variable": (
        "pyasc fails on, crashes on or miscompiles a runtime loop whose variable, `{0}`, is already in use",
        "give the loop's variable a name of its own",
    ),
    "stale-while": (
        "pyasc silently tests the value that `{0}` had before the loop, so the loop never ends",
        "write a `for` over a `range`, or keep `{0}` in a Struct field",
    ),
    "aliased-start": (
        "pyasc silently reads `{0}` in place of `{1}` in this loop, because they begin as one value",
        "start from a value of its own: `{0} = {1} + 0`",
    ),
    "channel-size": (
        "pyasc has only 8 bits for `channel_size`, and refuses {0}",
        "load at most 255 channels at a time",
    ),
    "dtype-identity": (
        "pyasc makes new dtype objects for arguments and most tensors, so `{0}` silently takes equal types as unequal",
        "write `{1}`",
    ),
    "unsigned": (
        "pyasc fails on {0} a runtime {1}",
        "use `.cast(asc.int32)` first, or `.cast(asc.int64)` if it may not fit; declare Struct fields as signed",
    ),
    "float-count": (
        "pyasc refuses the float {0} as a count, a length or an offset",
        "divide compile-time values with `//`, or write `int(x)`",
    ),
    "numpy-number": (
        "pyasc cannot make a runtime value of a compile-time NumPy {0}",
        "convert it with `int(x)` or `float(x)`",
    ),
    "tuple-mask": ("pyasc refuses a tuple as the mask of `{0}`", "write a list: `[low, high]`"),
    "call-form": ("pyasc does not take {0}", "{1}"),
    "parameter-read": (
        "pyasc cannot read `{0}` back from a {1}",
        "keep the value in a variable of its own",
    ),
    "tensor-call": ("in pyasc `{0}(i)` is a tensor, and cannot be used as a number", "write `{0}.get_value(i)`"),
}

_WRITE_OUT = "write out the items, or compute them on the host and pass a tuple as a ConstExpr"
_JIT_FUNCTION = "define a jit function at the top of the module"

SYNTAX: dict[str, tuple[str, str]] = {
    "ListComp": ("a comprehension", _WRITE_OUT),
    "SetComp": ("a comprehension", _WRITE_OUT),
    "DictComp": ("a comprehension", _WRITE_OUT),
    "GeneratorExp": ("a generator expression", _WRITE_OUT),
    "Lambda": ("`lambda`", _JIT_FUNCTION),
    "FunctionDef": ("a nested function", _JIT_FUNCTION),
    "ClassDef": ("a nested class", "define it at the top of the module"),
    "Try": ("`try`", "test the condition with `if`"),
    "Raise": ("`raise`", "use `assert` on a compile-time condition, or check on the host"),
    "Dict": ("a dict literal", "write `dict(name=value)`, or make it a global"),
    "Set": ("a set literal", "use a tuple"),
    "Starred": ("`*` unpacking", "write out the items"),
    "keyword": ("`**` unpacking", "write out the keywords"),
    "NamedExpr": ("`:=`", "assign in a statement of its own"),
    "Delete": ("`del`", "remove it"),
    "Global": ("`global`", "pass the value as a parameter, and return the new one"),
    "Nonlocal": ("`nonlocal`", "pass the value as a parameter, and return the new one"),
    "Import": ("`import` inside a function", "import at the top of the module"),
    "ImportFrom": ("`import` inside a function", "import at the top of the module"),
    "Match": ("`match`", "use `if` and `elif`"),
}
"""By the class of the node: what to call it, and the mend."""

BUILTINS = {"dict", "float", "int", "isinstance", "issubclass", "len", "list", "range", "repr", "str", "tuple", "type"}
BUILTIN_MENDS = {
    "min": "write `a if a < b else b`; for a compile-time result, use an `if` statement",
    "max": "write `a if a > b else b`; for a compile-time result, use an `if` statement",
    "abs": "write `x if x >= 0 else 0 - x`",
    "print": "use `asc.printf`",
    "bool": "write `x != 0`",
    "divmod": "use `//` and `%`",
}
OTHER_BUILTIN_MEND = "compute this on the host and pass it in, or write it out with operators and `asc.static_range`"


class Problem(NamedTuple):
    site: Site
    message: str
    fix: str


def worded(rule: str, site: Site, *details: object) -> Problem:
    return Problem(site, *(text.format(*details) for text in RULES[rule]))
