"""What pyasc's launcher does with compiled binaries and device pointers. npuemu has neither, and refuses it all."""

from collections.abc import Iterable
from typing import Any, NoReturn

from npuemu.asc.lib.runtime.support import CoreType, Function, Kernel, MallocPolicy, Memory, MemoryType, Stream
from npuemu.errors import UnsupportedError

_MEMORY = "there are no device pointers, so pass arrays to the kernel, which updates them in place"
_BINARIES = "there are no compiled binaries, so launch with `kernel[blocks](...)`"
_PROFILER = "there is no profiler to drive, and every launch carries its own trace"


def _refuse(call: str, reason: str) -> NoReturn:
    raise UnsupportedError(f"npuemu does not emulate `{call}`: {reason}")


def malloc(
    size: int,
    memory_type: MemoryType = MemoryType.RT_MEMORY_DEFAULT,
    policy: MallocPolicy = MallocPolicy.RT_MEMORY_POLICY_NONE,
) -> NoReturn:
    _refuse("malloc", _MEMORY)


def free(mem_handle: Memory) -> NoReturn:
    _refuse("free", _MEMORY)


def free_mem() -> NoReturn:
    _refuse("free_mem", _MEMORY)


def memcpy(mem_dst_handle: Memory, dst_nbytes: int, mem_src_handle: Memory, src_nbytes: int, kind: Any) -> NoReturn:
    _refuse("memcpy", _MEMORY)


def copy_data_to_device(src_mem_handle: Memory, nbytes: int) -> NoReturn:
    _refuse("copy_data_to_device", _MEMORY)


def copy_data_from_device(mem_dst_handle: Memory, mem_src_handle: Memory, nbytes: int) -> NoReturn:
    _refuse("copy_data_from_device", _MEMORY)


def c2c_ctrl_addr() -> NoReturn:
    _refuse("c2c_ctrl_addr", _BINARIES)


def register_device_binary_kernel(kernel_binary: bytes, core_type_id: int) -> NoReturn:
    _refuse("register_device_binary_kernel", _BINARIES)


def unregister_device_binary_kernel(kernel_handle: Kernel) -> NoReturn:
    _refuse("unregister_device_binary_kernel", _BINARIES)


def register_function(kernel_handle: Kernel, fn_name: str, mode: int) -> NoReturn:
    _refuse("register_function", _BINARIES)


def launch_kernel(
    fn_handle: Function,
    block_num: int,
    args: Iterable[Any],
    num_args: int | None = None,
    sm_desc: int | None = None,
    stream_handle: Stream | None = None,
) -> NoReturn:
    _refuse("launch_kernel", _BINARIES)


def magic_elf_value(core_type: CoreType) -> NoReturn:
    _refuse("magic_elf_value", _BINARIES)


def msprof_task_type(core_type: CoreType) -> NoReturn:
    _refuse("msprof_task_type", _PROFILER)


def set_pro_switch(command_type: Any, device_id: int | None = None, conf: int = 31) -> NoReturn:
    _refuse("set_pro_switch", _PROFILER)


def npu_utils() -> NoReturn:
    _refuse("npu_utils", _PROFILER)


def call_print_interface(*args: Any) -> NoReturn:
    _refuse("call_print_interface", "there is no dump buffer to decode, because kernels print as they run")
