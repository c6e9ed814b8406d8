"""The few constructs whose meaning in a kernel cannot be had from Python's own. Line numbers are kept."""

import ast
import copy
import linecache
from types import CodeType, FunctionType, GeneratorType
from typing import Any

from npuemu.asc.rewrite_loops import rewrite_loops
from npuemu.asc.scalars import PlainValue, materialised
from npuemu.errors import UsageError
from npuemu.isa.dtypes import int1
from npuemu.trace.source import parse

RUNTIME_VALUE = "__runtime_value__"
"""The global through which rewritten code makes a runtime value of a number."""
_LOGIC = "<npuemu logic>"
"""A literal in rewritten code, which gives way to `_Logic` once it is compiled."""
_SCOPES = (ast.FunctionDef, ast.Lambda, ast.ClassDef, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class _Logic:
    """On runtime values, `and`, `or` and `not` give one bit. On others they are Python's."""

    @staticmethod
    def is_runtime(value: Any) -> bool:
        return type(value) is PlainValue

    @staticmethod
    def both(left: Any, right: Any) -> Any:
        return _Logic._joined(left, right, "logical_and") if type(left) is PlainValue else _Logic._bit(right)

    @staticmethod
    def either(left: Any, right: Any) -> Any:
        return _Logic._joined(left, right, "logical_or") if type(left) is PlainValue else _Logic._bit(right)

    @staticmethod
    def negated(value: Any) -> Any:
        return value == 0 if type(value) is PlainValue else not value

    @staticmethod
    def _joined(left: PlainValue, right: Any, method: str) -> Any:
        return getattr(left, method)(right if type(right) is PlainValue else bool(right))

    @staticmethod
    def _bit(value: Any) -> Any:
        return value.cast(int1) if type(value) is PlainValue else value

    @staticmethod
    def settled(test: Any, value: Any) -> Any:
        """What a branch on `test` leaves in a variable."""
        return materialised(value) if type(test) is PlainValue else value

    @staticmethod
    def unentered(result: Any) -> Any:
        if isinstance(result, GeneratorType):
            raise UsageError("`iterate` computes nothing outside a `with`; write `with matmul.iterate() as count:`")
        return result


def is_iteration(node: ast.With) -> bool:
    return len(node.items) == 1 and _calls_iterate(node.items[0].context_expr)


def _calls_iterate(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "iterate"


def names_bound(node: ast.AST) -> set[str]:
    """Every name that anything within `node` binds."""
    names = set()
    for part in ast.walk(node):
        if isinstance(part, ast.Name) and not isinstance(part.ctx, ast.Load):
            names.add(part.id)
        elif isinstance(part, ast.arg):
            names.add(part.arg)
        elif isinstance(part, ast.FunctionDef | ast.ClassDef):
            names.add(part.name)
    return names


def _assigned(statements: list[ast.stmt]) -> set[str]:
    """The names that every path through `statements` assigns."""
    names: set[str] = set()
    for statement in statements:
        if isinstance(statement, ast.If):
            names |= _assigned(statement.body) & _assigned(statement.orelse)
        elif isinstance(statement, ast.Assign):
            names.update(*map(names_bound, statement.targets))
        elif isinstance(statement, ast.AugAssign | ast.AnnAssign) and statement.value:
            names |= names_bound(statement.target)
    return names


def _logic(name: str, *operands: ast.expr) -> ast.expr:
    return ast.Call(ast.Attribute(ast.Constant(_LOGIC), name, ast.Load()), list(operands), [])


class _Rewriter(ast.NodeTransformer):
    def __init__(self) -> None:
        self.changed = False
        self._variables: set[str] = set()
        """The names that earlier statements of the open blocks have assigned."""
        self._temporaries = 0
        self._entered: set[ast.expr] = set()
        self._is_nested = False
        """Whether this is a lambda, a comprehension or the like, none of which pyasc compiles."""

    def visit(self, node: ast.AST) -> Any:
        variables, was_nested = set(self._variables), self._is_nested
        self._is_nested |= isinstance(node, _SCOPES)
        assigned = _assigned([node]) if isinstance(node, ast.stmt) else set()
        result = super().visit(node)
        self._variables, self._is_nested = variables | assigned, was_nested
        return result

    def _kept(self, value: ast.expr) -> tuple[ast.expr, ast.expr]:
        """An expression that stores `value`, and one that reads it back."""
        self.changed = True
        self._temporaries += 1
        name = f"__kept_{self._temporaries}__"
        return ast.NamedExpr(ast.Name(name, ast.Store()), value), ast.Name(name, ast.Load())

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        """After a runtime operand, the next is always evaluated."""
        self.generic_visit(node)
        if self._is_nested:
            return node
        result, is_and = node.values[0], isinstance(node.op, ast.And)
        for right in node.values[1:]:
            store, left = self._kept(result)
            goes_on = ast.BoolOp(
                ast.Or(), [_logic("is_runtime", store), left if is_and else ast.UnaryOp(ast.Not(), left)]
            )
            result = ast.IfExp(goes_on, _logic("both" if is_and else "either", left, right), left)
        return ast.fix_missing_locations(ast.copy_location(result, node))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        if self._is_nested or not isinstance(node.op, ast.Not):
            return node
        self.changed = True
        return ast.fix_missing_locations(ast.copy_location(_logic("negated", node.operand), node))

    def visit_If(self, node: ast.If) -> list[ast.stmt]:
        """A variable that both branches of a runtime `if` rebind is a runtime value afterwards.

        pyasc refuses to rebind a compile-time value in one branch alone, or in a loop.
        """
        rebound = sorted(_assigned([node]) & self._variables)
        self.generic_visit(node)
        if self._is_nested or not rebound:
            return [node]
        store, test = self._kept(node.test)
        node.test = ast.copy_location(store, node.test)
        after = [
            ast.Assign([ast.Name(k, ast.Store())], _logic("settled", test, ast.Name(k, ast.Load()))) for k in rebound
        ]
        return [ast.fix_missing_locations(ast.copy_location(statement, node)) for statement in (node, *after)]

    def visit_With(self, node: ast.With) -> ast.AST:
        """The body of `with matmul.iterate() as count:` is a loop."""
        self._entered.add(node.items[0].context_expr)
        self.generic_visit(node)
        if not is_iteration(node):
            return node
        self.changed = True
        call = node.items[0].context_expr
        target = node.items[0].optional_vars or ast.copy_location(ast.Name("__count__", ast.Store()), call)
        return ast.copy_location(ast.For(target, call, node.body, []), node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if not _calls_iterate(node) or node in self._entered:
            return node
        self.changed = True
        return ast.fix_missing_locations(ast.copy_location(_logic("unentered", node), node))

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        """The result of `a if test else b` is a runtime value, whatever `a` and `b` are."""
        self.changed = True
        wrapper = ast.copy_location(ast.Name(RUNTIME_VALUE, ast.Load()), node)
        self.generic_visit(node)
        return ast.copy_location(ast.Call(wrapper, [node], []), node)


def definition(function: FunctionType) -> ast.FunctionDef | None:
    """The tree of a function, if its source is at hand. It is shared, and must not be changed."""
    code = function.__code__
    linecache.checkcache(code.co_filename)
    tree = parse("".join(linecache.getlines(code.co_filename, function.__globals__)))
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            first = node.decorator_list[0] if node.decorator_list else node
            if first.lineno == code.co_firstlineno:
                return node
    return None


def kernel_code(function: FunctionType, tree: ast.FunctionDef | None) -> CodeType:
    """The code to run for a jit function: its own, unless its source has something to rewrite."""
    code, rewriter = function.__code__, _Rewriter()
    if tree is None:
        return code
    tree = copy.deepcopy(tree)
    body = ast.Module(tree.body, [])
    rewriter.visit(body)
    tree.body = body.body
    if not rewrite_loops(tree) and not rewriter.changed:
        return code
    enclosing = ast.parse(f"def enclosing({', '.join(code.co_freevars)}): pass")
    assert isinstance(enclosing.body[0], ast.FunctionDef)
    declared = [] if code.co_name in code.co_freevars else ast.parse(f"global {code.co_name}").body
    enclosing.body[0].body = [*declared, tree]
    module = compile(enclosing, code.co_filename, "exec", dont_inherit=True)
    rewritten = _nested(_nested(module, "enclosing"), code.co_name)
    constants = tuple(_Logic if type(value) is str and value == _LOGIC else value for value in rewritten.co_consts)
    return rewritten.replace(co_qualname=code.co_qualname, co_consts=constants)


def _nested(code: CodeType, name: str) -> CodeType:
    return next(inner for inner in code.co_consts if isinstance(inner, CodeType) and inner.co_name == name)
