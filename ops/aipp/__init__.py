"""Image pre-processing on an Ascend 950: crop, channel swap, colour conversion, normalisation and padding.

The arithmetic, the tiling and the division of labour are those of Aipp (ops-cv, image/aipp), called upstream here.
"""

from .config import read_config
from .formula import reference
from .host import run
from .params import read_params
from .tiles import Tiling, tiling

__all__ = ["Tiling", "read_config", "read_params", "reference", "run", "tiling"]
