"""A line on standard error that shows a long run to be alive."""

import shutil
import sys
import time
from collections.abc import Callable
from typing import TextIO

from npuemu.engine.progress import Progress

QUIET_SECONDS = 2.0
"""A run that is shorter shows nothing."""
TERMINAL_SECONDS, LOG_SECONDS = 0.2, 10.0
"""Between updates: a terminal has one line rewritten, and a log gets a line for each."""


class ProgressLine:
    def __init__(self, stream: TextIO | None = None, clock: Callable[[], float] = time.monotonic) -> None:
        self._stream, self._clock = stream or sys.stderr, clock
        self._is_terminal = self._stream.isatty()
        self._interval = TERMINAL_SECONDS if self._is_terminal else LOG_SECONDS
        self._began = clock()
        self._due = self._began + max(QUIET_SECONDS, self._interval)
        self._width = 0

    def update(self, measure: Callable[[], Progress]) -> None:
        if (now := self._clock()) < self._due:
            return
        self._due, state = now + self._interval, measure()
        line = (
            f"[{now - self._began:.0f} s] {state.kernel}: {state.instructions:,} instructions, "
            f"{state.time_us:,.0f} us emulated, {state.blocks_done} of {state.blocks} blocks done"
        )
        if self._is_terminal:
            line = line.ljust(self._width)[: shutil.get_terminal_size().columns - 1]
            self._width = len(line)
        print(line, end="\r" if self._is_terminal else "\n", file=self._stream, flush=True)

    def clear(self) -> None:
        if self._width:
            print(" " * self._width, end="\r", file=self._stream, flush=True)
            self._width = 0
