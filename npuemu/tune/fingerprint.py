"""Digests of everything that a result depends on, so that a stored one is never used after a change."""

import dis
import functools
import gc
import hashlib
import os
import re
import secrets
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from npuemu.asc.decorator import JITFunction
from npuemu.engine.device import Device
from npuemu.tune.trial import Files

_OURS = tuple(os.path.dirname(import_module(name).__file__ or "") + os.sep for name in ("npuemu", "npuemu.ops"))
_LIBRARIES = tuple(
    os.path.join(folder, "")
    for folder in (
        *map(sysconfig.get_path, ("stdlib", "platstdlib", "purelib", "platlib", "scripts")),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
)
_CPP = (".asc", ".cpp", ".cc", ".cxx", ".cce", ".c", ".h", ".hpp")
_INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">\n]+)[">]', re.MULTILINE)


def is_users(file: str) -> bool:
    """Whether a file is neither npuemu's nor an installed library's."""
    return not file.startswith((*_OURS, *_LIBRARIES, "<frozen"))


def file_digest(path: str) -> str:
    try:
        with open(path, "rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()[:32]
    except OSError:
        return "missing"


def users_modules() -> dict[str, ModuleType]:
    """By file. `__main__` is left out, since what matters of it is found from the function."""
    files = ((_file(module), module) for name, module in list(sys.modules.items()) if not name.endswith("main__"))
    return {file: module for file, module in files if file and is_users(file)}


def with_includes(paths: Iterable[str]) -> set[str]:
    """Files, with the headers that those in C++ include from beside them or from a folder of the others."""
    found, waiting = set(), list(paths)
    folders = {os.path.dirname(path) for path in waiting if path.lower().endswith(_CPP)}
    while waiting:
        if (path := os.path.abspath(waiting.pop())) in found or not os.path.isfile(path):
            continue
        found.add(path)
        if path.lower().endswith(_CPP):
            with suppress(OSError):
                names = map(os.fsdecode, _INCLUDE.findall(Path(path).read_bytes()))
                waiting += [os.path.join(at, name) for name in names for at in (os.path.dirname(path), *folders)]
    return found


@functools.cache
def own_code() -> str:
    """Of npuemu's files: its version number stays the same through many changes."""
    digest = hashlib.sha256()
    for root in _OURS:
        for name, path in sorted((Path(path).relative_to(root).as_posix(), path) for path in _files_under(root)):
            digest.update(f"{name} {file_digest(path)}".encode())
    return digest.hexdigest()


class Fingerprint:
    """Of some values, and of all the user's code, data and files that can be reached from them."""

    def __init__(self, *values: object) -> None:
        self.modules: dict[str, ModuleType] = {}
        """The user's that were reached, by name."""
        self.sources: set[str] = set()
        """The files, or notebook cells, of the functions that were reached."""
        self.opaque: set[str] = set()
        """Types whose state cannot be read. With any, the digest is never the same twice."""
        self._paths: set[str] = set()
        self._hash = hashlib.sha256()
        self._seen: dict[int, tuple[int, object]] = {}
        waiting: list[object] = [(own_code(), np.__version__, sys.version_info[:2], *values)]
        while waiting:
            waiting += self._parts(waiting.pop())
        self.files: Files = {path: file_digest(path) for path in sorted(with_includes(self._paths))}
        # Stored trials name the files that they read by absolute path, and a copy of the folder has files of its own.
        folders = sorted({os.path.dirname(os.path.abspath(file)) for file in self.sources if os.path.isfile(file)})
        self._note(*self.files.values(), os.getcwd(), *folders)
        self.digest = self._hash.hexdigest()[:32]

    def _note(self, *words: object) -> None:
        self._hash.update(ascii(words).encode())

    def _parts(self, value: Any) -> Iterable[object]:
        """Take in a value itself, and return what it refers to."""
        kind = type(value)
        if value is None or value is ... or kind in (bool, int, float, complex, str, bytes, range):
            self._note(hex(value) if kind is int else value)
            if kind is str and value.lower().endswith(_CPP):
                self._paths.add(value)
            return ()
        if kind is tuple:
            self._note("tuple", len(value))
            return list(value)
        if id(value) in self._seen:
            self._note("again", self._seen[id(value)][0])
            return ()
        self._seen[id(value)] = len(self._seen), value  # kept alive, so that its id stays its own
        self._note(kind.__qualname__)
        if kind is list:
            return [tuple(value)]
        if kind is dict:
            return [tuple(value.items())]
        if isinstance(value, set | frozenset):
            return [tuple(sorted(value, key=repr))]
        if isinstance(value, Path):
            self._paths.add(str(value))
            return [str(value)]
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            self._note(value.shape, value.strides, str(value.dtype))
            self._hash.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
            return ()
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            data = value.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy()
            return [tuple(value.shape), str(value.dtype), data]
        if isinstance(value, Device):
            return [value.chip, value.l2, value.max_steps, value.max_instructions]
        return self._of_code(value)

    def _of_code(self, value: Any) -> Iterable[object]:
        if isinstance(value, JITFunction):
            return [value.fn, value.options]
        if isinstance(value, FunctionType):
            return self._of_function(value)
        if isinstance(value, CodeType):
            counts = value.co_argcount, value.co_kwonlyargcount, value.co_flags
            return [value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable, counts]
        if isinstance(value, ModuleType):
            file = _file(value)
            if not (is_users(file) if file else value.__name__ not in sys.builtin_module_names):
                return [value.__name__, str(vars(value).get("__version__"))]
            self.modules[value.__name__] = value
            return [_public(vars(value))]
        if isinstance(value, type):
            home = sys.modules.get(value.__module__)
            if value.__module__ != "__main__" and home and not is_users(_file(home) or "<frozen"):
                return [value.__module__, value.__qualname__]
            self._reach(home)
            members = {n: m for n, m in vars(value).items() if isinstance(m, FunctionType) or not n.startswith("_abc")}
            return [value.__qualname__, value.__bases__, _public(members), vars(value).get("__annotations__")]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, functools.cached_property):
            return [value.func]
        if isinstance(value, functools._lru_cache_wrapper):
            return [value.__wrapped__, *_remembered(value)]
        if isinstance(value, BuiltinFunctionType) and isinstance(value.__self__, ModuleType | None):
            return [value.__qualname__]
        return self._of_object(value)

    def _of_function(self, function: FunctionType) -> list[object]:
        code = function.__code__
        parts: list[object] = [code, function.__defaults__, function.__kwdefaults__]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # not yet assigned
                parts.append(cell.cell_contents)
        if not is_users(code.co_filename):
            # An installed package of kernels changes too, and its functions are too entangled to follow.
            if not code.co_filename.startswith(_OURS):
                parts.append(file_digest(code.co_filename))
            return [function.__module__, function.__qualname__, *parts]
        self.sources.add(code.co_filename)
        self._reach(sys.modules.get(function.__module__))
        imported = tuple(map(sys.modules.get, names_in(code, "IMPORT_NAME")))
        parts += [module for module in imported if module and is_users(_file(module) or "<frozen")]
        names = sorted(set(names_in(code, "LOAD_GLOBAL", "LOAD_NAME")))
        used = tuple((name, function.__globals__[name]) for name in names if name in function.__globals__)
        return [*parts, function.__annotations__, vars(function), used, *_surroundings(function)]

    def _of_object(self, value: Any) -> list[object]:
        """An object is what pickling would rebuild it from."""
        try:
            recipe = value.__reduce_ex__(4)
            if isinstance(recipe, str):
                return [recipe]
            return [type(value), *(tuple(part) if isinstance(part, Iterator) else part for part in recipe)]
        except Exception:
            if isinstance(value, Mapping):
                return [dict(value)]
            if type(value).__module__ not in ("_io", "_thread", "ipykernel.iostream"):  # streams and locks
                self.opaque.add(type(value).__qualname__)
                self._note(secrets.token_hex())
            return []

    def _reach(self, module: ModuleType | None) -> None:
        if module and is_users(_file(module) or "<frozen"):
            self.modules[module.__name__] = module


def _surroundings(function: FunctionType) -> Iterator[object]:
    """What a function reads with no global name to show for it."""
    names = set(names_in(function.__code__, "LOAD_GLOBAL", "LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM"))
    if {"sys", "modules"} <= names or {"globals", "eval", "exec"} & set(names_in(function.__code__, "LOAD_GLOBAL")):
        yield _public(function.__globals__)
    if names & {"argv", "parse_args", "parse_known_args"}:
        yield sys.argv[1:]
    if names & {"environ", "getenv"}:
        texts = {name for name in names_in(function.__code__, "LOAD_CONST") if isinstance(name, str)}
        yield {name: value for name, value in sorted(os.environ.items()) if name in texts}


def _remembered(cached: Any) -> Iterator[object]:
    """What a cache of the user's holds. A trial that is answered from it reads no file, so none would be noted."""
    code = getattr(cached.__wrapped__, "__code__", None)
    if code and is_users(code.co_filename) and cached.cache_info().currsize:
        is_bounded = cached.cache_info().maxsize is not None  # then its dict holds links, and the results come singly
        for held in gc.get_referents(cached):
            is_links = is_bounded and type(held) is dict and "_lru_list_elem" in repr(list(map(type, held.values())))
            if not is_links:
                yield held


def _file(module: object) -> str:
    file = getattr(module, "__dict__", {}).get("__file__")
    return file if isinstance(file, str) and os.path.isabs(file) else ""


def _public(members: Mapping[str, Any]) -> dict[str, Any]:
    """Without what Python adds. Special methods stay."""
    return {name: m for name, m in members.items() if not name.startswith(("__", "@")) or isinstance(m, FunctionType)}


def names_in(code: CodeType, *operations: str) -> Iterator[str]:
    """The names that some bytecode operations take, in code and in the functions nested in it."""
    for step in dis.get_instructions(code):
        if step.opname in operations:
            yield step.argval
        elif isinstance(step.argval, CodeType):
            yield from names_in(step.argval, *operations)


def _files_under(root: str) -> Iterator[str]:
    for folder, inner, names in os.walk(root):
        inner[:] = [name for name in inner if name != "__pycache__"]
        yield from (os.path.join(folder, name) for name in names if not name.startswith("."))
