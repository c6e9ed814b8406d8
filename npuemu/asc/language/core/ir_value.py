"""Runtime values, and the annotations for parameters that take them."""

from typing import TypeAlias

from npuemu.asc.scalars import PlainValue
from npuemu.asc.tensors import GlobalAddress

__all__ = ["GlobalAddress", "PlainValue", "RuntimeBool", "RuntimeFloat", "RuntimeInt", "RuntimeNumeric"]

RuntimeBool: TypeAlias = PlainValue | bool
RuntimeInt: TypeAlias = PlainValue | int
RuntimeFloat: TypeAlias = PlainValue | float
RuntimeNumeric: TypeAlias = PlainValue | int | float
