"""The synchronisation that the compiler adds by itself.

Dependences are found by comparing footprints at issue: to the 32-byte block on chip, and to the array in GM.
Barriers count as ordering, and the kernel's own flags do not.
"""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING

from npuemu.isa.hardware import BLOCK, PIPES, CoreKind, Pipe, Space
from npuemu.isa.instruction import AUTO_SYNC_ID, Barrier, Flag, Instruction, SetFlag, WaitFlag
from npuemu.isa.span import Span

if TYPE_CHECKING:
    from npuemu.asc.program import Program


class _Unordered:
    """What `source` has read and written, as bits, since `target` last waited for it."""

    __slots__ = ("read", "source", "target", "written")

    def __init__(self, source: Pipe, target: Pipe) -> None:
        self.source, self.target = source, target
        self.read = self.written = 0


class AutoSync:
    """Orders every dependence between the given pairs of an earlier and a later pipe."""

    def __init__(self, program: "Program", pairs: Iterable[tuple[Pipe, Pipe]]) -> None:
        self._core = program.core
        self._pairs = [_Unordered(*pair) for pair in pairs]
        self._into = {pipe: [pair for pair in self._pairs if pair.target is pipe] for pipe in Pipe}
        self._out_of = {pipe: [pair for pair in self._pairs if pair.source is pipe] for pipe in Pipe}
        self._first_bits: dict[Space, int] = {}
        self._first_array_bit = 0
        for space, memory in program.core.memories.items():
            if memory.core_kind is program.kind:
                self._first_bits[space] = self._first_array_bit
                self._first_array_bit += memory.size // BLOCK
        self._on_chip = (1 << self._first_array_bit) - 1
        self._array_bits: dict[Hashable, int] = {}

    def order(self, work: Instruction) -> None:
        """Issue what `work` needs before it."""
        read, written = self._bits(work.reads), self._bits(work.writes)
        for pair in self._into[work.pipe]:
            shared = (pair.written and pair.written & (read | written)) | pair.read & written
            if shared and (pair.source is not pair.target or shared & self._on_chip):
                self._synchronise(pair, work.site)
        for pair in self._out_of[work.pipe]:
            pair.read |= read
            pair.written |= written

    def barrier(self, pipe: Pipe) -> None:
        """Take note of the kernel's own barrier."""
        for pair in self._pairs:
            if pipe is Pipe.S or pair.source is pair.target is pipe:
                pair.read = pair.written = 0

    def _synchronise(self, pair: _Unordered, site: int) -> None:
        flag = Flag(pair.source, pair.target, AUTO_SYNC_ID)
        added = [Barrier(pair.source, True)] if pair.source is pair.target else [SetFlag(flag), WaitFlag(flag)]
        for instruction in added:
            instruction.site = site
            self._core.issue(instruction)
        pair.read = pair.written = 0

    def _bits(self, spans: tuple[Span, ...]) -> int:
        bits = 0
        for span in spans:
            if not span.memory.is_global:
                if (first := self._first_bits.get(span.memory.space)) is not None:  # else it is another core's
                    bits |= (span.bits or span.blocks()) << first if first else span.bits or span.blocks()
            elif bit := self._array_bits.get(span.memory.allocation):
                bits |= bit
            else:
                bit = 1 << self._first_array_bit + len(self._array_bits)
                bits |= self._array_bits.setdefault(span.memory.allocation, bit)
        return bits


def automatic_sync(program: "Program") -> AutoSync | None:
    """With `insert_sync`, every pair of pipes. Else V after V, and S with any other pipe, on a vector core."""
    pipes = PIPES[program.kind]
    if program.kernel.inserts_sync:
        return AutoSync(program, [(a, b) for a in pipes for b in pipes if not (a is b is Pipe.S)])
    if program.kind is CoreKind.CUBE or not program.kernel.options.auto_sync:
        return None
    return AutoSync(program, [(Pipe.V, Pipe.V), *(pair for p in pipes[1:] for pair in ((Pipe.S, p), (p, Pipe.S)))])
