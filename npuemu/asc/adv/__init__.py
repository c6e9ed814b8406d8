"""The high-level calls: libraries over the instructions of `asc`."""

import importlib
import pkgutil
from typing import Any


def __getattr__(name: str) -> Any:
    """A name that one of this package's modules lists in its `__all__`."""
    for found in pkgutil.iter_modules(__path__):
        if found.name == name:
            return importlib.import_module(f"{__name__}.{name}")
    for found in pkgutil.iter_modules(__path__) if not name.startswith("_") else ():
        with open(f"{__path__[0]}/{found.name}{'/__init__' * found.ispkg}.py") as source:
            if found.name not in ("adv", "ext") and f'"{name}"' in source.read():
                module = importlib.import_module(f"{__name__}.{found.name}")
                if name in getattr(module, "__all__", ()):
                    return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
