"""Tiling on the host."""
