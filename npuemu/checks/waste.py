"""Notes on loads that have no effect, and on arrays that the kernel leaves out."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from npuemu.checks.accesses import Access
from npuemu.checks.findings import Findings
from npuemu.checks.order import Clock, Order
from npuemu.checks.overlap import covered, merged
from npuemu.checks.scene import where
from npuemu.isa.hardware import Pipe
from npuemu.isa.instruction import Instruction
from npuemu.isa.memory import GlobalMemory, Memory
from npuemu.isa.span import Dims
from npuemu.trace.record import CoreRun


@dataclass(slots=True)
class _Unread:
    """The blocks of one memory that nothing has read since a load, and the site of each footprint's last load."""

    blocks: int = 0
    loads: dict[tuple[int, int, Dims], int] = field(default_factory=dict)


class Waste:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._unread: defaultdict[Order, defaultdict[Memory, _Unread]] = defaultdict(lambda: defaultdict(_Unread))
        self._dead: dict[tuple[int, int], tuple[str, list[CoreRun]]] = {}
        self._read_arrays: set[Hashable] = set()

    def inspect(self, order: Order, work: Instruction, _: Clock) -> None:
        memories = self._unread[order]
        for span in work.reads:
            if span.memory.is_global:
                self._read_arrays.add(span.memory.allocation)
            elif (unread := memories[span.memory]).blocks:
                unread.blocks ^= unread.blocks & (span.bits or span.blocks())
        for span in work.writes:
            if span.memory.is_global:
                continue
            unread, footprint = memories[span.memory], (span.start, span.length, span.dims)
            load = unread.loads.pop(footprint, None)
            if load is not None and (left := unread.blocks & span.blocks()) and left == span.bits:
                place = f"{order.scene.owner(span)} ({where(span, span.start, span.end)})"
                self._dead.setdefault((load, work.site), (place, []))[1].append(order.scene.run)
            if work.gm is not None:
                unread.blocks |= span.bits or span.blocks()
                unread.loads[footprint] = work.site

    def excuse(self, memory: Memory) -> None:
        """An array that a chip requires, whether or not the kernel comes to use it."""
        self._read_arrays.add(memory.allocation)

    def core_ended(self, order: Order) -> None:
        self._unread.pop(order, None)

    def report(
        self, arguments: Mapping[str, GlobalMemory], stores: Mapping[Hashable, Sequence[Access]], definition: int
    ) -> None:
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
        if any(not memory.size for memory in arguments.values()) and not stores:
            return  # an empty problem
        for name, memory in arguments.items():
            if memory.known is not None or not memory.size or memory.allocation in self._read_arrays:
                continue
            if memory.allocation in stores:
                self._report_gap(memory, [store for store in stores[memory.allocation] if store.span.memory is memory])
            else:
                message = f"`{name}` (bytes 0..{memory.size}) is passed to the kernel, and never read or written"
                self._findings.report(
                    "note", "unused-tensor", message, "use it, or drop it", [(definition, "")], key=name
                )

    def _report_gap(self, memory: GlobalMemory, stores: Sequence[Access]) -> None:
        """Scalar stores are left out, since they must be spread a cache line apart, and so are atomic ones."""
        if not stores or any(store.work.pipe is Pipe.S or store.is_atomic for store in stores):
            return
        starts: defaultdict[tuple[int, Dims], list[int]] = defaultdict(list)
        for store in stores:
            starts[store.span.length, store.span.dims].append(store.span.start)
        ranges = np.concatenate(
            [(np.array(at)[:, None, None] + covered(*shape)).reshape(-1, 2) for shape, at in starts.items()]
        )
        edges = np.r_[0, merged(*ranges.T).ravel().clip(0, memory.size), memory.size].reshape(-1, 2)
        if len(gaps := edges[edges[:, 0] < edges[:, 1]]):
            more = f", or to {len(gaps) - 1} later ranges" if len(gaps) > 1 else ""
            self._findings.report(
                "note",
                "partial-output",
                f"nothing stores to {where(stores[0].span, *gaps[0].tolist())}{more}, though the rest is an output",
                "check that the tiles cover the tail, unless those elements are meant to keep their values",
                [(stores[-1].work.site, "")],
                key=memory.name,
            )
