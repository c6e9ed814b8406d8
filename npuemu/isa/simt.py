"""A SIMT call: one block of threads, as one instruction of the V pipe."""

import numpy as np

from npuemu.isa.hardware import Pipe
from npuemu.isa.instruction import Instruction
from npuemu.isa.memory import Array, Memory
from npuemu.isa.span import Span, burst_starts

WARP = 32
MAX_THREADS = 2048


class ThreadBlock(Instruction):
    """Its threads run, and change memory, as its pipe takes it up. Nothing is left to do when it completes."""

    pipe = Pipe.V
    ordered_by_hardware = True
    is_of_grid = False
    """Whether it is all that its block of a pure SIMT launch does."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.atomic_writes = ()
        self.lines: dict[tuple[Memory, bool], set[int]] = {}
        """For a memory, and for loads or for stores, the sites inside the function that made them."""
        self._stored: dict[Span, Array] = {}

    def execute(self) -> None:
        pass

    def keep_stores(self) -> None:
        """Copy what it has stored, so that a race with a later store can be judged."""
        self._stored = {span: span.read().copy() for span in self.writes}
        self.left = self._left

    def _left(self, span: Span, addresses: Array) -> Array:
        starts = burst_starts(span.memory.address + span.start, span.dims)
        bursts = np.searchsorted(starts, addresses, "right") - 1
        stored: Array = self._stored[span][bursts * span.length + addresses - starts[bursts]]
        return stored
