"""Element types."""

import string
from functools import cached_property
from importlib import import_module
from typing import Any, ClassVar

import numpy as np

from npuemu.errors import UsageError

_NAMES = {"void", "int1", "int4", "bfloat16", "float16", "float32", "float64"}
_NAMES |= {f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)}


class DataType:
    """An element type. There is one object for each name, so types may be compared with `is`."""

    __slots__ = ("__dict__", "bitwidth", "high", "kind", "low", "name", "size")
    _named: ClassVar[dict[str, "DataType"]] = {}

    name: str
    kind: str
    bitwidth: int
    size: int
    """Whole bytes, so 0 for int4."""
    low: int
    high: int
    """For an integer type, its least and greatest value."""

    def __new__(cls, name: str) -> "DataType":
        if name not in cls._named:
            if name not in _NAMES:
                raise UsageError(f"there is no data type {name!r}")
            self = cls._named[name] = super().__new__(cls)
            self.name = name
            self.kind = name.rstrip(string.digits).removeprefix("b")
            self.bitwidth = int(name.lstrip(string.ascii_letters) or 0)
            self.size = self.bitwidth // 8
            self.low = -(1 << self.bitwidth - 1) if self.kind == "int" and self.bitwidth > 1 else 0
            self.high = self.low + (1 << self.bitwidth) - 1
        return cls._named[name]

    def __reduce__(self) -> tuple[type["DataType"], tuple[str]]:
        return DataType, (self.name,)

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        """For int4, one element to a byte: whoever reads or writes memory packs them."""
        if self.name in ("bfloat16", "int4"):
            import_module("ml_dtypes")  # which teaches NumPy these names
        return np.dtype(self.name)

    def sizeof(self) -> int:
        if not self.size:
            raise UsageError(f"{self} has no size in bytes")
        return self.size

    def is_signed(self) -> bool:
        return self.kind == "int"

    def is_unsigned(self) -> bool:
        return self.kind == "uint"

    def is_int(self) -> bool:
        return self.kind in ("int", "uint")

    def is_float(self) -> bool:
        return self.kind == "float"

    def is_numeric(self) -> bool:
        return self.kind != "void"

    def is_void(self) -> bool:
        return self.kind == "void"


void = DataType("void")
int1 = DataType("int1")
int4 = DataType("int4")
int8 = DataType("int8")
int16 = DataType("int16")
int32 = DataType("int32")
int64 = DataType("int64")
uint8 = DataType("uint8")
uint16 = DataType("uint16")
uint32 = DataType("uint32")
uint64 = DataType("uint64")
float16 = DataType("float16")
bfloat16 = DataType("bfloat16")
float32 = DataType("float32")
float64 = DataType("float64")
