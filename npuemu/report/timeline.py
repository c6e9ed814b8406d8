"""Launches as PNG and SVG files. matplotlib is imported only once one is asked for."""

import os
from collections.abc import Mapping
from pathlib import Path

from npuemu.engine.launch import Launch
from npuemu.errors import UsageError
from npuemu.files import atomic_write


def save_timeline(launch: Launch, path: str | os.PathLike[str], title: str | None = None) -> None:
    """Draw what each pipe of each core did, as PNG or SVG according to the suffix of `path`."""
    kind = picture_kind(path)
    from npuemu.report.pictures import timeline

    sheet = timeline(launch, title)
    with atomic_write(path) as stream:
        sheet.save(stream, kind)


def save_comparison(launches: Mapping[str, Launch], path: str | os.PathLike[str], title: str) -> None:
    """Draw launches, each under its label, on one time axis."""
    kind = picture_kind(path)
    from npuemu.report.pictures import comparison

    sheet = comparison(launches, title)
    with atomic_write(path) as stream:
        sheet.save(stream, kind)


def picture_kind(path: str | os.PathLike[str]) -> str:
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in ("png", "svg"):
        raise UsageError(f"cannot write {path}: a timeline's name must end in .png or .svg")
    return kind
