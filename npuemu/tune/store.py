"""The results file: lines of JSON that are only ever appended, so that a kill costs at most the last one."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO

import msgspec

from npuemu.errors import UsageError
from npuemu.tune.fingerprint import file_digest
from npuemu.tune.trial import ACCIDENTS, Files, Task, Trial

FORMAT = 1
_BOM = b"\xef\xbb\xbf"
_OF_THE_MACHINE = re.compile(r"(ModuleNotFound|Import|_?\w*Memory|OS|Permission)Error\b")
"""Reasons that can be mended with no change to the sweep, as by installing a package."""


class _Header(msgspec.Struct):
    npuemu: str
    format: int


class _Line(msgspec.Struct, omit_defaults=True):
    """A trial, or the files that later trials of the sweep `key` depend on, which they name by `files_id`."""

    key: str
    files_id: str
    files: Files | None = None
    trial: Trial | None = None
    timeout: float | None = None


_HEADER = msgspec.json.encode(_Header("tune trials", FORMAT)) + b"\n"


class Store:
    """The trials in `path` that still hold for the sweep with the fingerprint `key`. Sweeps may share a file."""

    def __init__(self, path: str | os.PathLike[str], key: str, timeout: float | None, retry: bool) -> None:
        self.path, self._key, self._timeout = Path(path), key, timeout
        self.outdated = self.damaged = self.accidents = 0
        self._trials: dict[str, Trial] = {}
        self._declared: dict[str, Files] = {}
        if self.path.exists() and not self.path.is_file():
            raise UsageError(f"the results file {path} is not an ordinary file")
        with self._opened() as stream:
            stream.seek(0)
            first = stream.readline(4096)
            if _HEADER.startswith(first):
                stream.write(_HEADER[len(first) :])  # a new file, or one that was cut within its first line
            else:
                self._check(first.removeprefix(_BOM))
            lines = stream.readlines()
        self._read(lines, retry)

    def find(self, task: Task) -> Trial | None:
        if stored := self._trials.get(task.key):  # JSON has made lists of its tuples
            self.accidents += stored.status in ACCIDENTS
            return msgspec.structs.replace(stored, **task._asdict())
        return None

    def add(self, trial: Trial, files: Files) -> None:
        files_id = sha256(msgspec.json.encode(files, order="sorted")).hexdigest()[:16]
        lines = [] if files_id in self._declared else [_Line(self._key, files_id, files)]
        lines.append(_Line(self._key, files_id, None, trial, self._timeout if trial.status == "timeout" else None))
        with self._opened() as stream:
            stream.seek(max(stream.seek(0, os.SEEK_END) - 1, 0))
            start = {b"": _HEADER, b"\n": b""}.get(stream.read(1), b"\n")  # end what a killed sweep left half written
            stream.write(start + b"".join(msgspec.json.encode(line) + b"\n" for line in lines))
        self._declared[files_id] = files

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a+b") as stream:
                with suppress(ImportError, OSError):  # some file systems have no locks, and appending is safe on most
                    import fcntl

                    fcntl.flock(stream, fcntl.LOCK_EX)
                yield stream
        except OSError as error:
            raise UsageError(f"cannot write the results file {self.path}: {error.strerror or error}") from None

    def _check(self, first: bytes) -> None:
        try:
            header = msgspec.json.decode(first, type=_Header)
        except (msgspec.DecodeError, UnicodeError):
            header = None
        if header is None or header.npuemu != "tune trials":
            raise UsageError(f"{self.path} is not a results file of a sweep in UTF-8, and was left alone; name another")
        if header.format != FORMAT:
            raise UsageError(
                f"{self.path} has format {header.format}, and this npuemu reads format {FORMAT}; "
                "upgrade npuemu, or name another file"
            )

    def _read(self, lines: list[bytes], retry: bool) -> None:
        digest, decoder = cache(file_digest), msgspec.json.Decoder(_Line)
        for text in filter(bytes.strip, lines):
            try:
                line = decoder.decode(text)
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                self.damaged += text != _HEADER  # files that were joined end to end have several
                continue
            trial = line.trial
            if trial is None:
                if line.key == self._key and all(digest(path) == was for path, was in (line.files or {}).items()):
                    self._declared[line.files_id] = line.files or {}
            elif line.key != self._key or line.files_id not in self._declared:
                self.outdated += 1
            else:
                key = Task(trial.shape, trial.tiling, trial.with_values, trial.against).key
                has_longer = line.timeout is not None and (self._timeout is None or self._timeout > line.timeout)
                if not (has_longer or _OF_THE_MACHINE.match(trial.reason) or (retry and trial.status in ACCIDENTS)):
                    self._trials[key] = trial
