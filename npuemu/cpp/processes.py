"""The processes of a built program: the device, from which cores are forked, and addr2line, which finds lines."""

import os
import socket
import struct
import subprocess
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from npuemu.cpp.channel import Channel, Run
from npuemu.errors import UsageError

_MAX_IDLE = 8


class Identity(NamedTuple):
    """`npuemu::Identity` of builtins.h."""

    kind: int
    block: int
    blocks: int
    sub_block: int
    ratio: int


class CoreProcess:
    """One core's use of a channel, which it gives back as soon as the kernel's last calls have arrived."""

    def __init__(self, channel: Channel, idle: list[Channel]) -> None:
        self._channel, self._idle, self._is_given_back = channel, idle, False
        self.send = channel.send

    def batch(self) -> list[Run]:
        if self._is_given_back:
            return []
        runs = self._channel.batch()
        if self._channel.has_returned and len(self._idle) < _MAX_IDLE:
            self._channel.has_returned, self._is_given_back = False, True
            self._idle.append(self._channel)
        return runs

    def close(self) -> None:
        if not self._is_given_back:
            self._channel.close()


class Processes:
    """Both end when their input is closed. Ctrl-C reaches neither, since they leave our process group."""

    def __init__(self, path: Path) -> None:
        self._owner = os.getpid()
        self._idle: list[Channel] = []
        """At each, a fresh process is waiting to be a core."""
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

    def start_core(self, identity: Identity, entry: int, closure: bytes) -> CoreProcess:
        request = struct.pack("=5q2Q", *identity, entry, len(closure)) + closure
        while self._idle:
            if (channel := self._idle.pop(0)).send(request):
                return CoreProcess(channel, self._idle)
        channel = Channel()
        with channel.far_end:
            try:
                socket.send_fds(self._control, [b"."], [channel.far_end.fileno()], socket.MSG_NOSIGNAL)
            except ConnectionError:  # the core will be found to have ended without a word
                self._device.wait()
        channel.send(request)
        return CoreProcess(channel, self._idle)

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
