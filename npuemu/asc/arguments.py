"""Checks on the arguments of kernel calls, shared by every family of instructions."""

import inspect
import operator
import re
from collections.abc import Callable, Collection
from enum import Enum
from typing import Any, TypeVar

from npuemu.asc.program import Program, running
from npuemu.asc.scalars import PlainValue, converted
from npuemu.errors import Fault, UsageError
from npuemu.isa.dtypes import DataType
from npuemu.isa.hardware import Space
from npuemu.isa.memory import Tensor
from npuemu.isa.span import Span

T = TypeVar("T")
E = TypeVar("E", bound=Enum)

INT32_MAX = 2**31 - 1
_CHOSEN_LATE = "a runtime value; choose between members with an `if` statement, or pass one as a ConstExpr"


def whole(value: Any, what: str) -> int:
    """A compile-time or runtime integer as a Python int."""
    if type(value) is int:
        return value
    if type(value) is PlainValue:
        if value.plain is not None:
            return value.plain
        value = value.known()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    try:
        return operator.index(value)
    except TypeError:
        hint = "; use // to divide compile-time values" if isinstance(value, float) else ""
        raise UsageError(f"{what} must be an integer, not {value!r}{hint}") from None


def field(value: Any, what: str, limit: int = INT32_MAX) -> int:
    """An integer that must fit a hardware field, which holds 0 to `limit`."""
    number = value if type(value) is int else whole(value, what)
    if 0 <= number <= limit:
        return number
    bits, cut, is_amount = limit.bit_length(), "", re.search("count|repeat_time|block_len", what)
    if limit == (1 << bits) - 1:
        wider = ", though its C type is wider" if 8 < bits < 31 and bits != 16 else ""
        cut = f" ({bits} bits{wider}), so a chip would use {number & limit}"
        cut += " and leave the rest untouched" if is_amount and number > 0 else ""
    if number < 0:
        fix = "keep it from going negative"
    elif is_amount:
        fix = f"split the work over several calls, with at most {limit} in each"
    else:
        fix = f"keep it within {limit}, by splitting the work over several calls if need be"
    if number > 0 and what.startswith("DataCopyParams.") and bits == 16:
        fix += "; or use data_copy_pad with DataCopyExtParams, whose fields are wider"
    raise Fault("field-overflow", f"{what} is {number}, but its field holds 0 to {limit}{cut}", fix)


def typed(value: Any, kind: type[T], what: str) -> T:
    if not isinstance(value, kind):
        raise UsageError(f"{what} must be a {kind.__name__}, not {type(value).__name__}")
    return value


def member(value: Any, kind: type[E], what: str) -> E:
    if not isinstance(value, kind):
        found = _CHOSEN_LATE if type(value) is PlainValue else repr(value)
        raise UsageError(f"{what} must be a member of {kind.__name__}, not {found}")
    return value


def element_type(value: Any, what: str) -> DataType:
    if not (isinstance(value, DataType) and value.bitwidth > 1):
        raise UsageError(f"{what} must be an element type such as asc.float32, not {value!r}")
    return value


def scalar(program: Program, value: Any, dtype: DataType) -> Any:
    """The scalar operand of the instruction about to be issued, as a Python number of `dtype`."""
    number = converted(value, dtype)
    program.operand_origin = getattr(value, "origin", 0) or program.operand_origin
    if number is None:
        program.has_unknown_operand = True
        return 0
    return number


def bound(tensor: Any, call: str, role: str) -> Tensor:
    """A tensor that has been given its memory."""
    if not isinstance(tensor, Tensor):
        hint = "; bind it to a GlobalTensor with set_global_buffer" if type(tensor).__name__ == "GlobalAddress" else ""
        raise UsageError(f"`{role}` of `{call}` must be a tensor, not {type(tensor).__name__}{hint}")
    if not hasattr(tensor, "memory"):
        raise Fault(
            "unbound-tensor",
            f"`{role}` of `{call}` has no memory yet",
            "call set_global_buffer on a GlobalTensor first; get a LocalTensor from a queue, a TBuf or an address",
        )
    return tensor


def operand(tensor: Any, call: str, role: str, space: Space = Space.UB, alignment: int = 0) -> Tensor:
    """A tensor in `space`, aligned as that memory requires unless the instruction has an `alignment` of its own."""
    try:
        memory = tensor.memory
        if memory.space is space and not tensor.address % (alignment or memory.alignment):
            return tensor  # type: ignore[no-any-return]
    except AttributeError:
        pass
    memory = bound(tensor, call, role).memory
    if memory.space is not space:
        raise Fault(
            "wrong-memory",
            f"`{role}` of `{call}` is in {memory.space}, and must be in {space}",
            f"copy the data to a tensor in {space} first",
        )
    alignment, program = alignment or memory.alignment, running.get()
    site, made_at = program.site(), getattr(tensor, "made_at", -1)
    name = program.core.scene.variable(Span(tensor, 1))
    raise Fault(
        "misaligned",
        f"{f'`{name}` is misaligned: ' if name else ''}`{role}` of `{call}` "
        f"starts at byte {tensor.address} of {space}, which is not a multiple of {alignment}",
        f"round its offset up to {alignment} bytes, which is {alignment * 8 // tensor.dtype.bitwidth} elements",
        related=((made_at, "its address comes from here"),) if made_at not in (-1, site) else (),
    )


def require_types(call: str, given: tuple[DataType, ...], allowed: Collection[tuple[DataType, ...]]) -> None:
    """Tuples hold a source type and then a destination type, or one type that all operands share."""
    if given not in allowed:

        def spelled(types: tuple[DataType, ...]) -> str:
            return " to ".join(map(str, dict.fromkeys(types)))

        raise Fault(
            "dtype",
            f"`{call}` has no form for {spelled(given)}",
            f"cast to a type that it takes: {', '.join(sorted(map(spelled, allowed)))}",
        )


def same_type(call: str, first: Tensor, second: Tensor) -> None:
    if first.dtype is not second.dtype:
        raise Fault(
            "dtype",
            f"`{call}` needs operands of one type, not {first.dtype} and {second.dtype}",
            "cast one of them, or view its bytes as the other type with reinterpret_cast",
        )


def overloaded(call: str, forms: tuple[Callable[..., T], ...], fixed: tuple[Any, ...], args: Any, kwargs: Any) -> T:
    """Call the first of `forms` that takes `args` and `kwargs` after `fixed`.

    A parameter annotated with a class takes only its instances; `int`, `float` and `bool` take any number.
    """
    shape: tuple[Any, ...]
    if kwargs:
        shape = forms, *map(type, args), *kwargs, *map(type, kwargs.values())
    elif len(args) != 1:
        shape = forms, *map(type, args)
    elif form := _chosen.get(shape := (forms, type(args[0]))):
        return form(*fixed, args[0])  # type: ignore[no-any-return]
    if form := _chosen.get(shape):
        return form(*fixed, *args, **kwargs)  # type: ignore[no-any-return]
    for form in forms:
        if _fits(_tail(form, len(fixed)), args, kwargs):
            _chosen[shape] = form
            return form(*fixed, *args, **kwargs)
    given = [type(value).__name__ for value in args] + [f"{k}={type(v).__name__}" for k, v in kwargs.items()]
    takes = " or ".join(
        f"({', '.join(_described(parameter) for parameter in _tail(form, len(fixed)).parameters.values())})"
        for form in forms
    )
    raise UsageError(f"`{call}` has no form that ends in ({', '.join(given)}); it takes {takes}")


_chosen: dict[tuple[Any, ...], Callable[..., Any]] = {}


def _tail(form: Callable[..., Any], fixed: int) -> inspect.Signature:
    return inspect.Signature(list(inspect.signature(form).parameters.values())[fixed:])


def _fits(signature: inspect.Signature, args: Any, kwargs: Any) -> bool:
    try:
        given = signature.bind(*args, **kwargs).arguments
    except TypeError:
        return False
    return all(_accepts(signature.parameters[name].annotation, type(value)) for name, value in given.items())


def _accepts(annotation: Any, kind: type) -> bool:
    if options := getattr(annotation, "__args__", None) if not hasattr(annotation, "__origin__") else None:
        return any(_accepts(option, kind) for option in options)
    annotation = getattr(annotation, "__origin__", annotation)
    if annotation in (int, float, bool):
        return hasattr(kind, "__float__") and not issubclass(kind, Enum)
    return annotation is Any or issubclass(kind, annotation)


def _described(parameter: inspect.Parameter) -> str:
    kind = parameter.annotation
    named = isinstance(kind, type) and kind not in (int, float, bool)
    text = f"{parameter.name}: {kind.__name__}" if named else parameter.name
    return text if parameter.default is parameter.empty else f"[{text}]"
