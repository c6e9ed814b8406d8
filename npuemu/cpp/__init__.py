"""The C++ front end. `load` gives a kernel of an Ascend C source, and `npuemu run` runs whole programs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from npuemu.cpp.loading import Kernel, load

__all__ = ["Kernel", "load"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """On first use, so that a build can start before the kernel language has been imported."""
        if name in __all__:
            return getattr(import_module(f"{__name__}.loading"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
