"""Explaining a core that can go no further."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from npuemu.checks.findings import Findings
from npuemu.isa.hardware import Pipe
from npuemu.isa.instruction import Await, Barrier, Flag, Instruction, SetFlag, WaitFlag
from npuemu.trace.record import CoreRun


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
    heads = [queue[0] for pipe, queue in core.queues.items() if queue and queue[0].pipe is pipe]
    waits = [head for head in heads if isinstance(head, WaitFlag)]
    waits.sort(key=lambda wait: wait.issued)
    pending = {
        wait.flag: next((i for i in core.queues[wait.flag.source] if _sets(i, wait.flag)), None) for wait in waits
    }
    marks = []
    for wait in waits:
        times = core.sets.get(wait.flag, 0)
        marks.append((wait.site, f"{wait.pipe.name} waits for {wait.flag}, set {times} times so far"))
        if queued := pending[wait.flag]:
            marks.append((queued.site, f"the next set is queued behind the wait of {queued.pipe.name}"))
    for held in core.queues[Pipe.S]:
        if isinstance(held, Barrier) and held.pipe is Pipe.S:
            marks.append((held.site, "S waits for every pipe to finish"))
        elif isinstance(held, Await):
            marks.append((held.site, f"S waits for {held.counter}"))
        elif held not in waits:
            marks.append((held.site, f"S waits for room in the queue of {held.pipe.name}"))

    unset = next((wait for wait in waits if not pending[wait.flag]), None)
    if unset is None:
        first = waits[0]
        message = f"{first.pipe.name} waits for {first.flag}, whose set is held up by that very wait"
        fix = (
            "if the wait is for a buffer that starts out free, set the flag once before the loop and wait "
            "for it once after; otherwise issue the set before the wait that blocks it"
        )
    else:
        message = f"{unset.pipe.name} waits for {unset.flag}, and no set_flag for it is on its way"
        fix = "give every wait_flag one set_flag with the same event and id, issued before the queue fills"
        for near in core.raised:
            if {near.flag.source, near.flag.target} == {unset.flag.source, unset.flag.target}:
                marks.append((near.site, f"sets {near.flag}, which no wait has taken"))
                fix = f"make the set and the wait agree: one has {near.flag}, the other {unset.flag}"
                break
    findings.report("fatal", "deadlock", message, fix, marks, core.run)


def _sets(instruction: Instruction, flag: Flag) -> bool:
    return isinstance(instruction, SetFlag) and instruction.flag == flag
