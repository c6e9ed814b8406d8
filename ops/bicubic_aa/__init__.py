"""Anti-aliased bicubic resize of [N, C, H, W] arrays, as two banded matrix products on the cube cores.

The values are those of PyTorch's `interpolate(mode="bicubic", antialias=True)`. The tiling and the division of
labour are those of UpsampleBicubic2dAA for Atlas A2 (ops-cv, image/upsample_bicubic2d_aa), called upstream here.
On an Ascend 950 they are those of its SIMT variant, in which each thread sums one output's window at a time.
"""

from .formula import reference
from .host import run
from .problem import DTYPES
from .simt_tiles import SimtTiling
from .tiles import Tiling, tiling

__all__ = ["DTYPES", "SimtTiling", "Tiling", "reference", "run", "tiling"]
