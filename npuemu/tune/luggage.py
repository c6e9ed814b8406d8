"""A job packed for another machine, with the user's files. It is sent, and never saved."""

import dis
import io
import linecache
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType
from typing import Any

from npuemu.errors import UsageError
from npuemu.tune.fingerprint import Fingerprint, is_users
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

    def persistent_id(_: object, value: object) -> tuple[str, bool] | None:
        return (str(value), isinstance(value, Path)) if isinstance(value, str | Path) and str(value) in moved else None

    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [m for name, m in fingerprint.modules.items() if sys.modules.get(name) is m and name not in registered]
    stream = io.BytesIO()
    try:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        type("Pickler", (cloudpickle.Pickler,), {"persistent_id": persistent_id})(stream).dump(job)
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
            return here(moved[0]) if moved[1] else str(here(moved[0]))

    unpacked: Job = Unpickler(io.BytesIO(job)).load()
    return unpacked


def _with_imports(paths: set[str]) -> set[str]:
    """Python files, with those of the user's that they import, even within a function that has not yet run."""
    found: set[str] = set()
    waiting = list(paths)
    while waiting:
        if (path := waiting.pop()) in found:
            continue
        found.add(path)
        with suppress(SyntaxError, ValueError, OSError):
            for name in set(_imported(compile(Path(path).read_bytes(), path, "exec", dont_inherit=True))):
                spec = PathFinder.find_spec(name) if name not in ("", "npuemu", "asc") else None
                places = (spec.submodule_search_locations or [spec.origin]) if spec else []
                for place in (os.path.abspath(place) for place in places if place):
                    if is_users(os.path.join(place, "")):
                        waiting += [place] if place.endswith(".py") else map(str, Path(place).rglob("*.py"))
    return found


def _imported(code: CodeType) -> Iterator[str]:
    for step in dis.get_instructions(code):
        if step.opname == "IMPORT_NAME":
            yield step.argval.partition(".")[0]
        elif isinstance(step.argval, CodeType):
            yield from _imported(step.argval)
