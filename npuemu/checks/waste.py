"""Notes on loads that have no effect, and on arrays that the kernel leaves out."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np

from npuemu.checks.findings import Findings
from npuemu.checks.order import Clock, Order
from npuemu.checks.overlap import covered, merged
from npuemu.checks.scene import where
from npuemu.isa.hardware import Pipe
from npuemu.isa.instruction import Instruction
from npuemu.isa.memory import Array, GlobalMemory, Memory
from npuemu.isa.span import Dims, Span
from npuemu.trace.record import CoreRun

_MERGED_EVERY = 1024


@dataclass(slots=True)
class _Unread:
    """The blocks of one memory that nothing has read since a load, and the site of each footprint's last load."""

    blocks: int = 0
    loads: dict[tuple[int, int, Dims], int] = field(default_factory=dict)


class _Output:
    """The bytes of one argument that have been stored to."""

    first: Span
    last_site: int

    def __init__(self) -> None:
        self.may_have_gaps = False
        """Scalar stores must be spread a cache line apart, and atomic ones update what is there."""
        self._count, self._merge_at = 0, _MERGED_EVERY
        self._starts: defaultdict[tuple[int, Dims], list[int]] = defaultdict(list)
        self._merged: Array = np.zeros((0, 2), np.int64)

    def add(self, work: Instruction, span: Span) -> None:
        if self.may_have_gaps or work.pipe is Pipe.S or work.atomic or span in work.atomic_writes:
            self.may_have_gaps = True
            return
        if not self._count:
            self.first = span
        self._count += 1
        self.last_site = work.site
        self._starts[span.length, span.dims].append(span.start)
        if self._count == self._merge_at:
            self._merge_at += max(_MERGED_EVERY, len(self.ranges()) // 8)

    def ranges(self) -> Array:
        """Sorted rows of a start and an end."""
        new = [(np.array(at)[:, None, None] + covered(*shape)).reshape(-1, 2) for shape, at in self._starts.items()]
        self._merged = merged(*np.concatenate([self._merged, *new]).T)
        self._starts.clear()
        return self._merged


class Waste:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._unread: defaultdict[Order, defaultdict[Memory, _Unread]] = defaultdict(lambda: defaultdict(_Unread))
        self._dead: dict[tuple[int, int], tuple[str, list[CoreRun]]] = {}
        self._outputs: defaultdict[Memory, _Output] = defaultdict(_Output)
        self._read_arrays: set[Hashable] = set()

    def inspect(self, order: Order, work: Instruction, _: Clock) -> None:
        memories = self._unread[order]
        for span in work.reads:
            if span.memory.is_global:
                self._read_arrays.add(span.memory.allocation)
            elif (unread := memories.get(span.memory)) is not None and unread.blocks:
                unread.blocks ^= unread.blocks & (span.bits or span.blocks())
        for span in work.writes:
            memory = span.memory
            if memory.is_global:
                if span.end > 0 and span.start < memory.size:
                    self._outputs[memory].add(work, span)
                continue
            if work.gm is None and memory not in memories:
                continue
            unread, footprint = memories[memory], (span.start, span.length, span.dims)
            load, bits = unread.loads.pop(footprint, None), span.bits or span.blocks()
            if load is not None and unread.blocks & bits == bits:
                place = f"{order.scene.owner(span)} ({where(span, span.start, span.end)})"
                self._dead.setdefault((load, work.site), (place, []))[1].append(order.scene.run)
            if work.gm is not None:
                unread.blocks |= bits
                unread.loads[footprint] = work.site

    def excuse(self, memory: Memory) -> None:
        """An array that a chip requires, whether or not the kernel comes to use it."""
        self._read_arrays.add(memory.allocation)

    def core_ended(self, order: Order) -> None:
        self._unread.pop(order, None)

    def report(self, arguments: Mapping[str, GlobalMemory], definition: int) -> None:
        for (load, write), (place, runs) in self._dead.items():
            for run in runs:
                self._findings.report(
                    "note",
                    "dead-write",
                    f"what is loaded into {place} is overwritten before anything reads it",
                    "drop the first load, or use its data before the buffer is filled again",
                    [(load, "loaded here"), (write, "overwritten here")],
                    run,
                )
        if any(not memory.size for memory in arguments.values()) and not self._outputs:
            return  # an empty problem
        stored = {memory.allocation for memory in self._outputs}
        for name, memory in arguments.items():
            if memory.known is not None or not memory.size or memory.allocation in self._read_arrays:
                continue
            if memory in self._outputs:
                self._report_gap(memory, self._outputs[memory])
            elif memory.allocation not in stored:
                message = f"`{name}` (bytes 0..{memory.size}) is passed to the kernel, and never read or written"
                self._findings.report(
                    "note", "unused-tensor", message, "use it, or drop it", [(definition, "")], key=name
                )

    def _report_gap(self, memory: GlobalMemory, output: _Output) -> None:
        if output.may_have_gaps:
            return
        edges = np.r_[0, output.ranges().ravel().clip(0, memory.size), memory.size].reshape(-1, 2)
        if len(gaps := edges[edges[:, 0] < edges[:, 1]]):
            more = f", or to {len(gaps) - 1} later ranges" if len(gaps) > 1 else ""
            self._findings.report(
                "note",
                "partial-output",
                f"nothing stores to {where(output.first, *gaps[0].tolist())}{more}, though the rest is an output",
                "check that the tiles cover the tail, unless those elements are meant to keep their values",
                [(output.last_site, "")],
                key=memory.name,
            )
