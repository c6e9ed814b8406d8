"""`@simd_vf`: from a call of a function to one instruction on the V pipe.

The body runs once in a launch for each set of arguments, on whichever core comes first, and again if a variable that
it can read has changed. What it records is replayed on each core's own UB when that core's instruction completes.
"""

import functools
from collections.abc import Callable, Hashable
from enum import Enum
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, cast
from weakref import WeakKeyDictionary

import numpy as np

from npuemu.asc.arguments import operand
from npuemu.asc.bounds import report_overrun
from npuemu.asc.constexpr import Constant
from npuemu.asc.ext.reg.enums import CastTrait
from npuemu.asc.ext.reg.operands import Pointer, lane_type
from npuemu.asc.ext.reg.recording import Recording, Remark
from npuemu.asc.ext.reg.reports import leaves_ub, report, report_hazards, unset_registers
from npuemu.asc.ext.reg.surroundings import Surroundings
from npuemu.asc.program import HOST, Program, running
from npuemu.asc.scalars import PlainValue
from npuemu.engine.simulation import Simulation
from npuemu.engine.values import Computed, Followed, ValueNeeded
from npuemu.errors import Fault, UnsupportedError, UsageError
from npuemu.isa.dtypes import DataType
from npuemu.isa.hardware import CoreKind, Space
from npuemu.isa.memory import Tensor
from npuemu.isa.register_function import RegisterFunction, Tape
from npuemu.timing.registers import function_cycles

_KEPT_VALUES = 200_000
"""A launch forgets its recordings once they hold this many values."""
_PLAIN = (int, float, str, type(None), Enum, DataType, CastTrait)


class _Recorded(NamedTuple):
    tape: Tape
    cycles: float
    operations: int
    conflict: float
    remarks: list[Remark]
    origin: int
    has_unknown_scalar: bool


class _Kept(dict[Hashable, _Recorded]):
    def __init__(self) -> None:
        self.size = 0
        self._surroundings: dict[tuple[object, ...], Surroundings] = {}

    def surroundings(self, *functions: object) -> Surroundings:
        """The same object for as long as nothing that the functions can read has changed."""
        found = self._surroundings.get(functions)
        if found is None or not found.are_unchanged():
            found = self._surroundings[functions] = Surroundings(functions)
        return found


_kept: WeakKeyDictionary[Simulation, _Kept] = WeakKeyDictionary()


class VectorFunction:
    """Called from a kernel it is one instruction. Called from another such function it is inlined."""

    runs_loops_out = False

    def __init__(self, fn: Callable[..., Any]) -> None:
        if not isinstance(fn, FunctionType):
            raise UsageError(f"@reg.simd_vf takes a plain function, not {fn!r}")
        self.fn, self.code = fn, fn.__code__
        functools.update_wrapper(self, fn)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        program: Any = running.get()
        if type(program) is Recording:
            program.inlined.add(self)
            return self.fn(*args, **kwargs)
        name = self.fn.__name__
        if program is HOST:
            raise UsageError(f"`{name}` is a register function, and runs only when a kernel calls it")
        if not program.chip.register_vector:
            raise UnsupportedError(
                f"`{name}` is a register function, and {program.chip.name} has no register-vector unit; "
                "run it on an Ascend950"
            )
        if not program.skips(name, CoreKind.VECTOR):
            self._start(program, args, kwargs)
        return None

    def _start(self, program: Program, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        arguments = _Arguments(self.fn.__name__)
        given = arguments.passed((args, tuple(kwargs.values())))
        kept = _kept.get(program.core.simulation)
        if kept is None or kept.size > _KEPT_VALUES:
            kept = _kept[program.core.simulation] = _Kept()
        key = (kept.surroundings(self, *arguments.code), *kwargs, *arguments.key)
        if (recorded := kept.get(key)) is None:
            recorded = kept[key] = self._record(program, given[0], dict(zip(kwargs, given[1], strict=True)), arguments)
            kept.size += len(recorded.tape) + 100
        work = RegisterFunction(self.fn.__name__, recorded.tape, arguments.tensors)
        work.resolve = functools.partial(_resolve, program, work, recorded)
        work.detail = 0, 0, 0, 0, 0, recorded.operations, recorded.conflict
        program.operand_origin, program.has_unknown_operand = recorded.origin, recorded.has_unknown_scalar
        program.admit(work)
        for remark in recorded.remarks:
            report(program, work, remark)
        program.send(work)

    def _record(self, program: Program, args: Any, kwargs: dict[str, Any], arguments: "_Arguments") -> _Recorded:
        recording, site = Recording(program), program.site()
        running.set(cast(Program, recording))
        try:
            with np.errstate(all="ignore"):
                result = self.fn(*args, **kwargs)
            for finish in recording.at_exit:
                finish()
        except BaseException as error:
            for function in (self, *recording.inlined):
                program.kernel.compiled(cast(Any, function))  # so that the launch finds the line in the traceback
            if isinstance(error, Fault):
                error.related += ((site, "called here"),)
            raise
        finally:
            running.set(program)
        if result is not None:
            raise UsageError(f"`{self.fn.__name__}` cannot return anything to a kernel; store its results in UB")
        values = recording.values
        tape = Tape(values, [tensor.limit for tensor in arguments.tensors], program.chip.ub_bytes)
        if tape.fixed.outside:
            raise leaves_ub(program, *tape.fixed.outside)
        recorded = _Recorded(
            tape,
            function_cycles(program.chip, values),
            recording.operations,
            recording.conflict,
            recording.remarks + unset_registers(values),
            recording.origin,
            recording.has_unknown_scalar,
        )
        recording.close()
        return recorded

    def __repr__(self) -> str:
        return f"<register function {self.fn.__qualname__}>"


class _Arguments:
    """Turns tensors into pointers and runtime integers into Python's, and notes all that the body can tell apart."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.tensors: list[Tensor] = []
        self.key: list[Hashable] = []
        self.code: list[object] = []
        """The functions and modules among them."""

    def passed(self, value: Any) -> Any:
        kind = type(value)
        if kind is PlainValue:
            if value.dtype.kind == "float" or value.value is None or value.origin:
                self.key.append((repr(value), value.dtype, value.origin))
                return value
            value, kind = value.value, int
        if kind is int:
            self.key.append(value)
        elif isinstance(value, Tensor):
            tensor = operand(value, self._name, "a tensor", Space.UB, 1)
            self.key.append((tensor.address, tensor.limit, lane_type(tensor.dtype, "a tensor's type")))
            self.tensors.append(tensor)
            return Pointer(len(self.tensors) - 1, tensor.address, tensor.dtype)
        elif isinstance(value, tuple | list):
            self.key.append((kind.__name__, len(value)))
            items = [self.passed(item) for item in value]
            return value._make(items) if hasattr(value, "_make") else tuple(items)
        elif isinstance(value, Constant | np.generic):
            return self.passed(value.value if isinstance(value, Constant) else value.item())
        elif isinstance(value, _PLAIN):
            self.key.append((kind.__name__, value.hex() if isinstance(value, float) else value))  # -0.0 equals 0.0
        elif isinstance(value, FunctionType | ModuleType | VectorFunction):
            self.key.append(value)
            self.code.append(value)
        else:
            raise UsageError(
                f"`{self._name}` takes numbers, types, tensors in UB and tuples of them, not a {kind.__name__}"
            )
        return value


def _resolve(program: Program, work: RegisterFunction, recorded: _Recorded) -> tuple[float, float]:
    """The V pipe has reached the function. Functions run one at a time, so all of its cost is occupancy."""
    tape, simulation = recorded.tape, program.core.simulation
    footprint = tape.fixed
    if tape.is_steered and simulation.values.runs_effects:
        _require_known(simulation.values, work)
        seen = {(span.start, span.end) for span in work.reads + work.writes}
        footprint = tape.exact(work.tensors[0].memory.bytes)
        if footprint.outside:
            raise leaves_ub(program, *footprint.outside)
        work.cover(footprint)
        for spans, verb in ((work.reads, "reads"), (work.writes, "writes")):
            for span in spans:
                if span.end > span.tensor.limit and (span.start, span.end) not in seen:
                    report_overrun(program, work, span, verb)
    elif len(work.bounds) == 1:
        work.loose = work.bounds[0]
    elif work.bounds and simulation.checker:
        simulation.values.require()
    report_hazards(program, work, footprint.hazards)
    work.nbytes = sum(span.nbytes for span in work.writes)
    return recorded.cycles, 0.0


def _require_known(values: Computed, work: RegisterFunction) -> None:
    """Bytes that an earlier timing-only launch did not compute must not steer an access."""
    if isinstance(values, Followed):
        unknown = values.unknown_in(work.tensors[0].memory)
        ranges = work.tape.steering_bytes or [(span.start, span.end) for span in work.reads]
        if work.has_unknown_operand or any(unknown.overlaps(start, end) for start, end in ranges):
            raise ValueNeeded


def simd_vf(fn: Callable[..., Any]) -> VectorFunction:
    """Make a register function. It takes numbers and tensors in UB, which it sees as pointers."""
    return VectorFunction(fn)


def vf_call(function: VectorFunction, /, *args: Any, **kwargs: Any) -> None:
    """Queue a register function on the V pipe. `function(*args)` is the same."""
    if type(function) is not VectorFunction:
        raise UsageError(f"`vf_call` takes a function that is decorated with @reg.simd_vf, not {function!r}")
    function(*args, **kwargs)
