"""Translating a one-thread function into one that runs all threads under masks.

Both sides of a branch run in turn. An assignment keeps the old value for inactive threads only if they can still read
it, which is when the variable is live at a place where they wait. No thread waits at a branch on a constant, or at a
plain unrolled loop, so each of these leaves a flag that says which kind it turned out to be.
"""

import ast
import copy
from types import CodeType
from typing import TypeAlias

from npuemu.asc.ext.simt.expressions import PREFIX, THREADS, UNSET, Expressions, holders, load, method, runtime
from npuemu.asc.ext.simt.liveness import Liveness, Names, loaded, names, unshared

_FRAME = f"{PREFIX}frame"
_Waiting: TypeAlias = tuple[tuple[str, Names], ...]
"""For each open branch or loop, its flag, and the variables that the threads which wait there can still read."""


def _let(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value)


def _awaited(variable: str, waiting: _Waiting) -> ast.expr | None:
    """Whether inactive threads can still read a variable, unless they never can."""
    flags = [load(flag) for flag, live in waiting if variable in live]
    return ast.BoolOp(ast.Or(), flags) if flags[1:] else next(iter(flags), None)


def _has(node: ast.AST, kinds: tuple[type, ...]) -> bool:
    """Whether a statement holds a jump that leaves it. A loop keeps its `break` and `continue` to itself."""
    if isinstance(node, kinds):
        return True
    if isinstance(node, ast.For | ast.While):
        kinds = tuple(kind for kind in kinds if kind is ast.Return)
    return any(_has(part, kinds) for part in ast.iter_child_nodes(node) if isinstance(part, ast.stmt))


def _is_alias(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) or (isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Slice))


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
        self._loops: list[str] = []
        *rest, last = tree.body
        self._returns_early = any(_has(s, (ast.Return,)) for s in (rest if isinstance(last, ast.Return) else tree.body))
        self._assigned = assigned

    def code(self, outer: list[str]) -> CodeType:
        """The new function, whose first parameter is the threads. The names `outer` are its closure."""
        tree = self._tree
        start = [_let(name, UNSET) for name in sorted(self._variables.difference(self._parameters))]
        start += [_let(holders(name), ast.Constant(False)) for name in sorted(self._doubtful)]
        for name in sorted(self._declared):
            given = ast.Call(ast.Attribute(load(f"{PREFIX}types"), "get", ast.Load()), [ast.Constant(name)], [])
            start.append(_let(self._type_of(name), given))
            if name in self._parameters:
                start.append(_let(name, runtime("annotated", load(self._type_of(name)), load(name))))
        body = tree.body
        if self._returns_early:
            start.append(_let(_FRAME, runtime("Frame")))
            body = [*body, ast.copy_location(ast.Return(None), body[-1])]
        start += self._block(body, ())
        if self._returns_early:
            start.append(ast.Return(ast.Attribute(load(_FRAME), "value", ast.Load())))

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
            made = [self._at(statement), *self._weigh(statement), *self._statement(statement, waiting)]
            tail += [ast.copy_location(part, statement) for part in made]
            if statement is not body[-1] and _has(statement, (ast.Return, ast.Break, ast.Continue)):
                tail = [ast.Pass()]
                mask = ast.Attribute(load(THREADS), "mask", ast.Load())
                block.append(ast.If(ast.Compare(mask, [ast.IsNot()], [ast.Constant(False)]), tail, []))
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
                return self._bind(target, values.visit(value), waiting, _is_alias(value))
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
                return self._bind(target, changed, waiting)
            case ast.AugAssign(ast.Subscript(holder, index), op, value):
                base, place = values.temporary(), values.temporary()
                old = runtime("item", load(base), load(place), values.is_dependent(holder, index))
                new = values.operator(op, old, values.visit(value))
                store = ast.Expr(runtime("set_item", new, load(base), load(place), self._keeps_items(holder, waiting)))
                return [_let(base, values.visit(holder)), _let(place, values.visit(index)), store]
            case ast.If():
                return self._branch(node, waiting)
            case ast.While(orelse=[]) | ast.For(orelse=[]):
                return self._loop(node, waiting)
            case ast.While() | ast.For():
                values.refuse(node, "a loop with `else`")
            case ast.Break():
                return [ast.Expr(method("become", ast.Constant(False)))]
            case ast.Continue():
                return [ast.Expr(method("skip", load(self._loops[-1])))]
            case ast.Return(value):
                result = values.visit(value) if value else ast.Constant(None)
                if self._returns_early:
                    return [ast.Expr(method("leave", load(THREADS), result, of=_FRAME))]
                return [ast.Return(result)]
            case ast.Assert(test):
                return [ast.Expr(runtime("require", values.condition(test), ast.Constant(ast.unparse(test))))]
        values.refuse(node)

    def _bind(self, target: ast.expr, value: ast.expr, waiting: _Waiting, is_alias: bool = False) -> list[ast.stmt]:
        values = self._values
        match target:
            case ast.Name(name):
                if name in self._declared:
                    value = runtime("annotated", load(self._type_of(name)), value)
                if awaited := _awaited(name, waiting):
                    value = runtime("assign", value, load(name), ast.Constant(name), awaited, ast.Constant(is_alias))
                made = [_let(name, value)]
                if name in self._doubtful:
                    mask = ast.Attribute(load(THREADS), "mask", ast.Load())
                    made.append(_let(holders(name), method("union", load(holders(name)), mask)))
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
        carried = sorted(names(node, ast.Store) & self._live.before[node] & self._live.after[node])
        settled, unrolled = (
            [_let(name, runtime(how, load(name))) for name in carried] for how in ("settled", "single")
        )
        return [ast.If(load(flag), settled, unrolled if isinstance(node, ast.For) else [])] if carried else []

    def _branch(self, node: ast.If, waiting: _Waiting) -> list[ast.stmt]:
        after, test, flag = self._live.after[node], self._values.temporary(), self._values.temporary()
        at_else = self._live.before[node.orelse[0]] if node.orelse else after
        takes_first = ast.IfExp(load(flag), method("fork", load(test)), load(test))
        takes_second = ast.IfExp(load(flag), method("other"), ast.UnaryOp(ast.Not(), load(test)))
        stale: list[ast.stmt] = []
        for name in sorted((after - at_else) & names(node, ast.Store)):
            awaited = _awaited(name, waiting)
            stale.append(_let(name, ast.IfExp(awaited, load(name), UNSET) if awaited else UNSET))
        return [
            _let(test, self._values.condition(node.test)),
            _let(flag, ast.Call(load(f"{PREFIX}is_typed"), [load(test)], [])),
            *self._settle(node, flag),
            ast.If(takes_first, self._block(node.body, (*waiting, (flag, at_else))), stale),
            ast.If(takes_second, self._block(node.orelse, (*waiting, (flag, after))), []),
            ast.If(load(flag), [ast.Expr(method("join"))], []),
        ]

    def _loop(self, node: ast.While | ast.For, waiting: _Waiting) -> list[ast.stmt]:
        values = self._values
        loop, flag, item, items = (values.temporary() for _ in range(4))
        skips, breaks = (any(_has(part, (jump,)) for part in node.body) for jump in (ast.Continue, ast.Break))
        waiting = (
            *waiting,
            (flag, self._live.next_pass[node] | self._live.after[node] if skips else self._live.after[node]),
        )
        self._loops.append(loop)
        body = self._block(node.body, waiting)
        self._loops.pop()
        body.append(ast.If(method("rejoin", load(loop)), [ast.Pass()], [ast.Break()]))
        if isinstance(node, ast.While):
            start = [_let(flag, ast.Constant(True))]
            repeated: ast.stmt = ast.While(
                method("persists", load(loop), values.condition(node.test)), [*body, self._at(node)], []
            )
        else:
            diverges = ast.Constant(True) if skips or breaks else runtime("is_counted", load(items))
            start = [_let(items, values.visit(node.iter)), _let(flag, diverges)]
            body = self._bind(node.target, load(item), waiting) + body
            repeated = ast.For(ast.Name(item, ast.Store()), runtime("passes", load(items)), body, [])
        returned = [ast.Attribute(load(_FRAME), "returned", ast.Load())] if _has(node, (ast.Return,)) else []
        leave = ast.Expr(method("leave", load(loop), *returned))
        return [*start, *self._settle(node, flag), _let(loop, method("enter")), repeated, leave]
