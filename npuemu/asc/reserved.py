"""The top of UB, which some vector calls use as scratch without asking."""

from npuemu.asc.bounds import kib
from npuemu.asc.program import Program, running
from npuemu.isa.dtypes import DataType
from npuemu.isa.hardware import Space
from npuemu.isa.memory import Memory, Tensor

RESERVED_BYTES = 8 * 1024


class _Hidden:
    """On the Ascend 950 the scratch lies above `ub_bytes`, where no buffer can reach."""

    def __init__(self) -> None:
        self.memory = Memory(Space.UB, running.get().chip.ub_bytes + RESERVED_BYTES)


def reserved_scratch(program: Program, call: str, dtype: DataType) -> Tensor:
    """That memory as a tensor, with a warning if one of the kernel's buffers reaches into it."""
    if "scratch_in_ub" not in program.chip.features:
        hidden = program.state(_Hidden).memory
        return Tensor(hidden, hidden.size - RESERVED_BYTES, dtype, hidden.size)
    memory = program.core.memories[Space.UB]
    scratch = Tensor(memory, memory.size - RESERVED_BYTES, dtype, memory.size)
    for buffer in program.buffers.values():
        if buffer.space is Space.UB and buffer.end > scratch.address:
            program.warn(
                "reserved-memory",
                f"{call} needs the last {kib(RESERVED_BYTES)} of UB, and may overwrite part of `{buffer.name}`",
                f"keep all buffers below {kib(scratch.address)}",
            )
            break
    return scratch
