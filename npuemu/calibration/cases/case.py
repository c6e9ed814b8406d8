"""The measured cases, as data."""

from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec

ARCHITECTURES = {"a2": "Atlas A2", "950": "Ascend 950"}
_FILES = {"a2": ("a2.json",), "950": ("a5.json", "a5_simt.json")}
_HEADLINES = ("task_duration_us", "span_us", "aic_time_max_us")


class Case(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """One kernel that was timed on silicon. The cases of a `group` are different ways to run one problem."""

    id: str
    family: str
    group: str
    chip: str
    description: str
    assumed: str = ""
    """What the source leaves open, and what was chosen for it."""
    kernel: str
    """The module of this package that runs it, with `params`."""
    params: dict[str, Any]
    ub_bytes: int | None = None
    """For a kernel that takes the part of UB that the compiler usually keeps."""
    measured: dict[str, float]
    """By the profiler's names. A time is a mean over the cores, unless its name has `max` or `task`."""
    fidelity: Literal["exact", "library", "partial"]
    """Whether the kernel's source is known, the vendor's Matmul picks some details, or the source omits some."""
    source: str

    @property
    def architecture(self) -> str:
        return "950" if self.chip.startswith("Ascend950") else "a2"

    @property
    def headline(self) -> str:
        """The figure that the case is judged by: task duration, or else the one that its source gives."""
        return next(name for name in _HEADLINES if name in self.measured)


@cache
def load_cases(architecture: str = "a2") -> tuple[Case, ...]:
    """The cases of one of `ARCHITECTURES`."""
    files = (Path(__file__).with_name(name).read_bytes() for name in _FILES[architecture])
    return tuple(case for data in files for case in msgspec.json.decode(data, type=list[Case]))
