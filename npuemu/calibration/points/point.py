"""The measured points, as data."""

import csv
from functools import cache
from pathlib import Path

import msgspec


class Point(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One published figure. `operation` has its source's spelling."""

    operation: str
    dtype: str
    size: str
    chip: str
    condition: str
    measured: float
    unit: str
    probe: str
    """The function that repeats the test, with `arguments` such as "nbytes=512 cores=48". Empty if none can."""
    arguments: str
    doubt: str
    """If it is left out of the fit, why."""
    source: str


@cache
def load_points() -> tuple[Point, ...]:
    """The points of Atlas A2."""
    with Path(__file__).with_name("a2.csv").open(encoding="utf-8", newline="") as file:
        return msgspec.convert(list(csv.DictReader(file)), tuple[Point, ...], strict=False)
