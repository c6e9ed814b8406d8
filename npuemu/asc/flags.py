"""Flags and barriers between the pipes of one core. Under `insert_sync` the kernel's own are deleted."""

from typing import NamedTuple

from npuemu.asc.arguments import member, whole
from npuemu.asc.enums import HardEvent, PipeID
from npuemu.asc.program import Program, running
from npuemu.errors import Fault
from npuemu.isa.hardware import PIPES, CoreKind, Pipe
from npuemu.isa.instruction import FLAG_IDS, LIBRARY_ID, Barrier, Flag, SetFlag, WaitFlag


class _Event(NamedTuple):
    flags: tuple[Flag, ...]
    kinds: tuple[CoreKind, ...]
    """The kinds of core that have both of its pipes."""
    is_barrier: bool


def _having(*pipes: Pipe) -> tuple[CoreKind, ...]:
    return tuple(kind for kind in CoreKind if all(pipe in PIPES[kind] for pipe in pipes))


def _event(event: HardEvent) -> _Event:
    source, target = (Pipe[name] for name in event.name.split("_"))
    return _Event(tuple(Flag(source, target, i) for i in range(FLAG_IDS)), _having(source, target), source is target)


_EVENTS = {event: _event(event) for event in HardEvent}
_PLAIN = {
    kind: {
        event: flags if kind in kinds and not is_barrier else None
        for event, (flags, kinds, is_barrier) in _EVENTS.items()
    }
    for kind in CoreKind
}
"""For each kind of core, the flags of the events that join two of its pipes."""


def set_flag(event: HardEvent, event_id: int = 0) -> None:
    """For `HardEvent.X_Y`: raise the flag once X has finished all that it was given before."""
    program, event, event_id = running.get(), member(event, HardEvent, "`event`"), checked_id(event_id)
    if not program.kernel.inserts_sync:
        send_set(program, event, event_id, program.site())


def wait_flag(event: HardEvent, event_id: int = 0) -> None:
    """For `HardEvent.X_Y`: hold Y until the flag is up, then lower it. The scalar unit runs on, unless Y is S."""
    program, event, event_id = running.get(), member(event, HardEvent, "`event`"), checked_id(event_id)
    if not program.kernel.inserts_sync:
        send_wait(program, event, event_id, program.site())


def pipe_barrier(pipe: PipeID) -> None:
    """Make a pipe's later instructions wait for its earlier ones. PIPE_ALL stalls the scalar unit too."""
    program, name = running.get(), member(pipe, PipeID, "`pipe`").name.removeprefix("PIPE_")
    if name == "S":
        raise Fault("bad-value", "there is no barrier on PIPE_S", "remove it: the scalar unit runs in order")
    if program.kernel.inserts_sync:
        return
    if name == "ALL":
        send_barrier(program, Pipe.S)
    elif _runs_here(program, f"pipe_barrier({pipe.name})", _having(Pipe[name]) if name in Pipe.__members__ else ()):
        send_barrier(program, Pipe[name])


def send_barrier(program: Program, pipe: Pipe) -> None:
    barrier = Barrier(pipe)
    barrier.site = program.site()
    if program.auto_sync and not ((omits := program.core.simulation.omits) and omits(barrier)):
        program.auto_sync.barrier(pipe)
    program.core.issue(barrier)


def order(program: Program, source: Pipe, target: Pipe) -> None:
    """For libraries: make `target`'s later work wait for `source`'s so far, using none of the kernel's ids."""
    if source is target:
        send_barrier(program, source)
        return
    flag = Flag(source, target, LIBRARY_ID)
    program.core.issue(SetFlag(flag, program.site()))
    program.core.issue(WaitFlag(flag, program.site()))


def await_results(program: Program, pipe: Pipe) -> None:
    """For calls that return what `pipe` computed: stall the scalar unit until its effects so far have landed."""
    order(program, pipe, Pipe.S)
    program.core.clock += program.chip.issue_cycles
    program.core.catch_up()


def send_set(program: Program, event: HardEvent, event_id: int, site: int) -> None:
    flags = _PLAIN[program.kind][event]
    if flags is None:
        _in_place_of(program, "set_flag", event)
        return
    flag = flags[event_id]
    tally = program.tallies[flag]
    if tally.unmatched > 0:
        raise Fault(
            "double-set",
            f"{flag} is set twice with no wait between; a flag is one bit, so this is undefined and can hang a chip",
            "wait for the first set before the second, or give the second another id"
            + ("; queues take ids too, so get yours from fetch_event_id" if program.pipe else ""),
            related=((tally.site, "the earlier set"),),
        )
    tally.unmatched += 1
    tally.site = site
    program.core.issue(SetFlag(flag, site))


def send_wait(program: Program, event: HardEvent, event_id: int, site: int) -> None:
    flags = _PLAIN[program.kind][event]
    if flags is None:
        _in_place_of(program, "wait_flag", event)
        return
    flag, core = flags[event_id], program.core
    program.tallies[flag].unmatched -= 1
    core.issue(WaitFlag(flag, site, core.scene.passes))


def _in_place_of(program: Program, call: str, event: HardEvent) -> None:
    """An event of the other kind of core is skipped, and one within a pipe is a barrier. V_V's wait does nothing."""
    flags, kinds, _ = _EVENTS[event]
    pipe = flags[0].source
    if _runs_here(program, f"{call}({event.name})", kinds) and (call == "set_flag" or pipe is Pipe.FIX):
        send_barrier(program, pipe)


def checked_id(event_id: int) -> int:
    number = whole(event_id, "`event_id`")
    if not 0 <= number < FLAG_IDS:
        raise Fault(
            "field-overflow",
            f"the event id is {number}, but ids are 0 to 7, with 6 and 7 reserved",
            "use an id from 0 to 5, or take one from TPipe.alloc_event_id",
        )
    return number


def _runs_here(program: Program, call: str, kinds: tuple[CoreKind, ...]) -> bool:
    return program.kind in kinds or not program.skips(call, kinds[0] if kinds else None)
