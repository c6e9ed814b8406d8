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

    def claim(self, start: int, end: int) -> bool:
        """Add a range that is not empty, unless it overlaps the set."""
        edges = self._edges
        at = bisect_right(edges, start)
        if at % 2 or (at < len(edges) and edges[at] < end):
            return False
        if at and edges[at - 1] == start and (at == len(edges) or edges[at] > end):  # the next tile
            edges[at - 1] = end
        else:
            self._set(start, end, 0)
        return True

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
