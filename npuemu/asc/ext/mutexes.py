"""The Ascend 950's mutexes, which pass a buffer from pipe to pipe in the order of the program.

An unlock is the set of a flag of its own, and the next lock of that id on another pipe is the wait.
"""

from dataclasses import dataclass, field
from functools import partial

from npuemu.asc import arguments
from npuemu.asc.enums import PipeID
from npuemu.asc.features import require
from npuemu.asc.program import Program, running
from npuemu.asc.scalars import PlainValue, Runtime
from npuemu.errors import Fault
from npuemu.isa.dtypes import uint8
from npuemu.isa.hardware import PIPES, CoreKind, Pipe
from npuemu.isa.instruction import Flag, SetFlag, WaitFlag

MUTEXES = 28


class _Release(Flag):
    """Unlike other flags it is never shared, since a set cannot know which pipe will wait for it."""

    __slots__ = ()

    def __new__(cls, pipe: Pipe, mutex: int) -> "_Release":
        flag = object.__new__(cls)
        flag.source = flag.target = pipe
        flag.id, flag.name = -1, f"mutex {mutex}"
        flag.set_name, flag.wait_name = f"mutex_unlock {mutex}", f"mutex_lock {mutex}"
        return flag


@dataclass
class _Mutexes:
    held: dict[int, tuple[Pipe, int]] = field(default_factory=dict)
    """The pipe and the site of each lock that has no unlock yet."""
    released: dict[int, Flag] = field(default_factory=dict)
    allocated: set[int] = field(default_factory=set)
    is_watched: bool = False


def mutex_lock(pipe: PipeID, mutex_id: int) -> None:
    """Hold `pipe` until the earlier holder of this id has unlocked it. Two sections on one pipe are not ordered."""
    program, number, own = _checked("mutex_lock", pipe, mutex_id)
    if own is None:
        return
    state = program.state(_Mutexes)
    if holder := state.held.get(number):
        raise Fault(
            "mutex",
            f"mutex {number} is locked again before {holder[0].name} has unlocked it, which hangs a chip",
            "unlock it first, or give this section another id",
            related=((holder[1], "locked here"),),
        )
    state.held[number] = own, program.site()
    if not state.is_watched:
        state.is_watched = True
        program.at_exit.append(partial(_require_unlocked, state))
    if (flag := state.released.pop(number, None)) and flag.source is not own:
        wait = WaitFlag(flag, program.site(), program.core.scene.passes)
        wait.pipe = own
        program.core.issue(wait)
    else:
        program.core.clock += program.chip.issue_cycles


def mutex_unlock(pipe: PipeID, mutex_id: int) -> None:
    """Pass the mutex on once `pipe` has finished its work so far."""
    program, number, own = _checked("mutex_unlock", pipe, mutex_id)
    if own is None:
        return
    state = program.state(_Mutexes)
    holder = state.held.pop(number, None)
    if holder is None or holder[0] is not own:
        raise Fault(
            "mutex",
            f"{own.name} unlocks mutex {number}, which {f'{holder[0].name} holds' if holder else 'is not locked'}",
            "follow each lock with an unlock of that id on the same pipe",
            related=((holder[1], "locked here"),) if holder else (),
        )
    state.released[number] = flag = _Release(own, number)
    program.core.issue(SetFlag(flag, program.site()))


def alloc_mutex_id() -> Runtime:
    """The lowest id that has not been allocated."""
    program = running.get()
    require(program, "mutex", "mutexes")
    allocated = program.state(_Mutexes).allocated
    if len(allocated) == MUTEXES:
        raise Fault("out-of-events", f"all {MUTEXES} mutex ids are taken", "give some back with release_mutex_id")
    number = min(set(range(MUTEXES)) - allocated)
    allocated.add(number)
    return PlainValue(number, uint8)


def release_mutex_id(mutex_id: int) -> None:
    program = running.get()
    require(program, "mutex", "mutexes")
    number, allocated = arguments.field(mutex_id, "`mutex_id`", MUTEXES - 1), program.state(_Mutexes).allocated
    if number not in allocated:
        raise Fault("mutex", f"mutex id {number} is released, but is not allocated", "release what alloc_mutex_id gave")
    allocated.remove(number)


def _checked(call: str, pipe: PipeID, mutex_id: int) -> tuple[Program, int, Pipe | None]:
    """The pipe is None if it belongs to the other kind of core."""
    program, name = running.get(), arguments.member(pipe, PipeID, "`pipe`").name.removeprefix("PIPE_")
    require(program, "mutex", "mutexes")
    number = arguments.field(mutex_id, "`mutex_id`", MUTEXES - 1)
    if name not in Pipe.__members__:
        raise Fault("bad-value", f"`{call}` cannot take {pipe.name}", "name the one pipe that uses the buffer")
    other = CoreKind.CUBE if program.kind is CoreKind.VECTOR else CoreKind.VECTOR
    is_here = Pipe[name] in PIPES[program.kind] or not program.skips(f"{call}({pipe.name})", other)
    return program, number, Pipe[name] if is_here else None


def _require_unlocked(state: _Mutexes) -> None:
    for number, (pipe, site) in state.held.items():
        raise Fault(
            "mutex",
            f"{pipe.name} still holds mutex {number} when the kernel ends, so the next lock of it would hang",
            "follow each lock with an unlock of that id on the same pipe",
            related=((site, "locked here"),),
        )
