"""How far a launch has come, for whoever waits for it."""

from typing import NamedTuple


class Progress(NamedTuple):
    kernel: str
    blocks_done: int
    blocks: int
    instructions: int
    """Issued so far, on all cores."""
    time_us: float
    """On the emulated chip."""
