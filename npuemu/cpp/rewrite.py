"""The pass between preprocessing and compiling: `__global__` functions and `<<<>>>` become plain C++.

No line moves. It looks at the user's own code alone.
"""

import os
import re
import zlib
from bisect import bisect_right
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from npuemu.cpp.loop_rewrite import loop_edits
from npuemu.cpp.syntax import NAME, blanked, closing, listed, opening

INCLUDE = Path(__file__).resolve().with_name("include")
_MARKER = re.compile(r'\n# (\d+) "((?:\\.|[^"\\\n])*)"([ \d]*)(?=\n)')
_ESCAPED_MARKER = re.compile(r'\n# \d+ "[^\\\n]*\\[^\n]*')
_GAP = "\n#\0"
_QUALIFIER = re.compile(r"\b(?:__global__|__vector__|__cube__|__kfc_workspace__|__mix__\s*\([^()]*\))")
_LAUNCH = re.compile(r"(?<!operator)<<\s*<([^;]*?)>>\s*>(?=\s*\()")
_BY_CORE_TYPE = re.compile(r"\bif\s+(constexpr)\s*\((?=[^{;]*(?:\bg_coreType|npuemu::core\.kind)\b)")
_TYPE_WORDS = re.compile(r"u?int\d*_t|size_t|int|long|short|char|float|double|bool|void|half|unsigned|const")


class Global(NamedTuple):
    """One `__global__` function."""

    name: str
    parameters: tuple[str, ...]
    """Their names. One that has none is an empty string."""
    workspace: str
    """The parameter marked `__kfc_workspace__`, if any."""
    head: str
    body: str
    file: str
    line: int

    @property
    def key(self) -> str:
        """By which a launch names it. Overloads, and static kernels of several sources, may share a name and a line."""
        return f"{self.name}:{zlib.crc32(ascii(self).encode()):x}"


class Unit:
    """One preprocessed source."""

    def __init__(self, text: str, tiling_type: str = "") -> None:
        self._markers: list[tuple[int, str, int]] = []
        self._set_aside: list[str] = []
        text, code = self._users_part(_ESCAPED_MARKER.sub(_unescaped, "\n" + text))
        self.text = text
        """The user's code, with a gap for each line marker and each stretch of system headers or of ours."""
        self.code = code
        """The same, with spaces for those and for strings."""
        self.files = {file for _, file, _ in self._markers if not file.startswith("<")}
        self._edits: list[tuple[int, int, str]] = []
        self.globals = list(
            filter(None, (self._global(at.start()) for at in re.finditer(r"\b__global__\b", self.code)))
        )
        self._edits += [(*found.span(), "") for found in _QUALIFIER.finditer(self.code)]
        self._edits += [(*found.span(1), "") for found in _BY_CORE_TYPE.finditer(self.code)]
        for found in _LAUNCH.finditer(self.code):
            end = closing(self.code, self.code.index("(", found.end())) + 1
            settings = text[slice(*found.span(1))].replace(_GAP, "").replace("\n", " ")
            self._edits += [(*found.span(), ""), (end, end, f", ::npuemu::launch({settings})")]
        self._edits += loop_edits(self.code)
        of_host = re.findall(r"npuemu_host_tiling = (\w+)", self.code) if "namespace optiling" in self.code else []
        usings = "".join(f"using optiling::{name};" for name in of_host)
        self._edits += [(*found.span(), usings) for found in re.finditer("__npuemu_host_tilings__", self.code)]
        tiling_type = tiling_type or self._tiling_type(of_host)
        self._edits += [(*found.span(), tiling_type) for found in re.finditer("__npuemu_tiling__", self.code)]

    @cached_property
    def names(self) -> frozenset[str]:
        """That the user's code mentions."""
        return frozenset(NAME.findall(self.code))

    def rewritten(self) -> str:
        pieces, done = [], 0
        for start, end, new in sorted(self._edits, key=lambda edit: edit[:2]):
            kept = re.findall(r"\n(?:#[^\n]*)?", self.text[start:end])
            pieces += [self.text[done:start], new or " ", *kept]
            done = end
        own = "".join([*pieces, self.text[done:]]).split(_GAP)[1:]
        return "".join(chain.from_iterable(zip(self._set_aside, own, strict=True)))[1:]

    def place(self, offset: int) -> tuple[str, int]:
        """The file and line from which a character came."""
        start, file, line = self._markers[bisect_right(self._markers, offset, key=lambda marker: marker[0]) - 1]
        return file, line + self.text.count("\n", start + 1, offset)

    def _tiling_type(self, of_host: list[str]) -> str:
        """The type that the source registers, or else the only one that it declares for the host or reads."""
        chosen = "::npuemu::NoTilingType"
        nested = re.findall(r"(\w+) \w+\{\};", self.code) if of_host else []
        for types in (
            set(re.findall(r"npuemu::fetched<(?!__npuemu)([^;]+?)>\(", self.code)),
            {f"optiling::{name}" for name in of_host if name not in nested},
            set(re.findall(r"npuemu::default_tiling<([^;]+?)>\(", self.code)),
        ):
            chosen = types.pop() if len(types) == 1 else chosen
        for found in re.finditer(r"npuemu::keyed_tiling<([^;]+?)>\(", self.code):
            given = self.text[found.end() : closing(self.code, found.end() - 1)]
            condition, _, key = given.replace(_GAP, "").rpartition(",")
            condition = condition.replace('"', "").replace("TILING_KEY_VAR", key)
            chosen = f"std::conditional_t<({condition}), {found[1]}, {chosen}>"
        return " ".join(chosen.split())

    def _users_part(self, whole: str) -> tuple[str, str]:
        markers, done, size = list(_MARKER.finditer(whole)), 0, 0
        text, code = list[str](), list[str]()
        is_users: dict[str, bool] = {}
        for marker, following in zip(markers, [*markers[1:], None], strict=True):
            file = _path(marker[2])
            if file not in is_users:
                is_users[file] = "3" not in marker[3] and not file.startswith(str(INCLUDE))
            if is_users[file]:
                self._set_aside.append(whole[done : marker.end()])
                done = following.start() if following else len(whole)
                self._markers.append((size + len(_GAP), file, int(marker[1])))
                own = whole[marker.end() : done]
                text += [_GAP, own]
                code += [" " * len(_GAP), blanked(own)]
                size += len(_GAP) + len(own)
        self._set_aside.append(whole[done:])
        return "".join([*text, _GAP]), "".join(code)

    def _global(self, at: int) -> Global | None:
        """Hand the function's body to `npuemu::kernel`. A mere declaration gives None."""
        code = self.code
        start = max(code.rfind(stop, 0, at) for stop in ";{}") + 1
        ending = re.compile(r"[;{]").search(code, at)
        if not ending or ending[0] == ";" or (last := code.rfind(")", at, ending.start())) < 0:
            return None
        first = opening(code, last)
        before = code[at:first].rstrip()
        name = NAME.findall(before.partition("<")[0] if before.endswith(">") else before)[-1]
        declared = [part for part in listed(code[first + 1 : last], angles=True) if part.strip() not in ("", "void")]
        names = tuple(map(_declared_name, declared))
        marked = [name for name, part in zip(names, declared, strict=True) if "__kfc_workspace__" in part]
        opened, closed = ending.end(), closing(code, ending.start())
        if closed < len(code):
            passed = "".join(f", {name}" for name in names if name)
            function = Global(name, names, "".join(marked[:1]), code[start:first], code[opened:closed], *self.place(at))
            self._edits += [(opened, opened, f'::npuemu::kernel("{function.key}", [=]() mutable {{')]
            self._edits += [(closed, closed, f"}}{passed});")]
            return function
        return None


def _unescaped(marker: re.Match[str]) -> str:
    """clang++ writes the bytes of a path beyond ASCII in octal, and its later versions cannot read them back."""
    return re.sub(r"\\(?:([23][0-7]{2})|.)", lambda e: chr(0xDC00 + int(e[1], 8)) if e[1] else e[0], marker[0])


@lru_cache(maxsize=1024)
def _path(quoted: str) -> str:
    """A line marker has it as a C string."""
    if "\\" in quoted:
        quoted = os.fsdecode(os.fsencode(quoted).decode("unicode_escape").encode("latin-1"))
    return os.path.normpath(quoted)


def _declared_name(declaration: str) -> str:
    bare = re.sub(r"=.*|\[.*?\]|__attribute__\s*\(\(.*?\)\)", "", _QUALIFIER.sub("", declaration), flags=re.S)
    found = re.fullmatch(r"\s*\S.*[\s*&>](\w+)\s*", bare, re.S)
    return found[1] if found and not _TYPE_WORDS.fullmatch(found[1]) else ""
