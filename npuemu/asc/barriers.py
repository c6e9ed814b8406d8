"""Barriers and signals between cores: the hardware's, and those that poll a zeroed area of GM."""

from collections.abc import Callable

from npuemu.asc import crosscore
from npuemu.asc.arguments import field, operand, require_types, whole
from npuemu.asc.copies import data_copy
from npuemu.asc.flags import order, send_barrier
from npuemu.asc.identity import get_block_idx
from npuemu.asc.program import Program, running
from npuemu.asc.tensors import GlobalTensor, LocalTensor
from npuemu.asc.while_loops import While
from npuemu.errors import Fault, UsageError
from npuemu.isa.dtypes import int32
from npuemu.isa.hardware import CoreKind, Pipe, Space

__all__ = ["ib_set", "ib_wait", "notify_next_block", "sync_all", "wait_pre_block"]

_CUBES, _VECTORS_TO_CUBE, _CUBE_TO_VECTORS, _VECTORS = range(11, 15)
_SLOT = 8
"""Each core, or each event of a core, has one 32-byte block of int32 in GM."""
_MENDS = {
    "sync_all": "make every core reach the barrier, including those with no work",
    "ib_set": "take each ib_set with an ib_wait before the next",
    "ib_wait": "give it an ib_set with the same block_idx and event_id",
    "notify_next_block": "take each notification with wait_pre_block before the next",
    "wait_pre_block": "make every core reach notify_next_block",
}


def sync_all(
    gm_workspace: GlobalTensor | None = None,
    ub_workspace: LocalTensor | None = None,
    used_cores: int = 0,
    is_aiv_only: bool = True,
) -> None:
    """Wait until every vector core, or every core, has got here with all its earlier work complete."""
    program = running.get()
    if not is_aiv_only:
        program.warn(
            "portability",
            "pyasc 1.1.1 raises TypeError for sync_all(is_aiv_only=False)",
            "join cube and vector cores with cross_core_set_flag and cross_core_wait_flag",
            severity="note",
        )
    if gm_workspace is None and ub_workspace is None:
        _hardware_barrier(program, bool(is_aiv_only))
    elif gm_workspace is None or ub_workspace is None:
        raise UsageError("`sync_all` takes both of its workspaces, or neither")
    elif area := _area(program, "sync_all", gm_workspace, ub_workspace):
        arrivals = area.arrive(_me())
        for core in range(field(used_cores, "`used_cores`") or _vector_cores(program)):
            area.wait(core, lambda value: value >= arrivals)


def ib_set(
    gm_workspace: GlobalTensor, ub_workspace: LocalTensor, block_idx: int, event_id: int, is_aiv_only: bool = True
) -> None:
    """Raise event `event_id` of core `block_idx`, once its last raising has been taken."""
    program = running.get()
    if area := _area(program, "ib_set", gm_workspace, ub_workspace):
        area.flip(_event_slot(program, block_idx, event_id), 0)


def ib_wait(
    gm_workspace: GlobalTensor, ub_workspace: LocalTensor, block_idx: int, event_id: int, is_aiv_only: bool = True
) -> None:
    """Wait for event `event_id` of core `block_idx`, and lower it."""
    program = running.get()
    if area := _area(program, "ib_wait", gm_workspace, ub_workspace):
        area.flip(_event_slot(program, block_idx, event_id), 1)


def notify_next_block(gm_workspace: GlobalTensor, ub_workspace: LocalTensor) -> None:
    """Let the next core past its `wait_pre_block`."""
    program = running.get()
    area = _area(program, "notify_next_block", gm_workspace, ub_workspace)
    if area and _me() + 1 < _vector_cores(program):
        area.flip(_me(), 0)


def wait_pre_block(gm_workspace: GlobalTensor, ub_workspace: LocalTensor) -> None:
    """Wait for the `notify_next_block` of the core before. The first core goes straight on."""
    area = _area(running.get(), "wait_pre_block", gm_workspace, ub_workspace)
    if area and _me():
        area.flip(_me() - 1, 1)


def _hardware_barrier(program: Program, vectors_only: bool) -> None:
    mix = program.kernel.mix
    if vectors_only and program.skips("sync_all", CoreKind.VECTOR):
        return
    crosscore.require_mix_type(program, "sync_all")
    send_barrier(program, Pipe.S)
    if program.kind is CoreKind.CUBE:
        if mix.vector:
            crosscore.wait(program, _VECTORS_TO_CUBE)
        crosscore.signal(program, _CUBES, 0, Pipe.FIX)
        crosscore.wait(program, _CUBES)
        crosscore.signal(program, _CUBE_TO_VECTORS, 2, Pipe.MTE3)
    elif vectors_only or not mix.cube:
        crosscore.signal(program, _VECTORS, 0, Pipe.MTE3)
        crosscore.wait(program, _VECTORS)
    else:
        crosscore.signal(program, _VECTORS_TO_CUBE, 2, Pipe.MTE3)
        crosscore.wait(program, _CUBE_TO_VECTORS)


class _Area:
    """Slots in GM, reached through one block of UB."""

    def __init__(self, program: Program, call: str, gm: GlobalTensor, ub: LocalTensor) -> None:
        self._program, self._call, self._gm, self._ub = program, call, gm, ub

    def wait(self, slot: int, reached: Callable[[int], bool]) -> None:
        with While((), True, self._call, f"{_MENDS[self._call]}; and zero `gm_workspace` before the launch") as loop:
            while loop.goes_on(not reached(self._load(slot))):
                pass

    def arrive(self, slot: int) -> int:
        """Count one more barrier in a core's own slot."""
        arrivals = self._load(slot) + 1
        self._store(slot, arrivals)
        return arrivals

    def flip(self, slot: int, expected: int) -> None:
        self.wait(slot, lambda value: value == expected)
        self._store(slot, 1 - expected)

    def _store(self, slot: int, value: int) -> None:
        self._ub.set_value(0, value)
        order(self._program, Pipe.S, Pipe.MTE3)
        data_copy(self._gm[slot * _SLOT :], self._ub, _SLOT)
        send_barrier(self._program, Pipe.S)

    def _load(self, slot: int) -> int:
        data_copy(self._ub, self._gm[slot * _SLOT :], _SLOT)
        send_barrier(self._program, Pipe.S)
        value = whole(self._ub.get_value(0), "a slot")
        send_barrier(self._program, Pipe.S)
        return value


def _area(program: Program, call: str, gm: GlobalTensor, ub: LocalTensor) -> _Area | None:
    """The area, once all of this core's earlier work is complete; None on a cube core."""
    if program.skips(call, CoreKind.VECTOR):
        return None
    types = operand(gm, call, "gm_workspace", Space.GM).dtype, operand(ub, call, "ub_workspace").dtype
    require_types(call, types, {(int32, int32)})
    send_barrier(program, Pipe.S)
    return _Area(program, call, gm, ub)


def _me() -> int:
    return int(get_block_idx())


def _vector_cores(program: Program) -> int:
    return program.kernel.blocks * program.kernel.mix.vector


def _event_slot(program: Program, block_idx: int, event_id: int) -> int:
    cores = _vector_cores(program)
    if not 0 <= (core := whole(block_idx, "`block_idx`")) < cores:
        raise Fault(
            "bad-value", f"`block_idx` is {core}, and the vector cores are 0 to {cores - 1}", "name one of them"
        )
    return field(event_id, "`event_id`") * cores + core
