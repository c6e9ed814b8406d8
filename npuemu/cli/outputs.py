"""Checking output paths before any work is done, and keeping the folder of `--out`."""

import os
import re
import shlex
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from npuemu.engine.launch import Launch
from npuemu.errors import UsageError
from npuemu.files import atomic_write
from npuemu.report.document import save_document
from npuemu.report.perfetto import save_perfetto
from npuemu.report.saved import RUN_FILE, Run, write_run
from npuemu.report.timeline import save_timeline
from npuemu.report.vendor import NAMES, vendor_files, write_text

DOCUMENT = "launches.json"
MANIFEST = ".npuemu-files"
"""Lists what npuemu wrote in a folder, which is all that it will ever replace or delete there."""
VENDOR = "OPPROF_npuemu"
MAX_VENDOR_TRACED = 200_000
"""Instructions. The vendor's traces take 750 bytes for each, so those of a larger launch are written on request."""

Writer: TypeAlias = Callable[[Path], None]

_VENDOR_FOLDER = re.compile(rf"{VENDOR}(-\d+)?")
_OUR_NAMES = re.compile(
    rf"launches\.json|{re.escape(RUN_FILE)}|timeline(-\d+)?\.png|trace(-\d+)?\.json|report(-\d+)?\.html"
    rf"|{_VENDOR_FOLDER.pattern}/({NAMES})"
)


def check_outputs(files: Mapping[str, Path | None], folder: Path | None, inputs: Iterable[Path]) -> None:
    """Refuse paths that cannot be written, or whose writing would lose something. `files` are by their option."""
    taken = {os.path.realpath(path): "an input" for path in inputs}
    if folder:
        _check_writable("--out", folder, is_folder=True)
        _check_ours(folder, filter(_OUR_NAMES.fullmatch, _contents(folder)))
        taken[os.path.realpath(folder)] = "the folder of --out"
    for option, path in files.items():
        if path is None:
            continue
        _check_writable(option, path, is_folder=False)
        real = os.path.realpath(path)
        if real in taken:
            raise UsageError(f"{option} {path} is also {taken[real]}; choose another name")
        taken[real] = f"the file of {option}"
        inner = Path(os.path.relpath(real, os.path.realpath(folder))).as_posix() if folder else ""
        if (_OUR_NAMES.fullmatch(inner) or _VENDOR_FOLDER.fullmatch(inner)) and (option, inner) != ("--json", DOCUMENT):
            raise UsageError(f"{option} {path} has a name that --out uses; choose another")


def write_folder(folder: Path, entries: Sequence[dict[str, Any]], drawn: Mapping[int, Launch]) -> list[str]:
    """Write the document, and save and draw each of `drawn`, which are by number. Returns lines that say so."""
    files: dict[str, Writer] = {
        DOCUMENT: partial(save_document, entries),
        RUN_FILE: partial(write_run, Run(dict(drawn), len(entries))),
    }
    remarks = []
    for number, launch in sorted(drawn.items()):
        suffix, title = (f"-{number}", f"Launch {number} of {len(entries)}") if len(entries) > 1 else ("", None)
        files |= _views(launch, suffix, title)
        if launch.trace.dropped:
            remarks.append(f"launch {number} kept only totals, so it has no timeline, trace or simulator files")
        elif launch.instructions > MAX_VENDOR_TRACED:
            remarks.append(
                f"launch {number} has over {MAX_VENDOR_TRACED:,} instructions, so {VENDOR}{suffix} has no trace.json; "
                f"`npuemu report {shlex.quote(str(folder))} --launch {number} --vendor DIR` writes them"
            )
    _check_ours(folder, files.keys() - {DOCUMENT})

    earlier = _written(folder)
    _note(folder, earlier | files.keys())
    _remove(folder, earlier - {DOCUMENT})  # first, so that an interruption cannot leave two runs mixed
    _note(folder, files)
    for name, write in files.items():
        write(folder / name)
    names = dict.fromkeys(re.sub(r"-\d+", "-N", re.sub("/.*", "/", name)) for name in files)
    line = f"wrote {', '.join(names)} in {folder}"
    if len(drawn) < len(entries):
        line += f", for launches N of {', '.join(map(str, drawn))} (at most {len(drawn)} are drawn, failed ones first)"
    return [line, *remarks, *[f"`npuemu report {shlex.quote(str(folder))}` says where the cycles go"] * bool(drawn)]


def check_new_folder(option: str, folder: Path) -> None:
    """Refuse a folder that cannot be written, or that holds anything."""
    _check_writable(option, folder, is_folder=True)
    if _listing(folder):
        raise UsageError(f"{option} {folder} is not empty, and nothing in it will be replaced; choose a new folder")


def _views(launch: Launch, suffix: str, title: str | None) -> dict[str, Writer]:
    from npuemu.report.html import save_html  # not at the top, which every run pays for

    files: dict[str, Writer] = {}
    if not launch.trace.dropped:
        files[f"timeline{suffix}.png"] = partial(save_timeline, launch, title=title)
        files[f"trace{suffix}.json"] = partial(save_perfetto, launch)
    files[f"report{suffix}.html"] = partial(save_html, launch)
    for name, text in vendor_files(launch, launch.instructions <= MAX_VENDOR_TRACED).items():
        files[f"{VENDOR}{suffix}/{name}"] = partial(write_text, text)
    return files


def _remove(folder: Path, names: Collection[str]) -> None:
    """Remove files, and then those of their folders that are left empty."""
    try:
        for name in names:
            (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot remove {error.filename}, left by an earlier run: {error.strerror}") from None
    for inner in sorted({parent for name in names for parent in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):
            (folder / inner).rmdir()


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
            raise _not_ours(folder / name)


def _not_ours(path: Path) -> UsageError:
    return UsageError(f"--out did not write {path}, and will not replace it; move it or choose another")


def _listing(folder: Path) -> list[str]:
    with suppress(OSError):
        return os.listdir(folder)
    return []


def _contents(folder: Path) -> Iterator[str]:
    """The names in a folder, and those at any depth in its vendor folders."""
    for name in _listing(folder):
        yield name
        if _VENDOR_FOLDER.fullmatch(name):
            if (folder / name).is_symlink() or not (folder / name).is_dir():
                raise _not_ours(folder / name)
            yield from (path.relative_to(folder).as_posix() for path in (folder / name).rglob("*"))


def _written(folder: Path) -> set[str]:
    with suppress(OSError):
        return set(filter(_OUR_NAMES.fullmatch, (folder / MANIFEST).read_text("ascii", "replace").split()))
    return set()


def _note(folder: Path, names: Iterable[str]) -> None:
    with atomic_write(folder / MANIFEST) as stream:
        stream.write("".join(f"{name}\n" for name in sorted(names)).encode())
