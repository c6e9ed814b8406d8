"""`@asc.jit`: kernels, and the device functions that they call."""

import ast
import functools
import inspect
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, get_args, get_origin, overload

from npuemu.asc.arguments import whole
from npuemu.asc.constexpr import Constant
from npuemu.asc.launching import Launching
from npuemu.asc.options import COMPILE_OPTIONS, OPTIONS, CompileOptions
from npuemu.asc.program import HOST, running
from npuemu.asc.rewrite import definition, kernel_code
from npuemu.asc.scalars import PlainValue, materialised
from npuemu.asc.tensors import GlobalTensor, LocalTensor
from npuemu.engine.device import launch
from npuemu.engine.launch import Launch
from npuemu.errors import UsageError

_PASSED_AS_THEY_ARE = {PlainValue, LocalTensor, GlobalTensor}


class JITFunction:
    """`kernel[blocks](...)` launches it. Called from a kernel it is inlined; from the host it is plain Python."""

    def __init__(self, fn: Callable[..., Any], **options: Any) -> None:
        if not isinstance(fn, FunctionType):
            raise UsageError(f"@asc.jit takes a function, not {fn!r}")
        self.fn = fn
        self.signature = inspect.signature(fn)
        if unknown := sorted(options.keys() - OPTIONS):
            raise UsageError(f"@asc.jit has no option {unknown[0]!r}; it has {', '.join(sorted(OPTIONS))}")
        if clashing := sorted(self.signature.parameters.keys() & OPTIONS):
            raise UsageError(f"`{fn.__name__}` cannot have a parameter `{clashing[0]}`: that is a jit option")
        self.options = options
        self.tree = definition(fn)
        self.code = kernel_code(fn, self.tree)
        self.runs_loops_out = self.tree is not None and not any(map(_leaves_early, ast.walk(self.tree)))
        self.constants = {
            name: get_args(parameter.annotation)
            for name, parameter in self.signature.parameters.items()
            if _is_constexpr(parameter.annotation)
        }
        """The ConstExpr parameters, each with the types that it asks for."""
        self._constant_places = {i for i, name in enumerate(self.signature.parameters) if name in self.constants}
        functools.update_wrapper(self, fn)

    def __getitem__(self, where: int | tuple[int, Any]) -> Callable[..., Launch]:
        if isinstance(where, tuple) and not 1 <= len(where) <= 2:
            raise UsageError("a launch is written kernel[blocks](...) or kernel[blocks, stream](...)")
        blocks = whole(where[0] if isinstance(where, tuple) else where, "the number of blocks")
        return functools.partial(self._launch, blocks)

    def _launch(self, blocks: int, /, *args: Any, **kwargs: Any) -> Launch:
        if running.get() is not HOST:
            raise UsageError(f"a kernel cannot launch another; call `{self.fn.__name__}` without [blocks]")
        options = self.options | {name: kwargs.pop(name) for name in OPTIONS & kwargs.keys()}
        chosen = CompileOptions(**{name: options[name] for name in COMPILE_OPTIONS & options.keys()})
        try:
            arguments = self.signature.bind(*args, **kwargs)
        except TypeError as error:
            raise UsageError(f"cannot launch `{self.fn.__name__}`: {error}") from None
        return launch(Launching(self, blocks, chosen, arguments))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        program = running.get()
        if program is HOST:
            return self.fn(*args, **kwargs)
        values: Sequence[Any] = args
        if not _PASSED_AS_THEY_ARE.issuperset(map(type, args)):
            places = self._constant_places
            values = [value if i in places else materialised(value) for i, value in enumerate(args)]
        if kwargs:
            kwargs = {k: value if k in self.constants else materialised(value) for k, value in kwargs.items()}
        site = program.site()  # also finds the caller's frame, which will say from which line it returned
        caller = program.function, program.frame, program.calls
        program.calls += (site,)
        program.function, program.frame = program.kernel.compiled(self), None
        try:
            result = program.function.call(*values, **kwargs)
        finally:
            program.function, program.frame, program.calls = caller
        if result is None or type(result) is PlainValue:
            return result
        return tuple(map(materialised, result)) if type(result) is tuple else materialised(result)

    def __repr__(self) -> str:
        return f"<jit function {self.fn.__qualname__}>"


def _leaves_early(node: ast.AST) -> bool:
    return isinstance(node, ast.For) and any(isinstance(inner, ast.Break | ast.Return) for inner in ast.walk(node))


def _is_constexpr(annotation: Any) -> bool:
    if isinstance(annotation, str):
        return annotation.partition("[")[0].rpartition(".")[2] == "ConstExpr"
    return (get_origin(annotation) or annotation) is Constant


@overload
def jit(fn: Callable[..., Any], **options: Any) -> JITFunction: ...
@overload
def jit(**options: Any) -> Callable[[Callable[..., Any]], JITFunction]: ...
def jit(fn: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Make a kernel or a device function. `options` are the fields of CompileOptions."""
    return functools.partial(JITFunction, **options) if fn is None else JITFunction(fn, **options)
