"""The Ascend 950's load over up to five dimensions, each with strides and padding of its own."""

from typing import NamedTuple

import numpy as np

from npuemu.isa.memory import Array, Tensor
from npuemu.isa.span import BYTE, Span
from npuemu.isa.transfer import Transfer


class Dimension(NamedTuple):
    """In elements. `size` does not count the padding, and the target's stride steps over it too."""

    size: int
    src_stride: int
    dst_stride: int
    before: int
    after: int


class NdDma(Transfer):
    """`dimensions` are outermost first. The padding is the bytes `value`, or without them the nearest element."""

    def __init__(self, dst: Tensor, src: Tensor, dimensions: list[Dimension], value: bytes | None) -> None:
        size = src.dtype.size
        source = Span(src, size, tuple((d.size, d.src_stride * size) for d in dimensions))
        target = Span(dst, size, tuple((d.before + d.size + d.after, d.dst_stride * size) for d in dimensions))
        super().__init__("data_copy", target, source)
        self.nbytes = target.nbytes
        self.dimensions = dimensions
        self.value = value

    def arrange(self, data: Array) -> Array:
        raw = np.dtype(f"u{self.source.tensor.dtype.size}")
        elements = np.ascontiguousarray(data).view(raw).reshape([d.size for d in self.dimensions])
        pads = [(d.before, d.after) for d in self.dimensions]
        if self.value is None:
            return np.pad(elements, pads, "edge").view(BYTE)
        return np.pad(elements, pads, constant_values=np.frombuffer(self.value, raw)[0]).view(BYTE)
