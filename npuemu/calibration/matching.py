"""Deciding which of a script's launches each measurement is of."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from statistics import median

from npuemu.calibration.msprof import Measurement
from npuemu.calibration.replay import DURATION, Recorded, Times
from npuemu.chips import Chip
from npuemu.errors import UsageError

_SUFFIX = re.compile(r"(_\d+)?(_mix_ai[cv])?")
"""What the toolchain may add to a kernel's name: a tiling key, and the part of a mixed kernel."""


@dataclass(frozen=True)
class Match:
    """A launch, by its number, with every measurement of it or of its twins."""

    number: int
    launch: Recorded
    measurements: list[Measurement]

    def measured(self, chip: Chip) -> Times:
        """The median of each time, so that a slow first launch does not count."""
        listed = [{DURATION: each.duration_us} | each.pipe_times(chip) for each in self.measurements]
        names = dict.fromkeys(name for times in listed for name in times)
        return {name: median(times[name] for times in listed if name in times) for name in names}


@dataclass(frozen=True)
class Matching:
    matches: list[Match]
    other_operators: list[Measurement]
    unmeasured: list[Recorded]


def match(launches: Sequence[Recorded], measurements: Sequence[Measurement]) -> Matching:
    """Pair by kernel name, then block dim, then order. Where that leaves a doubt, it is a UsageError."""
    numbers: dict[tuple[str, int], list[int]] = defaultdict(list)
    for number, launch in enumerate(launches):
        numbers[launch.kernel.name, launch.kernel.blocks].append(number)
    kernels = dict.fromkeys(name for name, _ in numbers)
    rows: dict[tuple[str, int], list[Measurement]] = defaultdict(list)
    others = []
    for row in measurements:
        kernel = _kernel_of(row.name, kernels)
        if kernel is None:
            others.append(row)
        elif not row.duration_us:
            raise UsageError(f"{row.place}: `{row.name}` has no task duration")
        elif (kernel, row.block_dim) not in numbers:
            launched = listing(str(blocks) for name, blocks in numbers if name == kernel)
            raise UsageError(
                f"{row.place}: `{row.name}` has block dim {row.block_dim}, but the script launched `{kernel}` with "
                f"{launched}; run it with the arguments that were profiled, or remove the row"
            )
        else:
            rows[kernel, row.block_dim].append(row)
    if not rows:
        raise UsageError(
            f"no measured row is of the script's kernels: it launched {listing(kernels)}, and the rows are of "
            f"{listing(row.name for row in others)}; put the kernel's name under `Op Name`"
        )

    pooled: dict[int, list[Measurement]] = defaultdict(list)
    for key, measured in rows.items():
        twins = [launches[number].twin for number in numbers[key]]
        for twin, row in _in_order(f"{key[0]}[{key[1]}]", twins, measured):
            if (earlier := pooled[twin]) and row.shapes and earlier[0].shapes not in ("", row.shapes):
                raise UsageError(
                    f"{row.place}: its input shapes, {row.shapes}, differ from those at {earlier[0].place}, but the "
                    f"script's launches of `{key[0]}` for them are alike; remove the rows of other shapes"
                )
            earlier.append(row)
    unmeasured = [launches[number] for key in numbers if key not in rows for number in numbers[key]]
    return Matching([Match(twin, launches[twin], pooled[twin]) for twin in sorted(pooled)], others, unmeasured)


def listing(names: Iterable[str], most: int = 6) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:most]) + (f" and {len(distinct) - most} more" if distinct[most:] else "")


def _kernel_of(measured: str, kernels: Collection[str]) -> str | None:
    """Letter case counts, since a library's `Add` is not the script's `add`."""
    if mangled := re.match(r"_Z(\d{1,4})", measured):
        measured = measured[mangled.end() :][: int(mangled[1])]
    fitting = [name for name in kernels if measured.startswith(name) and _SUFFIX.fullmatch(measured, len(name))]
    return max(fitting, key=len, default=None)


def _in_order(title: str, twins: list[int], rows: list[Measurement]) -> Iterable[tuple[int, Measurement]]:
    if len(set(twins)) == 1:
        return [(twins[0], row) for row in rows]
    if len(rows) == len(twins):
        return zip(twins, rows, strict=True)
    series = defaultdict(list)
    for row in rows:
        series[row.series].append(row)
    for source, listed in series.items():
        if len(listed) != len(twins):
            raise UsageError(
                f"the script launched {title} {len(twins)} times, not all alike, but {source} has {len(listed)} of "
                "them, so they cannot be paired; profile every launch, or have the script make only those profiled"
            )
    return [pair for listed in series.values() for pair in zip(twins, listed, strict=True)]
