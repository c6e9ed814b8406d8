"""Which inputs each output of one axis is made from. Every real number is a float32, as in the kernel."""

from dataclasses import dataclass

import numpy as np

from ..arguments import Array

_HALF = np.float32(0.5)


def loose_ceil(value: float) -> int:
    """Upstream's ceiling, which takes a fraction below 1e-6 for an error of rounding."""
    whole = int(value)
    return whole + (value - whole >= 1e-6)


def single(value: float) -> float:
    """The nearest float32."""
    return float(np.float32(value))


@dataclass(frozen=True)
class Axis:
    """`inputs` become `outputs`, whose centres are `scale` inputs apart."""

    inputs: int
    outputs: int
    scale: float

    @classmethod
    def of(cls, inputs: int, outputs: int, align_corners: bool, ratio: float, has_simt: bool = False) -> "Axis":
        """`ratio` is input over output, or 0 to take it from the sizes. Only the 950 heeds it if they are equal."""
        if align_corners:
            scale = single(inputs - 1) / single(outputs - 1) if outputs > 1 else 0.0
        elif inputs == outputs and not has_simt:
            scale = 1.0
        else:
            scale = ratio or single(inputs) / single(outputs)
        return cls(inputs, outputs, single(scale))

    @property
    def support(self) -> float:
        """Half the width of a window. Shrinking stretches the filter, which is the anti-aliasing."""
        return 2 * max(self.scale, 1.0)

    @property
    def invscale(self) -> float:
        return single(1 / max(self.scale, 1.0))

    @property
    def max_taps(self) -> int:
        return 2 * loose_ceil(self.support) + 1

    @property
    def is_identity(self) -> bool:
        return self.scale == 1 and self.inputs == self.outputs

    def band(self, slice_size: int) -> int:
        """Upstream's bound on the inputs that `slice_size` successive outputs reach."""
        return loose_ceil(single(slice_size * self.scale)) + loose_ceil(2 * self.support)

    def windows(self) -> tuple[Array, Array, Array]:
        """Each output's centre, first input and number of taps."""
        support = np.float32(self.support)
        centres = (np.arange(self.outputs).astype(np.float32) + _HALF) * np.float32(self.scale)
        first = np.maximum(np.floor(centres + (_HALF - support)), 0).astype(np.int64)
        end = np.minimum(np.floor(centres + (_HALF + support)).astype(np.int64), self.inputs)
        return centres, first, np.clip(end - first, 0, self.max_taps)
