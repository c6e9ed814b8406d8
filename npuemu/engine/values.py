"""What becomes of effects: run, skipped, or run with an eye on bytes that an earlier launch skipped."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from npuemu.isa.instruction import Instruction
from npuemu.isa.memory import GlobalMemory, Memory
from npuemu.isa.ranges import Ranges
from npuemu.isa.scalar import ScalarAccess
from npuemu.isa.span import Span, burst_starts


class ValueNeeded(BaseException):
    """Control, an address or a verdict depends on a value that this run does not know. Kernels must not catch this."""


class Computed:
    """Every effect runs."""

    runs_effects = True

    def apply(self, instruction: Instruction) -> None:
        instruction.execute()

    def require(self) -> None:
        """Called when a check cannot reach its verdict without values."""
        if not self.runs_effects:
            raise ValueNeeded


class Skipped(Computed):
    """No effect runs. Only scalar loads of GM that nothing has stored to find their value."""

    runs_effects = False

    def __init__(self, unknown: Ranges) -> None:
        self.unknown = unknown

    def apply(self, instruction: Instruction) -> None:
        if (gm := instruction.gm) is None:
            return
        if gm in instruction.writes:
            self.unknown.add(*_addresses(gm))
        elif isinstance(instruction, ScalarAccess) and not self.unknown.overlaps(*_addresses(gm)):
            instruction.execute()


class Followed(Computed):
    """Every effect runs, and whatever is computed from unknown bytes is unknown too.

    The effects land on private copies, so every store to GM is also added to `missing_on_host`.
    """

    def __init__(self, unknown: Ranges, missing_on_host: Ranges) -> None:
        self._gm = unknown
        self._missing_on_host = missing_on_host
        self._local: defaultdict[Memory, Ranges] = defaultdict(Ranges)

    def apply(self, instruction: Instruction) -> None:
        inputs = instruction.reads + instruction.writes if instruction.atomic else instruction.reads
        unknown = instruction.has_unknown_operand or any(
            self.unknown_in(span.memory).overlaps(*_addresses(span)) for span in inputs
        )
        if not unknown:
            instruction.execute()
        for span in instruction.writes:
            if span.memory.is_global:
                self._missing_on_host.add(*_addresses(span))
            mark = self.unknown_in(span.memory).add if unknown else self.unknown_in(span.memory).discard
            for start in burst_starts(span.memory.address + span.start, span.dims).tolist():
                mark(start, start + span.length)

    def unknown_in(self, memory: Memory) -> Ranges:
        return self._gm if memory.is_global else self._local[memory]


def private_copies(arguments: Mapping[str, GlobalMemory]) -> dict[str, GlobalMemory]:
    """Copies at the same addresses, in which arguments that shared bytes still do."""
    copies = {}
    for allocation in {memory.allocation for memory in arguments.values()}:
        views = [memory for memory in arguments.values() if memory.allocation == allocation]
        low = min(view.address for view in views)
        whole = np.empty(max(view.address + view.size for view in views) - low, np.uint8)
        for view in views:
            data = whole[view.address - low :][: view.size]
            data[...] = view.bytes
            data.flags.writeable = view.writable
            copies[view.name] = GlobalMemory(view.name, data, view.address, allocation)
            copies[view.name].known = view.known
    return copies


def _addresses(span: Span) -> tuple[int, int]:
    memory = span.memory
    return memory.address + max(span.start, 0), memory.address + min(span.end, memory.size)
