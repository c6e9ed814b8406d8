"""Making `import asc` give `npuemu.asc`, so that a pyasc script runs unmodified."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType


class _Alias(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if _is_asc(name) and (real := find_spec(f"npuemu.{name}")):
            return ModuleSpec(name, self, origin=real.origin, is_package=real.submodule_search_locations is not None)
        return None

    def exec_module(self, module: ModuleType) -> None:
        """An import returns whatever is then in `sys.modules`, so the real module keeps its own name and spec."""
        sys.modules[module.__name__] = import_module(f"npuemu.{module.__name__}")


@contextmanager
def asc_alias() -> Iterator[None]:
    """Within the block, `asc` and its submodules are the very modules of `npuemu.asc`, even if pyasc is installed."""
    finder, hidden = _Alias(), _take_out()
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        _take_out()
        sys.modules.update(hidden)


def _take_out() -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if _is_asc(name)}


def _is_asc(name: str) -> bool:
    return name.partition(".")[0] == "asc"
