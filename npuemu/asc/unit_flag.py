"""The unit flag, by which `mmad` and `fixpipe` hand each 512 bytes of L0C back and forth.

M holds the empty units and FIX the full ones. An instruction with the flag at 2 or 3 first waits until its
pipe holds all that it touches, and with 3 it then hands them over. Hand-overs are flags with an id of their
own, on which the receiver starts once the first unit is through, and ends after the last.
"""

from collections import deque
from dataclasses import dataclass, field
from functools import partial

from npuemu.asc.program import Program
from npuemu.errors import Fault
from npuemu.isa.hardware import Pipe
from npuemu.isa.instruction import UNIT_FLAG_ID, Flag, SetFlag, WaitFlag
from npuemu.isa.span import Span, burst_starts

_UNIT = 512
_HAND_OVER = 3


@dataclass
class _Units:
    bits: int
    site: int
    sets: int = 0
    """For units that were handed over: how many sets their receiver must have waited for."""


@dataclass
class _Side:
    """One pipe's view, in the order of issue. The other pipe raises `flag` for it."""

    flag: Flag
    held: int
    offered: list[_Units] = field(default_factory=list)
    """Handed over to it and not yet asked for."""
    wanted: deque[_Units] = field(default_factory=deque)
    """Asked for before the instruction that hands them over was issued."""
    sets: int = 0
    waits: int = 0

    def acquire(self, program: Program, bits: int) -> None:
        missing, needed = bits & ~self.held, 0
        self.held |= bits
        for offer in self.offered:
            if taken := offer.bits & missing:
                offer.bits ^= taken
                missing ^= taken
                needed = max(needed, offer.sets)
        self.offered = [offer for offer in self.offered if offer.bits]
        if missing:
            self.wanted.append(_Units(missing, program.site()))
            needed = self.sets + len(self.wanted)
        while self.waits < needed:
            self.waits += 1
            program.core.issue(WaitFlag(self.flag, program.site()))

    def receive(self, program: Program, bits: int) -> None:
        """While a wait is under way, only the hand-over that completes what it wants may raise the flag."""
        raises = 0 if self.wanted else 1
        for want in self.wanted:
            want.bits, bits = want.bits & ~bits, bits & ~want.bits
        while self.wanted and not self.wanted[0].bits:
            self.wanted.popleft()
            raises += 1
        for _ in range(raises):
            self.sets += 1
            program.core.issue(SetFlag(self.flag, program.site()))
        self.offered.append(_Units(bits, program.site(), self.sets))


class _L0C:
    def __init__(self) -> None:
        self.cube = _Side(Flag(Pipe.FIX, Pipe.M, UNIT_FLAG_ID), held=-1)
        self.fix = _Side(Flag(Pipe.M, Pipe.FIX, UNIT_FLAG_ID), held=0)
        self.last_site: int | None = None


class UnitFlag:
    """A context for issuing work of `pipe` on `tile`, with its unit flag at `mode`, which is not 0."""

    def __init__(self, program: Program, pipe: Pipe, tile: Span, mode: int) -> None:
        if mode == 1:
            raise Fault("bad-value", "`unit_flag` is 1, which is reserved", "use 0 for off, 2 to keep, 3 to hand over")
        self._program, self._mode = program, mode
        l0c = program.state(_L0C)
        if l0c.last_site is None:
            program.at_exit.insert(0, partial(_report, program, l0c))
        l0c.last_site = program.site()
        self._own, self._other = (l0c.cube, l0c.fix) if pipe is Pipe.M else (l0c.fix, l0c.cube)
        self._bits = 0
        for start in burst_starts(tile.start, tile.dims).tolist():
            self._bits |= (2 << (start + tile.length - 1) // _UNIT) - (1 << start // _UNIT)

    def __enter__(self) -> None:
        self._own.acquire(self._program, self._bits)

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None and self._mode == _HAND_OVER:
            self._own.held &= ~self._bits
            self._other.receive(self._program, self._bits)


def _report(program: Program, l0c: _L0C) -> None:
    for side, call, state, fix in (
        (l0c.fix, "fixpipe", "filled", "give the last `mmad` on the tile unit_flag=3, and read no more than it wrote"),
        (l0c.cube, "mmad", "emptied", "read all of the previous result with `fixpipe`, the last time with unit_flag=3"),
    ):
        if side.wanted:
            want = side.wanted[0]
            program.pin(want.site)
            raise Fault(
                "deadlock", f"`{call}` waits on the unit flag for {_first(want.bits)}, which is never {state}", fix
            )
    left = [units for units in (*l0c.fix.offered, _Units(l0c.fix.held, l0c.last_site or 0)) if units.bits]
    if left:
        program.warn(
            "flag-left-set",
            f"the unit flag of {_first(left[0].bits)} is still set when the kernel ends, and can hang the next kernel",
            "read all of the result with `fixpipe`, the last time with unit_flag=3",
            [(left[0].site, "")],
        )


def _first(bits: int) -> str:
    return f"L0C {((bits & -bits).bit_length() - 1) * _UNIT:#x}"
