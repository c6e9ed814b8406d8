"""The parts of a simulation that a trial swaps, to time a change that the kernel's source does not have."""

from copy import copy as shallow

from greenlet import getcurrent

from npuemu.advice.trials import Change
from npuemu.chips import Chip
from npuemu.isa.hardware import round_up
from npuemu.isa.instruction import Instruction, Kind
from npuemu.isa.span import Span
from npuemu.isa.transfer import Transfer
from npuemu.timing.core import CoreCosts
from npuemu.timing.gm import SharedMemory
from npuemu.timing.l2 import L2, LINE


class Omissions:
    """Says which flags and barriers to leave out.

    Without the first wait for a flag, each later one is ended by the set before its own. That is the slack which a
    second buffer gives.
    """

    def __init__(self, change: Change) -> None:
        self._change = change
        self._spared: set[tuple[object, str]] = set()

    def __call__(self, instruction: Instruction) -> bool:
        if instruction.kind is Kind.WORK:
            return False
        call = instruction.site, instruction.name
        if call in self._change.doubled and (flag := (getcurrent(), instruction.name)) not in self._spared:
            self._spared.add(flag)  # each core's part in each block has a greenlet of its own
            return True
        return call in self._change.omitted


class Unhindered(CoreCosts):
    """The costs if the instructions of some sites met no bank conflicts."""

    def __init__(self, chip: Chip, sites: frozenset[int]) -> None:
        super().__init__(chip)
        self._sites = sites

    def of(self, instruction: Instruction) -> tuple[float, float]:
        occupancy, latency = super().of(instruction)
        if instruction.site in self._sites and instruction.detail:
            occupancy -= instruction.detail[-1]
        return occupancy, latency


class BetterBursts(SharedMemory):
    """The memory if the copies of some sites had their bursts aligned, or joined. L2 still sees their own bytes."""

    def __init__(self, chip: Chip, l2: L2, change: Change) -> None:
        self._cache = _Redirected(l2)
        super().__init__(chip, self._cache)
        self._change = change

    def serve(self, copy: Transfer, start: float, port: object) -> tuple[float, float]:
        self._cache.span = gm = copy.gm
        is_joined = copy.site in self._change.joined
        if gm is None or not (is_joined or copy.site in self._change.aligned):
            return super().serve(copy, start, port)
        twin, span = shallow(copy), gm.within(gm.memory)
        span.start -= (gm.memory.address + gm.start) % LINE
        if is_joined:
            span.length, span.dims, twin.rows = gm.nbytes, (), min(copy.rows, gm.nbytes // LINE)
        else:
            span.dims = tuple((count, round_up(stride, LINE)) for count, stride in gm.dims)
        twin.gm, twin.target = span, span if gm is copy.target else copy.target
        return super().serve(twin, start, port)


class _Redirected(L2):
    """Looks up `span`, whichever one it is asked about."""

    span: Span | None = None

    def __init__(self, l2: L2) -> None:
        vars(self).update(vars(l2))

    def access(self, span: Span, write: bool) -> tuple[int, int, int]:
        return super().access(self.span or span, write)

    def absent_share(self, span: Span) -> float:
        return super().absent_share(self.span or span)
