"""Upstream's rules for the strategy, for the size of a tile, and for spreading tiles over the cores."""

import math
from typing import NamedTuple

import npuemu
from npuemu.asc import ceildiv

from ..arguments import MAX_ELEMENTS, whole_number
from .problem import Axis

STRATEGIES = ("simt", "simt_huge", "huge_width", "normal_width", "gather")
BLOCK, REGISTER = 32, 256
INDEX_BYTES = 2 * REGISTER
"""Of the gather strategy's two registers of indices."""
_USUAL_CAP = 65536
_MOST_AXES = 4
_MOST_BURSTS = 4095


class Cut(NamedTuple):
    """A tile is `factor` steps of `axis`, with all the axes after it. `tile` and `addition` are bytes of UB."""

    strategy: str
    axis: int = 0
    factor: int = 0
    tile: int = 0
    addition: int = 0


def round_up(value: int, unit: int) -> int:
    return ceildiv(value, unit) * unit


class Tiler:
    """`size` is the bytes of an element, and `axes` are merged."""

    def __init__(self, axes: list[Axis], size: int, cores: int, ub_bytes: int, buffers: int, cap: int | None) -> None:
        self.axes, self.size, self.cores, self.ub_bytes, self.buffers = axes, size, cores, ub_bytes, buffers
        self.inputs = tuple(axis.size for axis in axes)
        self.outputs = tuple(axis.padded for axis in axes)
        self.last = len(axes) - 1
        self.row = self.outputs[-1] * size
        self.cap = min(round_up(ub_bytes // buffers - REGISTER, REGISTER), _USUAL_CAP)
        self._gather_cap = self._most_indexed = 65536 * size if size <= 2 else ub_bytes
        if cap is not None:
            self.cap = whole_number("cap", cap, ub_bytes, least=REGISTER, why="a tile must fit UB")
            self._gather_cap = min(self.cap, self._most_indexed)
            if self.cap % REGISTER:
                raise npuemu.UsageError(f"`cap` must be a multiple of {REGISTER} bytes, not {cap}")
        pads = [pad for axis in axes for pad in (axis.left, axis.right)]
        self.crops = min(pads) < 0
        self.only_crops = self.crops and max(pads) <= 0
        self.is_huge = max(math.prod(self.inputs), math.prod(self.outputs)) > MAX_ELEMENTS

    def choice(self, simt_elements: int, gather_row_bytes: int) -> str:
        if self._untileable() or math.prod(self.outputs) <= simt_elements:
            return "simt_huge" if self.is_huge else "simt"
        is_wide = self.row > min(gather_row_bytes, self._widest_gathered)
        if 2 * round_up(self.row, REGISTER) > self.cap or (is_wide and not self.last):
            return "huge_width"
        return "normal_width" if is_wide else "gather"

    @property
    def _widest_gathered(self) -> int:
        """Bytes are gathered into 16-bit lanes."""
        return REGISTER // 2 if self.size == 1 else REGISTER

    def _untileable(self) -> str | None:
        if not self.inputs[0]:
            return "the input is empty"
        if self.crops:
            return "a pad is negative"
        if len(self.axes) > _MOST_AXES:
            return f"{len(self.axes)} axes remain after merging, and it takes {_MOST_AXES}"
        if len(self.axes) == _MOST_AXES and self.axes[0].has_pads:
            return f"the first of {_MOST_AXES} axes is padded"
        return None

    def forced(self, name: object) -> str:
        strategy = str(name).strip().lower().replace("-", "_").replace(" ", "_")
        if strategy not in STRATEGIES:
            raise npuemu.UsageError(f"`strategy` must be one of {', '.join(STRATEGIES)}, not {name!r}")
        if reason := self._obstacle(strategy):
            raise npuemu.UsageError(f"the strategy {strategy} cannot pad this: {reason}")
        return strategy

    def _obstacle(self, strategy: str) -> str | None:
        if strategy.startswith("simt"):
            return "its indices are 32-bit; use simt_huge" if self.is_huge and strategy == "simt" else None
        if (reason := self._untileable()) or strategy == "huge_width":
            return reason
        if not self.last:
            return "its tiles are whole rows, and one axis remains after merging"
        widest = self.cap - BLOCK if strategy == "normal_width" else min(self._widest_gathered, self._gather_cap - 1)
        return f"an output row has {self.row} bytes, and it takes {widest}" if self.row > widest else None

    def initial(self, strategy: str, may_change: bool) -> Cut:
        if strategy == "huge_width":
            factor = self.cap // self.size if round_up(self.row, REGISTER) > self.cap else self.outputs[-1]
            return Cut(strategy, self.last, factor, self.cap, REGISTER)
        if strategy == "normal_width":
            cut = self._split(strategy, min(self.cap, _MOST_BURSTS * self._pitch(strategy)))
            if may_change and self.buffers * (cut.tile + cut.addition) > self.ub_bytes:
                return self._pieces_of_rows(max(self.outputs[-1] // self.size, 1))
            return cut
        room = (self.ub_bytes - INDEX_BYTES) // (2 * self.buffers)
        cut = self._split(strategy, min(round_up(room, REGISTER), self._gather_cap))
        return cut if cut.tile <= room else self._split(strategy, room - room % REGISTER)

    def _pitch(self, strategy: str) -> int:
        return round_up(self.row, BLOCK) if strategy == "normal_width" else self.row

    def _step(self, strategy: str, axis: int) -> int:
        """The bytes of UB that one step of an axis takes."""
        return self._pitch(strategy) * math.prod(self.outputs[axis + 1 : -1]) if axis < self.last else self.size

    def _split(self, strategy: str, limit: int) -> Cut:
        """The innermost axis that fills `limit` bytes, and as much of it as fits."""
        axis = self.last
        while axis and self._step(strategy, axis - 1) < limit:
            axis -= 1
        return self._cut(strategy, axis, min(limit // self._step(strategy, axis), self.outputs[axis]))

    def _cut(self, strategy: str, axis: int, factor: int) -> Cut:
        tile = round_up(self._step(strategy, axis) * factor, BLOCK)
        addition = {"huge_width": REGISTER, "normal_width": self._pitch(strategy), "gather": tile + REGISTER}[strategy]
        return Cut(strategy, axis, factor, tile, addition)

    def _pieces_of_rows(self, factor: int) -> Cut:
        return Cut("huge_width", self.last, factor, round_up(self.row, REGISTER), REGISTER)

    def given(self, strategy: str, axis: int | None, factor: int | None) -> Cut:
        """The cut that the user asks for. Without a factor, it is the largest that the usual tile holds."""
        if strategy.startswith("simt"):
            raise npuemu.UsageError(f"`ub_axis` and `ub_factor` cut tiles, and the strategy {strategy} has none")
        strategy = strategy if self.last else "huge_width"
        usual = self.initial(strategy, False)
        axis = usual.axis if axis is None else whole_number("ub_axis", axis, self.last, least=0, why="axes are merged")
        if (axis == self.last) != (strategy == "huge_width"):
            rule = "is" if strategy == "huge_width" else "is below"
            raise npuemu.UsageError(f"for {strategy}, `ub_axis` {rule} the last merged axis, {self.last}")
        if factor is None:
            factor = min(max(usual.tile // self._step(strategy, axis), 1), self.outputs[axis])
        cut = self._cut(
            strategy, axis, whole_number("ub_factor", factor, self.outputs[axis], why="the axis ends there")
        )
        most = {"gather": self._most_indexed, "normal_width": _MOST_BURSTS * self._pitch(strategy)}.get(strategy)
        if most and cut.tile > most:
            raise npuemu.UsageError(
                f"a tile would have {cut.tile} bytes, and {strategy} takes {most}; lower `ub_factor`"
            )
        return cut

    def shares(self, axis: int, factor: int) -> tuple[int, int, int]:
        """The tiles in all, those of a core, and the cores that get any."""
        total = math.prod(self.outputs[:axis]) * ceildiv(self.outputs[axis], factor)
        per_core = ceildiv(total, self.cores)
        return total, per_core, ceildiv(total, per_core)

    def spread(self, cut: Cut, least_share: float, least_bytes: int, may_change: bool) -> Cut:
        """Shrink the tiles, for as long as no core gets more of them, until enough cores have some."""
        axis, factor = accepted = cut.axis, cut.factor
        deepest = self.last if may_change or cut.strategy == "huge_width" else self.last - 1
        _, per_core, used = self.shares(axis, factor)
        if used / self.cores < least_share and self._input_bytes(axis, factor) > least_bytes:
            for _ in range(self.cores + len(self.axes)):
                even = ceildiv(self.outputs[axis], ceildiv(self.outputs[axis], factor))
                if self.shares(axis, factor)[1] != per_core or self._input_bytes(axis, even) < least_bytes:
                    break
                accepted = axis, even
                if self.shares(axis, even)[2] / self.cores >= least_share or (even == 1 and axis == deepest):
                    break
                axis, factor = (axis, even - 1) if even > 1 else (axis + 1, self.outputs[axis + 1])
        axis, factor = accepted
        if cut.axis < axis < self.last and factor == self.outputs[axis]:
            axis, factor = axis - 1, 1
        if axis == self.last and cut.strategy != "huge_width":
            return self._pieces_of_rows(factor)
        return cut._replace(axis=axis, factor=factor)

    def _input_bytes(self, axis: int, factor: int) -> int:
        return factor * math.prod(self.inputs[axis + 1 :]) * self.size

    def key(self, cut: Cut) -> int:
        if not cut.factor:
            return 23000 + (cut.strategy == "simt_huge")
        return (
            33000 + 10 * (len(self.axes) - cut.axis) + STRATEGIES.index(cut.strategy) - STRATEGIES.index("huge_width")
        )
