"""What a kernel asks of the system: constants, the architecture, workspaces and the instruction cache."""

from dataclasses import dataclass
from typing import cast

from npuemu.asc.arguments import field, typed
from npuemu.asc.program import running
from npuemu.asc.scalars import PlainValue, Runtime
from npuemu.asc.tensors import GlobalAddress
from npuemu.errors import Fault
from npuemu.isa.dtypes import DataType, int16, int32, int64, uint8, uint32
from npuemu.isa.hardware import BLOCK, Space

__all__ = [
    "DEFAULT_C0_SIZE",
    "ONE_BLK_SIZE",
    "TOTAL_L0C_SIZE",
    "TOTAL_L1_SIZE",
    "get_arch_version",
    "get_hccl_context",
    "get_icache_preload_status",
    "get_sys_workspace",
    "icache_preload",
    "property",
    "set_hccl_context",
    "set_sys_workspace",
]


@dataclass(frozen=True)
class Property:
    """A key for `property`: the usable bytes of a memory, or without one the bytes in a block."""

    name: str
    dtype: DataType
    space: Space | None = None


DEFAULT_C0_SIZE = Property("DEFAULT_C0_SIZE", int32)
ONE_BLK_SIZE = Property("ONE_BLK_SIZE", int16)
TOTAL_L1_SIZE = Property("TOTAL_L1_SIZE", int32, Space.L1)
TOTAL_L0C_SIZE = Property("TOTAL_L0C_SIZE", int32, Space.L0C)
_L1_RESERVE = 128
"""Bytes that the vendor's headers leave out of TOTAL_L1_SIZE on Atlas A2."""


class _Pointers(dict[str, GlobalAddress]):
    """What one core has been told, by the call that told it."""

    def keep(self, call: str, address: GlobalAddress) -> None:
        typed(address, GlobalAddress, f"the address of {call}")
        self[call] = GlobalAddress(address._memory, address._offset, uint8)

    def __missing__(self, call: str) -> GlobalAddress:
        raise Fault("null-pointer", "this pointer is read before it is set", f"call {call} first")


def property(prop: Property) -> Runtime:
    """The runtime value of a key such as TOTAL_L1_SIZE, on the chip of this launch."""
    space = typed(prop, Property, "the argument of property").space
    size = running.get().core.memories[space].size if space else BLOCK
    return PlainValue(size - _L1_RESERVE * (space is Space.L1 and running.get().chip.architecture == 2201), prop.dtype)


def get_arch_version(core_version: int) -> None:
    """Overwrite a runtime uint32 with the architecture's number, as the C++ reference parameter does."""
    program, variable = running.get(), cast(object, core_version)
    if isinstance(variable, PlainValue) and variable.dtype is uint32:
        variable.value = program.chip.architecture
    else:
        program.warn(
            "result-lost",
            "`get_arch_version` writes to a temporary, because its argument is not a runtime uint32",
            "give it a uint32 variable, such as a kernel parameter passed as np.uint32(0)",
        )


def set_sys_workspace(workspace: GlobalAddress) -> None:
    running.get().state(_Pointers).keep("set_sys_workspace", workspace)


def get_sys_workspace() -> GlobalAddress:
    """The address that this core gave to `set_sys_workspace`, as bytes."""
    return running.get().state(_Pointers)["set_sys_workspace"]


def set_hccl_context(index: int, context: GlobalAddress) -> None:
    """Remember the message area of communication group 0 or 1."""
    running.get().state(_Pointers).keep(_context(index), context)


def get_hccl_context(index: int) -> GlobalAddress:
    return running.get().state(_Pointers)[_context(index)]


def _context(index: int) -> str:
    return f"set_hccl_context({field(index, 'the index of an HCCL context', 1)}, ...)"


def icache_preload(pre_fetch_len: int) -> None:
    """Takes an issue slot and gains nothing, because instruction fetch never misses here."""
    program = running.get()
    field(pre_fetch_len, "`pre_fetch_len`")
    program.core.clock += program.chip.issue_cycles


def get_icache_preload_status() -> Runtime:
    """0, which is idle: a preload is complete once it is issued."""
    program = running.get()
    program.core.clock += program.chip.issue_cycles
    return PlainValue(0, int64)
