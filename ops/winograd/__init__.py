"""5 x 5 convolution by Winograd's F(2x2, 5x5), with a direct convolution on the cube as its baseline.

The interpolation points and the transforms are those of MNN. The tiling and the kernels are ours.
"""

from .baseline_tiles import DirectTiling, direct_tiling
from .formula import reference
from .host import direct, run, source_transform
from .problem import DTYPES
from .tiles import Tiling, tiling

__all__ = [
    "DTYPES",
    "DirectTiling",
    "Tiling",
    "direct",
    "direct_tiling",
    "reference",
    "run",
    "source_transform",
    "tiling",
]
