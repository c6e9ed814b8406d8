"""The synchronisation that the compiler adds by itself.

Dependences are found by comparing footprints at issue: to the 32-byte block on chip, and to the array in GM.
Barriers count as ordering, and the kernel's own flags do not.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING

from npuemu.isa.hardware import BLOCK, PIPES, CoreKind, Pipe, Space
from npuemu.isa.instruction import AUTO_SYNC_ID, Barrier, Flag, Instruction, SetFlag, WaitFlag
from npuemu.isa.span import Span

if TYPE_CHECKING:
    from npuemu.asc.program import Program


class _Unordered:
    """What `source` has touched, and of that what it has written, as bits, since `target` last waited for it."""

    __slots__ = ("source", "target", "touched", "written")

    def __init__(self, source: Pipe, target: Pipe) -> None:
        self.source, self.target = source, target
        self.touched = self.written = 0


class AutoSync:
    """Orders every dependence between the given pairs of an earlier and a later pipe."""

    def __init__(self, program: "Program", pairs: Iterable[tuple[Pipe, Pipe]]) -> None:
        self._core = program.core
        self._pairs = [_Unordered(*pair) for pair in pairs]
        self._into: defaultdict[Pipe, list[_Unordered]] = defaultdict(list)
        self._out_of: defaultdict[Pipe, list[_Unordered]] = defaultdict(list)
        for pair in self._pairs:
            self._into[pair.target].append(pair)
            self._out_of[pair.source].append(pair)
        self._first_bits: dict[Space, int] = {}
        self._first_array_bit = 0
        for space, memory in program.core.memories.items():
            if memory.core_kind is program.kind:
                self._first_bits[space] = self._first_array_bit
                self._first_array_bit += memory.size // BLOCK
        self._lowest = program.core.memories[next(iter(self._first_bits))]
        """The memory whose bits need no shift. A vector core has no other."""
        self._on_chip = (1 << self._first_array_bit) - 1
        self._array_bits: dict[Hashable, int] = {}

    def order(self, work: Instruction) -> None:
        """Issue what `work` needs before it."""
        written, lowest, pipe = 0, self._lowest, work.pipe
        for span in work.writes:
            written |= (span.bits or span.blocks()) if span.memory is lowest else self._bits(span)
        touched = written
        for span in work.reads:
            touched |= (span.bits or span.blocks()) if span.memory is lowest else self._bits(span)
        for pair in self._into[pipe]:
            if pair.touched:
                shared = pair.written & touched | pair.touched & written
                if shared and (pair.source is not pipe or shared & self._on_chip):
                    self._synchronise(pair, work.site)
        for pair in self._out_of[pipe]:
            pair.touched |= touched
            pair.written |= written

    def barrier(self, pipe: Pipe) -> None:
        """Take note of the kernel's own barrier."""
        for pair in self._pairs:
            if pipe is Pipe.S or pair.source is pair.target is pipe:
                pair.touched = pair.written = 0

    def _synchronise(self, pair: _Unordered, site: int) -> None:
        if pair.source is pair.target:
            barrier = Barrier(pair.source, True)
            barrier.site = site
            self._core.issue(barrier)
        else:
            flag = Flag(pair.source, pair.target, AUTO_SYNC_ID)
            self._core.issue(SetFlag(flag, site))
            self._core.issue(WaitFlag(flag, site))
        pair.touched = pair.written = 0

    def _bits(self, span: Span) -> int:
        memory = span.memory
        if memory.is_global:
            if memory.allocation not in self._array_bits:
                self._array_bits[memory.allocation] = 1 << self._first_array_bit + len(self._array_bits)
            return self._array_bits[memory.allocation]
        first = self._first_bits.get(memory.space)
        return 0 if first is None else span.blocks() << first  # another core's memory has no bits


def automatic_sync(program: "Program") -> AutoSync | None:
    """With `insert_sync`, every pair of pipes. Else V after V, and S with any other pipe, on a vector core."""
    pipes = PIPES[program.kind]
    if program.kernel.inserts_sync:
        return AutoSync(program, [(a, b) for a in pipes for b in pipes if not (a is b is Pipe.S)])
    if program.kind is CoreKind.CUBE or not program.kernel.options.auto_sync:
        return None
    return AutoSync(program, [(Pipe.V, Pipe.V), *(pair for p in pipes[1:] for pair in ((Pipe.S, p), (p, Pipe.S)))])
