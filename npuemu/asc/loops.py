"""The ranges that a kernel loops over."""

import builtins
from collections.abc import Iterator

from npuemu.asc.arguments import whole
from npuemu.asc.program import Program, running
from npuemu.asc.scalars import INT32S, PlainValue, Runtime, converted
from npuemu.errors import Fault, UsageError
from npuemu.isa.dtypes import int32

_LONG = 1 << 16


class range:
    """`for (int32_t i = start; i < stop; i += step)`. Inside a kernel, the builtin `range` is this too."""

    def __init__(self, *bounds: int) -> None:
        if not 1 <= len(bounds) <= 3:
            raise UsageError(f"`range` takes 1 to 3 arguments, not {len(bounds)}")
        numbers = list(map(_bound, bounds))
        start, stop, step = (0, *numbers, 1) if len(numbers) == 1 else (*numbers, 1)[:3]
        fix = "count upwards, and compute the descending index inside the loop"
        if step <= 0 and start < stop:
            raise Fault("endless-loop", f"a range from {start} to {stop} in steps of {step} never ends", fix)
        if step < 0 and start > stop:
            running.get().warn("descending-range", "this loop never runs, because its test is `i < stop`", fix)
        self._values = builtins.range(start, stop, step if step > 0 else 1)

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[Runtime]:
        return _counted(self._values)

    def __reversed__(self) -> Iterator[Runtime]:
        return _counted(self._values[::-1])


def _bound(value: Runtime) -> int:
    if type(value) is PlainValue and value.plain is not None:
        return value.plain
    return converted(whole(value, "a bound of `range`"), int32)  # type: ignore[no-any-return]


def _counted(values: builtins.range) -> Iterator[PlainValue]:
    program = running.get()
    core, scene, early = program.core, program.core.scene, True
    outer, depth = scene.passes, len(scene.loops)
    if program.function.runs_loops_out:
        scene.loops.append((len(outer), core.count, len(values)))
    try:
        for count, value in enumerate(values if len(values) < _LONG else _watched(program, values), 1):
            core.clock += core.arithmetic_cycles
            scene.passes = outer + (count,)  # noqa: RUF005 (quicker)
            yield INT32S[value]
        early = False
    finally:
        del scene.loops[depth:]
        program.leave_loop(outer, early)


def _watched(program: Program, values: builtins.range) -> Iterator[int]:
    """A long loop may issue nothing, so it tells of its own progress."""
    simulation = program.core.simulation
    if program.function.runs_loops_out:
        simulation.limit.check_passes(len(values))
    for start in builtins.range(0, len(values), _LONG):
        simulation.tell_progress()
        yield from values[start : start + _LONG]


def static_range(*bounds: int) -> Iterator[int]:
    """A loop that the compiler unrolls, so that its variable is a compile-time int."""
    if any(isinstance(bound, PlainValue) for bound in bounds):
        raise UsageError("`static_range` takes compile-time bounds; use `range` for runtime values")
    program = running.get()
    outer, unrolled, early = program.core.scene.passes, program.unrolled, True
    try:
        for count, value in enumerate(builtins.range(*bounds), 1):
            program.core.scene.passes, program.unrolled = (*outer, count), (*unrolled, count)
            yield value
        early = False
    finally:
        program.unrolled = unrolled
        program.leave_loop(outer, early)
