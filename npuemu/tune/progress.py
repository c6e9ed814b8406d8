"""How far a sweep has come, on standard error: a bar in a terminal, and a line now and then elsewhere."""

import shutil
import sys
import time

TERMINAL_SECONDS, LOG_SECONDS = 0.2, 10.0
WIDTH = 20


class Bar:
    """Drawn as results arrive. A thread that drew it could hold a lock at the moment that a worker is forked."""

    def __init__(self, is_shown: bool, expected: int) -> None:
        self._is_shown, self._expected = is_shown, expected
        self._rewrites = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._interval = TERMINAL_SECONDS if self._rewrites else LOG_SECONDS
        self._began = time.monotonic()
        self._due = self._began + self._interval
        self._drawn = 0
        self.asked = self.ran = self.reused = self.rejected = 0

    def draw(self) -> None:
        if not self._is_shown or (now := time.monotonic()) < self._due:
            return
        self._due = now + self._interval
        done, total = self.ran + self.reused, max(self.asked, self._expected)
        left = (total - done) * (now - self._began) / max(self.ran, 1)
        line = f"[{'#' * (WIDTH * done // total):.<{WIDTH}}] {done:,}/{total:,} trials, {self.rejected:,} rejected"
        line += f", about {left:.0f} s left" if left < 120 else f", about {left / 60:.0f} min left"
        if self._rewrites:
            line = line.ljust(self._drawn)[: shutil.get_terminal_size().columns - 1]
            self._drawn = len(line)
        print(line, end="\r" if self._rewrites else "\n", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._drawn:
            print(" " * self._drawn, end="\r", file=sys.stderr, flush=True)
