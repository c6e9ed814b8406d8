"""What an expression in a kernel stands for before the launch, and how to learn it without running users' code."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, EnumType
from functools import cache
from types import CellType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from npuemu.asc.constexpr import Constant
from npuemu.asc.rewrite import definition
from npuemu.asc.structs import Struct
from npuemu.engine.host import HostArray
from npuemu.isa.dtypes import DataType, float32, int1, int8, int32


@dataclass(eq=False, slots=True)
class Known:
    """A compile-time value."""

    value: Any
    is_copy: bool = False
    """Whether pyasc may hold an equal object in its place, as it does for the dtype of an array or a tensor."""


@dataclass(eq=False, slots=True)
class Number:
    """A runtime scalar. Two names for one scalar share this object."""

    dtype: DataType | None = None


@dataclass(eq=False, slots=True)
class Thing:
    """An object that the kernel makes or is given: a pointer, a tensor, a queue, a Struct."""

    kind: type
    dtype: DataType | None = None


@dataclass(eq=False, slots=True)
class Items:
    """A tuple or a list. `items` is None once the list may have changed."""

    items: "list[Meaning] | None"


@dataclass(eq=False, slots=True)
class Method:
    owner: "Meaning"
    function: FunctionType


Meaning: TypeAlias = Known | Number | Thing | Items | Method | None
"""None is anything that the survey cannot tell."""

MISSING: Any = object()
_PLAIN = {bool, int, float, str, type(None), DataType}
_TUPLE_FIELD = type(HostArray.__dict__["dtype"])


class Pointer:
    """The kind of a kernel's array argument."""


def is_plain(value: Any) -> bool:
    """Whether a value cannot change, and operators on it run none of the user's code."""
    kind = type(value)
    if kind in _PLAIN or (issubclass(kind, np.number | np.bool_) and kind.__module__ == "numpy"):
        return True
    if kind is tuple:
        return all(map(is_plain, value))
    return issubclass(kind, Enum) and not any(
        type(member) is FunctionType and name.startswith("__") and member.__module__ != "enum"
        for base in kind.__mro__
        for name, member in vars(base).items()
    )


def module_of(value: Any) -> str:
    """Where a function or a class is defined, a module's own name, or nothing."""
    if type(value) is ModuleType:
        return value.__name__
    return (value.__module__ or "") if issubclass(type(value), FunctionType | type) else ""


def is_api(value: Any) -> bool:
    return f"{module_of(value)}.".startswith(("npuemu.asc.", "npuemu.isa."))


def is_users(value: Any) -> bool:
    """Whether a function or a class might have kernel code in it."""
    module = module_of(value)
    package = module.partition(".")[0]
    if package == "npuemu":
        return module.startswith("npuemu.ops")
    return package not in ("numpy", "torch") and package not in sys.stdlib_module_names


def runtime(meaning: Meaning) -> Meaning:
    """What passing a value to or from a jit function makes of it."""
    if isinstance(meaning, Known) and issubclass(kind := type(meaning.value), int | float):
        return Number(int1 if kind is bool else int32 if issubclass(kind, int) else float32)
    return meaning


def items_of(meaning: Meaning) -> list[Meaning] | None:
    if isinstance(meaning, Known) and issubclass(type(meaning.value), tuple):
        return [Known(item) for item in tuple.__iter__(meaning.value)]
    return meaning.items if isinstance(meaning, Items) else None


def launch_argument(value: Any) -> Meaning:
    """A kernel's parameter that is no ConstExpr."""
    if isinstance(value, HostArray):
        return Thing(Pointer, value.dtype)
    if isinstance(value, Struct):
        return Thing(type(value))
    if isinstance(value, bool | np.bool_):
        return Number(int8)
    if isinstance(value, np.number):
        return Number(DataType(value.dtype.name))
    return runtime(Known(value)) if isinstance(value, int | float) else Number()


def key_of(meaning: Meaning) -> Any:
    """Equal for meanings that a survey cannot tell apart. It may hold addresses: keep the meaning alive with it."""
    if isinstance(meaning, Known):
        value = meaning.value
        if type(value) is tuple:
            return tuple(key_of(Known(item)) for item in value)
        return (type(value), value) if is_plain(value) else id(value)
    if isinstance(meaning, Number):
        return "number", meaning.dtype
    if isinstance(meaning, Thing):
        return "thing", meaning.kind, meaning.dtype
    return meaning


def stored_attribute(owner: Any, name: str) -> Any:
    """An attribute as it is stored, or MISSING. No property or `__getattr__` of the user's is called."""
    if type(owner) is ModuleType:
        found = vars(owner).get(name, MISSING)
        is_ours = found is MISSING and owner.__name__.partition(".")[0] == "npuemu"
        return getattr(owner, name, MISSING) if is_ours else found
    if type(owner) is EnumType and name in owner.__members__:
        return owner[name]
    if issubclass(type(owner), Enum) and name in ("name", "value"):
        name = f"_{name}_"
    found = inspect.getattr_static(owner, name, MISSING)
    if type(found) in (MemberDescriptorType, _TUPLE_FIELD) and not issubclass(type(owner), type):
        try:
            return found.__get__(owner)
        except AttributeError:
            return MISSING
    return found


def cell_contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


def unwrapped(value: Any) -> Meaning:
    return None if value is MISSING else Known(value.value if type(value) is Constant else value)


@cache
def api_result(function: FunctionType) -> type | None:
    """The class that a call of the kernel API returns, which is Number for a runtime scalar."""
    result = function.__annotations__.get("return")
    if result is Any:  # which is also what the alias `Runtime` stands for
        tree = definition(inspect.unwrap(function))
        return Number if tree and getattr(tree.returns, "id", "") == "Runtime" else None
    if isinstance(result, str):
        result = function.__globals__.get(result)
    return result if type(result) is type and module_of(result).startswith("npuemu.asc.") else None


class Read(NamedTuple):
    """One look at something that may change between launches. A survey stands while each gives the same."""

    look: Callable[..., Any]
    where: tuple[Any, ...]
    found: Any

    def holds(self) -> bool:
        now = self.look(*self.where)
        return now is self.found or (type(now) is type(self.found) is int and now == self.found)
