"""What a chip can do and pyasc cannot say. A kernel that uses this module runs here, but not through pyasc."""

from importlib import import_module
from types import ModuleType

from npuemu.asc.vector_index import create_vec_index
from npuemu.isa.dtypes import bfloat16, int4

__all__ = ["bfloat16", "create_vec_index", "int4"]


def __getattr__(name: str) -> ModuleType:
    """`simt` and `reg` are large, and most kernels use neither."""
    if name in ("reg", "simt"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module 'asc.ext' has no attribute {name!r}")
