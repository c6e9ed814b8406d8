"""Limits on the length of a launch, and the forecast that refuses one early."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from npuemu.errors import UsageError

if TYPE_CHECKING:
    from npuemu.engine.core import Core

MAX_TRACED = 50_000_000
"""Instructions in a full trace, which then takes 3 to 4 GiB."""
MAX_UNTRACED = 1_000_000_000
"""Instructions when only totals are kept, which then take hours."""
_MARGIN = 4
"""Passes of a loop can differ, so a forecast must be this many times the limit."""
_EVIDENCE = 200_000
"""It waits for this many instructions, or a hundredth of a lower limit, since a first pass may do the setting up."""


class Limit:
    def __init__(self, instructions: int | None, totals_only: bool) -> None:
        self.instructions = instructions or (MAX_UNTRACED if totals_only else MAX_TRACED)
        self._can_drop_trace = not (instructions or totals_only)

    def check(self, issued: int, cores: Collection["Core"], blocks_done: int, blocks: int) -> None:
        """`issued` counts the instructions of finished blocks and of the running `cores`."""
        if issued > self.instructions:
            self._refuse("has issued more than")
        if issued < min(_EVIDENCE, self.instructions // 100):
            return
        started = blocks_done + len({core.run.block for core in cores})
        expected = (issued + sum(map(_to_come, cores))) * blocks / max(started, 1)
        if expected > _MARGIN * self.instructions:
            self._refuse(f"is on course for about {expected / 1e6:,.0f} million, far past")

    def check_passes(self, passes: int) -> None:
        """For a loop that is sure to run to its end."""
        if passes > max(self.instructions, MAX_UNTRACED):
            self._refuse(f"has a loop of {passes:,} passes, past")

    def _refuse(self, what: str) -> None:
        mend = 'keep only totals (trace="totals", --trace totals), or ' if self._can_drop_trace else ""
        raise UsageError(
            f"this launch {what} the limit of {self.instructions:,} instructions; check the loop's bounds, "
            f"or {mend}raise the limit (max_instructions, --max-instructions)"
        )


def _to_come(core: "Core") -> float:
    """The instructions that a core's open loops have yet to issue, if later passes are like those so far."""
    to_come = 0.0
    for depth, entered_at, length in reversed(core.scene.loops):
        if depth < len(core.scene.passes):
            passes = core.scene.passes[depth]
            to_come += (core.count - entered_at + to_come) / passes * (length - passes)
    return to_come
