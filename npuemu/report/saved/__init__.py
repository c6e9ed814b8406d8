"""Saved runs: launches in one file, from which every view can be made again without the script."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from npuemu.engine.launch import Launch
from npuemu.errors import UsageError
from npuemu.report.saved.archive import Damaged, reading, write_archive
from npuemu.report.saved.packing import Packed, pack, unpack

RUN_FILE = "run.npuemu"
"""Its name in the folder of `--out`."""


class Run(NamedTuple):
    launches: dict[int, Launch]
    """By their numbers, which count from 1."""
    launched: int
    """How many there were, saved or not."""


class _Index(msgspec.Struct):
    launched: int
    launches: dict[int, Packed]


def save_run(launches: Launch | Iterable[Launch], path: str | os.PathLike[str]) -> None:
    """Write launches to one file, with their chips, findings, traces, sources and advice. Arrays are not saved."""
    listed = list(launches) if isinstance(launches, Iterable) else [launches]
    if not all(isinstance(launch, Launch) for launch in listed):
        raise UsageError("save_run takes a Launch or several, such as `device.launches`, and then a path")
    write_run(Run(dict(enumerate(listed, 1)), len(listed)), path)


def load_run(path: str | os.PathLike[str]) -> list[Launch]:
    """The launches in a file of `save_run`, or in the folder of `--out`."""
    return list(read_run(path).launches.values())


def write_run(run: Run, path: str | os.PathLike[str]) -> None:
    packed, columns = {}, {}
    for number, launch in sorted(run.launches.items()):
        packed[number], own = pack(launch)
        columns.update({f"launch-{number}/{name}": column for name, column in own.items()})
    write_archive(path, msgspec.to_builtins(_Index(run.launched, packed), str_keys=True), columns)


def read_run(path: str | os.PathLike[str]) -> Run:
    with reading(_file_of(Path(path))) as archive:
        try:
            index = msgspec.convert(archive.index, _Index, str_keys=True)
            launches = {number: unpack(each, archive, f"launch-{number}") for number, each in index.launches.items()}
        except msgspec.ValidationError as error:
            raise Damaged(str(error)) from None
    return Run(launches, index.launched)


def _file_of(path: Path) -> Path:
    if not os.path.isdir(path):
        return path
    if os.path.lexists(path / RUN_FILE):
        return path / RUN_FILE
    if os.path.exists(path / "launches.json"):
        raise UsageError(
            f"{path} holds no saved run ({RUN_FILE}); an earlier release of npuemu wrote none. Run it again with --out"
        )
    raise UsageError(f"{path} holds no saved run ({RUN_FILE}); `npuemu run SCRIPT --out DIR` makes one")
