"""The emulator's end of a socket to a C++ process. runtime/records.cpp is the other."""

import socket
import struct
from contextlib import suppress
from typing import Any, TypeAlias

import msgspec

Run: TypeAlias = tuple[bytes, list[Any]]
"""Some calls in a row: their shape, and the values of all their arguments. routines.py carries them out."""

_HEAD = struct.Struct("=I?")
_decode = msgspec.msgpack.Decoder(list[Run]).decode


class Channel:
    def __init__(self) -> None:
        self._socket, self.far_end = socket.socketpair()
        self._socket.settimeout(None)
        self._stream = open(self._socket.fileno(), "rb", 1 << 16, closefd=False)  # noqa: SIM115 (until `close`)
        self.has_returned = False
        """Whether the latest batch was a kernel's last. Then the channel can serve another core."""

    def batch(self) -> list[Run]:
        """The next runs. There are none once the process has ended, or if it has overwritten its own records."""
        try:
            size, is_last = _HEAD.unpack(self._stream.read(_HEAD.size))
            runs, self.has_returned = _decode(self._stream.read(size)), is_last
        except (ConnectionError, struct.error, msgspec.DecodeError):
            return []
        return runs

    def send(self, data: bytes) -> bool:
        """False if the process has ended, as the next batch will say too."""
        with suppress(ConnectionError):
            self._socket.sendall(data, socket.MSG_NOSIGNAL)
            return True
        return False

    def close(self) -> None:
        """A core's process ends by itself at its next call."""
        self._stream.close()
        self._socket.close()
        self.far_end.close()

    def __del__(self) -> None:
        """A core may have been started ahead of a launch that then failed."""
        if hasattr(self, "_stream"):
            self.close()
