"""Arguments of API calls that npuemu takes and pyasc 1.1.1 does not. It picks most overloads by exact Python type."""

import inspect
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from npuemu.asc.masks import Mask
from npuemu.asc.meanings import Known, Meaning, Thing, module_of
from npuemu.asc.params import Params

Breach: TypeAlias = tuple[Any, ...]
"""A rule, and then the details for its wording."""

_EXACT = {
    *("LocalTensor", "init_buffer", "set_global_buffer", "data_copy", "compare", "compare_scalar", "select"),
    *("whole_reduce_max", "whole_reduce_min", "whole_reduce_sum", "reduce_max", "reduce_min", "reduce_sum"),
}
"""With the elementwise calls, those whose integers must be ints. Many others convert a float."""
_CONVERTING = {"range", "get_value", "set_value", "number"}
"""With the parameter structs, calls that convert a Python number of either kind, but no NumPy one."""


def is_numpy_number(meaning: Meaning) -> bool:
    """np.float64 is not one, since it is also a float."""
    return isinstance(meaning, Known) and isinstance(meaning.value, np.number) and not is_float_constant(meaning)


def is_float_constant(meaning: Meaning) -> bool:
    return isinstance(meaning, Known) and issubclass(type(meaning.value), float)


def breaches(target: Any, args: list[Meaning], kwargs: dict[str, Meaning]) -> Iterator[Breach]:
    """`target` is part of the API. For a method, `args` begins with its object."""
    name, given = target.__name__, [*args, *kwargs.values()]
    if ".adv" in module_of(target):
        return
    is_exact = name in _EXACT or module_of(target) == "npuemu.asc.elementwise"
    if is_exact or name in _CONVERTING or (isinstance(target, type) and issubclass(target, Params)):
        yield from (("numpy-number", type(getattr(arg, "value", 0)).__name__) for arg in filter(is_numpy_number, given))
    if is_exact:
        for arg in _integers(target, args, kwargs):
            if isinstance(arg, Known) and is_float_constant(arg):
                yield "float-count", arg.value
            elif isinstance(arg, Known) and type(arg.value) is tuple:
                yield "tuple-mask", name
    kinds = {arg.kind.__name__ for arg in given if isinstance(arg, Thing)}
    if name == "LoadData3DParamsV2":
        size = (dict(zip(inspect.signature(target).parameters, args, strict=False)) | kwargs).get("channel_size")
        if isinstance(size, Known) and type(size.value) is int and size.value > 255:
            yield "channel-size", size.value
    elif name == "select":
        scalar = args[3] if len(args) > 3 else kwargs.get("src1")
        if len(args) < 3:
            yield "call-form", "`select` with its first three tensors as keywords", "pass those three by position"
        elif isinstance(scalar, Known) and type(scalar.value) is int and (len(args) > 5 or "sel_mode" in kwargs):
            yield "call-form", "an int as the scalar of `select`", f"write {float(scalar.value)}"
    elif name == "init_buffer" and "TQueBind" in kinds:
        yield "call-form", "a TQueBind in `init_buffer`", "use a TQue for each of its two positions"
    elif name == "init_buffer" and {"TPipe", "TBuf"} <= kinds and "len" in kwargs:
        yield "call-form", "`len=` for a TBuf in a TPipe's `init_buffer`", "pass the length by position"
    elif name == "data_copy_pad" and {"DataCopyExtParams", "DataCopyPadParams"} <= kinds:
        yield "call-form", "DataCopyExtParams with DataCopyPadParams", "use DataCopyPadExtParams"
    elif name == "data_copy_pad" and {"DataCopyParams", "DataCopyPadExtParams"} <= kinds:
        yield "call-form", "DataCopyParams with DataCopyPadExtParams", "use DataCopyExtParams"


def _integers(target: Any, args: list[Meaning], kwargs: dict[str, Meaning]) -> list[Meaning]:
    """The arguments that stand where an integer or a mask may: the overloaded tail, and parameters so annotated."""
    if target.__name__ == "select":  # its scalar is in the tail
        return [*args[4:], *(arg for name, arg in kwargs.items() if name != "src1")]
    signature = inspect.signature(target)
    try:
        given = signature.bind(*args, **kwargs).arguments
    except TypeError:
        return []
    found: list[Meaning] = []
    for name, value in given.items():
        parameter = signature.parameters[name]
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            found += value.values() if isinstance(value, dict) else value
        elif parameter.annotation in (int, int | None, Mask):
            found.append(value)
    return found
