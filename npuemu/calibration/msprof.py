"""What the vendor's profiler measured: `op_summary*.csv`, or `OpBasicInfo.csv` with `PipeUtilization.csv`."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean

from npuemu.calibration.sheet import Row, Sheet
from npuemu.chips import Chip
from npuemu.errors import UsageError
from npuemu.isa.hardware import ceil_div
from npuemu.trace.usage import PROFILER_NAMES

_NAME, _DURATION, _BLOCKS, _BLOCK = "Op Name", "Task Duration(us)", "Block Dim", "block_id"
_START = "Task Start Time(us)"
_PIPES: dict[str, tuple[str, ...]] = {pipe: (f"{pipe}_time(us)",) for pipe in PROFILER_NAMES} | {
    "aic_mac": ("aic_mac_time(us)", "aic_cube_time(us)")
}
_CORE_TIMES = {"aic": ("aicore_time(us)", "aic_time(us)"), "aiv": ("aiv_time(us)",)}
_FILE_NAME = re.compile(r"(op_summary|opbasicinfo|pipeutilization)(.*)\.csv", re.IGNORECASE)


@dataclass(frozen=True)
class Measurement:
    """One launch on a card. Tasks that ran on no AI core may have a block dim or a duration of 0."""

    name: str
    block_dim: int
    duration_us: float
    file: Path
    line: int
    pipes: dict[str, float] = field(default_factory=dict)
    """Busy microseconds, by the names in `Launch.pipes`. See `pipe_times`."""
    core_rows: dict[str, int] = field(default_factory=dict)
    """How many rows of `aic` and of `aiv` were averaged, if the pipes came core by core."""
    clock_mhz: float | None = None
    rated_mhz: float | None = None
    cycles_per_us: dict[str, float] = field(default_factory=dict)
    """For `aic` and `aiv`, a block's mean cycles over the core time: the clock, divided by the number of rounds."""
    shapes: str = ""
    series: str = ""
    """The same for measurements that are in order among themselves: those of one file, or of one folder."""

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.line}"

    def pipe_times(self, chip: Chip) -> dict[str, float]:
        """Busy time as the profiler defines it for a launch: the mean over blocks, times the number of rounds."""
        cores = {"aic": chip.cube_cores, "aiv": chip.vector_cores}
        return {
            pipe: time * ceil_div(self.core_rows.get(pipe[:3], 1), cores[pipe[:3]]) for pipe, time in self.pipes.items()
        }


def profile_files(path: Path) -> list[Path]:
    """`path` itself, or the profiler's files at any depth in that folder, with 2 before 10."""
    if not path.is_dir():
        return [path]
    files = [Path(top, name) for top, _, names in os.walk(path) for name in names if _FILE_NAME.fullmatch(name)]
    if not files:
        raise UsageError(f"{path} holds no op_summary*.csv or OpBasicInfo*.csv; give files of other names one by one")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(24), str(file)))


def read_measurements(paths: Iterable[str | os.PathLike[str]]) -> list[Measurement]:
    """Every launch in these files and folders, in order. A file is known by its columns, and is read only once."""
    found: dict[str, tuple[Path, Path]] = {}
    for given in map(Path, paths):
        for file in profile_files(given):
            found.setdefault(os.path.realpath(file), (file, given))
    launches: dict[Path, list[Measurement]] = {}
    basics, per_core = [], []
    for file, given in found.values():
        sheet = Sheet(file, (_NAME, _DURATION, _BLOCK))
        if _BLOCK in sheet and _NAME not in sheet:
            per_core.append(sheet)
            continue
        is_summary = _START in sheet or _has_pipes(sheet)
        launches[file] = _launches(sheet, str(file if is_summary else given))
        if not is_summary:
            basics.append(file)
    for sheet in per_core:
        if not _has_pipes(sheet):
            raise UsageError(f"{sheet.path} is not a PipeUtilization.csv: it has no column such as `aiv_vec_time(us)`")
        file = _partner(sheet.path, basics, is_only=len(per_core) == 1)
        if len(launches[file]) > 1 or launches[file][0].core_rows:
            raise UsageError(f"{file} and {sheet.path} are not a pair for one launch; put each pair in its own folder")
        launches[file] = [_with_cores(launches[file][0], sheet)]
    return [measurement for listed in launches.values() for measurement in listed]


def _launches(sheet: Sheet, series: str) -> list[Measurement]:
    sheet.require(_NAME, _DURATION, _BLOCKS)
    rows = sheet.rows
    if all(sheet.number(row, _START) for row in rows):  # a spreadsheet may have sorted the rows, and rounded these
        rows = sorted(rows, key=lambda row: (sheet.number(row, _START), sheet.number(row, "Task ID") or 0))
    return [_launch(sheet, row, series) for row in rows]


def _launch(sheet: Sheet, row: Row, series: str) -> Measurement:
    if not sheet.text(row, _NAME):
        raise sheet.refusal(row, f"it has no `{_NAME}`; fill that in, or remove the row")
    blocks = sheet.whole(row, _BLOCKS) or 0
    cycles_per_us = {}
    for kind, count in (("aic", blocks), ("aiv", sheet.whole(row, "Mix Block Dim") or blocks)):
        cycles, time = sheet.number(row, f"{kind}_total_cycles"), _either(sheet, row, _CORE_TIMES[kind])
        if cycles and time and count:
            cycles_per_us[kind] = cycles / count / time
    return Measurement(
        sheet.text(row, _NAME),
        blocks,
        sheet.number(row, _DURATION) or 0.0,
        sheet.path,
        row.line,
        _pipes(sheet, row),
        clock_mhz=sheet.number(row, "Current Freq") or None,
        rated_mhz=sheet.number(row, "Rated Freq") or None,
        cycles_per_us=cycles_per_us,
        shapes=sheet.text(row, "Input Shapes").strip('"'),
        series=series,
    )


def _with_cores(launch: Measurement, sheet: Sheet) -> Measurement:
    sheet.require(_BLOCK, "sub_block_id")
    cores: dict[tuple[int, str], dict[str, float]] = {}
    for row in sheet.rows:
        block, core = sheet.whole(row, _BLOCK), sheet.text(row, "sub_block_id").lower()
        if not core.startswith(("cube", "vector")):
            raise sheet.refusal(row, f"`sub_block_id` is {core!r}, not a core such as cube0 or vector1")
        if block is None or block >= launch.block_dim:
            raise sheet.refusal(row, f"it is not a core of the {launch.block_dim} blocks that {launch.place} gives")
        if (block, core) in cores:
            raise sheet.refusal(row, f"{core} of block {block} comes twice; a file holds one launch")
        kind = "aic" if core.startswith("cube") else "aiv"
        cores[block, core] = {pipe: time for pipe, time in _pipes(sheet, row).items() if pipe.startswith(kind)}
    if len(cores) < launch.block_dim:
        raise UsageError(
            f"{sheet.path} has rows for {len(cores)} cores, but {launch.place} has {launch.block_dim} blocks"
        )
    times = {pipe: [core[pipe] for core in cores.values() if pipe in core] for pipe in _PIPES}
    cubes = sum(core.startswith("cube") for _, core in cores)
    means = {pipe: fmean(listed) for pipe, listed in times.items() if listed}
    return replace(launch, pipes=means, core_rows={"aic": cubes, "aiv": len(cores) - cubes})


def _partner(file: Path, basics: Sequence[Path], is_only: bool) -> Path:
    """The OpBasicInfo file of a PipeUtilization file: the only one, the only one beside it, or one named alike."""
    beside = [basic for basic in basics if basic.parent.resolve() == file.parent.resolve()]
    alike = [basic for basic in beside if _tag(basic) == _tag(file)]
    for candidates in (basics if is_only else [], beside, alike):
        if len(candidates) == 1:
            return candidates[0]
    if beside:
        raise UsageError(
            f"{file} could belong to any of {len(beside)} files beside it; put each pair in its own folder"
        )
    raise UsageError(f"{file} names no kernel, so it needs the OpBasicInfo.csv of its launch; give their folder")


def _tag(file: Path) -> str:
    return re.sub("opbasicinfo|pipeutilization", "", file.name.lower())


def _has_pipes(sheet: Sheet) -> bool:
    return any(column in sheet for columns in _PIPES.values() for column in columns)


def _pipes(sheet: Sheet, row: Row) -> dict[str, float]:
    return {pipe: time for pipe, columns in _PIPES.items() if (time := _either(sheet, row, columns)) is not None}


def _either(sheet: Sheet, row: Row, spellings: Sequence[str]) -> float | None:
    return next((sheet.number(row, column) for column in spellings if column in sheet), None)
