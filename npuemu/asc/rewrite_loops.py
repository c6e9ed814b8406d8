"""Rewriting `while` loops so that they can be watched: see `while_loops.While`."""

import ast
from collections.abc import Iterable
from typing import Any

WHILE = "__while__"
"""The global through which rewritten code reaches `While`."""
_READS = ("get_value", "get_system_cycle")
_PURE = {"abs", "bool", "float", "int", "len", "max", "min"}


def rewrite_loops(function: ast.FunctionDef) -> bool:
    """Put each `while` of a function under a While. Returns whether there was any."""
    loops = [node for node in ast.walk(function) if isinstance(node, ast.While)]
    polling = [loop for loop in loops if _polls(loop)]
    inside = [node for loop in polling for node in ast.walk(loop) if isinstance(node, ast.Expr)]
    repeated = {ast.dump(node) for node in inside}
    calls = (node for node in ast.walk(function) if isinstance(node, ast.Expr) and node not in inside)
    priming = {node for node in calls if repeated and ast.dump(node) in repeated and _before(node, polling)}
    _Wrapper({name for loop in polling for name in _names(_tests(loop))}, priming).generic_visit(function)
    return bool(loops)


class _Wrapper(ast.NodeTransformer):
    def __init__(self, polled_names: set[str], priming: set[ast.Expr]) -> None:
        self._polled_names = polled_names
        self._priming = priming

    def visit_While(self, node: ast.While) -> ast.stmt:
        polls, loop = _polls(node), f"__loop_{node.lineno}__"
        names = _progress(node, polls)
        self.generic_visit(node)
        call = _at(ast.parse(f"{loop}.goes_on(0)", mode="eval").body, node)
        call.args, node.test = [node.test], call
        return _under(node, names, polls, loop)

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        """The read before a polling loop, which may already see the awaited value, is a poll too."""
        if _reads_memory(node.value) and self._polled_names & _names(node.targets):
            return _under(node, (), True, "__first_poll__")
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        """So is a copy before the loop, if the loop repeats it."""
        return _under(node, (), True, "__first_poll__") if node in self._priming else node


def _before(statement: ast.stmt, loops: list[ast.While]) -> bool:
    return any(statement.lineno < loop.lineno for loop in loops)


def _under(statement: ast.stmt, names: tuple[str, ...], polls: bool, loop: str) -> ast.stmt:
    wrapper = _at(ast.parse(f"with {WHILE}({names!r}, {polls}) as {loop}: pass").body[0], statement)
    wrapper.body = [statement]
    return wrapper  # type: ignore[no-any-return]


def _at(tree: ast.AST, statement: ast.stmt) -> Any:
    place = ast.Pass(lineno=statement.lineno, col_offset=0, end_lineno=statement.lineno, end_col_offset=0)
    for node in ast.walk(tree):
        ast.copy_location(node, place)
    return tree


def _tests(loop: ast.While) -> list[ast.expr]:
    """The loop's own test, and those that guard a way out of it or a change to what it tests."""
    tests = [loop.test]
    for node in ast.walk(loop):
        if isinstance(node, ast.If):
            inner = list(ast.walk(node))
            stored = {name.id for name in inner if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)}
            if stored & _names([loop.test]) or any(isinstance(way, ast.Break | ast.Return) for way in inner):
                tests.append(node.test)
    return tests


def _polls(loop: ast.While) -> bool:
    """Whether a way out depends on a value that the loop reads, and not on a counter that every pass advances."""
    counters = {name for step in loop.body if isinstance(step, ast.Assign | ast.AugAssign) for name in _advanced(step)}
    tests = [part for test in _tests(loop) for part in _conditions(test) if not counters & _names([part])]
    wanted = _names(tests)
    updates = [(_targets(node), node.value) for node in ast.walk(loop) if isinstance(node, ast.Assign | ast.AugAssign)]
    for _ in updates:
        wanted |= _names(value for targets, value in updates if wanted & targets)
    return any(map(_reads_memory, [*tests, *(value for targets, value in updates if wanted & targets)]))


def _advanced(update: ast.Assign | ast.AugAssign) -> set[str]:
    """The variables that a statement computes from their own old values, without reading memory.

    In `at = step(at)`, the user's function is taken to compute, and in `seen += look()` to read.
    """
    if isinstance(update, ast.AugAssign):
        return set() if _reads_memory(update.value) else _targets(update)
    if any(getattr(node, "attr", "") in _READS for node in ast.walk(update.value)):
        return set()
    return _targets(update) & _names([update.value])


def _conditions(test: ast.expr) -> list[ast.expr]:
    """The comparisons that a test joins, however `and` and `or` have been rewritten; or else the test itself."""
    compared = [node for node in ast.walk(test) if isinstance(node, ast.Compare)]
    within = {inner for node in compared for inner in ast.walk(node)}
    reads = (node for node in ast.walk(test) if isinstance(node, ast.Call | ast.Name) and node not in within)
    alone = [node for node in reads if not any(isinstance(inner, ast.Compare) for inner in ast.walk(node))]
    return [*compared, *alone] if compared else [test]


def _targets(update: ast.Assign | ast.AugAssign) -> set[str]:
    return _names(update.targets if isinstance(update, ast.Assign) else [update.target])


def _reads_memory(expression: ast.expr) -> bool:
    """Whether it calls `get_value`, a tensor or a function of the user's."""
    called = (node.func for node in ast.walk(expression) if isinstance(node, ast.Call))
    return any(
        getattr(callee, "attr", "") in _READS
        or (isinstance(callee, ast.Name) and callee.id not in _PURE and not callee.id.startswith("__"))
        for callee in called
    )


def _progress(loop: ast.While, polls: bool) -> tuple[str, ...]:
    """The variables that decide whether the loop ends.

    For a loop that reads memory, that is all that it reads, but for counters that feed only themselves.
    """
    if not polls:
        wanted = _names(_tests(loop))
        if not wanted & {node.id for node in ast.walk(loop) if isinstance(node, ast.Name) and _is_stored(node)}:
            return tuple(sorted(wanted))
    updates = (node for node in ast.walk(loop) if isinstance(node, ast.Assign) and len(_names([node])) == 1)
    counters = {id(node) for update in updates for node in ast.walk(update)}
    read = (node for node in ast.walk(loop) if isinstance(node, ast.Name) and not _is_stored(node))
    return tuple(sorted({node.id for node in read if id(node) not in counters}))


def _is_stored(name: ast.Name) -> bool:
    return isinstance(name.ctx, ast.Store)


def _names(trees: Iterable[ast.AST]) -> set[str]:
    return {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}
