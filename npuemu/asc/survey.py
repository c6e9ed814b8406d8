"""What a kernel contains, which pyasc decides from the whole compiled code before the launch.

The survey walks a kernel as pyasc does: into the functions that it calls, past the branches that compile-time
values rule out, through every pass of a `static_range` and through one pass of any other loop.
"""

import ast
import inspect
from collections.abc import Iterable, Mapping
from types import CodeType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, TypeGuard, TypeVar

from npuemu.asc import loops
from npuemu.asc.evaluation import Block, Evaluator, truth
from npuemu.asc.meanings import (
    Items,
    Known,
    Meaning,
    Number,
    Thing,
    is_api,
    is_users,
    items_of,
    key_of,
    launch_argument,
    runtime,
    stored_attribute,
)
from npuemu.asc.rewrite import definition, is_iteration, names_bound
from npuemu.isa.dtypes import int32

if TYPE_CHECKING:
    from npuemu.asc.decorator import JITFunction

S = TypeVar("S", bound="Survey")
MAX_VISITS = 30_000
"""Past this many nodes a `static_range` is walked once, and both branches of an `if` on its variable count."""
MAX_DEPTH = 16
KEPT_SURVEYS = 128


def is_jit(value: Any) -> TypeGuard["JITFunction"]:
    return type(value).__name__ == "JITFunction" and is_api(type(value))


class Survey(Evaluator):
    def __init__(self, kernel: "JITFunction", arguments: dict[str, Meaning]) -> None:
        super().__init__(kernel.fn)
        self.arguments = arguments
        self.doubts = 0
        """Above 0 in code that pyasc may not compile: under a condition that the survey cannot tell, say."""
        self.depth = 0
        """How many runtime blocks of the present function are open."""
        self.stack: list[JITFunction | None] = []
        self._results: list[Meaning] = []
        self._has_returned = False
        self._jumps = 0
        self._walked: dict[Any, tuple[Meaning, Any]] = {}
        self._mentioned: set[FunctionType] = set()

    def enter(self, callee: Any, args: list[Meaning], kwargs: dict[str, Meaning], node: ast.Call | None) -> Meaning:
        if is_jit(callee):
            return self.call_jit(callee, _bound(callee.signature, args, kwargs), node)
        for arg in (*args, *kwargs.values()):
            if isinstance(arg, Items) or (isinstance(arg, Known) and type(arg.value) in (list, dict)):
                self.may_change(arg)
        if type(callee) is FunctionType and is_users(callee):
            signature = inspect.signature(callee, follow_wrapped=False)
            result = self.walk(callee, None, _bound(signature, args, kwargs))
            return _passed(result) if isinstance(result, Number) else result
        if issubclass(type(callee), type) and is_users(callee):
            if type(start := stored_attribute(callee, "__init__")) is FunctionType:
                self.enter(start, [Thing(callee), *args], kwargs, node)
            return Thing(callee)
        if callee is not isinstance and callee is not issubclass:  # it may call what it is given
            self.mention([arg.value for arg in (*args, *kwargs.values()) if isinstance(arg, Known)], ())
        return None

    def call_jit(self, callee: "JITFunction", given: dict[str, Meaning], node: ast.Call | None) -> Meaning:
        names = {name: arg if name in callee.constants else _passed(arg) for name, arg in given.items()}
        result = self.walk(callee.fn, callee, names)
        return _passed(result) if (items := items_of(result)) is None else Items(list(map(_passed, items)))

    def walk(self, function: FunctionType, jit: "JITFunction | None", names: dict[str, Meaning]) -> Meaning:
        """The result of a function, given its parameters. A plain one is not compiled, but may call the API."""
        key = (function, self.doubts > 0, *map(key_of, names.values()))
        if key in self._walked:
            return self._walked[key][0]
        tree = jit.tree if jit else definition(function)
        if tree is None or len(self.stack) > MAX_DEPTH or self.visits > 4 * MAX_VISITS:
            self.mention([function], ())
            return None
        self._walked[key] = None, names
        caller = self.function, self.block, self.doubts, self.depth, self._results, self._has_returned
        self.function, self.depth, self._results = function, 0, []
        self.block = Block(dict(names), constants=set(jit.constants if jit else ()))
        self.doubts += jit is None
        self.stack.append(jit)
        self.visit_body(tree)
        self.stack.pop()
        results = self._results + [Known(None)] * (not self._has_returned)
        self.function, self.block, self.doubts, self.depth, self._results, self._has_returned = caller
        self._walked[key] = results[0] if len(results) == 1 else None, names
        return self._walked[key][0]

    def mention(self, values: list[Any], attributes: Iterable[str]) -> None:
        """For code that cannot be walked: count whatever it names as called."""
        modules = set()
        while values:
            value = values.pop()
            value = value.fn if is_jit(value) else value
            if type(value) is ModuleType:
                if is_api(value):
                    self.called.update(attributes)
                elif value not in modules:
                    modules.add(value)
                    values += [self.read(stored_attribute, value, name) for name in attributes]
            elif is_api(value):
                self.called.add(value.__name__)
            elif type(value) is FunctionType and is_users(value) and value not in self._mentioned:
                self._mentioned.add(value)
                names = {*_names_in(value.__code__), *value.__code__.co_freevars}
                self.mention(
                    [found.value for name in names if isinstance(found := self.outer(value, name), Known)], names
                )

    def visit_body(self, tree: ast.FunctionDef) -> None:
        self.run(tree.body)

    def run(self, statements: Iterable[ast.AST]) -> None:
        for statement in statements:
            if not self._has_returned:
                self.visit(statement)

    def bind(self, target: ast.AST, meaning: Meaning) -> None:
        if isinstance(target, ast.Name):
            self.block.names[target.id], self.block.bound[target.id] = meaning, target
            self.block.gone.pop(target.id, None)
            self.block.constants.discard(target.id)
        elif isinstance(target, ast.Tuple | ast.List):
            items = items_of(meaning) or []
            fits = len(items) == len(target.elts) and not any(isinstance(part, ast.Starred) for part in target.elts)
            for i, part in enumerate(target.elts):
                self.bind(part, items[i] if fits else None)
        elif isinstance(target, ast.Starred):
            self.bind(target.value, None)
        elif isinstance(target, ast.Attribute | ast.Subscript):
            self.may_change(self.visit(target.value))
            if isinstance(target, ast.Subscript):
                self.visit(target.slice)

    def visit_other(self, node: ast.AST) -> None:
        parts = [part for part in ast.iter_child_nodes(node) if not isinstance(part, ast.expr_context)]
        if isinstance(node, ast.Expr | ast.Assert | ast.Slice | ast.JoinedStr | ast.FormattedValue | ast.Pass):
            self.run(parts)
        else:
            self.perhaps(node, parts)

    def perhaps(self, node: ast.AST, *alternatives: Iterable[ast.AST]) -> None:
        """Walk parts of `node` that run any number of times, or never. What they bind is unknown."""
        unknown, returns = dict.fromkeys(names_bound(node)), False
        is_scope = isinstance(node, ast.FunctionDef | ast.Lambda)
        self.doubts += 1
        for parts in alternatives:
            self.block.names |= unknown
            self.run(parts)
            returns, self._has_returned = returns or self._has_returned, False
        self.block.names |= unknown
        for name in unknown:
            self.block.gone.pop(name, None)
        self.doubts -= is_scope or not returns  # what follows a possible `return` stays in doubt

    def visit_Assign(self, node: ast.Assign) -> None:
        meaning = self.visit(node.value)
        for target in node.targets:
            self.bind(target, meaning)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.bind(node.target, self.visit(node.value))

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self.bind(node.target, self.combined(node.op, self.visit(node.target), self.visit(node.value)))

    def visit_Return(self, node: ast.Return) -> None:
        self._results.append(self.visit(node.value) if node.value else Known(None))
        self._has_returned = True

    def visit_Break(self, node: ast.Break | ast.Continue) -> None:
        self._jumps += 1

    visit_Continue = visit_Break

    def visit_If(self, node: ast.If) -> None:
        test = self.visit(node.test)
        if (holds := truth(test)) is not None:
            self.run(node.body if holds else node.orelse)
        elif isinstance(test, Number):
            self.leave(node, [self.inside(node.body), self.inside(node.orelse)])
        else:
            self.perhaps(node, node.body, node.orelse)

    def visit_For(self, node: ast.For) -> None:
        self.visit(node.iter)
        maker = self.meanings[node.iter.func] if isinstance(node.iter, ast.Call) else None
        kind = maker.value if isinstance(maker, Known) else None
        if kind is range or kind is loops.range:
            self.leave(node, [self.inside(node.body, node.target, Number(int32))])
            self.run(node.orelse)
        elif kind is loops.static_range and (values := self._unrolled(node)) is not None:
            jumps = self._jumps
            for value in values:
                self.bind(node.target, Known(value))
                self.run(node.body)
            if self._jumps > jumps:
                self.perhaps(node, node.body)
            self.run(node.orelse)
        else:
            self.perhaps(node, node.body, node.orelse)

    def _unrolled(self, node: ast.For) -> range | None:
        bounds = [self.meanings[bound] for bound in getattr(node.iter, "args", ())]
        numbers = [bound.value for bound in bounds if isinstance(bound, Known) and type(bound.value) is int]
        if not 1 <= len(numbers) == len(bounds) <= 3 or numbers[2:] == [0]:
            return None
        values = range(*numbers)
        return None if values[max(MAX_VISITS - self.visits, 0) * 2 // len(list(ast.walk(node))) :] else values

    def visit_While(self, node: ast.While) -> None:
        self.visit(node.test)
        self.leave(node, [self.inside(node.body)])
        self.run(node.orelse)

    def visit_With(self, node: ast.With) -> None:
        self.run(item.context_expr for item in node.items)
        if is_iteration(node):
            self.leave(node, [self.inside(node.body, node.items[0].optional_vars, Number(int32))])
        else:
            self.perhaps(node, node.body)

    def inside(self, body: list[ast.stmt], target: ast.expr | None = None, meaning: Meaning = None) -> Block:
        """Walk a runtime block, whose own variable is `target`."""
        outer = self.block
        inner = self.block = Block(dict(outer.names), dict(outer.gone), set(outer.constants))
        self.depth += 1
        if target:
            self.bind(target, meaning)
        self.run(body)
        self.block, self.depth, self._has_returned = outer, self.depth - 1, False
        return inner

    def carries(self, node: ast.stmt, name: str) -> bool:
        """Whether pyasc takes a new value of `name` out of a block of `node`. A ConstExpr parameter is a global."""
        return name in self.block.names and name not in self.block.constants and not isinstance(node, ast.With)

    def leave(self, node: ast.stmt, blocks: list[Block]) -> None:
        outer = self.block
        for block in blocks:
            outer.inherited = {k: v for k, v in block.inherited.items() if k not in outer.bound} | outer.inherited
        for name, target in {name: target for block in blocks for name, target in block.bound.items()}.items():
            if self.carries(node, name):
                outer.names[name] = _merged([runtime(block.names.get(name)) for block in blocks])
                outer.bound[name] = target
            else:
                outer.gone[name] = node, name in outer.names
        for block in blocks:
            outer.gone = {k: v for k, v in block.gone.items() if k not in block.bound} | outer.gone


def _merged(meanings: list[Meaning]) -> Meaning:
    first = meanings[0]
    if all(isinstance(meaning, Number) for meaning in meanings):
        return _passed(first) if len(set(map(key_of, meanings))) == 1 else Number()
    return _passed(first) if isinstance(first, Thing) and len(set(map(key_of, meanings))) == 1 else None


def _passed(meaning: Meaning) -> Meaning:
    """A runtime value of its own, as a parameter or a result is."""
    if isinstance(meaning, Number):
        return Number(meaning.dtype)
    return Thing(meaning.kind, meaning.dtype) if isinstance(meaning, Thing) else runtime(meaning)


def _bound(signature: inspect.Signature, args: list[Meaning], kwargs: dict[str, Meaning]) -> dict[str, Meaning]:
    try:
        given = {} if "**" in kwargs else signature.bind(*args, **kwargs).arguments
    except TypeError:
        return dict.fromkeys(signature.parameters)
    names: dict[str, Meaning] = {}
    for name, parameter in signature.parameters.items():
        if "**" in kwargs or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            names[name] = None
        else:
            names[name] = given.get(name, Known(parameter.default))
    return names


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def surveyed(kind: type[S], kernel: "JITFunction", arguments: Mapping[str, Any]) -> S:
    """A finished survey, which is kept with the kernel for as long as the globals that it read stay the same."""
    names: dict[str, Meaning] = {}
    for name in kernel.signature.parameters:
        if name not in kernel.constants:
            names[name] = launch_argument(arguments.get(name))
        else:
            names[name] = Known(arguments[name]) if name in arguments else None
    kept: dict[Any, S] = vars(kernel).setdefault("_surveys", {})
    key = (kind, *map(key_of, names.values()))
    survey = kept.pop(key, None)
    if survey is None or not all(read.holds() for read in survey.reads.values()):
        survey = kind(kernel, names)
        survey.walk(kernel.fn, kernel, names)
        survey.meanings.clear()
    kept[key] = survey
    if len(kept) > KEPT_SURVEYS:
        del kept[next(iter(kept))]
    return survey


def called_names(function: "JITFunction", arguments: Mapping[str, Any]) -> set[str]:
    """The API's own names for the functions, classes and methods that a launch would compile calls to.

    `arguments` has the ConstExpr values. Given the others too, arrays as HostArrays, branches on types are skipped.
    """
    return set(surveyed(Survey, function, arguments).called)
