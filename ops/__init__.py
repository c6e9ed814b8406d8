"""Operators written against npuemu's public API. Each is a module with `run`, `tiling` and `reference`."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import (
        add,
        aipp,
        bicubic_aa,
        matmul,
        matmul_leaky_relu,
        pad_edge,
        resize_bilinear,
        rms_norm,
        softmax,
        winograd,
    )

__all__ = [
    "add",
    "aipp",
    "bicubic_aa",
    "matmul",
    "matmul_leaky_relu",
    "pad_edge",
    "resize_bilinear",
    "rms_norm",
    "softmax",
    "winograd",
]

if not TYPE_CHECKING:  # imported on first use, so that one operator does not wait for all the others

    def __getattr__(name: str) -> ModuleType:
        if name in __all__:
            return import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__all__)
