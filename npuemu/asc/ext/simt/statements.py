"""Translating a one-thread function into one that runs all threads under masks.

Both sides of a branch run in turn. An assignment keeps the old value for inactive threads only if they can still read
it, which is when the variable is live at a place where they wait. No thread waits at a branch on a constant, or at a
plain unrolled loop, so each of these leaves a flag that says which kind it turned out to be. A second flag says
whether a type depends on its paths, which are then rehearsed if no thread takes them.
"""

import ast
import copy
import functools
from types import CodeType
from typing import TypeAlias

from npuemu.asc.ext.simt.expressions import PREFIX, THREADS, UNSET, Expressions, holders, load, method, runtime
from npuemu.asc.ext.simt.liveness import (
    Liveness,
    Names,
    handed_on,
    has_jump,
    loaded,
    names,
    narrowed,
    skips,
    stored_into,
    unshared,
)

_FRAME, _REHEARSES = f"{PREFIX}frame", f"{PREFIX}rehearses"
_MASK = ast.Attribute(load(THREADS), "mask", ast.Load())
_NOBODY = load(f"{PREFIX}NOBODY")
_Waiting: TypeAlias = tuple[tuple[str, Names], ...]
"""For each open branch or loop, its flag, and the variables that the threads which wait there can still read."""


def _let(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value)


def _is_not(value: ast.expr, other: ast.expr) -> ast.expr:
    return ast.Compare(value, [ast.IsNot()], [other])


def _awaited(variable: str, waiting: _Waiting) -> ast.expr | None:
    """Whether inactive threads can still read a variable, unless they never can."""
    flags = [load(flag) for flag, live in waiting if variable in live]
    return functools.reduce(lambda a, b: ast.BinOp(a, ast.BitOr(), b), flags) if flags else None


def _excused(statements: list[ast.stmt], *instead: ast.stmt) -> ast.stmt:
    """A rehearsal passes over a statement that fails, since the branch round it may be there for that reason."""
    handler = [ast.If(_is_not(_MASK, _NOBODY), [ast.Raise()], []), *instead]
    return ast.Try(statements or [ast.Pass()], [ast.ExceptHandler(load(f"{PREFIX}Exception"), None, handler)], [], [])


def _tuple(variables: Names) -> ast.expr:
    return ast.Tuple([load(name) for name in sorted(variables)], ast.Load())


def _declared_type(name: str) -> ast.expr:
    return method("get", ast.Constant(name), of=f"{PREFIX}types")


class Translation:
    def __init__(self, tree: ast.FunctionDef, file: str, declared: Names) -> None:
        """`declared` are the parameters that have a type, which they keep."""
        self._tree, self._file = tree, file
        self._parameters = [part.arg for part in ast.walk(tree.args) if isinstance(part, ast.arg)]
        assigned = frozenset().union(*(names(statement, ast.Store) for statement in tree.body))
        self._variables = assigned.union(self._parameters)
        self._live = Liveness(tree.body, self._variables)
        self._doubtful = self._live.at_entry.difference(self._parameters)
        self._values = Expressions(file, self._variables, self._doubtful, loaded(tree.body))
        self._declared = declared.union(
            *(names(node.target, ast.Store) for node in ast.walk(tree) if isinstance(node, ast.AnnAssign))
        )
        self._unshared = unshared(tree.body).difference(self._parameters)
        self._narrowed = narrowed(tree.body)
        self._loops: list[str] = []
        *rest, last = tree.body
        early = rest if isinstance(last, ast.Return) else tree.body
        self._returns_early = any(has_jump(statement, (ast.Return,)) for statement in early)
        self._assigned = assigned
        self._unsettled = self._doubtful | self._live.unsettled()
        """The variables that may get their type from any assignment."""
        branches = (node for node in ast.walk(tree) if isinstance(node, ast.If))
        self._inferred = self._unsettled.union(*map(self._live.renewed, branches)) - self._declared
        self._rehearses = [_REHEARSES]
        """For the function and each open branch or loop, the flag that says whether its paths are rehearsed."""

    def code(self, outer: list[str]) -> CodeType:
        """The new function, whose first parameter is the threads. The names `outer` are its closure."""
        tree = self._tree
        start = [_let(name, UNSET) for name in sorted(self._variables.difference(self._parameters))]
        start += [_let(holders(name), ast.Constant(False)) for name in sorted(self._doubtful)]
        for name in sorted(self._declared):
            start.append(_let(self._type_of(name), _declared_type(name)))
            if name in self._parameters:
                start.append(_let(name, runtime("annotated", load(self._type_of(name)), load(name))))
        body = tree.body
        if self._returns_early:
            has_result = any(isinstance(node, ast.Return) and node.value for node in ast.walk(tree))
            stores = runtime("has_literals", _tuple(frozenset()), _tuple(stored_into(tree) & {*self._parameters}))
            start.append(_let(_REHEARSES, ast.Constant(True) if has_result else stores))
            start.append(_let(_FRAME, ast.Call(load(f"{PREFIX}Frame"), [_declared_type("return")], [])))
            body = [*body, ast.copy_location(ast.Return(None), body[-1])]
        start += self._block(body, ())
        if self._returns_early:
            start.append(ast.Return(load(_FRAME)))

        arguments = copy.deepcopy(tree.args)
        arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
        for parameter in ast.walk(arguments):
            if isinstance(parameter, ast.arg):
                parameter.annotation = None
        arguments.posonlyargs.insert(0, ast.arg(THREADS))
        module = ast.parse(f"def outer({', '.join(outer)}):\n def {PREFIX}{tree.name}(): pass")
        inner = module.body[0].body[0]  # type: ignore[attr-defined]
        inner.args, inner.body = arguments, start
        ast.copy_location(inner, tree)
        code = compile(ast.fix_missing_locations(module), self._file, "exec")
        for _ in range(2):
            code = next(constant for constant in code.co_consts if isinstance(constant, CodeType))
        return code.replace(co_name=tree.name)

    @staticmethod
    def _type_of(variable: str) -> str:
        return f"{PREFIX}type_{variable}"

    def _block(self, body: list[ast.stmt], waiting: _Waiting) -> list[ast.stmt]:
        block: list[ast.stmt] = []
        tail = block
        for statement in body:
            if isinstance(statement, ast.If):
                own = self._branch(statement, waiting)
            elif isinstance(statement, ast.While | ast.For):
                own = self._loop(statement, waiting)
            else:
                own = [_excused(self._statement(statement, waiting))]
            made = [self._at(statement), *self._weigh(statement), *own]
            tail += [ast.copy_location(part, statement) for part in made]
            if statement is not body[-1] and has_jump(statement):
                tail = [ast.Pass()]
                block.append(ast.If(_is_not(_MASK, ast.Constant(False)), tail, []))
        return block or [ast.Pass()]

    def _at(self, node: ast.stmt) -> ast.stmt:
        return ast.Expr(method("at", ast.Constant((self._file, node.lineno))))  # type: ignore[arg-type]

    def _weigh(self, node: ast.stmt) -> list[ast.stmt]:
        live = self._live.before.get(node, frozenset()) & self._assigned
        return [
            ast.If(
                ast.Attribute(load(THREADS), "is_new", ast.Load()),
                [ast.Expr(method("weigh", *map(load, sorted(live))))],
                [],
            )
        ]

    def _statement(self, node: ast.stmt, waiting: _Waiting) -> list[ast.stmt]:
        values = self._values
        match node:
            case ast.Pass() | ast.Expr(ast.Constant()):
                return []
            case ast.Expr(ast.Call() as call):
                return [ast.Expr(values.visit_Call(call, "perform"))]
            case ast.Expr(value):
                return [ast.Expr(values.condition(value))]
            case ast.Assign([target], value):
                return [*self._widen(target, value), *self._bind(target, values.visit(value), waiting)]
            case ast.Assign(targets, value):
                kept = values.temporary()
                return [
                    _let(kept, values.visit(value)),
                    *(s for t in targets for s in self._bind(t, load(kept), waiting)),
                ]
            case ast.AnnAssign(ast.Name(name) as target, annotation, value):
                assignment = self._bind(target, values.visit(value), waiting) if value else []
                return [_let(self._type_of(name), annotation), *assignment]
            case ast.AugAssign(ast.Name(name) as target, op, value):
                changed = values.visit(
                    ast.copy_location(ast.BinOp(ast.copy_location(load(name), node), op, value), node)
                )
                if name in self._narrowed and name not in self._declared:
                    changed = runtime("mind_width", changed, ast.Constant(name), ast.Constant(self._narrowed[name]))
                return self._bind(target, changed, waiting)
            case ast.AugAssign(ast.Subscript(holder, index), op, value):
                base, place = values.temporary(), values.temporary()
                old = runtime("item", load(base), load(place), values.is_dependent(holder, index))
                new = values.operator(op, old, values.visit(value))
                store = ast.Expr(runtime("set_item", new, load(base), load(place), self._keeps_items(holder, waiting)))
                found = [_let(base, values.visit(holder)), _let(place, values.visit(index))]
                return [*self._widen(node.target, holder), *found, store]
            case ast.Break():
                return [ast.Expr(method("become", ast.Constant(False)))]
            case ast.Continue():
                return [ast.Expr(method("skip", load(self._loops[-1])))]
            case ast.Return(value):
                result = values.visit(value) if value else ast.Constant(None)
                if not self._returns_early:
                    return [ast.Return(result)]
                given = sorted(handed_on(value) & self._unshared) if value else []
                leave = ast.Expr(method("leave", load(THREADS), result, of=_FRAME))
                return [leave, *(_let(name, runtime("detached", load(name))) for name in given)]
            case ast.Assert(test):
                return [ast.Expr(runtime("require", values.condition(test), ast.Constant(ast.unparse(test))))]
        values.refuse(node)

    def _widen(self, target: ast.expr, value: ast.expr) -> list[ast.stmt]:
        """The float literals of a list that is updated from itself are float32, like those that a loop carries."""
        holder = target
        while isinstance(holder, ast.Subscript):
            holder = holder.value
        if holder is target or not isinstance(holder, ast.Name):
            return []
        is_update = holder.id in names(value, ast.Load) & self._variables
        return [ast.Expr(runtime("single", load(holder.id)))] if is_update else []

    def _bind(self, target: ast.expr, value: ast.expr, waiting: _Waiting) -> list[ast.stmt]:
        values = self._values
        match target:
            case ast.Name(name):
                if name in self._declared:
                    value = runtime("annotated", load(self._type_of(name)), value)
                if awaited := _awaited(name, waiting):
                    what = ast.Constant(f"`{name}`")
                    if name in self._inferred:
                        old = ast.IfExp(awaited, load(name), UNSET)
                        value = runtime("mind_sign", value, old, what, ast.Constant(f"{name}: asc.int32"))
                    value = runtime("assign", value, load(name), what, awaited, ast.Constant(name in self._unshared))
                made = [_let(name, value)]
                if name in self._doubtful:
                    made.append(_let(holders(name), method("union", load(holders(name)), _MASK)))
                return made
            case ast.Subscript(holder, index):
                keeps = self._keeps_items(holder, waiting)
                return [ast.Expr(runtime("set_item", value, values.visit(holder), values.visit(index), keeps))]
            case ast.Tuple(parts) | ast.List(parts):
                kept = [values.temporary() for _ in parts]
                unpacked = ast.Tuple([ast.Name(name, ast.Store()) for name in kept], ast.Store())
                made = [ast.Assign([unpacked], runtime("constant", value))]
                for part, name in zip(parts, kept, strict=True):
                    made += self._bind(part, load(name), waiting)
                return made
        values.refuse(target, f"an assignment to `{ast.unparse(target)}`")

    def _keeps_items(self, holder: ast.expr, waiting: _Waiting) -> ast.expr:
        """Whether inactive threads may read a list again. Under another name, they may."""
        if isinstance(holder, ast.Name) and holder.id in self._unshared:
            return _awaited(holder.id, waiting) or ast.Constant(False)
        return ast.Constant(True)

    def _settle(self, node: ast.stmt, flag: str) -> list[ast.stmt]:
        """A literal that only some threads will replace takes its type now, whether or not any thread does."""
        carried = sorted(names(node, ast.Store) & self._live.before[node])
        settled = [_let(name, runtime("settled", load(name))) for name in carried if name in self._live.after[node]]
        singles = [] if isinstance(node, ast.If) else [_let(name, runtime("single", load(name))) for name in carried]
        return [*singles, ast.If(load(flag), settled, [])] if settled else [*singles]

    def _bears_on_types(self, node: ast.stmt, renewed: Names = frozenset()) -> ast.expr:
        """Whether the paths of a branch or a loop must be rehearsed. A jump also decides what runs after it."""
        stored, live = names(node, ast.Store), self._live.before[node]
        if renewed or stored & self._unsettled:
            return ast.Constant(True)
        own = runtime("has_literals", _tuple(stored & live), _tuple(stored_into(node) & live))
        if not has_jump(node):
            return own
        outer = self._rehearses if has_jump(node, (ast.Return,)) else self._rehearses[1:]
        return ast.BoolOp(ast.Or(), [*map(load, outer), own])

    def _within(self, rehearses: str, body: list[ast.stmt], waiting: _Waiting) -> list[ast.stmt]:
        self._rehearses.append(rehearses)
        block = self._block(body, waiting)
        self._rehearses.pop()
        return block

    def _branch(self, node: ast.If, waiting: _Waiting) -> list[ast.stmt]:
        test, flag, rehearses, branch, first_flag = (self._values.temporary() for _ in range(5))
        after, renewed = self._live.after[node], self._live.renewed(node)
        stale: list[ast.stmt] = []
        for name in sorted(renewed):
            awaited = _awaited(name, waiting)
            stale.append(_let(name, ast.IfExp(awaited, load(name), UNSET) if awaited else UNSET))
        is_taken = _is_not(ast.Attribute(load(branch), "taken", ast.Load()), _NOBODY)
        fork = [
            _let(rehearses, self._bears_on_types(node, renewed)),
            _let(branch, method("fork", load(test), load(rehearses))),
            _let(first_flag, ast.IfExp(is_taken, ast.Constant(True), load(f"{PREFIX}ONLY_TYPE"))),
        ]
        takes_first = ast.IfExp(load(flag), _is_not(_MASK, ast.Constant(False)), load(test))
        takes_second = ast.IfExp(load(flag), method("other", load(branch)), ast.UnaryOp(ast.Not(), load(test)))
        first = self._within(rehearses, node.body, (*waiting, (flag, self._live.at_else(node))))
        second = self._within(rehearses, node.orelse, (*waiting, (flag, after - renewed), (first_flag, renewed)))
        return [
            _excused([_let(test, self._values.condition(node.test))], _let(test, ast.Constant(False))),
            _let(flag, ast.Call(load(f"{PREFIX}varies"), [load(test)], [])),
            *self._settle(node, flag),
            ast.If(load(flag), fork, [_let(name, ast.Constant(False)) for name in (rehearses, first_flag)]),
            ast.If(takes_first, first, stale),
            ast.If(takes_second, second, []),
            ast.If(load(flag), [ast.Expr(method("join", load(branch)))], []),
        ]

    def _loop(self, node: ast.While | ast.For, waiting: _Waiting) -> list[ast.stmt]:
        values, live = self._values, self._live
        if node.orelse:
            values.refuse(node, "a loop with `else`")
        loop, flag, rehearses, item, items = (values.temporary() for _ in range(5))
        waiting = (*waiting, (flag, live.next_pass[node] | live.after[node] if skips(node) else live.after[node]))
        self._loops.append(loop)
        body = self._within(rehearses, node.body, waiting)
        self._loops.pop()
        body.append(ast.If(method("rejoin", load(loop)), [ast.Pass()], [ast.Break()]))
        if isinstance(node, ast.While):
            start = [_let(flag, ast.Constant(True))]
            test = _excused([_let(item, values.condition(node.test))], ast.Break())
            ends = ast.If(method("persists", load(loop), load(item)), [ast.Pass()], [ast.Break()])
            repeated: ast.stmt = ast.While(ast.Constant(True), [test, ends, *body, self._at(node)], [])
        else:
            jumps = any(has_jump(part, (ast.Continue, ast.Break)) for part in node.body)
            start = [
                _excused([_let(items, runtime("iterated", values.visit(node.iter)))], _let(items, _tuple(frozenset()))),
                _let(flag, ast.Constant(True) if jumps else runtime("is_counted", load(items))),
            ]
            body.insert(0, _excused(self._bind(node.target, load(item), waiting)))
            repeated = ast.For(ast.Name(item, ast.Store()), runtime("passes", load(loop), load(items)), body, [])
        returned = [ast.Attribute(load(_FRAME), "returned", ast.Load())] if has_jump(node) else []
        return [
            *start,
            *self._settle(node, flag),
            _let(rehearses, ast.BoolOp(ast.And(), [load(flag), self._bears_on_types(node)])),
            _let(loop, method("enter", load(rehearses))),
            repeated,
            ast.Expr(method("leave", load(loop), *returned)),
        ]
