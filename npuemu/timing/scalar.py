"""The cost of the scalar unit's own loads and stores."""

from npuemu.chips import Chip
from npuemu.isa.scalar import CACHE_LINE, CacheFlush, CachePreload, ScalarAccess, ScalarWork


class ScalarCosts:
    """One core's access times, with the lines in its data cache, least recently used first."""

    def __init__(self, chip: Chip) -> None:
        self._chip = chip
        self._lines: dict[int, bool] = {}

    def of(self, work: ScalarWork) -> float:
        """The time beyond its issue, which the chip's figures include."""
        chip = self._chip
        if work.gm is not None:
            hit = work.is_cached and self._fetch(work.gm.memory.address + work.gm.start)
            return max(chip.cycles(chip.scalar_hit_ns if hit else chip.scalar_miss_ns) - chip.issue_cycles, 0.0)
        if isinstance(work, ScalarAccess):
            return max(chip.scalar_ub_cycles - chip.issue_cycles, 0.0)
        if isinstance(work, CachePreload):
            self._fetch(work.address)
        elif isinstance(work, CacheFlush):
            for line in list(self._lines) if work.address is None else [work.address // CACHE_LINE]:
                self._lines.pop(line, None)
        return 0.0

    def _fetch(self, address: int) -> bool:
        """Bring a line in, and say whether it was there."""
        lines, line = self._lines, address // CACHE_LINE
        hit = lines.pop(line, False)
        lines[line] = True
        if len(lines) * CACHE_LINE > self._chip.scalar_cache_bytes:
            del lines[next(iter(lines))]
        return hit
