"""Padding that repeats the edge, on the vector cores of an Ascend 950.

The values are those of `np.pad(mode="edge")`, and negative pads crop. The tiling and the five ways of moving the data
are those of PadV3 (ops-math, conversion/pad_v3), called upstream here.
"""

from .cuts import STRATEGIES
from .host import run
from .problem import reference
from .tiles import Tiling, tiling

__all__ = ["STRATEGIES", "Tiling", "reference", "run", "tiling"]
