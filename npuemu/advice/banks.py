"""Operands whose addresses in UB make vector instructions wait for its banks."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from npuemu.advice.evidence import MOST_PLACES, Evidence, size
from npuemu.advice.record import Advice
from npuemu.advice.trials import Change, Trials
from npuemu.chips import Chip
from npuemu.isa.hardware import BLOCK, REPEAT, Pipe
from npuemu.trace.results import Conflict

_IN_A_FUNCTION = (
    "spread each access in the function over the banks: pad the rows of an array that SIMT threads walk by column, "
    "and give register loads and stores odd block strides"
)


def bank_conflicts(evidence: Evidence, trials: Trials) -> Iterator[Advice]:
    ranked = sorted(evidence.analysis.conflicts, key=lambda conflict: -conflict.critical)[:MOST_PLACES]
    conflicts = [conflict for conflict in ranked if conflict.critical > 0.1 * ranked[0].critical]
    critical = sum(conflict.critical for conflict in conflicts)
    if not evidence.is_worthwhile(critical) or not evidence.is_worthwhile(evidence.room(Pipe.V)):
        return
    message, saving = f"bank conflicts in UB are {evidence.share(critical)} of the critical path", None
    sites, in_functions = frozenset(conflict.site for conflict in conflicts), _in_functions(evidence)
    if not sites & in_functions and (saving := trials.saving(Change(unhindered=sites))) is not None:
        if not evidence.is_worth_measuring(saving):
            return
        message += f": without them the launch is {evidence.saved(saving)} shorter"
    mends = [[_IN_A_FUNCTION] if one.site in in_functions else _mends(one, evidence.chip) for one in conflicts]
    fix = "; ".join(dict.fromkeys(chain(*mends)))
    locations = tuple(evidence.location(conflict.site, _addresses(conflict)) for conflict in conflicts)
    yield Advice("bank-conflict", message, fix, locations, saving)


def _in_functions(evidence: Evidence) -> set[int]:
    """The calls of functions on the V pipe. Their conflicts are within single accesses, and overlap other work."""
    trace = evidence.trace
    rows = trace.rows[trace.details["row"][trace.details["conflict"] > 0]]
    is_function = np.array([name not in evidence.chip.repeat_cycles for name in trace.names], bool)
    return set(rows["site"][is_function[rows["name"]]].tolist())


def _addresses(conflict: Conflict) -> str:
    return "operands at " + ", ".join(dict.fromkeys(f"{address:#x}" for address in conflict.addresses))


def _mends(conflict: Conflict, chip: Chip) -> list[str]:
    """What the first instruction's addresses explain. If they explain nothing, its strides do."""
    *reads, written = conflict.addresses or (0,)
    sources, row, run = list(dict.fromkeys(reads)), chip.ub_bank_groups * BLOCK, chip.ub_bank_run_bytes
    period = row * chip.ub_group_reads
    mends = []
    if len(sources) == 2 and period == 2 * REPEAT and (sources[0] - sources[1]) % period != REPEAT:
        mends.append(f"start two sources an odd multiple of {REPEAT} bytes apart")
    near = [source for source in sources if source // run == written // run]
    if run > period and any((source - written) % row for source in near):
        mends.append(f"put the destination in another {size(run)} of UB than its sources")
    groups = chip.ub_bank_groups
    return mends or [f"shift an operand, or make block strides odd: blocks {groups} apart share a group of banks"]
