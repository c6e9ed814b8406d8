"""How far a launch has come, for whoever waits for it."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from npuemu.checks.findings import aligned
from npuemu.checks.scene import Scene, in_pass
from npuemu.isa.hardware import CoreKind
from npuemu.trace.source import Sites


class Progress(NamedTuple):
    kernel: str
    blocks_done: int
    blocks: int
    instructions: int
    """Issued so far, on all cores."""
    time_us: float
    """On the emulated chip."""


def interrupted(progress: Progress, cores: Iterable[tuple[Scene, int]], sites: Sites) -> str:
    """Where each running core was, given its site. Cores at one line share a row."""
    lines: dict[tuple[CoreKind, str, str], list[Scene]] = {}
    for scene, number in cores:
        place = f"{os.path.basename(sites[number].file)}:{sites[number].line}" if number >= 0 else "not started"
        lines.setdefault((scene.run.kind, place, sites[number].text() if number >= 0 else ""), []).append(scene)
    rows = []
    for (kind, place, text), scenes in lines.items():
        first, last = min(scene.passes for scene in scenes), max(scene.passes for scene in scenes)
        passes = in_pass(first) + (f" to {'.'.join(map(str, last))}" if first and last != first else "")
        numbers = _runs_of(sorted(scene.run.core for scene in scenes))
        rows.append((place, text, f"{kind} core{'s' * (len(scenes) > 1)} {numbers}{passes}"))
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
