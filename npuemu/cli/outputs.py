"""Checking output paths before any work is done, and keeping the folder of `--out`."""

import os
import re
import shlex
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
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
_NEEDED_NAMES = re.compile(r"launches\.json|timeline(-\d+)?\.png|trace(-\d+)?\.json")
"""Someone else's file of such a name stops the run. Under any other of our names, it is only passed over."""
_OUR_NAMES = re.compile(
    rf"{_NEEDED_NAMES.pattern}|{re.escape(RUN_FILE)}|report(-\d+)?\.html|{_VENDOR_FOLDER.pattern}/({NAMES})"
)


def check_outputs(files: Mapping[str, Path | None], folder: Path | None, inputs: Iterable[Path]) -> None:
    """Refuse paths that cannot be written, or whose writing would lose something. `files` are by their option."""
    taken = {os.path.realpath(path): "an input" for path in inputs}
    if folder:
        _check_writable("--out", folder, is_folder=True)
        _check_ours(folder, _listing(folder))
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
        is_taken = _NEEDED_NAMES.fullmatch(inner) or (folder and inner in _written(folder))
        if is_taken and (option, inner) != ("--json", DOCUMENT):
            raise UsageError(f"{option} {path} has a name that --out uses; choose another")


def write_folder(
    folder: Path, entries: Sequence[dict[str, Any]], drawn: Mapping[int, Launch], tell: Callable[[str], None]
) -> list[str]:
    """Write the document, and save and draw each of `drawn`, which are by number. Returns lines that say so.

    `tell` is given the name of each file or folder as it is begun.
    """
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

    earlier = {name for name in _written(folder) if not _leads_away(folder, name)}
    passed = {_top(name) for name in files.keys() - earlier - {DOCUMENT} if _is_foreign(folder, name)}
    files = {name: write for name, write in files.items() if _top(name) not in passed}
    remarks += [
        f"{folder / name} is someone else's, so it was kept and ours was not written" for name in sorted(passed)
    ]
    _note(folder, earlier | files.keys())
    _remove(folder, earlier - {DOCUMENT})  # first, so that an interruption cannot leave two runs mixed
    _note(folder, files)
    for top, inner in groupby(files, _top):
        tell(top)
        for name in inner:
            files[name](folder / name)
    names = dict.fromkeys(re.sub(r"-\d+", "-N", re.sub("/.*", "/", name)) for name in files)
    line = f"wrote {', '.join(names)} in {folder}"
    if len(drawn) < len(entries):
        line += f", for launches N of {', '.join(map(str, drawn))} (at most {len(drawn)} are drawn, failed ones first)"
    if drawn and RUN_FILE in files:
        remarks.append(f"`npuemu report {shlex.quote(str(folder))}` says where the cycles go")
    return [line, *remarks]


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
    for name in sorted(set(filter(_NEEDED_NAMES.fullmatch, names)) - _written(folder)):
        if os.path.lexists(path := folder / name):
            raise UsageError(f"--out did not write {path}, and will not replace it; move it or choose another")


def _top(name: str) -> str:
    return name.partition("/")[0]


def _is_foreign(folder: Path, name: str) -> bool:
    """For a name that the manifest does not vouch for: whether something is in its way."""
    return os.path.lexists(folder / name) or _leads_away(folder, name)


def _leads_away(folder: Path, name: str) -> bool:
    """Whether a link or a file stands where one of a name's folders should be."""
    return any(os.path.islink(folder / inner) or os.path.isfile(folder / inner) for inner in Path(name).parents[:-1])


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
