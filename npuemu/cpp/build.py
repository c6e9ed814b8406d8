"""Compiling C++ sources against our headers, with a cache by content."""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from npuemu.cpp.diagnostics import refusal
from npuemu.cpp.rewrite import INCLUDE, Unit
from npuemu.errors import UnsupportedError, UsageError

CACHE = "NPUEMU_CACHE"
"""The environment variable that names the folder of builds."""
MAX_KEPT = 200
MAX_SOURCE = 16 << 20

_ABANDONED = 24 * 3600
"""Seconds after which a build cannot still be running."""
_RUNTIME = INCLUDE.with_name("runtime")
_CORE_VERSIONS = {2201: 220, 3510: 310}
# Calls are traced to their lines by frame pointers and fixed addresses, and no optimiser may merge or move them.
_CODE = ("-std=gnu++17", "-fno-pie", "-fno-omit-frame-pointer", "-fsigned-char", "-ffp-contract=off", "-pipe")
_USER = (*_CODE, "-O0", "-gdwarf-4", "-g1", "-w", "-Wno-narrowing", "-fpermissive", "-fno-diagnostics-color")
_LINK = ("-no-pie", "-pthread", "-Wl,--wrap=main", "-Wl,-z,now")  # or each core would look up the C library's names


class Recipe(NamedTuple):
    """`defines` are NAME or NAME=VALUE. `headers` come before each source, and the C++ in `after` follows the first."""

    sources: tuple[Path, ...]
    defines: tuple[str, ...] = ()
    include_dirs: tuple[Path, ...] = ()
    architecture: int = 2201
    headers: tuple[Path, ...] = ()
    after: str = ""
    tiling_type: str = ""


def check(recipe: Recipe) -> None:
    """Refuse sources and folders that cannot be read."""
    for source in (*recipe.sources, *recipe.headers):
        _check_source(source)
    for folder in recipe.include_dirs:
        if not folder.is_dir():
            raise UsageError(f"there is no folder {folder} to include from")


def _check_source(path: Path) -> None:
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_SOURCE + 1)
    except OSError as error:
        raise UsageError(f"cannot read the source {path}: {error.strerror}") from None
    if len(content) > MAX_SOURCE:
        raise UsageError(f"{path} is longer than the {MAX_SOURCE >> 20} MiB that a source may be")
    if b"\0" in content:
        raise UsageError(f"{path} is not UTF-8 text; if it was saved as UTF-16, save it as UTF-8")
    if '"' in str(path.absolute()) or "\n" in str(path.absolute()):
        raise UsageError(f"a compiler cannot include {path}, whose path has a double quote or a line end in it")


def preprocess(recipe: Recipe) -> list[Unit]:
    check(recipe)
    version = _CORE_VERSIONS[recipe.architecture]
    defines = (f"__NPU_ARCH__={recipe.architecture}", f"__CCE_AICORE__={version}", *recipe.defines)
    folders = (INCLUDE, *map(os.path.abspath, recipe.include_dirs))
    options = [*(f"-D{define}" for define in defines), *(f"-I{folder}" for folder in folders), "-fno-working-directory"]
    units: list[Unit] = []
    for number, source in enumerate(recipe.sources):
        headers = [f'#include "{header}"' for header in recipe.headers]
        if headers:  # as an operator's build does, with the tiling data that its host code declares
            headers.append("__npuemu_host_tilings__")
        lines = ["#include <npuemu/builtins.h>", *headers, f'#include "{os.path.abspath(source)}"']
        text = "\n".join([*lines, "" if number else recipe.after, ""])
        text += "#ifdef ASCENDC_CUBE_ONLY\nextern int npuemu_cube_only;\n#endif\n"
        units.append(Unit(_compile([*_USER, *options, "-E", "-xc++", "-"], text, units), recipe.tiling_type))
    return units


def executable(units: Sequence[Unit]) -> Path:
    """The program that these sources make, from the cache if it is there."""
    texts = [unit.rewritten() for unit in units]
    support = [file.read_text() for file in sorted(_RUNTIME.iterdir())]
    support += [(INCLUDE / "npuemu" / name).read_text() for name in ("floats.h", "bridge.h", "builtins.h")]
    folder = _cache_folder()
    runtime, program = folder / f"{_digest(support)}.o", folder / f"{_digest(support + texts)}.bin"
    if _is_kept(program):
        return program
    with tempfile.TemporaryDirectory(prefix=".part-", dir=folder) as scratch:
        draft, objects = Path(scratch, "draft"), [f"{scratch}/{number}.o" for number in range(len(units))]
        for text, target in zip(texts, objects, strict=True):
            _compile([*_USER, "-c", "-xc++-cpp-output", "-", "-o", target], text, units)
        if not _is_kept(runtime):
            options = [*_CODE, "-O1", "-fno-optimize-sibling-calls", f"-I{INCLUDE}"]
            _compile([*options, "-c", str(_RUNTIME / "runtime.cpp"), "-o", str(draft)], "", ())
            draft.replace(runtime)
        _compile([*_LINK, *objects, str(runtime), "-o", str(draft)], "", units)
        draft.replace(program)
    _trim(folder)
    return program


def compiler() -> list[str]:
    if sys.platform != "linux":
        raise UnsupportedError("npuemu runs C++ kernels on Linux alone; use WSL or a container, or Python kernels")
    if chosen := shlex.split(os.environ.get("CXX", "")):
        if not shutil.which(chosen[0]):
            raise UsageError(f"CXX names the compiler `{chosen[0]}`, which was not found; mend it or unset it")
    elif not (chosen := [name for name in ("g++", "clang++") if shutil.which(name)][:1]):
        raise UsageError(
            "C++ kernels need a compiler, and neither g++ nor clang++ is on the PATH; install one, as with "
            "`apt install g++`, or name one in CXX. Python kernels need none"
        )
    if not shutil.which("addr2line"):
        raise UsageError("C++ kernels need addr2line, to find their source lines; install the package binutils")
    return chosen


def _compile(arguments: list[str], text: str, units: Sequence[Unit]) -> str:
    command, given = [*compiler(), *arguments], text.encode(errors="surrogateescape")
    done = subprocess.run(command, input=given, capture_output=True, env=os.environ | {"LC_ALL": "C"})
    if done.returncode:
        raise refusal(
            done.stderr.decode(errors="replace") or f"{command[0]} ended with status {done.returncode}", units
        )
    return done.stdout.decode(errors="surrogateescape")


def _digest(texts: list[str]) -> str:
    command = compiler()
    tool = os.stat(shutil.which(command[0]) or "")
    parts = [*command, str((tool.st_size, tool.st_mtime_ns)), *_USER, *_LINK, *texts]
    return hashlib.sha256("\0".join(parts).encode(errors="surrogateescape")).hexdigest()[:32]


def _is_kept(file: Path) -> bool:
    with suppress(OSError):
        os.utime(file)
    return file.is_file()


def _cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "npuemu")
    folder = Path(os.environ.get(CACHE) or usual, "cpp").absolute()
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if folder.is_dir() and os.access(folder, os.W_OK) else Path(_for_this_process().name)


@cache
def _for_this_process() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="npuemu-")


def _trim(folder: Path) -> None:
    """Drop the programs that have gone unused for longest. Another process may be doing the same."""
    with suppress(OSError):
        for old in sorted(folder.glob("*.bin"), key=os.path.getmtime)[:-MAX_KEPT]:
            old.unlink()
        for scratch in folder.glob(".part-*"):  # of a build that was killed
            if scratch.stat().st_mtime < time.time() - _ABANDONED:
                shutil.rmtree(scratch)
