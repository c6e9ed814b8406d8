"""Loops in device code count their passes for messages, and say whether they wait for a value in memory."""

import re
from collections.abc import Iterator
from enum import IntEnum

from npuemu.cpp.syntax import NAME, closing

Edit = tuple[int, int, str]

_DEVICE_CODE = re.compile(r"__attribute__\(\(\)\)|\b__global__\b")
_LOOP = re.compile(r"\b(for|while)\s*\(|\b(do)\s*\{")
_READ = re.compile(
    r"\b(?:GetValue|ReadGmByPassDCache)\b|(?<![\w.>:])(?!Get[A-Z]|sizeof|u?int\d*_t|Min|Max|min|max)[A-Za-z]\w*\s*\("
)
_RAW_READ = re.compile(r"(?:^|[=(!]\s*)\*|\w\s*\[|->")
_STEP = re.compile(r"(?:\+\+|--)\s*(\w+)|(\w+)\s*(?:\+\+|--|(?:[-+*/]|<<|>>)=)|\b(\w+)\s*=(?!=)[^;]*\b\3\b")


class Kind(IntEnum):
    COUNTED = 0
    """A `for` with a test."""
    OPEN = 1
    """Any other that waits for nothing. Its steps count towards the launch's limit."""
    POLL = 2
    """A way out depends on a value that it reads."""
    STEADY_POLL = 3
    """And every pass is like the last, so it ends only if memory changes."""
    FIRST_POLL = 4
    """Not a loop, but the same read made just before one."""


def loop_edits(code: str) -> Iterator[Edit]:
    done = 0
    for found in _DEVICE_CODE.finditer(code):
        ending = re.compile(r"[;{]").search(code, found.end())
        if found.start() >= done and ending and ending[0] == "{":
            done = closing(code, ending.start())
            head = code[max(code.rfind(stop, 0, found.start()) for stop in ";{}") + 1 : ending.start()]
            if "constexpr" not in head:
                yield from _loops(code, ending.end(), done)


def _loops(code: str, start: int, end: int) -> Iterator[Edit]:
    tails = set()
    for found in _LOOP.finditer(code, start, end):
        close = closing(code, found.end() - 1)
        if found.start() in tails or re.search(
            r"#\s*pragma\s+(GCC|clang|unroll)[^\n]*\s*$", code[start : found.start()][-200:]
        ):
            continue
        if found[2]:
            if not (tail := re.compile(r"\s*(while)\s*\(").match(code, close + 1)):
                continue
            tails.add(tail.start(1))
            first, last = tail.end(), closing(code, tail.end() - 1)
            whole = code[found.start() : last + 1]
        else:
            first, last, whole = found.end(), close, code[found.start() : _statement_end(code, close + 1)]
            if found[1] == "for":
                stops = [i for i in range(first, last) if code[i] == ";"]
                if len(stops) != 2:
                    continue
                first, last = stops[0] + 1, stops[1]
        test = code[first:last].strip()
        if test in ("0", "false") or re.match(r"[\w:<>]+[\s*&]+\w+\s*=(?!=)", test) or _is_unbraced_tail(code, found):
            continue
        kind, awaited = (Kind.COUNTED, set()) if found[1] == "for" and test else _kind(test, whole)
        name = f"npuemu_loop{found.start() - start}"
        yield found.start(), found.start(), f"switch (::npuemu::Loop {name}({kind}); 0) default: "
        yield first, first, f"{name}.goes_on(static_cast<bool>(({'' if test else 'true'}"
        yield last, last, ")))"
        if kind >= Kind.POLL:
            yield from _first_polls(code, start, found.start(), whole, awaited)


def _is_unbraced_tail(code: str, found: re.Match[str]) -> bool:
    """`while (test);` may end `do statement;`, where nothing can be put before it."""
    before = code[max(found.start() - 400, 0) : found.start()]
    return found[1] == "while" and bool(re.search(r"\bdo\s[^{;]*;\s*$", before))


def _statement_end(code: str, start: int) -> int:
    stop = re.compile(r"[;{]").search(code, start)
    return len(code) if not stop else stop.end() if stop[0] == ";" else closing(code, stop.start())


def _kind(test: str, loop: str) -> tuple[Kind, set[str]]:
    """With the variables that hold what it waits for."""
    counters = {name for names in _STEP.findall(loop) for name in names if name}
    counters -= {found[1] for found in re.finditer(r"(\w+)\s*\+=([^;]*)", loop) if _READ.search(found[2])}
    exits = [test, *re.findall(r"\bif\s*\(([^;{}]*)\)[\s{]*(?:break|return|\w+\s*=\s*(?:true|false))\b", loop)]
    tests = [part for whole in exits for part in re.split(r"&&|\|\|", whole) if not counters & set(NAME.findall(part))]
    reads = [_READ, *([_RAW_READ] if "DataCacheCleanAndInvalid" in loop else [])]
    wanted = set(NAME.findall(" ".join(tests)))
    assigned = re.findall(r"(\w+)\s*[+|&]?=(?!=)([^;]*)", loop)
    awaited = {name for name, value in assigned if name in wanted and any(r.search(value.strip()) for r in reads)}
    if not (awaited or any(read.search(part.strip()) for read in reads for part in tests)):
        return Kind.OPEN, set()
    is_steady = all(
        len(re.findall(rf"\b{name}\b", loop)) == 1 and name not in " ".join(exits) for name in counters - awaited
    )
    return Kind.STEADY_POLL if is_steady else Kind.POLL, awaited


def _first_polls(code: str, start: int, end: int, loop: str, awaited: set[str]) -> Iterator[Edit]:
    """Before a polling loop, the statements that it repeats, and the first read of what it waits for."""
    start = max(start, *(code.rfind(stop, start, end) + 1 for stop in "{}"))
    repeated = "".join(loop.split())
    for statement in re.compile(r"\s*([^;]+);").finditer(code, start, end):
        text, mark = statement[1], f"::npuemu::Loop({Kind.FIRST_POLL}), "
        if (given := re.match(r"[\w\s:]*?\b(\w+)\s*=(?!=)", text)) and given[1] in awaited and "," not in text:
            yield statement.start(1) + given.end(), statement.start(1) + given.end(), f"({mark}"
            yield statement.end(1), statement.end(1), ")"
        elif re.match(r"(\w+::)?DataCopy(Pad)?\s*\(", text) and "".join(text.split()) in repeated:
            yield statement.start(1), statement.start(1), mark
