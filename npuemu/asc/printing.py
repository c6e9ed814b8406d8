"""`printf`, with C's formats."""

import math
import re
from typing import Any

from npuemu.asc.arguments import typed
from npuemu.asc.console import NOT_COMPUTED, emit, take_turn
from npuemu.asc.program import Program, running
from npuemu.asc.scalars import PlainValue, materialised
from npuemu.asc.tensors import GlobalAddress
from npuemu.errors import UsageError

__all__ = ["printf"]

MAX_WIDTH = 4096
_CONVERSION = re.compile(
    r"%(?P<flags>[-+ #0]*)(?P<width>\d*)(?:\.(?P<precision>\d*))?(?:hh?|ll?|[jzt])?(?P<letter>.?)", re.DOTALL
)
_INTEGERS, _FLOATS = "diuoxXcp", "fFeEgG"
_ESCAPE = re.compile(r'\\([nt"\\])')


def printf(desc: str, *params: Any) -> None:
    r"""Print as C does. The pipes run on, and an integer is read at its own width whatever the format's.

    pyasc pastes the format into a C string, so the portable line end is written `\\n`.
    """
    program = running.get()
    conversions = [found for found in _CONVERSION.finditer(typed(desc, str, "`desc` of printf")) if found[0] != "%%"]
    for found in conversions:
        if not found["letter"] or found["letter"] not in f"{_INTEGERS}{_FLOATS}s":
            raise UsageError(f"printf has no conversion {found[0]!r}; write %% for a percent sign")
        if max(int(found["width"] or 0), int(found["precision"] or 0)) > MAX_WIDTH:
            raise UsageError(f"the width and precision of {found[0]!r} may be at most {MAX_WIDTH}")
    if len(conversions) != len(params):
        raise UsageError(f"the format {desc!r} takes {len(conversions)} values, and was given {len(params)}")
    values = iter(params)
    text = _CONVERSION.sub(lambda found: "%" if found[0] == "%%" else _converted(program, found, next(values)), desc)
    if any(character in _ESCAPE.sub("", desc) for character in '\n"'):
        program.warn(
            "portability",
            "pyasc 1.1.1 pastes this text into a C string, which a bare line end or double quote breaks",
            r"double the backslash, as in '\\n', or use a raw string",
            severity="note",
        )
    take_turn(program)
    emit(program, _ESCAPE.sub(lambda found: {"n": "\n", "t": "\t"}.get(found[1], found[1]), text))


def _converted(program: Program, found: re.Match[str], given: Any) -> str:
    letter, value = found["letter"], materialised(given)
    if letter == "s" and isinstance(value, str):
        return _by_python(found, found["flags"], value)
    if letter == "p" and isinstance(value, GlobalAddress):
        return _padded(found, f"{value._memory.address + value._offset:#x}")
    if letter == "s" or not isinstance(value, PlainValue):
        raise UsageError(f"{found[0]!r} of printf cannot take {given!r}")
    if value.dtype.is_float() != (letter in _FLOATS):
        right = "%f" if value.dtype.is_float() else "%d"
        program.warn("format", f"{found[0]!r} is given a {value.dtype}, so a chip prints garbage", f"write {right}")
        return repr(value)
    if value.value is None:
        return NOT_COMPUTED
    if letter in _FLOATS:
        flags = found["flags"] if math.isfinite(value.value) else found["flags"].replace("0", "")
        return _by_python(found, flags, value.value)
    return _integer(found, value.value, max(value.dtype.bitwidth, 32))


def _by_python(found: re.Match[str], flags: str, value: float | str) -> str:
    """Python's `%` agrees with C on strings and floats, except that it pads infinity and NaN with zeros."""
    precision = "" if found["precision"] is None else f".{found['precision']}"
    return f"%{flags}{found['width']}{precision}{found['letter']}" % value


def _integer(found: re.Match[str], number: int, bits: int) -> str:
    flags, precision, letter = found["flags"], found["precision"], found["letter"]
    number %= 1 << bits
    if letter in "cp":
        return _padded(found, chr(number % 256) if letter == "c" else f"{number:#x}")
    prefix = ""
    if letter in "di":
        number -= number >> bits - 1 << bits
        prefix = "-" if number < 0 else "+" if "+" in flags else " " if " " in flags else ""
    digits = format(abs(number), letter if letter in "oxX" else "d")
    if precision is not None:
        digits = digits.lstrip("0").zfill(int(precision or 0))
    if "#" in flags and letter in "xX" and number:
        prefix = f"0{letter}"
    if "#" in flags and letter == "o" and not digits.startswith("0"):
        prefix = "0"
    if "0" in flags and "-" not in flags and precision is None:
        digits = digits.zfill(int(found["width"] or 0) - len(prefix))
    return _padded(found, prefix + digits)


def _padded(found: re.Match[str], text: str) -> str:
    return (str.ljust if "-" in found["flags"] else str.rjust)(text, int(found["width"] or 0))
