"""The emulator's end of a socket to a C++ process. runtime/records.cpp is the other."""

import socket
from contextlib import suppress
from typing import Any, TypeAlias

import msgspec

_Key: TypeAlias = int | bytes | tuple[Any, ...] | None
Record: TypeAlias = tuple[bytes, Any, tuple[_Key, ...], dict[str, Any] | None]
"""The call, what becomes of its result, and its arguments by position and by keyword."""

_decode = msgspec.msgpack.Decoder(list[Record]).decode


def parts(call: bytes) -> tuple[str, bytes]:
    """A record's op, which is empty at a kernel's end, and its return addresses."""
    op, _, stack = call.partition(b"\0")
    return op.decode(), stack


class Channel:
    def __init__(self) -> None:
        self._socket, self.far_end = socket.socketpair()
        self._socket.settimeout(None)
        self._stream = self._socket.makefile("rb", 1 << 16)

    def batch(self) -> list[Record]:
        """The next calls. There are none once the process has ended, or if it has overwritten its own records."""
        try:
            size = int.from_bytes(self._stream.read(4), "little")
            return _decode(self._stream.read(size)) if size else []
        except (ConnectionError, msgspec.DecodeError):
            return []

    def send(self, data: bytes) -> None:
        with suppress(ConnectionError):  # the next batch will say that the process has ended
            self._socket.sendall(data, socket.MSG_NOSIGNAL)

    def close(self) -> None:
        """A core's process ends by itself at its next call."""
        self._stream.close()
        self._socket.close()
        self.far_end.close()

    def __del__(self) -> None:
        """A core may have been started ahead of a launch that then failed."""
        if hasattr(self, "_stream"):
            self.close()
