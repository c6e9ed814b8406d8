"""Measured cases, and fitting chips to measurements."""
