"""The language's view of a core that runs C++: where its process has got to, and what it has been given."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, cast

from npuemu.asc.program import Program, running
from npuemu.checks.findings import Marks, Severity
from npuemu.cpp.loops import Loops
from npuemu.cpp.pointers import Pointers
from npuemu.cpp.processes import CoreProcess
from npuemu.cpp.values import Caller
from npuemu.engine.core import Core
from npuemu.errors import Fault
from npuemu.isa.span import Span

if TYPE_CHECKING:
    from npuemu.cpp.launching import CppLaunching


class CppProgram(Program):
    __slots__ = ("arguments", "at", "caller", "loops", "pointers", "process")  # past 30 others, Python finds all slowly

    kernel: "CppLaunching"
    process: CoreProcess

    def __init__(self, core: Core, kernel: "CppLaunching") -> None:
        self.at, self.loops = kernel.definition, Loops()
        self.pointers = Pointers(kernel.invocation.starts, core.simulation.arguments)
        self.caller = Caller(self.pointers)
        self.arguments: Sequence[Any] = ()
        """Of the running call."""
        no_function: Any = SimpleNamespace(code=None, definition=kernel.definition)
        super().__init__(core, kernel, no_function)

    def replay(self) -> None:
        """The process's calls, to the end of the kernel or of a callback."""
        if not self.kernel.routines.replay(self, self.caller, self.process):
            raise Fault(
                "crash",
                "the kernel's process ended without a word, some time after this line",
                "look for a write outside a local array, or for a call that ends the process",
            )

    def site(self) -> int:
        return self.at

    def pin(self, site: int) -> None:
        self.at = site

    def warn(self, code: str, message: str, fix: str, marks: Marks = (), severity: Severity = "warning") -> None:
        """What pyasc would make of a call says nothing about C++."""
        if code != "portability" or "pyasc" not in message:
            super().warn(code, message, fix, marks, severity)

    def _variable(self, span: Span) -> str | None:
        places = [i for i, argument in enumerate(self.arguments) if argument is span.tensor]
        site = self.kernel.sites[self.at]
        return site.argument(places[0] - bool(site.argument(-1, "")), "") if places else None


def current() -> CppProgram:
    """The core whose call is running."""
    return cast(CppProgram, running.get())
