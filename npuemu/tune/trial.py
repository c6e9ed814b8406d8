"""One run of one tiling: what is asked for, and what came of it."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, TypeAlias

import msgspec
import numpy as np

from npuemu.errors import UsageError
from npuemu.report.ties import RANKED_ABOVE

Tiling: TypeAlias = dict[str, Any]

OK = "ok"
ACCIDENTS = ("timeout", "crashed", "lost")
"""Statuses that may say more about the machine than about the tiling."""


class Task(NamedTuple):
    shape: Any
    tiling: Tiling
    with_values: bool = False
    against: Tiling | None = None
    """The tiling whose output stands in for a reference."""

    @property
    def key(self) -> str:
        return identity(self)


class Trial(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """`status` is "ok" or the kind of rejection, which `reason` explains. Times are summed over the launches."""

    shape: Any
    tiling: Tiling
    status: str
    reason: str = ""
    with_values: bool = False
    against: Tiling | None = None
    chip: str = ""
    launches: int = 0
    cycles: int = 0
    duration_us: float = 0.0
    memories: dict[str, tuple[int, int]] = {}
    """The bytes used, in the launch that used most, and the capacity of each on-chip memory that holds a buffer."""
    margin: float = RANKED_ABOVE
    """The share of its time by which another must be slower, on this chip, not to be a tie."""

    @property
    def ok(self) -> bool:
        return self.status == OK

    @property
    def verified(self) -> bool:
        """Whether it ran with values, and passed."""
        return self.ok and self.with_values


Files: TypeAlias = dict[str, str]
"""The digest of each of the user's files that a result may depend on, by path."""


class Pool(Protocol):
    """Somewhere to run tasks. Every task that is submitted ends in one trial, whatever becomes of its worker."""

    def submit(self, task: Task) -> None: ...

    def wait(self) -> tuple[Task, Trial, Files]: ...

    def close(self) -> None: ...


def outcome(task: Task, status: str, reason: str = "", **figures: Any) -> Trial:
    reason = reason.encode(errors="backslashreplace").decode()
    return Trial(**task._asdict(), status=status, reason=reason, **figures)


def identity(value: object) -> str:
    return json.dumps(value, sort_keys=True)


def plain(value: Any, what: str) -> Any:
    """A value as the results file can hold it."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, tuple | list):
        return tuple(plain(item, what) for item in value)
    if value is None or type(value) in (bool, int, str) or (type(value) is float and np.isfinite(value)):
        return value
    raise UsageError(
        f"{what} is {value!r}, and must be a finite number, a string, a bool, None or a tuple of those; "
        "give it a name, and look the name up in your function"
    )


def spelled(value: Any) -> str:
    """A value, shape or tiling as it would be typed on the command line."""
    if isinstance(value, Mapping):
        return " ".join(f"{name}={spelled(item)}" for name, item in value.items())
    return "x".join(map(spelled, value)) if isinstance(value, tuple | list) else str(value)
