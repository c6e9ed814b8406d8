"""Checks on the arguments that operators share. Each returns the value in one form, or raises `UsageError`."""

import contextvars
import numbers
import operator
import os
import sys
from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

import npuemu

Array: TypeAlias = NDArray[Any]
ChipLike: TypeAlias = "str | os.PathLike[str] | npuemu.Chip | None"

MAX_ELEMENTS = 2**31 - 1
"""A kernel's offsets into an array are int32."""


def input_array(name: str, value: object, dtypes: Collection[str]) -> Array:
    """A contiguous NumPy array or CPU torch tensor of one of `dtypes`, as a NumPy array over the same bytes."""
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        if value.device.type != "cpu":
            raise npuemu.UsageError(f"`{name}` is on the device '{value.device}'; pass {name}.cpu()")
        _require_type(name, str(value.dtype).removeprefix("torch."), dtypes)
        if not value.is_contiguous():
            raise npuemu.UsageError(f"`{name}` is not contiguous; pass {name}.contiguous()")
        return np.asarray(value.detach().numpy())
    if not isinstance(value, np.ndarray):
        raise npuemu.UsageError(f"`{name}` must be a NumPy array or a CPU torch tensor, not {type(value).__name__}")
    _require_type(name, value.dtype.name, dtypes)
    if not value.dtype.isnative:
        raise npuemu.UsageError(f"`{name}` has the wrong byte order; pass {name}.astype(np.{value.dtype.name})")
    if not value.flags.c_contiguous:
        raise npuemu.UsageError(f"`{name}` is not contiguous in C order; pass np.ascontiguousarray({name})")
    return np.asarray(value)


def element_type(name: str, value: DTypeLike | None, dtypes: Collection[str]) -> np.dtype[Any]:
    """One of `dtypes`, given by name in any letter case, as a NumPy type or as a torch type."""
    given: Any = value
    if isinstance(given, str) or type(given).__module__ == "torch":
        given = str(given).strip().lower().removeprefix("torch.")
    try:
        dtype = None if given is None else np.dtype(given)
    except (TypeError, ValueError, SyntaxError):
        dtype = None
    if dtype is None or dtype.name not in dtypes:
        shown = repr(value) if dtype is None else dtype.name
        raise npuemu.UsageError(f"`{name}` must be {_listed(dtypes)}, not {shown}")
    return np.dtype(str(dtype.name))


def whole_number(name: str, value: Any, limit: int | None = None, *, least: int = 1, why: str = "") -> int:
    """A whole number from `least` to `limit`. `why` is a clause that says where the limit comes from."""
    try:
        number = None if isinstance(value, bool | np.bool_) else operator.index(value)
    except TypeError:
        number = None
    if number is None or number < least:
        raise npuemu.UsageError(f"`{name}` must be a whole number of at least {least}, not {value!r}")
    if limit is not None and number > limit:
        raise npuemu.UsageError(f"`{name}` is {number}, and can be at most {limit}{': ' if why else ''}{why}")
    return number


def switch(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_ | numbers.Integral) or value not in (0, 1):
        raise npuemu.UsageError(f"`{name}` must be True or False, not {value!r}")
    return bool(value)


def target_chip(chip: ChipLike) -> "npuemu.Chip":
    """The chip with this name or file, or the current device's for None."""
    return npuemu.current_device().chip if chip is None else npuemu.load_chip(chip)


def device_950() -> "npuemu.Device":
    """The current device. If no `with` chose it and it has no SIMT, a new Ascend950 instead."""
    device = npuemu.current_device()
    is_default = contextvars.Context().run(npuemu.current_device) is device  # an empty context is outside every `with`
    return npuemu.Device("Ascend950") if is_default and not device.chip.simt else device


def chip_950(chip: ChipLike) -> "npuemu.Chip":
    """The chip with this name or file, or that of `device_950` for None."""
    return device_950().chip if chip is None else npuemu.load_chip(chip)


def core_count(cores: int | None, available: int, kind: str) -> int:
    """How many of the `available` cores of a `kind` ("vector" or "cube") may be used: all of them for None."""
    if cores is None:
        return available
    return whole_number("cores", cores, available, why=f"the chip has no more {kind} cores")


def _require_type(name: str, dtype: str, dtypes: Collection[str]) -> None:
    if dtype not in dtypes:
        raise npuemu.UsageError(f"`{name}` has elements of type {dtype}; convert it to {_listed(dtypes)}")


def _listed(names: Collection[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} or {last}" if others else last
