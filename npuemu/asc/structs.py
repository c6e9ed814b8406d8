"""Structs: plain numbers on the host, passed by value to each core, where their fields are runtime values."""

import ctypes
import numbers
from typing import Any, ClassVar, Self

import numpy as np

from npuemu.asc.program import HOST, running
from npuemu.asc.scalars import PlainValue, Runtime, converted
from npuemu.errors import UsageError
from npuemu.isa.dtypes import DataType, int1

_MISSING: Any = object()
_FIELD_TYPES = "int1 int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64"


class Field:
    """A number in a Struct. `name` and `enum` only change the C++ that pyasc writes."""

    def __init__(self, dtype: DataType, default: Any = _MISSING, name: str | None = None, enum: str | None = None):
        if str(dtype) not in _FIELD_TYPES.split():
            raise UsageError(f"a Field is an integer, float32 or float64, not {dtype}")
        self.dtype = dtype
        self.default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self.attribute = name

    def __get__(self, struct: "Struct | None", owner: type) -> Runtime:
        if struct is None:
            return self
        value = struct._values[self.attribute]
        if not struct._on_core:
            return value
        if value is _MISSING:
            running.get().warn(
                "unset-field",
                f"`{owner.__name__}.{self.attribute}` is read before it is set; in a kernel, defaults are ignored",
                "pass the field to the constructor, or assign it first",
            )
            value = converted(0, self.dtype)
        return PlainValue(value, self.dtype)

    def __set__(self, struct: "Struct", value: Any) -> None:
        if struct._on_core:
            struct._values[self.attribute] = converted(value, self.dtype)
            return
        what, dtype = f"{type(struct).__name__}.{self.attribute}", self.dtype
        value = value.known() if isinstance(value, PlainValue) else value
        takes: Any = numbers.Real if dtype.is_float() else numbers.Integral | np.bool_
        if not isinstance(value, takes):
            raise UsageError(f"{what} is {dtype}, and was given {value!r}")
        if dtype.is_int() and not dtype.low <= int(value) <= dtype.high:
            wrapped = (int(value) - dtype.low) % (1 << dtype.bitwidth) + dtype.low
            raise UsageError(
                f"{what} is {dtype}, so {value} does not fit and a chip would see {wrapped}; use a wider field"
            )
        struct._values[self.attribute] = converted(value, dtype) if dtype.is_float() else int(value)

    def _ctype(self) -> Any:
        return ctypes.c_bool if self.dtype is int1 else np.ctypeslib.as_ctypes_type(self.dtype.numpy)


class StructField(Field):
    """A Struct within a Struct."""

    def __init__(self, struct_cls: type["Struct"], default: Any = None, name: str | None = None) -> None:
        self.struct_cls = struct_cls
        self.default = struct_cls() if default is None else default

    def __get__(self, struct: "Struct | None", owner: type) -> Any:
        return self if struct is None else struct._values[self.attribute]

    def __set__(self, struct: "Struct", value: Any) -> None:
        if not isinstance(value, self.struct_cls):
            raise UsageError(f"{type(struct).__name__}.{self.attribute} is a {self.struct_cls.__name__}")
        struct._values[self.attribute] = value._copy(struct._on_core)

    def _ctype(self) -> Any:
        return self.struct_cls._layout


class Struct:
    """Subclass it with Field and StructField attributes, and build it with keywords."""

    struct_fields: ClassVar[dict[str, Field]] = {}
    _layout: ClassVar[Any]
    _values: dict[str, Any]
    _on_core: bool

    def __init_subclass__(cls, pack: int = 8) -> None:
        cls.struct_fields = cls.struct_fields | {k: v for k, v in vars(cls).items() if isinstance(v, Field)}
        if not cls.struct_fields:
            raise UsageError(f"the Struct {cls.__name__} has no fields")
        fields = [(name, field._ctype()) for name, field in cls.struct_fields.items()]
        cls._layout = type(cls.__name__, (ctypes.Structure,), {"_layout_": "ms", "_pack_": pack, "_fields_": fields})

    def __init__(self, **fields: Any) -> None:
        vars(self).update(_values={}, _on_core=running.get() is not HOST)
        for name, field in self.struct_fields.items():
            if self._on_core:
                self._values[name] = field.struct_cls() if isinstance(field, StructField) else _MISSING
            elif name not in fields:
                if field.default is _MISSING:
                    raise UsageError(f"{type(self).__name__}.{name} has no default, and was not given")
                setattr(self, name, field.default)
        for name, value in fields.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self.struct_fields:
            raise UsageError(f"{type(self).__name__} has no field {name!r}")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        given = (f"{name}={self._values[name]!r}" for name in self.struct_fields if self._values[name] is not _MISSING)
        return f"{type(self).__name__}({', '.join(given)})"

    def pack(self) -> bytes:
        """The bytes of the C struct."""
        return bytes(self._in_c())

    def addressof(self) -> int:
        """The host address of the C struct as it is now, valid until the next call."""
        vars(self)["_pinned"] = pinned = self._in_c()
        return ctypes.addressof(pinned)

    def _in_c(self) -> Any:
        return self._layout(**{k: v._in_c() if isinstance(v, Struct) else v for k, v in self._values.items()})

    def _copy(self, on_core: bool) -> Self:
        twin = object.__new__(type(self))
        values = {k: v._copy(on_core) if isinstance(v, Struct) else v for k, v in self._values.items()}
        vars(twin).update(_values=values, _on_core=on_core)
        return twin


def plain_fields(struct: Struct) -> dict[str, Any]:
    """For libraries: every field as a Python value, with 0 for one that was never set."""
    return {name: 0 if value is _MISSING else PlainValue(value, int1).known() for name, value in struct._values.items()}
