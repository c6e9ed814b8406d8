"""The cycles that tests are expected to take, and the file that keeps them."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import msgspec

from npuemu.engine.launch import Launch
from npuemu.errors import UsageError
from npuemu.files import atomic_write

FORMAT = 1
SUFFIX = ".cycles.json"

_Count = Annotated[int, msgspec.Meta(ge=0)]


class Cost(msgspec.Struct, frozen=True):
    """Of one launch, or of several in turn. `pipes` has the busy cycles of each pipe that worked."""

    cycles: Annotated[int, msgspec.Meta(gt=0)]
    instructions: _Count
    pipes: dict[str, _Count]


def cost_of(launch: Launch) -> Cost:
    pipes = {name: round(use.time_us * launch.chip.clock_mhz) for name, use in launch.pipes.items() if use.time_us}
    return Cost(launch.cycles, launch.instructions, pipes)


def total(costs: Iterable[Cost]) -> Cost:
    cycles, instructions, pipes = 0, 0, Counter[str]()
    for cost in costs:
        cycles, instructions = cycles + cost.cycles, instructions + cost.instructions
        pipes.update(cost.pipes)
    return Cost(cycles, instructions, dict(pipes))


def describe_change(old: Cost, new: Cost) -> str:
    """A table of the whole and of each pipe, the one that grew most first."""
    names = sorted(old.pipes | new.pipes, key=lambda name: old.pipes.get(name, 0) - new.pipes.get(name, 0))
    rows = [("cycles", old.cycles, new.cycles)]
    rows += [(f"  {name}", old.pipes.get(name, 0), new.pipes.get(name, 0)) for name in names]
    rows.append(("instructions", old.instructions, new.instructions))
    lines = [f"{'':14}{'baseline':>12}{'now':>12}{'change':>12}"]
    for name, before, now in rows:
        share = f"{now / before - 1:+9.1%}" if before and now != before else ""
        lines.append(f"{name:14}{before:12,}{now:12,}{now - before:+12,}{share}")
    return "\n".join(lines)


def read_baselines(path: Path) -> Mapping[str, Cost]:
    """A file that is not there has none."""
    try:
        return _parse(path, path.read_bytes())
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def update_baselines(path: Path, measured: Mapping[str, Cost]) -> tuple[int, int]:
    """Put `measured` in the file and keep its other entries. Returns how many were new, and how many changed."""
    old = read_baselines(path)
    new = sum(key not in old for key in measured)
    changed = sum(key in old and old[key] != cost for key, cost in measured.items())
    if new or changed:
        entries = sorted({**old, **measured}.items())  # one to a line and in order, so that diffs and merges are easy
        lines = ",\n".join(f"    {json.dumps(key)}: {json.dumps(msgspec.to_builtins(cost))}" for key, cost in entries)
        with atomic_write(path) as stream:
            stream.write(f'{{\n  "format": {FORMAT},\n  "baselines": {{\n{lines}\n  }}\n}}\n'.encode())
    return new, changed


@lru_cache(maxsize=4)
def _parse(path: Path, data: bytes) -> dict[str, Cost]:
    mend = "mend it, or delete it and run pytest with --npuemu-update"
    if b"\n<<<<<<< " in b"\n" + data:
        raise UsageError(f"{path} has an unresolved merge conflict; {mend}")
    try:
        document = json.loads(data, object_pairs_hook=_distinct)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is cut short or damaged ({error}); {mend}") from None
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is int and version > FORMAT:
        raise UsageError(f"{path} has format {version}, and this npuemu reads up to {FORMAT}; upgrade npuemu")
    if version != FORMAT or not isinstance(document.get("baselines"), dict):
        raise UsageError(f'{path} is not a file of cycle baselines, which has "format": {FORMAT} and "baselines"')
    costs = {}
    for key, entry in document["baselines"].items():
        try:
            costs[key] = msgspec.convert(entry, Cost)
        except msgspec.ValidationError as error:
            raise UsageError(f"{path} has a bad entry for {key!r} ({error}); {mend}") from None
    return costs


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"{key!r} is there {count} times")
    return dict(pairs)
