"""Translating the expressions of a one-thread function into calls that act for all threads."""

import ast
import itertools
from collections.abc import Callable
from typing import Any, NoReturn

from npuemu.asc.ext.simt.liveness import Names, may_be_loaded, names
from npuemu.errors import UnsupportedError

PREFIX = "_simt_"
THREADS = f"{PREFIX}threads"
_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "quotient",
    ast.Mod: "remainder",
    ast.Pow: "power",
    ast.LShift: "shift_left",
    ast.RShift: "shift_right",
    ast.BitAnd: "bit_and",
    ast.BitOr: "bit_or",
    ast.BitXor: "bit_xor",
    ast.Eq: "equal",
    ast.NotEq: "unequal",
    ast.Lt: "less",
    ast.LtE: "at_most",
    ast.Gt: "greater",
    ast.GtE: "at_least",
    ast.Is: "identical",
    ast.IsNot: "distinct",
    ast.In: "among",
    ast.NotIn: "not_among",
    ast.USub: "negative",
    ast.UAdd: "positive",
    ast.Invert: "inverted",
    ast.Not: "negated",
}
_MAY_FAULT = (ast.Subscript, ast.Call, ast.FloorDiv, ast.Mod, ast.LShift, ast.RShift)
_TAKE_CONDITIONS = ("bool", "ballot", "warp_all", "warp_any")


def load(name: str) -> ast.expr:
    return ast.Name(name, ast.Load())


def runtime(name: str, *arguments: ast.expr) -> ast.Call:
    """A call of one of the functions that translated code is given, on the threads."""
    return ast.Call(load(PREFIX + name), [load(THREADS), *arguments], [])


def method(name: str, *arguments: ast.expr, of: str = THREADS) -> ast.expr:
    return ast.Call(ast.Attribute(load(of), name, ast.Load()), list(arguments), [])


def _deferred(value: ast.expr) -> ast.expr:
    return ast.Lambda(ast.arguments([], [], None, [], [], None, []), value)


def _called(node: ast.AST) -> str:
    return getattr(node.func, "attr", getattr(node.func, "id", "")) if isinstance(node, ast.Call) else ""


def holders(variable: str) -> str:
    """The name of the mask of the threads that have assigned a variable."""
    return f"{PREFIX}has_{variable}"


UNSET = load(f"{PREFIX}UNSET")


class Expressions(ast.NodeTransformer):
    """It builds new nodes, since the function's own tree is shared."""

    def __init__(self, file: str, variables: Names, doubtful: Names, loaded: Names) -> None:
        self.file = file
        self._variables, self._doubtful, self._loaded = variables, doubtful, loaded
        self._numbers = itertools.count()
        self._can_keep = True
        """Python allows no `:=` within the items of a comprehension."""

    def temporary(self) -> str:
        return f"{PREFIX}{next(self._numbers)}"

    def refuse(self, node: ast.AST, what: str = "") -> NoReturn:
        what = what or f"`{ast.unparse(node).splitlines()[0]}`"
        raise UnsupportedError(f"{self.file}:{getattr(node, 'lineno', 0)}: a SIMT function cannot contain {what}")

    def operator(self, op: ast.AST, *operands: ast.expr) -> ast.expr:
        return runtime(_OPERATORS[type(op)], *operands)

    def is_dependent(self, *parts: ast.expr) -> ast.expr:
        return ast.Constant(any(may_be_loaded(part, self._loaded) for part in parts))

    def visit(self, node: ast.AST) -> Any:
        return ast.copy_location(super().visit(node), node)

    def generic_visit(self, node: ast.AST) -> NoReturn:
        self.refuse(node)

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return ast.Constant(node.value)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self._doubtful:
            return method("assigned", load(node.id), load(holders(node.id)), ast.Constant(node.id))
        return load(node.id) if node.id in self._variables else runtime("outer", load(node.id))

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        if self._is_outer(node):
            return runtime("outer", node)
        return runtime("field", self.visit(node.value), ast.Constant(node.attr))

    def _is_outer(self, node: ast.expr) -> bool:
        while isinstance(node, ast.Attribute):
            node = node.value
        return isinstance(node, ast.Name) and node.id not in self._variables

    def visit_Tuple(self, node: ast.Tuple | ast.List) -> ast.expr:
        return type(node)([self.visit(part) for part in node.elts], ast.Load())

    visit_List = visit_Tuple

    def visit_Starred(self, node: ast.Starred) -> ast.expr:
        return ast.Starred(runtime("constant", self.visit(node.value)), ast.Load())

    def visit_Slice(self, node: ast.Slice) -> ast.expr:
        parts = [self.visit(part) if part else ast.Constant(None) for part in (node.lower, node.upper, node.step)]
        return ast.Call(load(f"{PREFIX}slice"), parts, [])

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        return runtime(
            "item", self.visit(node.value), self.visit(node.slice), self.is_dependent(node.value, node.slice)
        )

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        if type(node.op) not in _OPERATORS:
            self.refuse(node)
        return self.operator(node.op, self.visit(node.left), self.visit(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        if isinstance(node.op, ast.Not):
            return runtime("as_number", self.condition(node))
        return self.operator(node.op, self.visit(node.operand))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        return runtime("as_number", self.condition(node)) if node.ops[1:] else self.condition(node)

    def _chain(self, left: ast.expr, ops: list[ast.cmpop], rights: list[ast.expr]) -> ast.expr:
        right, again = self._kept(self.visit(rights[0])) if ops[1:] else (self.visit(rights[0]), left)
        first = self.operator(ops[0], left, right)
        if not ops[1:]:
            return first
        return self._either(first, self._chain(again, ops[1:], rights[1:]), ast.Constant(False), rights[1:])

    def condition(self, node: ast.expr) -> ast.expr:
        """An expression of which only the truth is used. It may give an `Outcome`, which `as_number` makes a value."""
        match node:
            case ast.BoolOp(op, operands):
                result = self._logic(op, operands, self.condition)
            case ast.UnaryOp(ast.Not() as negation, operand):
                result = self.operator(negation, self.condition(operand))
            case ast.Compare(left, ops, rights):
                result = self._chain(self.visit(left), ops, rights)
            case _:
                result = self.visit(node)
        return ast.copy_location(result, node)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        result = self._logic(node.op, node.values, lambda operand: runtime("logical", self.visit(operand)))
        return runtime("as_number", result)

    def _logic(self, op: ast.boolop, operands: list[ast.expr], result: Callable[[ast.expr], ast.expr]) -> ast.expr:
        """`result` translates an operand that Python may give as the result."""
        first, *others = operands
        rest = self._logic(op, others, result) if others[1:] else result(others[0])
        rest = ast.Call(load(f"{PREFIX}truth"), [rest], [])
        if isinstance(op, ast.And):
            return self._either(self.condition(first), rest, ast.Constant(False), others)
        return self._either(result(first), ast.Constant(True), rest, others)

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        sides = [node.body, node.orelse]
        test, first, second = self.condition(node.test), *map(self.visit, sides)
        if self._can_select(sides):
            return self._either(test, first, second, sides)
        return runtime("conditional", test, _deferred(first), _deferred(second))

    def _can_select(self, sources: list[ast.expr]) -> bool:
        """Whether every thread can compute these expressions, needed or not."""
        parts = (part for source in sources for part in ast.walk(source))
        may_fault = any(isinstance(part, _MAY_FAULT) or getattr(part, "id", "") in self._doubtful for part in parts)
        return self._can_keep and not may_fault

    def _either(self, test: ast.expr, first: ast.expr, second: ast.expr, sources: list[ast.expr]) -> ast.expr:
        if not self._can_select(sources):
            return runtime("either", test, _deferred(first), _deferred(second))
        test, again = self._kept(test)
        sides = (
            ast.IfExp(ast.Call(load(f"{PREFIX}needs"), [again, ast.Constant(holds)], []), side, UNSET)
            for holds, side in ((True, first), (False, second))
        )
        return runtime("selected", test, *sides)

    def _kept(self, value: ast.expr) -> tuple[ast.expr, ast.expr]:
        """An expression that also keeps its value, and one that gives it again."""
        name = self.temporary()
        return ast.NamedExpr(ast.Name(name, ast.Store()), value), load(name)

    def visit_Call(self, node: ast.Call, entry: str = "call") -> ast.expr:
        visit = self.condition if _called(node) in _TAKE_CONDITIONS else self.visit
        callee, arguments = node.func, [visit(argument) for argument in node.args]
        if _called(node) in ("ldca", "ldcg") and arguments:
            arguments[0] = method("depends", arguments[0], self.is_dependent(node.args[0]))
        if isinstance(callee, ast.Attribute) and callee.attr == "cast" and len(arguments) == 1 and not node.keywords:
            call = runtime(entry, arguments[0], self.visit(callee.value))
        else:
            call = runtime(entry, callee if self._is_outer(callee) else self.visit(callee), *arguments)
        call.keywords = [ast.keyword(keyword.arg, self.visit(keyword.value)) for keyword in node.keywords]
        return ast.copy_location(call, node)

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> ast.expr:
        """It is unrolled, so a generator is a list."""
        if any(_called(part) == "shared" for part in ast.walk(node)):
            self.refuse(node, "`shared` in a comprehension; give the array one more dimension")
        outer = self._variables, self._doubtful
        clauses = []
        for clause in node.generators:
            could_keep, self._can_keep = self._can_keep, False
            items = runtime("constant", self.visit(clause.iter))
            self._can_keep = could_keep
            own = names(clause.target, ast.Store)
            self._variables, self._doubtful = self._variables | own, self._doubtful - own
            tests: list[ast.expr] = [runtime("constant", self.condition(test)) for test in clause.ifs]
            clauses.append(ast.comprehension(clause.target, items, tests, 0))
        result = ast.ListComp(self.visit(node.elt), clauses)
        self._variables, self._doubtful = outer
        return result

    visit_GeneratorExp = visit_ListComp
