"""Structs that are passed to kernels."""

from npuemu.asc.structs import Field, Struct, StructField

__all__ = ["Field", "Struct", "StructField"]
