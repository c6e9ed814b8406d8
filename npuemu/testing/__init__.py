"""Aids for regression suites."""
