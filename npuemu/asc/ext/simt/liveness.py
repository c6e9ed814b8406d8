"""Which variables of a function are still to be read at each of its branches and loops."""

import ast
from typing import TypeAlias

Names: TypeAlias = frozenset[str]
_NONE: Names = frozenset()


def names(node: ast.AST | None, context: type[ast.expr_context]) -> Names:
    """The variables that a node reads, or those that it binds. A comprehension's own are left out."""
    if node is None:
        return _NONE
    if isinstance(node, ast.Name):
        return frozenset({node.id}) if isinstance(node.ctx, context) else _NONE
    found = _NONE.union(*(names(part, context) for part in ast.iter_child_nodes(node)))
    if isinstance(node, ast.ListComp | ast.GeneratorExp):
        own = _NONE.union(*(names(clause.target, ast.Store) for clause in node.generators))
        return found - own | names(node.generators[0].iter, context)
    return found


class Liveness:
    def __init__(self, body: list[ast.stmt], variables: Names) -> None:
        self.after: dict[ast.stmt, Names] = {}
        self.before: dict[ast.stmt, Names] = {}
        self.next_pass: dict[ast.stmt, Names] = {}
        """For a loop, what is live where `continue` leads."""
        self._variables = variables
        self.at_entry = self._block(body, _NONE, (_NONE, _NONE))

    def _block(self, body: list[ast.stmt], live: Names, jumps: tuple[Names, Names]) -> Names:
        for statement in reversed(body):
            self.after[statement] = live
            self.before[statement] = live = self._statement(statement, live, jumps) & self._variables
        return live

    def _statement(self, node: ast.stmt, live: Names, jumps: tuple[Names, Names]) -> Names:
        match node:
            case ast.If(test, body, orelse):
                return names(test, ast.Load) | self._block(body, live, jumps) | self._block(orelse, live, jumps)
            case ast.While(test, body):
                endless = isinstance(test, ast.Constant) and bool(test.value)
                head = names(test, ast.Load) | (_NONE if endless else live)
                return self._loop(node, body, head, live, _NONE)
            case ast.For(target, items, body):
                return names(items, ast.Load) | self._loop(node, body, live, live, names(target, ast.Store))
            case ast.Break():
                return jumps[0]
            case ast.Continue():
                return jumps[1]
            case ast.Return(value):
                return names(value, ast.Load)
            case ast.AugAssign(target):
                return live | names(node, ast.Load) | names(target, ast.Store)
            case ast.AnnAssign(value=None):
                return live
        return live - names(node, ast.Store) | names(node, ast.Load)

    def _loop(self, node: ast.stmt, body: list[ast.stmt], head: Names, live: Names, bound: Names) -> Names:
        head |= self.next_pass.get(node, _NONE)
        while not (wanted := self._block(body, head, (live, head)) - bound) <= head:
            head |= wanted
        self.next_pass[node] = head
        return head


def loaded(body: list[ast.stmt]) -> Names:
    """The variables whose values may come from memory, wherever in the function they are assigned."""
    assignments = [
        node
        for statement in body
        for node in ast.walk(statement)
        if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign) and node.value
    ]
    found = _NONE
    while True:
        more = found.union(*(names(node, ast.Store) for node in assignments if may_be_loaded(node.value, found)))
        if more == found:
            return found
        found = more


def may_be_loaded(node: ast.expr | None, variables: Names) -> bool:
    return node is not None and any(
        (isinstance(part, ast.Name) and part.id in variables)
        or (isinstance(part, ast.Subscript) and not isinstance(part.slice, ast.Constant))
        or (isinstance(part, ast.Attribute) and part.attr in ("ldca", "ldcg"))
        for part in ast.walk(node)
    )


def unshared(body: list[ast.stmt]) -> Names:
    """The variables that only ever hold lists made for them, and that give those to no other variable."""
    made: set[str] = set()
    others: set[str] = set()
    for node in (part for statement in body for part in ast.walk(statement)):
        for target, value in _bindings(node):
            is_made = isinstance(target, ast.Name) and isinstance(value, ast.List | ast.ListComp | ast.BinOp)
            (made if is_made else others).update(names(target, ast.Store))
            others |= _handed_on(value)
    return frozenset(made - others)


def _bindings(node: ast.AST) -> list[tuple[ast.expr, ast.expr]]:
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
            return list(zip(targets, values, strict=True))
        case ast.Assign(targets, value):
            return [(targets[0] if len(targets) == 1 else ast.Tuple(targets), value)]
        case ast.AnnAssign(target, value=ast.expr() as value):
            return [(target, value)]
        case ast.For(target, items):
            return [(target, ast.Starred(items))]
    return []


def _handed_on(value: ast.AST) -> Names:
    """The variables whose own objects may be part of a value."""
    if isinstance(value, ast.Name):
        return frozenset({value.id})
    if isinstance(value, ast.Subscript) and isinstance(value.value, ast.Name):
        return _NONE
    return _NONE.union(*map(_handed_on, ast.iter_child_nodes(value)))
