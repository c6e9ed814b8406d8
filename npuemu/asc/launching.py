"""A jit function with its arguments, in the form that a device launches."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from npuemu.asc.arguments import member
from npuemu.asc.compiled import Compiled
from npuemu.asc.constexpr import Constant
from npuemu.asc.flags import send_barrier
from npuemu.asc.leftovers import report_leftovers
from npuemu.asc.options import CompileOptions
from npuemu.asc.portability import problems
from npuemu.asc.program import BodyEnded, Program, running
from npuemu.asc.runtime.config import KernelType
from npuemu.asc.scalars import materialised, number
from npuemu.asc.structs import Struct
from npuemu.asc.survey import called_names
from npuemu.asc.tensors import GlobalAddress
from npuemu.checks.findings import Findings
from npuemu.engine.core import Core
from npuemu.engine.host import ELEMENT_TYPES, HostArray, host_array
from npuemu.engine.simulation import Mix
from npuemu.errors import UsageError
from npuemu.isa.dtypes import int8
from npuemu.isa.hardware import Pipe
from npuemu.trace.source import Sites

if TYPE_CHECKING:
    from npuemu.asc.decorator import JITFunction

_MIXES = {
    KernelType.AIV_ONLY: Mix(0, 1),
    KernelType.MIX_AIV_HARD_SYNC: Mix(0, 1),
    KernelType.MIX_AIV_1_0: Mix(0, 1),
    KernelType.AIC_ONLY: Mix(1, 0),
    KernelType.MIX_AIC_HARD_SYNC: Mix(1, 0),
    KernelType.MIX_AIC_1_0: Mix(1, 0),
    KernelType.MIX_AIC_1_1: Mix(1, 1),
    KernelType.MIX_AIC_1_2: Mix(1, 2),
}


class Launching:
    def __init__(
        self, function: "JITFunction", blocks: int, options: CompileOptions, given: inspect.BoundArguments
    ) -> None:
        omitted = sorted(given.signature.parameters.keys() - given.arguments.keys())
        given.apply_defaults()
        self.name = function.fn.__name__
        self.blocks = blocks
        self.options = options
        self.sites = Sites()
        arrays: dict[str, HostArray] = {}
        self.arrays: Mapping[str, HostArray] = arrays
        self._function = function
        self._given = given
        self._compiled: dict[JITFunction, Compiled] = {}
        for name, value in given.arguments.items():
            if name in function.constants:
                given.arguments[name] = _constant(name, Constant.unwrap(value), function.constants[name])
            elif array := host_array(name, value):
                arrays[name] = array
            elif not (_is_number(value) or isinstance(value, Struct)):
                raise UsageError(
                    f"`{name}` of `{self.name}` is a {type(value).__name__}; a kernel takes NumPy arrays, CPU "
                    "torch tensors, numbers and Structs, and anything else only as a parameter annotated asc.ConstExpr"
                )
        surveyed = {**given.arguments, **arrays}
        names = called_names(function, surveyed)
        self.problems = problems(function, surveyed, omitted)
        self._noted_in: Findings | None = None
        self.inserts_sync = "LocalTensorAuto" in names if options.insert_sync is None else options.insert_sync
        self.definition = self.compiled(function).definition
        default = KernelType.AIV_ONLY
        if "register_matmul" in names:
            default = KernelType.AIC_ONLY if options.matmul_cube_only else KernelType.MIX_AIC_1_2
        self.kernel_type = member(options.kernel_type or default, KernelType, "`kernel_type`")
        self.mix = _MIXES[self.kernel_type]

    def compiled(self, function: "JITFunction") -> Compiled:
        if function not in self._compiled:
            self._compiled[function] = Compiled(function.fn, function.code, self.sites, function.runs_loops_out)
        return self._compiled[function]

    def _note_problems(self, findings: Findings) -> None:
        if self._noted_in is not findings:
            self._noted_in = findings
            for site, message, fix in self.problems:
                findings.report("note", "portability", message, fix, [(self.sites.number(site), "")])

    def run_on(self, core: Core) -> None:
        self._note_problems(core.simulation.findings)
        body = self.compiled(self._function)
        program = Program(core, self, body)
        running.set(program)
        try:
            values = {name: self._argument(core, name, value) for name, value in self._given.arguments.items()}
            call = inspect.BoundArguments(self._given.signature, values)
            with suppress(BodyEnded):
                body.call(*call.args, **call.kwargs)
            exit_site = program.site()
            while program.at_exit:
                program.at_exit.pop()()
            if program.pipe:
                program.pin(program.pipe.site)
                program.pipe.destroy()
            elif self.inserts_sync:
                send_barrier(program, Pipe.S)
            report_leftovers(program)
            core.scene.exit_site = exit_site
        except BaseException as error:
            core.simulation.culprit = core.scene, self._raised_at(error, program), program.passes_at_failure()
            raise
        finally:
            program.frame = None

    def _argument(self, core: Core, name: str, value: Any) -> Any:
        if name in self._function.constants:
            return value
        if name in self.arrays:
            return GlobalAddress(core.simulation.arguments[name], 0, self.arrays[name].dtype)
        if isinstance(value, Struct):
            return value._copy(on_core=True)
        return number(value, int8) if isinstance(value, bool | np.bool_) else materialised(value)

    def _raised_at(self, error: BaseException, program: Program) -> int:
        """The innermost site in a jit function through which an exception passed."""
        functions = {id(compiled.code): compiled for compiled in self._compiled.values()}
        site, entry = program.site(), error.__traceback__
        while entry:
            if function := functions.get(id(entry.tb_frame.f_code)):
                site = function.sites[entry.tb_lasti]
            entry = entry.tb_next
        return site


def _is_number(value: Any) -> bool:
    if isinstance(value, np.generic):
        return value.dtype.name in ELEMENT_TYPES or isinstance(value, np.bool_)
    return isinstance(value, int | float)


def _constant(name: str, value: Any, kinds: tuple[Any, ...]) -> Any:
    if kinds and all(isinstance(kind, type) and kind is not Any for kind in kinds):
        if isinstance(value, np.generic):
            value = value.item()
        if not isinstance(value, kinds):
            raise UsageError(f"`{name}` is a ConstExpr[{kinds[0].__name__}], and was given {value!r}")
    return value
