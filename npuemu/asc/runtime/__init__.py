"""The host side of pyasc: choosing a platform."""

from npuemu.asc.runtime import config

__all__ = ["config"]
