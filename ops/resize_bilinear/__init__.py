"""Bilinear resize of uint8 or float32 images with interleaved channels, on the vector cores.

The arithmetic is that of tinycv (MegCC, GeneralIntrinsic/Resize.cpp), bit for bit: pixel centres lie at
half-integers, borders replicate, and nothing is anti-aliased.
"""

from .formula import reference
from .host import run
from .tiles import Tiling, tiling

__all__ = ["Tiling", "reference", "run", "tiling"]
