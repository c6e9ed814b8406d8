"""Explaining a core that can go no further."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from npuemu.checks.findings import Findings
from npuemu.checks.scene import in_pass
from npuemu.isa.hardware import Pipe
from npuemu.isa.instruction import Await, Barrier, Flag, Instruction, SetFlag, WaitFlag
from npuemu.trace.record import CoreRun

_PRIME = (
    "if the wait is for a buffer that starts out free, set the flag once before the loop and wait for it once after"
)


class Standstill(NamedTuple):
    """What one core had left to do when nothing on the chip could move."""

    run: CoreRun
    queues: Mapping[Pipe, Sequence[Instruction]]
    """Instructions that were issued and never finished. The scalar pipe's is the one it is held at."""
    sets: Mapping[Flag, int]
    """How often each flag was raised."""
    raised: Sequence[SetFlag]
    """Sets that no wait has consumed."""


def report_deadlock(findings: Findings, core: Standstill) -> None:
    """Report the waits that cause the hang, and leave out those that are only held up by them."""
    heads = [queue[0] for pipe, queue in core.queues.items() if queue and queue[0].pipe is pipe]
    waits = sorted((head for head in heads if isinstance(head, WaitFlag)), key=lambda wait: wait.issued)
    pending = {wait: next((i for i in core.queues[wait.flag.source] if _sets(i, wait.flag)), None) for wait in waits}
    unset = next((wait for wait in waits if not pending[wait]), None)
    message, fix, marks = _never_set(core, unset) if unset else _circular(core, pending)
    findings.report("fatal", "deadlock", message, fix, marks, core.run)


def _never_set(core: Standstill, wait: WaitFlag) -> tuple[str, str, list[tuple[int, str]]]:
    marks = [_waiting(core, wait)]
    fix = f"give it a set_flag with the same event and id; {_PRIME}"
    awaited = {i.flag for queue in core.queues.values() for i in queue if isinstance(i, WaitFlag)}
    strays = [up for up in core.raised if core.sets[up.flag] == 1 and up.flag not in awaited]
    if near := next((up for up in strays if _resemble(up.flag, wait.flag)), None):
        marks.append((near.site, f"sets {near.flag}, which no wait has taken"))
        fix = f"make the set and the wait agree: one has {near.flag}, the other {wait.flag}"
    for held in core.queues[Pipe.S]:
        if isinstance(held, Barrier) and held.pipe is Pipe.S:
            reason = "every pipe to finish"
        elif isinstance(held, Await | WaitFlag) and held.pipe is Pipe.S:
            reason = str(held.counter if isinstance(held, Await) else held.flag)
        else:
            reason = f"room in the queue of {held.pipe.name}"
        if held is not wait:
            marks.append((held.site, f"S waits for {reason}, and issues nothing further"))
    return f"{wait.pipe.name} waits for {wait.flag}, and no set_flag for it is on its way", fix, marks


def _circular(
    core: Standstill, pending: Mapping[WaitFlag, Instruction | None]
) -> tuple[str, str, list[tuple[int, str]]]:
    """Every set is queued behind a wait, so following them leads into a cycle."""
    head_of = {wait.pipe: wait for wait in pending}
    path = [next(iter(pending))]
    while (holder := head_of[path[-1].flag.source]) not in path:
        path.append(holder)
    cycle = path[path.index(holder) :]
    earliest = cycle.index(min(cycle, key=lambda wait: wait.issued))
    cycle, marks = cycle[earliest:] + cycle[:earliest], []
    for wait in cycle:
        marks.append(_waiting(core, wait))
        if (queued := pending[wait]) and queued.issued > wait.issued:
            marks.append((queued.site, f"the next set is queued behind the wait of {queued.pipe.name}"))
    first = cycle[0]
    message = f"{first.pipe.name} waits for {first.flag}, whose set is held up by that very wait\n"
    message += f"{first.pipe.name} waits for {', which waits for '.join(wait.flag.source.name for wait in cycle)}"
    return message, f"{_PRIME}; otherwise issue the set before the wait that blocks it", marks


def _waiting(core: Standstill, wait: WaitFlag) -> tuple[int, str]:
    times = core.sets.get(wait.flag, 0)
    so_far = "once" if times == 1 else f"{times} times"
    return wait.site, f"{wait.pipe.name} waits for {wait.flag}, set {so_far} so far{in_pass(wait.passes)}"


def _resemble(a: Flag, b: Flag) -> bool:
    """Whether one slip of the pen separates two flags: the id, the direction or one pipe."""
    shared = {a.source, a.target} & {b.source, b.target}
    return len(shared) == 2 or (a.id == b.id and (a.source is b.source or a.target is b.target))


def _sets(instruction: Instruction, flag: Flag) -> bool:
    return isinstance(instruction, SetFlag) and instruction.flag == flag
