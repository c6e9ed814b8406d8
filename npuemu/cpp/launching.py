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
from npuemu.cpp.binary import Binary, Identity
from npuemu.cpp.channel import Channel, parts
from npuemu.cpp.kinds import CUBE_ONLY, kernel_type
from npuemu.cpp.lines import CppSite
from npuemu.cpp.loops import Loops
from npuemu.cpp.pointers import Pointers
from npuemu.cpp.spelling import spelled
from npuemu.cpp.values import Caller, target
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

_Call: TypeAlias = tuple[str, Any, str, int, tuple[int, ...] | None]
"""Its op; its function or the name of its method, unless it has keywords or a reply; its site; and, unless it has
no line of its own, the sites that led to it from the kernel."""
_Started: TypeAlias = dict[int, Channel | None]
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
        self._calls: dict[bytes, _Call] = {}
        self._started: WeakKeyDictionary[Simulation, _Started] = WeakKeyDictionary()
        self._first: _Started = {}
        self._start_ahead(self._first, 0)  # while the device makes ready

    def run_on(self, core: Core) -> None:
        program = CppProgram(core, self)
        running.set(program)
        core.simulation.findings.spell = partial(spelled, self.names)
        try:
            channel = program.channel = self._process_of(core)
            with closing(channel), closing(program.loops), suppress(BodyEnded):
                self._replay(program, channel)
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
            program.caller.clear()

    def _process_of(self, core: Core) -> Channel:
        if core.simulation not in self._started:  # a launch may be simulated again, with values
            self._started[core.simulation], self._first = self._first, {}
        started = self._started[core.simulation]
        own = core.run.block * sum(self.mix) + (0 if core.run.kind is CoreKind.CUBE else self.mix.cube + core.sub_block)
        self._start_ahead(started, own)
        channel, started[own] = started[own], None
        assert channel
        return channel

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

    def _replay(self, program: "CppProgram", channel: Channel) -> None:
        """Up to a record with no op, which ends a kernel or a callback.

        The commonest shapes of call are written out, since `function(*arguments)` is slower.
        """
        calls, caller = self._calls, program.caller
        while batch := channel.batch():
            for call, result, given, keywords in batch:
                op, function, method, site, outer = calls.get(call) or self._resolved(call, result, keywords)
                if outer is not None:
                    program.at, program.calls = site, outer
                count = len(given)
                if method and count == 2:
                    program.arguments = a, b = caller[given[0]], caller[given[1]]
                    value = getattr(a, method)(b)
                elif function and count == 3:
                    program.arguments = a, b, c = caller[given[0]], caller[given[1]], caller[given[2]]
                    value = function(a, b, c)
                elif function and count == 4:
                    a, b, c, d = given
                    program.arguments = a, b, c, d = caller[a], caller[b], caller[c], caller[d]
                    value = function(a, b, c, d)
                elif function and count == 2:
                    program.arguments = a, b = caller[given[0]], caller[given[1]]
                    value = function(a, b)
                elif op:
                    program.arguments = arguments = [*map(caller.__getitem__, given)]
                    if reply := caller.perform(target(op), result, arguments, keywords):
                        channel.send(reply)
                    continue
                else:
                    return
                if result:
                    caller[result] = value
        raise Fault(
            "crash",
            "the kernel's process ended without a word, some time after this line",
            "look for a write outside a local array, or for a call that ends the process",
        )

    def _resolved(self, call: bytes, result: Any, keywords: Any) -> _Call:
        op, stack = parts(call)
        found = self.binary.sites(stack, op) if op else ()
        if self.invocation.entry == LOADED:  # then the kernel's function is entered too, and not only its body
            found = found[:-1] or found
        site, *outer = [self.sites.number(site) for site in found] or [-1]
        plain = target(op) if op and not keywords and type(result) is not list else None
        function, method = (None, plain) if type(plain) is str else (plain, "")
        return self._calls.setdefault(call, (op, function, method, site, tuple(outer[::-1]) if found else None))


class CppProgram(Program):
    kernel: CppLaunching
    channel: Channel

    def __init__(self, core: Core, kernel: CppLaunching) -> None:
        self.at, self.loops = kernel.definition, Loops()
        self.caller = Caller(Pointers(kernel.invocation.starts, core.simulation.arguments))
        self.arguments: Sequence[Any] = ()
        """Of the running call."""
        no_function: Any = SimpleNamespace(code=None, definition=kernel.definition)
        super().__init__(core, kernel, no_function)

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
