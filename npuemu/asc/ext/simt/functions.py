"""`@simt.function`: a function that is written for one thread."""

import functools
import inspect
import re
from collections.abc import Callable
from types import CellType, FunctionType
from typing import Any, overload

from npuemu.asc.arguments import whole
from npuemu.asc.ext.simt import calls, items, loops, operators, surprises, variables
from npuemu.asc.ext.simt.calls import Intrinsic
from npuemu.asc.ext.simt.expressions import PREFIX
from npuemu.asc.ext.simt.grids import launch_grid
from npuemu.asc.ext.simt.merging import UNSET
from npuemu.asc.ext.simt.statements import Translation
from npuemu.asc.ext.simt.threads import NOBODY, Threads
from npuemu.asc.ext.simt.values import truth, varies
from npuemu.asc.rewrite import definition
from npuemu.engine.launch import Launch
from npuemu.errors import UsageError
from npuemu.isa.dtypes import DataType
from npuemu.isa.simt import MAX_THREADS

DEFAULT_BOUND = 1024
_RUNTIME = {"truth": truth, "varies": varies, "slice": slice, "Exception": Exception} | {
    name: value
    for module in (operators, variables, items, loops, calls, surprises)
    for name, value in vars(module).items()
    if name.isidentifier()  # pytest's rewriter adds globals that are not
}
_MOST_NESTED = 64


class Function(Intrinsic):
    """Another one calls it, a kernel runs it with `vf_call`, or `function[grid, threads](...)` launches it."""

    def __init__(self, fn: Callable[..., Any], launch_bound: int, registers: int | None) -> None:
        if not isinstance(fn, FunctionType):
            raise UsageError(f"@simt.function takes a function, not {fn!r}")
        if not 1 <= whole(launch_bound, "`launch_bound`") <= MAX_THREADS:
            raise UsageError(f"`launch_bound` is 1 to {MAX_THREADS}, not {launch_bound}")
        if registers is not None and whole(registers, "`registers`") < 1:
            raise UsageError(f"`registers` is positive, not {registers}")
        if (tree := definition(fn)) is None:
            raise UsageError(f"the source of `{fn.__name__}` is not at hand; define it with `def`, in a file")
        functools.update_wrapper(self, fn)
        self.fn, self.name, self.signature = fn, fn.__name__, inspect.signature(fn)
        self.launch_bound, self.registers = launch_bound, registers
        self.line = fn.__code__.co_filename, fn.__code__.co_firstlineno
        self.run = self.discarding = self._run

        parameters = self.signature.parameters.items()
        types: dict[str, Any] = {
            name: dtype for name, parameter in parameters if (dtype := _element_type(parameter.annotation))
        }
        self._result_type = _element_type(self.signature.return_annotation)
        translation = Translation(tree, self.line[0], frozenset(types))
        types["return"] = self._result_type
        cells = {PREFIX + name: CellType(value) for name, value in (_RUNTIME | {"types": types}).items()}
        cells |= zip(fn.__code__.co_freevars, fn.__closure__ or (), strict=True)
        code = translation.code(list(cells))
        closure = tuple(cells[name] for name in code.co_freevars)
        self._body = FunctionType(code, fn.__globals__, fn.__name__, fn.__defaults__, closure)
        self._body.__kwdefaults__ = fn.__kwdefaults__

    def _run(self, threads: Threads, /, *args: Any, **kwargs: Any) -> Any:
        if threads.mask is NOBODY:
            return self._rehearse(threads, args, kwargs)
        if threads.depth >= _MOST_NESTED:
            raise UsageError(f"`{self.name}` is called {_MOST_NESTED} calls deep, which is the most")
        line, mask = threads.line, threads.mask
        threads.depth += 1
        pressure = threads.pressure
        of_callers, pressure.of_callers = pressure.of_callers, pressure.held.get(line, 0)
        result = self._body(threads, *args, **kwargs)
        threads.at(line)
        threads.mask = mask
        pressure.of_callers = of_callers
        threads.depth -= 1
        return self._result(threads, result)

    def _rehearse(self, threads: Threads, args: Any, kwargs: Any) -> Any:
        """No data ends a recursion here, so a function is not entered twice."""
        if self in threads.rehearsing:
            return self._result(threads, 0) if self._result_type else UNSET
        line = threads.line
        threads.rehearsing.add(self)
        try:
            result = self._body(threads, *args, **kwargs)
        finally:
            threads.rehearsing.remove(self)
            threads.mask, threads.line = NOBODY, line
        return self._result(threads, result)

    def _result(self, threads: Threads, result: Any) -> Any:
        frame = result if type(result) is variables.Frame else None
        value = frame.value if frame else result
        if not self._result_type:
            return value
        value = calls.declared(threads, self._result_type, value)  # one conversion serves all the `return`s
        return frame.declared if frame else value

    def __getitem__(self, configuration: tuple[Any, ...]) -> Callable[..., Launch]:
        if type(configuration) is not tuple or not 2 <= len(configuration) <= 3:
            raise UsageError("a SIMT launch is function[grid, threads](...) or function[grid, threads, ub_bytes](...)")
        return functools.partial(launch_grid, self, *(*configuration, 0)[:3])

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise UsageError(
            f"`{self.name}` is a SIMT function: launch it as {self.name}[grid, threads](...), "
            f"or run it from a kernel with simt.vf_call({self.name}, threads, ...)"
        )

    def __repr__(self) -> str:
        return f"<SIMT function {self.fn.__qualname__}>"


def _element_type(annotation: Any) -> DataType | None:
    if isinstance(annotation, str) and (name := re.fullmatch(r"(?:\w+\.)*((?:u?int|b?float)\d+)", annotation)):
        return DataType(name[1])
    return annotation if isinstance(annotation, DataType) else None


@overload
def function(fn: Callable[..., Any], /) -> Function: ...
@overload
def function(*, launch_bound: int = ..., registers: int | None = ...) -> Callable[[Callable[..., Any]], Function]: ...
def function(
    fn: Callable[..., Any] | None = None, /, *, launch_bound: int = DEFAULT_BOUND, registers: int | None = None
) -> Any:
    """Mark a function as one thread's.

    `launch_bound` is the most threads that a block of it may have, which sets each thread's share of the registers.
    `registers` is how many it needs, spilled ones included, if the vendor's compiler has said; else it is estimated.
    """
    make = functools.partial(Function, launch_bound=launch_bound, registers=registers)
    return make if fn is None else make(fn)
