"""Checking output paths before any work is done, and keeping the folder of `--out`."""

import os
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from npuemu.engine.launch import Launch
from npuemu.errors import UsageError
from npuemu.files import atomic_write
from npuemu.report.document import save_document
from npuemu.report.perfetto import save_perfetto
from npuemu.report.timeline import save_timeline

DOCUMENT = "launches.json"
MANIFEST = ".npuemu-files"
"""Lists what npuemu wrote in a folder, which is all that it will ever replace or delete there."""

_OUR_NAMES = re.compile(r"launches\.json|timeline(-\d+)?\.png|trace(-\d+)?\.json")


def check_outputs(files: Mapping[str, Path | None], folder: Path | None, inputs: Iterable[Path]) -> None:
    """Refuse paths that cannot be written, or whose writing would lose something. `files` are by their option."""
    taken = {os.path.realpath(path): "an input" for path in inputs}
    if folder:
        _check_writable("--out", folder, is_folder=True)
        _check_ours(folder, [name for name in _listing(folder) if _OUR_NAMES.fullmatch(name)])
        taken[os.path.realpath(folder)] = "the folder of --out"
    for option, path in files.items():
        if path is None:
            continue
        _check_writable(option, path, is_folder=False)
        real = os.path.realpath(path)
        if real in taken:
            raise UsageError(f"{option} {path} is also {taken[real]}; choose another name")
        taken[real] = f"the file of {option}"
        is_inside = folder and os.path.dirname(real) == os.path.realpath(folder)
        if is_inside and _OUR_NAMES.fullmatch(path.name) and (option, path.name) != ("--json", DOCUMENT):
            raise UsageError(f"{option} {path} has a name that --out uses; choose another")


def write_folder(folder: Path, entries: Sequence[dict[str, Any]], drawn: Mapping[int, Launch]) -> list[str]:
    """Write the document, and the picture and trace of each of `drawn`, which are by number. Returns the names."""
    several = len(entries) > 1
    suffixes = {number: f"-{number}" if several else "" for number in sorted(drawn)}
    pairs = {number: (f"timeline{suffix}.png", f"trace{suffix}.json") for number, suffix in suffixes.items()}
    names, earlier = [DOCUMENT, *(name for pair in pairs.values() for name in pair)], _written(folder)
    _check_ours(folder, names[1:])

    _note(folder, earlier | set(names))
    try:
        for name in earlier - {DOCUMENT}:  # first, so that an interruption cannot leave two runs mixed
            (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot remove {error.filename}, left by an earlier run: {error.strerror}") from None
    _note(folder, names)
    save_document(entries, folder / DOCUMENT)
    for number, (picture, trace) in pairs.items():
        launch = drawn[number]
        save_timeline(launch, folder / picture, f"Launch {number} of {len(entries)}" if several else None)
        save_perfetto(launch, folder / trace)
    return names


def _check_writable(option: str, path: Path, is_folder: bool) -> None:
    try:
        if path.exists() and path.is_dir() != is_folder:
            raise UsageError(f"{option} {path} is a {'file, not a folder' if is_folder else 'folder, not a file'}")
        if path.exists() and not (is_folder or path.is_file()):
            return  # a terminal or a pipe
        real = Path(os.path.realpath(path))
        nearest = next(place for place in (*[real] * is_folder, *real.parents) if place.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise UsageError(f"{option} {path} cannot be written: {error.strerror}") from None


def _check_ours(folder: Path, names: Iterable[str]) -> None:
    for name in sorted(set(names) - _written(folder)):
        if os.path.lexists(folder / name):
            raise UsageError(f"--out did not write {folder / name}, and will not replace it; move it or choose another")


def _listing(folder: Path) -> list[str]:
    with suppress(OSError):
        return os.listdir(folder)
    return []


def _written(folder: Path) -> set[str]:
    with suppress(OSError):
        return set(filter(_OUR_NAMES.fullmatch, (folder / MANIFEST).read_text("ascii", "replace").split()))
    return set()


def _note(folder: Path, names: Iterable[str]) -> None:
    with atomic_write(folder / MANIFEST) as stream:
        stream.write("".join(f"{name}\n" for name in sorted(names)).encode())
