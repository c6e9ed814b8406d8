"""How a kernel times itself."""

from dataclasses import dataclass

from npuemu.asc.arguments import field
from npuemu.asc.console import emit, take_turn
from npuemu.asc.flags import send_barrier
from npuemu.asc.program import running
from npuemu.asc.scalars import PlainValue, Runtime
from npuemu.isa.dtypes import int64
from npuemu.isa.hardware import Pipe

__all__ = ["get_system_cycle", "metrics_prof_start", "metrics_prof_stop", "print_time_stamp"]

SYSTEM_COUNTER_MHZ = 50


@dataclass
class _Region:
    start: float | None = None


def get_system_cycle() -> Runtime:
    """Ticks of 20 ns since the launch. The scalar unit reads it without waiting for the pipes."""
    program = running.get()
    program.core.clock += program.chip.issue_cycles
    program.changes += 1
    return PlainValue(int(program.core.clock * SYSTEM_COUNTER_MHZ / program.chip.clock_mhz), int64)


def print_time_stamp(desc_id: int) -> None:
    """Print the system counter under the label `desc_id`."""
    program, label, ticks = running.get(), field(desc_id, "`desc_id`"), get_system_cycle()
    take_turn(program)
    emit(program, f"[{program.core.run.name}] desc_id={label}, time_stamp={ticks}\n")


def metrics_prof_start() -> None:
    """Wait for every pipe, and open the region that `metrics_prof_stop` measures."""
    program = running.get()
    send_barrier(program, Pipe.S)
    program.state(_Region).start = program.core.clock


def metrics_prof_stop() -> None:
    """Wait for every pipe, and note the cycles since `metrics_prof_start`, or else since the core began."""
    program = running.get()
    send_barrier(program, Pipe.S)
    core, start = program.core, program.state(_Region).start
    program.warn(
        "profiled-region",
        f"the region that ends here first took {core.clock - (core.run.start if start is None else start):.0f} "
        f"cycles, on {core.run.name}",
        "none is needed; the figures of the launch cover the whole kernel",
        severity="note",
    )
