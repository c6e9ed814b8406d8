"""Which cores a kernel runs on: what its source says or else, as the vendor's build decides, what it uses."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from npuemu.asc.runtime.config import KernelType
from npuemu.cpp.rewrite import INCLUDE, Global, Unit
from npuemu.cpp.syntax import NAME, closing
from npuemu.errors import UsageError

_RATIOS = {
    (0, 1): KernelType.MIX_AIV_1_0,
    (1, 0): KernelType.MIX_AIC_1_0,
    (1, 1): KernelType.MIX_AIC_1_1,
    (1, 2): KernelType.MIX_AIC_1_2,
}
_CUBE = {"Mmad", "MmadWithSparse", "LoadData", "LoadDataWithTranspose", "Fixpipe", "MatmulImpl"}
_VECTOR = {"VECIN", "VECOUT", "VECCALC", "UB", "AIV", "Cast", "Duplicate"}
_BETWEEN_CORES = {"SyncAll", "CrossCoreSetFlag", "CrossCoreWaitFlag"}
CUBE_ONLY = "npuemu_cube_only"
"""Declared at the end of a source that defines ASCENDC_CUBE_ONLY."""


@lru_cache(maxsize=16)
def kernel_type(unit: Unit, function: Global, tiling_key: int) -> KernelType:
    for key, name in re.findall(r"\bKERNEL_TASK_TYPE\s*\(\s*\(*(\d+)[uUlL]*\)*\s*,\s*KERNEL_TYPE_(\w+)", function.body):
        if int(key) == tiling_key:
            return KernelType[name]
    if found := re.search(r"\bKERNEL_TASK_TYPE_DEFAULT\s*\(\s*(?:\w*::)*KERNEL_TYPE_(\w+)", function.body):
        return KernelType[found[1]]
    if found := re.search(r"__mix__\s*\(([^()]*)\)", function.head):
        ratio = tuple(map(int, re.findall(r"\b\d+", found[1])))
        if ratio not in _RATIOS:
            raise UsageError(f"`{function.name}` is {found[0]}; the ratios are {', '.join(map(str, _RATIOS))}")
        return _RATIOS[ratio]
    if found := re.search(r"__(vector|cube)__", function.head):
        return KernelType.AIV_ONLY if found[1] == "vector" else KernelType.AIC_ONLY
    return _by_use(_reached(unit.code, function.body), CUBE_ONLY in unit.code)


def _by_use(names: set[str], is_cube_only: bool) -> KernelType:
    has_cube, synchronises = bool(names & _CUBE) or "Matmul" in names, bool(names & _BETWEEN_CORES)
    if not has_cube:
        return KernelType.MIX_AIV_1_0 if synchronises else KernelType.AIV_ONLY
    tables = "".join((INCLUDE / "npuemu" / f"{name}.def").read_text() for name in ("families", "reductions"))
    families = set(re.findall(r"\((\w+),", tables)) - {"Min", "Max"}  # which users define for scalars too
    if names & (_VECTOR | families) or ("Matmul" in names and not is_cube_only):
        return KernelType.MIX_AIC_1_2
    return KernelType.MIX_AIC_1_0 if synchronises else KernelType.AIC_ONLY


def _reached(code: str, body: str) -> set[str]:
    """The names in a body, in the user's functions and classes that it names, and so on."""
    definitions = defaultdict(list)
    for name, text in _definitions(code):
        definitions[name].append(text)
    names: set[str] = set()
    waiting = [body]
    while waiting:
        new = set(NAME.findall(waiting.pop())) - names
        names |= new
        waiting += (text for name in new for text in definitions[name])
    return names


def _definitions(code: str) -> Iterator[tuple[str, str]]:
    """What is defined at namespace scope. A member defined outside its class counts as the class."""
    start, stop = 0, re.compile(r"[;{}]")
    while found := stop.search(code, start):
        head, end = code[start : found.start()], found.end()
        if found[0] == "{" and not re.search(r"(?:\bnamespace\b[\w\s:]*|\bextern\s*)$", head):
            end = closing(code, found.start()) + 1
        bare = head.replace("__attribute__(())", "")
        while (shorter := re.sub(r"<[^<>]*>", " ", bare)) != bare:
            bare = shorter
        name = re.search(r"\b(?:class|struct|using)\s+(\w+)|(\w+)\s*::\s*~?\w+\s*\(|(?!__)\b(\w+)\s*\(", bare)
        if name and "__global__" not in head:
            yield name[name.lastindex or 0], code[start:end]
        start = end
