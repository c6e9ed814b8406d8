"""The tensors behind bare UB addresses. A call that takes addresses learns its element type from them."""

from dataclasses import dataclass, field

from npuemu.asc.program import running
from npuemu.isa.hardware import Space
from npuemu.isa.memory import Tensor


@dataclass
class _Addresses:
    tensors: dict[int, Tensor] = field(default_factory=dict)


def address_of(tensor: Tensor) -> int:
    """The address that the kernel asks for, of which note is taken."""
    if tensor.memory.space is Space.UB:
        running.get().state(_Addresses).tensors[tensor.address] = tensor
    return tensor.address


def tensor_at(address: int) -> Tensor | None:
    """The tensor that last gave this address, or else the nearest one below it whose buffer holds it."""
    tensors = running.get().state(_Addresses).tensors
    if address in tensors:
        return tensors[address]
    starts = [start for start, tensor in tensors.items() if start <= address < tensor.limit]
    return tensors[max(starts)] if starts else None
