"""A C++ kernel with its arguments, in the form that a device launches. Each core replays the calls of a process."""

import inspect
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

from npuemu.asc.launching import _MIXES, Launching
from npuemu.asc.leftovers import report_leftovers
from npuemu.asc.options import CompileOptions
from npuemu.asc.program import BodyEnded, Program, running
from npuemu.asc.runtime.config import KernelType
from npuemu.checks.findings import Marks, Severity
from npuemu.cpp.binary import Binary
from npuemu.cpp.kinds import CUBE_ONLY, kernel_type
from npuemu.cpp.lines import CppSite
from npuemu.cpp.loops import Loops
from npuemu.cpp.pointers import Pointers
from npuemu.cpp.processes import CoreProcess, Identity
from npuemu.cpp.routines import Call, Routines
from npuemu.cpp.spelling import spelled
from npuemu.cpp.values import Caller
from npuemu.engine.core import Core
from npuemu.engine.host import HostArray, host_array
from npuemu.engine.simulation import Simulation
from npuemu.errors import Fault
from npuemu.isa.hardware import CoreKind
from npuemu.isa.span import Span
from npuemu.trace.source import Sites

LOADED = 0
"""The entry of a kernel that Python has loaded. Any other is an address."""
_AIC, _AIV = 1, 2
_AHEAD = 4

_Started: TypeAlias = dict[int, CoreProcess | None]
"""Processes by the number of their core in the launch. One that its core has taken is None."""


class Invocation(NamedTuple):
    """All that a core's process needs to run a kernel, as often as it is asked to."""

    kernel: str
    """A key of `Binary.globals`."""
    entry: int
    closure: bytes
    arrays: Mapping[str, Any]
    starts: Mapping[str, int]
    """The pointer by which the closure knows each array."""
    workspace: int = 0
    """The pointer to the system's workspace, if the launch has one."""
    user_workspace: int = 0
    """The pointer to the kernel's own, if that does not follow the system's."""
    kernel_type: KernelType | None = None
    tiling_key: int = 0
    auto_sync: bool = True


class CppLaunching(Launching):
    def __init__(self, binary: Binary, blocks: int, invocation: Invocation) -> None:
        unit, function = binary.globals[invocation.kernel]
        self.binary, self.invocation = binary, invocation
        self.name, self.blocks = function.name, blocks
        self.kernel_type = invocation.kernel_type or kernel_type(unit, function, invocation.tiling_key)
        self.mix = _MIXES[self.kernel_type]
        self.options = CompileOptions(auto_sync=invocation.auto_sync, matmul_cube_only=CUBE_ONLY in unit.code)
        self.inserts_sync, self.problems = False, []
        self.sites = Sites()
        self.names = unit.names
        self.definition = self.sites.number(CppSite(function.file, function.line))
        arrays: dict[str, HostArray] = {}
        for name, value in invocation.arrays.items():
            if array := host_array(name, value):
                arrays[name] = array
        self.arrays = arrays
        self._given = inspect.BoundArguments(inspect.Signature(), dict(invocation.arrays))
        self.routines = Routines(partial(_locate, binary, self.sites, invocation.entry == LOADED))
        self._started: WeakKeyDictionary[Simulation, _Started] = WeakKeyDictionary()
        self._first: _Started = {}
        self._start_ahead(self._first, 0)  # while the device makes ready

    def run_on(self, core: Core) -> None:
        program = CppProgram(core, self)
        running.set(program)
        core.simulation.findings.spell = partial(spelled, self.names)
        try:
            program.process = self._process_of(core)
            with closing(program.process), closing(program.loops), suppress(BodyEnded):
                program.replay()
            exit_site, core.scene.passes = program.site(), ()
            while program.at_exit:
                program.at_exit.pop()()
            if program.pipe:
                program.pin(program.pipe.site)
                program.pipe.destroy()
            report_leftovers(program)
            core.scene.exit_site = exit_site
        except BaseException:
            core.simulation.culprit = core.scene, program.site(), core.scene.passes
            raise
        finally:
            program.caller.objects.clear()

    def _process_of(self, core: Core) -> CoreProcess:
        if core.simulation not in self._started:  # a launch may be simulated again, with values
            self._started[core.simulation], self._first = self._first, {}
        started = self._started[core.simulation]
        own = core.run.block * sum(self.mix) + (0 if core.run.kind is CoreKind.CUBE else self.mix.cube + core.sub_block)
        self._start_ahead(started, own)
        process, started[own] = started[own], None
        assert process
        return process

    def _start_ahead(self, started: _Started, first: int) -> None:
        """Start a few cores' processes, so that their first calls are waiting when they are wanted."""
        cubes, size, invocation = self.mix.cube, sum(self.mix), self.invocation
        for number in range(first, min(first + _AHEAD, self.blocks * size)):
            if number not in started:
                block, sub = number // size, number % size - cubes
                identity = (
                    (_AIC, block, self.blocks, 0, 1) if sub < 0 else (_AIV, block, self.blocks, sub, size - cubes)
                )
                started[number] = self.binary.start_core(Identity(*identity), invocation.entry, invocation.closure)


def _locate(binary: Binary, sites: Sites, is_loaded: bool, call: Call) -> tuple[int, tuple[int, ...]] | None:
    """A call's site, and the sites that led to it from the kernel."""
    found = binary.sites(call.stack, call.op) if call.op else ()
    if is_loaded:  # then the kernel's function is entered too, and not only its body
        found = found[:-1] or found
    numbers = [sites.number(site) for site in found]
    return (numbers[0], tuple(numbers[:0:-1])) if numbers else None


class CppProgram(Program):
    kernel: CppLaunching
    process: CoreProcess

    def __init__(self, core: Core, kernel: CppLaunching) -> None:
        self.at, self.loops = kernel.definition, Loops()
        self.caller = Caller(Pointers(kernel.invocation.starts, core.simulation.arguments))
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
