"""Running a Matmul's C++ callbacks. matmul_callbacks.h is the other side, and names these as "callbacks:NAME".

The cube core's process is waiting for the reply to a Matmul call. It is told to run a callback first, whose calls are
replayed up to an empty record, at which it waits again.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from npuemu import asc
from npuemu.asc.adv.matmul_callbacks import DataCopyOutParams
from npuemu.asc.program import running
from npuemu.cpp.calls import local_address
from npuemu.cpp.program import current

_CALL_BACK = b"\2"
_HEAD, _BLOCK, _TILE = struct.Struct("<4Q?7x"), struct.Struct("<4i"), struct.Struct("@BHHHIH?QiiQ")


@dataclass
class _Running:
    tensor: asc.LocalTensor | None = None
    numbers: bytes = b""


def copy_in(function: int) -> Callable[..., None] | None:
    return partial(_copy_in, function) if function else None


def copy_out(function: int) -> Callable[..., None] | None:
    return partial(_copy_out, function) if function else None


def tensor() -> asc.LocalTensor | None:
    return running.get().state(_Running).tensor


def numbers() -> bytes:
    return running.get().state(_Running).numbers


def _copy_in(function: int, l1: asc.LocalTensor, gm: asc.GlobalAddress, *rest: int) -> None:
    _run(function, l1, gm, rest[4:], False, _BLOCK.pack(*rest[:4]) + bytes(_TILE.size))


def _copy_out(function: int, gm: asc.GlobalAddress, l0c: asc.LocalTensor, p: DataCopyOutParams, *words: int) -> None:
    scales = local_address(p.cbuf_workspace) if p.cbuf_workspace else 0
    _run(function, l0c, gm, words, True, bytes(_BLOCK.size) + _TILE.pack(*p[:-1], scales))


def _run(
    function: int, local: asc.LocalTensor, gm: asc.GlobalAddress, words: tuple[int, ...], is_out: bool, place: bytes
) -> None:
    program = current()
    state, pointer = program.state(_Running), program.pointers.pointer(gm._memory, gm._offset)
    state.tensor, state.numbers = local, _HEAD.pack(function, pointer, *words, is_out) + place
    before = program.at, program.calls, program.arguments
    program.process.send(_CALL_BACK)
    program.replay()
    program.at, program.calls, program.arguments = before
