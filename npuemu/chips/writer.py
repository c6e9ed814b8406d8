"""Writing a chip file that lays some figures over a base."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from npuemu.chips.loader import FORMAT, load_chip, with_figures
from npuemu.errors import UsageError
from npuemu.files import atomic_write


def write_chip(
    path: str | os.PathLike[str],
    base: str | os.PathLike[str],
    figures: Mapping[str, float],
    sources: Mapping[str, str],
    name: str | None = None,
) -> None:
    """Write `figures`, each with its entry of `sources`, over `base`: a shipped chip's name or a chip file's path.

    Keys are those of `Chip.figures`. The chip is called `name`, or else after the file.
    """
    with_figures(load_chip(base), figures, "")
    for key in figures.keys() - sources.keys():
        raise UsageError(f"{key} has no source")
    base = os.fspath(base)
    if os.path.isfile(base):
        if os.path.realpath(base) == os.path.realpath(path):
            raise UsageError(f"{path} cannot be its own base; choose another name")
        folder = Path(os.path.relpath(Path(base).parent.resolve(), Path(path).parent.resolve()))
        base = f"{folder.as_posix()}/{Path(base).name}"  # never bare, which could be a shipped chip's name
    lines = [f"format = {FORMAT}", f"name = {_quoted(name or Path(path).stem)}", f"base = {_quoted(base)}", ""]
    lines += [f"{_key(key)} = {value}" for key, value in figures.items()]
    lines += ["", "[sources]", *(f"{_key(key)} = {_quoted(sources[key])}" for key in figures), ""]
    with atomic_write(path) as stream:
        stream.write("\n".join(lines).encode(errors="replace"))


def _key(key: str) -> str:
    return ".".join(part if re.fullmatch(r"[A-Za-z0-9_-]+", part) else _quoted(part) for part in key.split("."))


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + re.sub(r"[\x00-\x1f\x7f]", lambda control: f"\\u{ord(control[0]):04x}", escaped) + '"'
