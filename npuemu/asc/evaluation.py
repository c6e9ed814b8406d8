"""The meanings of a kernel's expressions. Only operators and a few pure calls, on plain values, are carried out."""

import ast
import builtins
import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from npuemu.asc import scalars
from npuemu.asc.meanings import (
    MISSING,
    Items,
    Known,
    Meaning,
    Method,
    Number,
    Pointer,
    Read,
    Thing,
    api_result,
    cell_contents,
    is_api,
    is_plain,
    items_of,
    module_of,
    runtime,
    stored_attribute,
    unwrapped,
)
from npuemu.asc.structs import Field, StructField
from npuemu.asc.tensors import GlobalTensor, LocalTensor
from npuemu.isa.dtypes import DataType, int1

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: lambda a, b: a**b if b < 4096 else MISSING,
    ast.LShift: lambda a, b: a << b if b < 4096 else MISSING,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda a, b: a in b,
    ast.NotIn: lambda a, b: a not in b,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Not: operator.not_,
}
_PURE = {id(function) for function in (abs, bool, float, int, len, max, min, repr, str, tuple, type, scalars.ceildiv)}
_CONTAINERS = (list, dict)


@dataclass
class Block:
    """The names in one block of a function, which for pyasc is its body or that of a runtime `if`, loop or `with`."""

    names: dict[str, Meaning]
    gone: dict[str, tuple[ast.stmt, bool]] = field(default_factory=dict)
    """Names whose binding stayed behind in a block: its statement, and whether an older binding shows instead."""
    constants: set[str] = field(default_factory=set)
    """The ConstExpr parameters that have not been rebound."""
    bound: dict[str, ast.AST] = field(default_factory=dict)
    """Where this block last bound each name."""
    inherited: dict[str, ast.Name] = field(default_factory=dict)
    """Where it first read each name that it had not bound."""


def truth(meaning: Meaning) -> bool | None:
    """The outcome of a compile-time condition."""
    return bool(meaning.value) if isinstance(meaning, Known) and is_plain(meaning.value) else None


def is_tensor(meaning: Meaning) -> bool:
    return isinstance(meaning, Thing) and issubclass(meaning.kind, LocalTensor | GlobalTensor)


def _applied(function: Callable[..., Any], *operands: Meaning) -> Meaning:
    values = [operand.value for operand in operands if isinstance(operand, Known) and is_plain(operand.value)]
    if len(values) < len(operands):
        return None
    try:
        with np.errstate(all="raise"):
            return unwrapped(function(*values))
    except Exception:  # the launch will meet it too, and report it at its line
        return None


def _element(container: Any, index: Any) -> Any:
    try:
        return container[index]
    except (LookupError, TypeError):
        return MISSING


class Evaluator:
    """Visits the nodes of one function at a time. A subclass supplies statements, and enters users' functions."""

    def __init__(self, function: FunctionType) -> None:
        self.function = function
        self.block = Block({})
        self.called: set[str] = set()
        self.reads: dict[Any, Read] = {}
        self.meanings: dict[ast.AST, Meaning] = {}
        """What each node meant when it was last visited."""
        self.visits = 0
        self._changed: dict[int, Any] = {}

    def visit(self, node: ast.AST) -> Meaning:
        self.visits += 1
        meaning: Meaning = getattr(self, f"visit_{type(node).__name__}", self.visit_other)(node)
        self.meanings[node] = meaning
        return meaning

    def visit_other(self, node: ast.AST) -> None:
        raise NotImplementedError

    def enter(self, callee: Any, args: list[Meaning], kwargs: dict[str, Meaning], node: ast.Call | None) -> Meaning:
        raise NotImplementedError

    def read(self, look: Callable[..., Any], owner: Any, *where: Any) -> Any:
        if id(owner) in self._changed:
            return MISSING
        if is_api(owner):
            return look(owner, *where)
        key = (look, id(owner), *where)
        if key not in self.reads:
            self.reads[key] = Read(look, (owner, *where), look(owner, *where))
        return self.reads[key].found

    def may_change(self, meaning: Meaning) -> None:
        if isinstance(meaning, Items):
            meaning.items = None
        elif isinstance(meaning, Known):
            self._changed[id(meaning.value)] = meaning.value

    def outer(self, function: FunctionType, name: str) -> Meaning:
        """A name from a function's closure, its globals or the builtins."""
        free = function.__code__.co_freevars
        if function.__closure__ and name in free:
            return unwrapped(self.read(cell_contents, function.__closure__[free.index(name)]))
        found = self.read(_element, function.__globals__, name)
        return unwrapped(vars(builtins).get(name, MISSING) if found is MISSING else found)

    def visit_Constant(self, node: ast.Constant) -> Meaning:
        return Known(node.value)

    def visit_Name(self, node: ast.Name) -> Meaning:
        block, code = self.block, self.function.__code__
        if node.id not in block.bound:
            block.inherited.setdefault(node.id, node)
        if node.id in block.names or node.id in code.co_varnames or node.id in code.co_cellvars:
            return block.names.get(node.id)
        return self.outer(self.function, node.id)

    def visit_Attribute(self, node: ast.Attribute) -> Meaning:
        owner, name = self.visit(node.value), node.attr
        if isinstance(owner, Known):
            if type(owner.value) in _CONTAINERS:
                self.may_change(owner)
                return None
            return self._attribute_of(owner, name)
        if isinstance(owner, Number | Thing) and name == "dtype":
            return Known(owner.dtype, is_copy=isinstance(owner, Thing)) if owner.dtype else None
        if not isinstance(owner, Number | Thing):
            self.may_change(owner)
            return None
        found = self.read(stored_attribute, owner.kind if isinstance(owner, Thing) else scalars.PlainValue, name)
        if type(found) is StructField:
            return Thing(found.struct_cls)
        if type(found) is Field:
            return Number(found.dtype)
        return Method(owner, found) if type(found) is FunctionType else None

    def _attribute_of(self, owner: Known, name: str) -> Meaning:
        found = self.read(stored_attribute, owner.value, name)
        if type(found) is staticmethod:
            return Known(found.__func__)
        if type(found) is classmethod and type(found.__func__) is FunctionType:
            return Method(owner, found.__func__)
        if type(found) is FunctionType and stored_attribute(type(owner.value), name) is found:
            return Method(owner, found)
        is_computed = type(found) is not FunctionType and stored_attribute(type(found), "__get__") is not MISSING
        return None if is_computed else unwrapped(found)

    def visit_Tuple(self, node: ast.Tuple | ast.List) -> Meaning:
        items = [self.visit(item) for item in node.elts]
        if any(isinstance(item, ast.Starred) for item in node.elts):
            return Items(None)
        values = [item.value for item in items if isinstance(item, Known)]
        return Known(tuple(values)) if isinstance(node, ast.Tuple) and len(values) == len(items) else Items(items)

    visit_List = visit_Tuple

    def visit_Subscript(self, node: ast.Subscript) -> Meaning:
        owner, index = self.visit(node.value), self.visit(node.slice)
        if isinstance(owner, Thing) and is_tensor(owner):
            return Thing(owner.kind, owner.dtype) if isinstance(node.slice, ast.Slice) else None
        if not (isinstance(index, Known) and is_plain(index.value)):
            return None
        if isinstance(owner, Known) and type(owner.value) in _CONTAINERS:
            return unwrapped(self.read(_element, owner.value, index.value))
        found = _element(items_of(owner), index.value)
        return None if found is MISSING else found

    def visit_BinOp(self, node: ast.BinOp) -> Meaning:
        return self.combined(node.op, self.visit(node.left), self.visit(node.right))

    def combined(self, op: ast.AST, left: Meaning, right: Meaning) -> Meaning:
        if isinstance(left, Thing) and left.kind is Pointer:
            return Thing(Pointer, left.dtype)
        if isinstance(left, Number):
            return Number(left.dtype)
        if isinstance(left, Known) and isinstance(right, Number):
            return Number(right.dtype)
        return _applied(_OPERATORS[type(op)], left, right) if type(op) in _OPERATORS else None

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Meaning:
        operand = self.visit(node.operand)
        if isinstance(operand, Number):
            return Number(int1 if isinstance(node.op, ast.Not) else operand.dtype)
        return _applied(_OPERATORS[type(node.op)], operand)

    def visit_Compare(self, node: ast.Compare) -> Meaning:
        operands = [self.visit(operand) for operand in (node.left, *node.comparators)]
        results = list(map(self._compared, node.ops, operands, operands[1:]))
        return next((result for result in results[:-1] if not truth(result)), results[-1])

    def _compared(self, op: ast.cmpop, left: Meaning, right: Meaning) -> Meaning:
        if isinstance(op, ast.Is | ast.IsNot):
            known = [side.value for side in (left, right) if isinstance(side, Known)]
            if left is None or right is None or not known:
                return None
            return Known((len(known) == 2 and known[0] is known[1]) == isinstance(op, ast.Is))
        if isinstance(left, Number) or isinstance(right, Number):
            return Number(int1)
        return self.combined(op, left, right)

    def visit_BoolOp(self, node: ast.BoolOp) -> Meaning:
        operands = [self.visit(operand) for operand in node.values]
        if any(isinstance(operand, Number) for operand in operands):
            return Number(int1)
        for operand in operands[:-1]:
            if (holds := truth(operand)) is not isinstance(node.op, ast.And):
                return None if holds is None else operand
        return operands[-1]

    def visit_IfExp(self, node: ast.IfExp) -> Meaning:
        holds, first, second = truth(self.visit(node.test)), self.visit(node.body), self.visit(node.orelse)
        numbers = [side for side in map(runtime, (first, second)) if isinstance(side, Number)]
        if len(numbers) == 2:
            return Number(numbers[0].dtype if numbers[0].dtype is numbers[1].dtype else None)
        return None if holds is None else runtime(first if holds else second)

    def visit_Call(self, node: ast.Call) -> Meaning:
        callee = self.visit(node.func)
        args = [self.visit(arg) for arg in node.args]
        kwargs = {given.arg or "**": self.visit(given.value) for given in node.keywords}
        if any(isinstance(arg, ast.Starred) for arg in node.args):
            kwargs["**"] = None
        if callee is None:
            self.called.add(getattr(node.func, "attr", None) or getattr(node.func, "id", ""))
        return self.call(callee, args, kwargs, node)

    def call(self, callee: Meaning, args: list[Meaning], kwargs: dict[str, Meaning], node: ast.Call | None) -> Meaning:
        """The result of a call. A keyword named `**` says that there are more arguments than those listed."""
        target = callee.value if isinstance(callee, Known) else None
        if isinstance(callee, Method):
            target, args = callee.function, [callee.owner, *args]
        elif type(target) is MethodType:
            return self.call(Known(target.__func__), [Known(target.__self__), *args], kwargs, node)
        elif type(target) is functools.partial:
            earlier: dict[str, Meaning] = {name: Known(value) for name, value in target.keywords.items()}
            return self.call(Known(target.func), [*map(Known, target.args), *args], earlier | kwargs, node)
        if target is len and len(args) == 1 and (size := self._length(args[0])) is not MISSING:
            return Known(size)
        if target is isinstance and len(args) == 2 and isinstance(args[1], Known) and is_type(args[1].value):
            return _applied(functools.partial(_is_instance, args[1].value), args[0])
        if id(target) in _PURE or (isinstance(callee, Method) and module_of(target) == DataType.__module__):
            if target is scalars.ceildiv:
                x, y = [*args, *kwargs.values(), None, None][:2]
                if isinstance(total := self.combined(ast.Add(), x, y), Number):
                    return total
            return None if kwargs else _applied(target, *args)  # type: ignore[arg-type]
        if target is DataType and not kwargs:
            return _applied(DataType, *args)
        if is_api(target):
            return self._api_call(target, args, kwargs)
        return self.enter(target, args, kwargs, node)

    def _length(self, meaning: Meaning) -> Any:
        if isinstance(meaning, Known) and type(meaning.value) in _CONTAINERS:
            return self.read(len, meaning.value)
        return MISSING if (items := items_of(meaning)) is None else len(items)

    def _api_call(self, target: Any, args: list[Meaning], kwargs: dict[str, Meaning]) -> Meaning:
        name, given = target.__name__, [*args, *kwargs.values()]
        self.called.add(name)
        dtype = next((arg.value for arg in given if isinstance(arg, Known) and type(arg.value) is DataType), None)
        if name == "set_global_buffer" and given and isinstance(given[0], Thing):
            given[0].dtype = next((arg.dtype for arg in given[1:] if isinstance(arg, Thing)), None)
        kind = target if isinstance(target, type) else api_result(target) if type(target) is FunctionType else None
        if kind is Number:
            if name == "get_value" and given and isinstance(given[0], Thing):
                dtype = given[0].dtype
            return Number(dtype if name in ("cast", "number", "get_value") else None)
        if kind is None:
            return None
        return Thing(kind, dtype if issubclass(kind, LocalTensor | GlobalTensor) else None)


def is_type(value: Any) -> bool:
    """Whether `value` is a class, or a tuple of classes, whose instance check is Python's own."""
    return all(map(is_type, value)) if type(value) is tuple else type(value) is type


def _is_instance(kinds: Any, value: Any) -> bool:
    return isinstance(value, kinds)
