"""The image load, which crops, normalises and pads 8-bit pixels on their way from GM to L1."""

from typing import NamedTuple

import numpy as np

from npuemu.isa.memory import Array
from npuemu.isa.rounding import convert
from npuemu.isa.span import BYTE, Span
from npuemu.isa.transfer import Transfer


class Preprocessing(NamedTuple):
    """What becomes of each pixel, in the order of the fields."""

    picks: tuple[int, ...]
    """The source channels that are kept, in their new order."""
    offsets: tuple[float, ...]
    scales: tuple[float, ...]
    channels: int
    """The channels of a pixel in L1. Those beyond the kept ones hold `filler`."""
    filler: float
    border: tuple[float, ...] | None
    """The first channels of the pixels around the image, or None to repeat its edge."""


class ImageLoad(Transfer):
    """Rows of pixels from `source`, with `margins` above and below, and left and right of them.

    `chroma` has two more channels at half the height and width. The arithmetic is rounded once.
    """

    def __init__(
        self,
        target: Span,
        source: Span,
        chroma: Span | None,
        shape: tuple[int, int],
        margins: tuple[tuple[int, int], tuple[int, int]],
        steps: Preprocessing,
    ) -> None:
        super().__init__("load_image_to_local", target, source)
        self.chroma, self.shape, self.margins, self.steps = chroma, shape, margins, steps
        self.reads = (source, chroma) if chroma else (source,)
        self.nbytes = target.nbytes

    def arrange(self, data: Array) -> Array:
        (height, width), steps, dtype = self.shape, self.steps, self.target.tensor.dtype
        pixels = data.reshape(height, width, -1)
        if self.chroma:
            chroma = self.chroma.read().reshape((height + 1) // 2, -1, 2).repeat(2, axis=0).repeat(2, axis=1)
            pixels = np.concatenate([pixels, chroma[:height, :width]], axis=2)
        values = (pixels[..., steps.picks] - np.array(steps.offsets, np.float64)) * steps.scales
        image = np.full((height, width, steps.channels), steps.filler, dtype.numpy)
        image[..., : len(steps.picks)] = convert(values, dtype)
        image = np.pad(image, (*self.margins, (0, 0)), "edge")
        if steps.border is not None:
            left = self.margins[1][0]
            image[:, :left, : len(steps.border)] = image[:, left + width :, : len(steps.border)] = steps.border
        return np.ascontiguousarray(image).view(BYTE)
