"""The words that every view of a launch shares."""

import os
from collections import Counter

from npuemu.advice.evidence import size as size  # one spelling of sizes, in advice and in every view
from npuemu.engine.launch import Launch
from npuemu.isa.hardware import CoreKind, Pipe

PREDICTED = "Times are predictions; npuemu's docs/timing.md gives the model and its measured error."

_ROLES = {
    Pipe.S: "scalar",
    Pipe.MTE2: "load",
    Pipe.MTE1: "L1 to L0",
    Pipe.V: "vector",
    Pipe.M: "cube",
    Pipe.FIX: "result out",
    Pipe.MTE3: "store",
}


def pipe_label(pipe: Pipe) -> str:
    """A pipe's name with what it does, for readers who do not know the hardware."""
    return f"{pipe.name} {_ROLES[pipe]}"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def heading(launch: Launch) -> str:
    return f"{launch.kernel}[{launch.block_dim}] on {launch.chip.name}"


def figures(launch: Launch) -> str:
    """Time, instructions, cores and rounds in one line."""
    blocks = Counter((run.kind, run.core) for run in launch.trace.runs)
    kinds = Counter(kind for kind, _ in blocks)
    cores = " and ".join(counted(kinds[kind], f"{kind} core") for kind in CoreKind if kinds[kind]) or "no core"
    return (
        f"{launch.duration_us:,.2f} us ({counted(launch.cycles, 'cycle')}), "
        f"{counted(launch.instructions, 'instruction')}, {cores}, {counted(max(blocks.values(), default=0), 'round')}"
    )


def bound(launch: Launch) -> str:
    """What limits the launch, in one sentence; empty if that was not looked at."""
    return next((advice.message.partition("\n")[0] for advice in launch.advice if advice.kind == "bound"), "")


def place(file: str, line: int) -> str:
    return f"{os.path.basename(file)}:{line}"


def shortened(source: str, width: int = 60) -> str:
    return source if len(source) <= width else source[: width - 3] + "..."


def caveats(launch: Launch) -> list[str]:
    """What a reader must know before trusting the figures."""
    lines = []
    if launch.errors:
        codes = dict.fromkeys(error.code for error in launch.errors)
        outcome = "stopped early, and the figures cover only what ran" if launch.stopped else "the values may be wrong"
        lines.append(f"failed ({', '.join(codes)}): {outcome}")
    if launch.timing_only:
        lines.append("timing only: no values were computed, and the arrays are untouched")
    return lines
