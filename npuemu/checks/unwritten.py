"""Bytes that nobody wrote, followed through computation until they matter."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from npuemu.checks.dependence import dependent_bits
from npuemu.checks.findings import Findings
from npuemu.checks.scene import Scene, in_pass, where
from npuemu.checks.shadow import Shadow
from npuemu.isa.hardware import Space
from npuemu.isa.instruction import Instruction
from npuemu.isa.memory import Array, Memory
from npuemu.isa.scalar import ScalarLoad
from npuemu.isa.span import Span, burst_starts
from npuemu.trace.record import CoreRun

_REDUCTION, _CONTROL, _OUTPUT = range(3)
_MAX_ORIGINS = 255
_FILL_OPERAND = "load the whole operand, or fill the rest with init_const_value; check the load's repeats and strides"
_MENDS = {
    Space.UB: "write them first, with a load or `duplicate`, or leave them out with a count or a mask",
    Space.L1: _FILL_OPERAND,
    Space.L0A: _FILL_OPERAND,
    Space.L0B: _FILL_OPERAND,
    Space.L0C: "take from L0C only what an mmad has written; check the sizes and the source stride",
}


class _Sink(NamedTuple):
    gravity: int
    phrase: str
    site: int
    passes: tuple[int, ...]


@dataclass
class _Origin:
    """Where unwritten bytes entered the computation, and the gravest place that they reached."""

    what: str
    fix: str
    marks: list[tuple[int, str]]
    sink: _Sink | None = None
    runs: list[CoreRun] = field(default_factory=list)


class Unwritten:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._local: defaultdict[int, dict[Memory, Shadow]] = defaultdict(dict)
        self._gm: dict[Memory, Shadow] = {}
        self._numbers: dict[tuple[object, ...], int] = {}
        self._origins = [_Origin("", "", [])]

    def execute(self, scene: Scene, work: Instruction) -> None:
        """Apply an instruction's effect, and keep the shadows in step."""
        shadows = self._local[scene.run.block]
        suspects = []
        for span in work.reads + work.writes if work.atomic else work.reads:
            memory = span.memory
            if memory.is_global:
                if memory.known is None:
                    continue
            elif memory in shadows and not shadows[memory].suspect & (span.bits or span.blocks()):
                continue
            if (shadow := self.shadow(scene, memory)) and (bits := shadow.unwritten(span)) is not None:
                suspects.append((span, bits))
        if suspects or work.operand_origin:
            self._follow(scene, work, suspects)
        else:
            work.execute()
            for span in work.writes:
                if (shadow := shadows.get(span.memory)) is None:
                    if shadow := self.shadow(scene, span.memory):
                        shadow.define(span)
                elif shadow.suspect & (span.bits or span.blocks()):
                    shadow.define(span)
        for span in work.filler:
            origin = self._origin(("filler", work.site), partial(_filler, scene, work, span))
            shadows[span.memory].mark(span, np.full(span.nbytes, 0xFF, np.uint8), origin)

    def steers(self, scene: Scene, origin: int, site: int) -> None:
        """A scalar computed from unwritten bytes has decided a branch, a count or an address."""
        self._reach(scene, origin, _Sink(_CONTROL, "control flow or an address", site, scene.passes))

    def block_ended(self, block: int) -> None:
        self._local.pop(block, None)

    def report(self) -> None:
        for number, origin in enumerate(self._origins):
            if sink := origin.sink:
                marks = [(sink.site, f"reached here{in_pass(sink.passes)}"), *origin.marks]
                message = f"unwritten bytes reach {sink.phrase}\nthey are {origin.what}"
                for run in origin.runs:
                    self._findings.report("warning", "unwritten", message, origin.fix, marks, run, key=number)

    def shadow(self, scene: Scene, memory: Memory) -> Shadow | None:
        """None for an array that starts written."""
        if memory.is_global and memory.known is None:
            return None
        shadows = self._gm if memory.is_global else self._local[scene.run.block]
        if memory not in shadows:
            shadows[memory] = Shadow(memory)
        return shadows[memory]

    def _follow(self, scene: Scene, work: Instruction, suspects: list[tuple[Span, Array]]) -> None:
        if work.operand_origin or not work.writes:
            work.execute()
            changed = [np.full(span.nbytes, 0xFF, np.uint8) for span in work.writes]
        else:
            changed = dependent_bits(work, suspects)
        matters = not work.writes or any(bits.any() for bits in changed)
        origin = (work.operand_origin or self._trace_back(scene, work, suspects)) if matters else 0
        if isinstance(work, ScalarLoad):
            work.origin = origin
        elif origin and work.reduces:
            self._reach(scene, origin, _Sink(_REDUCTION, f"the reduction `{work.name}`", work.site, work.passes))
        for span, bits in zip(work.writes, changed, strict=True):
            if shadow := self.shadow(scene, span.memory):
                shadow.mark(span, bits, origin)
            elif origin and len(places := _places(span, bits)):
                phrase = f"the output, at {where(span, int(places.min()), int(places.max()) + 1)}"
                self._reach(scene, origin, _Sink(_OUTPUT, phrase, work.site, work.passes))

    def _trace_back(self, scene: Scene, work: Instruction, suspects: list[tuple[Span, Array]]) -> int:
        """Padding is a small part of an operand, so the one that is most unwritten is the likeliest cause."""
        span, bits = max(suspects, key=lambda suspect: np.count_nonzero(suspect[1]) / suspect[1].size)
        shadow = self.shadow(scene, span.memory)
        if shadow and (origin := shadow.origin(span, bits)):
            return origin
        places = _places(span, bits)
        start, end = int(places.min()), int(places.max()) + 1
        buffer = None if span.memory.is_global else scene.buffer_at(span.memory.space, start)
        key = (span.memory.name, buffer.site if buffer else None, work.site)
        return self._origin(key, partial(_never_written, scene, work, span, start, end))

    def _origin(self, key: tuple[object, ...], describe: Callable[[], _Origin]) -> int:
        if key not in self._numbers and len(self._origins) <= _MAX_ORIGINS:
            self._numbers[key] = len(self._origins)
            self._origins.append(describe())
        return self._numbers.get(key, _MAX_ORIGINS)

    def _reach(self, scene: Scene, number: int, sink: _Sink) -> None:
        origin = self._origins[number]
        if origin.sink is None or sink.gravity > origin.sink.gravity:
            origin.sink, origin.runs = sink, []
        if sink.gravity == origin.sink.gravity:
            origin.runs.append(scene.run)


def _places(span: Span, bits: Array) -> Array:
    """The addresses, within the memory, of the bytes of a span that have any of `bits`."""
    bursts, offsets = np.divmod(np.flatnonzero(bits), span.length)
    places: Array = burst_starts(span.start, span.dims)[bursts] + offsets
    return places[(places >= 0) & (places < span.memory.size)]


def _never_written(scene: Scene, work: Instruction, span: Span, start: int, end: int) -> _Origin:
    memory, marks = span.memory, [(work.site, "first read here")]
    if memory.is_global:
        what = f"{where(span, start, end)}, a part of the workspace to which nothing has stored"
        return _Origin(what, "write that part of the workspace before reading it", marks)
    if buffer := scene.buffer_at(memory.space, start):
        marks.append((buffer.site, "allocated here"))
    fix = _MENDS.get(memory.space, "copy them in from L1 first")
    if memory.space is Space.L0C and span in work.writes:
        fix = "give the first mmad on a tile cmatrix_init_val=True, so that it does not accumulate onto fresh L0C"
    return _Origin(f"{where(span, start, end)} of {scene.owner(span, start)}, which nothing has written", fix, marks)


def _filler(scene: Scene, work: Instruction, span: Span) -> _Origin:
    load, size = work.writes[0], span.tensor.dtype.size
    first, last = (span.start - load.start) // size, (span.start + span.length - load.start) // size - 1
    what = f"padding: each burst is filled out to whole 32-byte blocks, so elements {first}-{last} of "
    what += f"{scene.owner(span, load.start)} are not data"
    if span.dims:
        what += f", and row 1 starts at element {span.dims[-1][1] // size}"
    fix = "step over the padding, load the rows as one burst, or define it with is_pad, right_padding and padding_value"
    return _Origin(what, fix, [(work.site, "padded here")])
