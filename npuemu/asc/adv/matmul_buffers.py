"""Who is using which part of a cube core's memories, and the flags that pass a buffer from pipe to pipe."""

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass

from npuemu.asc.enums import HardEvent
from npuemu.asc.flags import send_set, send_wait
from npuemu.asc.pipe import get_tpipe_ptr
from npuemu.asc.program import Program


class Fence:
    """The flags of one event. `mark` numbers the work of its first pipe so far; `wait` holds the second for it.

    It takes ids from the TPipe as a queue does, and keeps at most `most`: a further mark first waits for the oldest.
    """

    def __init__(self, program: Program, event: HardEvent, most: int) -> None:
        self._program, self._event, self._most = program, event, most
        self._ids: deque[int] = deque()
        self._passed = 0

    def mark(self) -> int:
        if len(self._ids) == self._most:
            self.wait(self._passed + 1)
        self._ids.append(get_tpipe_ptr().alloc_event_id(self._event).value)
        self._charge()
        send_set(self._program, self._event, self._ids[-1], self._program.site())
        return self._passed + len(self._ids)

    def wait(self, mark: int) -> None:
        while self._passed < mark:
            self._passed += 1
            event_id = self._ids.popleft()
            self._charge()
            send_wait(self._program, self._event, event_id, self._program.site())
            get_tpipe_ptr().release_event_id(event_id, self._event)

    def order(self) -> None:
        self.wait(self.mark())

    def drain(self) -> None:
        self.wait(self._passed + len(self._ids))

    def _charge(self) -> None:
        """Each half of a flag stands for one call on a queue."""
        self._program.core.clock += self._program.chip.queue_call_cycles


@dataclass(eq=False, slots=True)
class Lease:
    """Bytes `start` to `end` of a memory, holding `content`. `filled` and `freed` are marks of two fences."""

    start: int
    end: int
    content: Hashable = None
    filled: int = 0
    freed: int = 0
    is_handed_back: bool = False
    """Whether its last reader had the unit flag on."""


class Leases:
    """One memory. Objects with different tilings share it, so a new lease ends any that it overlaps."""

    def __init__(self, free: Fence) -> None:
        self.free = free
        self.holding: dict[Hashable, Lease] = {}
        self._leases: list[Lease] = []
        self._turns: dict[tuple[int, int, int], int] = {}

    def next_address(self, base: int, size: int, slots: int) -> int:
        """Round robin over `slots` buffers of `size` bytes."""
        turn = self._turns.get((base, size, slots), 0)
        self._turns[base, size, slots] = (turn + 1) % slots
        return base + turn * size

    def overlapping(self, start: int, size: int) -> list[Lease]:
        return [lease for lease in self._leases if lease.start < start + size and start < lease.end]

    def take(self, start: int, size: int, content: Hashable = None, by_unit_flag: bool = False) -> Lease:
        """Make the pipe that fills this memory wait until the bytes have been read, unless the unit flag will."""
        for old in self.overlapping(start, size):
            if not (by_unit_flag and old.is_handed_back):
                self.free.wait(old.freed)
            self._leases.remove(old)
            if self.holding.get(old.content) is old:
                del self.holding[old.content]
        lease = Lease(start, start + size, content)
        self._leases.append(lease)
        if content is not None:
            self.holding[content] = lease
        return lease
