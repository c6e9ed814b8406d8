"""Following a core through the loops that loop_rewrite.py has marked, as `while` and `range` do in Python."""

from dataclasses import dataclass
from typing import Any

from npuemu.asc.program import running
from npuemu.asc.while_loops import While
from npuemu.cpp.loop_rewrite import Kind


@dataclass
class _Open:
    watch: While
    passes: int = 0


class Loops:
    """The loops that a core is in, but for counted ones, by their handles and outermost first."""

    def __init__(self) -> None:
        self.open: dict[int, _Open] = {}

    def follow(self, loops: list[list[int]]) -> None:
        """Each is a handle, a kind and a pass."""
        self._leave([handle for handle, _, _ in loops])
        for handle, kind, count in loops:
            if handle not in self.open:
                self.open[handle] = _Open(While(("progress",), kind >= Kind.POLL).__enter__())
            if self.open[handle].passes != count:
                self.open[handle].passes = count
                _another_pass(self.open[handle].watch, 0 if kind == Kind.STEADY_POLL else count)

    def _leave(self, staying: list[int]) -> None:
        for handle in [handle for handle in reversed(self.open) if handle not in staying]:
            self.open.pop(handle).watch.__exit__(None)

    def close(self) -> None:
        """The passes stay, for the report of whatever ended the kernel."""
        scene = running.get().core.scene
        passes = scene.passes
        self._leave([])
        scene.passes = passes


def moved(passes: list[int], uncounted: list[list[int]]) -> None:
    """The loops around the next call."""
    program: Any = running.get()
    try:
        if uncounted or program.loops.open:
            program.loops.follow(uncounted)
    finally:
        program.core.scene.passes = tuple(passes)


def _another_pass(watch: While, progress: int) -> None:
    """`While` looks in this frame at whether `progress` changes."""
    watch.goes_on(True)
