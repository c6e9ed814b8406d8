"""A job packed for another machine, with the user's files. It is sent, and never saved."""

import io
import linecache
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType
from typing import Any

from npuemu.errors import UsageError
from npuemu.tune.fingerprint import Fingerprint, is_users, names_in
from npuemu.tune.job import Job

MAX_BYTES = 256 << 20


def pack(job: Job, fingerprint: Fingerprint) -> bytes:
    """The user's functions go by value, so no script runs again. The files go too, for imports, source and C++."""
    cloudpickle = import_module("cloudpickle")
    on_disk = {path for path in fingerprint.sources if os.path.isabs(path) and os.path.isfile(path)}
    paths = _with_imports(on_disk) | fingerprint.files.keys()
    if sum(map(os.path.getsize, paths)) > MAX_BYTES:
        raise UsageError(f"the function's files take over {MAX_BYTES >> 20} MiB, which is too much to send to workers")
    files = {path: Path(path).read_bytes() for path in paths}
    cells = {name: linecache.getlines(name) for name in fingerprint.sources - on_disk}
    moved = {*files, *map(os.path.dirname, files)} - {os.sep}

    def persistent_id(_: object, value: object) -> tuple[bytes, bool] | None:
        is_moved = isinstance(value, str | Path) and str(value) in moved
        return (os.fsencode(str(value)), isinstance(value, Path)) if is_moved else None

    def reducer_override(pickler: Any, value: object) -> Any:
        """cloudpickle may drop the name of a function's file, and a kernel is read from its source."""
        if isinstance(value, CodeType):
            return _code, (value.co_filename, *pickler.dispatch_table[CodeType](value))
        return cloudpickle.Pickler.reducer_override(pickler, value)

    methods = {"persistent_id": persistent_id, "reducer_override": reducer_override}
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [m for name, m in fingerprint.modules.items() if sys.modules.get(name) is m and name not in registered]
    stream = io.BytesIO()
    try:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        type("Pickler", (cloudpickle.Pickler,), methods)(stream).dump(job)
    except Exception as error:
        raise UsageError(f"the function, or something that it uses, cannot be sent to workers: {error}") from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    if stream.tell() > MAX_BYTES:
        raise UsageError(f"the function's data takes over {MAX_BYTES >> 20} MiB; let `inputs` make it on the workers")
    folders = [os.path.abspath(folder) for folder in sys.path if is_users(os.path.join(os.path.abspath(folder), ""))]
    return pickle.dumps((files, cells, folders, os.getcwd(), stream.getvalue()))


def unpack(luggage: bytes, root: str) -> Job:
    """Rebuild the user's folders under `root`, and move this process into them."""
    files, cells, folders, working, job = pickle.loads(luggage)

    def here(path: str) -> Path:
        return Path(root, *Path(path).parts[1:])

    for path, content in files.items():
        here(path).parent.mkdir(parents=True, exist_ok=True)
        here(path).write_bytes(content)
    for name, lines in cells.items():
        linecache.cache[name] = sum(map(len, lines)), None, lines, name
    here(working).mkdir(parents=True, exist_ok=True)
    os.chdir(here(working))
    sys.path[:0] = [str(here(folder)) for folder in folders]

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, moved: Any) -> str | Path:
            path = here(os.fsdecode(moved[0]))
            return path if moved[1] else str(path)

    unpacked: Job = Unpickler(io.BytesIO(job)).load()
    return unpacked


def _code(file: str, make: Callable[..., CodeType], arguments: tuple[Any, ...]) -> CodeType:
    return make(*arguments).replace(co_filename=file)


def _with_imports(paths: set[str]) -> set[str]:
    """Python files, with those of the user's that they import, even within a function that has not yet run."""
    found: set[str] = set()
    waiting = list(paths)
    while waiting:
        if (path := waiting.pop()) in found:
            continue
        found.add(path)
        with suppress(SyntaxError, ValueError, OSError):
            code = compile(Path(path).read_bytes(), path, "exec", dont_inherit=True)
            for name in {name.partition(".")[0] for name in names_in(code, "IMPORT_NAME")}:
                spec = PathFinder.find_spec(name) if name not in ("", "npuemu", "asc") else None
                places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
                for place in (os.path.abspath(place) for place in places if place):
                    if is_users(os.path.join(place, "")):
                        waiting += [place] if place.endswith(".py") else map(str, Path(place).rglob("*.py"))
    return found
