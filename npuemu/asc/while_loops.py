"""`while` loops, which may poll GM, and may never end."""

import sys
from enum import Enum
from types import FrameType, FunctionType, ModuleType
from typing import Any, NoReturn, Self

from npuemu.asc.program import running
from npuemu.asc.scalars import PlainValue
from npuemu.asc.tensors import GlobalAddress
from npuemu.checks.stranded import FEWER_BLOCKS, later_round
from npuemu.engine.core import Core
from npuemu.errors import Fault
from npuemu.isa.dtypes import DataType
from npuemu.isa.memory import Tensor

_PASSES_A_LOOK = 64
_FULLY_SHOWN = (int, float, str, type(None), type, Enum, DataType, ModuleType, FunctionType, PlainValue, GlobalAddress)
_spinning: dict[Core, int] = {}
"""The site of each running core that is in a poll which sees no change."""


class While:
    """One execution of a loop: `with While(names, polls) as loop: while loop.goes_on(test): ...`.

    `names` are the variables on which its progress depends. If it `polls`, its small reads of GM are
    synchronisation, and not races. A library's loop gives its `call` and the `fix` for a hang, and counts no passes.
    """

    def __init__(self, names: tuple[str, ...], polls: bool, call: str = "", fix: str = "") -> None:
        self._call, self._fix = call, fix
        self._names = names
        self._polls = polls
        self._passes = 0
        self._state: object = None
        self._still_since = 0.0

    def __enter__(self) -> Self:
        self._program = program = running.get()
        self._outer = program.core.scene.passes
        self._counted = program.core.count
        program.polling += self._polls
        self._had_copied_out = program.has_copied_out
        program.has_copied_out &= not self._polls
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        program = self._program
        program.polling -= self._polls
        program.has_copied_out |= self._had_copied_out
        program.core.spinning_at = None
        _spinning.pop(program.core, None)
        program.leave_loop(self._outer, early=failure is not None)

    def goes_on(self, test: object) -> bool:
        if not test:
            return False
        core = self._program.core
        self._passes += 1
        if not self._call:
            core.scene.passes = (*self._outer, self._passes)
        core.clock += core.arithmetic_cycles
        if not self._passes % _PASSES_A_LOOK:
            self._look(sys._getframe(1))
        return True

    def _look(self, frame: FrameType) -> None:
        """A loop is endless if its state recurs while nothing else on the chip can change what it reads."""
        program, core = self._program, self._program.core
        simulation = core.simulation
        core.catch_up()
        scope = frame.f_globals | dict(frame.f_locals)
        state = (simulation.stores * self._polls, program.changes * self._polls)
        state += tuple(_state(scope.get(name)) for name in self._names)  # type: ignore[assignment]
        still, self._state = state == self._state, state
        core.spinning_at = simulation.stores if still else None
        if still and not self._polls:
            names = ", ".join(f"`{name}`" for name in self._names if name in frame.f_locals)
            raise Fault(
                "endless-loop",
                f"this loop never ends, because nothing that its test depends on changes{names and ': '}{names}",
                "advance one of its variables in the body",
            )
        if still:
            _spinning[core] = program.site()
        patient = self._polls and simulation.others_progress(core)
        if not patient:
            simulation.steps += _PASSES_A_LOOK + core.count - self._counted
        self._counted = core.count
        if patient or not still:
            self._still_since = core.clock
        elif core.clock - self._still_since > 4 * program.chip.cross_core_cycles:
            self._hang()
        if simulation.steps > simulation.max_steps:
            raise Fault(
                "step-limit",
                f"`while` loops have taken more than the limit of {simulation.max_steps} steps",
                "check that the loop can end; if it does, raise max_steps on the Device, or --max-steps",
            )

    def _hang(self) -> NoReturn:
        core = self._program.core
        simulation = core.simulation
        others: dict[int, list[str]] = {}
        for other in simulation.cores.values():
            if other is not core and other in _spinning:
                others.setdefault(_spinning[other], []).append(other.run.name)
        polling = [
            (site, f"{first}{f' and {len(rest)} more' if rest else ''}: polling here")
            for site, (first, *rest) in others.items()
        ]
        late = simulation.kernel.blocks - len({run.block for run in simulation.recorder.runs})
        fix = self._fix or "make the core that should store the awaited value reach that store, with the same address"
        raise Fault(
            "deadlock",
            f"{f'`{self._call}`' if self._call else 'this loop'} polls for ever: "
            "every other core has finished, is waiting, or is polling too",
            FEWER_BLOCKS if late else fix,
            details=(later_round(late),) if late else (),
            related=(*polling, *simulation.whereabouts(core)),
        )


def _state(value: Any) -> object:
    """Something that compares equal for as long as a variable is unchanged; for an opaque object, never."""
    if (
        isinstance(value, (*_FULLY_SHOWN, Tensor))
        or hasattr(value, "__wrapped__")
        or hasattr(value, "__struct_fields__")
    ):
        return repr(value)
    return object()
