"""Carrying out the calls of a C++ process: its arguments become the kernel language's, and results go back."""

import inspect
from collections.abc import Callable, Sequence
from enum import Enum
from functools import cache, reduce
from importlib import import_module
from operator import methodcaller
from typing import Any

import msgspec
import numpy as np

from npuemu import asc
from npuemu.asc.params import Params
from npuemu.asc.program import running
from npuemu.asc.scalars import PlainValue
from npuemu.asc.tensors import GlobalAddress, GlobalTensor, LocalTensor
from npuemu.cpp.pointers import Pointers
from npuemu.errors import Fault, UnsupportedError, UsageError
from npuemu.isa.dtypes import DataType, uint8

_GLOBAL = 1
_MAX_CONSTANTS = 4096
_constants: dict[bytes, Any] = {}
"""Enum members, types, floats and parameter structs, by their encoding."""


class Caller(dict[Any, Any]):
    """One C++ process as the emulator knows it: the host, or a core with its `pointers`.

    Every argument of a call is a key of it, so that most take just one look-up: an integer, the handle of an object,
    the bytes of an encoded value, or the tuple of a tensor's view.
    """

    def __init__(self, pointers: Pointers | None = None) -> None:
        self.pointers = pointers or Pointers({}, {})
        self._buffers: dict[bytes, GlobalTensor] = {}

    def __missing__(self, key: Any) -> Any:
        if type(key) is tuple:
            if key[0] == _GLOBAL and not (key[3] or key[2] & 7) and (base := self._buffers.get(key[1])) is not None:
                view = base._view()  # the commonest case of `_global`, without its call
                view.address += key[2] >> 3
                return view
            return _TAGS[key[0]](self, *key)
        value = key
        if type(key) is bytes and (value := _constants.get(key)) is None:
            value = self._value(decoded := msgspec.msgpack.decode(key))
            is_made = type(decoded) is list and _TAGS[decoded[0]] is Caller._made  # perhaps of this core's tensors
            if is_made or not isinstance(value, Params | Enum | DataType | bool | float):
                return value
            if len(_constants) >= _MAX_CONSTANTS:
                _constants.clear()
            _constants[key] = value
        self[key] = value
        return value

    def perform(self, function: Any, result: Any, arguments: Sequence[Any], keywords: Any) -> bytes | None:
        """Call what `target` gave. Returns the reply, if the process is waiting for one."""
        if type(function) is str:
            function, arguments = getattr(arguments[0], function), arguments[1:]
        value = function(*arguments, **{name: self._value(item) for name, item in (keywords or {}).items()})
        if type(result) is bytes:
            self[result] = value
        return self._reply(value, *result) if type(result) is list else None

    def _reply(self, value: Any, dtype: str, size: int) -> bytes:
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

    def _value(self, given: Any) -> Any:
        if type(given) is list:
            return _TAGS[given[0]](self, *given)
        return self[given] if type(given) is bytes else given

    def _local(self, _: int, handle: bytes | None, element: str, bits: int, end: int | None, shape: Any) -> LocalTensor:
        if handle is None:
            return LocalTensor(_element_type(element))
        base: LocalTensor = self[handle]
        view = base._view()
        view.dtype = _element_type(element)
        if bits:
            view._move(_bytes_in(bits))
        if end is not None:
            view.end = base.address + end
        if shape:
            view.shape_info = self._value(shape)
        return view

    def _global(self, _: int, buffer: bytes, bits: int, shape: Any) -> GlobalTensor:
        if (base := self._buffers.get(buffer)) is None:
            pointer, element, elements, mode, rw_mode = msgspec.msgpack.decode(buffer)
            base = GlobalTensor()
            if pointer is None:
                return base
            base.set_global_buffer(GlobalAddress(*self.pointers.place(pointer), _element_type(element)), elements)
            base.made_at = -1
            if mode:
                base.set_l2_cache_hint(self._value(mode), self._value(rw_mode))
            self._buffers[buffer] = base
        view = base._view()
        view.address += _bytes_in(bits)
        if shape:
            view.shape_info = self._value(shape)
        return view

    def _pointer(self, _: int, pointer: int, element: str) -> GlobalAddress | None:
        return GlobalAddress(*self.pointers.place(pointer), _element_type(element or uint8.name)) if pointer else None

    def _list(self, _: int, *items: Any) -> list[Any]:
        return list(map(self._value, items))

    def _made(self, _: int, op: str, arguments: list[Any], keywords: dict[str, Any] | None) -> Any:
        values, given = self._list(_, *arguments), {k: self._value(v) for k, v in (keywords or {}).items()}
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


# In the order of `Tag` in bridge.h.
_TAGS: list[Callable[..., Any]] = [
    getattr(Caller, f"_{tag}")
    for tag in ("local", "global", "pointer", "list", "made", "element", "member", "struct", "bytes")
]


@cache
def target(op: str) -> Any:
    """A function, or the name of a method of the first argument."""
    return op[1:] if op[0] == "." else named(op)


@cache
def named(op: str) -> Any:
    """What a header means by "add" or "adv.softmax" in `asc`, or by "calls:new_pipe" in this package."""
    module, _, path = op.rpartition(":")
    return reduce(getattr, path.split("."), import_module(f"{__package__}.{module}") if module else asc)


def caller() -> Caller:
    """The core whose call is running."""
    return running.get().caller  # type: ignore[attr-defined, no-any-return]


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
