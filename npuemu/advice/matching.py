"""The flags and barriers of a trace, in the groups that can only be left out whole."""

import re
from typing import NamedTuple

import numpy as np

from npuemu.isa.instruction import Kind
from npuemu.isa.memory import Array
from npuemu.trace.idle import grouped
from npuemu.trace.record import Trace

_EXPLICIT = re.compile(r"\b(set_?flag|wait_?flag|pipe_?barrier|mutex_lock)\b", re.IGNORECASE)


class Group(NamedTuple):
    """One call's barriers, or all the calls that set and wait for one another's flags."""

    members: frozenset[tuple[int, str]]
    """Sites, each with the name of an instruction that it issues."""
    rows: Array


def matched_groups(trace: Trace) -> list[Group]:
    """A call counts as one whatever ids it uses, but as several if it is given several events."""
    rows = np.flatnonzero(trace.rows["kind"] != Kind.WORK)
    sites, names, causes = (trace.rows[column][rows].astype(np.int64) for column in ("site", "name", "cause"))
    examples, numbers = grouped([sites, names])
    members = [(int(sites[example]), trace.names[names[example]]) for example in examples]
    leaders = list(range(len(members)))

    def leader(member: int) -> int:
        while leaders[member] != member:
            member = leaders[member]
        return member

    calls: dict[tuple[int, str], int] = {}
    pairs = [(n, calls.setdefault((site, without_id(name)), n)) for n, (site, name) in enumerate(members)]
    waits, sets = numbers[causes >= 0], numbers[np.searchsorted(rows, causes[causes >= 0])]
    pairs += [(int(waits[example]), int(sets[example])) for example in grouped([waits, sets])[0]]
    for first, second in pairs:
        leaders[leader(first)] = leader(second)
    heads = np.array([leader(member) for member in range(len(members))], int)
    of_row = heads[numbers]
    return [
        Group(frozenset(members[n] for n in np.flatnonzero(heads == head)), rows[of_row == head])
        for head in np.unique(heads)
    ]


def without_id(name: str) -> str:
    return name.partition(" id ")[0]


def is_explicit(trace: Trace, site: int) -> bool:
    """Whether a call is itself a flag, a barrier or a lock, and not a queue's or a library's call that issues some."""
    is_queues = any(site in sites for sites in trace.queues.values())
    return not is_queues and bool(_EXPLICIT.search(trace.sites[site].text()))
