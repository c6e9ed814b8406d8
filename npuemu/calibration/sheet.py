"""A profiler's CSV file, as it was written or as a spreadsheet saved it again."""

import codecs
import csv
import io
import math
import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from npuemu.errors import UsageError

MAX_FILE_BYTES = 64 << 20
MAX_TITLE_ROWS = 50

_MISSING = ("", "na", "n/a", "#n/a")
_STAMP = "taskstarttimeus"
"""Its cells end in a tab, so a spreadsheet keeps them as text, with their decimal point."""
_TOTAL = re.compile(r"(grand )?total|sum|average|mean|合计|总计|平均", re.IGNORECASE)
_NUMERIC = re.compile(r"(us|ratio|rate|cycles|freq|gbs)$")
"""Headings of columns that hold only numbers. Shapes, such as 8,2048, must not be taken for decimal commas."""
_NUMBERS = {
    mark: re.compile(rf"\+?(\d+|[1-9]\d{{0,2}}([{other} ']\d{{3}})+|(?=[{mark}]\d))([{mark}]\d+)?([eE][-+]?\d+)?")
    for mark, other in (".,", ",.")
}


class Row(NamedTuple):
    line: int
    cells: list[str]


class Sheet:
    """The rows under the first one that has any of the columns `landmarks`. Columns are found by `plain` names."""

    def __init__(self, path: Path, landmarks: Collection[str]) -> None:
        self.path = path
        text = _text(path)
        header, self._separator = self._find_header(text, landmarks)
        self._headings = header.cells
        names = list(map(plain, header.cells))
        self._columns = {name: number for number, name in enumerate(names) if name}
        self._repeated = {name for name in self._columns if names.count(name) > 1}
        self.rows = [
            row
            for row in self._split(text, self._separator)
            if row.line > header.line and any(row.cells) and row.cells != header.cells and not _is_total(row)
        ]
        width = max(self._columns.values()) + 1
        for row in self.rows:
            if any(row.cells[width:]) or len(row.cells) < width - 1:  # the profiler may leave out the last
                raise self.refusal(row, f"it has {len(row.cells)} cells under {width} headings; mend or remove it")
        self._marks = self._decimal_marks()

    def __contains__(self, column: str) -> bool:
        return plain(column) in self._columns

    def require(self, *columns: str) -> None:
        for column in columns:
            if column not in self:
                raise UsageError(f"{self.path} has no column `{column}`")
        if not self.rows:
            raise UsageError(f"{self.path} has headings but no rows")

    def refusal(self, row: Row, cause: str) -> UsageError:
        return UsageError(f"{self.path}, line {row.line}: {cause}")

    def text(self, row: Row, column: str) -> str:
        """A cell without the spaces round it; empty if the file or the row lacks the column."""
        if plain(column) in self._repeated:
            raise UsageError(f"{self.path} has the column `{column}` twice; remove one")
        number = self._columns.get(plain(column), len(row.cells))
        return row.cells[number] if number < len(row.cells) else ""

    def number(self, row: Row, column: str) -> float | None:
        """A cell's number, or None if it is missing."""
        cell = self.text(row, column)
        if cell.lower() in _MISSING:
            return None
        readings = _readings(cell)
        values = {value for mark, value in readings.items() if mark in self._marks or plain(column) == _STAMP}
        if len(values) > 1 and plain(column) == _STAMP:
            return min(values)
        if len(values) == 1:
            return values.pop()
        cause = "is not a number of 0 or more"
        if values:
            cause = f"could be {min(values):g} or {max(values):g}; save it with four decimals to show which"
        elif readings:
            cause = "has another decimal mark than the cells before it; use one throughout"
        raise self.refusal(row, f"{cell!r} under `{self._headings[self._columns[plain(column)]]}` {cause}")

    def whole(self, row: Row, column: str) -> int | None:
        value = self.number(row, column)
        if value is not None and not value.is_integer():
            raise self.refusal(row, f"{self.text(row, column)!r} under `{column}` is not a whole number")
        return None if value is None else int(value)

    def _find_header(self, text: str, landmarks: Collection[str]) -> tuple[Row, str]:
        wanted = set(map(plain, landmarks))
        for separator in ",;\t|":
            with suppress(UsageError):
                for _, row in zip(range(MAX_TITLE_ROWS), self._split(text, separator), strict=False):
                    if sum(map(bool, row.cells)) > 1 and wanted & set(map(plain, row.cells)):
                        return row, separator
        listed = " or ".join(f"`{landmark}`" for landmark in landmarks)
        raise UsageError(f"{self.path} is not from the profiler: none of its first rows has a column {listed}")

    def _split(self, text: str, separator: str) -> Iterator[Row]:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        try:
            for cells in reader:
                yield Row(reader.line_num, [cell.strip() for cell in cells])
        except csv.Error as error:
            raise UsageError(f"{self.path}, line {reader.line_num}: it is not valid CSV ({error})") from None

    def _decimal_marks(self) -> str:
        """The marks that the file may be using: the first cell that can be read in only one way settles it."""
        numeric = [number for name, number in self._columns.items() if _NUMERIC.search(name) and name != _STAMP]
        commas = False
        for row in self.rows:
            for cell in (row.cells[number] for number in numeric if number < len(row.cells)):
                if len(readings := _readings(cell)) == 1:
                    return next(iter(readings))
                commas |= "," in cell
        return "." if self._separator == "," and not commas else ".,"


@lru_cache(maxsize=1024)
def plain(heading: str) -> str:
    """A heading without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).lower().replace("\u03bc", "u"))


def _is_total(row: Row) -> bool:
    """Whether it is a line of sums, which unlike a kernel of such a name has gaps."""
    return bool(_TOTAL.fullmatch(row.cells[0])) and "" in row.cells[:3]


def _readings(cell: str) -> dict[str, float]:
    """What a cell means under each decimal mark that suits it."""
    cell = unicodedata.normalize("NFKC", cell).replace("\u2019", "'")
    readings = {
        mark: float(re.sub(rf"[^\deE+\-{mark}]", "", cell).replace(",", "."))
        for mark, pattern in _NUMBERS.items()
        if pattern.fullmatch(cell)
    }
    return {mark: value for mark, value in readings.items() if math.isfinite(value)}


def _text(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise UsageError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB; keep only your kernels' rows")
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise UsageError(f"{path} is a workbook or an archive; save the sheet as CSV")
    if not data.strip():
        raise UsageError(f"{path} is empty")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    with suppress(UnicodeDecodeError):
        return data.decode("utf-8-sig")
    return data.decode("gb18030", "replace")  # what a Chinese Excel saves; the cells that matter are ASCII
