"""A Launch as plain data and columns, and back.

Everything is stored by name. A reader passes over the figures, fields and columns that it does not know, and gives
defaults to those that came after the file was written, so neither needs a new format.
"""

import dataclasses
from typing import Annotated, Any, get_type_hints

import msgspec
import numpy as np

from npuemu.advice.record import Advice
from npuemu.checks.findings import Finding
from npuemu.chips import DEFAULT_CHIP, Chip, chip_names, load_chip
from npuemu.engine.launch import Launch
from npuemu.isa.hardware import PIPES, CoreKind, Pipe
from npuemu.isa.instruction import Kind
from npuemu.isa.memory import Array
from npuemu.report.saved.archive import Archive, Damaged
from npuemu.trace.record import DETAIL, ROW, Trace
from npuemu.trace.source import Site

_TABLES = {"rows": ROW, "details": DETAIL}
_FIRST_COLUMNS = {"rows": 11, "details": 8}
"""How many columns of each table every saved run has. Later ones are zero where a file lacks them."""
_PLAIN_FIELDS = {name: kind for name, kind in get_type_hints(Trace).items() if name not in (*_TABLES, "sites")}
_LATEST = 2.0**53
"""The cycle past which whole cycles cannot be counted."""


class Table(msgspec.Struct):
    length: Annotated[int, msgspec.Meta(ge=0)]
    columns: dict[str, Annotated[str, msgspec.Meta(pattern=r"^[<|]([iu][1248]|f[48])$")]]
    """The NumPy type of each."""


class Packed(msgspec.Struct):
    kernel: str
    block_dim: int
    timing_only: bool
    stopped: bool
    chip: dict[str, Any]
    findings: list[Finding]
    advice: list[Advice]
    sources: dict[str, list[str]]
    sites: list[Site]
    trace: dict[str, Any]
    tables: dict[str, Table]


def pack(launch: Launch) -> tuple[Packed, dict[str, Array]]:
    trace, tables, columns = launch.trace, {}, {}
    for name in _TABLES:
        table = getattr(trace, name)
        tables[name] = Table(len(table), {column: table.dtype[column].str for column in table.dtype.names})
        columns.update({f"{name}/{column}": table[column] for column in table.dtype.names})
    packed = Packed(
        launch.kernel,
        launch.block_dim,
        launch.timing_only,
        launch.stopped,
        _plain(launch.chip, order="deterministic"),
        _plain(launch.findings),
        _plain(launch.advice),
        {site.file: site.lines() for site in trace.sites},
        [Site(*site) for site in trace.sites],
        {name: _plain(getattr(trace, name)) for name in _PLAIN_FIELDS},
        tables,
    )
    return packed, columns


def unpack(packed: Packed, archive: Archive, folder: str) -> Launch:
    fields = {name: _table(name, packed, archive, folder) for name in _TABLES} | {
        name: msgspec.convert(packed.trace[name], kind, str_keys=True)
        for name, kind in _PLAIN_FIELDS.items()
        if name in packed.trace
    }
    fields["sites"] = [site.kept(packed.sources.get(site.file, [])) for site in packed.sites]
    for field in dataclasses.fields(Trace):
        if field.name not in fields and field.default is field.default_factory:  # both are MISSING
            raise Damaged(f"a trace lacks its {field.name}")
    trace, chip = Trace(**fields), _chip(packed.chip)
    _check(trace)
    about = packed.kernel, chip, packed.block_dim, packed.timing_only
    return Launch(*about, packed.findings, trace, packed.stopped, given_advice=packed.advice)


def _plain(value: object, **options: Any) -> Any:
    return msgspec.to_builtins(value, str_keys=True, enc_hook=_python_scalar, **options)


def _python_scalar(value: np.generic) -> object:
    return value.item()


def _table(name: str, packed: Packed, archive: Archive, folder: str) -> Any:
    stored, wanted = packed.tables.get(name, Table(0, {})), _TABLES[name].names or ()
    for column in wanted[: _FIRST_COLUMNS[name]]:
        if column not in stored.columns:
            raise Damaged(f"its {name} lack the column {column}")
    columns = {
        column: archive.column(f"{folder}/{name}/{column}", dtype, stored.length)
        for column, dtype in stored.columns.items()
        if column in wanted
    }
    table = np.zeros(stored.length, _TABLES[name])
    for column, values in columns.items():
        if not np.isfinite(values).all():
            raise Damaged(f"its {name} have a {column} that is not a number")
        table[column] = values
    return table


def _chip(saved: dict[str, Any]) -> Chip:
    """Figures that chips have gained since are those of the nearest shipped chip, and their sources say so."""
    name = saved.get("name")
    base = load_chip(name if name in chip_names() else DEFAULT_CHIP)
    if saved.get("architecture", base.architecture) != base.architecture:
        base = next((c for c in map(load_chip, chip_names()) if c.architecture == saved["architecture"]), base)
    if missing := {"name", "clock_mhz", "cube_cores", "vector_cores", "sources"} - saved.keys():
        raise Damaged(f"its chip has no {min(missing)}")
    fields = msgspec.to_builtins(base) | {"sources": {}}
    for key in fields.keys() & saved.keys():
        is_table = isinstance(fields[key], dict) and isinstance(saved[key], dict)
        fields[key] = fields[key] | saved[key] if is_table else saved[key]
    chip = msgspec.convert(fields, Chip)
    for key in chip.figures():
        table, _, entry = key.partition(".")
        if table not in saved or (entry and entry not in saved[table]):
            chip.sources[key] = f"not in the saved run; taken from {base.name}"
    return chip


def _check(trace: Trace) -> None:
    """Every index must lead somewhere, or a view would fail far from the cause."""
    rows, sites = trace.rows, len(trace.sites)
    times = [time for run in trace.runs for time in (run.start, run.end, *run.busy.values())]
    ranges: dict[str, tuple[Any, float, float]] = {
        "core": (rows["run"], 0, len(trace.runs)),
        "pipe": (rows["pipe"], 0, len(Pipe)),
        "kind of instruction": (rows["kind"], 0, len(Kind)),
        "name": (rows["name"], 0, len(trace.names)),
        "line": (rows["site"], -1, sites),
        "flag": (rows["cause"], -1, len(rows)),
        "instruction": (trace.details["row"], 0, len(rows)),
        "line of a buffer": ([buffer.site for buffer in trace.buffers], -1, sites),
        "line of a conflict": (list(trace.conflicts), -1, sites),
        "line of a queue": ([site for calls in trace.queues.values() for site in calls], -1, sites),
        "core's number": ([run.core for run in trace.runs], 0, 2**15),
        "core's time": (times, 0, _LATEST),
        "capacity": (list(trace.capacities.values()), 1, _LATEST),
        **{f"time ({column})": (rows[column], 0, _LATEST) for column in ("issued", "start", "end")},
    }
    for what, (values, least, limit) in ranges.items():
        if not ((least <= (values := np.asarray(values))) & (values < limit)).all():
            raise Damaged(f"a trace has a {what} that is out of range")
    for kind in CoreKind:
        is_own = np.array([run.kind is kind for run in trace.runs], bool)
        if not np.isin(rows["pipe"][is_own[rows["run"]]], PIPES[kind]).all():
            raise Damaged(f"a trace has a pipe that {kind} cores lack")
