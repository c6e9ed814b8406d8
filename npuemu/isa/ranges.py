"""Sets of byte addresses."""

from bisect import bisect_left, bisect_right


class Ranges:
    """A set of integers, kept as the sorted edges of disjoint half-open ranges."""

    __slots__ = ("_edges",)

    def __init__(self) -> None:
        self._edges: list[int] = []

    def __bool__(self) -> bool:
        return bool(self._edges)

    def __len__(self) -> int:
        return sum(self._edges[1::2]) - sum(self._edges[::2])

    def copy(self) -> "Ranges":
        twin = Ranges()
        twin._edges = self._edges.copy()
        return twin

    def add(self, start: int, end: int) -> None:
        self._set(start, end, 0)

    def discard(self, start: int, end: int) -> None:
        self._set(start, end, 1)

    def overlaps(self, start: int, end: int) -> bool:
        first = bisect_right(self._edges, start)
        return start < end and (first % 2 == 1 or bisect_left(self._edges, end) > first)

    def _set(self, start: int, end: int, parity: int) -> None:
        """An edge is needed where the addresses next to the range differ from what it becomes."""
        if start < end:
            first, last = bisect_left(self._edges, start), bisect_right(self._edges, end)
            self._edges[first:last] = [start] * (first % 2 == parity) + [end] * (last % 2 == parity)
