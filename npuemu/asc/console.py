"""What kernels print. It goes to standard output, in the order in which the cores reach their calls."""

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from npuemu.asc.program import Program

if TYPE_CHECKING:
    from npuemu.asc.launching import Launching

NOT_COMPUTED = "<not computed>"

_printed_without_values: "WeakKeyDictionary[Launching, int]" = WeakKeyDictionary()


def take_turn(program: Program) -> None:
    """Spend one issue slot, and let everything on the chip happen that comes before it."""
    program.core.clock += program.chip.issue_cycles
    program.core.catch_up()


def emit(program: Program, text: str) -> None:
    """Print, but not again what a timing-only launch printed before it had to start over with values."""
    printed = _printed_without_values.get(program.kernel, 0)
    if not program.core.values.runs_effects:
        _printed_without_values[program.kernel] = printed + 1
    elif printed:
        _printed_without_values[program.kernel] = printed - 1
        return
    print(text, end="")
