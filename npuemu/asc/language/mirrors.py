"""Modules that exist only to give the names of another under one of pyasc's import paths."""

import sys
from collections.abc import Iterable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _Mirror(ModuleType):
    _source: ModuleType

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and name != "__all__":
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return getattr(self._source, name)

    def __setattr__(self, name: str, value: Any) -> None:
        """As in pyasc, `core.array` and `core.range` are the calls even once their modules are imported."""
        if name not in ("array", "range"):
            super().__setattr__(name, value)


def mirror(name: str, source: ModuleType, children: Iterable[str] = ()) -> None:
    """Make the module `name`, created if need be, and each of its `children` answer with the names of `source`."""
    if name not in sys.modules:
        parent, _, last = name.rpartition(".")
        made = sys.modules[name] = ModuleType(name)
        made.__spec__ = ModuleSpec(name, None, is_package=bool(children))
        if children:
            made.__path__ = []
        setattr(sys.modules[parent], last, made)
    module = sys.modules[name]
    vars(module)["_source"] = source
    module.__class__ = _Mirror
    for child in children:
        mirror(f"{name}.{child}", source)
