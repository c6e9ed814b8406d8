"""The UB that SIMT functions declare for themselves, and what is then left for the data cache."""

from collections.abc import Iterable
from typing import Self

from npuemu.asc.bounds import kib
from npuemu.asc.ext.simt.pointers import Region
from npuemu.engine.core import Core
from npuemu.errors import Fault
from npuemu.isa.dtypes import DataType
from npuemu.isa.hardware import BLOCK, Space, round_up
from npuemu.isa.memory import Tensor
from npuemu.trace.record import Buffer


class SharedUb:
    """One for each block of a launch. Static arrays lie just below the smallest data cache, clear of other buffers."""

    def __init__(self) -> None:
        self.dynamic_bytes = 0
        self._buffer_bytes = self._static_bytes = 0
        self._regions: dict[tuple[object, ...], Region] = {}

    def on(self, core: Core) -> Self:
        self._core, self._memory = core, core.memories[Space.UB]
        self._least = int(core.simulation.chip.simt["min_cache_bytes"])
        return self

    def take_stock(self, arguments: Iterable[Region]) -> None:
        """Note how far the kernel's buffers reach, as a call is issued."""
        own = {region.low for region in self._regions.values()}
        buffers = (b for b in self._core.scene.buffers.values() if b.space is Space.UB and b.address not in own)
        self._buffer_bytes = max([self.dynamic_bytes, *(buffer.end for buffer in buffers)])
        for region in arguments:
            if region.memory is self._memory and region.high == self._memory.size:  # a tensor without a size
                region.high -= self._least

    def cache_bytes(self) -> int:
        used = self._buffer_bytes + self._static_bytes
        if (left := self._memory.size - used) < self._least:
            raise Fault(
                "memory-full",
                f"buffers take {kib(used)} of UB, which leaves {kib(max(left, 0))} for the SIMT data cache; "
                f"it needs {kib(self._least)}",
                f"keep the buffers within {kib(self._memory.size - self._least)}",
            )
        return min(left, int(self._core.simulation.chip.simt["max_cache_bytes"]))

    def static(self, declaration: object, dtype: DataType, count: int, site: int, name: str) -> Region:
        if (key := (declaration, dtype, count)) not in self._regions:
            self._static_bytes += round_up(count * dtype.size, BLOCK)
            self.cache_bytes()
            address = self._memory.size - self._least - self._static_bytes
            self._regions[key] = self._place(dtype, address, count * dtype.size, site, name)
        return self._regions[key]

    def dynamic(self, dtype: DataType, site: int, name: str) -> Region:
        if (key := (dtype,)) not in self._regions:
            self._regions[key] = self._place(dtype, 0, self.dynamic_bytes, site, name)
        return self._regions[key]

    def unplaced(self, dtype: DataType) -> Region:
        """For a rehearsal, which takes no room."""
        return Region(Tensor(self._memory, 0, dtype, 0), "shared")

    def _place(self, dtype: DataType, address: int, size: int, site: int, name: str) -> Region:
        buffer = self._core.scene.buffers[Space.UB, address] = Buffer(Space.UB, address, size, 1, name, site)
        self._core.simulation.recorder.buffers[buffer] = None
        region = Region(Tensor(self._memory, address, dtype, address + size), name)
        region.low, region.high = address, address + size
        return region
