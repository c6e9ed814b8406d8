"""Sweeps over tilings."""
