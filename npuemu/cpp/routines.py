"""Carrying out a C++ process's calls. Each shape of run becomes a Python function, with its calls written out.

A loop sends the same shape at every pass, so a pass costs what it would in a Python kernel, less the arithmetic.
For `Muls(y, x[8], factor, n)`, the function has

    place.at, place.calls = where0
    v0 = objects[v0]
    base, nbytes = v1; v1 = objects[base]._view(); v1._move(nbytes)
    place.arguments = (v0, v1, v2, v3)
    function0(v0, v1, v2, v3)
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import count
from typing import Any, NamedTuple, Protocol, TypeAlias

import msgspec

from npuemu.cpp.channel import Run
from npuemu.cpp.values import Caller, constants, named

_MAX_SHAPES = 4096
_MAX_WHOLE = 128
"""A launch compiles so many shapes. Branches can make endless others, which are put together from single calls."""
# In the order of `Form` in bridge.h: the statement that makes an argument of its value.
_TAKING = (
    "",
    "{0} = constants[{0}]",
    "{0} = caller.value({0})",
    "{0} = objects[{0}]",
    "base, nbytes = {0}; {0} = objects[base]._view(); {0}._move(nbytes)",
    "base, nbytes = {0}; {0} = caller.buffers[base]._view(); {0}.address += nbytes",
)
# The last two forms are not of arguments, but say what becomes of the result.
_GIVING = {6: "objects[{0}] = {1}", 7: "process.send(caller.reply({1}, *{0}))"}


class Call(NamedTuple):
    op: str
    """Empty at the end of a kernel or a callback."""
    stack: bytes
    """Its return addresses."""
    forms: tuple[int, ...]
    keywords: tuple[str | None, ...]

    def has_function(self) -> bool:
        """Else it calls a method of its first argument, or is the end."""
        return bool(self.op) and not self.op.startswith(".")


class Place(Protocol):
    """Where a process has got to. `at` and `calls` are what `locate` gave for the running call."""

    at: Any
    calls: Any
    arguments: Sequence[Any]


class Process(Protocol):
    def batch(self) -> list[Run]: ...

    def send(self, data: bytes) -> bool: ...


_Routine: TypeAlias = Callable[[Place, Caller, Process, list[Any]], bool]
_decode = msgspec.msgpack.Decoder(list[Call]).decode


class Routines(dict[bytes, _Routine]):
    """By their shapes. `locate` gives None for a call that is to count as at the place of the one before."""

    def __init__(self, locate: Callable[[Call], tuple[Any, Any] | None]) -> None:
        self._locate = locate
        self._singles: dict[Call, _Routine] = {}

    def replay(self, place: Place, caller: Caller, process: Process) -> bool:
        """Up to a call with no op. False if the process ends first."""
        while batch := process.batch():
            for shape, values in batch:
                if self[shape](place, caller, process, values):
                    return True
        return False

    def __missing__(self, shape: bytes) -> _Routine:
        calls = _decode(shape)
        if len(self) < _MAX_WHOLE:
            routine = self._whole(calls)
        else:
            routine = partial(_in_turn, [(self._single(call), len(call.forms)) for call in calls])
        return self.setdefault(shape, routine) if len(self) < _MAX_SHAPES else routine

    def _single(self, call: Call) -> _Routine:
        return self._singles.get(call) or self._singles.setdefault(call, self._whole([call]))

    def _whole(self, calls: list[Call]) -> _Routine:
        places = [self._locate(call) for call in calls]
        signatures = tuple(_signature(call, place is not None) for call, place in zip(calls, places, strict=True))
        functions = [named(call.op) if call.has_function() else None for call in calls]
        return _maker(signatures)(*places, *functions)


def _in_turn(
    steps: list[tuple[_Routine, int]], place: Place, caller: Caller, process: Process, values: list[Any]
) -> bool:
    start = 0
    for routine, taken in steps:
        if routine(place, caller, process, values[start : start + taken]):
            return True
        start += taken
    return False


class _Signature(NamedTuple):
    """All of a call that its Python depends on."""

    callee: str
    """A dot and the name of a method; "function" for any function; or empty for the end."""
    forms: tuple[int, ...]
    keywords: tuple[str | None, ...]
    has_place: bool


def _signature(call: Call, has_place: bool) -> _Signature:
    return _Signature("function" if call.has_function() else call.op, call.forms, call.keywords, has_place)


@lru_cache(maxsize=_MAX_SHAPES)
def _maker(calls: tuple[_Signature, ...]) -> Callable[..., _Routine]:
    """What makes a routine, given each call's place and then each call's function. Launches share it."""
    values = (f"v{number}" for number in count())
    body = [line for number, call in enumerate(calls) for line in _statements(number, call, values)]
    given = ", ".join(f"{name}{number}" for name in ("where", "function") for number in range(len(calls)))
    unpacked = ", ".join(f"v{number}" for number in range(sum(len(call.forms) for call in calls)))
    lines = ["def routine(place, caller, process, values):", f"objects, [{unpacked}] = caller.objects, values", *body]
    source = f"def make({given}):\n    " + "\n        ".join(lines) + "\n    return routine"
    scope: dict[str, Any] = {"constants": constants}
    exec(compile(source, "<calls from C++>", "exec"), scope)
    return scope["make"]  # type: ignore[no-any-return]


def _statements(number: int, call: _Signature, values: Iterator[str]) -> Iterator[str]:
    if not call.callee:
        yield "return True"
        return
    if call.has_place:
        yield f"place.at, place.calls = where{number}"
    positional, by_keyword, giving, result = [], [], "{1}", ""
    for form, keyword, value in zip(call.forms, call.keywords, values, strict=False):
        if form in _GIVING:
            giving, result = _GIVING[form], value
            continue
        yield _TAKING[form].format(value)
        if keyword:
            by_keyword.append(f"{keyword}={value}")
        else:
            positional.append(value)
    yield f"place.arguments = ({''.join(f'{value}, ' for value in positional)})"
    callee = f"function{number}" if call.callee == "function" else positional.pop(0) + call.callee
    yield giving.format(result, f"{callee}({', '.join(positional + by_keyword)})")
