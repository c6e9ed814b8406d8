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

    def follow(self, handles: tuple[int, ...], kinds: tuple[int, ...], passes: tuple[int, ...]) -> None:
        self._leave(handles)
        for handle, kind, count in zip(handles, kinds, passes, strict=True):
            if kind and handle not in self.open:
                self.open[handle] = _Open(While(("progress",), kind >= Kind.POLL).__enter__())
            if kind and self.open[handle].passes != count:
                self.open[handle].passes = count
                _another_pass(self.open[handle].watch, 0 if kind == Kind.STEADY_POLL else count)

    def _leave(self, staying: tuple[int, ...]) -> None:
        for handle in [handle for handle in reversed(self.open) if handle not in staying]:
            self.open.pop(handle).watch.__exit__(None)

    def close(self) -> None:
        """The passes stay, for the report of whatever ended the kernel."""
        scene = running.get().core.scene
        passes = scene.passes
        self._leave(())
        scene.passes = passes


def moved(*loops: int) -> None:
    """Each loop around the next call has three numbers: its handle, its kind and its pass."""
    program: Any = running.get()
    kinds, passes = loops[1::3], loops[2::3]
    try:
        if program.loops.open or any(kinds):
            program.loops.follow(loops[::3], kinds, passes)
    finally:
        program.core.scene.passes = tuple(filter(None, passes)) if 0 in passes else passes


def _another_pass(watch: While, progress: int) -> None:
    """`While` looks in this frame at whether `progress` changes."""
    watch.goes_on(True)
