"""The file of a saved run: a ZIP of one JSON index and of columns of bare numbers. Nothing in it is ever executed."""

import json
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from npuemu import __version__
from npuemu.errors import UsageError
from npuemu.files import atomic_write
from npuemu.isa.memory import Array

FORMAT = 1
INDEX = "npuemu-run.json"
MAX_BYTES = 4 << 30
"""Unpacked: about 50 million instructions."""
MAX_INDEX_BYTES = 512 << 20

_ZIP, _NAME_AT = b"PK\x03\x04", 30
"""How a ZIP starts, and where the name of its first member is."""


class Damaged(Exception):
    """The file is a saved run, but its contents cannot be right."""


class Archive:
    def __init__(self, members: zipfile.ZipFile) -> None:
        self._members = members
        self.index: Any = json.loads(self._read(INDEX))

    def column(self, name: str, dtype: str, length: int) -> Array:
        data = self._read(name)
        if len(data) != length * np.dtype(dtype).itemsize:
            raise Damaged(f"{name} does not hold {length:,} numbers")
        return np.frombuffer(data, dtype)

    def _read(self, name: str) -> bytes:
        try:
            member = self._members.getinfo(name)
        except KeyError:
            raise Damaged(f"it lacks {name}") from None
        with self._members.open(member) as stream:
            return stream.read(member.file_size + 1)


def write_archive(path: str | os.PathLike[str], index: Mapping[str, Any], columns: Mapping[str, Array]) -> None:
    """The same contents always give the same bytes."""
    text = json.dumps({"format": FORMAT, "npuemu": __version__, **index}, separators=(",", ":")).encode()
    if excess := _excess(len(text), len(text) + sum(column.nbytes for column in columns.values())):
        raise UsageError(f"cannot write {path}: {excess}; save fewer launches, or use Device(trace='totals')")
    with atomic_write(path) as stream, zipfile.ZipFile(stream, "w") as members:
        members.writestr(zipfile.ZipInfo(INDEX), text, zipfile.ZIP_DEFLATED)
        for name, column in columns.items():
            members.writestr(zipfile.ZipInfo(name), column.tobytes(), zipfile.ZIP_DEFLATED, 1)


@contextmanager
def reading(path: Path) -> Iterator[Archive]:
    """Whatever is wrong with the file, now or as the block reads it, becomes a UsageError that names it."""
    try:
        with _opened(path) as members:
            unpacked = sum(member.file_size for member in members.infolist())
            if excess := _excess(members.getinfo(INDEX).file_size, unpacked):
                raise UsageError(f"{path} is too large: {excess}")
            archive = Archive(members)
            _check_format(path, archive.index)
            yield archive
    except UsageError:
        raise
    except (Damaged, zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError) as error:
        raise UsageError(f"the saved run {path} is damaged ({error}); copy it again, or repeat the run") from None


def _opened(path: Path) -> zipfile.ZipFile:
    ours = INDEX.encode()
    try:
        if path.exists() and not path.is_file():
            raise UsageError(f"{path} is not a saved run, which is a plain file")
        with path.open("rb") as stream:
            head = stream.read(_NAME_AT + len(ours))
    except OSError as error:
        raise UsageError(f"cannot read the saved run {path}: {error.strerror}") from None
    if not head:
        raise UsageError(f"{path} is empty, not a saved run; copy it again, or repeat the run")
    starts_as_ours = _ZIP.startswith(head[: len(_ZIP)]) and ours.startswith(head[_NAME_AT:])
    if zipfile.is_zipfile(path):
        members = zipfile.ZipFile(path)
        if INDEX in members.namelist():
            return members
        members.close()
        if starts_as_ours and head.endswith(ours):
            raise Damaged(f"it lacks {INDEX}")
    elif starts_as_ours:
        raise UsageError(f"the saved run {path} is truncated; copy it again, or repeat the run")
    raise UsageError(f"{path} is not a saved run of npuemu; give the folder of --out, or a file of save_run")


def _check_format(path: Path, index: object) -> None:
    if not isinstance(index, dict) or type(version := index.get("format")) is not int or version < 1:
        raise Damaged("it has no format number")
    if version > FORMAT:
        raise UsageError(
            f"the saved run {path} has format {version}, from a newer npuemu; "
            f"this one ({__version__}) reads format {FORMAT}, so upgrade it"
        )


def _excess(index_bytes: int, all_bytes: int) -> str:
    for what, size, limit in (("a saved run", all_bytes, MAX_BYTES), ("its index", index_bytes, MAX_INDEX_BYTES)):
        if size > limit:
            return f"{what} may unpack to {limit >> 20:,} MiB, not {size >> 20:,} MiB"
    return ""
