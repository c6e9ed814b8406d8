"""One block of threads on one core: from the arguments of a call to the instruction that runs it."""

import dataclasses
import inspect
from collections import defaultdict
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from npuemu.asc.arguments import bound, whole
from npuemu.asc.constexpr import Constant
from npuemu.asc.ext.simt.hazards import Hazards, Ledger
from npuemu.asc.ext.simt.knowledge import Blind, Knowledge, Partial, knowledge_for
from npuemu.asc.ext.simt.memory import BlockMemory
from npuemu.asc.ext.simt.pointers import Pointer, Region
from npuemu.asc.ext.simt.registers import Pressure, register_limit
from npuemu.asc.ext.simt.shared_ub import SharedUb
from npuemu.asc.ext.simt.threads import Dim3, Threads
from npuemu.asc.ext.simt.values import Unknown, numpy_type
from npuemu.asc.program import running
from npuemu.asc.scalars import PlainValue
from npuemu.asc.structs import Struct
from npuemu.asc.tensors import BaseTensor, GlobalAddress
from npuemu.chips import Chip
from npuemu.engine.core import Core
from npuemu.engine.simulation import Simulation
from npuemu.engine.values import ValueNeeded
from npuemu.errors import Fault, UnsupportedError, UsageError
from npuemu.isa.hardware import CoreKind, Space
from npuemu.isa.memory import Tensor
from npuemu.isa.simt import MAX_THREADS, ThreadBlock
from npuemu.isa.simt_footprints import spans_of
from npuemu.isa.span import Span
from npuemu.timing.simt import SimtCosts
from npuemu.timing.simt_demand import Demand
from npuemu.timing.simt_misses import LineFills

if TYPE_CHECKING:
    from npuemu.asc.ext.simt.functions import Function


class _Common:
    """What the blocks of one launch share."""

    def __init__(self, simulation: Simulation) -> None:
        chip, kernel = simulation.chip, simulation.kernel
        self.costs = SimtCosts(chip, min(kernel.blocks * kernel.mix.vector, chip.vector_cores))
        self.fills = LineFills(simulation.shared.l2)
        self.ledger = Ledger(simulation.arguments.values())
        self.pressures: defaultdict[Function, Pressure] = defaultdict(Pressure)
        self.counters: dict[object, object] = {}


_launches: WeakKeyDictionary[Simulation, _Common] = WeakKeyDictionary()


def require_simt(chip: Chip) -> None:
    if not chip.simt:
        raise UnsupportedError(f"{chip.name} has no SIMT unit; use an Ascend 950, as in Device('Ascend950')")


def dimensions(given: Any, what: str) -> Dim3:
    sizes = [whole(size, what) for size in (given if isinstance(given, tuple) else (given,))]
    if not 1 <= len(sizes) <= 3 or min(sizes) < 1:
        raise UsageError(f"{what} is one to three positive numbers, not {given}")
    return Dim3(*sizes)


def block_shape(function: "Function", threads: Any) -> Dim3:
    shape = dimensions(threads, "the size of a block")
    if shape.size > function.launch_bound:
        more = f"; write @simt.function(launch_bound={shape.size})" if shape.size <= MAX_THREADS else ""
        raise Fault(
            "bad-value",
            f"a block of `{function.name}` has {shape.size} threads, and its launch bound is {function.launch_bound}",
            f"use fewer threads, and never more than {MAX_THREADS}{more}",
        )
    return shape


def bind(function: "Function", args: Any, kwargs: Any) -> inspect.BoundArguments:
    try:
        return function.signature.bind(*args, **kwargs)
    except TypeError as error:
        raise UsageError(f"cannot run `{function.name}`: {error}") from None


class Call:
    """It takes its arguments as the scalar unit issues it, and runs when the V pipe reaches it."""

    def __init__(
        self, core: Core, function: "Function", shape: Dim3, grid: Dim3, given: inspect.BoundArguments, ub: SharedUb
    ) -> None:
        self._core, self._function, self._shape, self._grid, self._ub = core, function, shape, grid, ub
        self._regions: list[Region] = []
        self._given = given
        for name, value in given.arguments.items():
            given.arguments[name] = self._passed(value, name)
        self.work = work = ThreadBlock(f"simt {function.name}")
        bounds = [(region, region.high - region.low) for region in self._regions if region.high > region.low]
        work.reads = tuple(Span(r.tensor, length, (), r.low - r.tensor.address) for r, length in bounds)
        work.writes = tuple(span for span in work.reads if span.memory.writable)
        work.resolve = self._resolve
        ub.take_stock(self._regions)

    def _passed(self, value: Any, name: str) -> Any:
        if type(value) is PlainValue:
            if value.origin:
                running.get().steer(value.origin)
            dtype = numpy_type(value.dtype)
            return Unknown(dtype) if value.value is None else dtype.type(value.value)
        if isinstance(value, GlobalAddress | BaseTensor):
            return self._pointer(value, name)
        if isinstance(value, Struct):
            return SimpleNamespace(**{key: self._passed(getattr(value, key), key) for key in value.struct_fields})
        if isinstance(value, tuple | list):
            return getattr(type(value), "_make", tuple)([self._passed(part, name) for part in value])
        if isinstance(value, dict):
            return {key: self._passed(part, key) for key, part in value.items()}
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            twin = object.__new__(type(value))
            for field in dataclasses.fields(value):
                object.__setattr__(twin, field.name, self._passed(getattr(value, field.name), field.name))
            return twin
        if isinstance(value, np.ndarray):
            raise UsageError(f"`{name}` is an array of the host; pass it to the kernel, and its address to the threads")
        return Constant.unwrap(value)

    def _pointer(self, value: GlobalAddress | BaseTensor, name: str) -> Pointer:
        if isinstance(value, GlobalAddress):
            tensor = Tensor(value._memory, value._offset, value.dtype, value._memory.size)
        else:
            tensor = bound(value, "vf_call", f"`{name}`")._view()  # type: ignore[attr-defined]
        if tensor.memory.space not in (Space.GM, Space.UB):
            raise Fault("wrong-memory", f"`{name}` is in {tensor.memory.space}", "threads reach only UB and GM")
        self._regions.append(Region(tensor, name))
        return self._regions[-1].pointer()

    def _resolve(self) -> tuple[float, float]:
        simulation, work = self._core.simulation, self.work
        if simulation not in _launches:
            _launches[simulation] = _Common(simulation)
        common = _launches[simulation]
        threads, knowledge = self._run(common)

        footprints = list(threads.memory.footprints())
        spans = [(verb, span) for region, verb, ranges in footprints for span in spans_of(region.tensor, ranges)]
        work.reads = tuple(span for verb, span in spans if verb == "reads")
        work.writes = tuple(span for verb, span in spans if verb != "reads")
        work.atomic_writes = tuple(span for verb, span in spans if verb == "updates")
        if threads.memory.hazards:
            work.lines = threads.memory.hazards.lines
        knowledge.finish(work.writes)
        work.has_unknown_operand = isinstance(knowledge, Partial) and knowledge.is_spoilt
        if simulation.checker and simulation.values.runs_effects:
            work.keep_stores()

        demand = threads.demand
        demand.digest()
        in_gm = ((r.tensor, ranges, verb != "reads") for r, verb, ranges in footprints if r.memory.is_global)
        misses = common.fills.misses(in_gm, demand.lines)
        read = sum(span.nbytes for span in work.reads if span.memory.is_global)
        moved = read + sum(span.nbytes for span in work.writes if span.memory.is_global)
        work.nbytes = moved - read  # its stores to GM, which is how the analysis tells them from its loads
        conflicts = common.costs.conflicts(demand)
        work.detail = moved, misses.share * read, misses.hbm_bytes, 0, 0, demand.lane_operations, conflicts
        return common.costs.of(demand, misses, work.start), 0.0

    def _run(self, common: _Common, peeks: bool = False) -> tuple[Threads, Knowledge]:
        """A timing-only launch first tries without any data, and then with the data that it has."""
        core, function, figures = self._core, self._function, self._core.simulation.chip.simt
        demand = Demand(self._shape.size)
        threads = Threads(core, self._shape, self._grid, demand, function.line)
        knowledge = knowledge_for(threads, peeks)
        hazards = Hazards(threads, common.ledger) if core.simulation.checker else None
        threads.memory, threads.ub = BlockMemory(threads, knowledge, hazards), self._ub
        threads.counters = common.counters
        threads.pressure = pressure = common.pressures[function]
        pressure.arguments, pressure.of_callers = self._given.arguments, 0
        try:
            demand.cache_bytes = self._ub.cache_bytes()
            function.run(threads, *self._given.args, **self._given.kwargs)
        except BaseException as error:
            if isinstance(error, ValueNeeded) and isinstance(knowledge, Blind) and not peeks:
                return self._run(common, peeks=True)
            threads.publish()
            site = self.work.site if threads.line is function.line else threads.site()
            core.simulation.culprit = core.scene, site, self.work.passes
            raise
        threads.publish()
        demand.register_limit = register_limit(figures["register_file_bytes"], function.launch_bound)
        demand.registers = function.registers or pressure.most
        return threads, knowledge


def vf_call(function: "Function", threads: Any, /, *args: Any, **kwargs: Any) -> None:
    """Queue one block of `function` on this core's V pipe. `threads` is a number, or a tuple of up to three.

    Addresses and tensors arrive as pointers, run-time scalars and Structs as typed values, and the rest as constants.
    """
    program = running.get()
    require_simt(program.chip)
    if not hasattr(function, "launch_bound"):
        raise UsageError(f"vf_call runs a function marked @simt.function, not {function!r}")
    if program.skips("vf_call", CoreKind.VECTOR):
        return
    shape, grid = block_shape(function, threads), Dim3(program.kernel.blocks)
    ub = program.state(SharedUb).on(program.core)
    program.issue(Call(program.core, function, shape, grid, bind(function, args, kwargs), ub).work)
