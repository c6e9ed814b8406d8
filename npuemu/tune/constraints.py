"""Constraints on tilings: functions, or text that is parsed and interpreted, never given to `eval`."""

import ast
import inspect
import math
import operator
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeAlias

from npuemu.errors import UsageError

Test: TypeAlias = Callable[[Mapping[str, Any]], Any]

MAX_LENGTH = 500
MAX_BITS = 4096


def _small(bits: float) -> None:
    if bits > MAX_BITS:
        raise OverflowError("the result is too large")


def _power(base: Any, exponent: Any) -> Any:
    _small(math.log2(max(abs(base), 1)) * exponent)
    return base**exponent


def _shift(value: Any, places: Any) -> Any:
    _small(places)
    return value << places


_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: lambda a, b: +a * +b,  # the signs refuse strings and tuples, which would be repeated
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: lambda a, b: +a % b,
    ast.Pow: _power,
    ast.LShift: _shift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {"min": min, "max": max, "abs": abs, "ceil": math.ceil, "floor": math.floor}


def constraint(given: str | Callable[..., Any], names: Collection[str]) -> Test:
    """A test of a mapping that has `names`. A function takes those that it wants, by name."""
    if isinstance(given, str):
        if len(given) > MAX_LENGTH:
            raise UsageError(f"a constraint can have at most {MAX_LENGTH} characters; split it into several")
        try:
            return _built(ast.parse(given.strip(), mode="eval").body, names)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise UsageError(f"the constraint {given!r} cannot be read: {getattr(error, 'msg', error)}") from None
    if not callable(given):
        raise UsageError(f"a constraint is a function or text, such as 'tile * buffers <= 16384', not {given!r}")
    parameters = inspect.signature(given).parameters.values()
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return lambda values: given(**values)
    wanted = [_known(p.name, names) for p in parameters if p.name in names or p.default is p.empty]
    return lambda values: given(**{name: values[name] for name in wanted})


def _known(name: str, names: Collection[str]) -> str:
    if name not in names:
        raise UsageError(f"a constraint can use {', '.join(names)}, and there is no `{name}`")
    return name


def _built(node: ast.expr, names: Collection[str]) -> Test:
    def applied(function: Callable[..., Any], *operands: ast.expr) -> Test:
        parts = [_built(operand, names) for operand in operands]
        return lambda values: function(*[part(values) for part in parts])

    match node:
        case ast.Constant(value):
            return lambda _: value
        case ast.Name(name):
            return operator.itemgetter(_known(name, names))
        case ast.Tuple(items) | ast.List(items):
            return applied(lambda *values: values, *items)
        case ast.Subscript(value=items, slice=index):
            return applied(operator.getitem, items, index)
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return applied(_OPERATORS[type(sign)], operand)
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return applied(_OPERATORS[type(sign)], left, right)
        case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
            return applied(_FUNCTIONS[name], *arguments)
        case ast.Compare(left, signs, rest) if all(type(sign) in _OPERATORS for sign in signs):
            pairs = zip(signs, [left, *rest], rest, strict=False)
            links = [applied(_OPERATORS[type(sign)], a, b) for sign, a, b in pairs]
            return lambda values: all(link(values) for link in links)
        case ast.BoolOp(word, operands):
            parts, joined = [_built(operand, names) for operand in operands], all if type(word) is ast.And else any
            return lambda values: joined(part(values) for part in parts)
    raise UsageError(
        f"`{ast.unparse(node)}` is not allowed; use arithmetic, comparisons, and, or, not and {', '.join(_FUNCTIONS)}"
    )
