"""What runs here, but pyasc 1.1.1 rejects or miscompiles. Where the survey is in doubt, the lint says nothing."""

import ast
import sys
from collections.abc import Collection, Mapping
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

from npuemu.asc import loops
from npuemu.asc.evaluation import Block, is_tensor
from npuemu.asc.meanings import (
    Items,
    Known,
    Meaning,
    Method,
    Number,
    Pointer,
    Thing,
    is_api,
    is_plain,
    items_of,
    key_of,
    module_of,
    runtime,
)
from npuemu.asc.params import Params
from npuemu.asc.portability_calls import breaches, is_float_constant, is_numpy_number
from npuemu.asc.portability_rules import BUILTIN_MENDS, BUILTINS, OTHER_BUILTIN_MEND, SYNTAX, Problem, worded
from npuemu.asc.survey import Survey, is_jit, surveyed
from npuemu.isa.dtypes import DataType, bfloat16, int4
from npuemu.trace.source import Site

if TYPE_CHECKING:
    from npuemu.asc.decorator import JITFunction

_COMPARISONS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}


def _site(function: FunctionType, node: Any) -> Site:
    return Site(function.__code__.co_filename, node.lineno, (node.end_lineno, node.end_col_offset))


def _described(meaning: Meaning) -> str:
    if isinstance(meaning, Known):
        return "None" if meaning.value is None else f"a compile-time {type(meaning.value).__name__}"
    if isinstance(meaning, Number):
        return f"a runtime {meaning.dtype or 'number'}"
    return f"a {meaning.kind.__name__}" if isinstance(meaning, Thing) else "a sequence"


def _has_no_runtime_form(meaning: Meaning) -> bool:
    if isinstance(meaning, Known):
        return type(meaning.value) in (DataType, str, type(None), tuple, list, dict) or is_jit(meaning.value)
    return isinstance(meaning, Items)


def _differ_in_type(a: Meaning, b: Meaning) -> bool:
    if not (isinstance(a, Number | Thing) and isinstance(b, Number | Thing) and a.dtype and b.dtype):
        return False
    return a.dtype is not b.dtype


def _is_extension(value: Any) -> bool:
    module = f"{module_of(value)}."
    if value is bfloat16 or value is int4 or module.startswith("npuemu.asc.ext."):
        return True
    ext = vars(sys.modules["npuemu.asc.ext"]) if "npuemu.asc.ext" in sys.modules else {}
    if module != "." and any(ext.get(name) is value for name in ext.get("__all__", ())):
        return True
    is_ours = module.startswith("npuemu.") and not module.startswith("npuemu.ops.") and module != "npuemu."
    return is_ours and not is_api(value)


class _Lint(Survey):
    def __init__(self, kernel: "JITFunction", arguments: dict[str, Meaning]) -> None:
        super().__init__(kernel, arguments)
        self.found: dict[Any, Problem] = {}
        self.decisive: Problem | None = None
        """A use of SIMT or register vectors, after which no other mend would make the kernel portable."""
        self.parameters_read: dict[str, Site] = {}
        self._compiled: dict[str, tuple[JITFunction, dict[str, Meaning]]] = {}
        self._known_results: set[str] = set()
        """pyasc's table of the functions compiled so far. A callee shares it only if it is not empty."""
        self._has_followed_every_call = True

    def note(self, rule: str, node: ast.AST, *details: object) -> None:
        if not self.doubts:
            problem = worded(rule, _site(self.function, node), *details)
            once_per = self.function if rule in ("closure", "extension", "out-of-scope") else problem.site[:2]
            self.found.setdefault((once_per, problem.message), problem)

    def visit(self, node: ast.AST) -> Meaning:
        kind = type(node).__name__
        if kind in SYNTAX:
            self.note("syntax", node, *SYNTAX[kind])
        elif isinstance(node, ast.Break | ast.Continue):
            self.note("jump", node, kind.lower())
        meaning = super().visit(node)
        if not self.doubts and (check := getattr(self, f"check_{kind}", None)):
            check(node)
        return meaning

    def visit_body(self, tree: ast.FunctionDef) -> None:
        annotations = self.function.__annotations__
        named = [*tree.args.posonlyargs, *tree.args.args, *tree.args.kwonlyargs]
        if quoted := [arg for arg in named if isinstance(annotations.get(arg.arg), str)]:
            self.note("string-annotation", quoted[0], quoted[0].arg)
        for stars, arg in (("*", tree.args.vararg), ("**", tree.args.kwarg)):
            if arg and getattr(self.stack[-1], "constants", {}).get(arg.arg) is None:
                self.note("variadic", arg, stars + arg.arg)
        for arg in named if len(self.stack) == 1 else ():
            given = self.block.names[arg.arg]
            dtype = given.value if isinstance(given, Known) else getattr(given, "dtype", None)
            if dtype is bfloat16 or dtype is int4:
                self.note("extension", arg, dtype)
        super().visit_body(tree)

    def check_Name(self, node: ast.Name) -> None:
        name, code, meaning = node.id, self.function.__code__, self.meanings[node]
        if name in self.block.gone:
            statement, shows_older = self.block.gone[name]
            self.note("lost-binding" if shows_older else "out-of-scope", node, name, statement.lineno)
        elif name in self.block.names or name in code.co_varnames or name in code.co_cellvars:
            if len(self.stack) == 1 and meaning is self.arguments.get(name, False):
                self.parameters_read.setdefault(name, _site(self.function, node))
        elif name in code.co_freevars:
            self.note("closure", node, name)
        elif name in self.function.__globals__:
            self._check_global(node, meaning)
        elif isinstance(meaning, Known) and name not in BUILTINS:
            self.note("builtin", node, name, BUILTIN_MENDS.get(name, OTHER_BUILTIN_MEND))

    def check_Attribute(self, node: ast.Attribute) -> None:
        root, owner = node.value, self.meanings[node.value]
        if isinstance(owner, Thing) and issubclass(owner.kind, Params) and node.attr in owner.kind.__struct_fields__:
            self.note("parameter-read", node, node.attr, owner.kind.__name__)
        while isinstance(root, ast.Attribute):
            root = root.value
        if not (isinstance(root, ast.Name) and root.id in self.function.__globals__ and isinstance(owner, Known)):
            return
        if root.id not in self.block.names and not (type(owner.value) is ModuleType and _is_extension(owner.value)):
            self._check_global(node, self.meanings[node])

    def _check_global(self, node: ast.expr, meaning: Meaning) -> None:
        value = meaning.function if isinstance(meaning, Method) else getattr(meaning, "value", None)
        if f"{module_of(value) or type(value).__module__}.".startswith(("npuemu.asc.ext.reg.", "npuemu.asc.ext.simt.")):
            self.decisive = self.decisive or worded("extension", _site(self.function, node), ast.unparse(node))
        elif _is_extension(value):
            self.note("extension", node, ast.unparse(node))
        elif type(value) in (FunctionType, BuiltinFunctionType) and not is_api(value) and module_of(value) != "typing":
            self.note("plain-function", node, ast.unparse(node))

    def check_Call(self, node: ast.Call) -> None:
        callee, args = self.meanings[node.func], [self.meanings[arg] for arg in node.args]
        target = callee.value if isinstance(callee, Known) else None
        if isinstance(callee, Method):
            target, args = callee.function, [callee.owner, *args]
        if any(given.arg is None for given in node.keywords):
            self.note("syntax", node, *SYNTAX["keyword"])
        if (target is int or target is float) and args and isinstance(args[0], Number):
            self.note("conversion", node, target.__name__)
        elif is_tensor(callee):
            self.note("tensor-call", node, ast.unparse(node.func))
        elif (target is range or is_api(target)) and not any(isinstance(arg, ast.Starred) for arg in node.args):
            for rule, *details in breaches(target, args, {k.arg or "": self.meanings[k.value] for k in node.keywords}):
                self.note(rule, node, *details)

    def check_BinOp(self, node: ast.BinOp) -> None:
        self._check_operands(node, self.meanings[node.left], self.meanings[node.right])

    def _check_operands(self, node: ast.AST, left: Meaning, right: Meaning) -> None:
        if isinstance(right, Number):
            left, right = right, left
        is_runtime = isinstance(left, Number) or (isinstance(left, Thing) and left.kind is Pointer) or is_tensor(left)
        if is_runtime and isinstance(right, Known) and is_numpy_number(right):
            self.note("numpy-number", node, type(right.value).__name__)

    def check_Subscript(self, node: ast.Subscript) -> None:
        owner = self.meanings[node.value]
        is_sequence = isinstance(owner, Items) or (isinstance(owner, Known) and type(owner.value) in (tuple, list))
        if is_sequence and isinstance(self.meanings[node.slice], Number):
            self.note("runtime-index", node)
        start = self.meanings.get(getattr(node.slice, "lower", None) or node.slice)
        self._check_operands(node, owner, start)
        if is_tensor(owner) and isinstance(start, Known) and is_float_constant(start):
            self.note("float-count", node, start.value)

    def check_Compare(self, node: ast.Compare) -> None:
        left, right = self.meanings[node.left], self.meanings[node.comparators[0]]
        if len(node.ops) > 1:
            self.note("chained-comparison", node)
        elif isinstance(node.ops[0], ast.In | ast.NotIn):
            self.note("membership", node)
        elif isinstance(node.ops[0], ast.Is | ast.IsNot):
            is_none = any(isinstance(side, Known) and side.value is None for side in (left, right))
            if not is_none and any(map(self._is_copied_dtype, (node.left, *node.comparators))):
                self.note("dtype-identity", node, *(("is", "==") if type(node.ops[0]) is ast.Is else ("is not", "!=")))
        elif isinstance(left, Known) and isinstance(right, Known) and (name := _COMPARISONS.get(type(node.ops[0]))):
            kinds = type(left.value), type(right.value)
            are_simple = all(kind in (bool, int, float, str, type(None)) for kind in kinds)
            if are_simple and getattr(left.value, f"__{name}__")(right.value) is NotImplemented:
                self.note("unlike-comparison", node, *(kind.__name__ for kind in kinds))
        else:
            self._check_operands(node, left, right)

    def _is_copied_dtype(self, node: ast.expr) -> bool:
        if isinstance(meaning := self.meanings[node], Known):
            return meaning.is_copy
        return isinstance(node, ast.Attribute) and node.attr == "dtype" and is_tensor(self.meanings[node.value])

    def check_BoolOp(self, node: ast.BoolOp) -> None:
        word, symbol = ("and", "&") if isinstance(node.op, ast.And) else ("or", "|")
        if all(isinstance(self.meanings[operand], Known) for operand in node.values):
            self.note("compile-time-logic", node, word, symbol)
        elif len(node.values) > 2:
            self.note("long-logic", node, word)

    def check_UnaryOp(self, node: ast.UnaryOp) -> None:
        operand = self.meanings[node.operand]
        if isinstance(node.op, ast.Not) and isinstance(operand, Known):
            self.note("compile-time-not", node)
        elif isinstance(node.op, ast.USub) and _is_float(operand):
            self.note("negated-float", node)

    def check_IfExp(self, node: ast.IfExp) -> None:
        self.check_If(node)
        first, second = (runtime(self.meanings[side]) for side in (node.body, node.orelse))
        for side in (first, second):
            if _has_no_runtime_form(side) or is_tensor(side) or (isinstance(side, Thing) and side.kind is Pointer):
                self.note("conditional-object", node, _described(side))
                return
        if _differ_in_type(first, second):
            self.note("conditional-types", node, _described(first), _described(second))

    def check_If(self, node: ast.If | ast.IfExp | ast.While) -> None:
        test = self.meanings[node.test]
        if _is_float(test) or (_has_no_runtime_form(test) and getattr(test, "value", 0) is not None):
            self.note("condition", node.test, _described(test))

    def check_Assert(self, node: ast.Assert) -> None:
        if isinstance(self.meanings[node.test], Number):
            self.note("runtime-assert", node)

    def check_Assign(self, node: ast.Assign) -> None:
        target = node.targets[0]
        is_nested = isinstance(target, ast.Tuple) and not all(isinstance(part, ast.Name) for part in target.elts)
        if len(node.targets) > 1 or is_nested or isinstance(target, ast.List):
            self.note("assignment", node)

    def check_AugAssign(self, node: ast.AugAssign) -> None:
        self._check_operands(node, self.meanings[node.target], self.meanings[node.value])
        if isinstance(node.target, ast.Attribute):
            value = ast.BinOp(node.target, node.op, node.value)
            self.note("augmented-attribute", node, ast.unparse(node.target), ast.unparse(value))

    def check_Return(self, node: ast.Return) -> None:
        result = self.meanings[node.value] if node.value else None
        if self.depth:
            self.note("nested-return", node)
        elif result is None or (isinstance(result, Known) and result.value is None):
            return
        elif len(self.stack) == 1:
            self.note("kernel-result", node)
        elif not (isinstance(result, Items) and result.items is None):
            for item in filter(_has_no_runtime_form, [result] if (items := items_of(result)) is None else items):
                self.note("result", node, _described(item))

    def check_For(self, node: ast.For) -> None:
        maker = self.meanings[node.iter.func] if isinstance(node.iter, ast.Call) else Known(None)
        ranges = (range, loops.range, loops.static_range)
        if isinstance(maker, Known) and not any(maker.value is kind for kind in ranges):
            self.note("iterable", node)
        if node.orelse:
            self.note("loop-else", node)

    def check_While(self, node: ast.While) -> None:
        self.check_If(node)
        if node.orelse:
            self.note("loop-else", node)

    def leave(self, node: ast.stmt, blocks: list[Block]) -> None:
        before = self.block.names
        for block in blocks:
            for name, target in block.bound.items():
                if self.carries(node, name) and target is getattr(node, "target", None):
                    self.note("loop-variable", node, name)
                elif self.carries(node, name):
                    self._check_rebinding(node, blocks, name, target, before[name], block.names[name])
                elif name in before and name in block.inherited and not isinstance(node, ast.If):
                    self.note("lost-binding", block.inherited[name], name, node.lineno)
        super().leave(node, blocks)

    def _check_rebinding(
        self, node: ast.stmt, blocks: list[Block], name: str, target: ast.AST, old: Meaning, new: Meaning
    ) -> None:
        if old is None or new is None:
            return
        if _has_no_runtime_form(old):
            self.note("rebound-object", target, name, _described(old))
        elif isinstance(old, Known) and isinstance(new, Known) and type(old.value) is type(new.value):
            if isinstance(runtime(old), Number) and not (len(blocks) == 2 and all(name in b.bound for b in blocks)):
                self.note("rebound-constant", target, name)
        elif (type(old) is not type(new) or _differ_in_type(old, new)) and _is_comparable(old, new):
            self.note("rebound-kind", target, name, _described(old), _described(new))
        elif isinstance(old, Number) and not isinstance(node, ast.If):
            tested = ast.walk(node.test) if isinstance(node, ast.While) else ()
            if any(isinstance(part, ast.Name) and part.id == name for part in tested):
                self.note("stale-while", node, name)
            for other, use in blocks[0].inherited.items():
                if other != name and self.block.names.get(other) is old:
                    self.note("aliased-start", use, name, other)

    def call_jit(self, callee: "JITFunction", given: dict[str, Meaning], node: ast.Call | None) -> Meaning:
        name = callee.fn.__name__
        if self.doubts or node is None:
            self._has_followed_every_call &= name in self._compiled
            return super().call_jit(callee, given, node)
        for parameter, arg in given.items():
            if parameter not in callee.constants and _has_no_runtime_form(arg):
                self.note("argument", node, parameter, _described(arg))
        if name not in self._compiled:
            self._compiled[name] = callee, given
            known = self._known_results
            self._known_results = known or set()
            result = super().call_jit(callee, given, node)
            self._known_results = known
            known.add(name)
            return result
        if callee in self.stack:
            self.note("recursion", node, name)
        elif name not in self._known_results and self._has_followed_every_call:
            self.note("first-callee", node, name)
        elif difference := _difference(*self._compiled[name], callee, given):
            self.note("compiled-once", node, name, difference)
        self.doubts += 1  # pyasc does not look at the body again
        result = super().call_jit(callee, given, node)
        self.doubts -= 1
        return result

    def enter(self, callee: Any, args: list[Meaning], kwargs: dict[str, Meaning], node: ast.Call | None) -> Meaning:
        is_method = node is not None and isinstance(node.func, ast.Attribute)
        self._has_followed_every_call &= callee is not None or is_method
        return super().enter(callee, args, kwargs, node)


def _is_float(meaning: Meaning) -> bool:
    return isinstance(meaning, Number) and meaning.dtype is not None and meaning.dtype.is_float()


def _is_comparable(old: Meaning, new: Meaning) -> bool:
    """Whether the survey's kinds are surely pyasc's: an object of the user's may be either Known or a Thing."""
    return all(
        is_plain(side.value) if isinstance(side, Known) else isinstance(side, Number) or is_tensor(side)
        for side in (old, new)
    )


def _difference(first: "JITFunction", had: dict[str, Meaning], callee: "JITFunction", has: dict[str, Meaning]) -> str:
    """How the code made for the first call does not suit a later one."""
    if first.fn.__code__ is not callee.fn.__code__:
        is_twin = first.tree is None or callee.tree is None or ast.dump(first.tree) == ast.dump(callee.tree)
        return "" if is_twin else f"from the function at line {first.fn.__code__.co_firstlineno}"
    used = {part.id for part in ast.walk(callee.tree) if isinstance(part, ast.Name)} if callee.tree else set()
    for name, old in had.items():
        new = has[name]
        if name not in callee.constants:
            if _differ_in_type(old := runtime(old), runtime(new)):
                return f"for a `{name}` of {getattr(old, 'dtype', '')}"
        elif name in used and isinstance(old, Known) and isinstance(new, Known):
            are_plain = is_plain(old.value) and is_plain(new.value)
            if are_plain and key_of(old) != key_of(new) and old.value != new.value:
                return f"with {name}={old.value!r}"
    return ""


def problems(function: "JITFunction", arguments: Mapping[str, Any], omitted: Collection[str] = ()) -> list[Problem]:
    """`arguments` are as for `called_names`. `omitted` names the parameters that the launch left to their defaults."""
    lint = surveyed(_Lint, function, arguments)
    if lint.decisive:
        return [lint.decisive]
    undefined = [name for name in omitted if name in lint.parameters_read and name not in function.fn.__globals__]
    return [*lint.found.values(), *(worded("omitted-argument", lint.parameters_read[k], k) for k in undefined)]
