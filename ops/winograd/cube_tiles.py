"""The buffers of a cube core, which both methods size by the same rules."""

from dataclasses import dataclass
from typing import Any

import npuemu

from ..arguments import whole_number
from .problem import SIDE, Problem

SLAB = 128
"""The most channels that go through the cube from one feature map. A 3D load counts them in 8 bits."""
SUM_BYTES = 4
MAX_BUFFERS = 3
MAX_L0_BUFFERS = 2
WEIGHT_LOAD_BYTES = 32 << 10
"""Weights come into L1 in pieces of about this size, since short loads would wait out their latency."""


@dataclass(frozen=True)
class CubeTiles:
    """An `mmad` is `base_m` x `base_n` x `base_k`. `load_k` rows of weights come into L1 at once.

    Sizes in bytes are those of one buffer.
    """

    base_m: int
    base_n: int
    base_k: int
    load_k: int
    a1_bytes: int
    b1_bytes: int
    a2_bytes: int
    b2_bytes: int
    l0_buffers: int
    l0c_buffers: int

    @property
    def c_bytes(self) -> int:
        return self.base_m * self.base_n * SUM_BYTES

    def overflow(self, chip: "npuemu.Chip", buffers: int) -> str | None:
        """The first memory that is too small, in words. L1 also has room for a bias."""
        for memory, capacity, needed in (
            ("L0A", chip.l0a_bytes, self.l0_buffers * self.a2_bytes),
            ("L0B", chip.l0b_bytes, self.l0_buffers * self.b2_bytes),
            ("L0C", chip.l0c_bytes, self.l0c_buffers * self.c_bytes),
            ("L1", chip.l1_bytes, buffers * (self.a1_bytes + self.b1_bytes) + self.base_n * SUM_BYTES),
        ):
            if needed > capacity:
                return f"{memory} needs {needed} bytes, and has {capacity}"
        return None


def cube_tiles(
    sizes: Problem, chip: "npuemu.Chip", m: int, n: int, k: int | None, depth: int, a1_bytes: int, buffers: int
) -> CubeTiles:
    """For sums of `depth` terms from one feature map of `a1_bytes`. Without `k`, an `mmad` is as deep as fits."""
    size, l0_buffers = sizes.element_bytes, min(buffers, MAX_L0_BUFFERS)
    if k is None:
        k = max(min(chip.l0a_bytes // m, chip.l0b_bytes // n) // (l0_buffers * size * SIDE), 1) * SIDE
    k = min(k, depth)
    load_k = min(max(WEIGHT_LOAD_BYTES // (k * n * size), 1) * k, depth)
    l0c_buffers = l0_buffers if l0_buffers * m * n * SUM_BYTES <= chip.l0c_bytes else 1
    return CubeTiles(m, n, k, load_k, a1_bytes, load_k * n * size, m * k * size, k * n * size, l0_buffers, l0c_buffers)


def buffer_count(buffers: Any) -> int:
    return whole_number("buffers", buffers, MAX_BUFFERS, why="the queues in L1 share the eight ids of an event")
