"""The outcome of launching a kernel."""

import math
from dataclasses import dataclass
from functools import cached_property

from npuemu.advice.adviser import advise
from npuemu.advice.record import Advice
from npuemu.checks.findings import Finding
from npuemu.chips import Chip
from npuemu.trace.analysis import analyse
from npuemu.trace.record import Trace
from npuemu.trace.results import Analysis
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
    given_advice: list[Advice] | None = None
    """Advice that its trace alone could not give: from simulating it again, or from a saved run."""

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

    @cached_property
    def analysis(self) -> Analysis:
        """The critical path, the cause of every idle cycle, and totals by line. It needs a full trace."""
        return analyse(self.trace, self.chip, self.stopped)

    @cached_property
    def advice(self) -> list[Advice]:
        """The bound, and then what to try. `Device(advise=True)` adds what takes further simulations to find."""
        if self.given_advice is not None:
            return self.given_advice
        return advise(self.trace, self.chip, lambda: self.analysis, self.errors, self.stopped)

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        """Jupyter shows a launch as its timeline, with its bound, findings and advice."""
        from npuemu.report.notebook import display_bundle

        return display_bundle(self)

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
