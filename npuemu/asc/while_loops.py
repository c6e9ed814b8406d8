"""`while` loops, which may poll GM, and may never end."""

import sys
from enum import Enum
from types import FrameType, FunctionType, ModuleType
from typing import Any, Self

from npuemu.asc.program import running
from npuemu.asc.scalars import PlainValue
from npuemu.asc.tensors import GlobalAddress
from npuemu.errors import Fault
from npuemu.isa.dtypes import DataType
from npuemu.isa.memory import Tensor

_PASSES_A_LOOK = 64
_FULLY_SHOWN = (int, float, str, type(None), type, Enum, DataType, ModuleType, FunctionType, PlainValue, GlobalAddress)


class While:
    """One execution of a loop: `with While(names, polls) as loop: while loop.goes_on(test): ...`.

    `names` are the variables on which its progress depends. If it `polls`, its small reads of GM are
    synchronisation, and not races.
    """

    def __init__(self, names: tuple[str, ...], polls: bool) -> None:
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
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        program = self._program
        program.polling -= self._polls
        program.core.spinning_at = None
        program.leave_loop(self._outer, early=failure is not None)

    def goes_on(self, test: object) -> bool:
        if not test:
            return False
        core = self._program.core
        self._passes += 1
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
            raise Fault("endless-loop", "nothing that this loop's test depends on changes", "advance it in the body")
        patient = self._polls and simulation.others_progress(core)
        if not patient:
            simulation.steps += _PASSES_A_LOOK + core.count - self._counted
        self._counted = core.count
        if patient or not still:
            self._still_since = core.clock
        elif core.clock - self._still_since > 4 * program.chip.cross_core_cycles:
            raise Fault(
                "deadlock",
                "this loop polls for ever: every other core has finished, is waiting, or is polling too",
                "make the core that should store the awaited value reach that store, with the same address",
                related=simulation.whereabouts(core),
            )
        if simulation.steps > simulation.max_steps:
            raise Fault(
                "step-limit",
                f"`while` loops have taken more than the limit of {simulation.max_steps} steps",
                "check that the loop can end; if it does, raise max_steps on the Device, or --max-steps",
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
