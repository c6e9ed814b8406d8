"""A C++ kernel with its arguments, in the form that a device launches. Each core replays the calls of a process."""

import inspect
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from npuemu.asc.launching import _MIXES, Launching
from npuemu.asc.leftovers import report_leftovers
from npuemu.asc.options import CompileOptions
from npuemu.asc.program import BodyEnded, running
from npuemu.asc.runtime.config import KernelType
from npuemu.cpp.binary import Binary
from npuemu.cpp.kinds import CUBE_ONLY, kernel_type
from npuemu.cpp.lines import CppSite
from npuemu.cpp.processes import CoreProcess, Identity
from npuemu.cpp.program import CppProgram
from npuemu.cpp.routines import Call, Routines
from npuemu.cpp.spelling import spelled
from npuemu.engine.core import Core
from npuemu.engine.host import HostArray, host_array
from npuemu.engine.simulation import Mix, Simulation
from npuemu.isa.hardware import CoreKind
from npuemu.trace.source import Sites

LOADED = 0
"""The entry of a kernel that Python has loaded. Any other is an address."""
_AIC, _AIV = 1, 2
_AHEAD = 4
"""So many cores' processes are started early, so that their first calls are waiting when they are wanted."""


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
        self._new_starter = partial(_Starter, binary, invocation, blocks, self.mix)
        self._starters: WeakKeyDictionary[Simulation, _Starter] = WeakKeyDictionary()
        self._unused = [self._new_starter()]  # its first cores run while the device makes ready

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
        if core.simulation not in self._starters:  # a launch may be simulated again, with values or for advice
            self._starters[core.simulation] = self._unused.pop() if self._unused else self._new_starter()
        return self._starters[core.simulation].take(core)


class _Starter:
    """The processes of one simulation. Cores are numbered block by block, the cube core first."""

    def __init__(self, binary: Binary, invocation: Invocation, blocks: int, mix: Mix) -> None:
        self._binary, self._invocation, self._blocks, self._mix = binary, invocation, blocks, mix
        self._waiting: dict[int, CoreProcess] = {}
        self._started: set[int] = set()
        self._start_from(0)

    def take(self, core: Core) -> CoreProcess:
        in_block = 0 if core.run.kind is CoreKind.CUBE else self._mix.cube + core.sub_block
        number = core.run.block * sum(self._mix) + in_block
        self._start_from(number)
        return self._waiting.pop(number)

    def _start_from(self, first: int) -> None:
        entry, closure = self._invocation.entry, self._invocation.closure
        for number in range(first, min(first + _AHEAD, self._blocks * sum(self._mix))):
            if number not in self._started:
                self._started.add(number)
                self._waiting[number] = self._binary.start_core(self._identity(number), entry, closure)

    def _identity(self, number: int) -> Identity:
        block, in_block = divmod(number, sum(self._mix))
        if in_block < self._mix.cube:
            return Identity(_AIC, block, self._blocks, 0, 1)
        return Identity(_AIV, block, self._blocks, in_block - self._mix.cube, self._mix.vector)


def _locate(binary: Binary, sites: Sites, is_loaded: bool, call: Call) -> tuple[int, tuple[int, ...]] | None:
    """A call's site, and the sites that led to it from the kernel."""
    found = binary.sites(call.stack, call.op) if call.op else ()
    if is_loaded:  # then the kernel's function is entered too, and not only its body
        found = found[:-1] or found
    numbers = [sites.number(site) for site in found]
    return (numbers[0], tuple(numbers[:0:-1])) if numbers else None
