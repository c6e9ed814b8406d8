"""Calls in C++ sources, and the names that the user gave to things there."""

import linecache
import re
from functools import cached_property, lru_cache

from npuemu.cpp.syntax import NAME, blanked, closing, listed
from npuemu.trace.source import Site

_CALL = re.compile(r"\b([A-Za-z_]\w*)\s*(<(?:[^<>;()]|<[^<>;()]*>)*>)?\s*(?:(\w+)\s*)?[({]")
_NOT_CALLS = {"if", "for", "while", "return", "else", "sizeof", "static_cast", "reinterpret_cast", "const", "void"}
_OPERAND = r"(?:[A-Za-z_]\w*(?:\[[^\]]*\])*\s*(?:\.|->)\s*)*[A-Za-z_]\w*"
_RECEIVER = re.compile(rf"({_OPERAND}(?:\(\))?)(?:\[[^\]]*\])*\s*(?:\.|->)\s*(?:template\s+)?$")
_ARGUMENT = re.compile(rf"[\s&*]*(?:\w+_cast<[^<>]*>|\([\w\s*]*\))?[\s&(]*({_OPERAND})(?:\[.*\])?[\s)]*", re.S)
_ASSIGNED = re.compile(rf"({_OPERAND})(?:\[[^\]]*\])*\s*=(?!=)[^=]*$")
_REACH = 12
"""Lines on either side within which a statement is looked for."""


class CppSite(Site):
    """`end` is the line, and one more than the column at which the call's name starts; 0 if it was not found."""

    def argument(self, position: int, keyword: str) -> str | None:
        return self._operands[position + 1] if position + 1 < len(self._operands) else None

    def names(self) -> set[str]:
        return set(NAME.findall(" ".join(_parts(self)[1])))

    def target(self) -> str | None:
        return self._target

    @cached_property
    def _operands(self) -> list[str | None]:
        """The receiver and then each argument, where it is a variable with or without a subscript."""
        before, arguments = _parts(self)
        found = [_RECEIVER.search(before), *map(_ARGUMENT.fullmatch, arguments)]
        return [_plain(operand[1]) if operand else None for operand in found]

    @cached_property
    def _target(self) -> str | None:
        if found := _ASSIGNED.search(_parts(self)[0]):
            return _plain(found[1])
        declared = _CALL.match(_code(self.file, self.line), max(self.end[1] - 1, 0))
        return declared[3] if declared else None


def site_of(file: str, line: int, op: str, turn: int = 0) -> CppSite:
    """The call on a line that is spelled like `op`, or else its first. Several such take turns."""
    wanted = re.split(r"[.:]", op)[-1].replace("_", "").lower()
    calls = [found for found in _CALL.finditer(_code(file, line)) if found[1] not in _NOT_CALLS]
    calls = [found for found in calls if found[1].replace("_", "").lower() == wanted] or calls[:1]
    return CppSite(file, line, (line, calls[turn % len(calls)].start() + 1 if calls else 0))


def _parts(site: Site) -> tuple[str, list[str]]:
    """The statement up to the call's name, and the call's arguments."""
    lines, column = code_lines(site.file), site.end[1] - 1
    rest = "".join(lines[site.line - 1 : site.line + _REACH])
    if column < 0 or not (call := _CALL.match(rest, column)):
        return "", []
    before = "".join(lines[max(site.line - _REACH, 0) : site.line - 1]) + rest[:column]
    inside = rest[call.end() : closing(rest, call.end() - 1)]
    return re.split(r"[;{}]", before)[-1], list(listed(re.sub(r"<[\w\s:,]*>(?=\s*\()", "", inside)))


def code_lines(file: str) -> list[str]:
    """A file's lines, with spaces for strings and comments."""
    return _blanked_lines("".join(linecache.getlines(file)))


@lru_cache(maxsize=32)
def _blanked_lines(source: str) -> list[str]:
    return [line + "\n" for line in blanked(source).split("\n")]


def _code(file: str, line: int) -> str:
    return _at(code_lines(file), line - 1)


def _at(texts: list[str], index: int) -> str:
    return texts[index] if 0 <= index < len(texts) else ""


def _plain(name: str) -> str:
    return re.sub(r"\s+", "", name).removeprefix("this->")


def refresh(file: str) -> None:
    """Make sure that `linecache` has the file as it is now, even if its comments are not UTF-8."""
    try:
        with open(file, encoding="utf-8-sig", errors="replace") as stream:
            lines = stream.readlines()
    except OSError:
        return
    linecache.cache[file] = sum(map(len, lines)), None, lines, file
