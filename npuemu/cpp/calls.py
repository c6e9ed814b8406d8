"""The basic calls whose C++ shape differs from the kernel language's. Headers name them as "calls:NAME"."""

import os
from functools import cache
from typing import Any, NoReturn

import numpy as np
from msgspec.structs import replace

from npuemu import asc
from npuemu.asc import img2col
from npuemu.asc.arguments import bound
from npuemu.asc.console import emit
from npuemu.asc.program import running
from npuemu.asc.system import _Pointers
from npuemu.asc.tensors import space_of
from npuemu.cpp.pointers import local_pointer
from npuemu.cpp.program import current
from npuemu.errors import Fault, UnsupportedError
from npuemu.isa.dtypes import DataType, uint8

SYSTEM_WORKSPACE = 16 << 20
"""Bytes at the start of a workspace that the vendor's libraries keep for themselves."""
_MATMUL_READY = 0xF21
"""What a cube core sends before it serves a Matmul. Here the Matmul's own messages do that, and nobody waits for it."""


def unsupported(what: str) -> NoReturn:
    raise UnsupportedError(f"npuemu does not emulate {what}")


@cache
def event(source: asc.PipeID, target: asc.PipeID) -> asc.HardEvent:
    name = "_".join(pipe.name.removeprefix("PIPE_") for pipe in (source, target))
    if name not in asc.HardEvent.__members__:
        raise Fault(
            "bad-value", f"no flag leads from {source.name} to {target.name}", "use a pair that HardEvent names"
        )
    return asc.HardEvent[name]


def ffts_cross_core_sync(pipe: asc.PipeID, word: int) -> None:
    """The word has the mode from bit 4 and the flag from bit 8."""
    program = current()
    if word != _MATMUL_READY or "Matmul" not in program.kernel.names:
        asc.cross_core_set_flag(word >> 8 & 0xF, word >> 4 & 0x3, pipe)


def new_pipe() -> asc.TPipe:
    """C++ may make another once the last has been destroyed."""
    program = running.get()
    if program.pipe and program.pipe._destroyed:
        program.pipe = None
    return asc.TPipe()


def deque(queue: asc.TQueBind, tensor: asc.LocalTensor) -> Any:
    """The in-place form. Other C++ tensors may share `tensor`, so a copy is filled in."""
    return queue.deque(tensor._view() if hasattr(tensor, "memory") else tensor)


def moved(dtype: DataType, source: asc.LocalTensor, offset: int) -> asc.LocalTensor:
    tensor = asc.LocalTensor(dtype)
    tensor.set_addr_with_offset(source, offset)
    return tensor


def local_address(tensor: asc.LocalTensor) -> int:
    space = bound(tensor, "get_phy_addr", "the tensor").memory.space
    return local_pointer(space, tensor.get_phy_addr().value)


def base_address(pipe: asc.TPipe, position: asc.TPosition) -> int:
    return local_pointer(space_of(position), pipe.get_base_addr(position).value)


def to_file(tensor: asc.LocalTensor, name: bytes) -> None:
    """A path is bytes in C++, and need not be UTF-8."""
    tensor.to_file(os.fsdecode(name))


def shape_info(sides: Any, original_sides: Any, data_format: asc.DataFormat) -> asc.ShapeInfo:
    return asc.ShapeInfo(sides, original_sides or None, data_format)


def system_workspace() -> asc.GlobalAddress | None:
    """What the kernel registered, or else what the launch did."""
    program = current()
    if "set_sys_workspace" in program.state(_Pointers) and not program.kernel.invocation.user_workspace:
        return asc.get_sys_workspace()
    return _address(program.kernel.invocation.workspace)


def user_workspace() -> asc.GlobalAddress:
    program = current()
    if given := _address(program.kernel.invocation.user_workspace):
        return given
    if start := system_workspace():
        return start + SYSTEM_WORKSPACE
    raise Fault(
        "null-pointer",
        "`GetUserWorkspace` counts from the system's workspace, and this launch has none",
        "mark the kernel's workspace parameter __kfc_workspace__, or pass it to SetSysWorkspace first",
    )


def _address(pointer: int) -> asc.GlobalAddress | None:
    return asc.GlobalAddress(*current().pointers.place(pointer), uint8) if pointer else None


def set_fmatrix(l1_h: int, l1_w: int, pad_list: list[int], is_right: int) -> None:
    if is_right:
        unsupported("FMATRIX_RIGHT")
    running.get().state(img2col._Registers).feature_map = (l1_h, l1_w, *pad_list)


def load_data_3d(dst: Any, src: Any, params: asc.LoadData3DParamsV2, sets_map: bool, sets_padding: bool) -> None:
    """What the call does not set, it takes from the registers, and so writes back unchanged."""
    registers = running.get().state(img2col._Registers)
    if not sets_map:
        if not registers.feature_map:
            raise Fault("bad-value", "this load takes a feature map that nothing has set", "call SetFmatrix first")
        height, width, *pads = registers.feature_map
        params = replace(params, l1_h=height, l1_w=width, pad_list=pads)
    if not sets_padding:
        value = np.frombuffer(registers.padding.to_bytes(8, "little"), src.dtype.numpy)[0].item()
        params = replace(params, pad_value=value)
    asc.load_data(dst, src, params)


def print_text(text: bytes) -> None:
    """The C library hands over one printf in any number of pieces, so they take no time."""
    program = running.get()
    program.core.catch_up()
    emit(program, text.decode(errors="replace"))
