"""Which variables of a function are still to be read at each of its branches and loops."""

import ast
import re
from functools import lru_cache
from typing import TypeAlias

Names: TypeAlias = frozenset[str]
_NONE: Names = frozenset()


@lru_cache(maxsize=4096)
def names(node: ast.AST | None, context: type) -> Names:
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


def has_jump(node: ast.AST, kinds: tuple[type, ...] = (ast.Return, ast.Break, ast.Continue)) -> bool:
    """Whether a statement holds a jump that leaves it. A loop keeps its `break` and `continue` to itself."""
    if isinstance(node, kinds):
        return True
    if isinstance(node, ast.For | ast.While):
        kinds = tuple(kind for kind in kinds if kind is ast.Return)
    return any(has_jump(part, kinds) for part in ast.iter_child_nodes(node) if isinstance(part, ast.stmt))


def skips(loop: ast.For | ast.While) -> bool:
    return any(has_jump(part, (ast.Continue,)) for part in loop.body)


def stored_into(node: ast.AST) -> Names:
    """The variables through which a node may store to an item: by itself, or in a function that it calls."""
    for part in ast.walk(node):
        if isinstance(part, ast.Call) or (isinstance(part, ast.Subscript) and isinstance(part.ctx, ast.Store)):
            return names(node, ast.Load)
    return _NONE


class Liveness:
    def __init__(self, body: list[ast.stmt], variables: Names) -> None:
        self.after: dict[ast.stmt, Names] = {}
        self.before: dict[ast.stmt, Names] = {}
        self.next_pass: dict[ast.stmt, Names] = {}
        """For a loop, what is live where `continue` leads."""
        self._variables = variables
        self.at_entry = self._block(body, _NONE, (_NONE, _NONE))

    def renewed(self, node: ast.If) -> Names:
        """The variables that a branch gives on, and whose earlier values its second side does not need."""
        return (self.after[node] - self.at_else(node)) & names(node, ast.Store)

    def at_else(self, node: ast.If) -> Names:
        return self.before[node.orelse[0]] if node.orelse else self.after[node]

    def unsettled(self) -> Names:
        """The variables that loops assign, and that need have no type as the threads part."""
        found = _NONE
        for loop, at_next_pass in self.next_pass.items():
            assert isinstance(loop, ast.For | ast.While)
            skipped = at_next_pass - self.after[loop] if skips(loop) else _NONE
            found |= names(loop, ast.Store) & (self.after[loop] - self.before[loop] | skipped)
        return found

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


def narrowed(body: list[ast.stmt]) -> dict[str, str]:
    """The variables that are given a cast to 8 or 16 bits, as in `s = asc.uint8(0)`, with that type's name."""
    bindings = (pair for statement in body for node in ast.walk(statement) for pair in _bindings(node))
    return {
        target.id: cast[1]
        for target, value in bindings
        if isinstance(target, ast.Name)
        and isinstance(value, ast.Call)
        and (cast := re.fullmatch(r"(?:\w+\.)*(u?int(?:8|16))", ast.unparse(value.func)))
    }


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
            others |= handed_on(value)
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


def handed_on(value: ast.AST) -> Names:
    """The variables whose own objects may be part of a value."""
    if isinstance(value, ast.Name):
        return frozenset({value.id})
    if isinstance(value, ast.Subscript) and isinstance(value.value, ast.Name):
        return _NONE
    return _NONE.union(*map(handed_on, ast.iter_child_nodes(value)))
