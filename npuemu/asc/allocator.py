"""Local memory for kernels without a TPipe."""

from npuemu.asc.arguments import element_type, field, member
from npuemu.asc.bounds import buffer_table, kib
from npuemu.asc.enums import Hardware, TPosition
from npuemu.asc.program import running
from npuemu.asc.scalars import PlainValue, Runtime
from npuemu.asc.tensors import LocalTensor, space_of
from npuemu.errors import Fault, UsageError
from npuemu.isa.dtypes import DataType, uint32
from npuemu.isa.hardware import Space

__all__ = ["LocalMemAllocator"]

_SPACES = {
    Hardware.UB: Space.UB,
    Hardware.L1: Space.L1,
    Hardware.L0A: Space.L0A,
    Hardware.L0B: Space.L0B,
    Hardware.L0C: Space.L0C,
    Hardware.BIAS: Space.BIAS_TABLE,
}


class LocalMemAllocator:
    """Hands out one memory from byte 0, each tensor right after the last: it neither aligns nor frees."""

    def __init__(self, hard: Hardware = Hardware.UB) -> None:
        if member(hard, Hardware, "`hard`") not in _SPACES:
            raise UsageError(f"a LocalMemAllocator serves {', '.join(h.name for h in _SPACES)}, not {hard.name}")
        self._space = _SPACES[hard]
        self._top = 0

    def get_cur_addr(self) -> Runtime:
        """The first free byte."""
        return PlainValue(self._top, uint32)

    def alloc(self, pos: TPosition, data_type: DataType, tile_size: int) -> LocalTensor:
        """A tensor of `tile_size` elements."""
        program, space = running.get(), self._space
        if space_of(pos) is not space:
            raise Fault(
                "wrong-memory",
                f"TPosition.{pos.name} is in {space_of(pos)}, and this allocator serves {space}",
                "make one LocalMemAllocator for each memory",
            )
        tensor = LocalTensor(element_type(data_type, "`data_type`"), pos, self._top, field(tile_size, "`tile_size`"))
        if tensor.end > tensor.memory.size:
            raise Fault(
                "memory-full",
                f"{space} is full: this tensor brings the allocator to {kib(tensor.end)}, of {kib(tensor.memory.size)}",
                f"free {tensor.end - tensor.memory.size} bytes or more, with smaller tiles or fewer tensors",
                details=buffer_table(program, space),
            )
        self._top = tensor.end
        return tensor
