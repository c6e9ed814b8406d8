"""Which accesses of one register-vector function the hardware may swap.

It runs them out of order, and keeps only the order that registers imply or a barrier asks for.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from npuemu.isa.register_accesses import Access
from npuemu.isa.register_tape import Fence, Line, Value

_PAGE = 256
_Pages: TypeAlias = defaultdict[int, dict[tuple[int, int, object], Access]]


class Hazard(NamedTuple):
    """Two unordered accesses, one of them a store, and bytes of UB that they share."""

    earlier: Access
    later: Access
    start: int
    end: int


def hazards(values: Sequence[Value]) -> list[Hazard]:
    """One for each pair of lines. A load counts only with the bytes that reach a store."""
    unfenced: dict[tuple[bool, bool], _Pages] = {
        kinds: defaultdict(dict) for kinds in ((True, False), (True, True), (False, True))
    }
    before = {is_store: [pages for kinds, pages in unfenced.items() if kinds[1] == is_store] for is_store in (0, 1)}
    after = {is_store: [pages for kinds, pages in unfenced.items() if kinds[0] == is_store] for is_store in (0, 1)}
    follows: defaultdict[Value, list[Value]] = defaultdict(list)
    found: dict[tuple[Line, Line], Hazard] = {}
    for access in values:
        if type(access) is Fence:
            for kinds in access.orders & unfenced.keys():
                unfenced[kinds].clear()
        if type(access) is not Access:
            continue
        shared = {}
        for start, end in access.route.runs(access.wanted):
            start, end = start + access.address, end + access.address
            for page in range(start // _PAGE, (end - 1) // _PAGE + 1):
                for pages in before[access.is_store]:
                    for (low, high, _), earlier in pages[page].items():
                        if low < end and start < high:
                            shared[earlier] = max(low, start), min(high, end)
                for pages in after[access.is_store]:
                    pages[page][start, end, access.register] = access
        if shared:
            follows[access] = [earlier for earlier in shared if earlier.register is access.register]
            for earlier, common in shared.items():
                lines = earlier.line, access.line
                if lines not in found and not _depends(access, earlier, follows):
                    found[lines] = Hazard(earlier, access, *common)
    return list(found.values())


def _depends(later: Value, earlier: Value, follows: dict[Value, list[Value]]) -> bool:
    """Whether results and shared registers lead from one to the other."""
    seen, open_ends = {later}, [later]
    while open_ends and earlier not in seen:
        value = open_ends.pop()
        sources = {source for source in (*value.inputs, *follows.get(value, ())) if source.index >= earlier.index}
        open_ends += sorted(sources - seen, key=lambda source: -source.index)
        seen |= sources
    return earlier in seen
