"""The outcome of launching a kernel."""

import math
from dataclasses import dataclass
from functools import cached_property

from npuemu.checks.findings import Finding
from npuemu.chips import Chip
from npuemu.trace.record import Trace
from npuemu.trace.usage import PipeUse, pipe_use


@dataclass(frozen=True, eq=False, repr=False)
class Launch:
    """The time, findings and trace of one launch. Its values are in the arrays that were passed."""

    kernel: str
    chip: Chip
    block_dim: int
    timing_only: bool
    findings: list[Finding]
    trace: Trace
    stopped: bool = False
    """Whether a fatal finding or an exception ended it early."""

    @cached_property
    def cycles(self) -> int:
        """Core cycles from the launch until the last core finished."""
        return math.ceil(max((run.end for run in self.trace.runs), default=0))

    @property
    def duration_us(self) -> float:
        """What the vendor's profiler calls task duration: launch overhead included, host time not."""
        return self.cycles / self.chip.clock_mhz

    @property
    def instructions(self) -> int:
        """Instructions executed on all cores, flags and barriers included."""
        return len(self.trace)

    @cached_property
    def pipes(self) -> dict[str, PipeUse]:
        """Busy time and ratio of each pipe, by the profiler's names, such as `aiv_mte2`."""
        return pipe_use(self.trace, self.chip)

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    def __repr__(self) -> str:
        return (
            f"<Launch {self.kernel}[{self.block_dim}] on {self.chip.name}: "
            f"{self.duration_us:.2f} us, {len(self.findings)} findings>"
        )


class KernelError(RuntimeError):
    """A launch had findings of severity `error`. `launch` has them, and the trace as far as it got."""

    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        self.launch = launch

    def __str__(self) -> str:
        return "\n".join(map(str, self.launch.errors))
