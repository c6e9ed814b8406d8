"""The waits at which a launch hung. They never ended, so its trace has no row for them, and only a finding tells."""

import re
from typing import NamedTuple

from npuemu.engine.launch import Launch
from npuemu.isa.hardware import Pipe

ROOM = 1.25
"""A timeline with such waits runs to this many times the launch's length."""

_ON_A_PIPE = re.compile(rf"({'|'.join(pipe.name for pipe in Pipe)}) waits for ")
_ON_A_CORE = re.compile(r"waits? here, for ")


class EndlessWait(NamedTuple):
    core: str
    pipe: Pipe
    label: str


def endless_waits(launch: Launch) -> list[EndlessWait]:
    """Those that the deadlock names. Pipes that are only held up by them are left out."""
    waits, ran = [], {run.name for run in launch.trace.runs}
    for finding in (finding for finding in launch.errors if finding.code == "deadlock"):
        lines: dict[Pipe, set[int]] = {}
        for at in finding.locations:
            if named := _ON_A_PIPE.match(at.remark):
                lines.setdefault(Pipe[named[1]], set()).add(at.line)
            elif _ON_A_CORE.search(at.remark):
                lines.setdefault(Pipe.S, set()).add(at.line)
        for pipe, numbers in lines.items():
            label = f"waits for ever, line {' or '.join(map(str, sorted(numbers)))}"
            waits += [EndlessWait(core, pipe, label) for core in finding.cores if core in ran]
    return waits
