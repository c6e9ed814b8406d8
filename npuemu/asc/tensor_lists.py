"""Lists of tensors, which a kernel reads from a table of 64-bit words in GM.

Word 0 is the byte offset of the data pointers. Before them comes a record for each tensor: a word with the rank
in its low half and the tensor's index in its high half, then the sides. The first record's high half may hold the
number of tensors instead. A list without shapes has the one record `count << 32, 0xffffffff`.

A pointer is a host address, such as `array.ctypes.data`, and must lead into an array argument of the launch.
"""

import math

from npuemu.asc.arguments import element_type, field, typed, whole
from npuemu.asc.program import running
from npuemu.asc.scalars import PlainValue, Runtime, converted
from npuemu.asc.tensors import GlobalAddress, GlobalTensor
from npuemu.errors import Fault
from npuemu.isa.dtypes import DataType, float32, int64, uint32, uint64

__all__ = ["ListTensorDesc", "TensorDesc"]

_UNCHECKED = 0xFFFFFFFF
_WORD = 8


class TensorDesc:
    """One entry of a list, once `ListTensorDesc.get_desc` has filled it in."""

    def __init__(self, dtype: DataType = float32) -> None:
        self.dtype = element_type(dtype, "the argument of TensorDesc")
        self._has_room = False
        self._index = 0
        self._sides: list[int] = []
        self._pointer: int | None = None

    def set_shape_addr(self, shape_ptr: int) -> None:
        """A chip keeps the sides at this address, on its stack. Here the descriptor itself keeps them."""
        whole(shape_ptr, "`shape_ptr`")
        self._has_room = True

    def get_dim(self) -> Runtime:
        return PlainValue(len(self._sides), uint64)

    def get_index(self) -> Runtime:
        return PlainValue(self._index, uint64)

    def get_shape(self, offset: int) -> Runtime:
        return PlainValue(converted(self._sides[_within(offset, len(self._sides), "dimension")], int64), int64)

    def get_data_ptr(self) -> GlobalAddress:
        if self._pointer is None:
            raise Fault("null-pointer", "this TensorDesc is empty", "fill it in with ListTensorDesc.get_desc")
        return _resolved(self._pointer, self._index, self.dtype)

    def get_data_obj(self) -> GlobalTensor:
        """The tensor. As in the vendor's library, its `get_size` is its length in bytes."""
        tensor = GlobalTensor()
        tensor.set_global_buffer(self.get_data_ptr(), math.prod(self._sides) * self.dtype.size)
        return tensor


class ListTensorDesc:
    def __init__(
        self, data: GlobalAddress | None = None, length: int = _UNCHECKED, shape_size: int = _UNCHECKED
    ) -> None:
        self._table = GlobalTensor()
        self._count = self._rank = self._pointers = 0
        if data is not None:
            self.init(data, length, shape_size)

    def init(self, data: GlobalAddress, length: int = _UNCHECKED, shape_size: int = _UNCHECKED) -> None:
        """Read the table's head. If both are given, `length` is its bytes and `shape_size` its tensors."""
        typed(data, GlobalAddress, "`data` of ListTensorDesc")
        stated = field(length, "`length`", _UNCHECKED), field(shape_size, "`shape_size`", _UNCHECKED)
        self._table.set_global_buffer(GlobalAddress(data._memory, data._offset, uint64))
        offset = self._word(0)
        count, self._rank = divmod(self._word(1), 2**32)
        self._pointers, record = offset // _WORD, 1 + (self._rank or 1)
        self._count = count or (self._word(self._pointers - record) >> 32) + 1
        if offset != _WORD * (1 + record * (self._count if self._rank else 1)):
            raise self._malformed(f"the pointers of {self._count} tensors of rank {self._rank} are not at {offset}")
        found = offset + _WORD * self._count, self._count
        if _UNCHECKED not in stated and stated != found:
            raise self._malformed(f"it has {found[0]} bytes and {found[1]} tensors, not {stated[0]} and {stated[1]}")

    def get_size(self) -> Runtime:
        return PlainValue(self._count, uint32)

    def get_data_ptr(self, index: int, dtype: DataType) -> GlobalAddress:
        place = _within(index, self._count, "tensor")
        return _resolved(self._word(self._pointers + place), place, element_type(dtype, "`dtype`"))

    def get_desc(self, desc: TensorDesc, index: int) -> None:
        place = _within(index, self._count, "tensor")
        if not typed(desc, TensorDesc, "`desc`")._has_room:
            raise Fault("null-pointer", "`desc` has no room for a shape", "call its set_shape_addr first")
        if not self._rank:
            raise Fault("bad-value", "this list has pointers but no shapes", "use get_data_ptr")
        first = 2 + place * (1 + self._rank)
        desc._index, desc._pointer = place, self._word(self._pointers + place)
        desc._sides = [self._word(first + dim) for dim in range(self._rank)]

    def _word(self, index: int) -> int:
        if index < 0 or self._table.address + _WORD * (index + 1) > self._table.memory.size:
            raise self._malformed(f"it has no word {index}")
        return whole(self._table.get_value(index), "a word")

    def _malformed(self, why: str) -> Fault:
        return Fault(
            "bad-value",
            f"`{self._table.memory.name}` is not the tensor list that is expected: {why}",
            "write uint64 words: the byte offset of the pointers; rank | index << 32 and the sides of each tensor; "
            "the pointers",
        )


def _within(index: int, count: int, what: str) -> int:
    place = whole(index, f"the index of a {what}")
    if not 0 <= place < count:
        raise Fault("out-of-bounds", f"there is no {what} {place} among {count}", "keep the index below the count")
    return place


def _resolved(pointer: int, index: int, dtype: DataType) -> GlobalAddress:
    """Host memory is never read through a pointer: it only picks the argument that reaches furthest from it."""
    program = running.get()
    offsets = {name: pointer - array.data.ctypes.data for name, array in program.kernel.arrays.items()}
    memories = program.core.simulation.arguments
    holders = [name for name, offset in offsets.items() if 0 <= offset < max(memories[name].size, 1)]
    if not holders:
        raise Fault(
            "wild-pointer",
            f"tensor {index} of the list is at {pointer:#x}, which is in none of the arrays of this launch",
            "pass each listed array to the kernel too, and list its array.ctypes.data or tensor.data_ptr()",
        )
    name = max(holders, key=lambda holder: memories[holder].size - offsets[holder])
    return GlobalAddress(memories[name], offsets[name], dtype)
