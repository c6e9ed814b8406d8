"""The scalar unit's loads and stores."""

import numpy as np

from npuemu.isa.hardware import Pipe
from npuemu.isa.instruction import Instruction
from npuemu.isa.memory import Tensor
from npuemu.isa.span import Span


class ScalarAccess(Instruction):
    """A load or store of one element."""

    pipe = Pipe.S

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
