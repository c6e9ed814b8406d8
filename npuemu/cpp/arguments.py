"""Python values as the bytes of a C++ kernel's parameters. The compiler says where each field goes."""

import ctypes
import dataclasses
import math
import numbers
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from npuemu.asc.adv import TCubeTiling
from npuemu.asc.structs import Struct
from npuemu.errors import UsageError
from npuemu.isa.dtypes import DataType

_ADDED_LATER = 4
"""Bytes at the end of C++'s TCubeTiling that pyasc's lacks."""


class Parameter(NamedTuple):
    is_pointer: bool
    element: str
    """The type of the number that it is or points to. Empty for a struct."""
    size: int


class Member(NamedTuple):
    offset: int
    element: str
    size: int


def initial_bytes(data: bytes) -> bytes:
    """Of a struct, before Python has set any field."""
    return data


def fields_of(value: Any) -> Mapping[str, Any] | None:
    """For a dict, a dataclass or a named tuple."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value._asdict() if hasattr(value, "_asdict") else value if isinstance(value, Mapping) else None


def leaves(value: Any, members: frozenset[str], path: str = "") -> Iterator[tuple[str, Any]]:
    """Each number, array or packed struct within a value, with the C++ that reaches it, such as `.cube.items[2]`."""
    if (fields := fields_of(value)) is not None:
        for name, field in fields.items():
            if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)):
                raise UsageError(f"{name!r} cannot be the name of a field")
            yield from leaves(field, members, f"{path}.{_as_in_cpp(name, members)}")
    elif isinstance(value, list | tuple) and value and (fields_of(value[0]) or packed(value[0])) is not None:
        for index, item in enumerate(value):
            yield from leaves(item, members, f"{path}[{index}]")
    else:
        yield path, value


def _as_in_cpp(name: str, members: frozenset[str]) -> str:
    """`tile_length` stands for `tileLength`."""
    letters = name.replace("_", "").lower()
    alike = [member for member in members if member.replace("_", "").lower() == letters]
    return alike[0] if len(alike) == 1 and name not in members else name


def packed(value: Any) -> bytes | None:
    """The bytes of a value that has a layout of its own."""
    if isinstance(value, Struct):
        return value.pack() + bytes(_ADDED_LATER * isinstance(value, TCubeTiling))
    if isinstance(value, np.void | np.ndarray) and value.dtype.names:
        return value.tobytes()
    return bytes(value) if isinstance(value, bytes | bytearray | ctypes.Structure) else None


def encoded(what: str, value: Any, element: str, size: int) -> bytes:
    """`size` bytes of numbers or of a struct. An array may be given fewer numbers than it holds."""
    if (data := packed(value)) is not None:
        if isinstance(value, TCubeTiling) and len(data) - _ADDED_LATER == size:
            return data[:size]
        if len(data) != size:
            raise UsageError(f"{what} has {size} bytes in C++, and was given {len(data)}")
        return data
    if not element:
        raise UsageError(f"{what} is a struct; give it a dict, a dataclass, an asc Struct or bytes, not {value!r}")
    dtype = DataType("uint8" if element == "bool" else element)
    items = np.array(value, object).reshape(-1).tolist()
    if len(items) * dtype.size > size:
        raise UsageError(f"{what} holds {size // dtype.size} of {dtype}, and was given {len(items)}")
    takes: Any = numbers.Real | np.generic if dtype.is_float() else numbers.Integral | np.bool_
    for item in items:
        if not isinstance(item, takes):
            raise UsageError(f"{what} is {dtype}, and was given {item!r:.80}")
        if not _fits(item, dtype) or (element == "bool" and item > 1):
            raise UsageError(f"{what} is {element}, which cannot hold {item}")
    return np.array(items, dtype.numpy).tobytes().ljust(size, b"\0")


def _fits(number: Any, dtype: DataType) -> bool:
    if dtype.is_int():
        return dtype.low <= int(number) <= dtype.high
    with np.errstate(over="ignore"):
        return math.isinf(number) or not np.isinf(np.array(number, dtype.numpy))
