"""The values of a C++ process's calls: its arguments become the kernel language's, and results go back."""

import inspect
from collections.abc import Callable
from enum import Enum
from functools import cache, reduce
from importlib import import_module
from operator import methodcaller
from typing import Any, TypeVar

import msgspec
import numpy as np

from npuemu import asc
from npuemu.asc.params import Params
from npuemu.asc.scalars import PlainValue
from npuemu.asc.tensors import GlobalAddress, GlobalTensor, LocalTensor
from npuemu.cpp.pointers import Pointers
from npuemu.errors import Fault, UnsupportedError, UsageError
from npuemu.isa.dtypes import DataType, uint8

T = TypeVar("T")
_MAX_DECODED = 4096


class Caller:
    """One C++ process as the emulator knows it: the host, or a core with its `pointers`."""

    def __init__(self, pointers: Pointers | None = None) -> None:
        self.pointers = pointers or Pointers({}, {})
        self.objects: dict[int, Any] = {}
        """The results that the process has kept, by their handles."""
        self.buffers = _Buffers(self.pointers)

    def value(self, given: Any) -> Any:
        if type(given) is list:
            return _TAGS[given[0]](self, *given)
        return constants[given] if type(given) is bytes else given

    def reply(self, value: Any, dtype: str, size: int) -> bytes:
        if type(value) is PlainValue:
            value = value.known()
        elif isinstance(value, GlobalAddress):
            value = self.pointers.pointer(value._memory, value._offset)
        if isinstance(value, bytes):
            assert len(value) == size
            return value
        if dtype.startswith(("int", "uint")):
            return (int(value or 0) % (1 << 8 * size)).to_bytes(size, "little")
        return np.array(value, DataType(dtype).numpy).tobytes()

    def _handle(self, _: int, handle: int) -> Any:
        return self.objects[handle]

    def _local(self, _: int, handle: Any, element: str, bits: int, end: int | None, shape: Any) -> LocalTensor:
        if handle is None:
            return LocalTensor(_element_type(element))
        base: LocalTensor = self.objects[handle[1]]
        view = base._view()
        view.dtype = _element_type(element)
        if bits:
            view._move(_bytes_in(bits))
        if end is not None:
            view.end = base.address + end
        if shape:
            view.shape_info = self.value(shape)
        return view

    def _global(self, _: int, buffer: bytes, bits: int, shape: Any) -> GlobalTensor:
        if not hasattr(base := self.buffers[buffer], "memory"):
            return GlobalTensor()
        view = base._view()
        view.address += _bytes_in(bits)
        if shape:
            view.shape_info = self.value(shape)
        return view

    def _pointer(self, _: int, pointer: int, element: str) -> GlobalAddress | None:
        return GlobalAddress(*self.pointers.place(pointer), _element_type(element or uint8.name)) if pointer else None

    def _list(self, _: int, *items: Any) -> list[Any]:
        return list(map(self.value, items))

    def _made(self, _: int, op: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        values, given = self._list(_, *arguments), {k: self.value(v) for k, v in keywords.items()}
        return methodcaller(op[1:], *values[1:], **given)(values[0]) if op[0] == "." else named(op)(*values, **given)

    def _element(self, _: int, element: str) -> DataType:
        return _element_type(element)

    def _member(self, _: int, enum: str, name: str | int) -> Any:
        kind = named(enum)
        if isinstance(name, int):
            raise Fault("bad-value", f"{name} is not a member of {kind.__name__}", "set the variable before its use")
        if name not in kind.__members__:
            raise UnsupportedError(f"npuemu does not emulate {kind.__name__}::{name}")
        return kind[name]

    def _struct(self, _: int, struct: str, names: str, *fields: Any) -> Any:
        given = {}
        for (name, keyword), field in zip(_keywords(struct, names), self._list(_, *fields), strict=True):
            if keyword:
                given[keyword] = tuple(field) if type(field) is list else field
            elif field:
                raise UnsupportedError(f"npuemu does not emulate the field {name} of {struct}; leave it at 0")
        return named(struct)(**given)

    def _bytes(self, _: int, data: bytes) -> bytes:
        return data


class _Constants(dict[bytes, Any]):
    """Enum members, types and parameter structs, by their encoding. Those that cannot change are shared."""

    def __missing__(self, encoding: bytes) -> Any:
        value = _NOBODY.value(msgspec.msgpack.decode(encoding))
        return _remembered(self, encoding, value) if isinstance(value, Params | Enum | DataType) else value


class _Buffers(dict[bytes, GlobalTensor]):
    """What each SetGlobalBuffer has made, by its encoding. Calls are given views of them."""

    def __init__(self, pointers: Pointers) -> None:
        self._pointers = pointers

    def __missing__(self, encoding: bytes) -> GlobalTensor:
        pointer, element, elements, *hint = msgspec.msgpack.decode(encoding)
        tensor = GlobalTensor()
        if pointer is not None:
            tensor.set_global_buffer(GlobalAddress(*self._pointers.place(pointer), _element_type(element)), elements)
            tensor.made_at = -1
            if hint[0]:
                tensor.set_l2_cache_hint(*map(constants.__getitem__, hint))
        return _remembered(self, encoding, tensor)


def _remembered(decoded: dict[bytes, T], encoding: bytes, value: T) -> T:
    if len(decoded) >= _MAX_DECODED:
        decoded.clear()
    decoded[encoding] = value
    return value


constants, _NOBODY = _Constants(), Caller()
# In the order of `Tag` in bridge.h.
_TAGS: list[Callable[..., Any]] = [
    getattr(Caller, f"_{tag}")
    for tag in ("handle", "local", "global", "pointer", "list", "made", "element", "member", "struct", "bytes")
]


@cache
def named(op: str) -> Any:
    """What a header means by "add" or "adv.softmax" in `asc`, or by "calls:new_pipe" in this package."""
    module, _, path = op.rpartition(":")
    return reduce(getattr, path.split("."), import_module(f"{__package__}.{module}") if module else asc)


@cache
def _keywords(struct: str, names: str) -> list[tuple[str, str | None]]:
    """For each field of a C++ struct, the parameter of the Python class that takes it."""
    taken = {name.replace("_", "").lower(): name for name in inspect.signature(named(struct)).parameters}
    return [(name, taken.get(name.replace("_", "").lower())) for name in map(str.strip, names.split(","))]


@cache
def _element_type(name: str) -> DataType:
    if not name:
        raise UsageError("the elements of a tensor are integers, half, bfloat16_t or float")
    return DataType(name)


def _bytes_in(bits: int) -> int:
    if bits % 8:
        raise Fault("misaligned", "a view of int4 elements starts within a byte", "use an even offset")
    return bits // 8
