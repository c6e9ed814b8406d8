"""pyasc's host libraries."""

from npuemu.asc.lib import host, runtime

__all__ = ["host", "runtime"]
