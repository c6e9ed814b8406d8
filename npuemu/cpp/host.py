"""Running a program's `main()` in a child process. Its headers name the functions here as "host:NAME"."""

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import closing
from contextvars import ContextVar
from typing import Any, NoReturn

import numpy as np

from npuemu.cpp.binary import Binary
from npuemu.cpp.channel import Channel
from npuemu.cpp.device_memory import Allocation, DeviceMemory
from npuemu.cpp.launching import CppLaunching, Invocation
from npuemu.cpp.lines import CppSite
from npuemu.cpp.pointers import GM_END, GM_START
from npuemu.cpp.processes import start
from npuemu.cpp.routines import Call, Routines
from npuemu.cpp.values import Caller
from npuemu.engine.device import current_device, launch
from npuemu.errors import Fault, UnsupportedError, UsageError


class _Host:
    def __init__(self, binary: Binary) -> None:
        self.binary = binary
        self.memory = DeviceMemory(int(current_device().chip.hbm_gib * 2**30))
        self.at = Call("", b"", (), ())
        """The running call, whose line is looked for only if it is wanted."""
        self.calls = ()
        self.arguments: Sequence[Any] = ()

    def site(self) -> CppSite | None:
        return next(iter(self.binary.sites(self.at.stack, self.at.op)), None)


_host: ContextVar[_Host] = ContextVar("host")


def run_main(binary: Binary, arguments: Sequence[str]) -> None:
    """Launches go to the current device. As in a script, a failed one raises; so does a status other than 0."""
    host = _Host(binary)
    token = _host.set(host)
    sys.stdout.flush()
    with closing(Channel()) as channel:
        with channel.far_end:
            process = start(binary.path, arguments, "NPUEMU_HOST_SOCKET", channel.far_end)
        try:
            Routines(lambda call: (call, ())).replay(host, Caller(), channel)
            status = process.wait()
        except (UsageError, UnsupportedError) as error:
            raise _located(error, host) from None
        finally:
            process.kill()
            process.wait()
            _host.reset(token)
    if status == -signal.SIGINT:
        raise KeyboardInterrupt
    if status == -signal.SIGPIPE:
        raise BrokenPipeError
    if status:
        ending = f"exited with status {status}" if status > 0 else f"was ended by a signal: {signal.strsignal(-status)}"
        raise SystemExit(f"the program {ending}")


def _located(error: Exception, host: _Host) -> BaseException:
    """An error of the host's own call, with its line. One from within a launch has a finding already."""
    if getattr(error, "is_of_kernel", False) or not (site := host.site()):
        return error
    place = f"\n  {os.path.basename(site.file)}:{site.line}  {site.text()}"
    if isinstance(error, Fault):
        return SystemExit(f"error[{error.code}]: {error.message}{place}\n  fix: {error.fix}")
    return type(error)(f"{error}{place}")


def launch_kernel(kernel: str | None, entry: int, closure: bytes, pointers: list[int], blocks: int) -> None:
    host = _host.get()
    if kernel is None:
        raise UsageError("only a __global__ function can be launched with <<<>>>")
    function = host.binary.globals[kernel][1]
    given = dict(zip(filter(None, function.parameters), pointers, strict=True))
    names: dict[Allocation, str] = {}
    for name, pointer in given.items():
        is_workspace = name == function.workspace or "workspace" in name.lower()
        if allocation := host.memory.find(pointer):
            names.setdefault(allocation, name)
            if is_workspace:
                allocation.make_workspace()
        elif pointer and not is_workspace:  # programs that need no workspace often leave its pointer unset
            is_freed = GM_START <= pointer < GM_END
            raise UsageError(
                f"`{name}` of `{function.name}` points to "
                + ("device memory that has been freed" if is_freed else "host memory, which a kernel cannot reach")
                + "; pass memory from aclrtMalloc"
            )
    for allocation in host.memory.reached(pointers, closure):
        allocation.is_fresh = False
        if allocation not in names:
            names[allocation] = allocation.name + f"#{len(names)}" * (allocation.name in names.values())
    arrays, starts = {n: a.data for a, n in names.items()}, {n: a.start for a, n in names.items()}
    workspace = given.get(function.workspace or "workspace", 0)
    launching = CppLaunching(host.binary, blocks, Invocation(kernel, entry, closure, arrays, starts, workspace))
    try:
        launch(launching)
    except (UsageError, UnsupportedError) as error:
        vars(error)["is_of_kernel"] = any(str(error).startswith(site.file) for site in launching.sites)
        raise
    finally:
        sys.stdout.flush()


def not_launched(kernel: str) -> NoReturn:
    name = kernel.partition(":")[0]
    raise UsageError(
        f"the kernel `{name}` was called like a function; launch it with {name}<<<blocks, 0, stream>>>(...)"
    )


def no_main() -> NoReturn:
    raise UsageError("the program has no main(); to launch one of its kernels from Python, use npuemu.cpp.load")


def core_count(is_vector: bool) -> int:
    chip = current_device().chip
    return chip.vector_cores if is_vector else chip.cube_cores


def chip_name(size: int) -> bytes:
    return current_device().chip.name.encode()[: size - 1].ljust(size, b"\0")


def aclrt_malloc(size: int) -> int:
    site = _host.get().site()
    return _host.get().memory.allocate(size, (site and site.argument(0, "")) or "memory")


def aclrt_free(pointer: int) -> None:
    if pointer:
        _host.get().memory.free(pointer)


def aclrt_memcpy(target: int, room: int, source: int, size: int) -> int:
    """The kind of a copy, which is made here if it is within the device. Few programs check, so a mistake raises."""
    memory = _host.get().memory
    if size > room:
        raise UsageError(f"aclrtMemcpy is asked to put {size:,} bytes into {room:,}")
    kind = 2 * (GM_START <= source < GM_END) + (GM_START <= target < GM_END)
    read = memory.span(source, size, "the source of aclrtMemcpy") if size and kind & 2 else None
    written = memory.span(target, size, "the destination of aclrtMemcpy", True) if size and kind & 1 else None
    if read is not None and written is not None:
        written[...] = read
    return kind


def aclrt_memset(pointer: int, room: int, value: int, size: int) -> bool:
    """False if it is host memory, which the program sets for itself."""
    if size > room:
        raise UsageError(f"aclrtMemset is asked to set {size:,} bytes of {room:,}")
    if is_device := GM_START <= pointer < GM_END:
        _host.get().memory.span(pointer, size, "what aclrtMemset sets", True)[...] = value & 0xFF
    return is_device


def write(pointer: int, data: bytes) -> None:
    _host.get().memory.span(pointer, len(data), "the destination")[...] = np.frombuffer(data, np.uint8)


def read(pointer: int, size: int) -> bytes:
    return _host.get().memory.span(pointer, size, "the source").tobytes()
