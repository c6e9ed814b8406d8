"""Chip descriptions and their loader."""

from npuemu.chips.chip import Chip
from npuemu.chips.loader import DEFAULT_CHIP, chip_names, load_chip, with_figures

__all__ = ["DEFAULT_CHIP", "Chip", "chip_names", "load_chip", "with_figures"]
