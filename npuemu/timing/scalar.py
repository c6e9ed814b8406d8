"""The cost of the scalar unit's own loads and stores."""

from npuemu.chips import Chip
from npuemu.isa.scalar import ScalarAccess

CACHE_LINE = 64


class ScalarCosts:
    """One core's access times, with the lines in its data cache, least recently used first."""

    def __init__(self, chip: Chip) -> None:
        self._chip = chip
        self._lines: dict[int, bool] = {}

    def of(self, access: ScalarAccess) -> float:
        chip, lines = self._chip, self._lines
        if access.gm is None:
            return chip.scalar_ub_cycles
        line = (access.gm.memory.address + access.gm.start) // CACHE_LINE
        hit = lines.pop(line, False)
        lines[line] = True
        if len(lines) * CACHE_LINE > chip.scalar_cache_bytes:
            del lines[next(iter(lines))]
        return chip.cycles(chip.scalar_hit_ns if hit else chip.scalar_miss_ns)
