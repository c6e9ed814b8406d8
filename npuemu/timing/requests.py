"""How a copy's bursts are cut into the requests that travel to L2."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from npuemu.isa.span import Dims, burst_starts
from npuemu.timing.l2 import LINE

SECTOR = 128
"""Bytes in the smallest request. The others are 256 and 512, each at a multiple of its size."""


class Requests(NamedTuple):
    number: int
    nbytes: int
    """The bytes of all the sectors that the bursts touch."""
    misaligned: int
    """The bursts that start within a sector."""


@lru_cache(maxsize=8192)
def requests(offset: int, length: int, dims: Dims) -> Requests:
    """For a span that starts `offset` bytes into a line."""
    starts, counts = np.unique(burst_starts(offset, dims) % LINE, return_counts=True) if dims else ([offset], [1])
    number = nbytes = misaligned = 0
    for start, count in zip(map(int, starts), map(int, counts), strict=True):
        number += count * _pieces(start, start + length)
        nbytes += count * SECTOR * ((start + length - 1) // SECTOR - start // SECTOR + 1)
        misaligned += count * (start % SECTOR > 0)
    return Requests(number, nbytes, misaligned)


def _pieces(start: int, end: int) -> int:
    """A part of a sector is a request of its own. Whole sectors go in the largest requests that they fill."""
    pieces = 0
    while start < end:
        size = next((size for size in (LINE, LINE // 2) if not start % size and start + size <= end), SECTOR)
        run = (end - start) // LINE if size == LINE else 1
        pieces += run
        start += run * size - start % SECTOR
    return pieces
