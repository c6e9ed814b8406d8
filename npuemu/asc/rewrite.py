"""The few constructs whose meaning in a kernel cannot be had from Python's own. Line numbers are kept."""

import ast
import copy
import linecache
from types import CodeType, FunctionType

from npuemu.trace.source import parse

RUNTIME_VALUE = "__runtime_value__"
"""The global through which rewritten code makes a runtime value of a number."""


class _Rewriter(ast.NodeTransformer):
    changed = False

    def visit_With(self, node: ast.With) -> ast.AST:
        """The body of `with matmul.iterate() as count:` is a loop."""
        self.generic_visit(node)
        call = node.items[0].context_expr
        if len(node.items) > 1 or not (isinstance(call, ast.Call) and getattr(call.func, "attr", "") == "iterate"):
            return node
        self.changed = True
        target = node.items[0].optional_vars or ast.copy_location(ast.Name("__count__", ast.Store()), call)
        return ast.copy_location(ast.For(target, call, node.body, []), node)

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
    tree.body = [rewriter.visit(statement) for statement in tree.body]
    if not rewriter.changed:
        return code
    enclosing = ast.parse(f"def enclosing({', '.join(code.co_freevars)}): pass")
    assert isinstance(enclosing.body[0], ast.FunctionDef)
    declared = [] if code.co_name in code.co_freevars else ast.parse(f"global {code.co_name}").body
    enclosing.body[0].body = [*declared, tree]
    module = compile(enclosing, code.co_filename, "exec", dont_inherit=True)
    rewritten = _nested(_nested(module, "enclosing"), code.co_name)
    return rewritten.replace(co_qualname=code.co_qualname)


def _nested(code: CodeType, name: str) -> CodeType:
    return next(inner for inner in code.co_consts if isinstance(inner, CodeType) and inner.co_name == name)
