"""What a function's body can read besides its arguments. A recording holds only for as long as that stays the same."""

import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from functools import partial
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from npuemu.asc.constexpr import Constant
from npuemu.asc.ext.reg.enums import CastTrait
from npuemu.asc.scalars import PlainValue
from npuemu.isa.dtypes import DataType

_FIXED = (int, float, str, bytes, range, type(None), np.generic, np.dtype, np.ufunc, BuiltinFunctionType)
_OUR_FIXED = (Enum, DataType, CastTrait, PlainValue)
_ABSENT = object()


class Surroundings:
    """Globals and captured variables, and whatever functions, modules, classes and containers they lead to."""

    def __init__(self, roots: Iterable[object]) -> None:
        self._probes: list[Callable[[], object]] = []
        self._seen: list[object] = []
        """What each probe gave."""
        self._is_opaque = False
        """Whether it reaches something, such as an array, of which a change cannot be seen."""
        self._names: set[str] = set()
        """Of the globals and attributes that the functions use."""
        self._modules: list[tuple[dict[str, Any], set[str]]] = []
        """The variables of each module, and those of them that are watched."""
        visited: dict[int, object] = {}
        waiting = list(roots)
        while waiting:
            if id(value := waiting.pop()) not in visited:
                visited[id(value)] = value
                waiting += self._reached_from(value)
            if not waiting:
                waiting += self._attributes()

    def are_unchanged(self) -> bool:
        return not self._is_opaque and all(map(operator.is_, map(operator.call, self._probes), self._seen))

    def _reached_from(self, value: Any) -> Iterable[object]:
        if isinstance(value, _FIXED + _OUR_FIXED) or _is_library(value):
            return ()
        if isinstance(value, tuple | frozenset):
            return value
        if isinstance(value, list | dict):
            members = _members(value)
            self._watch([lambda: len(now := _members(value)) == len(members) and all(map(operator.is_, now, members))])
            return members
        if isinstance(value, FunctionType):
            self._names |= (names := set(_names(value.__code__)))
            probes = [partial(value.__globals__.get, name, _ABSENT) for name in names & value.__globals__.keys()]
            cells = [partial(_contents, cell) for cell in value.__closure__ or ()]
            return *self._watch([*probes, *cells]), value.__defaults__, value.__kwdefaults__
        if isinstance(value, ModuleType):
            self._modules.append((vars(value), set()))
            return ()
        if isinstance(value, type):
            own = [name for name in vars(value) if not name.startswith("__") or name in ("__init__", "__call__")]
            return *self._watch([partial(vars(value).get, name, _ABSENT) for name in own]), *value.__bases__
        if isinstance(value, Constant):
            return self._watch([partial(getattr, value, "value")])
        if (inner := getattr(value, "__wrapped__", None)) is not None:
            return (inner,)
        self._is_opaque |= value is not _ABSENT
        return ()

    def _attributes(self) -> Iterator[object]:
        for variables, watched in self._modules:
            names = (self._names & variables.keys()) - watched
            watched |= names
            yield from self._watch([partial(variables.get, name, _ABSENT) for name in names])

    def _watch(self, probes: list[Callable[[], object]]) -> list[object]:
        seen = [probe() for probe in probes]
        self._probes += probes
        self._seen += seen
        return seen


def _is_library(value: object) -> bool:
    """Whether it is a module, a function or a class of the language, of NumPy or of Python."""
    if not isinstance(value, ModuleType | FunctionType | type):
        return False
    home = f"{value.__name__ if isinstance(value, ModuleType) else value.__module__}."
    return home.startswith(("npuemu.asc.", "npuemu.isa.", "numpy.")) or home.split(".")[0] in sys.stdlib_module_names


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _members(container: list[object] | dict[object, object]) -> list[object]:
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


def _contents(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # not bound yet
        return _ABSENT
