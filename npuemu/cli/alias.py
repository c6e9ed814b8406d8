"""`asc_alias`, which the pytest plugin and sweeps share."""

from npuemu.testing.alias import asc_alias

__all__ = ["asc_alias"]
