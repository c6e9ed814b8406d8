"""How far a launch has come, for whoever waits for it."""

import os
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from npuemu.checks.findings import aligned
from npuemu.checks.scene import Scene, in_pass
from npuemu.isa.hardware import CoreKind
from npuemu.trace.source import Sites

Position: TypeAlias = tuple[Scene, int, tuple[int, ...]]
"""A core, a site, and the passes of the loops around it."""


class Progress(NamedTuple):
    kernel: str
    blocks_done: int
    blocks: int
    instructions: int
    """Issued so far, on all cores."""
    time_us: float
    """On the emulated chip."""


def interrupted(progress: Progress, cores: Iterable[Position], sites: Sites) -> str:
    """Where each running core was. Cores at one line share a row."""
    lines: dict[tuple[CoreKind, str, str], list[tuple[int, tuple[int, ...]]]] = {}
    for scene, number, passes in cores:
        place = f"{os.path.basename(sites[number].file)}:{sites[number].line}" if number >= 0 else "not started"
        text = sites[number].text() if number >= 0 else ""
        lines.setdefault((scene.run.kind, place, text), []).append((scene.run.core, passes))
    rows = []
    for (kind, place, text), there in lines.items():
        first, last = min(passes for _, passes in there), max(passes for _, passes in there)
        when = in_pass(first) + (f" to {'.'.join(map(str, last))}" if first and last != first else "")
        numbers = _runs_of(sorted(core for core, _ in there))
        rows.append((place, text, f"{kind} core{'s' * (len(there) > 1)} {numbers}{when}"))
    headline = (
        f"interrupted `{progress.kernel}` after {progress.instructions:,} instructions and {progress.time_us:,.1f} us, "
        f"with {progress.blocks_done} of {progress.blocks} blocks done"
    )
    return "\n  ".join([headline, *aligned(rows)])


def _runs_of(numbers: list[int]) -> str:
    """Such as `0-3, 7`."""
    firsts = [number for number in numbers if number - 1 not in numbers]
    lasts = [number for number in numbers if number + 1 not in numbers]
    return ", ".join(f"{a}-{b}" if a < b else str(a) for a, b in zip(firsts, lasts, strict=True))
