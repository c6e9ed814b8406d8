"""Small scalar arrays, and the shapes that tensors carry for the library calls."""

import math
from collections.abc import Sequence
from typing import Any

from npuemu.asc.arguments import element_type, member, typed, whole
from npuemu.asc.enums import DataFormat
from npuemu.asc.program import running
from npuemu.asc.scalars import PlainValue, Runtime, converted
from npuemu.errors import Fault, UsageError
from npuemu.isa.dtypes import DataType, int32

MAX_DIMENSIONS = 8
_UNSET: Any = object()


class array:
    """Runtime scalars on the kernel's stack: `array(dtype, length, fill_value=None)` or `array(dtype, values)`."""

    def __init__(self, dtype: DataType, length_or_values: int | Sequence[float], fill_value: float | None = None):
        self.dtype = element_type(dtype, "the first argument of array")
        if isinstance(length_or_values, Sequence):
            if fill_value is not None:
                raise UsageError("`array` takes values, or a length and a fill_value, but not both")
            self._values = [converted(value, dtype) for value in length_or_values]
        else:
            fill = _UNSET if fill_value is None else converted(fill_value, dtype)
            self._values = [fill] * whole(length_or_values, "the length of an array")
        if not self._values:
            raise UsageError("an `array` has at least one element")

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, index: int) -> Runtime:
        value = self._values[self._place(index)]
        if value is _UNSET:
            running.get().warn("unset-field", f"element {index} of an array is read before it is set", "set it first")
            value = converted(0, self.dtype)
        return PlainValue(value, self.dtype)

    def __setitem__(self, index: int, value: float) -> None:
        self._values[self._place(index)] = converted(value, self.dtype)

    def __iter__(self) -> Any:
        return map(self.__getitem__, range(len(self)))

    def _place(self, index: int) -> int:
        place = whole(index, "an index")
        if not 0 <= place < len(self._values):
            raise Fault("out-of-bounds", f"index {place} is outside an array of {len(self)}", "lengthen the array")
        return place


class ShapeInfo:
    """A tensor's stored shape and, if that is padded, its original one."""

    def __init__(
        self, shape: array | None = None, original_shape: array | None = None, data_format: DataFormat | None = None
    ) -> None:
        self.sides = () if shape is None else tuple(whole(side, "a side of `shape`") for side in shape)
        self.original_sides = self.sides
        if original_shape is not None:
            self.original_sides = tuple(whole(side, "a side of `original_shape`") for side in original_shape)
        self.data_format = member(data_format or DataFormat.ND, DataFormat, "`data_format`")
        if max(len(self.sides), len(self.original_sides)) > MAX_DIMENSIONS:
            raise UsageError(f"a ShapeInfo has at most {MAX_DIMENSIONS} dimensions")

    def shape(self, dim: int) -> Runtime:
        return _side(self.sides, dim)

    def original_shape(self, dim: int) -> Runtime:
        return _side(self.original_sides, dim)


def get_shape_size(shape_info: ShapeInfo) -> Runtime:
    return PlainValue(converted(math.prod(typed(shape_info, ShapeInfo, "`shape_info`").sides), int32), int32)


def _side(sides: tuple[int, ...], dim: int) -> Runtime:
    place = whole(dim, "`dim`")
    if not 0 <= place < len(sides):
        raise Fault("out-of-bounds", f"the shape has no dimension {place}: it has {len(sides)}", "set its shape first")
    return PlainValue(sides[place], int32)
