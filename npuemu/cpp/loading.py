"""A kernel from a C++ source, launched from Python."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from npuemu.asc.arguments import member, whole
from npuemu.asc.program import HOST, running
from npuemu.asc.runtime.config import KernelType
from npuemu.cpp.arguments import Parameter, encoded, fields_of, leaves, packed
from npuemu.cpp.build import Recipe
from npuemu.cpp.calls import SYSTEM_WORKSPACE
from npuemu.cpp.diagnostics import LAUNCH
from npuemu.cpp.kept_builds import DESCRIBE, Build, current_build
from npuemu.cpp.launching import LOADED, CppLaunching, Invocation
from npuemu.cpp.pointers import GM_START, following
from npuemu.cpp.rewrite import Global
from npuemu.engine.device import current_device, launch
from npuemu.engine.host import host_array, workspace
from npuemu.engine.launch import Launch
from npuemu.errors import UsageError
from npuemu.isa.hardware import round_up

File: TypeAlias = str | os.PathLike[str]

_SLOT = 64
"""Each parameter starts at a multiple of this many bytes, as in entry.h."""
# For DTYPE_ and ORIG_DTYPE_: the C++ type, and the vendor's number for it.
_TYPES = {
    "float32": ("float", 0),
    "float16": ("half", 1),
    "int8": ("int8_t", 2),
    "int32": ("int32_t", 3),
    "uint8": ("uint8_t", 4),
    "int16": ("int16_t", 6),
    "uint16": ("uint16_t", 7),
    "uint32": ("uint32_t", 8),
    "int64": ("int64_t", 9),
    "uint64": ("uint64_t", 10),
    "float64": ("double", 11),
    "bfloat16": ("bfloat16_t", 27),
}
_SPELLINGS = {"float32": "FLOAT", "float64": "DOUBLE", "bfloat16": "BF16"}


def load(
    source: File | Iterable[File],
    name: str | None = None,
    *,
    defines: Mapping[str, object] | None = None,
    include_dirs: File | Iterable[File] = (),
    headers: File | Iterable[File] = (),
    tiling: str | None = None,
    kernel_type: KernelType | None = None,
    auto_sync: bool = True,
) -> "Kernel":
    """A `__global__` function of `source`, to be launched as `kernel[blocks](arrays, ..., tiling_key=None)`.

    `name` is needed if there are several, or to give a template its arguments, as in "add<half, 256>". Further
    sources are linked with the first, and `headers` are included before it. `tiling` is the type of GET_TILING_DATA.
    """
    if not (sources := _paths(source)):
        raise UsageError("npuemu.cpp.load needs a source")
    if not isinstance(defines or {}, Mapping):
        raise UsageError(f"`defines` maps the names of macros to their values, and is not a {type(defines).__name__}")
    macros = tuple(_define(macro, value) for macro, value in (defines or {}).items())
    recipe = Recipe(sources, macros, _paths(include_dirs), headers=_paths(headers), tiling_type=tiling or "")
    return Kernel(recipe, name, kernel_type and member(kernel_type, KernelType, "`kernel_type`"), auto_sync)


class Kernel:
    """It is built when it is launched, for that chip, those element types and that tiling key."""

    def __init__(self, recipe: Recipe, name: str | None, kernel_type: KernelType | None, auto_sync: bool) -> None:
        self._recipe, self._kernel_type, self._auto_sync = recipe, kernel_type, auto_sync
        self._name = name
        self._files = tuple(map(Path, self._survey()[0].contents))
        """What a sweep watches for changes, and sends to its workers."""

    def __repr__(self) -> str:
        return f"<C++ kernel {self._name or self._survey()[1].name} of {self._recipe.sources[0].name}>"

    def __getitem__(self, where: int | tuple[int, Any]) -> Callable[..., Launch]:
        return partial(self._launch, whole(where[0] if isinstance(where, tuple) else where, "the number of blocks"))

    def _survey(self) -> tuple[Build, Global]:
        build = current_build(self._recipe._replace(architecture=current_device().chip.architecture))
        functions, source = build.units[0].globals, self._recipe.sources[0].name
        wanted = self._name and self._name.partition("<")[0].rpartition("::")[2].strip()
        chosen = [function for function in functions if wanted in (None, function.name)]
        names = ", ".join(function.name for function in functions) or "none"
        if len(chosen) != 1:
            lack = f"no one kernel called {wanted!r}" if wanted else "no single kernel, so `load` needs a name"
            raise UsageError(f"{source} has {lack}; its __global__ functions are: {names}")
        if re.search(r"\btemplate\s*<[^=]*$", chosen[0].head) and "<" not in (self._name or ""):
            raise UsageError(f"`{chosen[0].name}` is a template; name it with its arguments: '{chosen[0].name}<...>'")
        return build, chosen[0]

    def _launch(self, blocks: int, /, *args: Any, tiling_key: int | None = None, **kwargs: Any) -> Launch:
        if running.get() is not HOST:
            raise UsageError("a kernel cannot launch another")
        survey, function = self._survey()
        values = _bound(function, args, kwargs)
        if tiling_key is None and survey.mentions("TILING_KEY_") and "TILING_KEY_VAR" not in str(self._recipe.defines):
            raise UsageError(f"`{function.name}` tests its tiling key; launch it with tiling_key=N")
        structs = {
            name: list(leaves(value, survey.members)) for name, value in values.items() if fields_of(value) is not None
        }
        defines = [*_type_macros(values, survey), *self._recipe.defines]
        if tiling_key is not None:
            defines.append(f"TILING_KEY_VAR={whole(tiling_key, '`tiling_key`')}")
        entry = _entry(self._name or function.name, list(values), structs)
        build = current_build(survey.recipe._replace(defines=tuple(defines), after=entry))
        parameters, layouts = build.description[: len(values)], iter(build.description[len(values) :])
        for name, fields in structs.items():
            data = bytearray(next(layouts))
            for (path, value), (offset, element, size) in zip(fields, layouts, strict=False):
                data[offset : offset + size] = encoded(f"`{name}{path}`", value, element, size)
            values[name] = bytes(data)
        built = next(each for each in build.units[0].globals if each.name == function.name)
        invocation = _invocation(built, values, parameters, "GetSysWorkSpacePtr" in build.units[0].names)._replace(
            kernel_type=self._kernel_type, tiling_key=int(tiling_key or 0), auto_sync=self._auto_sync
        )
        return launch(CppLaunching(build.binary, blocks, invocation))


def _paths(given: File | Iterable[File]) -> tuple[Path, ...]:
    return tuple(Path(os.path.abspath(path)) for path in ([given] if isinstance(given, str | os.PathLike) else given))


def _define(macro: str, value: object) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*(\(.*\))?", str(macro)):
        raise UsageError(f"{macro!r} cannot be the name of a macro")
    return macro if value is None else f"{macro}={int(value) if isinstance(value, bool | np.bool_) else value}"


def _bound(function: Global, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    names = [name or f"parameter{i + 1}" for i, name in enumerate(function.parameters)]
    values = dict(zip(names, args, strict=False))
    if len(args) > len(names) or sorted([*values, *kwargs]) != sorted(names):
        given = ", ".join([f"{len(args)} by position", *kwargs])
        raise UsageError(f"`{function.name}` takes ({', '.join(names)}), and was given {given}")
    return {name: values[name] if name in values else kwargs[name] for name in names}


def _type_macros(values: Mapping[str, Any], survey: Build) -> Iterable[str]:
    """Only those that the source mentions, so that other kernels keep one build for all types."""
    given = {define.partition("=")[0] for define in survey.recipe.defines}
    if survey.mentions("ORIG_DTYPE_"):
        for dtype, (_, number) in _TYPES.items():
            yield f"DT_{_SPELLINGS.get(dtype, dtype.upper())}={number}"
    for name, value in values.items():
        macro = f"DTYPE_{name.upper()}"
        if survey.mentions(macro) and packed(value) is None and (array := host_array(name, value)):
            for full, meaning in zip((macro, f"ORIG_{macro}"), _TYPES[array.dtype.name], strict=True):
                if full not in given:
                    yield f"{full}={meaning}"


def _entry(kernel: str, names: list[str], structs: Mapping[str, list[tuple[str, Any]]]) -> str:
    lines = [
        "#include <npuemu/entry.h>",
        f'#line 1 "{LAUNCH}"',
        "static const bool npuemu_ready = (",
        f"npuemu::entries[{LOADED}] = [](void* c) {{ npuemu::enter(&{kernel}, c); }},",
        f"npuemu::entries[{DESCRIBE}] = [](void*) {{ npuemu::describe(&{kernel});",
    ]
    for name, fields in structs.items():
        lines += [f"{{ static decltype(npuemu::struct_of<{names.index(name)}, __npuemu_tiling__>(&{kernel})) s{{}};"]
        lines += ["npuemu::describe_struct(s);", *(f"npuemu::describe_field(s, s{path});" for path, _ in fields), "}"]
    return "\n".join([*lines, "});"])


def _invocation(
    function: Global, values: Mapping[str, Any], parameters: list[Parameter], needs_system_workspace: bool
) -> Invocation:
    arrays: dict[str, Any] = {}
    starts: dict[str, int] = {}
    closure, free = b"", GM_START

    def place(name: str, array: Any, size: int) -> int:
        nonlocal free
        arrays[name], starts[name], free = array, free, following(free, size)
        return starts[name]

    for (name, value), (is_pointer, element, size) in zip(values.items(), parameters, strict=True):
        what = f"`{name}` of `{function.name}`"
        if is_pointer and value is not None:
            if (data := packed(value)) is not None:
                value = np.frombuffer(bytearray(data), np.uint8)
            if not (array := host_array(name, value)):
                raise UsageError(f"{what} is a pointer; give it an array, tiling data or None, not {value!r:.80}")
            if element not in ("", "uint8", "int8", array.dtype.name) and array.dtype.name != "uint8":
                raise UsageError(f"{what} points to {element}, and was given an array of {array.dtype}")
            value = place(name, value, array.data.size)
        data = (value or 0).to_bytes(size, "little") if is_pointer else encoded(what, value, element, size)
        closure += data.ljust(round_up(size, _SLOT), b"\0")
    invocation = Invocation(function.key, LOADED, closure, arrays, starts)
    if function.workspace:
        return invocation._replace(workspace=starts.get(function.workspace, 0))
    if needs_system_workspace:
        system = place("system workspace", workspace(SYSTEM_WORKSPACE), SYSTEM_WORKSPACE)
        invocation = invocation._replace(workspace=system)
    own = [start for name, start in starts.items() if name.lower() == "workspace"]
    return invocation._replace(user_workspace=own[0] if own else 0)
