"""Calls that mean something only to compiled code, and are therefore refused."""

from typing import Any, NoReturn

from npuemu.asc.params import U8, U32, Bit, Params
from npuemu.errors import UnsupportedError

__all__ = ["CheckLocalMemoryIAParam", "check_local_memory_ia", "get_program_counter", "inline"]


class CheckLocalMemoryIAParam(Params, frozen=True):
    """A range of UB, and the accesses to it that should raise a hardware exception."""

    enable_bit: U8 = 0
    start_addr: U32 = 0
    end_addr: U32 = 0
    is_scalar_read: Bit = False
    is_scalar_write: Bit = False
    is_vector_read: Bit = False
    is_vector_write: Bit = False
    is_mte_read: Bit = False
    is_mte_write: Bit = False
    is_enable: Bit = False


def inline(code: str, args: tuple[Any, ...] | None = None, before_function: bool = False) -> NoReturn:
    raise UnsupportedError("npuemu does not emulate `inline`: it pastes C++ into a kernel, which here runs as Python")


def get_program_counter() -> NoReturn:
    raise UnsupportedError(
        "npuemu does not emulate `get_program_counter`: a kernel runs as Python, so it has no instruction addresses"
    )


def check_local_memory_ia(check_params: CheckLocalMemoryIAParam) -> NoReturn:
    raise UnsupportedError(
        "npuemu does not emulate `check_local_memory_ia`: the watchpoint registers are not modelled, "
        "though every access is checked against its own tensor"
    )
