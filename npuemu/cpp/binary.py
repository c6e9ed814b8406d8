"""A built program: its kernels, the lines of its code, and the process from which its cores are forked."""

import os
import socket
import struct
import subprocess
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from npuemu.cpp.build import executable
from npuemu.cpp.channel import Channel
from npuemu.cpp.lines import CppSite, refresh, site_of
from npuemu.cpp.rewrite import Global, Unit
from npuemu.errors import UsageError


class Identity(NamedTuple):
    """`npuemu::Identity` of builtins.h."""

    kind: int
    block: int
    blocks: int
    sub_block: int
    ratio: int


class Binary:
    def __init__(self, units: Sequence[Unit]) -> None:
        self.units = units
        self.path = executable(units)
        self.globals: dict[str, tuple[Unit, Global]] = {
            function.key: (unit, function) for unit in units for function in unit.globals
        }
        self._users_files = {file for unit in units for file in unit.files}
        for file in self._users_files:
            refresh(file)
        self._places: dict[int, tuple[str, int]] = {}
        self._stacks: dict[tuple[bytes, str], tuple[CppSite, ...]] = {}
        self._on_line: dict[tuple[str, int, str], dict[int, int]] = {}
        self._running: _Processes | None = None
        self._turn = threading.Lock()

    def ready(self) -> Self:
        """Start now what the first launch would have to wait for."""
        with self._turn:
            self._processes().places([0x400000])  # addr2line reads the program at its first question
        return self

    def start_core(self, identity: Identity, entry: int, closure: bytes) -> Channel:
        """Run the function at `entry` in a new process."""
        channel = Channel()
        with self._turn, channel.far_end:
            self._processes().fork(channel.far_end)
        channel.send(struct.pack("=5q2Q", *identity, entry, len(closure)) + closure)
        return channel

    def sites(self, stack: bytes, op: str) -> tuple[CppSite, ...]:
        """The user's calls among some return addresses, innermost first."""
        if (stack, op) not in self._stacks:
            addresses = memoryview(stack).cast("I").tolist()
            with self._turn:
                if new := [address for address in addresses if address not in self._places]:
                    self._places.update(zip(new, self._processes().places(new), strict=True))
            users = [address for address in addresses if self._places[address][0] in self._users_files]
            self._stacks[stack, op] = tuple(self._site(address, "" if i else op) for i, address in enumerate(users))
        return self._stacks[stack, op]

    def _site(self, address: int, op: str) -> CppSite:
        """Like calls on one line are taken to be reached from left to right."""
        seen = self._on_line.setdefault((*self._places[address], op), {})
        return site_of(*self._places[address], op, seen.setdefault(address, len(seen)))

    def _processes(self) -> "_Processes":
        if self._running is None or not self._running.is_usable():
            if not self.path.is_file():  # the cache was emptied
                self.path = executable(self.units)
            self._running = _Processes(self.path)
        return self._running


class _Processes:
    """Both end when their input is closed. Ctrl-C reaches neither, since they leave our process group."""

    def __init__(self, path: Path) -> None:
        self._owner = os.getpid()
        self._control, far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with far_end:
            quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "start_new_session": True}
            self._device = start(path, [], "NPUEMU_DEVICE_SOCKET", far_end, **quiet)
        self._finder = subprocess.Popen(
            ["addr2line", "-e", path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )
        weakref.finalize(self, _end, self._owner, self._control, self._device, self._finder)

    def is_usable(self) -> bool:
        return self._owner == os.getpid() and self._device.poll() is None and self._finder.poll() is None

    def fork(self, far_end: socket.socket) -> None:
        try:
            socket.send_fds(self._control, [b"."], [far_end.fileno()], socket.MSG_NOSIGNAL)
        except ConnectionError:  # the core will be found to have ended without a word
            self._device.wait()

    def places(self, addresses: list[int]) -> list[tuple[str, int]]:
        finder = self._finder
        assert finder.stdin and finder.stdout
        try:
            finder.stdin.write("".join(f"{address - 1:x}\n" for address in addresses).encode())
            finder.stdin.flush()
            answers = [os.fsdecode(finder.stdout.readline()).rpartition(":") for _ in addresses]
        except BaseException:  # or the next question would get these answers
            finder.kill()
            finder.wait()
            raise
        return [(os.path.normpath(f), int(n.split()[0])) if n[:1].isdigit() else ("", 0) for f, _, n in answers]


def start(
    path: Path, arguments: Sequence[str], role: str, far_end: socket.socket, **options: Any
) -> "subprocess.Popen[bytes]":
    """Start a built program. `role` is the environment variable that tells it what to be, and where we listen."""
    environment = os.environ | {role: str(far_end.fileno())}
    try:
        return subprocess.Popen(
            arguments or [str(path)], executable=path, env=environment, pass_fds=[far_end.fileno()], **options
        )
    except OSError as error:
        raise UsageError(
            f"cannot start {path}: {error.strerror}; delete it, or set NPUEMU_CACHE to a folder where programs may run"
        ) from None


def _end(owner: int, control: socket.socket, *processes: "subprocess.Popen[bytes]") -> None:
    control.close()
    for process in processes if owner == os.getpid() else ():
        process.kill()
        with process:
            pass
