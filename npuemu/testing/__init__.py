"""Aids for regression suites: comparing outputs, the vendor's .bin files, and awkward sizes."""

from npuemu.testing.binaries import load_bin, save_bin
from npuemu.testing.comparison import Comparison, assert_close, compare
from npuemu.testing.stores import watch_stores
from npuemu.testing.tails import tail_shapes, tail_sizes

__all__ = ["Comparison", "assert_close", "compare", "load_bin", "save_bin", "tail_shapes", "tail_sizes", "watch_stores"]
