"""The scalar unit's loads and stores."""

import numpy as np

from npuemu.isa.hardware import Pipe
from npuemu.isa.instruction import Instruction
from npuemu.isa.memory import Tensor
from npuemu.isa.span import Span

CACHE_LINE = 64


class ScalarWork(Instruction):
    """Work that the scalar unit does itself, at its own clock."""

    pipe = Pipe.S
    is_cached = True
    """Whether an access to GM goes through the data cache."""

    def execute(self) -> None:
        """Scalar stores are written through here, so managing the cache changes no value."""


class CacheFlush(ScalarWork):
    """Writes back and drops the line at a device address, or the whole data cache."""

    name = "data_cache_clean_and_invalid"

    def __init__(self, address: int | None) -> None:
        self.address = address


class CachePreload(ScalarWork):
    name = "data_cache_preload"

    def __init__(self, address: int) -> None:
        self.address = address


class MemoryBarrier(ScalarWork):
    name = "data_sync_barrier"


class ScalarAccess(ScalarWork):
    """A load or store of one element."""

    def __init__(self, tensor: Tensor, index: int) -> None:
        self.dtype = tensor.dtype.numpy
        self.nbytes = tensor.dtype.size
        self.span = Span(tensor, self.nbytes, (), index * self.nbytes)
        if tensor.memory.is_global:
            self.gm = self.span


class ScalarLoad(ScalarAccess):
    name = "get_value"
    value: float | None = None
    """What was loaded. It stays None where a timing-only launch does not know it."""
    origin = 0
    """If it loaded unwritten bytes, the number of their origin."""

    def __init__(self, tensor: Tensor, index: int) -> None:
        super().__init__(tensor, index)
        self.reads = (self.span,)

    def execute(self) -> None:
        self.value = self.span.read(self.dtype).item()


class ScalarStore(ScalarAccess):
    name = "set_value"

    def __init__(self, tensor: Tensor, index: int, value: float) -> None:
        super().__init__(tensor, index)
        self.writes = (self.span,)
        self.value = value

    def execute(self) -> None:
        self.span.write(np.array([self.value], self.dtype), self.dtype)
