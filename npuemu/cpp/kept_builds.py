"""The builds of loaded kernels. Each is kept for as long as the user's files stay as they are."""

import os
import re
from contextlib import closing
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from npuemu.cpp.binary import Binary
from npuemu.cpp.build import Recipe, preprocess
from npuemu.cpp.processes import Identity
from npuemu.cpp.rewrite import INCLUDE
from npuemu.cpp.routines import Routines
from npuemu.cpp.values import Caller
from npuemu.errors import UsageError

DESCRIBE = 1
"""The entry that describes a kernel's types, as in entry.h."""
_MAX_BUILDS = 16


class Build:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.units = recipe, preprocess(recipe)
        self.contents = {file: _content(file) for unit in self.units for file in sorted(unit.files)}
        folders = {*map(str, recipe.include_dirs), *map(os.path.dirname, self.contents)}
        names = {file[len(top) + 1 :] for file in self.contents for top in folders if file.startswith(top + os.sep)}
        places = (os.path.join(folder, name) for folder in folders for name in names)
        self._vacant = [place for place in places if not os.path.exists(place)]
        """Where a new file could be included in place of one of these."""

    def is_current(self) -> bool:
        is_same = all(_content(file) == content for file, content in self.contents.items())
        return is_same and not any(map(os.path.exists, self._vacant))

    def mentions(self, text: str) -> bool:
        """Before preprocessing."""
        return any(text.encode() in content for content in self.contents.values())

    @cached_property
    def members(self) -> frozenset[str]:
        """Names that look like those of fields, in the user's structs and in ours."""
        code = self.units[0].code + "".join(map(Path.read_text, INCLUDE.glob("kernel_tiling/*")))
        bodies = re.findall(r"\b(?:struct|class)\b[^;(){}]*\{(.*?)(?<!\{)\}\s*;", code, re.S)
        return frozenset(re.findall(r"(?<!= )\b(\w+)\s*(?=[;,=\[{])", " ".join(bodies)))

    @cached_property
    def binary(self) -> Binary:
        return Binary(self.units)

    @cached_property
    def description(self) -> list[Any]:
        """A Parameter for each parameter; then, for each struct that Python fills, its bytes and its Members."""
        caller = Caller()
        with closing(self.binary.start_core(Identity(0, 0, 1, 0, 1), DESCRIBE, b"")) as process:
            if Routines(lambda _: None).replay(SimpleNamespace(), caller, process):
                return list(caller.objects.values())
        raise UsageError(f"{self.recipe.sources[0].name} crashed before any kernel ran; look at its global objects")


_builds: dict[Recipe, Build] = {}


def current_build(recipe: Recipe) -> Build:
    build = _builds.pop(recipe, None)
    build = _builds[recipe] = build if build and build.is_current() else Build(recipe)
    for old in list(_builds)[:-_MAX_BUILDS]:
        _builds.pop(old, None)
    return build


def _content(file: str) -> bytes:
    try:
        with open(file, "rb", buffering=0) as stream:
            return stream.readall()
    except OSError:
        return b""
