"""Finding chips by name or path, and laying one set of figures over another."""

import difflib
import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from npuemu.chips.chip import Chip
from npuemu.errors import UsageError

DEFAULT_CHIP = "Ascend910B1"
FORMAT = 1
MAX_FILE_BYTES = 1 << 20

_DATA = Path(__file__).with_name("data")
_ALIASES = {"950": "950pr_9589"}


@cache
def chip_names() -> tuple[str, ...]:
    """The chips that ship with npuemu."""
    return tuple(sorted(path.stem for path in _DATA.glob("Ascend*.toml")))


def load_chip(chip: str | os.PathLike[str] | Chip, /, **figures: float) -> Chip:
    """A shipped chip by name, in any letter case, or a chip file by path, with `figures` changed."""
    if not isinstance(chip, str | os.PathLike | Chip):
        raise UsageError(f"a chip is a name, a path or a Chip, not {chip!r}")
    if not isinstance(chip, Chip):
        chip = _find(os.fspath(chip), Path(), ())
    return with_figures(chip, figures, "set for this run") if figures else chip


def with_figures(chip: Chip, figures: Mapping[str, object], source: str) -> Chip:
    """A copy of `chip` with some figures changed. Keys are those of `Chip.figures`."""
    known = chip.figures()
    fields = msgspec.to_builtins(chip)
    for spelling, value in figures.items():
        key = spelling.strip().lower()
        if key not in known:
            shipped = chip.name if chip.name in chip_names() else DEFAULT_CHIP
            hint = _hint(key, known) or f"; `npuemu chips {shipped}` lists them"
            raise UsageError(f"a chip has no figure {spelling!r}{hint}")
        table, _, entry = key.rpartition(".")
        (fields[table] if table else fields)[entry] = value
        fields["sources"][key] = source
        try:
            chip = msgspec.convert(fields, Chip)
        except msgspec.ValidationError as error:
            expected = str(error).partition(" - at ")[0].replace("`", "")
            raise UsageError(f"{key} cannot be {value!r}: {expected[0].lower()}{expected[1:]}") from None
    return chip


def _find(wanted: str, folder: Path, derived: tuple[Path, ...]) -> Chip:
    for path in _DATA.glob("*.toml"):
        if _plain(path.stem) == _plain(wanted) and (path.stem in chip_names() or "name" in _parse(path)):
            return _shipped(path)
    path = folder / wanted
    if os.path.isfile(path):
        return _read(path, derived)
    if wanted.lower().endswith(".toml") or os.sep in wanted:
        raise UsageError(f"there is no chip file {path}")
    raise UsageError(f"unknown chip {wanted!r}: give the path of a chip file, or one of {', '.join(chip_names())}")


def _plain(name: str) -> str:
    plain = name.strip().lower().replace("-", "_").removeprefix("ascend")
    return _ALIASES.get(plain, plain)


@cache
def _shipped(path: Path) -> Chip:
    if path.stem in chip_names():
        return _read(path, ())
    fields = _parse(path)  # an architecture, which has every figure and no base
    sources = dict(_flatten(fields["sources"]))
    for name in fields.pop("include", ()):
        unit = _parse(_DATA / name)
        sources.update(_flatten(unit["sources"]))
        fields |= unit
    return msgspec.convert(fields | {"sources": sources}, Chip)


def _read(path: Path, derived: tuple[Path, ...]) -> Chip:
    """Read a chip file. `derived` are the files on the way here, each the base of the one before."""
    try:
        if path.resolve() in derived:
            raise UsageError("it is its own base")
        fields = _parse(path)
        name, base = fields.pop("name", path.stem), fields.pop("base", DEFAULT_CHIP)
        sources = fields.pop("sources", {})
        if not (isinstance(name, str) and isinstance(base, str) and isinstance(sources, dict)):
            raise UsageError("`name` and `base` must be text in quotes, and `sources` a table")
        chip = _find(base, path.parent, (*derived, path.resolve()))
        _check_inherited(fields, chip)
        figures = dict(_flatten(fields))
        chip = with_figures(chip, figures, f"given in {path.name}")
        cited = {key: str(source) for key, source in _flatten(sources)}
        for key in cited.keys() - chip.figures().keys() - chip.sources.keys():
            raise UsageError(f"[sources] names {key!r}, which is not a figure{_hint(key, chip.figures())}")
        tables = {key: cited[table] for key in figures if (table := key.partition(".")[0]) in cited}
        return msgspec.structs.replace(chip, name=name, sources=chip.sources | tables | cited)
    except UsageError as error:
        raise UsageError(f"chip file {path}: {error}") from None


def _check_inherited(fields: dict[str, Any], base: Chip) -> None:
    """A copy of an architecture's file may repeat what its base has, but no file can change that."""
    for key, own in {"architecture": base.architecture, "features": sorted(base.features), "include": []}.items():
        if fields.pop(key, own) != own:
            raise UsageError(f"`{key}` comes from the base, {base.name}; remove it, and set `base` instead")


def _parse(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise UsageError(f"it is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        parsed = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(error.strerror) from None
    except UnicodeDecodeError:
        raise UsageError("it is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"it is not valid TOML: {error}") from None
    if not parsed:
        raise UsageError("it is empty")
    fields = {key.lower(): value for key, value in parsed.items()}
    version = fields.pop("format", FORMAT)
    if version != FORMAT:
        raise UsageError(f"it has format {version!r}, and this version of npuemu reads format {FORMAT}")
    return fields


def _flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}".lower(), value


def _hint(key: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(key, list(known), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""
