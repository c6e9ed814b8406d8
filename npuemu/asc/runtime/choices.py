"""What a script has chosen through `set_platform` and `asc.lib.runtime`."""

import ctypes
from contextvars import Context
from dataclasses import dataclass, field

from npuemu.engine.device import Device, current_device, set_default_chip
from npuemu.errors import UsageError


@dataclass
class Choices:
    is_model: bool = True
    is_initialized: bool = True
    device_id: int = 0
    streams_made: int = 0
    current_streams: dict[int, ctypes.c_void_p] = field(default_factory=dict)
    destroyed_streams: set[int | None] = field(default_factory=set)


choices = Choices()


def default_emulated_device() -> Device:
    """The Device of launches outside any `with`, which is what an empty context sees."""
    return Context().run(current_device)


def choose_chip(name: str) -> None:
    """Naming the default device's own chip keeps that device, with its GM addresses and its L2."""
    if not isinstance(name, str):
        raise UsageError(f"a chip is named by a Platform or a string, not {name!r}")
    if Device(name).chip != default_emulated_device().chip:
        set_default_chip(name)


def require_device_id(device_id: int) -> int:
    if not isinstance(device_id, int) or device_id < 0:
        raise UsageError(f"a device id is a whole number from 0 up, not {device_id!r}")
    return device_id
